package shell

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/vfsmirror/vfsmirror/sandbox/shell/internal/quote"
)

func (sh *shell) printDeclarations(names []string) (status int) {
	for _, name := range names {
		v := sh.find(name)
		if v == nil || sh.builtin == "local" && sh.scopes[sh.localScope()].vars[name] == nil {
			status = sh.errorf("%s: not found", name)
		} else {
			status |= sh.print("declare -" + cmp.Or(v.letters(), "-") + " " + name + sh.definition(v, quote.Double) + "\n")
		}
	}
	return status
}

// definition is what follows a variable's name in a command that would set it.
func (sh *shell) definition(v *variable, style func(string, quote.Locale) string) string {
	switch {
	case !v.isSet:
		return ""
	case !v.isArray():
		return "=" + style(v.value, host{sh})
	}
	return "=(" + sh.listing(v, "[%s]=%s") + ")"
}

// listing prints each key and value of an array, quoted, in a format.
func (sh *shell) listing(v *variable, format string) string {
	items := sh.pairs(v, func(key, value string) []string {
		if key == "@" || quote.IfNeeded(key, host{sh}) != key {
			key = quote.Double(key, host{sh})
		}
		return []string{fmt.Sprintf(format, key, quote.Double(value, host{sh}))}
	})
	if len(v.table) > 0 {
		items = append(items, "")
	}
	return strings.Join(items, " ")
}

func (sh *shell) pairs(v *variable, spell func(key, value string) []string) (words []string) {
	values := v.values()
	for i, key := range v.keys() {
		sh.step()
		words = append(words, spell(key, values[i])...)
	}
	return words
}

func (sh *shell) declareFunctions(d declaration, names []string) (status int) {
	listing := len(names) == 0
	if listing {
		names = sh.functionNames(d.add)
	}
	for _, name := range names {
		f := sh.functions[name]
		switch {
		case f == nil && (!d.local || d.print):
			status = sh.errorf("%s: not a function", name)
		case f == nil:
			status = 1
		case d.add|d.drop != 0 && !listing:
			changed := *f
			changed.attrs = (f.attrs | d.add) &^ (d.drop &^ readOnly)
			sh.functions[name] = &changed
		case d.brief && !listing && !d.print:
			status |= sh.print(name + "\n")
		default:
			if !d.brief {
				status |= sh.print(sh.sourceText(f.Function) + "\n")
			}
			if d.brief || f.attrs != 0 && (listing || d.print) {
				status |= sh.print("declare -f" + f.attrs.String() + " " + name + "\n")
			}
		}
	}
	return status
}
