//go:build !js

package boltstore

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/fnv"
	"sort"

	"github.com/vfsmirror/vfsmirror/internal/store/schema"
	"github.com/vfsmirror/vfsmirror/sink"
)

// bbolt's file format, version 2. Numbers are in the machine's byte order.
//
//	page     id(8) flags(2) count(2) overflow(4), then count elements or ids
//	branch   key position(4) key size(4) child(8)
//	leaf     flags(4) key position(4) key size(4) value size(4); the value follows the key
//	bucket   root(8) sequence(8), then its one leaf if root is 0
//	meta     magic(4) version(4) page size(4) flags(4) root bucket(16) freelist(8) pages(8) txid(8) FNV-1a(8)
//
// Pages 0 and 1 are meta pages, written in turn. A position counts from its own element.
const (
	pageSize    = 4096
	pageHeader  = 16
	elementSize = 16
	bucketSize  = 16
	metaSize    = 64

	branchFlag   = 0x01
	leafFlag     = 0x02
	freelistFlag = 0x10
	bucketFlag   = 0x01 // of a leaf element

	boltMagic   = 0xED0CDAED
	boltVersion = 2
	maxDepth    = 32
)

var (
	native      = binary.NativeEndian
	bucketNames = [schema.Tables][]byte{[]byte("vfsmirror.tree"), []byte("vfsmirror.notes"), []byte("vfsmirror.extents")}
)

type meta struct{ root, freelist, pages, txid uint64 }

// readMeta returns the newest valid meta page, and how many of the two are valid.
func readMeta(file []byte) (newest meta, valid int, err error) {
	marked := false
	for at := pageHeader; at < 2*pageSize && at+metaSize <= len(file); at += pageSize {
		m := file[at : at+metaSize]
		marked = marked || native.Uint32(m) == boltMagic
		sum := fnv.New64a()
		_, _ = sum.Write(m[:metaSize-8])
		if native.Uint32(m) != boltMagic || sum.Sum64() != native.Uint64(m[metaSize-8:]) {
			continue
		}
		if native.Uint32(m[4:]) != boltVersion || native.Uint32(m[8:]) != pageSize {
			return meta{}, 0, errForeignDatabase
		}
		if txid := native.Uint64(m[48:]); valid == 0 || txid > newest.txid {
			newest = meta{root: native.Uint64(m[16:]), freelist: native.Uint64(m[32:]), pages: native.Uint64(m[40:]), txid: txid}
		}
		valid++
	}
	switch {
	case !marked && bytes.HasPrefix(file, []byte("vfsmirror log\n")):
		return meta{}, 0, fmt.Errorf("%w of this kind: it is part of a log of the npm package; name the first of its two files", sink.ErrNotStore)
	case !marked:
		return meta{}, 0, sink.ErrNotStore
	case valid == 0:
		return meta{}, 0, sink.Damaged("both of its meta pages fail their checksums")
	}
	return newest, valid, nil
}

var errForeignDatabase = fmt.Errorf("%w: it is a bbolt database of another program", sink.ErrNotStore)

// A page is its bytes, overflow included.
type page []byte

func (p page) flags() uint16 { return native.Uint16(p[8:]) }
func (p page) count() int    { return int(native.Uint16(p[10:])) }

func (p page) child(i int) uint64 { return native.Uint64(p[pageHeader+i*elementSize+8:]) }

func (p page) isBucket(i int) bool {
	return native.Uint32(p[pageHeader+i*elementSize:])&bucketFlag != 0
}

// element returns a nil key if the element reaches outside the page. A branch has no values.
func (p page) element(i int) (key, value []byte) {
	at := pageHeader + i*elementSize
	fields, valueSize := p[at:], uint64(0)
	if p.flags() == leafFlag {
		fields, valueSize = fields[4:], uint64(native.Uint32(fields[12:]))
	}
	start := uint64(at) + uint64(native.Uint32(fields))
	middle := start + uint64(native.Uint32(fields[4:]))
	if start == middle || middle+valueSize > uint64(len(p)) {
		return nil, nil
	}
	return p[start:middle:middle], p[middle : middle+valueSize : middle+valueSize]
}

// isNode reports whether p is a branch or a leaf with room for its elements.
func (p page) isNode() bool {
	return len(p) >= pageHeader && pageHeader+p.count()*elementSize <= len(p) &&
		(p.flags() == leafFlag || p.flags() == branchFlag && p.count() > 0)
}

// search returns the last element whose key is at most key, or else 0.
func (p page) search(key []byte) int { return p.lastBefore(key, 1) }

// searchBelow returns the last element whose key is less than key, or else 0.
func (p page) searchBelow(key []byte) int { return p.lastBefore(key, 0) }

func (p page) lastBefore(key []byte, order int) int {
	return max(0, sort.Search(p.count(), func(i int) bool {
		k, _ := p.element(i)
		return bytes.Compare(k, key) >= order
	})-1)
}

// A keyRange is the keys under a page: they start with first and stay below limit. Nil is no bound.
type keyRange struct{ first, limit []byte }

func (r *keyRange) has(key []byte) bool {
	return r != nil && bytes.Compare(r.first, key) <= 0 && (r.limit == nil || bytes.Compare(key, r.limit) < 0)
}

