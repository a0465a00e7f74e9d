package reconcile

import (
	"slices"

	"github.com/vfsmirror/vfsmirror/internal/host/hostdir"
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

// filter returns the items that have not failed and pass a test.
func (p *pass) filter(test func(*item) bool) (items []*item) {
	for _, it := range p.items {
		if it.err == nil && test(it) {
			items = append(items, it)
		}
	}
	return items
}

// decide gives each item its action and the attributes that each side is to have.
func (p *pass) decide() {
	p.each(p.top, p.filter(func(*item) bool { return true }), p.compare)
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

// choose picks the action, after those of the item's children.
func (it *item) choose() {
	// A directory that the other side deleted counts as edited while anything in it stays.
	if it.treeIsDir() && !it.hostIsDir() {
		it.treeEdited = it.treeEdited || it.treeKeeps ||
			slices.ContainsFunc(it.children, func(child *item) bool { return child.tree != nil && !child.does(pull) })
	} else if it.hostIsDir() && !it.treeIsDir() {
		it.hostEdited = it.hostEdited || it.hostKeeps ||
			slices.ContainsFunc(it.children, func(child *item) bool { return child.host != nil && !child.does(push) })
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
		it.act = conflict
	}
}
