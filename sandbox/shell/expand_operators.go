package shell

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/vfsmirror/vfsmirror/sandbox/shell/internal/pattern"
	"github.com/vfsmirror/vfsmirror/sandbox/shell/internal/quote"
	"github.com/vfsmirror/vfsmirror/sandbox/shell/internal/syntax"
)

// operate applies any operator of ${...} but the alternatives.
func (sh *shell) operate(p parameter, node *syntax.Parameter) parameter {
	switch op := node.Op; {
	case node.Length && p.isList:
		p.values, p.isList = []string{strconv.Itoa(len(p.values))}, false
	case node.Length:
		p.values = []string{strconv.Itoa(sh.length(strings.Join(p.values, "")))}
	case op == "" || node.Indirect && (op == "*" || op == "@"):
	case op[0] == '@':
		p.values = sh.transform(p, node)
	case len(p.values) == 0 && !p.isList:
	case op == ":":
		p.values = sh.slice(p, node)
	case op[0] == '/':
		p.values = mapped(p.values, sh.replacer(node))
	case op[0] == '#' || op[0] == '%':
		p.values = mapped(p.values, sh.remover(node))
	default:
		p.values = mapped(p.values, sh.caseChanger(op, sh.pattern(node.First)))
	}
	return p
}

// bounds returns the part that a slice takes of size characters or elements. It is not ok if
// the offset lies outside them.
func (sh *shell) bounds(node *syntax.Parameter, size int, isList bool) (from, to int, ok bool) {
	offset := sh.calculate(node.First)
	if offset < 0 {
		offset += int64(size)
	}
	if offset < 0 || offset > int64(size) {
		return 0, 0, false
	}
	if node.Second == nil {
		return int(offset), size, true
	}
	length, left := sh.calculate(node.Second), int64(size)-offset
	if length < 0 && (isList || length < -left) {
		sh.abort("%d: substring expression < 0", length)
	}
	if length < 0 {
		length += left
	}
	return int(offset), int(offset + min(length, left)), true
}

func (sh *shell) slice(p parameter, node *syntax.Parameter) []string {
	v := sh.find(p.name)
	switch {
	case !p.isList || v != nil && v.isSet && !v.isArray():
		from, to, ok := sh.bounds(node, sh.length(p.values[0]), false)
		if !ok {
			return nil
		}
		return []string{sh.substring(p.values[0], from, to)}
	case v != nil && v.attrs&indexed != 0:
		return sh.sliceArray(v, node)
	}
	from, to, _ := sh.bounds(node, 1+len(p.values), true) // they count from 1
	switch {
	case from > 0 || to == 0:
		return p.values[max(from-1, 0):max(to-1, 0)]
	case p.subscripted:
		return p.values[:min(to, len(p.values))]
	}
	return append([]string{sh.name}, p.values[:to-1]...)
}

// sliceArray is slice for an indexed array, where the offset is an index.
func (sh *shell) sliceArray(v *variable, node *syntax.Parameter) (values []string) {
	offset, length := sh.calculate(node.First), int64(math.MaxInt64)
	if offset < 0 {
		offset += v.list.end()
	}
	if offset < 0 || v.list.count == 0 {
		return nil
	}
	if node.Second != nil {
		length = sh.calculate(node.Second)
	}
	if length < 0 {
		sh.abort("%d: substring expression < 0", length)
	}
	for e := range v.list.from(offset) {
		if int64(len(values)) == length {
			break
		}
		values = append(values, e.value)
	}
	return values
}

// remover is # ## % and %%.
func (sh *shell) remover(node *syntax.Parameter) func(string) string {
	wanted, shortest := sh.pattern(node.First), len(node.Op) == 1
	return func(text string) string {
		p := sh.compile(wanted, text, sh.groupMode())
		if node.Op[0] == '#' {
			return text[max(p.Prefix(text, shortest), 0):]
		}
		if start := p.Suffix(text, shortest); start >= 0 {
			return text[:start]
		}
		return text
	}
}

