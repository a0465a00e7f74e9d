//go:build !js

package boltstore

import (
	"bytes"
	"slices"

	"github.com/vfsmirror/vfsmirror/internal/store/schema"
	"github.com/vfsmirror/vfsmirror/sink"
)

// maxFaults bounds what a damaged file can make a check collect.
const maxFaults = 100

// A checker proves what bbolt assumes: that each page has one use, that elements lie inside their
// page and in order, and that a branch's key is its child's first.
type checker struct {
	*pages
	// By page. They are apart so that neither a wrong freelist nor a wrong length hides a page from a salvage.
	used, free, entered []bool
	faults              []error
	leaf                func(id uint64, p page) // if not nil, is given each leaf that is reached
	table               schema.Table            // the one being checked

	unread    []bool // by page: it starts a leaf that is yet to be checked
	leafDepth int    // if not 0, the pages this deep are left unread
}

func newChecker(f *pages) *checker {
	count := min(f.pages, uint64(len(f.file))/pageSize)
	return &checker{pages: f, used: make([]bool, count), free: make([]bool, count), entered: make([]bool, count)}
}

func (c *checker) fault(err error) {
	if err != nil && len(c.faults) < maxFaults {
		c.faults = append(c.faults, err)
	}
}

func (c *checker) err() error {
	if len(c.faults) > 0 {
		return c.faults[0]
	}
	return nil
}

// checkTree checks all that loading the tree reads, and all that bbolt reads when it opens a file.
func (c *checker) checkTree() {
	if uint64(len(c.used)) < c.pages.pages {
		c.fault(sink.Damaged("it is cut short: it has %d of its %d bytes", len(c.file), c.pages.pages*pageSize))
	}
	c.try(c.freePages)
	if root, err := c.node(c.root, 0); err == nil {
		c.claim(c.root, c.trim(c.root, root))
		c.elements(c.root, root, keyRange{})
	}
	c.bucket(schema.Tree)
}

// checkRest follows checkTree. It touches a page or two for each extent.
func (c *checker) checkRest() {
	c.bucket(schema.Notes)
	c.bucket(schema.Extents)
	for id := 2; id < len(c.used) && len(c.faults) == 0; id++ {
		if !c.used[id] && !c.free[id] {
			c.fault(damagedPage(uint64(id), "is neither in use nor free"))
		}
	}
}

// checkForWriting runs a check until it has passed once. What it finds may be a passing read error.
func (db *database) checkForWriting(check func(*checker)) error {
	if db.checker == nil {
		return nil
	}
	c := *db.checker
	c.used, c.entered = slices.Clone(c.used), slices.Clone(c.entered)
	c.try(func() { check(&c) })
	if len(c.faults) > 0 {
		return c.err()
	}
	db.checker = nil
	if slices.Contains(c.unread, true) {
		db.leaves = &checker{used: c.used, free: c.free, unread: c.unread}
	}
	return nil
}

// try makes a page that the device cannot read one fault among others.
func (c *checker) try(check func()) {
	c.fault(guarded(func() error {
		check()
		return nil
	}))
}

func (c *checker) claim(id uint64, p page) bool {
	span := c.used[id:][:len(p)/pageSize]
	if c.entered[id] {
		c.fault(damagedPage(id, "has two uses"))
		return false
	}
	c.entered[id] = true
	overlaps := false
	for i := range span {
		overlaps, span[i] = overlaps || span[i], true
	}
	if overlaps {
		c.fault(damagedPage(id, "overlaps another"))
	}
	if slices.Contains(c.free[id:][:len(span)], true) {
		c.fault(damagedPage(id, "is in use, but listed as free"))
	}
	return true
}

// freeList returns the ids in the page that lists the free ones, and how many it says that there are.
func (p page) freeList() (ids []byte, count uint64) {
	ids, count = p[pageHeader:], uint64(p.count())
	if count == 0xFFFF { // too many for the header
		return ids[8:], native.Uint64(ids)
	}
	return ids, count
}

func (c *checker) freePages() {
	p, err := c.page(c.freelist)
	if err != nil || p.flags() != freelistFlag {
		c.fault(damagedPage(c.freelist, "is not the list of free pages"))
		return
	}
	ids, count := p.freeList()
	if count > uint64(len(ids)/8) {
		c.fault(damagedPage(c.freelist, "lists more free pages than it can hold"))
		return
	}
	// bbolt sizes the list before it takes the list's own pages off it.
	if needed := pageHeader + 8*(int(count)+1+len(p)/pageSize); len(p) > needed+pageSize {
		c.fault(damagedPage(c.freelist, "is longer than its contents"))
		p = p[:pageSize]
	}
	c.claim(c.freelist, p)
	for i := range count {
		switch id := native.Uint64(ids[i*8:]); {
		case id >= uint64(len(c.used)) && id < c.pages.pages: // cut off, which is already a fault
		case id < 2 || id >= c.pages.pages || c.used[id] || c.free[id]:
			c.fault(damagedPage(c.freelist, "lists a page as free that cannot be"))
		default:
			c.free[id] = true
		}
	}
}

func (c *checker) bucket(t schema.Table) {
	b := c.buckets[t]
	c.table = t
	if b.root != 0 {
		c.try(func() { c.subtree(b.root, keyRange{}, 0) })
	} else if p, err := c.top(b); err != nil {
		c.fault(err)
	} else {
		c.elements(c.root, p, keyRange{})
		c.reached(c.root, p)
	}
}

// subtree checks the pages under id.
func (c *checker) subtree(id uint64, keys keyRange, depth int) {
	if depth == c.leafDepth && depth > 0 {
		c.putOff(id)
		return
	}
	p, err := c.node(id, depth)
	c.fault(err)
	if err != nil {
		return
	}
	if !c.claim(id, c.trim(id, p)) {
		return
	}
	c.elements(id, p, keys)
	if p.flags() == leafFlag {
		c.reached(id, p)
		return
	}
	for i := range p.count() {
		c.try(func() { c.subtree(p.child(i), p.childKeys(i, keys.limit), depth+1) })
	}
}

// trim cuts off overflow pages that no element needs, so that a wrong count hides no neighbour.
func (c *checker) trim(id uint64, p page) page {
	end := pageHeader + p.count()*elementSize
	for i := range p.count() {
		key, value := p.element(i)
		end += len(key) + len(value)
	}
	if len(p)-end < pageSize {
		return p
	}
	c.fault(damagedPage(id, "is longer than its contents"))
	return p[:(end+pageSize-1)/pageSize*pageSize]
}

func (c *checker) elements(id uint64, p page, keys keyRange) {
	var previous []byte
	sound := keys.first == nil || p.count() > 0
	for i := 0; sound && i < p.count(); i++ {
		key, _ := p.element(i)
		sound = bytes.Compare(previous, key) < 0 && (i > 0 || keys.first == nil || bytes.Equal(key, keys.first))
		previous = key
	}
	if !sound || keys.limit != nil && bytes.Compare(previous, keys.limit) >= 0 {
		c.fault(damagedPage(id, "has keys out of place"))
	}
}

func (c *checker) reached(id uint64, leaf page) {
	for i := range leaf.count() {
		if leaf.isBucket(i) {
			c.fault(damagedPage(id, "has a value that claims to be a bucket"))
			break
		}
	}
	if c.leaf != nil {
		c.leaf(id, leaf)
	}
}