// childKeys is the range of a branch's child, given the branch's own limit.
func (p page) childKeys(i int, limit []byte) keyRange {
	first, _ := p.element(i)
	if i+1 < p.count() {
		limit, _ = p.element(i + 1)
	}
	return keyRange{first, limit}
}

type bucket struct {
	root     uint64
	sequence uint64
	inline   page // if root is 0
}

// pages reads one state of a bbolt file without trusting it. It implements schema.Reader.
type pages struct {
	file []byte
	meta
	buckets [schema.Tables]bucket
}

func damagedPage(id uint64, problem string) error { return sink.Damaged("page %d %s", id, problem) }

func (f *pages) page(id uint64) (page, error) {
	count := min(f.pages, uint64(len(f.file))/pageSize)
	if id < 2 || id >= count {
		return nil, damagedPage(id, "is outside the file")
	}
	p := f.file[id*pageSize:]
	span := 1 + uint64(native.Uint32(p[12:]))
	if native.Uint64(p) != id || span > count-id {
		return nil, damagedPage(id, "has a bad header")
	}
	return p[:span*pageSize], nil
}

func (f *pages) node(id uint64, depth int) (page, error) {
	p, err := f.page(id)
	if err == nil && (!p.isNode() || depth > maxDepth) {
		return nil, damagedPage(id, "is not part of a tree")
	}
	return p, err
}

// below returns a branch's child, whose keys should be in a range. If a disk has put an old branch in
// place of a leaf, it leads to free pages, which hold their rows only until the next write.
func (f *pages) below(id uint64, keys keyRange, depth int) (page, error) {
	p, err := f.node(id, depth)
	if err != nil || p.flags() == leafFlag {
		return p, err
	}
	first, _ := p.element(0)
	last, _ := p.element(p.count() - 1)
	if !bytes.Equal(first, keys.first) || !keys.has(last) {
		return nil, damagedPage(id, "has keys out of place")
	}
	return p, nil
}

func (f *pages) top(b bucket) (page, error) {
	if b.root != 0 {
		return f.node(b.root, 0)
	}
	if !b.inline.isNode() || b.inline.flags() != leafFlag {
		return nil, damagedPage(f.root, "holds a bad bucket")
	}
	return b.inline, nil
}

// readBuckets reads the root page, which holds our buckets and nothing else.
func (f *pages) readBuckets() error {
	root, err := f.node(f.root, 0)
	if err != nil {
		return err
	}
	found := 0
	for i := 0; i < root.count() && root.flags() == leafFlag; i++ {
		key, value := root.element(i)
		for t, name := range bucketNames {
			if bytes.Equal(key, name) && root.isBucket(i) && len(value) >= bucketSize {
				f.buckets[t] = bucket{root: native.Uint64(value), sequence: native.Uint64(value[8:]), inline: value[bucketSize:]}
				found |= 1 << t
			}
		}
	}
	switch {
	case found == 0 && !bytes.Contains(root, []byte("vfsmirror.")):
		return errForeignDatabase
	case found != 1<<schema.Tables-1 || root.count() != len(bucketNames):
		return damagedPage(f.root, "has lost a bucket")
	case f.buckets[schema.Tree].sequence != f.txid: // every transaction stamps it
		return damagedPage(f.root, "is from another transaction than the last")
	}
	return nil
}

// Get implements schema.Reader.
func (f *pages) Get(t schema.Table, key []byte) ([]byte, error) {
	p, err := f.top(f.buckets[t])
	var keys keyRange
	for depth := 1; err == nil && p.flags() == branchFlag; depth++ {
		i := p.search(key)
		keys = p.childKeys(i, keys.limit)
		p, err = f.below(p.child(i), keys, depth)
	}
	if err != nil || p.count() == 0 {
		return nil, err
	}
	if found, value := p.element(p.search(key)); bytes.Equal(found, key) {
		return value, nil
	}
	return nil, nil
}

// Size implements schema.Reader.
func (f *pages) Size(t schema.Table, key []byte) (int, error) { return length(f.Get(t, key)) }

func length(value []byte, err error) (int, error) { return len(value), err }

// Scan implements schema.Reader.
func (f *pages) Scan(t schema.Table, from []byte, visit func(key, value []byte) bool) error {
	top, err := f.top(f.buckets[t])
	if err != nil {
		return err
	}
	s := scan{pages: f, from: from, visit: visit, budget: f.pages}
	s.page(top, nil, 0)
	return s.err
}

type scan struct {
	*pages
	from   []byte
	visit  func(key, value []byte) bool
	budget uint64 // pages; a damaged tree can lead to one page many times
	err    error
}

func (s *scan) page(p page, limit []byte, depth int) (more bool) {
	s.budget--
	if s.budget == 0 {
		s.err = sink.Damaged("its pages form a loop")
		return false
	}
	for i := p.search(s.from); i < p.count(); i++ {
		if p.flags() == leafFlag {
			key, value := p.element(i)
			more = key != nil && bytes.Compare(key, s.from) < 0 || s.visit(key, value)
		} else {
			var child page
			keys := p.childKeys(i, limit)
			child, s.err = s.below(p.child(i), keys, depth+1)
			more = s.err == nil && s.page(child, keys.limit, depth+1)
		}
		if !more {
			return false
		}
	}
	return true
}
