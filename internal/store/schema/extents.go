package schema

import (
	"bytes"
	"errors"
	"math"
	"slices"
	"syscall"

	"github.com/vfsmirror/vfsmirror/internal/content"
	"github.com/vfsmirror/vfsmirror/internal/store/layer"
	"github.com/vfsmirror/vfsmirror/sink"
)

// Deleting an extent rewrites its neighbours, so a transaction takes only so many separate runs of ids.
const (
	deleteRuns   = 64
	maxDeletions = 1 << 14
)

// AppendBlock implements [content.Source].
func (s *Store) AppendBlock(dst []byte, id uint64, size int) ([]byte, error) {
	if s.template.hasExtent(id) {
		return s.template.AppendBlock(dst, id, size)
	}
	var tried []byte
	var failure error
	for { // a push may move a chunk while it is being fetched
		data, chunk, err := s.appendLocal(dst, id, size)
		if err != nil || chunk == nil {
			return data, err
		}
		if failure != nil && bytes.Equal(chunk.Place, tried) {
			return nil, failure
		}
		tried = chunk.Place
		data, failure = s.remoteChunks().AppendChunk(dst, *chunk)
		if failure == nil {
			return data, nil
		}
	}
}

// appendLocal appends an extent to dst, or returns its chunk if only the repository has it.
func (s *Store) appendLocal(dst []byte, id uint64, size int) (_ []byte, chunk *layer.Chunk, _ error) {
	err := s.kv.View(func(r Reader) error {
		key := extentKey(id)
		value, err := r.Get(Extents, key)
		if err != nil {
			return err
		}
		if value == nil {
			chunk, err = readChunk(r, id)
			return err
		}
		body, intact := unseal(key, value)
		if !intact {
			return sink.Damaged("extent %d fails its checksum", id)
		}
		dst, intact = decodeExtent(dst, body, size, s.opts.Codec)
		if !intact {
			return sink.Damaged("extent %d cannot be decoded", id)
		}
		return nil
	})
	return dst, chunk, err
}

func readChunk(r Reader, id uint64) (*layer.Chunk, error) {
	body, err := readRow(r, layer.ChunkKey(id))
	if err != nil {
		return nil, err
	}
	if body == nil {
		return nil, sink.Damaged("extent %d is missing", id)
	}
	return new(layer.DecodeChunk(bytes.Clone(body))), nil
}

// freshBlocks collects the blocks that are not stored yet, once each and in order.
type freshBlocks struct {
	blocks []*content.Block
	seen   map[*content.Block]bool
	bytes  int
}

func (f *freshBlocks) add(p content.Piece) {
	if p.Block.ID() != 0 || f.seen[p.Block] {
		return
	}
	if f.seen == nil {
		f.seen = make(map[*content.Block]bool)
	}
	f.seen[p.Block] = true
	f.blocks = append(f.blocks, p.Block)
	f.bytes += int(p.Len)
}

// reclaim deletes the extents that the keeper gives up, now that the store has been given all
// commits up to seq.
func (s *Store) reclaim(seq uint64) error {
	if s.mustSweep {
		if err := s.sweep(); err != nil {
			return err
		}
	}
	if s.keeper.HasGarbage() {
		if err := s.readCatalog(); err != nil { // which tells the keeper what the snapshots hold
			return err
		}
		// The journal's batch is folded alone if the next one never is.
		unfolded := make(map[*content.Block]bool)
		plan(&s.pending.Batch).eachPiece(func(p content.Piece) { unfolded[p.Block] = true })
		s.garbage = append(s.garbage, s.keeper.Collect(seq, unfolded)...)
	}
	return s.deleteGarbage()
}

// sweep finds the extents that were staged or dropped just before a crash.
func (s *Store) sweep() error {
	if err := s.readCatalog(); err != nil {
		return err
	}
	orphans, err := s.orphans()
	if err != nil {
		return err
	}
	chunks, err := s.readSection(chunkRows)
	if err != nil {
		return err
	}
	known := s.keeper.Known()
	for extent := range chunks.Chunks() {
		if !known.Has(extent) {
			orphans = append(orphans, extent)
		}
	}
	s.garbage = append(s.garbage, orphans...)
	s.mustSweep = false
	return nil
}

// orphans returns the extents that neither the tree nor a snapshot knows of. It looks only between
// the known ids, as a scan of all would read most of the store.
func (s *Store) orphans() (orphans []uint64, err error) {
	known := append(s.keeper.Known(), content.IDRun{First: math.MaxUint64, End: math.MaxUint64})
	err = s.kv.View(func(r Reader) error {
		var from uint64
		for _, next := range known {
			err := r.Scan(Extents, extentKey(from), func(key, _ []byte) bool {
				if len(key) != inodeKeySize {
					return true
				}
				id := numberOf(key)
				if from <= id && id < next.First { // damage can put a key out of order
					orphans = append(orphans, id)
				}
				return id < next.First
			})
			if err != nil {
				return err
			}
			from = next.End
		}
		return nil
	})
	return orphans, err
}

func (s *Store) deleteGarbage() error {
	slices.Sort(s.garbage)
	s.garbage = slices.Compact(s.garbage)
	maxRuns := deleteRuns
	for len(s.garbage) > 0 {
		step := leadingRuns(s.garbage, maxRuns)
		err := s.update(Free, func(tx *txn) error { return s.deleteExtents(tx, step) })
		switch {
		case err == nil:
			s.garbage = s.garbage[len(step):]
		case errors.Is(err, syscall.ENOSPC) && maxRuns > 1: // a smaller step may fit, and makes room for the next
			maxRuns /= 8
		default:
			return err
		}
	}
	s.garbage = nil
	return nil
}

// deleteExtents deletes extents, which are in order, with their fingerprints and their chunks.
func (s *Store) deleteExtents(tx *txn, extents []uint64) error {
	prints := make([]printChange, len(extents))
	for i, id := range extents {
		prints[i].extent = id
		if err := tx.Delete(Extents, extentKey(id)); err != nil {
			return err
		}
		if tx.header.sentIno == 0 {
			continue
		}
		if err := tx.replace(layer.ChunkKey(id), nil); err != nil {
			return err
		}
	}
	return s.setPrints(tx, prints)
}

// leadingRuns returns as many of the sorted ids as one transaction deletes.
func leadingRuns(ids []uint64, maxRuns int) []uint64 {
	ids = ids[:min(len(ids), maxDeletions)]
	runs := 1
	for i := 1; i < len(ids); i++ {
		if ids[i] > ids[i-1]+1 {
			runs++
		}
		if runs > maxRuns {
			return ids[:i]
		}
	}
	return ids
}
