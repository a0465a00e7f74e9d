package shell

import (
	"github.com/vfsmirror/vfsmirror/sandbox/shell/internal/syntax"
)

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
	case n == 3 && syntax.IsBinaryTest(args[1]):
		return sh.binaryTest(args[1], args[0], args[2])
	case n == 3 && args[1] == "-a":
		return args[0] != "" && args[2] != ""
	case n == 3 && args[1] == "-o":
		return args[0] != "" || args[2] != ""
	case n <= 4 && args[0] == "!":
		return !sh.classicTest(args[1:])
	case n == 2 && !syntax.IsUnaryTest(args[0]):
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
	t.sh.descend()
	defer t.sh.ascend()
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
	case len(args) > 2 && syntax.IsBinaryTest(args[1]):
		result, t.args = t.sh.binaryTest(args[1], args[0], args[2]), args[3:]
	case len(args) > 1 && syntax.IsUnaryTest(args[0]):
		result, t.args = t.sh.unaryTest(args[0], args[1]), args[2:]
	default:
		result, t.args = args[0] != "", args[1:]
	}
	return result
}
