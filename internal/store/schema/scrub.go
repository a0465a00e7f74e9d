package schema

import (
	"cmp"
	"maps"
	"slices"

	"github.com/vfsmirror/vfsmirror/internal/content"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// A Scrubber drops the parts of extents that no file and no snapshot uses. It overwrites them with
// zeros, which the codec shrinks 250-fold, so no reference and no manifest has to change.
type Scrubber struct {
	codec   Codec
	extents map[uint64]*liveParts
}

// liveParts are the parts of an extent that are in use.
type liveParts struct {
	size  int32
	whole bool
	parts map[part]bool
}

type part struct{ start, end int32 }

// Scrubber finds what a listing of the whole tree and the snapshots use. The store must be finished.
func (s *Store) Scrubber(tree []memvfs.Entry) (*Scrubber, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.readCatalog(); err != nil {
		return nil, err
	}
	scrubber := &Scrubber{codec: s.opts.Codec, extents: make(map[uint64]*liveParts)}
	scrubber.add(tree)
	for _, row := range s.catalog.snapshots {
		entries, err := s.readManifest(row)
		if err != nil {
			return nil, err
		}
		scrubber.add(entries)
	}
	return scrubber, nil
}

func (s *Scrubber) add(entries []memvfs.Entry) {
	for i := range entries {
		for p := range content.Rope(entries[i].Content).All() {
			live := s.extents[p.Block.ID()]
			if live == nil {
				live = &liveParts{size: p.Block.Size()}
				s.extents[p.Block.ID()] = live
			}
			live.add(part{p.Start, p.Start + p.Len})
		}
	}
}

func (l *liveParts) add(p part) {
	switch {
	case l.whole:
	case p == part{0, l.size}:
		l.whole, l.parts = true, nil
	case l.parts == nil:
		l.parts = map[part]bool{p: true}
	default:
		l.parts[p] = true
	}
}

// Scrub returns the value that a row of the Extents table should have in a copy of the store.
func (s *Scrubber) Scrub(key, value []byte) []byte {
	if len(key) != inodeKeySize {
		return value
	}
	live := s.extents[numberOf(key)]
	if live == nil || live.whole { // a manifest is used whole
		return value
	}
	body, intact := unseal(key, value)
	if !intact { // damage must still show in the copy
		return value
	}
	data, intact := decodeExtent(nil, body, int(live.size), s.codec)
	if !intact || len(data) != int(live.size) {
		return value
	}
	var at int32
	for _, p := range slices.SortedFunc(maps.Keys(live.parts), func(a, b part) int { return cmp.Compare(a.start, b.start) }) {
		clear(data[at:max(at, p.start)])
		at = max(at, p.end)
	}
	clear(data[at:])
	room := make([]byte, len(data)+extentOverhead)
	return seal(key, encodeExtent(room, data, s.codec))
}
