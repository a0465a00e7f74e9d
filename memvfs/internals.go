package memvfs

import (
	"context"
	"fmt"
	"math"

	"github.com/vfsmirror/vfsmirror/internal/content"
	hook "github.com/vfsmirror/vfsmirror/internal/plumbing/link"
)

// internals has the methods that only the project's own packages call. It implements
// plumbing.Tree, which documents them.
type internals struct{ *FS }

func init() {
	hook.Internals = func(fsys any) any { return internals{fsys.(*FS)} }
	hook.BuilderInternals = func(b any) any { return builderInternals{b.(*Builder)} }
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

func (fsys internals) SubscribeToOthers(handler func(Commit)) (*Subscription, error) {
	s := fsys.newSubscription(handler, &SubscribeOptions{MaxCommits: math.MaxInt, MaxBytes: math.MaxInt64})
	s.othersOnly = true
	return s.start()
}

func (fsys internals) Exclusive(ctx context.Context) (view *FS, release func(), err error) {
	return fsys.exclude(ctx, nil)
}

func (fsys internals) ExclusiveToOrigin() (release func()) {
	_, release, _ = fsys.exclude(context.Background(), fsys.origin) // fails only if the context ends
	return release
}

func (fsys internals) exclude(ctx context.Context, exemptOrigin any) (view *FS, release func(), err error) {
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
	t.exclusive, t.exemptOrigin = view.exclusive, exemptOrigin
	return view, func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.exclusive, t.exemptOrigin = nil, nil
		close(view.exclusive)
	}, nil
}

// builderInternals implements plumbing.Builder.
type builderInternals struct{ *Builder }

func (b builderInternals) Back(source content.Source, base *content.Keeper) *content.Keeper {
	t := b.fsys.tree
	t.keeper = content.NewKeeper(source, (*content.Cache)(t.cache), base)
	return t.keeper
}

func (b builderInternals) CheckNames(check func(name string) error) { b.fsys.tree.checkName = check }

func (b builderInternals) Inherit(from any)                  { b.inherit(from.(*template)) }
func (b builderInternals) Drop(ino uint64)                   { b.drop(ino) }
func (b builderInternals) Detach(parent uint64, name string) { b.detach(parent, name) }

func (b builderInternals) Template() any {
	t := b.fsys.tree
	from := &template{nodes: b.nodes, counters: counters{bytes: t.bytes}}
	for _, at := range b.grafted {
		root := t.dirAt(at)
		from.roots = append(from.roots, root)
		from.entries += root.dir.beneath.entries
	}
	return from
}

func (b builderInternals) Check() error {
	for _, n := range b.dropped {
		if n.names != nil || n.dir != nil && !n.dir.isEmpty() {
			return fmt.Errorf("inode %d is gone, but still has a name or entries", n.Ino)
		}
		b.nodes.Delete(n.Ino)
	}
	grafted := make(map[*node]bool)
	b.fsys.tree.top.eachDir(func(dir *node) { grafted[dir] = true })
	for _, n := range b.nodes.All {
		reached := n.dir != nil && grafted[n]
		for l := n.names; l != nil && !reached; l = l.next {
			reached = grafted[l.parent]
		}
		if !reached {
			return fmt.Errorf("inode %d has no name", n.Ino)
		}
	}
	return nil
}
