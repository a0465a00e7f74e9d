package syntax_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/sandbox/shell/internal/syntax"
)

// host skips a test whose script nests too deeply, where a shell would stop at its limit.
type host struct {
	t       *testing.T
	depth   int
	aliases map[string]string
	warned  bool
}

func (h *host) ExtGlob() bool    { return true }
func (h *host) Ascend()          { h.depth-- }
func (h *host) Warn(int, string) { h.warned = true }

func (h *host) Descend() {
	h.depth++
	if h.depth > 12 {
		h.t.SkipNow()
	}
}

func (h *host) Alias(name string) (string, bool) {
	text, ok := h.aliases[name]
	return text, ok
}

// reprint parses the first command line of a script, and prints it.
func (h *host) reprint(script string) (string, error) {
	lines := strings.SplitAfter(script, "\n")
	list, _, err := syntax.NewParser(h, 1, func(bool) string {
		if len(lines) == 0 {
			return ""
		}
		line := lines[0]
		lines = lines[1:]
		return line
	}).Next()
	if err != nil {
		return "", err
	}
	return syntax.Print(h, list), nil
}

// FuzzParse checks that no script makes the parser panic, and that what it prints of a function, which
// is how one is exported, parses again.
func FuzzParse(f *testing.F) {
	for _, script := range []string{
		`a=(1 [2]=b) c[$i]+=d e "${x:-'}'}" ${y//\//_} ${#z[@]} $((1 + (2))) $(f; g) 2>&1 <(h) !(i|"j") {k,l} $'m\''`,
		"if a; then b; elif ! c; then d | e; else (f) && { g; } & fi; while h; do i; done >j",
		"for ((;;)); do :; done; for a in b; do :; done; case a in (b|c) ;; *) d;& esac; [[ a =~ (b|c) && ! ( -f d ) ]]",
		"cat <<E <<-'F' # a\\\n$x\nE\n\ty\n\tF\n", "((a) | (b)); `c \\`d\\``; function g { :; }; coproc x { y; }; time -p z", "one two; open a; }",
	} {
		f.Add(script)
	}
	f.Fuzz(func(t *testing.T, script string) {
		aliased := &host{t: t, aliases: map[string]string{"one": "two ", "two": "one 'x", "open": "{ cat <<E\n"}}
		_, _ = aliased.reprint(script)

		h := &host{t: t}
		printed, err := h.reprint("f() {\n" + script + "\n}\n")
		if err == nil && !h.warned && !strings.Contains(script, "\x00") {
			_, err = h.reprint(printed + "\n")
			require.NoError(t, err, printed)
		}
	})
}
