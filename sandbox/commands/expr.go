package commands

import (
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
	"github.com/vfsmirror/vfsmirror/sandbox/internal/posixre"
)

var exprUtility = tool.Utility{Run: expr, Usage: "EXPRESSION", Ordered: true, Trouble: 2,
	IsOperand: func(arg string) bool { return arg != "--help" && arg != "--" }}

// exprLevels are the binary operators, from the loosest to the tightest.
var exprLevels = [][]string{{"|"}, {"&"}, {"<", "<=", "=", "==", "!=", ">=", ">"}, {"+", "-"}, {"*", "/", "%"}, {":"}}

var exprKeywords = map[string]int{"length": 1, "index": 2, "match": 2, "substr": 3} // and their numbers of operands

// Limits that keep an expression from taking long.
const (
	maxExprNesting = 1000
	maxExprDigits  = 100_000
)

// An evaluator works out an expression as it reads it.
type evaluator struct {
	*tool.Call
	args    []string
	nesting int
	skipped int // above 0 in an operand of | or & that does not count
}

func expr(c *tool.Call) error {
	e := &evaluator{Call: c, args: c.Operands}
	value, err := e.binary(0)
	if err != nil {
		return err
	}
	if len(e.args) > 0 {
		return tool.Problem("syntax error: unexpected argument %s", e.args[0])
	}
	c.PrintLine(value)
	if isNull(value) {
		c.Status = 1
	}
	return nil
}

func isNull(value string) bool {
	return value != "-" && strings.Trim(strings.TrimPrefix(value, "-"), "0") == ""
}

func (e *evaluator) next() (string, error) {
	if len(e.args) == 0 {
		return "", errors.New("syntax error: missing argument")
	}
	word := e.args[0]
	e.args = e.args[1:]
	return word, e.Ctx.Err()
}

func (e *evaluator) binary(level int) (string, error) {
	if level == len(exprLevels) {
		return e.operand()
	}
	left, err := e.binary(level + 1)
	for err == nil && len(e.args) > 0 && slices.Contains(exprLevels[level], e.args[0]) {
		operator, skipped := e.args[0], e.skipped
		e.args = e.args[1:]
		if operator == "|" && !isNull(left) || operator == "&" && isNull(left) {
			e.skipped++
		}
		var right string
		right, err = e.binary(level + 1)
		e.skipped = skipped
		if err == nil && skipped == 0 {
			left, err = e.apply(left, operator, right)
		}
	}
	return left, err
}

func (e *evaluator) operand() (string, error) {
	e.nesting++
	defer func() { e.nesting-- }()
	word, err := e.next()
	switch {
	case err != nil:
		return "", err
	case e.nesting > maxExprNesting:
		return "", errors.New("the expression is nested too deeply")
	case word == "+":
		return e.next()
	case word == ")":
		return "", errors.New("syntax error: unexpected ')'")
	case exprKeywords[word] > 0:
		return e.keyword(word)
	case word != "(":
		return word, nil
	}
	value, err := e.binary(0)
	if err != nil {
		return "", err
	}
	if closing, _ := e.next(); closing != ")" {
		return "", errors.New("syntax error: expecting ')'")
	}
	return value, nil
}

func (e *evaluator) keyword(name string) (_ string, err error) {
	args := make([]string, exprKeywords[name])
	for i := range args {
		args[i], err = e.operand()
		if err != nil {
			return "", err
		}
	}
	if e.skipped > 0 {
		return "", nil
	}
	chars := e.split(args[0])
	switch name {
	case "length":
		return strconv.Itoa(len(chars)), nil
	case "match":
		return e.match(args[0], args[1])
	case "index":
		wanted := map[string]bool{}
		for char := range e.Chars(args[1]) {
			wanted[char] = true
		}
		return strconv.Itoa(1 + slices.IndexFunc(chars, func(char string) bool { return wanted[char] })), nil
	}
	from, _ := tool.ParseCount(args[1]) // what is no count selects nothing
	length, _ := tool.ParseCount(args[2])
	if from == 0 || from > len(chars) {
		return "", nil
	}
	return strings.Join(chars[from-1:min(from-1+length, len(chars))], ""), nil
}

func (e *evaluator) split(text string) (chars []string) {
	for char := range e.Chars(text) {
		chars = append(chars, char)
	}
	return chars
}

func (e *evaluator) match(text, pattern string) (string, error) {
	re, err := e.Regexp(posixre.Options{}, pattern)
	if err != nil {
		return "", err
	}
	defer re.Release()
	m, err := re.Find(e.Ctx, []byte(text), 0, true)
	found := m != nil && m[0] == 0
	switch {
	case re.Groups() > 0 && found && m[2] >= 0:
		return text[m[2]:m[3]], nil
	case re.Groups() > 0:
		return "", err
	case found:
		return strconv.Itoa(len(e.split(text[:m[1]]))), nil
	}
	return "0", err
}

func integer(text string) (*big.Int, bool) {
	if strings.HasPrefix(text, "+") {
		return nil, false
	}
	return new(big.Int).SetString(text, 10)
}

func (e *evaluator) apply(left, operator, right string) (string, error) {
	switch {
	case operator == ":":
		return e.match(left, right)
	case operator == "|" && !isNull(left), operator == "&" && !isNull(left) && !isNull(right):
		return left, nil
	case operator == "|" && !isNull(right):
		return right, nil
	case operator == "|" || operator == "&":
		return "0", nil
	case max(len(tool.LeadingDigits(strings.TrimPrefix(left, "-"))), len(tool.LeadingDigits(strings.TrimPrefix(right, "-")))) > maxExprDigits:
		return "", fmt.Errorf("a number exceeds the limit of %d digits", maxExprDigits)
	}
	x, leftIsNumber := integer(left)
	y, rightIsNumber := integer(right)
	numbers := leftIsNumber && rightIsNumber
	if strings.ContainsAny(operator, "<=>") {
		order := strings.Compare(left, right)
		if numbers {
			order = x.Cmp(y)
		}
		holds := strings.Contains(operator, "<=>"[order+1:order+2])
		if holds != (operator == "!=") {
			return "1", nil
		}
		return "0", nil
	}
	if !numbers {
		return "", errors.New("non-integer argument")
	}
	if y.Sign() == 0 && (operator == "/" || operator == "%") {
		return "", errors.New("division by zero")
	}
	operations := map[string]func(x, y *big.Int) *big.Int{"+": x.Add, "-": x.Sub, "*": x.Mul, "/": x.Quo, "%": x.Rem}
	return operations[operator](x, y).String(), nil
}
