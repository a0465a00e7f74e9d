//go:build !portable

package hostdir

import "golang.org/x/sys/unix"

func renameNew(fromDir int, from string, toDir int, to string) error {
	return unix.RenameatxNp(fromDir, from, toDir, to, unix.RENAME_EXCL)
}

func exchange(fromDir int, from string, toDir int, to string) error {
	return unix.RenameatxNp(fromDir, from, toDir, to, unix.RENAME_SWAP)
}

// Birth is 0: macOS moves a directory's birth time back when it is given an earlier mtime. Its
// file systems do not reuse inode numbers, so none is needed.
func (*Dir) Birth() int64 { return 0 }
