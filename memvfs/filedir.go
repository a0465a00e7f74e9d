package memvfs

import (
	"io"
	"io/fs"
	"syscall"
)

// ReadDir returns the next n entries of a directory, or with n <= 0 all that remain. They are
// sorted, and are those of the moment of the first call.
func (f *File) ReadDir(n int) ([]fs.DirEntry, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.listing == nil || f.closed {
		if err := f.startListing(); err != nil {
			return nil, pathError("readdirent", f.name, err)
		}
	}
	if n > 0 && len(f.listing) == 0 {
		return nil, io.EOF
	}
	if n <= 0 || n > len(f.listing) {
		n = len(f.listing)
	}
	entries := f.listing[:n:n]
	f.listing = f.listing[n:]
	return entries, nil
}

func (f *File) startListing() error {
	f.fsys.tree.mu.RLock()
	defer f.fsys.tree.mu.RUnlock()
	switch {
	case f.closed:
		return fs.ErrClosed
	case f.node.dir == nil:
		return syscall.ENOTDIR
	case f.node.Links == 0:
		return syscall.ENOENT
	}
	f.listing = f.fsys.entries(f.node.dir)
	return nil
}

// Readdir is ReadDir with each entry's FileInfo.
func (f *File) Readdir(n int) ([]fs.FileInfo, error) {
	return readDirAs(f, n, func(e fs.DirEntry) fs.FileInfo { return e.(*info) })
}

// Readdirnames is ReadDir with each entry's name.
func (f *File) Readdirnames(n int) ([]string, error) { return readDirAs(f, n, fs.DirEntry.Name) }

func readDirAs[T any](f *File, n int, convert func(fs.DirEntry) T) ([]T, error) {
	entries, err := f.ReadDir(n)
	result := make([]T, len(entries))
	for i, e := range entries {
		result[i] = convert(e)
	}
	return result, err
}
