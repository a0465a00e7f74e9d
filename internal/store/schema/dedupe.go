package schema

import (
	"bytes"
	"errors"
	"slices"

	"github.com/vfsmirror/vfsmirror/internal/content"
	"github.com/vfsmirror/vfsmirror/internal/store/layer"
	"github.com/vfsmirror/vfsmirror/sink"
)

// printsPerRow is how many extents one row has the fingerprints of. The rows are hints: a block is
// shared only once its bytes have been compared, so they have no sum, and a lost one costs only space.
const printsPerRow = 32

type printRow [printsPerRow]layer.Fingerprint

func printKey(extent uint64) []byte { return numberKey(printPrefix, extent/printsPerRow, 0) }

func decodePrints(body []byte) (row printRow) {
	d := decoder{rest: body}
	for i := range row {
		row[i] = layer.Fingerprint(d.uint())
	}
	return row
}

// A printChange gives an extent a fingerprint, or with 0 takes it away.
type printChange struct {
	extent uint64
	print  layer.Fingerprint
}

// setPrints writes changes, which are in the order of their extents.
func (s *Store) setPrints(tx *txn, changes []printChange) error {
	for len(changes) > 0 {
		page := changes[0].extent / printsPerRow
		key := printKey(changes[0].extent)
		body, err := readRow(tx, key)
		if err != nil && !errors.Is(err, sink.ErrDamaged) {
			return err
		}
		old := decodePrints(body)
		row := old
		for len(changes) > 0 && changes[0].extent/printsPerRow == page {
			row[changes[0].extent%printsPerRow] = changes[0].print
			changes = changes[1:]
		}
		if row == old {
			continue
		}
		tx.after = append(tx.after, func() { s.indexPrints(page, &old, &row) })
		if err := tx.putPrints(key, &row); err != nil {
			return err
		}
	}
	return nil
}

func (tx *txn) putPrints(key []byte, row *printRow) error {
	if *row == (printRow{}) {
		return tx.Delete(Notes, key)
	}
	var e encoder
	for _, print := range row {
		e.uint(uint64(print))
	}
	return tx.Put(Notes, key, seal(key, e))
}

// indexPrints brings the index in memory, if it has been read, from one state of a row to another.
func (s *Store) indexPrints(page uint64, old, row *printRow) {
	if s.prints == nil {
		return
	}
	for i, print := range row {
		extent := page*printsPerRow + uint64(i)
		if print != old[i] && s.prints[old[i]] == extent {
			delete(s.prints, old[i])
		}
		if print != old[i] && print != 0 {
			s.prints[print] = extent
		}
	}
}

// readPrints reads the index on first need. What cannot be read is left out.
func (s *Store) readPrints() {
	if s.prints != nil {
		return
	}
	s.prints = make(map[layer.Fingerprint]uint64)
	_ = s.kv.View(func(r Reader) error {
		return r.Scan(Notes, []byte{printPrefix}, func(key, value []byte) bool {
			body, intact := unseal(key, value)
			if intact && len(key) == inodeKeySize {
				row := decodePrints(body)
				s.indexPrints(numberOf(key), new(printRow), &row)
			}
			return true
		})
	})
}

// distinct are fresh blocks whose bytes are new to the store.
type distinct struct {
	blocks []*content.Block
	prints []layer.Fingerprint
	twins  []twin // the other fresh blocks that have those same bytes
}

type twin struct{ block, original *content.Block }

// deduplicate seals blocks, and makes each whose bytes the store or its template has a twin of that extent.
func (s *Store) deduplicate(blocks []*content.Block) (d distinct) {
	if len(blocks) == 0 {
		return d
	}
	s.readPrints()
	first := make(map[layer.Fingerprint]*content.Block, len(blocks))
	var buf []byte
	for _, block := range blocks {
		data := block.Seal()
		print := layer.FingerprintOf(data)
		if original := first[print]; original != nil && bytes.Equal(data, original.Resident()) {
			d.twins = append(d.twins, twin{block, original})
			continue
		}
		if extent := s.findExtent(print, data, &buf); extent != 0 {
			s.keeper.Stored(block, extent, true)
			continue
		}
		first[print] = block
		d.blocks, d.prints = append(d.blocks, block), append(d.prints, print)
	}
	return d
}

// findExtent returns an extent that is known to hold data, or 0. It reads what it returns, so that
// writing a damaged file again mends it.
func (s *Store) findExtent(print layer.Fingerprint, data []byte, buf *[]byte) uint64 {
	if extent := s.template.findExtent(print, data); extent != 0 {
		return extent
	}
	extent := s.prints[print]
	if extent == 0 || slices.Contains(s.garbage, extent) {
		return 0
	}
	stored, chunk, err := s.appendLocal((*buf)[:0], extent, len(data))
	switch {
	case err != nil:
		return 0
	case chunk != nil && s.remoteChunks().Holds(*chunk, data):
		return extent
	case chunk == nil && bytes.Equal(stored, data):
		*buf = stored
		return extent
	}
	return 0
}
