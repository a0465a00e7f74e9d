package shell

import (
	"io/fs"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// condition returns the status of [[ ... ]].
func (sh *shell) condition(expr syntax.TestExpr) int {
	switch expr := expr.(type) {
	case *syntax.Word:
		return statusOf(sh.literal(expr) != "")
	case *syntax.ParenTest:
		return sh.condition(expr.X)
	case *syntax.UnaryTest:
		if expr.Op != syntax.TsNot {
			return statusOf(sh.unaryTest(expr.Op.String(), sh.literal(sh.operand(expr.X))))
		}
		// The parser gives "!" all of "a && b", where bash gives it only a.
		if list, ok := expr.X.(*syntax.BinaryTest); ok && isList(list) {
			return sh.conditionList(expr)
		}
		return statusOf(sh.condition(expr.X) != 0)
	case *syntax.BinaryTest:
		if isList(expr) {
			return sh.conditionList(expr)
		}
		return sh.comparison(expr.Op.String(), sh.literal(sh.operand(expr.X)), sh.operand(expr.Y))
	}
	return 2
}

func isList(expr *syntax.BinaryTest) bool {
	return expr.Op == syntax.AndTest || expr.Op == syntax.OrTest
}

// conditionList evaluates terms joined by && and ||. The parser nests them to the right with no
// regard to precedence.
func (sh *shell) conditionList(rest syntax.TestExpr) int {
	status := 0 // of the terms since the last ||
	for {
		negated := false
		for not, ok := rest.(*syntax.UnaryTest); ok && not.Op == syntax.TsNot; not, ok = rest.(*syntax.UnaryTest) {
			negated, rest = !negated, not.X
		}
		term := rest
		list, more := rest.(*syntax.BinaryTest)
		more = more && isList(list)
		if more {
			term, rest = list.X, list.Y
		}
		if status == 0 {
			status = sh.condition(term)
			if negated {
				status = statusOf(status != 0)
			}
		}
		if !more || list.Op == syntax.OrTest && status == 0 {
			return status
		}
		if list.Op == syntax.OrTest {
			status = 0
		}
	}
}

func (sh *shell) operand(expr syntax.TestExpr) *syntax.Word {
	word, ok := expr.(*syntax.Word)
	if !ok {
		sh.discard("syntax error in conditional expression")
	}
	return word
}

var numericTests = map[string]string{"-eq": "==", "-ne": "!=", "-lt": "<", "-le": "<=", "-gt": ">", "-ge": ">="}

func (sh *shell) comparison(op, left string, right *syntax.Word) int {
	switch {
	case op == "=" || op == "==" || op == "!=":
		return statusOf(sh.match(sh.pattern(right), left, sh.options&noCaseMatch != 0) == (op != "!="))
	case op == "=~":
		return sh.matchRegexp(left, sh.regexpOf(sh.oneField(right)))
	case numericTests[op] != "":
		text := sh.literal(right)
		return sh.arithmeticStatus(func() int64 { return sh.apply(numericTests[op], sh.evaluate(left), sh.evaluate(text)) })
	}
	return statusOf(sh.binaryTest(op, left, sh.literal(right)))
}

// modeTests are the tests that ask for any of some bits.
var modeTests = map[string]fs.FileMode{
	"-d": fs.ModeDir, "-c": fs.ModeCharDevice, "-p": fs.ModeNamedPipe, "-S": fs.ModeSocket,
	"-u": fs.ModeSetuid, "-g": fs.ModeSetgid, "-k": fs.ModeSticky, "-x": fs.ModeDir | 0o111,
}

func isUnaryTest(op string) bool {
	return len(op) == 2 && op[0] == '-' && strings.Contains("abcdefghknoprstuvwxzGLNORS", op[1:])
}

func (sh *shell) unaryTest(op, arg string) bool {
	fsys := sh.process().FS
	switch op {
	case "-z", "-n":
		return (arg == "") == (op == "-z")
	case "-t": // no stream is a terminal
		return false
	case "-o":
		return sh.options&setOptions[arg] != 0
	case "-v":
		r, _ := sh.parseReference(arg)
		return len(sh.lookUp(r).values) > 0
	case "-R":
		return strings.Contains(sh.find(arg).letters(), "n")
	case "-w":
		return fsys.Writable(arg)
	case "-L", "-h":
		info, err := fsys.Lstat(arg)
		return err == nil && info.Mode()&fs.ModeSymlink != 0
	}
	entry, err := fsys.Lookup(arg)
	switch {
	case err != nil:
		return false
	case op == "-f":
		return entry.Mode.IsRegular()
	case op == "-s":
		return entry.Size() > 0 || entry.Mode.IsDir()
	case strings.Contains("aerOG", op[1:]):
		return true
	}
	return entry.Mode&modeTests[op] != 0
}

func isBinaryTest(op string) bool {
	switch op {
	case "=", "==", "!=", "<", ">", "-nt", "-ot", "-ef":
		return true
	}
	return numericTests[op] != ""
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
	return sh.apply(numericTests[op], sh.integer(left), sh.integer(right)) != 0
}

func (sh *shell) integer(text string) int64 {
	n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	if err != nil {
		sh.misuse("%s: integer expression expected", text)
	}
	return n
}

func (sh *shell) bracket(args []string) int {
	if len(args) == 0 || args[len(args)-1] != "]" {
		return sh.usage("missing `]'")
	}
	return sh.testBuiltin(args[:len(args)-1])
}

func (sh *shell) testBuiltin(args []string) int { return statusOf(sh.classicTest(args)) }

// classicTest decides by the number of arguments first, as POSIX asks.
func (sh *shell) classicTest(args []string) bool {
	switch n := len(args); {
	case n < 2:
		return n == 1 && args[0] != ""
	case n == 3 && isBinaryTest(args[1]):
		return sh.binaryTest(args[1], args[0], args[2])
	case n == 3 && args[1] == "-a":
		return args[0] != "" && args[2] != ""
	case n == 3 && args[1] == "-o":
		return args[0] != "" || args[2] != ""
	case n <= 4 && args[0] == "!":
		return !sh.classicTest(args[1:])
	case n == 2 && !isUnaryTest(args[0]):
		sh.misuse("%s: unary operator expected", args[0])
	case n > 2 && n <= 4 && args[0] == "(" && args[n-1] == ")":
		return sh.classicTest(args[1 : n-1])
	case n == 3:
		sh.misuse("%s: binary operator expected", args[1])
	}
	t := testParser{sh, args}
	result := t.or()
	if len(t.args) > 0 {
		sh.misuse("too many arguments")
	}
	return result
}

type testParser struct {
	sh   *shell
	args []string
}

func (t *testParser) accept(word string) bool {
	ok := len(t.args) > 0 && t.args[0] == word
	if ok {
		t.args = t.args[1:]
	}
	return ok
}

func (t *testParser) or() bool {
	result := t.and()
	for t.accept("-o") {
		result = t.and() || result
	}
	return result
}

func (t *testParser) and() bool {
	result := t.term()
	for t.accept("-a") {
		result = t.term() && result
	}
	return result
}

func (t *testParser) term() (result bool) {
	defer t.sh.ascend()
	t.sh.descend()
	switch args := t.args; {
	case len(args) == 0:
		t.sh.misuse("argument expected")
	case t.accept("!"):
		return !t.term()
	case t.accept("("):
		result = t.or()
		if !t.accept(")") {
			t.sh.misuse("`)' expected")
		}
	case len(args) > 2 && isBinaryTest(args[1]):
		result, t.args = t.sh.binaryTest(args[1], args[0], args[2]), args[3:]
	case len(args) > 1 && isUnaryTest(args[0]):
		result, t.args = t.sh.unaryTest(args[0], args[1]), args[2:]
	default:
		result, t.args = args[0] != "", args[1:]
	}
	return result
}
