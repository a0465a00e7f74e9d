//go:build js

package main

import (
	"errors"
	"io"
	"os"
	"syscall"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/posix"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// The flags are Linux's, which package os on js shares but for these.
const (
	linuxDirectory = 0o200000
	linuxNoFollow  = 0o400000
	sharedFlags    = os.O_WRONLY | os.O_RDWR | os.O_CREATE | os.O_EXCL | os.O_TRUNC | os.O_APPEND | os.O_SYNC
)

type descriptor struct {
	*memvfs.File
	tree    *tree // no other can use it
	appends bool
}

// A number is never used again, so a stale one is EBADF and not somebody else's file.
var (
	descriptors    = make(map[int32]descriptor)
	lastDescriptor = int32(2)
)

//go:wasmexport open
func open(path, flags int32, mode uint32) float64 {
	flag := int(flags) & sharedFlags
	if flags&linuxDirectory != 0 {
		flag |= memvfs.OpenDirectory
	}
	if flags&linuxNoFollow != 0 {
		flag |= memvfs.OpenNoFollow
	}
	f, err := fsys.OpenFile(first(path), flag, posix.ModeFromBits(mode))
	if err == nil {
		lastDescriptor++
		descriptors[lastDescriptor] = descriptor{f, fsys, flag&os.O_APPEND != 0}
	}
	return count(int(lastDescriptor), err)
}

func with(fd int32, do func(descriptor) float64) float64 {
	if f, ok := descriptors[fd]; ok && f.tree == fsys {
		return do(f)
	}
	return done(syscall.EBADF)
}

//go:wasmexport close
func closeFile(fd int32) float64 {
	return with(fd, func(f descriptor) float64 {
		delete(descriptors, fd)
		return done(f.Close())
	})
}

// read gives at most a scratch buffer's worth. A negative position is the file's own.
//
//go:wasmexport read
func read(fd int32, size, position float64) float64 {
	return with(fd, func(f descriptor) float64 {
		buf := scratch[:int(min(size, float64(len(scratch))))]
		var n int
		var err error
		if position < 0 {
			n, err = f.Read(buf)
		} else {
			n, err = f.ReadAt(buf, int64(position))
		}
		if errors.Is(err, io.EOF) {
			err = nil
		}
		return give(buf[:n], err)
	})
}

// largestWrite is the most that the host gives to one write.
const largestWrite = 4 << 20

//go:wasmexport write
func write(fd, size int32, position float64) float64 {
	return with(fd, func(f descriptor) float64 {
		if size == inHost {
			return count(f.write(bytesFrom(host.Get("data")), int64(position)))
		}
		return count(f.write(scratch[:size], int64(position)))
	})
}

func (f descriptor) write(data []byte, position int64) (int, error) {
	if position >= 0 && !f.appends {
		return f.WriteAt(data, position)
	}
	if position >= 0 { // on Linux, pwrite then appends, and still leaves the offset alone
		offset, _ := f.Seek(0, io.SeekCurrent)
		defer func() { _, _ = f.Seek(offset, io.SeekStart) }()
	}
	return f.Write(data)
}

//go:wasmexport fstat
func fstat(fd int32) float64 {
	return with(fd, func(f descriptor) float64 { return describe(f.Stat()) })
}

//go:wasmexport ftruncate
func ftruncate(fd int32, size float64) float64 {
	return with(fd, func(f descriptor) float64 { return done(f.Truncate(int64(size))) })
}

//go:wasmexport fchmod
func fchmod(fd int32, mode uint32) float64 {
	return with(fd, func(f descriptor) float64 { return done(f.Chmod(posix.ModeFromBits(mode))) })
}

//go:wasmexport futimes
func futimes(fd int32, mtime float64) float64 {
	return with(fd, func(f descriptor) float64 { return done(f.Chtimes(time.Time{}, timeOf(mtime))) })
}

// fsync drains inline, and the host's files never make it wait.
//
//go:wasmexport fsync
func fsync(fd int32) float64 {
	return with(fd, func(f descriptor) float64 { return done(f.Sync()) })
}
