package gitguard

import (
	"fmt"
	"strings"
)

// These stand in for strings.Replacer and url.QueryEscape, which would add 20 KB to the download of
// the npm package's engine.

// replacements are pairs of old and new text, which apply in turn.
type replacements [][2]string

func (pairs replacements) apply(text string) string {
	for _, pair := range pairs {
		text = strings.ReplaceAll(text, pair[0], pair[1])
	}
	return text
}

func percentEncode(name string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.~"
	var encoded []byte
	for _, b := range []byte(name) {
		switch {
		case strings.IndexByte(plain, b) >= 0:
			encoded = append(encoded, b)
		case b == ' ':
			encoded = append(encoded, '+')
		default:
			encoded = fmt.Appendf(encoded, "%%%02X", b)
		}
	}
	return string(encoded)
}
