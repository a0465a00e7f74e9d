package schema

import (
	"cmp"
	"maps"
	"slices"

	"github.com/vfsmirror/vfsmirror/internal/content"
	"github.com/vfsmirror/vfsmirror/internal/store/layer"
)

// A Scrubber drops the parts of extents that no file and no snapshot uses. It overwrites them with
// zeros, which the codec shrinks 250-fold, so no reference has to change.
type Scrubber struct {
	codec   Codec
	extents map[uint64]*liveParts
	sent    layer.Layer // chunks stand for whole extents, so those stay whole
}

// liveParts are the parts of an extent that are in use.
type liveParts struct {
	size  int32
	whole bool
	parts map[part]bool
}

type part struct{ start, end int32 }

// Scrubber finds what the tree and the snapshots use. The store must be finished.
func (s *Store) Scrubber() (*Scrubber, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.readCatalog(); err != nil {
		return nil, err
	}
	sent, err := s.readSection(chunkRows)
	if err != nil {
		return nil, err
	}
	tree, err := s.readSection(treeRows)
	if err != nil {
		return nil, err
	}
	scrubber := &Scrubber{codec: s.opts.Codec, extents: make(map[uint64]*liveParts), sent: sent}
	pieces, err := s.piecesOf(tree)
	if err != nil {
		return nil, err
	}
	scrubber.add(pieces)
	for _, row := range s.catalog.snapshots {
		pieces, err := s.heldPieces(row)
		if err != nil {
			return nil, err
		}
		scrubber.add(pieces)
	}
	return scrubber, nil
}

// heldPieces returns the content that a snapshot's own body refers to.
func (s *Store) heldPieces(row *snapshot) (pieces []content.Piece, _ error) {
	if !row.hasManifest() {
		rows, err := s.readLayer(row)
		if err != nil {
			return nil, err
		}
		return s.piecesOf(rows)
	}
	entries, err := s.listSnapshot(row, nil)
	for i := range entries {
		pieces = slices.AppendSeq(pieces, content.Rope(entries[i].Content).All())
	}
	return pieces, err
}

func (s *Store) piecesOf(rows layer.Layer) (pieces []content.Piece, _ error) {
	for _, row := range rows {
		r, ok := refOf(row)
		if !ok {
			continue
		}
		piece, err := r.piece(s.keeper, 0)
		if err != nil {
			return nil, err
		}
		pieces = append(pieces, piece)
	}
	return pieces, nil
}

func (s *Scrubber) add(pieces []content.Piece) {
	for _, p := range pieces {
		live := s.extents[p.Block.ID()]
		if live == nil {
			live = &liveParts{size: p.Block.Size()}
			s.extents[p.Block.ID()] = live
		}
		live.add(part{p.Start, p.Start + p.Len})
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
	_, sent := s.sent.Get(layer.ChunkKey(numberOf(key)))
	if live == nil || live.whole || sent { // the body of a snapshot is used whole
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