// replacer is ${name/pattern/text}.
func (sh *shell) replacer(node *syntax.Parameter) func(string) string {
	pieces, anchor := sh.oneField(node.First, elsewhere), ""
	if node.Op == "/" && len(pieces) > 0 && !pieces[0].quoted && strings.Contains("#%", pieces[0].text[:1]) {
		anchor, pieces[0].text = pieces[0].text[:1], pieces[0].text[1:]
	}
	wanted, with := pieces.join(pattern.Special), sh.oneField(node.Second, inReplacement)
	return func(text string) string {
		var out strings.Builder
		done := 0
		replace := func(from, to int) {
			out.WriteString(text[done:from])
			sh.writeReplacement(&out, with, text[from:to])
			done = to
		}
		p := sh.compile(wanted, text, sh.matchMode())
		switch {
		case anchor == "#":
			if end := p.Prefix(text, false); end >= 0 {
				replace(0, end)
			}
		case anchor == "%":
			if start := p.Suffix(text, false); start >= 0 {
				replace(start, len(text))
			}
		case wanted != "":
			for from, to := range p.All(text) {
				replace(from, to)
				if node.Op == "/" {
					break
				}
			}
		}
		return out.String() + text[done:]
	}
}

// writeReplacement puts match in the place of each & that no quote or backslash protects.
func (sh *shell) writeReplacement(out *strings.Builder, with field, match string) {
	sh.step()
	for _, p := range with {
		if !p.quoted && sh.options[patsubReplacement] && strings.ContainsAny(p.text, `&\`) {
			sh.reserve(int64(strings.Count(p.text, "&")) * int64(len(match)))
			p.text = strings.NewReplacer(`\&`, "&", `\\`, `\`, "&", match).Replace(p.text)
		}
		sh.reserve(int64(len(p.text)))
		out.WriteString(p.text)
	}
}

var caseChanges = map[byte]func(rune) rune{'^': unicode.ToUpper, ',': unicode.ToLower, '~': toggleCase}

// caseChanger is ^ , and ~ for the first character, and each of them doubled for all.
func (sh *shell) caseChanger(op, wanted string) func(string) string {
	var choose func(string) bool
	if wanted != "" {
		choose = func(character string) bool { return sh.match(wanted, character, sh.groupMode()) }
	}
	return func(text string) string {
		head := text
		if len(op) == 1 {
			head = sh.firstCharacter(text)
		}
		return sh.recase(head, caseChanges[op[0]], choose) + text[len(head):]
	}
}

// transform is ${name@X}.
func (sh *shell) transform(p parameter, node *syntax.Parameter) []string {
	v := sh.find(p.name)
	wholeArray := p.isList && v != nil && v.isArray()
	quoted := func(text string) string { return quote.Always(text, host{sh}) }
	switch op := node.Op[1:]; {
	case op == "u":
		return mapped(p.values, sh.caseChanger("^", ""))
	case op == "U":
		return mapped(p.values, sh.caseChanger("^^", ""))
	case op == "L":
		return mapped(p.values, sh.caseChanger(",,", ""))
	case op == "P":
		return mapped(p.values, sh.expandPrompt)
	case op == "E":
		return mapped(p.values, func(text string) string {
			text, _ = quote.Unescape(text, quote.Dollar, host{sh})
			return beforeNUL(text)
		})
	case op == "a" && v == nil && len(p.values) == 0:
	case op == "a":
		return slices.Repeat([]string{v.letters()}, max(len(p.values), 1))
	case op == "A":
		return sh.asCommand(p, v)
	case op == "k" && wholeArray:
		return sh.pairs(v, func(key, value string) []string { return []string{key, value} })
	case op == "K" && wholeArray:
		return []string{sh.listing(v, "%s %s")}
	case op == "Q" || op == "K" || op == "k":
		return mapped(p.values, quoted)
	case len(p.values) > 0:
		sh.fatal("%s: bad substitution", node.Text)
	}
	return nil
}

// asCommand is ${name@A}.
func (sh *shell) asCommand(p parameter, v *variable) []string {
	quoted := mapped(p.values, func(text string) string { return quote.Always(text, host{sh}) })
	switch {
	case v == nil && p.isList && len(quoted) > 0:
		return append([]string{"set", "--"}, quoted...)
	case v == nil || v.attrs == 0 && len(quoted) == 0:
		return nil
	case p.isList && v.isArray():
		return []string{"declare", "-" + v.letters(), p.name + sh.definition(v, quote.Double)}
	}
	command := strings.Join(append([]string{p.name}, quoted...), "=")
	if v.attrs != 0 {
		command = "declare -" + v.letters() + " " + command
	}
	return []string{command}
}
