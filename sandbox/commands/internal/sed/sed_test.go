package sed

import (
	"context"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/sandbox/internal/posixre"
)

type textInput struct{ rest string }

func (in *textInput) AtEnd() bool  { return in.rest == "" }
func (in *textInput) Name() string { return "-" }

func (in *textInput) Next() ([]byte, error) {
	for line := range strings.Lines(in.rest) {
		in.rest = in.rest[len(line):]
		return []byte(line), nil
	}
	return nil, io.EOF
}

func TestErrorsSayWhereAndWhat(t *testing.T) {
	for script, want := range map[string]string{
		"p;k":       "char 3: unknown command: 'k'",
		"s/a/b":     "char 5: unterminated s command",
		"s/[/b/":    "unterminated s command",
		"s/a/b/x":   "unknown option to s: 'x'",
		`s/a/\1/`:   `invalid reference \1`,
		"1,p":       "unexpected ,",
		"0p":        "line address 0",
		"{p":        "unmatched {",
		"p}":        "unexpected }",
		"bx":        `label for jump to "x"`,
		"y/ab/c/":   "different lengths",
		`/a\{2/p`:   `invalid content of \{\}`,
		"1 p extra": "extra characters",
	} {
		_, err := Parse(script, posixre.Options{})
		assert.ErrorContains(t, err, want, script)
	}
}

// FuzzScript checks that any script is refused or runs, and that one with no editing command copies its input.
func FuzzScript(f *testing.F) {
	f.Add(`0,/a/I{s/\(a\)[/]*/\U\1\E&\n/2gp;t;y/a\n/b,/}`, "aa\nb")
	f.Add(":a;$!N;/x/,+1D;2~3{h;G;x;l 5};1i\\\n top\n$c end", "a\n\xff\nx\n")
	f.Add(`\,a,M!{=;w f`+"\n};s//x/;r f\n3q1", "a\nb\n")
	f.Fuzz(func(t *testing.T, text, input string) {
		script, err := Parse(text, posixre.Options{Syntax: posixre.Syntax(len(input) % 2)})
		if err != nil {
			return
		}
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		defer cancel()
		machine, err := script.Start(ctx, Config{LineEnd: '\n', MaxSpace: 1 << 12, Reserve: func(int) {},
			Create: func(string) (io.Writer, error) { return io.Discard, nil },
			Copy:   func(io.Writer, string) error { return nil },
		})
		require.NoError(t, err)
		var out strings.Builder
		err = machine.Run(&textInput{input}, &out)
		if err == nil && !script.quiet && !strings.ContainsAny(text, "=acdDFgGilNpPqQrsxyz") {
			require.Equal(t, input, out.String())
		}
	})
}
