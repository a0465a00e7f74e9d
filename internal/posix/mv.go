package posix

import (
	"errors"
	"path"
	"strings"
	"syscall"

	"github.com/vfsmirror/vfsmirror/memvfs"
)

// ErrSameFile refuses to replace a file by itself, or by a symlink to it.
var ErrSameFile = errors.New("they are the same file")

// NameIn is the path that mv, cp and ln give a source in a directory.
func NameIn(dir, source string) string {
	base := path.Base(source)
	if base == ".." {
		base = "."
	}
	return strings.TrimSuffix(dir, "/") + "/" + base
}

// CheckReplace says why source cannot take the place of dest: [ErrSameFile], EISDIR or ENOTDIR.
// LeadsTo is the path that source resolves to, if it is a symlink that is moved as such.
func CheckReplace(source, dest *memvfs.Entry, leadsTo string) error {
	switch {
	case source.Ino == dest.Ino && source.Ino != 0, leadsTo != "" && leadsTo == dest.Path:
		return ErrSameFile
	case source.Mode.IsDir() && !dest.Mode.IsDir():
		return syscall.ENOTDIR
	case !source.Mode.IsDir() && dest.Mode.IsDir():
		return syscall.EISDIR
	}
	return nil
}
