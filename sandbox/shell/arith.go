package shell

import (
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// arithmeticStatus is the status of ((...)) or let, where an error only fails the command.
func (sh *shell) arithmeticStatus(value func() int64) int {
	return sh.as("", func() int { return statusOf(value() != 0) })
}

// calculate returns the value of an expression in a script. As in bash, its substitutions come
// first and yield text, which is parsed again only if one of them is more than an operand.
func (sh *shell) calculate(expr syntax.ArithmExpr) int64 {
	defer sh.unreserve(sh.scratch)
	reparse := false
	expr = mapOperands(expr, func(word *syntax.Word) *syntax.Word {
		if word.Lit() != "" || elementOf(word) != nil {
			return word
		}
		text := sh.literal(word)
		if _, err := strconv.Atoi(text); err != nil && !syntax.ValidName(text) {
			reparse = true
		}
		return &syntax.Word{Parts: []syntax.WordPart{&syntax.Lit{ValuePos: word.Pos(), ValueEnd: word.End(), Value: text}}}
	})
	if !reparse {
		return sh.arithmetic(expr)
	}
	return sh.evaluate(arithmeticText(expr, func(word *syntax.Word) string {
		if elementOf(word) != nil {
			return sh.sourceText(word)
		}
		return word.Lit()
	}))
}

// elementOf returns the name[subscript] that an operand is, or nil.
func elementOf(word *syntax.Word) *syntax.ParamExp {
	if element, ok := word.Parts[0].(*syntax.ParamExp); ok && !element.Dollar.IsValid() {
		return element
	}
	return nil
}

// mapOperands returns expr with its operands replaced, from left to right. It copies what changes.
func mapOperands(expr syntax.ArithmExpr, replace func(*syntax.Word) *syntax.Word) syntax.ArithmExpr {
	switch e := expr.(type) {
	case *syntax.Word:
		return replace(e)
	case *syntax.ParenArithm:
		if x := mapOperands(e.X, replace); x != e.X {
			return &syntax.ParenArithm{Lparen: e.Lparen, Rparen: e.Rparen, X: x}
		}
	case *syntax.UnaryArithm:
		if x := mapOperands(e.X, replace); x != e.X {
			return &syntax.UnaryArithm{OpPos: e.OpPos, Op: e.Op, Post: e.Post, X: x}
		}
	case *syntax.BinaryArithm:
		if x, y := mapOperands(e.X, replace), mapOperands(e.Y, replace); x != e.X || y != e.Y {
			return &syntax.BinaryArithm{OpPos: e.OpPos, Op: e.Op, X: x, Y: y}
		}
	}
	return expr
}

// arithmeticText spells an expression as it was typed, but for its operands.
func arithmeticText(expr syntax.ArithmExpr, operand func(*syntax.Word) string) string {
	switch expr := expr.(type) {
	case *syntax.BinaryArithm:
		gap := func(from, to syntax.Pos) string { return " "[:statusOf(!to.After(from))] }
		op := expr.Op.String()
		after := syntax.NewPos(expr.OpPos.Offset()+uint(len(op)), 1, 1)
		return arithmeticText(expr.X, operand) + gap(expr.X.End(), expr.OpPos) + op + gap(after, expr.Y.Pos()) + arithmeticText(expr.Y, operand)
	case *syntax.UnaryArithm:
		if expr.Post {
			return arithmeticText(expr.X, operand) + expr.Op.String()
		}
		return expr.Op.String() + arithmeticText(expr.X, operand)
	case *syntax.ParenArithm:
		return "(" + arithmeticText(expr.X, operand) + ")"
	case *syntax.Word:
		return operand(expr)
	}
	return ""
}

// evaluate returns the value of an expression that is text, such as the value of a variable.
func (sh *shell) evaluate(text string) int64 {
	text = strings.TrimSpace(text)
	if n, err := strconv.ParseInt(text, 10, 64); text == "" || err == nil && !strings.HasPrefix(strings.TrimLeft(text, "+-"), "0") {
		return n
	}
	defer sh.ascend()
	sh.descend()
	if syntax.ValidName(text) {
		return sh.variableNumber(reference{name: text})
	}
	if text[0] >= '0' && text[0] <= '9' && strings.Trim(text, digits+"#") == "" {
		return sh.number(text)
	}
	defer sh.unreserve(sh.scratch)
	expr, err := parseFragment(sh, "("+text+")", (*syntax.Parser).Arithmetic)
	inner, ok := expr.(*syntax.ParenArithm)
	if err != nil || !ok || !sh.plainArithmetic(inner.X, text) {
		sh.discard("%s: syntax error in expression", text)
	}
	return sh.arithmetic(inner.X)
}

// plainArithmetic refuses text that would only be expanded again: quotes, substitutions, or one
// word that is neither a name nor a number.
func (sh *shell) plainArithmetic(expr syntax.ArithmExpr, text string) bool {
	if word, ok := expr.(*syntax.Word); ok && word.Lit() != "" {
		return false
	}
	return strings.Contains(text, "[") || !strings.ContainsAny(text, "$`'\"")
}

const digits = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ@_"

// number reads a constant: decimal, 0octal, 0xhex or base#digits. It wraps round as bash's do.
func (sh *shell) number(text string) (n int64) {
	base, rest := 10, text
	if prefix, after, ok := strings.Cut(text, "#"); ok {
		base, _ = strconv.Atoi(prefix)
		if base < 2 || base > len(digits) {
			sh.discard("%s: invalid arithmetic base", text)
		}
		rest = after
	} else if len(text) > 1 && text[0] == '0' {
		base = 8
		if toLower(text[1]) == 'x' {
			base, rest = 16, text[2:]
		}
	}
	if base <= 36 {
		rest = strings.ToLower(rest)
	}
	for i := range len(rest) {
		digit := strings.IndexByte(digits[:base], rest[i])
		if digit < 0 {
			sh.discard("%s: value too great for base", text)
		}
		n = n*int64(base) + int64(digit)
	}
	return n
}

func (sh *shell) variableNumber(r reference) int64 {
	value, ok := sh.load(r)
	if !ok && !r.subscripted && sh.options&noUnset != 0 {
		sh.fatal("%s: unbound variable", r)
	}
	return sh.evaluate(value)
}

// target returns the variable that an operator assigns to.
func (sh *shell) target(expr syntax.ArithmExpr) reference {
	word, ok := expr.(*syntax.Word)
	if !ok {
		sh.discard("attempted assignment to non-variable")
	}
	var r reference
	if element := elementOf(word); element != nil {
		r = sh.subscripted(element.Param.Value, element.Index)
	} else {
		r = sh.mustReference(sh.literal(word))
	}
	r, _ = sh.settle(r)
	return r
}

func (sh *shell) storeNumber(r reference, n int64) int64 {
	sh.store(r, strconv.FormatInt(n, 10))
	return n
}

func truth(ok bool) int64 { return int64(statusOf(!ok)) }

func (sh *shell) arithmetic(expr syntax.ArithmExpr) int64 {
	defer sh.ascend()
	sh.descend()
	switch expr := expr.(type) {
	case *syntax.Word:
		if text := expr.Lit(); text != "" {
			return sh.evaluate(text)
		}
		if elementOf(expr) != nil {
			return sh.variableNumber(sh.target(expr))
		}
		defer sh.unreserve(sh.scratch)
		return sh.evaluate(sh.literal(expr))
	case *syntax.ParenArithm:
		return sh.arithmetic(expr.X)
	case *syntax.UnaryArithm:
		return sh.unary(expr)
	case *syntax.BinaryArithm:
		return sh.binary(expr)
	}
	return 0
}

func (sh *shell) unary(expr *syntax.UnaryArithm) int64 {
	switch expr.Op {
	case syntax.Not:
		return truth(sh.arithmetic(expr.X) == 0)
	case syntax.BitNegation:
		return ^sh.arithmetic(expr.X)
	case syntax.Minus:
		return -sh.arithmetic(expr.X)
	case syntax.Plus:
		return sh.arithmetic(expr.X)
	}
	r := sh.target(expr.X)
	before := sh.variableNumber(r)
	after := sh.storeNumber(r, sh.apply(expr.Op.String()[:1], before, 1))
	if expr.Post {
		return before
	}
	return after
}

func (sh *shell) binary(expr *syntax.BinaryArithm) int64 {
	switch expr.Op {
	case syntax.AndArit:
		return truth(sh.arithmetic(expr.X) != 0 && sh.arithmetic(expr.Y) != 0)
	case syntax.OrArit:
		return truth(sh.arithmetic(expr.X) != 0 || sh.arithmetic(expr.Y) != 0)
	case syntax.TernQuest:
		choices := expr.Y.(*syntax.BinaryArithm)
		if sh.arithmetic(expr.X) != 0 {
			return sh.arithmetic(choices.X)
		}
		return sh.arithmetic(choices.Y)
	case syntax.Assgn:
		value := sh.arithmetic(expr.Y)
		return sh.storeNumber(sh.target(expr.X), value)
	case syntax.AddAssgn, syntax.SubAssgn, syntax.MulAssgn, syntax.QuoAssgn, syntax.RemAssgn,
		syntax.AndAssgn, syntax.OrAssgn, syntax.XorAssgn, syntax.ShlAssgn, syntax.ShrAssgn:
		r := sh.target(expr.X)
		return sh.storeNumber(r, sh.apply(strings.TrimSuffix(expr.Op.String(), "="), sh.variableNumber(r), sh.arithmetic(expr.Y)))
	}
	return sh.apply(expr.Op.String(), sh.arithmetic(expr.X), sh.arithmetic(expr.Y))
}

func (sh *shell) apply(op string, x, y int64) int64 {
	if y == 0 && (op == "/" || op == "%") {
		sh.discard("division by 0")
	}
	switch op {
	case "+":
		return x + y
	case "-":
		return x - y
	case "*":
		return x * y
	case "/":
		return x / y
	case "%":
		return x % y
	case "**":
		return sh.power(x, y)
	case "&":
		return x & y
	case "|":
		return x | y
	case "^":
		return x ^ y
	case "<<":
		return x << (y & 63)
	case ">>":
		return x >> (y & 63)
	case "==":
		return truth(x == y)
	case "!=":
		return truth(x != y)
	case "<":
		return truth(x < y)
	case "<=":
		return truth(x <= y)
	case ">":
		return truth(x > y)
	case ">=":
		return truth(x >= y)
	case ",":
		return y
	}
	sh.discard("%s: invalid arithmetic operator", op)
	return 0
}

func (sh *shell) power(base, exponent int64) int64 {
	if exponent < 0 {
		sh.discard("exponent less than 0")
	}
	result := int64(1)
	for ; exponent > 0; base, exponent = base*base, exponent/2 {
		if exponent%2 == 1 {
			result *= base
		}
	}
	return result
}

func (sh *shell) let(args []string) int {
	return sh.arithmeticStatus(func() (last int64) {
		for _, arg := range args {
			last = sh.evaluate(arg)
		}
		return last
	})
}
