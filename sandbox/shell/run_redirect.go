package shell

import (
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/vfsmirror/vfsmirror/sandbox/internal/stream"
	"github.com/vfsmirror/vfsmirror/sandbox/shell/internal/syntax"
)

// maxDescriptor is the highest number that a redirection may name.
const maxDescriptor = 1023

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
func (sh *shell) redirect(redirects []*syntax.Redirect, saved *[]savedStream) bool {
	put := func(fd int, s *openFile) {
		old := sh.swapStream(fd, s)
		if saved == nil {
			old.drop()
		} else {
			*saved = append(*saved, savedStream{fd, old})
		}
	}
	for _, r := range redirects {
		if r.FD > maxDescriptor {
			sh.fail(syscall.EBADF, strconv.Itoa(r.FD))
			return false
		}
		to, ok := sh.openRedirect(r)
		if !ok {
			return false
		}
		fd := r.FD
		if r.Variable != "" {
			fd, ok = sh.variableDescriptor(r.Variable, to.stream)
			if !ok {
				to.stream.drop()
				return false
			}
		}
		if r.Variable != "" && !sh.options[varRedirClose] {
			sh.replaceStream(fd, to.stream) // it outlasts the command
		} else {
			put(fd, to.stream)
		}
		if to.withStderr {
			put(2, to.stream.hold())
		}
		if to.moves && to.from != fd {
			sh.replaceStream(to.from, nil)
		}
	}
	return true
}

// variableDescriptor returns the number for {name}>file, or with no stream for {name}>&-.
func (sh *shell) variableDescriptor(name string, s *openFile) (fd int, ok bool) {
	ok = sh.attempt(func() {
		r := sh.mustReference(name)
		if s == nil {
			value, _ := sh.load(r)
			n, err := strconv.Atoi(value)
			if err != nil {
				sh.abort("%s: ambiguous redirect", name)
			}
			fd = n
			return
		}
		fd = sh.freeDescriptor(10)
		if fd > maxDescriptor {
			sh.leave(jumpFail, sh.fail(syscall.EMFILE, name))
		}
		sh.storeNumber(r, int64(fd))
	})
	return fd, ok
}

// A target is what a redirection leads to.
type target struct {
	stream     *openFile // nil closes the descriptor
	withStderr bool
	moves      bool // the descriptor from is closed afterwards
	from       int
}

func (sh *shell) openRedirect(r *syntax.Redirect) (to target, ok bool) {
	switch {
	case r.IsDocument() && r.Literal:
		return target{stream: sh.documentStream(r.Document)}, true
	case r.IsDocument():
		ok = sh.attempt(func() { to.stream = sh.documentStream(sh.document(r.Document)) })
		return to, ok
	case r.Op == "<<<":
		return target{stream: sh.documentStream(sh.oneField(r.Target, inValue).String() + "\n")}, true
	}
	names := sh.fields(r.Target)
	if len(names) != 1 {
		sh.errorf("%s: ambiguous redirect", r.Target.Text)
		return to, false
	}
	name, op := names[0], r.Op
	fd, duplicates := stream.DescriptorOf(name)
	if op == "<&" || op == ">&" {
		digits, moves := strings.CutSuffix(name, "-")
		number, err := strconv.ParseUint(digits, 10, 31)
		switch {
		case name == "-":
			return to, true
		case err == nil:
			fd, duplicates = int(number), true
			to.moves, to.from = moves, fd
		case op == "<&" || r.FD != 1 || r.Variable != "":
			sh.errorf("%s: ambiguous redirect", name)
			return to, false
		default:
			op = "&>"
		}
	}
	to.withStderr = op[0] == '&'
	switch {
	case !duplicates:
		to.stream = sh.openFile(name, op)
	case sh.fds[fd] != nil:
		to.stream = sh.fds[fd].hold()
	case fd == r.FD && strings.HasSuffix(op, "&"):
		return to, true
	default:
		sh.fail(syscall.EBADF, name)
	}
	return to, to.stream != nil
}

var openFlags = map[string]int{
	"<":   os.O_RDONLY,
	"<>":  os.O_RDWR | os.O_CREATE,
	">":   os.O_WRONLY | os.O_CREATE | os.O_TRUNC,
	">|":  os.O_WRONLY | os.O_CREATE | os.O_TRUNC,
	"&>":  os.O_WRONLY | os.O_CREATE | os.O_TRUNC,
	">>":  os.O_WRONLY | os.O_CREATE | os.O_APPEND,
	"&>>": os.O_WRONLY | os.O_CREATE | os.O_APPEND,
}

func (sh *shell) openFile(name, op string) *openFile {
	p, flag := sh.process(), openFlags[op]
	if sh.options[noClobber] && flag&os.O_TRUNC != 0 && op != ">|" {
		info, err := p.FS.Stat(name)
		if err != nil || info.Mode().IsRegular() {
			flag |= os.O_EXCL
		} else if info.IsDir() { // or a file that took its place now would be overwritten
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
