package shell

import (
	"io"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/vfsmirror/vfsmirror/sandbox/internal/stream"
)

// An openFile is closed with the last descriptor that any subshell has for it.
type openFile struct {
	file  any // an io.Reader, an io.Writer or both
	close func()
	users atomic.Int32
}

func newStream(file any, closeFile func()) *openFile {
	return (&openFile{file: file, close: closeFile}).hold()
}

func newPipe() (r, w *openFile) {
	reader, writer := stream.Pipe()
	return newStream(reader, func() { reader.Close() }), newStream(writer, func() { writer.Close() })
}

func (s *openFile) hold() *openFile {
	s.users.Add(1)
	return s
}

func (s *openFile) drop() {
	if s == nil {
		return
	}
	left := s.users.Add(-1)
	if left == 0 && s.close != nil {
		s.close()
	}
}

// closedFile stands for a descriptor that is not open, or not in the direction that is needed.
type closedFile struct{}

func (closedFile) Read([]byte) (int, error)  { return 0, syscall.EBADF }
func (closedFile) Write([]byte) (int, error) { return 0, syscall.EBADF }

func (sh *shell) reader(fd int) io.Reader {
	return stream.Until(sh.ctx, fileAs[io.Reader](sh.fds[fd]))
}

func (sh *shell) writer(fd int) io.Writer {
	return stream.Until(sh.ctx, fileAs[io.Writer](sh.fds[fd]))
}

func fileAs[T any](s *openFile) T {
	if s != nil {
		if file, ok := s.file.(T); ok {
			return file
		}
	}
	return any(closedFile{}).(T)
}

// documentStream is charged for until it is closed, which exec can put off.
func (sh *shell) documentStream(text string) *openFile {
	memory, size := sh.memory, cost(text)
	sh.reserve(size)
	sh.scratch -= size
	return newStream(stream.Input(strings.NewReader(text)), func() { memory.Add(-size) })
}

// swapStream makes s, which may be nil, descriptor fd, and returns what that was.
func (sh *shell) swapStream(fd int, s *openFile) *openFile {
	old := sh.fds[fd]
	sh.fds[fd] = s
	if s == nil {
		delete(sh.fds, fd)
	}
	return old
}

func (sh *shell) replaceStream(fd int, s *openFile) { sh.swapStream(fd, s).drop() }

func (sh *shell) freeDescriptor(from int) int {
	for sh.fds[from] != nil {
		from++
	}
	return from
}

// highDescriptor returns one for the shell's own use. Like bash, it counts down from 63.
func (sh *shell) highDescriptor() int {
	for fd := 63; fd > 30; fd-- {
		if sh.fds[fd] == nil {
			return fd
		}
	}
	return sh.freeDescriptor(64)
}
