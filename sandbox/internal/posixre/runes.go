package posixre

import (
	"context"
	"io"
	"strings"
	"unicode/utf8"
)

// highRunes is added to a byte above 127 to give the rune that stands for it. That block of Unicode
// has no case, so only ASCII letters fold.
const highRunes = 0x600

func runeOf(b byte) rune {
	if b < utf8.RuneSelf {
		return rune(b)
	}
	return highRunes + rune(b)
}

// runeAt is the rune at an offset, or -1 outside the subject.
func runeAt(subject []byte, i int) rune {
	if i < 0 || i >= len(subject) {
		return -1
	}
	return runeOf(subject[i])
}

func runesOf(text string) string {
	var out strings.Builder
	for _, b := range []byte(text) {
		out.WriteRune(runeOf(b))
	}
	return out.String()
}

func bytesOf(runes []rune) []byte {
	out := make([]byte, len(runes))
	for i, r := range runes {
		out[i] = byte(r)
	}
	return out
}

// byteRunes presents each byte as one rune of width 1, so that offsets stay those of the bytes.
type byteRunes struct {
	ctx  context.Context
	rest []byte
}

func (r *byteRunes) ReadRune() (rune, int, error) {
	if len(r.rest) == 0 || len(r.rest)%1024 == 0 && r.ctx.Err() != nil {
		return 0, 0, io.EOF
	}
	b := r.rest[0]
	r.rest = r.rest[1:]
	return runeOf(b), 1, nil
}
