package hostdir

import (
	"strings"
	"unicode"

	"github.com/vfsmirror/vfsmirror/internal/host/gitguard"
)

// Reserved reports whether a session must not write this name into someone's directory: the state
// of a sync, or .git, whose hooks and configuration the host would run.
func Reserved(name string, includeGit bool) bool {
	if first := name[0]; first != '.' && first <= unicode.MaxASCII && !strings.Contains(name, "~") {
		return false
	}
	return isStateDir(name) || !includeGit && gitguard.Fold(name) == ".git"
}

func isStateDir(name string) bool {
	folded := gitguard.Fold(name)
	return folded == StateDir || folded == "vfsmir~1" // its short name on Windows
}

func describeReserved(name string) string {
	if isStateDir(name) {
		return "the state of a sync"
	}
	return "a Git repository, whose hooks would run unconfined"
}
