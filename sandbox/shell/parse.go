package shell

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"unicode/utf8"

	"mvdan.cc/sh/v3/syntax"

	"github.com/vfsmirror/vfsmirror/sandbox/internal/message"
)

var errCRLF = errors.New(`script has CRLF line ends; convert it with: sed -i 's/\r$//' FILE`)

// The parser drops carriage returns and refuses bytes that are not UTF-8. Such a byte goes through
// it as the private-use character maskBase plus its value.
const maskBase = 0x10FF00

// The parser recurses without limit, and a stack overflow cannot be recovered. So its input looks
// at the depth of the stack after each probeInterval bytes.
const (
	feedSize      = 32 // bytes, each of which can take the parser some thirty frames deeper
	probeInterval = 1024
	maxFrames     = 16 * maxNesting
)

// source feeds a script to the parser a line at a time. It never reads ahead, as the script's
// commands may read from the same stream.
type source struct {
	sh       *shell
	r        io.Reader
	line     []byte // what is left of it
	size     int    // of the current command
	unprobed int
	prompts  bool
	started  bool
	ended    bool
	stopped  bool
	masked   bool
	sawCRLF  bool
	err      error
}

func (s *source) Read(buf []byte) (int, error) {
	if len(s.line) == 0 && !s.ended && !s.stopped {
		s.nextLine()
	}
	if len(s.line) == 0 || s.err != nil {
		return 0, cmp.Or(s.err, io.EOF)
	}
	unwindHostStack()
	n := min(len(s.line), feedSize)
	for n < len(s.line) && s.line[n-1] == '\\' { // in backquotes, the lexer looks past one without asking for more
		n++
	}
	n = copy(buf, s.line[:n])
	s.line = s.line[n:]
	s.unprobed += n
	if s.unprobed >= probeInterval {
		s.unprobed = 0
		if runtime.Callers(maxFrames, make([]uintptr, 1)) > 0 {
			s.sh.exceed("commands or expressions nested more than %d deep", maxNesting)
		}
	}
	return n, nil
}

func (s *source) nextLine() {
	if s.prompts {
		s.sh.prompt(s.size > 0)
	}
	mark := s.sh.scratch
	line, err := s.sh.readUntil(nil, s.r, '\n', maxCommandSize-s.size+1)
	s.sh.unreserve(mark) // the command is charged as a whole
	s.sh.step()
	s.size += len(line)
	if s.size > maxCommandSize {
		s.sh.exceed("a command of more than %d MiB", maxCommandSize>>20)
	}
	first := !s.started
	if first {
		s.started, line = true, bytes.TrimPrefix(line, []byte("\ufeff"))
	}
	switch {
	case bytes.IndexByte(line, 0) >= 0:
		s.err = errors.New("script has NUL bytes: it is binary or UTF-16")
	case first && bytes.HasSuffix(line, []byte("\r")):
		s.err = errors.New(`script has CR line ends; convert it with: tr '\r' '\n'`)
	case errors.Is(err, io.EOF):
		s.ended, line = true, append(line, "\n\n"...) // the first may only continue the line
	default:
		s.err = err
	}
	s.sawCRLF = s.sawCRLF || !s.ended && bytes.HasSuffix(line, []byte("\r\n"))
	s.line = mask(line)
	s.masked = s.masked || len(s.line) != len(line)
}

func mask(text []byte) []byte {
	out := make([]byte, 0, len(text))
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		if r == '\r' || r >= maskBase || r == utf8.RuneError && size == 1 {
			r, size = maskBase+rune(text[0]), 1
		}
		out, text = utf8.AppendRune(out, r), text[size:]
	}
	if !bytes.Contains(out, []byte("]")) {
		return out
	}
	return plainSubscript.ReplaceAllFunc(out, func(found []byte) []byte {
		from, to := bytes.IndexByte(found, '[')+1, bytes.IndexByte(found, ']')
		masked := slices.Clone(found[:from])
		for _, c := range found[from:to] {
			masked = utf8.AppendRune(masked, maskBase+rune(c))
		}
		return append(masked, found[to:]...)
	})
}

