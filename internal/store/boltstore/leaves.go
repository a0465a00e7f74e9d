//go:build !js

package boltstore

import (
	"slices"

	"github.com/vfsmirror/vfsmirror/internal/store/schema"
)

// The leaves that hold content are nearly all of a file, and to check them before the first write
// would read it whole. So each is checked only when a transaction comes near it.

// checkOutline is checkRest without those leaves. It proves that bbolt will overwrite none of them.
func (c *checker) checkOutline() {
	c.unread = make([]bool, len(c.used))
	c.bucket(schema.Notes)
	stopReadAhead(c.file) // the branches lie far apart
	c.leafDepth = c.depthOf(schema.Extents)
	c.bucket(schema.Extents)
	// A leaf ends before the next page that has a use. Only its header can say so of a free page.
	for id, leaf := 2, 0; id < len(c.used); id++ {
		if c.free[id] && leaf != 0 {
			if p, err := c.node(uint64(leaf), 0); err != nil {
				c.fault(err)
			} else if leaf+len(p)/pageSize > id {
				c.fault(damagedPage(uint64(leaf), "is in use, but listed as free"))
			}
		}
		if c.unread[id] {
			leaf = id
		} else if c.used[id] || c.free[id] {
			leaf = 0
		}
	}
}

// depthOf is the number of branches above each of a table's leaves.
func (c *checker) depthOf(t schema.Table) (depth int) {
	p, err := c.top(c.buckets[t])
	for ; err == nil && p.flags() == branchFlag; depth++ {
		p, err = c.node(p.child(p.count()-1), depth+1) // where the next extent goes
	}
	c.fault(err)
	return depth
}

// putOff takes the place of checking a leaf.
func (c *checker) putOff(id uint64) {
	if id < 2 || id >= uint64(len(c.used)) || c.used[id] || c.free[id] {
		c.fault(damagedPage(id, "cannot be a leaf"))
	} else {
		c.used[id], c.unread[id] = true, true
	}
}

// checkAround checks, in the file as it is now, the leaves that bbolt may rewrite to put or delete
// an extent: its own, and those on either side, which it merges with one that gets too small.
// A leaf that is still unread has therefore never moved.
func (c *checker) checkAround(now *pages, key []byte) (*keyRange, error) {
	own, err := c.checkLeaf(now, func(p page) int { return p.search(key) })
	if err == nil && own.first != nil {
		_, err = c.checkLeaf(now, func(p page) int { return p.searchBelow(own.first) })
	}
	if err == nil && own.limit != nil {
		_, err = c.checkLeaf(now, func(p page) int { return p.search(own.limit) })
	}
	return &own, err
}

// checkLeaf follows the elements that choose picks down to a leaf, and checks it if it is unread.
func (c *checker) checkLeaf(now *pages, choose func(branch page) int) (keys keyRange, _ error) {
	id := now.buckets[schema.Extents].root
	for depth := 0; id != 0; depth++ {
		p, err := now.node(id, depth)
		switch {
		case err != nil:
			return keys, err
		case id < uint64(len(c.unread)) && c.unread[id]:
			return keys, c.checkUnread(id, p, keys)
		case p.flags() == leafFlag:
			return keys, nil
		}
		i := choose(p)
		keys, id = p.childKeys(i, keys.limit), p.child(i)
	}
	return keys, nil
}

func (c *checker) checkUnread(id uint64, p page, keys keyRange) error {
	c.faults = nil // an earlier one may have been a passing read error
	end := id + uint64(len(p)/pageSize)
	if p.flags() != leafFlag || end > uint64(len(c.used)) || slices.Contains(c.used[id+1:end], true) || slices.Contains(c.free[id+1:end], true) {
		return damagedPage(id, "overlaps another, or is no leaf")
	}
	c.trim(id, p)
	c.elements(id, p, keys)
	c.reached(id, p)
	c.unread[id] = len(c.faults) > 0
	return c.err()
}
