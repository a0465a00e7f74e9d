package gitguard

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/vfsmirror/vfsmirror/internal/transfer/ignore"
)

// IgnoredFromAbove returns the rules that a directory gets from its checkout: those of
// info/exclude, and of each .gitignore above it. A directory that is itself ignored is no part of
// the checkout, and gets none. Dir is absolute and free of symlinks.
func IgnoredFromAbove(dir string) ignore.Rules {
	checkout, between := dir, []string(nil)
	for !isCheckout(checkout) {
		if checkout == filepath.Dir(checkout) {
			return nil
		}
		between = slices.Insert(between, 0, filepath.Base(checkout))
		checkout = filepath.Dir(checkout)
	}
	exclude := join(commonDirOf(gitDirOf(checkout)), "info/exclude")
	rules := ignore.Rules{}.WithFile(".", []byte(readStart(exclude, maxFile)))
	at := checkout
	for _, name := range between {
		rules = rules.WithFile(".", []byte(readStart(join(at, ".gitignore"), maxFile)))
		if rules.Match(name, true) {
			return nil
		}
		rules, at = rules.Within(name), join(at, name)
	}
	return rules
}

func isCheckout(dir string) bool {
	_, err := os.Lstat(join(dir, ".git"))
	return err == nil
}
