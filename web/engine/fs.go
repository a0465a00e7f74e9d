//go:build js

package main

import (
	"io/fs"
	"syscall"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/posix"
	"github.com/vfsmirror/vfsmirror/internal/transfer"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/watch"
)

func describe(info fs.FileInfo, err error) float64 {
	if err == nil {
		sys := info.Sys().(*memvfs.Stat)
		numbers = statNumbers(watch.Stats{
			Ino: sys.Ino, Mode: info.Mode(), Links: sys.Links, Size: info.Size(), Mtime: info.ModTime().UnixNano(), Ctime: sys.Ctime,
		}, sys.Allocated)
	}
	return done(err)
}

//go:wasmexport stat
func stat(path int32) float64 {
	entry, err := fsys.Lookup(first(path)) // Stat would allocate twice more
	stats := watch.Stats{Ino: entry.Ino, Mode: entry.Mode, Links: entry.Links, Size: entry.Size(), Mtime: entry.Mtime, Ctime: entry.Ctime}
	numbers = statNumbers(stats, entry.Content.Allocated())
	return done(err)
}

//go:wasmexport lstat
func lstat(path int32) float64 { return describe(fsys.Lstat(first(path))) }

//go:wasmexport statfs
func statfs(path int32) float64 {
	_, err := fsys.Lookup(first(path))
	u := fsys.Usage()
	copy(numbers[:], []float64{float64(u.Bytes), float64(u.MaxBytes), float64(u.Entries), float64(u.MaxEntries)})
	return done(err)
}

// readFile allocates nothing for the content. A file that scratch cannot hold is EFBIG, and the
// host reads that through a descriptor.
//
//go:wasmexport readFile
func readFile(path int32) float64 {
	entry, err := fsys.Lookup(first(path))
	size := entry.Content.Size()
	switch {
	case err != nil:
		return done(err)
	case entry.Mode.IsDir():
		return done(syscall.EISDIR)
	case size > int64(len(scratch)):
		return done(syscall.EFBIG)
	default:
		n, err := entry.Content.ReadAt(scratch[:size], 0)
		return give(scratch[:n], err)
	}
}

//go:wasmexport writeFile
func writeFile(path, size int32, mode uint32) float64 {
	if size == inHost {
		return putLarge(first(path), mode, fsys.WriteContent)
	}
	return done(fsys.WriteFile(first(path), scratch[path:][:size], posix.ModeFromBits(mode)))
}

//go:wasmexport appendFile
func appendFile(path, size int32, mode uint32) float64 {
	if size == inHost {
		return putLarge(first(path), mode, fsys.AppendContent)
	}
	return done(fsys.AppendFile(first(path), scratch[path:][:size], posix.ModeFromBits(mode)))
}

// putLarge makes one commit of the host's data. It goes to the store first, so that it is not all in memory.
func putLarge(path string, mode uint32, put func(string, memvfs.Content, fs.FileMode) error) float64 {
	data := host.Get("data")
	if int64(data.Length()) > fsys.Usage().MaxBytes {
		return done(syscall.ENOSPC)
	}
	if current.mirror == nil || data.Length() <= largestWrite {
		return done(put(path, contentFrom(data), posix.ModeFromBits(mode)))
	}
	content, release, err := transfer.Tree{FS: current.fsys}.ReadAll(current.ctx, drainingReader{readerOf(data)})
	if err != nil {
		return done(err)
	}
	defer release()
	return done(put(path, content, posix.ModeFromBits(mode)))
}

// readdir gives for each entry its type's four bits of st_mode, its name's length and its name.
//
//go:wasmexport readdir
func readdir(path int32) float64 {
	entries, err := fsys.ReadDir(first(path))
	list := scratch[:0]
	for _, e := range entries {
		list = append(list, byte(modeOf(e.Type())>>12), byte(len(e.Name())))
		list = append(list, e.Name()...)
	}
	return give(list, err)
}

//go:wasmexport readlink
func readlink(path int32) float64 {
	target, err := fsys.Readlink(first(path))
	return give([]byte(target), err)
}

//go:wasmexport realpath
func realpath(path int32) float64 {
	entry, err := fsys.Lookup(first(path))
	if err == nil && entry.Links == 0 { // a working directory that was removed
		err = syscall.ENOENT
	}
	return give([]byte(entry.Path), err)
}

//go:wasmexport mkdir
func mkdir(path int32, mode uint32) float64 {
	return done(fsys.Mkdir(first(path), posix.ModeFromBits(mode)))
}

//go:wasmexport mkdirAll
func mkdirAll(path int32, mode uint32) float64 {
	return done(fsys.MkdirAll(first(path), posix.ModeFromBits(mode)))
}

//go:wasmexport unlink
func unlink(path int32) float64 { return done(fsys.Unlink(first(path))) }

//go:wasmexport rmdir
func rmdir(path int32) float64 { return done(fsys.Rmdir(first(path))) }

//go:wasmexport removeAll
func removeAll(path int32) float64 { return done(fsys.RemoveAll(first(path))) }

//go:wasmexport rename
func rename(from, to int32) float64 { return done(fsys.Rename(first(from), second(from, to))) }

//go:wasmexport link
func link(from, to int32) float64 { return done(fsys.Link(first(from), second(from, to))) }

//go:wasmexport symlink
func symlink(target, path int32) float64 {
	return done(fsys.Symlink(first(target), second(target, path)))
}

// copyFile shares the content. As in Node, the copy gets the mode of the original.
//
//go:wasmexport copyFile
func copyFile(from, to int32, exclusive bool) float64 {
	return done(copyContent(first(from), second(from, to), exclusive))
}

func copyContent(from, to string, exclusive bool) error {
	source, err := fsys.Lookup(from)
	if err != nil {
		return err
	}
	if source.Mode.IsDir() {
		return syscall.EISDIR
	}
	if _, err := fsys.Lstat(to); err == nil && exclusive {
		return syscall.EEXIST
	}
	if old, err := fsys.Lookup(to); err == nil && old.Ino == source.Ino {
		return nil
	}
	if err := fsys.WriteContent(to, source.Content, source.Mode); err != nil {
		return err
	}
	return fsys.Chmod(to, source.Mode)
}

//go:wasmexport chmod
func chmod(path int32, mode uint32) float64 {
	return done(fsys.Chmod(first(path), posix.ModeFromBits(mode)))
}

// timeOf keeps microseconds, which is all that a float of today's seconds can hold.
func timeOf(seconds float64) time.Time {
	whole := int64(seconds)
	return time.Unix(whole, 0).Add(time.Duration((seconds - float64(whole)) * 1e9).Round(time.Microsecond))
}

//go:wasmexport utimes
func utimes(path int32, mtime float64) float64 {
	return done(fsys.Chtimes(first(path), time.Time{}, timeOf(mtime)))
}

//go:wasmexport lutimes
func lutimes(path int32, mtime float64) float64 {
	return done(fsys.Lchtimes(first(path), time.Time{}, timeOf(mtime)))
}
