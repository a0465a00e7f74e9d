package memvfs

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"
)

// A tracker moves a subscription to wherever its path leads, as symlinks on the way come, go and
// change. Sentinels are subscriptions to those symlinks. They only move the main one, so the
// handler has one queue and one order.
type tracker struct {
	main    *Subscription
	name    string
	handler func(root string, c Commit)
	root    string // where the path led as of the commit being delivered; the handler's own

	// Guarded by tree.mu.
	sentinels []*Subscription
	closed    bool
}

// rootNotice is the Origin, while it is queued, of the commit that starts a segment. It holds the root.
type rootNotice string

func (fsys internals) Track(handler func(root string, c Commit), opts SubscribeOptions) (*Subscription, error) {
	k := &tracker{name: opts.Path, handler: handler}
	k.main = fsys.newSubscription(k.deliver, &opts)
	k.main.tracker = k

	fsys.tree.mu.Lock()
	defer fsys.tree.mu.Unlock()
	if _, err := k.main.resolve(new(place), k.name); err != nil {
		return nil, err
	}
	k.main.pin = fsys.tree.keeper.PinQueue(k.main.opts.MaxBytes)
	k.startSegmentLocked(opts.Existing, false)
	return k.main, nil
}

func (k *tracker) closeLocked() {
	k.closed = true
	k.postLocked(nil)
}

func (k *tracker) deliver(c Commit) {
	if root, ok := c.Origin.(rootNotice); ok {
		k.root, c.Origin = string(root), nil
	} else if c.Overflow {
		k.update(k.restartLocked)
		return
	}
	for i := range c.Records {
		if r := &c.Records[i]; r.Kind == KindSymlink && Within(k.root, r.Path) {
			k.update(k.retraceLocked)
			break
		}
	}
	k.handler(k.root, c)
}

func (k *tracker) update(step func()) {
	t := k.main.fsys.tree
	t.mu.Lock()
	defer t.mu.Unlock()
	if !k.closed {
		step()
	}
}

// restartLocked replaces what was queued since an overflow with a new segment.
func (k *tracker) restartLocked() {
	s := k.main
	s.mu.Lock()
	s.overflowLocked()
	s.overflowed = false
	s.mu.Unlock()
	k.startSegmentLocked(s.opts.Existing, true)
}

func (k *tracker) retraceLocked() {
	if k.traceLocked(new(place)) != k.main.opts.Path {
		k.startSegmentLocked(true, false)
	}
}

func (k *tracker) startSegmentLocked(listed, overflow bool) {
	s, t := k.main, k.main.fsys.tree
	var p place
	t.subscribers.remove(s)
	s.opts.Path = k.traceLocked(&p)
	if s.opts.Path != "" {
		t.subscribers.add(s)
	}
	c := Commit{Seq: t.seq, Origin: rootNotice(s.opts.Path), Overflow: overflow}
	switch {
	case s.opts.Path == "" || p.node == nil:
	case listed:
		c.Records = s.existing(&p)
	default:
		c.Records = []Record{{Entry: p.entry(), Kind: kindOf(p.node.Mode), EntryChanged: true}}
	}
	s.enqueue(c)
}

// traceLocked resolves the path, and posts sentinels wherever else a change could alter the result.
func (k *tracker) traceLocked(p *place) (root string) {
	fsys := k.main.fsys
	root, err := fsys.resolveLoosely(p, k.name)
	turns := fsys.turns(k.name)
	if err != nil || slices.Contains(strings.Split(p.rest, "/"), "..") {
		root, turns[p.path()] = "", true
	}
	// A subscription already hears of the names above it.
	for _, below := range append(slices.Collect(maps.Keys(turns)), root) {
		for len(below) > 1 {
			below = path.Dir(below)
			delete(turns, below)
		}
	}
	k.postLocked(turns)
	return root
}

// turns returns the symlinks that name passes through, and the directories that it leaves by "..".
func (fsys *FS) turns(name string) map[string]bool {
	turns := make(map[string]bool)
	walker := FS{tree: fsys.tree, start: fsys.start, alias: fsys.alias}
	for hops := 0; name != "" && hops <= MaxSymlinkHops; {
		var p place
		step, rest, _ := strings.Cut(name, "/")
		if walker.find(&p, cmp.Or(step, "/"), asEntry) != nil {
			break
		}
		name = strings.TrimLeft(rest, "/")
		switch {
		case p.node.Target != "":
			turns[p.path()], name, walker.start = true, p.node.Target+"/"+name, p.dir
			hops++
		case p.node.dir == nil:
			return turns
		case step == "..":
			turns[p.dir.dir.path()] = true
			fallthrough
		default:
			walker.start = p.node
		}
	}
	return turns
}

// postLocked replaces the sentinels.
func (k *tracker) postLocked(paths map[string]bool) {
	t := k.main.fsys.tree
	for _, s := range k.sentinels {
		t.subscribers.remove(s)
	}
	k.sentinels = nil
	for at := range paths {
		s := (&FS{tree: t}).newSubscription(func(Commit) { k.update(k.retraceLocked) }, &SubscribeOptions{Path: at, Shallow: true, MaxCommits: 1})
		t.subscribers.add(s)
		k.sentinels = append(k.sentinels, s)
	}
}
