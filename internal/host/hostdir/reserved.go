package hostdir

import (
	"strings"
	"unicode"
)

// StateDir is where a sync keeps its own files in a directory. Nothing by that name is ever carried.
const StateDir = ".vfsmirror"

// Reserved reports whether a session must not write this name into someone's directory: the state
// of a sync, or .git, whose hooks and configuration the host would run.
func Reserved(name string, includeGit bool) bool {
	return standsFor(name, StateDir) || !includeGit && standsFor(name, ".git")
}

func describeReserved(name string) string {
	if standsFor(name, StateDir) {
		return "the state of a sync"
	}
	return "a Git repository, whose hooks would run unconfined"
}

// standsFor reports whether a name is, or on some host stands for, the one given, such as ".git".
func standsFor(name, dotted string) bool {
	if first := name[0]; first != '.' && first <= unicode.MaxASCII && !strings.Contains(name, "~") {
		return false
	}
	name, _, _ = strings.Cut(name, ":") // a stream, on Windows, which also drops these ends
	name = strings.TrimRight(name, ". ")
	name = strings.Map(func(r rune) rune {
		if r > unicode.MaxASCII && unicode.Is(unicode.Cf, r) { // HFS+ overlooks such marks
			return -1
		}
		return r
	}, name)
	if strings.EqualFold(name, dotted) {
		return true
	}
	short, ok := strings.CutSuffix(name, "~1") // its other name on Windows
	return ok && strings.EqualFold(short, dotted[1:min(len(dotted), 7)])
}
