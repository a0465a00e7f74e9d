package sed

import (
	"errors"
	"slices"
	"strings"
	"unicode/utf8"
)

// transliteration is the argument of a y command.
type transliteration struct {
	bytes [256]byte
	chars map[string]string // used instead if a side has more than ASCII, in UTF-8
}

func (p *parser) transliteration(c *command) error {
	var sides [2][]byte
	delimiter := p.next()
	for i := range sides {
		text, ok := p.delimited(delimiter, false)
		if !ok {
			return errors.New("unterminated y command")
		}
		for side := (parser{rest: text}); side.rest != ""; {
			b := side.next()
			if b == '\\' {
				b = side.escaped()
			}
			sides[i] = append(sides[i], b)
		}
	}
	var err error
	c.table, err = newTransliteration(sides[0], sides[1], p.opts.Bytes)
	if err != nil {
		return err
	}
	return p.end()
}

var errLengths = errors.New("strings for y command are different lengths")

func newTransliteration(from, to []byte, inBytes bool) (*transliteration, error) {
	t := new(transliteration)
	if !inBytes && slices.ContainsFunc(slices.Concat(from, to), func(b byte) bool { return b >= utf8.RuneSelf }) {
		fromChars, toChars := strings.Split(string(from), ""), strings.Split(string(to), "")
		if len(fromChars) != len(toChars) {
			return nil, errLengths
		}
		t.chars = map[string]string{}
		for i, char := range slices.Backward(fromChars) {
			t.chars[char] = toChars[i]
		}
		return t, nil
	}
	if len(from) != len(to) {
		return nil, errLengths
	}
	for b := range t.bytes {
		t.bytes[b] = byte(b)
	}
	for i, b := range from {
		if !inBytes { // where GNU sed takes the first of two that are the same
			i = slices.Index(from, b)
		}
		t.bytes[b] = to[i]
	}
	return t, nil
}

// apply appends text to out, with its characters replaced.
func (t *transliteration) apply(out, text []byte) []byte {
	if t.chars == nil {
		for _, b := range text {
			out = append(out, t.bytes[b])
		}
		return out
	}
	for len(text) > 0 {
		_, size := utf8.DecodeRune(text)
		if char, ok := t.chars[string(text[:size])]; ok {
			out = append(out, char...)
		} else {
			out = append(out, text[:size]...)
		}
		text = text[size:]
	}
	return out
}
