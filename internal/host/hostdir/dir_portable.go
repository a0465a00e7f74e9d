//go:build !(linux || darwin) || portable

package hostdir

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/vfsmirror/vfsmirror/memvfs"
)

// Dir is an open directory. See dir_unix.go for what its methods do.
type Dir struct {
	top      *os.Root
	rel      string // below top
	path     string
	modeless bool
}

func Open(path string) (*Dir, error) {
	top, err := os.OpenRoot(path)
	if err != nil {
		return nil, err
	}
	return &Dir{top, "", path, runtime.GOOS == "windows"}, nil
}

// with calls do with an entry's path below the top, unless the host would read more into the name.
func (d *Dir) with(name string, do func(rel string) error) error {
	if !filepath.IsLocal(name) || runtime.GOOS == "windows" && name != "." &&
		(strings.ContainsAny(name, `\:`) || strings.TrimRight(name, ". ") != name) {
		return d.fail("open", name, syscall.EINVAL)
	}
	return do(filepath.Join(d.rel, name))
}

// unlessSymlink is with for the calls of os.Root that follow a symlink.
func (d *Dir) unlessSymlink(name string, do func(rel string) error) error {
	if st, err := d.Lstat(name); err == nil && st.Mode.Type() == fs.ModeSymlink {
		return d.fail("open", name, syscall.ELOOP)
	}
	return d.with(name, do)
}

func (d *Dir) Sub(name string) (*Dir, error) {
	st, err := d.Lstat(name)
	if err != nil {
		return nil, err
	}
	if !st.Mode.IsDir() {
		return nil, d.fail("open", name, syscall.ENOTDIR)
	}
	return &Dir{d.top, filepath.Join(d.rel, name), d.Path(name), d.modeless}, nil
}

func (d *Dir) Close() {
	if d.rel == "" {
		d.top.Close()
	}
}

func (d *Dir) names() ([]string, error) {
	f, err := d.OpenFile(".", os.O_RDONLY, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return f.Readdirnames(-1)
}

func (d *Dir) Lstat(name string) (st Stat, err error) {
	err = d.with(name, func(rel string) error {
		st, err = d.convert(d.top.Lstat(rel))
		if err == nil {
			st.Ctime = changeTime(d.Path(name))
		}
		return err
	})
	return st, err
}

func (d *Dir) Fstat(f *os.File) (Stat, error) {
	st, err := d.convert(f.Stat())
	st.Ctime = changeTime(f.Name())
	return st, err
}

func (d *Dir) convert(info fs.FileInfo, err error) (Stat, error) {
	if err != nil {
		return Stat{}, err
	}
	mtime := nanoseconds(info.ModTime().Unix(), int64(info.ModTime().Nanosecond()))
	return d.plain(Stat{Size: info.Size(), Mtime: mtime, Mode: info.Mode(), Links: 1, sparse: false}), nil
}

func (d *Dir) OpenFile(name string, flag int, perm fs.FileMode) (f *os.File, err error) {
	open := func(rel string) error {
		f, err = d.top.OpenFile(rel, flag, perm.Perm())
		return err
	}
	if flag&os.O_EXCL != 0 {
		err = d.with(name, open)
	} else {
		err = d.unlessSymlink(name, open)
	}
	return f, err
}

func (d *Dir) Mkdir(name string, perm fs.FileMode) error {
	return d.with(name, func(rel string) error { return d.top.Mkdir(rel, perm.Perm()) })
}

func (d *Dir) Symlink(target, name string) error {
	return d.with(name, func(rel string) error { return d.top.Symlink(target, rel) })
}

func (d *Dir) Readlink(name string) (target string, err error) {
	err = d.with(name, func(rel string) error {
		target, err = d.top.Readlink(rel)
		return err
	})
	return filepath.ToSlash(target), err
}

func (d *Dir) Link(name string, to *Dir, newName string) error {
	return to.with(newName, func(rel string) error { return d.top.Link(filepath.Join(d.rel, name), rel) })
}

func (d *Dir) Rename(name string, to *Dir, newName string) error {
	return to.with(newName, func(rel string) error { return d.top.Rename(filepath.Join(d.rel, name), rel) })
}

func (d *Dir) RenameNew(name string, to *Dir, newName string) error {
	return d.renameIfFree(name, to, newName)
}

func (d *Dir) Unlink(name string) error { return d.with(name, d.top.Remove) }

func (d *Dir) Rmdir(name string) error {
	if _, err := d.Sub(name); err != nil {
		return err
	}
	return d.with(name, d.top.Remove)
}

func (d *Dir) Chmod(name string, mode fs.FileMode) error {
	if d.modeless {
		return nil
	}
	return d.unlessSymlink(name, func(rel string) error { return d.top.Chmod(rel, mode) })
}

// SetMtime leaves a symlink as it is.
func (d *Dir) SetMtime(name string, mtime int64) error {
	if st, err := d.Lstat(name); err != nil || st.Mode.Type() == fs.ModeSymlink {
		return err
	}
	at := time.Unix(0, mtime)
	return d.with(name, func(rel string) error { return d.top.Chtimes(rel, at, at) })
}

func (*Dir) Exchange(string, *Dir, string) error { return errors.ErrUnsupported }

// Ownership is nothing here.
type Ownership struct{}

func (*Dir) Ownership(string) *Ownership { return nil }

func (*Dir) adopt(string, *os.File, *Ownership) {}

func dataRanges(_ *os.File, st *Stat, from int64) []memvfs.Range {
	return []memvfs.Range{{Off: from, Len: st.Size - from}}
}
