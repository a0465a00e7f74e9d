package native

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/vfsmirror/vfsmirror/adapter/fusefs"
	"github.com/vfsmirror/vfsmirror/internal/host/homedir"
	"github.com/vfsmirror/vfsmirror/internal/host/mountpoint"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

const privatePrefix = "vfsmirror-run-"

// A privateDir is a directory in the host's TMPDIR that holds a runner's mount point and, if it has
// no store, its HOME. It is locked while its process lives, so that the next can clear it.
type privateDir struct {
	lock  *os.File
	mount *fusefs.Mount
}

func (d *privateDir) mountPoint() string { return filepath.Join(d.lock.Name(), "session") }
func (d *privateDir) home() string       { return filepath.Join(d.lock.Name(), "home") }

func newPrivateDir() (*privateDir, error) {
	parent, err := filepath.Abs(os.TempDir())
	if err != nil {
		return nil, err
	}
	clearAbandoned(parent)
	name, err := os.MkdirTemp(parent, privatePrefix)
	if err != nil {
		return nil, err
	}
	d, err := lockPrivateDir(name, 0)
	if err != nil {
		return nil, errors.Join(err, os.Remove(name))
	}
	if err := os.Mkdir(d.mountPoint(), 0o700); err != nil {
		return nil, errors.Join(err, d.remove())
	}
	return d, nil
}

func lockPrivateDir(name string, flags int) (*privateDir, error) {
	lock, err := openOwnDir(name)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(lock.Fd()), unix.LOCK_EX|flags); err != nil {
		lock.Close()
		return nil, &fs.PathError{Op: "lock", Path: name, Err: err}
	}
	return &privateDir{lock: lock}, nil
}

// openOwnDir refuses a symlink, and a directory that another user put there.
func openOwnDir(name string) (*os.File, error) {
	dir, err := os.OpenFile(name, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
	if err != nil {
		return nil, err
	}
	var stat unix.Stat_t
	err = unix.Fstat(int(dir.Fd()), &stat)
	if err == nil && int(stat.Uid) != os.Geteuid() {
		err = fmt.Errorf("%s belongs to user %d: %w", name, stat.Uid, fs.ErrPermission)
	}
	if err != nil {
		dir.Close()
		return nil, err
	}
	return dir, nil
}

// clearAbandoned removes what killed processes left in parent. What it cannot remove is in nobody's way.
func clearAbandoned(parent string) {
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), privatePrefix) {
			continue
		}
		d, err := lockPrivateDir(filepath.Join(parent, entry.Name()), unix.LOCK_NB)
		if err != nil {
			continue
		}
		switch err := unix.Statfs(d.mountPoint(), new(unix.Statfs_t)); {
		case errors.Is(err, unix.ENOENT): // its maker is about to lock it
			d.lock.Close()
			continue
		case errors.Is(err, unix.ENOTCONN):
			_ = mountpoint.Detach(d.mountPoint())
		}
		_ = d.remove()
	}
}

// mounted returns the mount of fsys, which it makes if there is none or someone has unmounted it.
func (d *privateDir) mounted(fsys *memvfs.FS) (Mount, error) {
	if d.mount != nil {
		select {
		case <-d.mount.Done():
		default:
			return d.mount, nil
		}
	}
	mount, err := fusefs.New(fsys, d.mountPoint())
	if errors.Is(err, fusefs.ErrNoFUSE) {
		return nil, fmt.Errorf("%w: %w", ErrUnavailable, err)
	} else if err != nil {
		return nil, err
	}
	d.mount = mount
	return mount, nil
}

// remove never removes the whole directory at once, which after a failed unmount would empty the tree.
func (d *privateDir) remove() error {
	defer d.lock.Close()
	if d.mount != nil {
		if err := d.mount.Close(); err != nil {
			return err
		}
	}
	if err := homedir.Remove(d.home()); err != nil {
		return err
	}
	if err := os.Remove(d.mountPoint()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.Remove(d.lock.Name())
}
