package fusefs

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"sync"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/vfsmirror/vfsmirror/internal/host/mountpoint"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// maxWrite is the most that the kernel puts in one request.
const maxWrite = 1 << 20

var (
	// ErrNoFUSE says that this machine or user cannot mount.
	ErrNoFUSE = mountpoint.ErrNoFUSE
	// ErrStale says that the directory still has a mount whose process is gone.
	ErrStale = mountpoint.ErrStale
)

// A Mount is a tree that is mounted.
type Mount struct {
	dir    string
	files  *fileSystem
	device uint64
	done   chan struct{}
	close  func() error
}

// New mounts fsys on the empty directory dir, for this user alone. A guarded view keeps its guard.
// An error wraps [ErrNoFUSE], [ErrStale], ENOTEMPTY, EBUSY or what kept dir from being read.
func New(fsys *memvfs.FS, dir string) (*Mount, error) {
	dir, err := mountpoint.Check(dir)
	if err != nil {
		return nil, err
	}
	files, err := newFileSystem(fsys)
	if err != nil {
		return nil, err
	}
	server, err := fuse.NewServer(files.notifier.replayer, dir, &fuse.MountOptions{
		FsName: "vfsmirror", Name: "vfsmirror",
		MaxWrite: maxWrite, MaxBackground: 64,
		EnableSymlinkCaching: true, ExplicitDataCacheControl: true,
		DisableXAttrs: true, DisableSplice: true,
		ExtraCapabilities: fuse.CAP_NO_OPENDIR_SUPPORT | fuse.CAP_HANDLE_KILLPRIV_V2,
	})
	if err != nil {
		files.close()
		return nil, fmt.Errorf("%w: %s could not mount %s: %s", ErrNoFUSE, mountpoint.Fusermount, dir, strings.TrimSpace(err.Error()))
	}
	m := &Mount{dir: dir, files: files, done: make(chan struct{})}
	m.close = sync.OnceValue(m.unmount)
	go func() {
		server.Serve()
		files.close()
		close(m.done)
	}()
	err = server.WaitMount()
	if err == nil {
		m.device, err = mountpoint.Device(dir)
	}
	if err != nil {
		return nil, errors.Join(&fs.PathError{Op: "mount", Path: dir, Err: err}, m.Close())
	}
	go files.notifier.run(dir, m.device)
	return m, nil
}

// Dir is the real path of the mount point.
func (m *Mount) Dir() string { return m.dir }

// Done is closed once the kernel has let go of the mount, whoever unmounted it.
func (m *Mount) Done() <-chan struct{} { return m.done }

// Refresh returns once programs will see every change that was made to the tree before the call.
// Without it they see each a moment later.
func (m *Mount) Refresh(ctx context.Context) error { return m.files.notifier.wait(ctx) }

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
	if device, err := mountpoint.Device(m.dir); m.device != 0 && (errors.Is(err, unix.ENOENT) || err == nil && device != m.device) {
		m.takeBackPages()
		return nil // someone has unmounted it, and what is there now is not ours
	}
	if root, err := os.Open(m.dir); err == nil {
		_ = unix.Syncfs(int(root.Fd())) // sends dirty pages in bulk, but on FUSE does not wait for them
		root.Close()
	}
	m.takeBackPages()
	return mountpoint.Detach(m.dir)
}

// takeBackPages returns once the tree has all that was written through mappings: the kernel
// writes a dirty page, and waits for that, before it drops it.
func (m *Mount) takeBackPages() {
	for _, ino := range m.files.withContent() {
		m.files.drop(ino, everything)
	}
}
