package memvfs

import (
	"context"

	"github.com/vfsmirror/vfsmirror/internal/content"
	hook "github.com/vfsmirror/vfsmirror/internal/plumbing/link"
)

// internals has the methods that only the project's own packages call. It implements
// plumbing.Tree, which documents them.
type internals struct{ *FS }

func init() {
	hook.Internals = func(fsys any) any { return internals{fsys.(*FS)} }
}

func (fsys internals) Back(source content.Source) *content.Keeper {
	t := fsys.tree
	t.keeper = content.NewKeeper(source, (*content.Cache)(t.cache))
	return t.keeper
}

func (fsys internals) Keeper() *content.Keeper { return fsys.tree.keeper }

func (fsys internals) Sink() VfsMutationSink { return fsys.tree.sink }

func (fsys internals) ListPinned(name string, depth int) (entries []Entry, unpin func(), err error) {
	pin := fsys.tree.keeper.Pin()
	entries, err = fsys.List(name, depth)
	if err != nil {
		pin.Release()
		return nil, nil, err
	}
	pin.Seal()
	return entries, pin.Release, nil
}

func (fsys internals) Exclusive(ctx context.Context) (view *FS, release func(), err error) {
	t := fsys.tree
	t.mu.Lock()
	for t.exclusive != nil {
		released := t.exclusive
		t.mu.Unlock()
		select {
		case <-released:
		case <-ctx.Done():
			return nil, nil, context.Cause(ctx)
		}
		t.mu.Lock()
	}
	defer t.mu.Unlock()
	view = new(*fsys.FS)
	view.exclusive = make(chan struct{})
	t.exclusive = view.exclusive
	return view, func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.exclusive = nil
		close(view.exclusive)
	}, nil
}
