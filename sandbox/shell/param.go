package shell

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// A parameter is what the name in ${...} stands for.
type parameter struct {
	reference
	values []string // none if it is unset
	isList bool
}

func (p parameter) star() bool { return p.name == "*" || p.subscript == "*" }

func (sh *shell) subscripted(name string, index syntax.ArithmExpr) reference {
	if index == nil {
		return reference{name: name}
	}
	// The parser takes every subscript for arithmetic, even the key a-b.
	return reference{name, arithmeticText(index, sh.literal), true}
}

func (sh *shell) lookUp(r reference) parameter {
	p := parameter{reference: r}
	one := func(value string) { p.values = []string{value} }
	switch position, err := positionOf(r.name); {
	case r.name == "@" || r.name == "*":
		p.values, p.isList = sh.params, true
	case r.name == "#":
		one(strconv.Itoa(len(sh.params)))
	case r.name == "?":
		one(strconv.Itoa(sh.status))
	case r.name == "$":
		one(strconv.Itoa(sh.pid))
	case r.name == "-":
		one(sh.optionLetters())
	case r.name == "!":
		if sh.lastJob != 0 {
			one(strconv.Itoa(sh.lastJob))
		}
	case err == nil && position == 0:
		one(sh.name)
	case err == nil:
		if position <= len(sh.params) {
			one(sh.params[position-1])
		}
	case r.all():
		_, v := sh.follow(r)
		p.values, p.isList = v.values(), true
	default:
		p.reference, _ = sh.settle(r)
		if value, ok := sh.load(p.reference); ok {
			one(value)
		}
	}
	return p
}

func positionOf(name string) (int, error) {
	if name == "" || name[0] < '0' || name[0] > '9' {
		return 0, strconv.ErrSyntax
	}
	return strconv.Atoi(name)
}

// indirect is lookUp for the forms of ${!...}.
func (sh *shell) indirect(node *syntax.ParamExp, r reference) parameter {
	if node.Names != 0 {
		names := slices.DeleteFunc(sh.names(0), func(name string) bool { return !strings.HasPrefix(name, r.name) })
		return parameter{reference{name: node.Names.String()}, names, true}
	}
	if r.all() {
		_, v := sh.follow(r)
		return parameter{r, v.keys(), true}
	}
	if v := sh.find(r.name); v != nil && v.attrs&nameRef != 0 {
		return parameter{r, []string{v.value}, false}
	}
	name := strings.Join(sh.lookUp(r).values, " ")
	target, ok := sh.parseReference(name)
	if _, err := positionOf(name); !ok && err != nil && (len(name) != 1 || !strings.Contains("@*#?$!-", name)) {
		sh.discard("%s: invalid indirect expansion", r.name)
	}
	return sh.lookUp(target)
}

func (e *expander) parameter(node *syntax.ParamExp, q quoting) {
	sh := e.sh
	if node.Param == nil {
		sh.discard("bad substitution")
	}
	r := sh.subscripted(node.Param.Value, node.Index)
	if node.Length && r.all() {
		_, v := sh.follow(r)
		e.value(strconv.Itoa(v.count()), q)
		return
	}
	if node.Slice != nil && r.all() && !node.Excl {
		if _, v := sh.follow(r); v != nil && v.attrs&indexed != 0 {
			e.list(sh.sliceArray(v, node.Slice), r.subscript == "*", q)
			return
		}
	}
	var p parameter
	if node.Excl {
		p = sh.indirect(node, r)
	} else {
		p = sh.lookUp(r)
	}
	if node.Exp != nil && node.Exp.Op >= syntax.AlternateUnset && node.Exp.Op <= syntax.AssignUnsetOrNull {
		e.alternative(p, node.Exp, q)
		return
	}
	if len(p.values) == 0 && !p.isList && sh.options&noUnset != 0 {
		if _, err := positionOf(p.name); err == nil {
			p.name = "$" + p.name
		}
		sh.fatal("%s: unbound variable", p.reference)
	}
	switch {
	case node.Length && p.isList:
		p.values, p.isList = []string{strconv.Itoa(len(p.values))}, false
	case node.Length:
		p.values = []string{strconv.Itoa(len(strings.Join(p.values, "")))}
	case node.Slice != nil:
		p.values = sh.slice(p, node.Slice)
	case node.Repl != nil:
		p.values = mapped(p.values, sh.replacer(node.Repl))
	case node.Exp != nil:
		p.values = mapped(p.values, sh.operator(p, node.Exp))
	}
	e.emit(p, q)
}

func (e *expander) emit(p parameter, q quoting) {
	if p.isList {
		e.list(p.values, p.star(), q)
	} else {
		e.value(strings.Join(p.values, ""), q)
	}
}

// alternative is ${name-word} and its kin with +, = and ?, with or without a colon.
func (e *expander) alternative(p parameter, exp *syntax.Expansion, q quoting) {
	op := exp.Op.String()
	missing := len(p.values) == 0 || op[0] == ':' && len(p.values) == 1 && p.values[0] == ""
	switch kind := op[len(op)-1]; {
	case kind == '+' && missing, kind != '+' && !missing:
		e.emit(p, q)
	case kind == '=':
		value := e.sh.literal(exp.Word)
		e.sh.store(e.sh.mustReference(p.String()), value)
		e.value(value, q)
	case kind == '?':
		e.sh.fatal("%s: %s", p.reference, cmp.Or(e.sh.literal(exp.Word), "parameter null or not set"))
	case exp.Word != nil && q.quoted():
		e.word(exp.Word.Parts, inQuotedOperand)
	case exp.Word != nil:
		e.word(exp.Word.Parts, inOperand)
	}
}

