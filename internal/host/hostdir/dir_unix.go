//go:build (linux || darwin) && !portable

package hostdir

import (
	"errors"
	"io/fs"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/vfsmirror/vfsmirror/internal/transfer/filecopy"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// Dir is an open directory. Its methods take one name, or "." for the directory itself, and do
// not follow it if it is a symlink.
type Dir struct {
	fd       int
	path     string
	modeless bool
}

// retry repeats a call that a signal interrupted, as happens on FUSE and network file systems.
func retry(call func() error) error {
	for {
		if err := call(); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

func (d *Dir) call(op, name string, call func() error) error { return d.fail(op, name, retry(call)) }

func (d *Dir) open(name string, flag int, perm uint32) (fd int, err error) {
	err = d.call("open", name, func() (err error) {
		fd, err = unix.Openat(d.fd, name, flag|unix.O_CLOEXEC, perm)
		return err
	})
	return fd, err
}

// Open opens a directory by a path of the host, in which symlinks are followed.
func Open(path string) (*Dir, error) {
	fd, err := (&Dir{fd: unix.AT_FDCWD}).open(path, unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	return &Dir{fd, path, lacksModes(fd)}, nil
}

// Sub opens a subdirectory.
func (d *Dir) Sub(name string) (*Dir, error) {
	fd, err := d.open(name, unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
	if err != nil {
		return nil, err
	}
	return &Dir{fd, d.path + "/" + name, d.modeless}, nil
}

// Close closes the directory.
func (d *Dir) Close() { unix.Close(d.fd) }

var direntBuffers = sync.Pool{New: func() any { return new([32 << 10]byte) }}

// names lists the directory. It works once for each Dir.
func (d *Dir) names() (names []string, err error) {
	buf := direntBuffers.Get().(*[32 << 10]byte)
	defer direntBuffers.Put(buf)
	for {
		var n int
		err := d.call("readdir", ".", func() (err error) {
			n, err = unix.ReadDirent(d.fd, buf[:])
			return err
		})
		if err != nil || n == 0 {
			return names, err
		}
		_, _, names = unix.ParseDirent(buf[:n], -1, names)
	}
}

// Lstat describes an entry.
func (d *Dir) Lstat(name string) (Stat, error) {
	var st unix.Stat_t
	if err := d.call("lstat", name, func() error { return unix.Fstatat(d.fd, name, &st, unix.AT_SYMLINK_NOFOLLOW) }); err != nil {
		return Stat{}, err
	}
	return d.plain(convert(&st)), nil
}

// Fstat describes a file that was opened in d.
func (d *Dir) Fstat(f *os.File) (Stat, error) {
	var st unix.Stat_t
	if err := retry(func() error { return unix.Fstat(int(f.Fd()), &st) }); err != nil {
		return Stat{}, &fs.PathError{Op: "stat", Path: f.Name(), Err: err}
	}
	return d.plain(convert(&st)), nil
}

var specialBits = [...]struct {
	unix uint32
	mode fs.FileMode
}{{unix.S_ISUID, fs.ModeSetuid}, {unix.S_ISGID, fs.ModeSetgid}, {unix.S_ISVTX, fs.ModeSticky}}

//nolint:unconvert // the fields' types differ between systems
func convert(st *unix.Stat_t) Stat {
	mode := fs.FileMode(st.Mode) & fs.ModePerm
	for _, bit := range specialBits {
		if uint32(st.Mode)&bit.unix != 0 {
			mode |= bit.mode
		}
	}
	switch st.Mode & unix.S_IFMT {
	case unix.S_IFREG:
	case unix.S_IFDIR:
		mode |= fs.ModeDir
	case unix.S_IFLNK:
		mode = fs.ModeSymlink | fs.ModePerm
	case unix.S_IFSOCK:
		mode |= fs.ModeSocket
	case unix.S_IFIFO:
		mode |= fs.ModeNamedPipe
	default:
		mode |= fs.ModeDevice
	}
	return Stat{
		Dev: uint64(st.Dev), Ino: st.Ino, Size: st.Size, Mtime: nanoseconds(st.Mtim.Unix()), Ctime: st.Ctim.Nano(),
		Mode: mode, Links: uint32(st.Nlink), sparse: st.Blocks*512 < st.Size,
	}
}

// OpenFile opens a file. It does not wait if that turns out to be a FIFO.
func (d *Dir) OpenFile(name string, flag int, perm fs.FileMode) (*os.File, error) {
	if flag&os.O_EXCL == 0 {
		flag |= unix.O_NONBLOCK | unix.O_NOCTTY
	}
	fd, err := d.open(name, flag|unix.O_NOFOLLOW, uint32(perm.Perm()))
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), d.path+"/"+name), nil
}

// Mkdir makes a directory.
func (d *Dir) Mkdir(name string, perm fs.FileMode) error {
	return d.call("mkdir", name, func() error { return unix.Mkdirat(d.fd, name, uint32(perm.Perm())) })
}

// Symlink makes a symlink.
func (d *Dir) Symlink(target, name string) error {
	return d.call("symlink", name, func() error { return unix.Symlinkat(target, d.fd, name) })
}

// Readlink returns a symlink's target.
func (d *Dir) Readlink(name string) (string, error) {
	var (
		buf [memvfs.MaxPathLen + 1]byte
		n   int
	)
	err := d.call("readlink", name, func() (err error) {
		n, err = unix.Readlinkat(d.fd, name, buf[:])
		return err
	})
	return string(buf[:max(n, 0)]), err
}

// Link gives a file another name.
func (d *Dir) Link(name string, to *Dir, newName string) error {
	return to.call("link", newName, func() error { return unix.Linkat(d.fd, name, to.fd, newName, 0) })
}

// Rename moves an entry, in place of what has the new name.
func (d *Dir) Rename(name string, to *Dir, newName string) error {
	return to.call("rename to", newName, func() error { return unix.Renameat(d.fd, name, to.fd, newName) })
}

// RenameNew is Rename, but fails with fs.ErrExist if the new name is taken.
func (d *Dir) RenameNew(name string, to *Dir, newName string) error {
	err := to.call("rename to", newName, func() error { return renameNew(d.fd, name, to.fd, newName) })
	if errors.Is(err, unix.EINVAL) || errors.Is(err, errors.ErrUnsupported) { // as on NFS
		return d.renameIfFree(name, to, newName)
	}
	return err
}

// Exchange swaps two entries in one step, or fails with errors.ErrUnsupported.
func (d *Dir) Exchange(name string, to *Dir, other string) error {
	err := to.call("replace", other, func() error { return exchange(d.fd, name, to.fd, other) })
	if errors.Is(err, unix.EINVAL) {
		return errors.ErrUnsupported
	}
	return err
}

// Unlink removes a name that is not a directory's.
func (d *Dir) Unlink(name string) error {
	return d.call("remove", name, func() error { return unix.Unlinkat(d.fd, name, 0) })
}

// Rmdir removes an empty directory.
func (d *Dir) Rmdir(name string) error {
	return d.call("rmdir", name, func() error { return unix.Unlinkat(d.fd, name, unix.AT_REMOVEDIR) })
}

// Chmod sets the mode of a file or directory.
func (d *Dir) Chmod(name string, mode fs.FileMode) error {
	if d.modeless {
		return nil
	}
	bits := uint32(mode.Perm())
	for _, bit := range specialBits {
		if mode&bit.mode != 0 {
			bits |= bit.unix
		}
	}
	return d.call("chmod", name, func() error {
		if name == "." {
			return unix.Fchmod(d.fd, bits)
		}
		err := unix.Fchmodat(d.fd, name, bits, unix.AT_SYMLINK_NOFOLLOW)
		if errors.Is(err, unix.EOPNOTSUPP) { // a symlink, or Linux before 6.6
			if st, statErr := d.Lstat(name); statErr == nil && st.Mode.Type() != fs.ModeSymlink {
				return unix.Fchmodat(d.fd, name, bits, 0)
			}
		}
		return err
	})
}

// SetMtime sets the mtime and the atime, in nanoseconds since 1970.
func (d *Dir) SetMtime(name string, mtime int64) error {
	return d.call("utimes", name, func() error {
		at, err := unix.TimeToTimespec(time.Unix(0, mtime))
		if err != nil {
			return err
		}
		return unix.UtimesNanoAt(d.fd, name, []unix.Timespec{at, at}, unix.AT_SYMLINK_NOFOLLOW)
	})
}

// dataRanges lists the parts of a file from offset from on that are not holes, in whole pages.
func dataRanges(f *os.File, st *Stat, from int64) (spans []memvfs.Range) {
	const page = filecopy.PageSize - 1
	for off := from; st.sparse; {
		start, err := f.Seek(off, unix.SEEK_DATA)
		if errors.Is(err, unix.ENXIO) || err == nil && start >= st.Size {
			return spans
		}
		if err == nil {
			off, err = f.Seek(start, unix.SEEK_HOLE)
		}
		if err != nil || off <= start {
			break
		}
		start, off = start&^page, (off+page)&^page
		spans = append(spans, memvfs.Range{Off: start, Len: min(off, st.Size) - start})
	}
	return []memvfs.Range{{Off: from, Len: st.Size - from}}
}
