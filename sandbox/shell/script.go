package shell

import (
	"errors"
	"io"
	"strings"
	"syscall"

	"github.com/vfsmirror/vfsmirror/sandbox"
	"github.com/vfsmirror/vfsmirror/sandbox/internal/message"
	"github.com/vfsmirror/vfsmirror/sandbox/shell/internal/syntax"
)

// A source gives a parser the lines of a script. It never reads ahead, as the script's commands may
// read from the same stream.
type source struct {
	sh      *shell
	r       io.Reader // or else
	text    string
	isFile  bool // it was saved by an editor, which may have added a BOM and CRs
	prompts bool

	parser  *syntax.Parser
	size    int // of the current command
	started bool
	crlf    bool // the first line ended so
	ended   bool
	err     error
}

var errBinary = errors.New("script has NUL bytes: it is binary or UTF-16")

func (s *source) nextLine(continued bool) string {
	if s.ended {
		return ""
	}
	if s.prompts {
		s.sh.prompt(continued)
	}
	line := s.read()
	s.size += len(line)
	if s.size > maxCommandSize {
		s.sh.exceed("a command of more than %d MiB", maxCommandSize>>20)
	}
	if s.isFile {
		line = s.normalize(line)
	}
	if s.err != nil {
		s.ended = true
		return ""
	}
	if s.sh.options[verbose] && line != "" {
		_, _ = io.WriteString(s.sh.writer(2), strings.TrimSuffix(line, "\n")+"\n") // the script runs anyway
	}
	return line
}

func (s *source) read() string {
	if s.r == nil {
		line := s.text
		if end := strings.IndexByte(line, '\n'); end >= 0 {
			line = line[:end+1]
		}
		s.text = s.text[len(line):]
		s.ended = s.text == ""
		return line
	}
	defer s.sh.unreserve(s.sh.scratch) // the command is charged as a whole
	line, err := s.sh.readUntil(nil, s.r, '\n', maxCommandSize-s.size+1)
	s.sh.step()
	s.ended = err != nil
	if !errors.Is(err, io.EOF) {
		s.err = err
	}
	return string(line)
}

// normalize makes a script with CRLF line ends its LF twin. The first line tells whether it is one.
func (s *source) normalize(line string) string {
	if strings.Contains(line, "\x00") {
		s.err = errBinary
	}
	if !s.started {
		line = strings.TrimPrefix(line, "\ufeff")
		s.started, s.crlf = true, strings.HasSuffix(line, "\r\n")
		s.parser.RefuseCR = !s.crlf
		if strings.HasSuffix(line, "\r") {
			s.err = errors.New(`script has CR line ends; convert it with: tr '\r' '\n'`)
		}
	}
	if s.crlf && strings.HasSuffix(line, "\r\n") {
		return line[:len(line)-2] + "\n"
	}
	return line
}

// treeBytes is what is charged for the syntax tree of each byte of a script.
const treeBytes = 16

// runText runs the text of an eval, a trap or backquotes.
func (sh *shell) runText(text string) (parsed bool) {
	sh.traceDepth++
	defer func() { sh.traceDepth-- }()
	return sh.runSource(&source{text: text}, max(sh.line, 1))
}

// runSource parses and runs a script a line at a time, up to its end or to a syntax error.
func (sh *shell) runSource(src *source, firstLine int) (parsed bool) {
	src.sh = sh
	src.parser = syntax.NewParser(host{sh}, firstLine, src.nextLine)
	mark, ran := sh.scratch, false
	defer sh.unreserve(mark)
	for {
		list, more, err := src.parser.Next()
		if src.err != nil {
			err = src.err
		}
		if err != nil {
			sh.status = sh.syntaxError(err)
			return false
		}
		if !more {
			break
		}
		if len(list) > 0 {
			ran = true
			sh.reserve(int64(src.size) * treeBytes)
			sh.runLine(list)
		}
		src.size = 0
		sh.unreserve(mark)
	}
	if !ran {
		sh.status = 0
	}
	return true
}

func (sh *shell) runLine(list syntax.List) {
	failed := sh.catch(anyError, func() { sh.list(list) }) != 0
	if failed && (sh.options[errExit] && sh.tested == 0 || sh.options[posixMode] && !sh.options[interactive]) {
		sh.leave(jumpExit, sh.status)
	}
}

func (sh *shell) syntaxError(err error) int {
	sh.step()
	if bad, ok := errors.AsType[*syntax.Error](err); ok {
		sh.line = bad.Line
	}
	status := sh.usage("%s", message.Describe(err))
	if errors.Is(err, errBinary) {
		return sandbox.StatusCannotRun
	}
	return status
}

// parseFragment parses text that is no script, with one of the functions of package syntax.
func parseFragment[T any](sh *shell, text string, parse func(syntax.Host, int, string) (T, error)) T {
	if len(text) > maxCommandSize {
		sh.exceed("an expression of more than %d MiB", maxCommandSize>>20)
	}
	sh.reserve(int64(len(text)) * treeBytes)
	tree, err := parse(host{sh}, sh.line, text)
	if err != nil {
		sh.abort("%v", err)
	}
	return tree
}

// openScript opens a script. With search, one with a bare name is first looked for in PATH.
func (sh *shell) openScript(name string, search bool) (sandbox.File, error) {
	if search && !strings.Contains(name, "/") {
		for dir := range strings.SplitSeq(sh.get("PATH"), ":") {
			if dir != "" && sh.unaryTest("-f", dir+"/"+name) {
				name = dir + "/" + name
				break
			}
		}
	}
	if sh.unaryTest("-d", name) {
		return nil, syscall.EISDIR
	}
	return sh.process().FS.Open(name)
}

// sourceText prints a command as a script would have it.
func (sh *shell) sourceText(command syntax.Command) string { return syntax.Print(host{sh}, command) }
