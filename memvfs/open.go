package memvfs

import (
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"syscall"
)

// Flags for OpenFile beyond those of package os. They have the same value on every platform.
const (
	OpenDirectory = 1 << 28 // as O_DIRECTORY
	OpenNoFollow  = 1 << 29 // as O_NOFOLLOW
)

const accessMode = os.O_RDONLY | os.O_WRONLY | os.O_RDWR

// Open opens a file or directory for reading.
func (fsys *FS) Open(name string) (*File, error) { return fsys.OpenFile(name, os.O_RDONLY, 0) }

// Create creates or truncates a file and opens it for reading and writing. There is no umask, so
// a new file gets mode 0666.
func (fsys *FS) Create(name string) (*File, error) {
	return fsys.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o666)
}

// OpenFile opens a file with the flags of package os. With O_SYNC, each write is flushed.
func (fsys *FS) OpenFile(name string, flag int, perm fs.FileMode) (*File, error) {
	switch {
	case flag&os.O_CREATE != 0:
		if err := fsys.begin(); err != nil {
			return nil, pathError("open", name, err)
		}
		defer fsys.end()
	case flag&os.O_TRUNC != 0:
		fsys.lock()
		defer fsys.end()
	default:
		return fsys.openExisting(name, flag, func(p *place) error { return fsys.open(p, name, flag, perm) })
	}
	f := &File{fsys: fsys, name: name, flag: flag}
	if err := fsys.open(&f.at, name, flag, perm); err != nil {
		return nil, pathError("open", name, err)
	}
	f.hold()
	return f, nil
}

// openExisting returns a handle on the place that find fills in. It changes nothing.
func (fsys *FS) openExisting(name string, flag int, find func(*place) error) (*File, error) {
	f := &File{fsys: fsys, name: name, flag: flag}
	err := f.findShared(find)
	if err == nil && f.node == nil {
		err = f.findAlone(find)
	}
	if err != nil {
		return nil, pathError("open", name, err)
	}
	return f, nil
}

// findShared leaves the handle without a node if that has to be copied from the template first.
func (f *File) findShared(find func(*place) error) error {
	f.fsys.tree.rlock()
	defer f.fsys.tree.mu.RUnlock()
	err := find(&f.at)
	if err == nil && !f.at.isBorrowed() {
		f.hold()
	}
	return err
}

func (f *File) findAlone(find func(*place) error) error {
	f.fsys.tree.mu.Lock()
	defer f.fsys.tree.mu.Unlock()
	if err := find(&f.at); err != nil {
		return err
	}
	f.at.own()
	f.hold()
	return nil
}

// hold ties the handle to the node at its place.
func (f *File) hold() {
	f.node, f.dirPath = f.at.node, f.at.dir.dir.path()
	f.node.handles.Add(1)
}

func (fsys *FS) open(p *place, name string, flag int, perm fs.FileMode) error {
	var err error
	switch create, stay := flag&os.O_CREATE != 0, flag&OpenNoFollow != 0; {
	case create && flag&OpenDirectory != 0:
		return syscall.EINVAL
	case create && (stay || flag&os.O_EXCL != 0):
		err = fsys.resolve(p, name, asEntry)
		if err == nil && p.slash && p.isEntry() {
			err = syscall.EISDIR
		}
	case create:
		err = fsys.resolve(p, name, creatable)
	case stay:
		err = fsys.find(p, name, noFollow)
	default:
		err = fsys.find(p, name, follow)
	}
	switch {
	case err != nil:
		return err
	case p.node == nil:
		return fsys.create(p, Inode{Mode: perm & modeBits}, nil)
	case flag&os.O_CREATE != 0 && flag&os.O_EXCL != 0:
		return syscall.EEXIST
	case flag&os.O_CREATE != 0 && p.node.dir != nil:
		return syscall.EISDIR
	case flag&OpenDirectory != 0 && p.node.dir == nil:
		return syscall.ENOTDIR
	case p.node.Mode&fs.ModeSymlink != 0:
		return syscall.ELOOP
	case flag&(accessMode|os.O_TRUNC) == os.O_RDONLY:
		return nil
	}
	if err := fsys.mayWrite(p); err != nil || flag&os.O_TRUNC == 0 {
		return err
	}
	return fsys.tree.truncate(p, 0)
}

// CreateTemp creates and opens a new file with mode 0600 in dir. Its name is pattern with the
// last "*", or else the end, filled by a random number. An empty dir is /tmp, made if need be.
func (fsys *FS) CreateTemp(dir, pattern string) (f *File, err error) {
	_, err = fsys.temp("createtemp", dir, pattern, func(name string) (err error) {
		f, err = fsys.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
		return err
	})
	return f, err
}

// MkdirTemp makes a new directory with mode 0700, named as by CreateTemp, and returns its path.
func (fsys *FS) MkdirTemp(dir, pattern string) (string, error) {
	return fsys.temp("mkdirtemp", dir, pattern, func(name string) error { return fsys.Mkdir(name, 0o700) })
}

func (fsys *FS) temp(op, dir, pattern string, create func(name string) error) (string, error) {
	if strings.Contains(pattern, "/") {
		return "", pathError(op, pattern, syscall.EINVAL)
	}
	if dir == "" {
		dir = "/tmp"
		if err := fsys.MkdirAll(dir, fs.ModeSticky|fs.ModePerm); err != nil {
			return "", err
		}
	}
	prefix, suffix := pattern, ""
	if i := strings.LastIndexByte(pattern, '*'); i >= 0 {
		prefix, suffix = pattern[:i], pattern[i+1:]
	}
	for {
		name := strings.TrimSuffix(dir, "/") + "/" + prefix + strconv.FormatUint(uint64(rand.Uint32()), 10) + suffix
		switch err := create(name); {
		case err == nil:
			return name, nil
		case !errors.Is(err, syscall.EEXIST):
			return "", err
		}
	}
}
