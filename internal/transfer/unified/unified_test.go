package unified

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestDiff(t *testing.T) {
	const header = "--- a\n+++ b\n"
	for _, tc := range []struct{ before, after, want string }{
		{"x\n", "x\n", ""},
		{"", "x\n", header + "@@ -0,0 +1 @@\n+x\n"},
		{"x\ny\n", "", header + "@@ -1,2 +0,0 @@\n-x\n-y\n"},
		{"x\n", "x", header + "@@ -1 +1 @@\n-x\n+x\n\\ No newline at end of file\n"},
		{"\xff\r\n", "\xfe\r\n", header + "@@ -1 +1 @@\n-\xff\r\n+\xfe\r\n"},
		{"x\x00", "y", "Binary files a and b differ\n"},
		{"a\n}\nz\n", "a\n}\nb\n}\nz\n", header + "@@ -1,3 +1,5 @@\n a\n }\n+b\n+}\n z\n"},
	} {
		got, err := Diff(t.Context(), "a", "b", []byte(tc.before), []byte(tc.after))
		require.NoError(t, err)
		assert.Equal(t, tc.want, string(got))
	}
}

func randomLines(rng *rand.Rand, n, kinds int) []string {
	lines := make([]string, n)
	for i := range lines {
		lines[i] = fmt.Sprintln(rng.IntN(kinds))
	}
	return lines
}

// checkedSize returns the number of changed lines, after checking that the edits give b.
func checkedSize(t *testing.T, a, b []string) int {
	edits, err := Edits(t.Context(), a, b)
	require.NoError(t, err)
	var got []string
	done := 0
	for _, e := range edits {
		got, done = append(append(got, a[done:e.Start]...), b[e.ReplStart:e.ReplEnd]...), e.End
	}
	require.True(t, slices.Equal(b, append(got, a[done:]...)), "%q to %q", a, b)
	return size(edits...)
}

func TestEditsGiveTheNewText(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for i := range 1000 {
		n, kinds := []int{5, 20, 20, 400}[i%4], 1+rng.IntN([]int{3, 10, 500}[i%3])
		checkedSize(t, randomLines(rng, rng.IntN(n), kinds), randomLines(rng, rng.IntN(n), kinds))
	}
}

func TestLargeChangesStaySmall(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	a := randomLines(rng, 10_000, 20_000)
	assert.Equal(t, 600, checkedSize(t, a, slices.Concat(a[300:], a[:300])), "a moved block")

	a = randomLines(rng, 10_000, 50)
	b := slices.Clone(a)
	for i := 0; i < len(b); i += 20 {
		b[i] = a[i+1]
	}
	assert.LessOrEqual(t, checkedSize(t, a, b), 1100, "500 scattered edits, and no line is unique")
}

func TestCancel(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := Diff(ctx, "a", "b", []byte("x\n"), []byte("y\n"))
	assert.ErrorIs(t, err, context.Canceled)
}
