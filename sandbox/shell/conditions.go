package shell

import (
	"cmp"
	"io/fs"
	"path"
	"strconv"
	"strings"

	"github.com/vfsmirror/vfsmirror/sandbox/shell/internal/arith"
	"github.com/vfsmirror/vfsmirror/sandbox/shell/internal/pattern"
	"github.com/vfsmirror/vfsmirror/sandbox/shell/internal/syntax"
)

// condition returns the status of [[ ... ]].
func (sh *shell) condition(test *syntax.Test) int {
	sh.descend()
	defer sh.ascend()
	switch test.Op {
	case "(":
		return sh.condition(test.Terms[0])
	case "!":
		return statusOf(sh.condition(test.Terms[0]) != 0)
	case "&&", "||":
		status := 0
		for _, term := range test.Terms {
			status = sh.condition(term)
			if (status == 0) == (test.Op == "||") {
				break
			}
		}
		return status
	}
	if len(test.Words) == 2 {
		return sh.comparison(test.Op, test.Words[0], test.Words[1])
	}
	operand := sh.literal(test.Words[0])
	sh.trace(func() string { return "[[ " + test.Op + " " + cmp.Or(operand, "''") + " ]]" })
	return statusOf(sh.unaryTest(test.Op, operand))
}

var numericTests = map[string]string{"-eq": "==", "-ne": "!=", "-lt": "<", "-le": "<=", "-gt": ">", "-ge": ">="}

func (sh *shell) comparison(op string, first, second *syntax.Word) int {
	left, pieces := sh.literal(first), sh.oneField(second, elsewhere)
	sh.trace(func() string {
		return "[[ " + cmp.Or(left, "''") + " " + op + " " + cmp.Or(pieces.String(), "''") + " ]]"
	})
	switch {
	case op == "=" || op == "==" || op == "!=":
		return statusOf(sh.match(pieces.join(pattern.Special), left, sh.matchMode()|pattern.Groups) == (op != "!="))
	case op == "=~":
		return sh.matchRegexp(left, sh.regexpOf(pieces))
	case numericTests[op] != "":
		return sh.as("[[", func() int {
			return statusOf(arith.Compare(numericTests[op], sh.evaluate(left), sh.evaluate(pieces.String())))
		})
	}
	return statusOf(sh.binaryTest(op, left, pieces.String()))
}

// modeTests are the tests that ask for any of some bits.
var modeTests = map[string]fs.FileMode{
	"-d": fs.ModeDir, "-c": fs.ModeCharDevice, "-p": fs.ModeNamedPipe, "-S": fs.ModeSocket,
	"-u": fs.ModeSetuid, "-g": fs.ModeSetgid, "-k": fs.ModeSticky, "-x": fs.ModeDir | 0o111,
}

func (sh *shell) unaryTest(op, arg string) bool {
	switch op {
	case "-z", "-n":
		return (arg == "") == (op == "-z")
	case "-t": // no stream is a terminal
		return false
	case "-o":
		o, ok := setOptions[arg]
		return ok && sh.options[o]
	case "-v":
		r, ok := sh.parseReference(arg)
		if v := sh.find(r.name); v != nil && v.attrs&associative != 0 {
			r.all = false
		}
		return (ok || isNumber(arg)) && len(sh.lookUp(r).values) > 0
	case "-R":
		return strings.Contains(sh.find(arg).letters(), "n")
	case "-N":
		sh.misuse("-N is not supported: files have no access time")
	}
	return sh.fileTest(op, arg)
}

func (sh *shell) fileTest(op, name string) bool {
	fsys := sh.process().FS
	switch op {
	case "-w":
		return fsys.Writable(name)
	case "-L", "-h":
		info, err := fsys.Lstat(name)
		return err == nil && info.Mode()&fs.ModeSymlink != 0
	}
	entry, err := fsys.Lookup(name)
	switch {
	case err != nil:
		_, err = sh.lookPath(name) // such as /bin/sh, which is not in the tree
		return path.IsAbs(name) && err == nil && strings.Contains("aefrsx", op[1:])
	case op == "-f":
		return entry.Mode.IsRegular()
	case op == "-s":
		return entry.Size() > 0 || entry.Mode.IsDir()
	case strings.Contains("aerOG", op[1:]):
		return true
	}
	return entry.Mode&modeTests[op] != 0
}

func (sh *shell) binaryTest(op, left, right string) bool {
	switch op {
	case "=", "==", "!=":
		return (left == right) == (op != "!=")
	case "<":
		return left < right
	case ">":
		return left > right
	case "-ot":
		return sh.binaryTest("-nt", right, left)
	case "-nt", "-ef":
		a, errA := sh.process().FS.Lookup(left)
		b, errB := sh.proc.FS.Lookup(right)
		if op == "-nt" {
			return errA == nil && (errB != nil || a.Mtime > b.Mtime)
		}
		return errA == nil && errB == nil && a.Ino == b.Ino && (a.Ino != 0 || a.Path == b.Path)
	}
	return arith.Compare(numericTests[op], sh.integer(left), sh.integer(right))
}

func parseInteger(text string) (int64, bool) {
	n, err := strconv.ParseInt(strings.TrimRight(strings.TrimLeft(text, " \t\n"), " \t"), 10, 64)
	return n, err == nil
}

func (sh *shell) integer(text string) int64 {
	n, ok := parseInteger(text)
	if !ok {
		sh.misuse("%s: integer expression expected", text)
	}
	return n
}
