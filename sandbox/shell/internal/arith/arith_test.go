package arith_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/sandbox/shell/internal/arith"
)

type (
	variables map[string]int64
	refusal   string
)

func (v variables) Load(name string) int64         { return v[name] }
func (v variables) Store(name string, value int64) { v[name] = value }
func (variables) Settle(name string) string        { return name }
func (variables) Descend()                         {}
func (variables) Ascend()                          {}
func (variables) Fail(message string)              { panic(refusal(message)) }

func (v variables) evaluate(text string) (value int64, refused refusal) {
	defer func() {
		if reason := recover(); reason != nil {
			refused = reason.(refusal)
		}
	}()
	return arith.Evaluate(v, text), ""
}

// FuzzEvaluate checks that a valid expression means the same in parentheses, and nothing where it is skipped.
func FuzzEvaluate(f *testing.F) {
	for _, text := range []string{"a = 2 ** 3 ** 2, b[a+1] += a-- % 7", "!x ? ~1 << 2#11 : 1 / 0", "0x1f & 010 | ++y ^ - -3 >= 2", "1 +", "a['"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		want, refused := variables{}.evaluate("0," + text)
		if refused != "" {
			return
		}
		got, refused := variables{}.evaluate("(" + text + ")")
		require.Empty(t, refused)
		require.Equal(t, want, got)

		untouched := variables{}
		_, refused = untouched.evaluate("0 && (" + text + ")")
		require.Empty(t, refused)
		require.Empty(t, untouched)
	})
}
