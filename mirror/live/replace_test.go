package live

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestReplacementKeepsLineEndings(t *testing.T) {
	for _, c := range []struct{ data, old, text, want string }{
		{"a\r\nb\r\n", "a", "1\n2", "1\r\n2\r\nb\r\n"},
		{"a\r\nb", "b", "1\n2", "a\r\n1\r\n2"},
		{"a\r\nb\r\n", "\nb\n", "\n", "a\r\n"},
		{"a\r\nb\r\n", "a\n", "1\r\n2\n", "1\r\n2\r\nb\r\n"},
		{"x\r\nx\nx\r\n", "x", "1\n2", "1\r\n2\r\n1\n2\n1\r\n2\r\n"},
		{"a\r\nb\r\n", "\r\n", "\n", "a\nb\n"},
		{"\x00a\r\n", "a", "\n", "\x00\n\r\n"},
		{"a\r\r\nb", "\nb", "", "a\r"},
	} {
		got, err := Replacement{Old: c.old, New: c.text, All: true}.replaceIn([]byte(c.data))
		assert.NoError(t, err)
		assert.Equal(t, c.want, string(got), "%q", c)
	}
	_, err := Replacement{Old: "a\nb"}.replaceIn([]byte("a\r\nb a\nb"))
	assert.ErrorContains(t, err, "more than once")
}
