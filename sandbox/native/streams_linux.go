package native

import (
	"errors"
	"io"
	"os"
	"reflect"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// streams join a program's standard streams to those of its Cmd. The program gets only pipes,
// sockets and a terminal of its own: with a descriptor of a host's file it could change its mode.
type streams struct {
	files    [3]*os.File // the program's
	terminal *terminal
	theirs   []*os.File // those of files that were made here
	ours     []*os.File // their other ends
	input    func()
	outputs  []func() error

	copying sync.WaitGroup
	errs    [2]error // of the outputs
}

func openStreams(c *Cmd) (*streams, error) {
	s := new(streams)
	err := s.open(c.Stdin, c.Stdout, c.Stderr)
	if err != nil {
		s.abandon()
		return nil, err
	}
	return s, nil
}

func (s *streams) open(stdin io.Reader, stdout, stderr io.Writer) (err error) {
	keyboard, screen := asTerminal(stdin), asTerminal(stdout)
	if keyboard != nil && !inForeground(keyboard) {
		stdin, keyboard = nil, nil // a read would stop this process
	}
	if keyboard != nil && screen != nil {
		err = s.openTerminal(keyboard, screen)
	} else {
		s.files[0], err = s.openInput(stdin)
		if err == nil {
			s.files[1], err = s.openOutput(stdout)
		}
	}
	if err != nil {
		return err
	}
	if sameStream(stdout, stderr) {
		s.files[2] = s.files[1]
		return nil
	}
	s.files[2], err = s.openOutput(stderr)
	return err
}

func (s *streams) openInput(from io.Reader) (*os.File, error) {
	if file := asPipe(from); file != nil {
		return file, nil
	}
	if from == nil {
		from = strings.NewReader("")
	}
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	s.theirs, s.ours = append(s.theirs, r), append(s.ours, w)
	s.input = func() {
		_, _ = io.Copy(struct{ io.Writer }{w}, from) // the program need not read it all
		w.Close()
	}
	return r, nil
}

func (s *streams) openOutput(to io.Writer) (*os.File, error) {
	if file := asPipe(to); file != nil {
		return file, nil
	}
	if to == nil {
		to = io.Discard
	}
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	s.theirs, s.ours = append(s.theirs, w), append(s.ours, r)
	s.outputs = append(s.outputs, func() error {
		defer r.Close() // after a failure, the program gets SIGPIPE
		_, err := io.Copy(to, r)
		return err
	})
	return w, nil
}

// asPipe returns a stream that is a socket or a pipe with no name, and otherwise nil.
func asPipe(stream any) *os.File {
	file, ok := stream.(*os.File)
	if !ok {
		return nil
	}
	var volume unix.Statfs_t
	err := withFD(file, func(fd int) error { return unix.Fstatfs(fd, &volume) })
	if err != nil || volume.Type != unix.PIPEFS_MAGIC && volume.Type != unix.SOCKFS_MAGIC {
		return nil
	}
	return file
}

func asTerminal(stream any) *os.File {
	file, ok := stream.(*os.File)
	if !ok {
		return nil
	}
	err := withFD(file, func(fd int) error {
		if !term.IsTerminal(fd) {
			return syscall.ENOTTY
		}
		return nil
	})
	if err != nil {
		return nil
	}
	return file
}

// withFD is Fd without its side effect, which is to make the file block.
func withFD(file *os.File, use func(fd int) error) error {
	raw, err := file.SyscallConn()
	if err != nil {
		return err
	}
	var used error
	err = raw.Control(func(fd uintptr) { used = use(int(fd)) })
	return errors.Join(err, used)
}

// sameStream reports whether what is written to a and b must be kept in order.
func sameStream(a, b io.Writer) bool {
	fileA, okA := a.(*os.File)
	fileB, okB := b.(*os.File)
	if okA && okB {
		infoA, errA := fileA.Stat()
		infoB, errB := fileB.Stat()
		return errA == nil && errB == nil && os.SameFile(infoA, infoB)
	}
	return a == nil && b == nil || a != nil && reflect.ValueOf(a).Comparable() && a == b
}

// relay starts copying, once the program runs.
func (s *streams) relay() {
	if s.terminal != nil {
		s.terminal.takeOver()
	}
	if s.input != nil {
		go s.input()
	}
	for i, output := range s.outputs {
		s.copying.Go(func() { s.errs[i] = output() })
	}
}

// finish waits for the rest of the output, once the program has ended.
func (s *streams) finish() error {
	for _, file := range s.theirs {
		file.Close()
	}
	s.copying.Wait()
	s.abandon()
	return errors.Join(s.errs[:]...)
}

func (s *streams) abandon() {
	if s.terminal != nil {
		s.terminal.giveBack()
	}
	for _, file := range append(s.theirs, s.ours...) {
		file.Close()
	}
}

// rules let the program open its terminal again, as /dev/stdout.
func (s *streams) rules() []rule {
	if s.terminal == nil {
		return nil
	}
	return []rule{{"/proc/self/fd/1", devices}}
}
