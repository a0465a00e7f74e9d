package schema

import (
	"bytes"
	"fmt"
	"slices"
	"syscall"

	"github.com/vfsmirror/vfsmirror/internal/store/layer"
	"github.com/vfsmirror/vfsmirror/sink"
)

// hashSize is how much of a chunk's place is its hash.
const hashSize = 32

// Adopt makes the store hold exactly rows, which came from a repository, in one step. It keeps the
// extents that the rows have the same chunks for. It takes the place of Load, on a store that is new
// or was closed; Close comes next.
func (s *Store) Adopt(rows layer.Layer, link Link) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.loaded || s.opts.ReadOnly {
		return syscall.EROFS
	}
	a := adoption{rows: rows.Present(), link: link}
	var err error
	a.header, err = sharedHeader(a.rows)
	if err != nil {
		return err
	}
	err = s.kv.View(func(r Reader) (err error) {
		s.header, err = readHeader(r)
		if err != nil {
			return err
		}
		return a.findOld(r)
	})
	if err != nil {
		return err
	}
	if s.header.open {
		return fmt.Errorf("the store was not closed: %w", syscall.EBUSY)
	}
	s.nextExtent = a.header.nextExtent
	if err := s.update(Grow, func(tx *txn) error { return a.write(s, tx) }); err != nil {
		return err
	}
	return s.settleClosed()
}

// settleClosed writes the header again, for a KV that falls back on its last state but one.
func (s *Store) settleClosed() error {
	return s.update(Free, func(tx *txn) error {
		tx.header.open = false
		return nil
	})
}

type adoption struct {
	header header
	rows   layer.Layer
	link   Link
	old    [][]byte // the keys to delete
}

func (a *adoption) findOld(r Reader) error {
	chunks, err := readSection(r, chunkRows)
	if err != nil {
		return err
	}
	for table := range Tables {
		err := r.Scan(table, nil, func(key, _ []byte) bool {
			kept := table == Extents && len(key) == inodeKeySize && sameChunk(chunks, a.rows, numberOf(key))
			if !kept && !bytes.Equal(key, headerKey) {
				a.old = append(a.old, bytes.Clone(key))
			}
			return true
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// sameChunk reports whether an extent has the same hash in two layers.
func sameChunk(a, b layer.Layer, extent uint64) bool {
	hash := func(rows layer.Layer) []byte {
		value, _ := rows.Get(layer.ChunkKey(extent))
		place := layer.DecodeChunk(value).Place
		return place[:min(len(place), hashSize)]
	}
	return len(hash(a)) == hashSize && bytes.Equal(hash(a), hash(b))
}

func (a *adoption) write(s *Store, tx *txn) error {
	h := &tx.header
	*h = header{
		format: Format, id: h.id, serial: h.serial, generation: h.generation + 1, link: a.link,
		nextIno: a.header.nextIno, snapshotIno: a.header.snapshotIno, roots: a.header.roots,
	}
	if a.link.Replica != "" {
		h.sentIno = h.nextIno
	}
	for _, key := range slices.Backward(a.old) {
		if err := tx.Delete(TableOf(key), key); err != nil {
			return err
		}
	}
	needed, err := extentsNamed(a.rows, a.header.nextExtent)
	if err != nil {
		return err
	}
	var prints []printChange
	var unused []uint64
	for extent, chunk := range a.rows.Chunks() {
		if needed.Has(extent) {
			prints = append(prints, printChange{extent, chunk.Fingerprint})
		} else {
			unused = append(unused, extent)
		}
	}
	for _, r := range a.rows.From([]byte{headerPrefix + 1}) {
		if !travels(r.Key) || sectionOf(r.Key) == treeRows && !isTreeKey(r.Key) {
			return sink.Damaged("row %.40q of the repository cannot be read", r.Key)
		}
		body := tx.value(func(e *encoder) { *e = append(*e, r.Value...) })
		if err := tx.write(r.Key, nil, body); err != nil {
			return err
		}
	}
	if err := s.setPrints(tx, prints); err != nil {
		return err
	}
	return s.deleteExtents(tx, unused) // only a reader of the last owner's still used them
}
