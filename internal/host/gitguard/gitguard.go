// Package gitguard keeps what a session wrote from being run by the host's git.
//
// Git runs the hooks and settings of any directory that looks like a repository, whatever its name,
// and the host's own repositories may name files of the checkout as hooks, includes or commands.
// There are two cases:
//
//   - A tree that is written whole, to a new directory or an archive, brings its repositories
//     along. [Disarm] gives what is active in them an inert name.
//   - In a directory that others use too, a tree may neither make a repository nor change what
//     git runs there. A [Guard] says which changes those are.
//
// Names are compared as by [Fold], so the answers hold on hosts that ignore case.
package gitguard

import (
	"strings"
	"unicode"
)

// HeldSuffix ends the inert name of an entry that was held back.
const HeldSuffix = ".held"

// asciiTwins are the characters that some host takes for ASCII ones.
var asciiTwins = replacements{
	{"\u212a", "k"}, {"\u017f", "s"}, {"\u0131", "i"}, {"\u0130", "i"}, {"\u00df", "ss"}, {"\u1e9e", "ss"}, {"\u037e", ";"}, {"\u1fef", "`"},
	{"\ufb00", "ff"}, {"\ufb01", "fi"}, {"\ufb02", "fl"}, {"\ufb03", "ffi"}, {"\ufb04", "ffl"}, {"\ufb05", "st"}, {"\ufb06", "st"},
}

// Fold returns the same text for any two names that some host takes for one. It errs on that
// side: all names that no host reads as ASCII are alike.
func Fold(name string) string {
	name, _, _ = strings.Cut(name, ":") // a stream, on Windows
	if !isASCII(name) {
		name = strings.Map(dropFormatMark, asciiTwins.apply(name))
		if !isASCII(name) {
			return "\ufffd"
		}
	}
	name = strings.ToLower(strings.TrimRight(name, ". ")) // Windows drops these ends
	if name == "git~1" {                                  // the short name of .git there
		return ".git"
	}
	return name
}

func isASCII(name string) bool {
	return !strings.ContainsFunc(name, func(r rune) bool { return r > unicode.MaxASCII })
}

// dropFormatMark removes the invisible characters that HFS+ overlooks.
func dropFormatMark(r rune) rune {
	if unicode.Is(unicode.Cf, r) {
		return -1
	}
	return r
}
