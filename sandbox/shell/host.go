package shell

import (
	"strconv"
	"strings"

	"github.com/vfsmirror/vfsmirror/sandbox"
	"github.com/vfsmirror/vfsmirror/sandbox/shell/internal/quote"
)

// host is the shell as the packages in internal/ see it.
type host struct{ sh *shell }

func (h host) Descend()            { h.sh.descend() }
func (h host) Ascend()             { h.sh.ascend() }
func (h host) Step()               { h.sh.step() }
func (h host) ExtGlob() bool       { return h.sh.options[extGlob] }
func (h host) Fail(problem string) { h.sh.abort("%s", problem) }

func (h host) Alias(name string) (string, bool) {
	text, ok := h.sh.aliases[name]
	if !ok || !h.sh.options[expandAliases] {
		return "", false
	}
	h.sh.step()
	h.sh.reserve(cost(text) * treeBytes)
	return text, true
}

func (h host) Warn(line int, text string) {
	h.sh.line = line
	h.sh.errorf("warning: %s", text)
}

func (h host) Grow(states int) {
	if states > maxPatternStates {
		h.sh.exceed("a pattern of more than %d states", maxPatternStates)
	}
}

// UTF8 goes by the shell's variables, which need not be exported.
func (h host) UTF8() bool {
	var p sandbox.Process
	for _, name := range []string{"LC_ALL", "LC_CTYPE", "LANG"} {
		if value := h.sh.get(name); value != "" {
			p.Env = append(p.Env, name+"="+value)
		}
	}
	return p.UTF8()
}

func (h host) Load(variable string) int64 {
	if value, ok := h.sh.plainValue(variable); ok {
		return h.sh.evaluate(value)
	}
	return h.sh.variableNumber(h.sh.operand(variable))
}

func (h host) Store(variable string, value int64) { h.sh.storeNumber(h.sh.operand(variable), value) }

func (h host) Settle(variable string) string {
	if !strings.HasSuffix(variable, "]") {
		return variable
	}
	r := h.sh.settle(h.sh.operand(variable))
	switch v := h.sh.find(r.name); {
	case v != nil && v.attrs&associative != 0:
		r.subscript = quote.Backslash(r.subscript, subscriptSpecial+"[]")
	case r.index >= 0:
		r.subscript = strconv.FormatInt(r.index, 10)
	}
	return r.String()
}
