package reconcile

import (
	"cmp"
	"slices"

	"github.com/vfsmirror/vfsmirror/internal/host/hostdir"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// each runs step for the items on several goroutines, and keeps its error in the item.
func (p *pass) each(top *hostdir.Dir, items []*item, step func(*hostdir.Cursor, *item) error) {
	_ = top.Each(len(items), func(c *hostdir.Cursor, i int) error {
		items[i].err = p.ctx.Err()
		if items[i].err == nil {
			items[i].err = step(c, items[i])
		}
		return nil
	})
}

// those returns the items that have not failed and pass a test.
func (p *pass) those(test func(*item) bool) (items []*item) {
	for _, it := range p.items {
		if it.err == nil && test(it) {
			items = append(items, it)
		}
	}
	return items
}

// decide gives each item its action and the attributes that each side is to have.
func (p *pass) decide() {
	p.each(p.top, p.those(func(*item) bool { return true }), p.compare)
	for _, it := range slices.Backward(p.items) {
		if it.err == nil {
			it.choose()
			p.mergeAttrs(it)
			p.holdBack(it)
		}
	}
	p.rememberRules()
	p.groupLinks()
}

// compare finds out which sides were edited, reading a file only if nothing else tells. Where
// both were edited to the same content, the action is keep.
func (p *pass) compare(c *hostdir.Cursor, it *item) (err error) {
	base := it.base
	if base != nil {
		it.sum = base.sum
	}
	var treeSum, hostSum *hostdir.Sum
	sumTree := func() hostdir.Sum {
		if treeSum == nil && err == nil {
			treeSum = new(hostdir.Sum)
			*treeSum, err = hostdir.SumOfEntry(it.tree)
		}
		return *cmp.Or(treeSum, new(hostdir.Sum))
	}
	sumHost := func() hostdir.Sum {
		if hostSum == nil && err == nil {
			var got hostdir.File
			got, err = p.readHost(c, it, 0, hostdir.Discard)
			hostSum, it.host = &got.Sum, &got.Stat
		}
		return *cmp.Or(hostSum, new(hostdir.Sum))
	}
	hostMayHave := func(size int64) bool { return it.host.Size == size || !it.host.Mode.IsRegular() }

	switch tree := it.tree; {
	case tree == nil || base == nil:
		it.treeEdited = tree != nil || base != nil
	case tree.Mode.Type() != base.tree.mode.Type() || tree.Size() != base.size:
		it.treeEdited = true
	case !tree.Mode.IsDir() && versionOf(tree) != base.version && !base.startsOf(tree):
		it.treeEdited = sumTree() != base.sum
	}
	switch host := it.host; {
	case host == nil || base == nil:
		it.hostEdited = host != nil || base != nil
	case host.Mode.Type() != base.tree.mode.Type() || !hostMayHave(base.size):
		it.hostEdited = true
	case !host.Mode.IsDir() && !base.matchesHost(host):
		it.hostEdited = sumHost() != base.sum || it.host.Size != base.size
	}
	if it.treeEdited && it.hostEdited && it.tree != nil && it.host != nil && it.tree.Mode.Type() == it.host.Mode.Type() &&
		!it.treeIsDir() && hostMayHave(it.tree.Size()) && sumTree() == sumHost() && it.host.Size == it.tree.Size() {
		it.act, it.sum = keep, sumTree()
	}
	it.treeGrew = it.treeEdited && !it.hostEdited && it.tree != nil && base != nil && base.grewInto(it.tree)
	if it.host != nil {
		it.stamp = stampAt(it.host, p.started)
	}
	return err
}

// startsOf reports whether n is known to start with the agreed content, as it shares its blocks.
func (r *record) startsOf(n *memvfs.Inode) bool {
	if !n.Mode.IsRegular() || r.content.Size() != r.size || n.Size() < r.size {
		return false
	}
	return slices.EqualFunc(slices.Collect(r.content.Pieces(0, r.size)), slices.Collect(n.Content.Pieces(0, r.size)),
		func(a, b memvfs.Piece) bool {
			return a.Off == b.Off && a.Block == b.Block && a.Start == b.Start && a.End() == min(b.End(), r.size)
		})
}

// grewInto reports whether n is the agreed file and a tail. If the agreed blocks are not known, as
// in the first pass, a long file is read to find out, which is cheaper than writing it again.
func (r *record) grewInto(n *memvfs.Inode) bool {
	switch {
	case r.size == 0 || n.Size() <= r.size || n.Ino != r.version.Ino:
		return false
	case r.content.Size() == r.size || r.size < longFile:
		return r.startsOf(n)
	}
	sum, err := hostdir.SumOf(n.Content.Resize(r.size), 0)
	return err == nil && sum == r.sum // if it is damaged, pushing it says so
}

// choose picks the action, after those of the item's kids.
func (it *item) choose() {
	// A directory that the other side deleted counts as edited while anything in it stays.
	if it.treeIsDir() && !it.hostIsDir() {
		it.treeEdited = it.treeEdited || it.treeKeeps ||
			slices.ContainsFunc(it.kids, func(kid *item) bool { return kid.tree != nil && !kid.does(pull) })
	} else if it.hostIsDir() && !it.treeIsDir() {
		it.hostEdited = it.hostEdited || it.hostKeeps ||
			slices.ContainsFunc(it.kids, func(kid *item) bool { return kid.host != nil && !kid.does(push) })
	}
	switch {
	case it.tree == nil && it.host == nil:
		it.act = forget
	case it.act == keep || it.treeIsDir() && it.hostIsDir() || !it.treeEdited && !it.hostEdited:
		it.act = keep
	case !it.hostEdited || it.treeEdited && it.host == nil:
		it.act = push
	case !it.treeEdited || it.tree == nil:
		it.act = pull
	default:
		it.act = clash
	}
}