// plainSubscript finds keys such as [a.txt], which the parser would refuse as bad arithmetic.
// Masked, they are one word.
var plainSubscript = regexp.MustCompile(strings.ReplaceAll(`\$\{#?\w+KEY|KEY\+?=`, "KEY", `\[[\w./-]+(?:[ :@,+][\w./-]+)*\]`))

func unmask(text string) string {
	var b strings.Builder
	for _, r := range text {
		if r >= maskBase {
			b.WriteByte(byte(r))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// finish checks a tree from the parser and restores its masked bytes.
func (s *source) finish(tree syntax.Node) (err error) {
	syntax.Walk(tree, func(node syntax.Node) bool {
		switch node := node.(type) {
		case nil:
			s.sh.ascend()
			return true
		case *syntax.Word:
			if last, ok := lastPart(node).(*syntax.Lit); ok && s.sawCRLF && strings.HasSuffix(unmask(last.Value), "\r") {
				err = errCRLF
			}
		case *syntax.Lit:
			if s.masked {
				node.Value = unmask(node.Value)
			}
		case *syntax.SglQuoted:
			if s.masked {
				node.Value = unmask(node.Value)
			}
		}
		s.sh.descend()
		return true
	})
	return err
}

func lastPart(word *syntax.Word) syntax.WordPart {
	if len(word.Parts) == 0 {
		return nil
	}
	return word.Parts[len(word.Parts)-1]
}

// runScript parses and runs a script, a line at a time.
func (sh *shell) runScript(r io.Reader, firstLine uint) {
	sh.runSource(&source{sh: sh, r: r}, firstLine)
}

func (sh *shell) runSource(src *source, firstLine uint) {
	defer func(offset uint) { sh.lineOffset = offset }(sh.lineOffset)
	sh.lineOffset = max(firstLine, 1) - 1
	parser, ran, mark := syntax.NewParser(), false, sh.scratch
	defer sh.unreserve(mark)
	var failure error
	for stmts, err := range parser.InteractiveSeq(src) {
		if failure != nil || err == nil && parser.Incomplete() {
			continue
		}
		for _, stmt := range stmts {
			if err == nil {
				err = src.finish(stmt)
			}
		}
		failure = err
		if err != nil {
			src.line, src.stopped = nil, true // the iterator can panic if the loop is left
		} else if sh.options&noExec == 0 && len(stmts) > 0 {
			ran = true
			sh.reserve(int64(src.size) * treeBytes)
			sh.runLine(stmts)
		}
		src.size = 0
		sh.unreserve(mark)
	}
	if failure != nil {
		sh.status = sh.syntaxError(src, failure)
	} else if !ran {
		sh.status = 0
	}
}

// treeBytes is what is charged for the syntax tree of each byte of a script.
const treeBytes = 16

func (sh *shell) runLine(stmts []*syntax.Stmt) {
	if sh.catch(jumpDiscard, func() { sh.stmts(stmts) }) != 0 && sh.options&errExit != 0 {
		sh.leave(jumpExit, sh.status)
	}
}

func (sh *shell) syntaxError(src *source, err error) int {
	sh.step()
	if bad, ok := errors.AsType[syntax.ParseError](err); ok {
		sh.line, err = sh.lineOffset+bad.Pos.Line(), fmt.Errorf("syntax error: %s", unmask(bad.Text))
	}
	if bad, ok := errors.AsType[syntax.LangError](err); ok {
		sh.line, err = sh.lineOffset+bad.Pos.Line(), fmt.Errorf("syntax error: bash has no %s", bad.Feature)
	}
	if src.sawCRLF {
		err = errCRLF
	}
	return sh.usage("%s", message.Describe(err))
}

// parseFragment parses text, which is no whole command, with a method of the parser.
func parseFragment[T syntax.Node](sh *shell, text string, parse func(*syntax.Parser, io.Reader) (T, error)) (T, error) {
	if len(text) > maxCommandSize {
		sh.exceed("an expression of more than %d MiB", maxCommandSize>>20)
	}
	sh.reserve(int64(len(text)) * treeBytes)
	src := &source{sh: sh, line: mask([]byte(text)), ended: true, masked: true}
	tree, err := parse(syntax.NewParser(), src)
	if err == nil {
		err = src.finish(tree)
	}
	return tree, err
}
