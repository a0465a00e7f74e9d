package gitguard

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/vfsmirror/vfsmirror/internal/transfer/ignore"
)

// IgnoredFromAbove returns the rules that a directory gets from its checkout: those of
// [WithExcludes], and of each .gitignore above it. A directory that is in no checkout, or is itself
// ignored, gets the user's alone. Dir is absolute and free of symlinks.
func IgnoredFromAbove(dir string) ignore.Rules {
	checkout, between := dir, []string(nil)
	for !isCheckout(checkout) {
		if checkout == filepath.Dir(checkout) {
			return WithExcludes(nil, ".", dir)
		}
		between = slices.Insert(between, 0, filepath.Base(checkout))
		checkout = filepath.Dir(checkout)
	}
	rules, at := WithExcludes(nil, ".", checkout), checkout
	for _, name := range between {
		rules = rules.WithFile(".", []byte(readStart(join(at, ".gitignore"), maxFile)))
		if rules.Match(name, true) {
			return WithExcludes(nil, ".", dir)
		}
		rules, at = rules.Within(name), join(at, name)
	}
	return rules
}

// WithExcludes adds what a checkout ignores apart from its .gitignore files: the user's global
// file, and then info/exclude. At is the path by which the rules know the checkout.
func WithExcludes(rules ignore.Rules, at, checkout string) ignore.Rules {
	gitDir := gitDirOf(checkout)
	for _, file := range []string{excludesFile(gitDir, checkout), join(commonDirOf(gitDir), "info/exclude")} {
		rules = rules.WithFile(at, []byte(readStart(file, maxFile)))
	}
	return rules
}

// excludesFile is the user's global ignore file, as a checkout's settings name it.
func excludesFile(gitDir, checkout string) string {
	file := inConfigHome("git/ignore")
	for _, s := range settingsInForce(gitDir, checkout) {
		if s.key() == "core.excludesfile" {
			file = s.value
		}
	}
	return join(checkout, file)
}

func isCheckout(dir string) bool {
	_, err := os.Lstat(join(dir, ".git"))
	return err == nil
}
