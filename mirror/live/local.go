package live

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/chardev"
	"github.com/vfsmirror/vfsmirror/internal/content"
	"github.com/vfsmirror/vfsmirror/internal/fault"
	"github.com/vfsmirror/vfsmirror/internal/plumbing"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/mirror"
	"github.com/vfsmirror/vfsmirror/watch"
)

// local does the work of every session: a server only carries calls to it.
type local struct {
	m          *mirror.Mirror
	opts       Options
	durable    *memvfs.FS // the view that refuses changes which no store would keep, or which limits forbid
	limits     []Access
	durability durability
	background func(work func(context.Context)) // for [Call.Go]
}

// A durability is how far a change has come when it is answered.
type durability string

const (
	fully    durability = "" // on the device, and past the barrier
	onDevice durability = "device"
	inMemory durability = "memory"
)

// Local returns the session of a mirror that this process has open. Nil options are the defaults.
func Local(m *mirror.Mirror, opts *Options) Session {
	l := newLocal(m, opts)
	l.opts.StallLimit = 0
	return l
}

func newLocal(m *mirror.Mirror, opts *Options) *local {
	l := &local{m: m, durable: m.FS()}
	if opts != nil {
		l.opts = *opts
	}
	l.opts.Handlers = maps.Clone(l.opts.Handlers)
	l.opts.ReadOnly = l.opts.ReadOnly || m.ReadOnly()
	if roots := m.Roots(); !slices.Contains(roots, "/") {
		l.durable = m.FS().WithGuard(func(access memvfs.Access, name string) error {
			if access == memvfs.Read || plumbing.WithinAny(name, roots) {
				return nil
			}
			return fmt.Errorf("%w (%s)", ErrNotDurable, strings.Join(roots, ", "))
		})
	}
	return l
}

func (l *local) Info(context.Context) (Info, error) {
	status := l.m.Status()
	info := Info{
		Info: l.m.Info(), Usage: l.m.FS().Usage(), PendingBytes: status.PendingBytes, Lag: status.Lag, PushLag: status.PushLag,
		PID: os.Getpid(), ReadOnly: l.opts.ReadOnly, Workspace: l.workspace(), Handlers: slices.Sorted(maps.Keys(l.opts.Handlers)),
	}
	describe := error.Error
	if l.opts.Conceal != nil {
		info.Repo, describe = "", fault.Brief
	}
	if status.LastError != nil {
		info.LastError = describe(status.LastError)
	}
	if status.PushError != nil {
		info.PushError = describe(status.PushError)
	}
	return info, nil
}

func (l *local) List(ctx context.Context, name string, q Query) (*Listing, error) {
	listing, err := l.list(ctx, name, q)
	if err != nil {
		return nil, err
	}
	uncharge, err := l.charge(int64(len(listing.Entries)) * entryCost)
	if err != nil {
		listing.Close()
		return nil, err
	}
	release := listing.close
	listing.close = sync.OnceFunc(func() {
		release()
		uncharge()
	})
	return listing, nil
}

func (l *local) list(ctx context.Context, name string, q Query) (*Listing, error) {
	if q.At == "" {
		pin := plumbing.Of(l.m.FS()).Keeper().Pin()
		defer pin.Seal()
		return listHeld(l.m.FS(), name, q, pin.Release)
	}
	entries, release, err := l.m.ListSnapshot(ctx, q.At, name, q.Depth)
	if err != nil {
		return nil, err
	}
	if !q.Follow || entries[0].Target == "" {
		return &Listing{Entries: entries, close: release}, nil
	}
	release()
	snapshot, err := l.m.OpenSnapshot(ctx, q.At)
	if err != nil {
		return nil, err
	}
	return listHeld(snapshot.FS, name, q, func() { snapshot.Close() })
}

// listHeld lists a tree whose content is kept until release is called.
func listHeld(fsys *memvfs.FS, name string, q Query, release func()) (*Listing, error) {
	entries, err := fsys.List(name, q.Depth)
	if err == nil && q.Follow && entries[0].Target != "" {
		var e memvfs.Entry
		e, err = fsys.Lookup(name)
		if err == nil {
			entries, err = fsys.List(e.Path, q.Depth)
		}
	}
	if err != nil {
		release()
		return nil, err
	}
	return &Listing{Entries: entries, close: release}, nil
}

func (l *local) writable() error {
	if l.opts.ReadOnly {
		return fmt.Errorf("the session is served read-only: %w", syscall.EROFS)
	}
	return nil
}

// commit runs change, unless the session is read-only, and makes what it did durable.
func (l *local) commit(ctx context.Context, change func() error) error {
	if err := l.writable(); err != nil {
		return err
	}
	if err := change(); err != nil {
		return err
	}
	return l.flush(ctx)
}

// flush outlasts ctx: a change that was made should be answered for.
func (l *local) flush(ctx context.Context) error {
	if l.durability != inMemory {
		if err := l.m.FS().Flush(context.WithoutCancel(ctx)); err != nil {
			return fmt.Errorf("the change is not durable: %w", l.conceal(err))
		}
	}
	l.refresh(ctx)
	return l.passBarrier(ctx)
}

