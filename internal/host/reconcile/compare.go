package reconcile

import (
	"slices"

	"github.com/vfsmirror/vfsmirror/internal/content"
	"github.com/vfsmirror/vfsmirror/internal/host/hostdir"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// compare finds out which sides were edited, reading a file only if nothing else tells. Where
// both were edited to the same content, the action is keep.
func (p *pass) compare(cursor *hostdir.Cursor, it *item) error {
	c := comparison{pass: p, cursor: cursor, item: it}
	if it.base != nil {
		it.sum = it.base.sum
	}
	it.treeEdited = c.treeWasEdited()
	it.hostEdited = c.hostWasEdited()
	if it.treeEdited && it.hostEdited && c.sidesAreEqual() {
		it.act, it.sum = keep, c.treeSum()
	}
	it.treeGrew = it.treeEdited && !it.hostEdited && it.tree != nil && it.base != nil && it.base.grewInto(it.tree)
	if it.host != nil {
		it.stamp = stampAt(it.host, p.started)
	}
	return c.err
}

// A comparison reads each side of one item at most once. After an error, its answers mean nothing.
type comparison struct {
	pass   *pass
	cursor *hostdir.Cursor
	item   *item

	tree, host         hostdir.Sum
	treeRead, hostRead bool
	err                error
}

func (c *comparison) treeSum() hostdir.Sum {
	if !c.treeRead && c.err == nil {
		c.treeRead = true
		c.tree, c.err = hostdir.SumOfEntry(c.item.tree)
	}
	return c.tree
}

// hostSum also brings the item's description of the host's entry up to date.
func (c *comparison) hostSum() hostdir.Sum {
	if !c.hostRead && c.err == nil {
		c.hostRead = true
		got, err := c.pass.readHost(c.cursor, c.item, 0, hostdir.Discard)
		c.host, c.item.host, c.err = got.Sum, &got.Stat, err
	}
	return c.host
}

func (c *comparison) treeWasEdited() bool {
	tree, base := c.item.tree, c.item.base
	switch {
	case tree == nil || base == nil:
		return tree != nil || base != nil
	case base.version == noVersion || tree.Mode.Type() != base.tree.mode.Type() || tree.Size() != base.size:
		return true
	case tree.Mode.IsDir() || versionOf(tree) == base.version || base.isPrefixOf(tree):
		return false
	}
	return c.treeSum() != base.sum
}

func (c *comparison) hostWasEdited() bool {
	host, base := c.item.host, c.item.base
	switch {
	case host == nil || base == nil:
		return host != nil || base != nil
	case host.Mode.Type() != base.tree.mode.Type():
		return true
	case host.Mode.IsDir() || base.matchesHost(host):
		return false
	}
	return !c.hostHas(base.size, func() hostdir.Sum { return base.sum })
}

func (c *comparison) sidesAreEqual() bool {
	it := c.item
	if it.tree == nil || it.host == nil || it.treeIsDir() || it.tree.Mode.Type() != it.host.Mode.Type() {
		return false
	}
	return c.hostHas(it.tree.Size(), c.treeSum)
}

// hostHas reports whether the host's file or symlink has a content. Not every host tells a symlink's size.
func (c *comparison) hostHas(size int64, sum func() hostdir.Sum) bool {
	if c.item.host.Mode.IsRegular() && c.item.host.Size != size {
		return false
	}
	found := c.hostSum()
	return c.item.host.Size == size && found == sum()
}

// isPrefixOf reports whether n is known to start with the agreed content, as it shares its blocks.
func (r *record) isPrefixOf(n *memvfs.Inode) bool {
	if !n.Mode.IsRegular() || r.content.Size() != r.size || n.Size() < r.size {
		return false
	}
	agreed := slices.Collect(content.Rope(r.content).Pieces(0, r.size))
	now := slices.Collect(content.Rope(n.Content).Pieces(0, r.size))
	return slices.EqualFunc(agreed, now, func(a, b content.Piece) bool {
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
		return r.isPrefixOf(n)
	}
	sum, err := hostdir.SumOf(n.Content.Resize(r.size), 0)
	return err == nil && sum == r.sum // if it is damaged, pushing it says so
}
