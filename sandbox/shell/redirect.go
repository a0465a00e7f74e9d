package shell

import (
	"errors"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"mvdan.cc/sh/v3/syntax"

	"github.com/vfsmirror/vfsmirror/sandbox/internal/stream"
)

// maxDescriptor is the highest number that a redirection may name.
const maxDescriptor = 1023

// A stream is an open file, which is closed with the last descriptor that any subshell has for it.
type openFile struct {
	file  any // an io.Reader, an io.Writer or both
	close func()
	users atomic.Int32
}

func newStream(file any, closeFile func()) *openFile {
	return (&openFile{file: file, close: closeFile}).hold()
}

func (s *openFile) hold() *openFile {
	s.users.Add(1)
	return s
}

func (s *openFile) drop() {
	if s != nil && s.users.Add(-1) == 0 && s.close != nil {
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

// document is the text of a here-document, which several processes may read.
type document struct {
	mu   sync.Mutex
	text *strings.Reader
}

func (d *document) Read(buf []byte) (int, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.text.Read(buf)
}

func (d *document) Seek(offset int64, whence int) (int64, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.text.Seek(offset, whence)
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

type savedStream struct {
	fd int
	*openFile
}

func (sh *shell) restoreStreams(saved []savedStream) {
	for _, s := range slices.Backward(saved) {
		if sh.keepStreams {
			s.drop()
		} else {
			sh.replaceStream(s.fd, s.openFile)
		}
	}
	sh.keepStreams = false
}

// redirect applies redirections, and notes in saved, unless that is nil, how to undo them.
func (sh *shell) redirect(redirs []*syntax.Redirect, saved *[]savedStream) bool {
	for _, r := range redirs {
		fd, variable := 1, ""
		switch {
		case r.N == nil:
			if r.Op.String()[0] == '<' {
				fd = 0
			}
		case r.N.Value[0] == '{':
			variable = strings.Trim(r.N.Value, "{}")
		default:
			var err error
			fd, err = strconv.Atoi(r.N.Value)
			if err != nil || fd > maxDescriptor {
				sh.fail(syscall.EBADF, r.N.Value)
				return false
			}
		}
		s, both, ok := sh.openRedirect(r)
		if !ok {
			return false
		}
		if variable != "" {
			if !sh.redirectVariable(variable, s) {
				return false
			}
			continue
		}
		put := func(fd int, s *openFile) {
			if old := sh.swapStream(fd, s); saved != nil {
				*saved = append(*saved, savedStream{fd, old})
			} else {
				old.drop()
			}
		}
		put(fd, s)
		if both {
			put(2, s.hold())
		}
	}
	return true
}

// redirectVariable is {name}>file or {name}>&-, which outlast their command.
func (sh *shell) redirectVariable(name string, s *openFile) bool {
	if s == nil {
		sh.replaceStream(int(sh.evaluate(name)), nil)
		return true
	}
	fd := sh.freeDescriptor(10)
	if fd > maxDescriptor {
		s.drop()
		sh.fail(syscall.EMFILE, name)
		return false
	}
	sh.fds[fd] = s
	sh.set(name, strconv.Itoa(fd))
	return true
}

var openFlags = map[syntax.RedirOperator]int{
	syntax.RdrIn:    os.O_RDONLY,
	syntax.RdrInOut: os.O_RDWR | os.O_CREATE,
	syntax.RdrOut:   os.O_WRONLY | os.O_CREATE | os.O_TRUNC,
	syntax.RdrClob:  os.O_WRONLY | os.O_CREATE | os.O_TRUNC,
	syntax.RdrAll:   os.O_WRONLY | os.O_CREATE | os.O_TRUNC,
	syntax.AppOut:   os.O_WRONLY | os.O_CREATE | os.O_APPEND,
	syntax.AppAll:   os.O_WRONLY | os.O_CREATE | os.O_APPEND,
}

// openRedirect returns the stream of a redirection, or nil for one that closes. both says that it
// is for the standard error too.
func (sh *shell) openRedirect(r *syntax.Redirect) (s *openFile, both, ok bool) {
	switch r.Op {
	case syntax.Hdoc, syntax.DashHdoc:
		return sh.documentStream(sh.hereDocument(r)), false, true
	case syntax.WordHdoc:
		return sh.documentStream(sh.literal(r.Word) + "\n"), false, true
	}
	names := sh.fields(r.Word)
	if len(names) != 1 {
		sh.errorf("%s: ambiguous redirect", sh.sourceText(r.Word))
		return nil, false, false
	}
	name, op := names[0], r.Op
	fd, duplicate := stream.DescriptorOf(name)
	if op == syntax.DplIn || op == syntax.DplOut {
		number, err := strconv.Atoi(name)
		switch {
		case name == "-":
			return nil, false, true
		case err == nil:
			fd, duplicate = number, true
		case op == syntax.DplIn || r.N != nil:
			sh.errorf("%s: ambiguous redirect", name)
			return nil, false, false
		default:
			op = syntax.RdrAll
		}
	}
	both = op == syntax.RdrAll || op == syntax.AppAll
	if !duplicate {
		s = sh.openFile(name, op)
	} else if s = sh.fds[fd]; s != nil {
		s.hold()
	} else {
		sh.fail(syscall.EBADF, name)
	}
	return s, both, s != nil
}

func (sh *shell) openFile(name string, op syntax.RedirOperator) *openFile {
	p, flag := sh.process(), openFlags[op]
	if sh.options&noClobber != 0 && flag&os.O_TRUNC != 0 && op != syntax.RdrClob {
		if info, err := p.FS.Stat(name); err != nil || info.Mode().IsRegular() {
			flag |= os.O_EXCL
		} else if info.IsDir() {
			sh.fail(syscall.EISDIR, name)
			return nil
		}
	}
	file, err := p.FS.OpenFile(name, flag, 0o666&^p.Umask)
	switch {
	case errors.Is(err, syscall.EEXIST):
		sh.errorf("%s: cannot overwrite existing file", name)
	case err != nil:
		sh.fail(err, name)
	default:
		return newStream(file, func() { file.Close() })
	}
	return nil
}

// documentStream is charged for until it is closed, which exec can put off.
func (sh *shell) documentStream(text string) *openFile {
	memory, size := sh.memory, cost(text)
	sh.reserve(size)
	sh.scratch -= size
	return newStream(&document{text: strings.NewReader(text)}, func() { memory.Add(-size) })
}

func (sh *shell) hereDocument(r *syntax.Redirect) string {
	if r.Hdoc == nil {
		return ""
	}
	quoted := r.Word.Lit() == "" || strings.Contains(r.Word.Lit(), `\`)
	e := expander{sh: sh}
	for i, part := range r.Hdoc.Parts {
		lit, ok := part.(*syntax.Lit)
		if !ok {
			e.part(part, inDocument)
			continue
		}
		text := lit.Value
		if r.Op == syntax.DashHdoc {
			lines := strings.Split(text, "\n")
			for n := range lines {
				if n > 0 || i == 0 {
					lines[n] = strings.TrimLeft(lines[n], "\t")
				}
			}
			text = strings.Join(lines, "\n")
		}
		if quoted {
			e.add(text, true)
		} else {
			e.text(text, inDocument)
		}
	}
	return e.current.String()
}

// maxPrintDepth bounds the recursion of the printer.
const maxPrintDepth = 400

// sourceText prints a node as a script would have it.
func (sh *shell) sourceText(node syntax.Node) string {
	depth := 0
	syntax.Walk(node, func(node syntax.Node) bool {
		if node == nil {
			depth--
		} else if depth++; depth > maxPrintDepth {
			sh.exceed("printing what is nested more than %d deep", maxPrintDepth)
		}
		return true
	})
	var b strings.Builder
	_ = syntax.NewPrinter(syntax.Indent(4)).Print(&b, node) // a Builder does not fail
	return b.String()
}
