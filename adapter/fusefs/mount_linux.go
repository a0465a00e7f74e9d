package fusefs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"sync"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/vfsmirror/vfsmirror/memvfs"
)

const (
	devFuse    = "/dev/fuse"
	fusermount = "fusermount3"
)

var (
	// ErrNoFUSE says that this machine or user cannot mount.
	ErrNoFUSE = errors.New("FUSE is not available")
	// ErrStale says that the directory still has a mount whose process is gone.
	ErrStale = errors.New("left mounted by a process that was killed")
)

// A Mount is a tree that is mounted.
type Mount struct {
	dir    string
	files  *fileSystem
	kernel *fuse.Server
	device uint64
	done   chan struct{}
	close  func() error
}

// New mounts fsys on the empty directory dir, for this user alone. A guarded view keeps its guard.
// The errors are those of [Check].
func New(fsys *memvfs.FS, dir string) (*Mount, error) {
	dir, err := Check(dir)
	if err != nil {
		return nil, err
	}
	files, err := newFileSystem(fsys)
	if err != nil {
		return nil, err
	}
	server, err := fuse.NewServer(files, dir, &fuse.MountOptions{
		FsName: "vfsmirror", Name: "vfsmirror",
		MaxWrite: 1 << 20, MaxBackground: 64,
		EnableSymlinkCaching: true, ExplicitDataCacheControl: true,
		DisableXAttrs: true, DisableSplice: true,
		ExtraCapabilities: fuse.CAP_NO_OPENDIR_SUPPORT | fuse.CAP_HANDLE_KILLPRIV_V2,
	})
	if err != nil {
		files.close()
		return nil, fmt.Errorf("%w: %s could not mount %s: %s", ErrNoFUSE, fusermount, dir, strings.TrimSpace(err.Error()))
	}
	m := &Mount{dir: dir, files: files, kernel: server, done: make(chan struct{})}
	m.close = sync.OnceValue(m.unmount)
	go files.stale.notify(server)
	go func() {
		server.Serve()
		files.close()
		close(m.done)
	}()
	err = server.WaitMount()
	if err == nil {
		m.device, err = deviceOf(dir)
	}
	if err != nil {
		return nil, errors.Join(&fs.PathError{Op: "mount", Path: dir, Err: err}, m.Close())
	}
	return m, nil
}

// Check returns the real path of dir if [New] could mount there. Otherwise the error wraps
// [ErrNoFUSE], [ErrStale], ENOTEMPTY, EBUSY or what kept dir from being read.
func Check(dir string) (string, error) {
	if _, err := exec.LookPath(fusermount); err != nil {
		return "", fmt.Errorf("%w: %s was not found; install the package fuse3", ErrNoFUSE, fusermount)
	}
	if err := unix.Access(devFuse, unix.R_OK|unix.W_OK); err != nil {
		return "", fmt.Errorf("%w: %s: %w; a container needs that device and CAP_SYS_ADMIN", ErrNoFUSE, devFuse, err)
	}
	resolved, err := checkMountPoint(dir)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	if err != nil {
		return "", &fs.PathError{Op: "mount", Path: dir, Err: err}
	}
	return resolved, nil
}

func checkMountPoint(dir string) (string, error) {
	// Unlike stat and readdir, statfs is never answered from the kernel's cache.
	var volume unix.Statfs_t
	if err := unix.Statfs(dir, &volume); errors.Is(err, unix.ENOTCONN) {
		return "", fmt.Errorf("%w; run: %s -uz '%s'", ErrStale, fusermount, strings.ReplaceAll(dir, "'", `'\''`))
	} else if err != nil {
		return "", err
	}
	f, err := os.OpenFile(dir, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return "", err
	}
	defer f.Close()
	self, _ := deviceOf(dir)
	if parent, err := deviceOf(dir + "/.."); err == nil && self != parent && volume.Type == unix.FUSE_SUPER_MAGIC {
		return "", fmt.Errorf("already mounted: %w", unix.EBUSY)
	}
	if _, err := f.Readdirnames(1); err == nil {
		return "", unix.ENOTEMPTY
	} else if !errors.Is(err, io.EOF) {
		return "", err
	}
	return os.Readlink(fmt.Sprint("/proc/self/fd/", f.Fd()))
}

// Dir is the real path of the mount point.
func (m *Mount) Dir() string { return m.dir }

// Done is closed once the kernel has let go of the mount, whoever unmounted it.
func (m *Mount) Done() <-chan struct{} { return m.done }

// Refresh returns once programs will see every change that was made to the tree before the call.
// Without it they see each a moment later.
func (m *Mount) Refresh(ctx context.Context) error { return m.files.stale.wait(ctx) }

// Close unmounts. It does not flush or close the tree. If programs still use the mount, it is
// detached from the directory, and what they ask of it from then on fails with ENOTCONN.
// Closing twice is fine.
func (m *Mount) Close() error { return m.close() }

// unmount detaches the mount and does not wait for the kernel to let go, which a program that
// holds it can put off for ever.
func (m *Mount) unmount() error {
	defer m.files.close()
	select {
	case <-m.done: // its device number may be another's by now
		return nil
	default:
	}
	if device, err := deviceOf(m.dir); m.device != 0 && (errors.Is(err, unix.ENOENT) || err == nil && device != m.device) {
		m.takeBackPages()
		return nil // someone has unmounted it, and what is there now is not ours
	}
	if root, err := os.Open(m.dir); err == nil {
		_ = unix.Syncfs(int(root.Fd())) // sends dirty pages in bulk, but on FUSE does not wait for them
		root.Close()
	}
	m.takeBackPages()
	if out, err := exec.Command(fusermount, "-uz", "--", m.dir).CombinedOutput(); err != nil {
		return fmt.Errorf("unmount %s: %w: %s", m.dir, err, strings.TrimSpace(string(out)))
	}
	return nil
}

// takeBackPages returns once the tree has all that was written through mappings: the kernel
// writes a dirty page, and waits for that, before it drops it.
func (m *Mount) takeBackPages() {
	for _, ino := range m.files.withContent() {
		m.kernel.InodeNotify(ino, 0, 0) // a length of 0 is to the end
	}
}

func deviceOf(name string) (uint64, error) {
	var stat unix.Stat_t
	err := unix.Stat(name, &stat)
	return uint64(stat.Dev), err //nolint:unconvert // 32 bits on some processors
}
