// Package homedir names and removes the directory beside a store that native programs have as
// their HOME.
package homedir

import (
	"io/fs"
	"os"
)

// Suffix turns the path of a store into that of its home. The directory is removed with all that
// is in it, so the name is one that nobody would choose for another.
const Suffix = "-vfsmirror-home"

// Remove is [os.RemoveAll] for a tree with read-only directories, as Go's module cache has.
func Remove(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	_ = os.Chmod(dir, 0o700) // here and below, RemoveAll reports what matters
	if root, err := os.OpenRoot(dir); err == nil {
		defer root.Close()
		_ = fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				_ = root.Chmod(name, 0o700)
			}
			return nil
		})
	}
	return os.RemoveAll(dir)
}
