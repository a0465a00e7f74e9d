package native

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"

	"github.com/vfsmirror/vfsmirror/memvfs"
)

// A Mount is a tree that is mounted on the host, such as a *fusefs.Mount.
type Mount interface {
	// Dir is the real path of the mount point.
	Dir() string
	// Refresh returns once programs will see every change that was made before the call.
	Refresh(ctx context.Context) error
}

// Options configure a [Runner].
type Options struct {
	// Store is the path of the session's store. Programs never see the directory that it is in.
	// Their HOME lies beside it and lasts as long as it does. Without a store, HOME lasts until Close.
	Store string
	// Mount is a mount to run programs on, in place of a private one. Close leaves it mounted.
	Mount Mount
}

// A Runner starts programs on one tree. It is safe for concurrent use.
type Runner struct {
	fsys    *memvfs.FS
	opts    Options
	closed  context.Context
	close   context.CancelCauseFunc
	running sync.WaitGroup

	mu      sync.Mutex
	private *privateDir // nil until it is needed
	mount   Mount       // likewise
}

var errClosed = fmt.Errorf("the runner is closed: %w", fs.ErrClosed)

// New returns a runner for fsys, which it mounts on first use. A guarded view keeps its guard. With
// [Options.Mount], fsys is not used and may be nil. Nil options are the defaults.
func New(fsys *memvfs.FS, opts *Options) *Runner {
	r := &Runner{fsys: fsys}
	if opts != nil {
		r.opts, r.mount = *opts, opts.Mount
	}
	r.closed, r.close = context.WithCancelCause(context.Background())
	return r
}

// Dir returns the directory of the host on which the tree is mounted, once programs will see every
// change that was made before the call.
func (r *Runner) Dir(ctx context.Context) (string, error) {
	mount := r.opts.Mount
	if mount == nil {
		err := r.withPrivate(func(private *privateDir) (err error) {
			mount, err = private.mounted(r.fsys)
			r.mount = mount
			return err
		})
		if err != nil {
			return "", err
		}
	}
	return mount.Dir(), mount.Refresh(ctx)
}

// Refresh returns once the programs that run will see every change that was made before the call.
// Without it they see each a moment later.
func (r *Runner) Refresh(ctx context.Context) error {
	r.mu.Lock()
	mount := r.mount
	r.mu.Unlock()
	if mount == nil {
		return nil
	}
	return mount.Refresh(ctx)
}

// withPrivate calls use under the lock, with a directory that lasts until Close.
func (r *Runner) withPrivate(use func(*privateDir) error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed.Err() != nil {
		return errClosed
	}
	if r.private == nil {
		private, err := newPrivateDir()
		if err != nil {
			return err
		}
		r.private = private
	}
	return use(r.private)
}

// admit counts one more program, for Close to wait for.
func (r *Runner) admit() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed.Err() != nil {
		return errClosed
	}
	r.running.Add(1)
	return nil
}

// Close kills the programs that still run, and unmounts. It does not flush or close the tree.
// Closing twice is fine.
func (r *Runner) Close() error {
	r.mu.Lock()
	r.close(errClosed)
	private := r.private
	r.private = nil
	r.mu.Unlock()
	r.running.Wait()
	if private == nil {
		return nil
	}
	return private.remove()
}

// ErrUnavailable is wrapped by the error of a program that this machine cannot seal. Nothing is
// ever run with less.
var ErrUnavailable = errors.New("native programs cannot run here")
