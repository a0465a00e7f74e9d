package schema

import (
	"context"
	"fmt"
	"slices"
	"syscall"

	"github.com/vfsmirror/vfsmirror/internal/content"
	"github.com/vfsmirror/vfsmirror/internal/store/layer"
)

// forkStep is how much content a fork writes in one transaction.
const forkStep = 8 << 20

// ForkInto makes fresh, a new store, a clone of the same template with the same changes: those of a
// snapshot, or with "" all that have been written. As after Adopt, fresh is closed next.
// progress is told how many names differ from the template's, and the bytes so far.
func (s *Store) ForkInto(ctx context.Context, fresh *Store, snapshot string, link Link, progress func(entries, bytes int64)) error {
	pin := s.keeper.Pin()
	defer pin.Release()
	rows, extents, err := s.changes(snapshot)
	if err != nil {
		return err
	}
	pin.Seal()
	if err := fresh.Adopt(rows, link); err != nil {
		return err
	}
	entries := int64(len(rows.Under([]byte{entryPrefix})))
	var copied int64
	progress(entries, copied)
	for len(extents) > 0 {
		err := fresh.update(Grow, func(tx *txn) error {
			tx.header.open = false
			count, bytes, err := s.copyExtents(ctx, fresh, tx, extents)
			extents, copied = extents[count:], copied+bytes
			return err
		})
		if err != nil {
			return err
		}
		progress(entries, copied)
	}
	return fresh.settleClosed()
}

// changes returns the store's own rows with a header, and the extents of its own that they need,
// which the open pins keep.
func (s *Store) changes(snapshot string) (rows layer.Layer, extents []uint64, err error) {
	if err := s.fetchBodies(toRead(snapshot)); err != nil {
		return nil, nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	h, rows, err := s.ownState(snapshot)
	if err != nil {
		return nil, nil, err
	}
	pieces, err := s.piecesOf(rows)
	if err != nil {
		return nil, nil, err
	}
	for _, p := range pieces {
		s.keeper.Lend(content.Rope{}.WithPiece(p))
		if id := p.Block.ID(); !s.template.hasExtent(id) {
			extents = append(extents, id)
		}
	}
	slices.Sort(extents)
	return layer.Merge(layer.Layer{h.sharedRow()}, rows), slices.Compact(extents), nil
}

func (s *Store) ownState(snapshot string) (h header, rows layer.Layer, err error) {
	if snapshot != "" {
		row, err := s.findSnapshot(snapshot)
		if err != nil {
			return h, nil, err
		}
		rows, err = s.ownRows(row)
		return header{nextIno: row.nextIno, nextExtent: s.nextExtent, roots: row.roots}, rows, err
	}
	if !s.writable && s.pending.ChangesTree() {
		return h, nil, fmt.Errorf("the store was not closed, so open it for writing first: %w", syscall.EROFS)
	}
	if err := s.foldJournal(); err != nil {
		return h, nil, err
	}
	rows, err = s.readSection(treeRows)
	return header{nextIno: s.header.nextIno, nextExtent: s.nextExtent, roots: s.header.roots}, rows, err
}

// copyExtents copies the first few extents to a transaction of fresh, and says how many and how large.
func (s *Store) copyExtents(ctx context.Context, fresh *Store, tx *txn, extents []uint64) (count int, bytes int64, err error) {
	var prints []printChange
	var data []byte
	for count < len(extents) && bytes < forkStep && ctx.Err() == nil {
		data, err = s.AppendBlock(data[:0], extents[count], content.BlockSize)
		if err != nil {
			return 0, 0, err
		}
		key := extentKey(extents[count])
		body := encodeExtent(make([]byte, len(data)+extentOverhead), data, fresh.opts.Codec)
		if err := tx.Put(Extents, key, seal(key, body)); err != nil {
			return 0, 0, err
		}
		prints = append(prints, printChange{extents[count], layer.FingerprintOf(data)})
		count++
		bytes += int64(len(data))
	}
	if err := ctx.Err(); err != nil {
		return 0, 0, err
	}
	return count, bytes, fresh.setPrints(tx, prints)
}