func (sh *shell) slice(p parameter, node *syntax.Slice) []string {
	offset := sh.calculate(node.Offset)
	bounds := func(size int) (from, to int64) {
		from, to = offset, int64(size)
		if from < 0 {
			from += to
		}
		if from < 0 || from > to {
			return 0, 0
		}
		if node.Length == nil {
			return from, to
		}
		length := sh.calculate(node.Length)
		if length >= 0 {
			return from, from + min(length, to-from)
		}
		if p.isList || to+length < from {
			sh.discard("%d: substring expression < 0", length)
		}
		return from, to + length
	}
	if !p.isList {
		return mapped(p.values, func(text string) string { from, to := bounds(len(text)); return text[from:to] })
	}
	if p.subscripted {
		from, to := bounds(len(p.values))
		return p.values[from:to]
	}
	from, to := bounds(1 + len(p.values)) // $0 comes first
	if from == 0 && to > 0 {
		return append([]string{sh.name}, p.values[:to-1]...)
	}
	return p.values[max(from-1, 0):max(to-1, 0)]
}

// sliceArray is slice for an indexed array, where the offset is an index.
func (sh *shell) sliceArray(v *variable, node *syntax.Slice) (values []string) {
	offset, length := sh.calculate(node.Offset), int64(math.MaxInt64)
	if offset < 0 {
		offset += v.list.end()
		if offset < 0 {
			return nil
		}
	}
	if node.Length != nil {
		length = sh.calculate(node.Length)
		if length < 0 {
			sh.discard("%d: substring expression < 0", length)
		}
	}
	for e := range v.list.from(offset) {
		if int64(len(values)) == length {
			break
		}
		values = append(values, e.value)
	}
	return values
}

// replacer is ${name/pattern/text}.
func (sh *shell) replacer(node *syntax.Replace) func(string) string {
	pieces, mode := sh.oneField(node.Orig), matchMode(0)
	if len(pieces) > 0 && !pieces[0].quoted && !node.All {
		mode = map[byte]matchMode{'#': atStart, '%': atEnd}[pieces[0].text[0]]
		if mode != 0 {
			pieces[0].text = pieces[0].text[1:]
		}
	}
	pattern, with := pieces.join(quotePattern), sh.oneField(node.With)
	return func(text string) string {
		if pattern == "" && mode == 0 {
			return text
		}
		var out strings.Builder
		for {
			from, to, ok := sh.search(pattern, mode, text)
			if !ok {
				break
			}
			out.WriteString(text[:from])
			for _, p := range with {
				if !p.quoted {
					sh.reserve(int64(strings.Count(p.text, "&")) * int64(to-from))
					p.text = withMatch(p.text, text[from:to])
				}
				sh.reserve(int64(len(p.text)))
				out.WriteString(p.text)
			}
			text = text[to:]
			if !node.All || text == "" || from == to {
				break
			}
		}
		return out.String() + text
	}
}

// withMatch puts match in the place of each & that no backslash protects.
func withMatch(text, match string) string {
	if !strings.ContainsAny(text, `&\`) {
		return text
	}
	return strings.NewReplacer(`\&`, "&", `\\`, `\`, "&", match).Replace(text)
}

// operator returns what one of # ## % %% ^ ^^ , ,, and @ does to a value.
func (sh *shell) operator(p parameter, exp *syntax.Expansion) func(string) string {
	pattern := sh.pattern(exp.Word)
	remove := func(mode matchMode) func(string) string {
		return func(text string) string {
			from, to, _ := sh.search(pattern, mode, text)
			return text[:from] + text[to:]
		}
	}
	recase := func(convert func(byte) byte, all bool) func(string) string {
		return func(text string) string {
			end := len(text)
			if !all {
				end = min(end, 1)
			}
			return mapBytes(text[:end], func(c byte) byte {
				if pattern == "" || sh.match(pattern, string([]byte{c}), false) {
					return convert(c)
				}
				return c
			}) + text[end:]
		}
	}
	op := exp.Op.String()
	if op == "@" {
		op, pattern = op+pattern, ""
	}
	switch op {
	case "#":
		return remove(atStart | shortest)
	case "##":
		return remove(atStart)
	case "%":
		return remove(atEnd | shortest)
	case "%%":
		return remove(atEnd)
	case "^", "@u":
		return recase(toUpper, false)
	case "^^", "@U":
		return recase(toUpper, true)
	case ",":
		return recase(toLower, false)
	case ",,", "@L":
		return recase(toLower, true)
	case "@Q":
		return func(text string) string { return quoteWith(text, singleQuote) }
	case "@E":
		return func(text string) string { text, _ = unescape(text, inDollarQuotes); return text }
	case "@a":
		return func(string) string { return sh.find(p.name).letters() }
	}
	sh.discard("${%s%s} is not supported", p.reference, op)
	return nil
}

func mapBytes(text string, convert func(byte) byte) string {
	out := []byte(text)
	for i, c := range out {
		out[i] = convert(c)
	}
	return string(out)
}

func toUpper(c byte) byte {
	if 'a' <= c && c <= 'z' {
		return c - 'a' + 'A'
	}
	return c
}

func toLower(c byte) byte {
	if 'A' <= c && c <= 'Z' {
		return c - 'A' + 'a'
	}
	return c
}
