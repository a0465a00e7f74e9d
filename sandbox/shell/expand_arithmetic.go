package shell

import (
	"strconv"
	"strings"

	"github.com/vfsmirror/vfsmirror/sandbox/shell/internal/arith"
	"github.com/vfsmirror/vfsmirror/sandbox/shell/internal/syntax"
)

// calculate returns the value of an expression in a script.
func (sh *shell) calculate(expression *syntax.Word) int64 {
	defer sh.unreserve(sh.scratch)
	return sh.evaluate(sh.arithmeticText(expression))
}

// arithmeticText makes the substitutions of an expression. What they give inside a subscript is
// escaped, as the subscript is expanded again: it must stay data.
func (sh *shell) arithmeticText(expression *syntax.Word) string {
	if len(expression.Parts) == 1 {
		if text, ok := expression.Parts[0].(syntax.Quoted); ok {
			return string(text)
		}
	}
	var out strings.Builder
	brackets := 0
	for _, part := range expression.Parts {
		if text, ok := part.(syntax.Quoted); ok {
			brackets += strings.Count(string(text), "[") - strings.Count(string(text), "]")
			out.WriteString(string(text))
			continue
		}
		e := expander{sh: sh}
		e.part(part, inQuotes)
		if brackets > 0 {
			out.WriteString(e.current.join(subscriptSpecial + "[]"))
		} else {
			out.WriteString(e.current.String())
		}
	}
	return out.String()
}

// evaluate returns the value of an expression that is text, such as the value of a variable.
func (sh *shell) evaluate(text string) int64 {
	if n, ok := plainNumber(text); ok {
		return n
	}
	return arith.Evaluate(host{sh}, text)
}

// plainNumber reads what most variables hold, without the cost of an expression.
func plainNumber(text string) (n int64, ok bool) {
	for i := range len(text) {
		if text[i] < '0' || text[i] > '9' {
			return 0, false
		}
		n = n*10 + int64(text[i]-'0')
	}
	return n, len(text) < 2 || text[0] != '0'
}

// arithmeticCommand is ((...)).
func (sh *shell) arithmeticCommand(expression *syntax.Word) int {
	n, _ := sh.tryArithmetic(expression)
	return statusOf(n != 0)
}

// tryArithmetic evaluates what stands in ((...)), where an error only fails the command.
func (sh *shell) tryArithmetic(expression *syntax.Word) (n int64, ok bool) {
	text := sh.arithmeticText(expression)
	sh.trace(func() string { return "(( " + text + " ))" })
	ok = sh.attempt(func() { n = sh.evaluate(text) })
	return n, ok
}

// operand returns the variable that an expression names.
func (sh *shell) operand(text string) reference {
	if text[len(text)-1] != ']' {
		return reference{name: text}
	}
	return sh.mustReference(text)
}

func (sh *shell) variableNumber(r reference) int64 {
	value, ok := sh.load(r)
	if !ok && sh.options[noUnset] && (!r.subscripted || sh.find(r.name) == nil) {
		sh.fatal("%s: unbound variable", r.name)
	}
	return sh.evaluate(value)
}

func (sh *shell) storeNumber(r reference, n int64) { sh.store(r, strconv.FormatInt(n, 10)) }

func (sh *shell) let(args []string) int {
	args = withoutDashes(args)
	if len(args) == 0 {
		return sh.errorf("expression expected")
	}
	last := int64(0)
	for _, arg := range args {
		last = sh.evaluate(arg)
	}
	return statusOf(last != 0)
}