func (l *local) passBarrier(ctx context.Context) error {
	if l.opts.Barrier == nil || l.durability != fully {
		return nil
	}
	return l.opts.Barrier(context.WithoutCancel(ctx))
}

func (l *local) refresh(ctx context.Context) {
	if l.opts.Refresh == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	_ = l.opts.Refresh(ctx) // the change is made, and a mount shows it soon anyway
}

func (l *local) Edit(ctx context.Context, edits ...Edit) (refused []error, err error) {
	err = l.commit(ctx, func() error {
		for _, e := range edits {
			if err := e.apply(l.durable); err != nil {
				refused = append(refused, err)
			}
		}
		return nil
	})
	return refused, err
}

func (e Edit) apply(fsys *memvfs.FS) error {
	switch e.Op {
	case Mkdir:
		return fsys.Mkdir(e.Path, e.Mode)
	case MkdirAll:
		return fsys.MkdirAll(e.Path, e.Mode)
	case Remove:
		return fsys.Remove(e.Path)
	case RemoveAll:
		return fsys.RemoveAll(e.Path)
	case Rename:
		return fsys.Rename(e.Path, e.To)
	case Chmod:
		return fsys.Chmod(e.Path, e.Mode)
	case Unlink:
		return fsys.Unlink(e.Path)
	case Rmdir:
		return fsys.Rmdir(e.Path)
	case Symlink:
		return fsys.Symlink(e.To, e.Path)
	case Link:
		return fsys.Link(e.Path, e.To)
	case Truncate:
		return fsys.Truncate(e.Path, e.Size)
	case Chtimes:
		return fsys.Chtimes(e.Path, e.Mtime, e.Mtime)
	case Lchtimes:
		return fsys.Lchtimes(e.Path, e.Mtime, e.Mtime)
	case Copy, CopyNew:
		return copyFile(fsys, e.Path, e.To, e.Op == CopyNew)
	}
	return fmt.Errorf("unknown edit %d: %w", e.Op, syscall.EINVAL)
}

func (l *local) Apply(ctx context.Context, root string, read ChangeReader) error {
	memory := &growingCharge{session: l}
	defer memory.end()
	return l.commit(ctx, func() error { return l.input().Apply(ctx, root, memory.over(read)) })
}

func (l *local) Watch(ctx context.Context, name string, opts *watch.Options) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		for e, err := range watch.Events(ctx, l.m.FS(), name, opts) {
			if !yield(newEvent(e), err) {
				return
			}
		}
	}
}

func (l *local) Follow(ctx context.Context, name string, from watch.Position) iter.Seq2[Chunk, error] {
	return func(yield func(Chunk, error) bool) {
		buf := make([]byte, content.BlockSize)
		for whole, err := range watch.Follow(ctx, l.m.FS(), name, from) {
			if err != nil {
				yield(Chunk{}, err)
				return
			}
			part := Chunk{Restarted: whole.Restarted, End: whole.End}
			for part.End.Offset -= whole.Data.Size(); part.Restarted || part.End.Offset < whole.End.Offset; part.Restarted = false {
				part.Data = buf[:min(int64(len(buf)), whole.End.Offset-part.End.Offset)]
				part.End.Offset += int64(len(part.Data))
				if _, err := io.ReadFull(whole.Data, part.Data); err != nil {
					yield(Chunk{}, &fs.PathError{Op: "read", Path: name, Err: err})
					return
				}
				if !yield(part, nil) {
					return
				}
			}
		}
	}
}

func (l *local) Run(ctx context.Context, name string, args []string, stdio Stdio) (int, error) {
	return l.run(ctx, name, &Call{Stdio: stdio.filled(), Args: args})
}

func (l *local) run(ctx context.Context, name string, call *Call) (int, error) {
	handler := l.opts.Handlers[name]
	if name == forkHandler {
		handler = forkShared
	}
	if handler == nil {
		return 0, fmt.Errorf("%s: %w", name, ErrNoHandler)
	}
	call.FS, call.Mirror, call.ReadOnly = l.m.FS(), l.m, l.opts.ReadOnly
	call.Workspace, call.limits, call.Go = l.workspace(), l.limits, l.background
	for _, limit := range l.limits {
		call.FS = call.FS.WithGuard(limit.guard)
	}
	if call.ReadOnly {
		call.FS = call.FS.WithGuard(func(access memvfs.Access, _ string) error {
			if access == memvfs.Write {
				return syscall.EROFS
			}
			return nil
		})
		return handler(ctx, call)
	}
	status, err := handler(ctx, call)
	if err := l.flush(ctx); err != nil {
		return status, err
	}
	return status, err
}

func (s Stdio) filled() Stdio {
	if s.Stdin == nil {
		s.Stdin = chardev.Null{}
	}
	if s.Stdout == nil {
		s.Stdout = io.Discard
	}
	if s.Stderr == nil {
		s.Stderr = io.Discard
	}
	return s
}
