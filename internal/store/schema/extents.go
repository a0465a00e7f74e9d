package schema

import (
	"errors"
	"maps"
	"math"
	"slices"
	"syscall"

	"github.com/vfsmirror/vfsmirror/internal/store/storeerr"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

const (
	// Deleting an extent rewrites its neighbours, so a transaction takes only so many separate runs of ids.
	deleteRuns    = 64
	deleteExtents = 1 << 14

	// whenUnpinned stands for the commit that dropped an extent, if that is not known. It keeps the
	// extent until a moment at which nothing pins the tree.
	whenUnpinned = math.MaxUint64 - 1
)

// extent is what memory knows of a stored block.
type extent struct {
	block  *memvfs.Block
	refs   int32 // in the rows
	viewed bool  // a snapshot that held it was deleted, and may still be open
}

// extentTable finds extents by id. Ids come in runs, and keeping neighbours together saves a large
// store both memory and the cache miss that a plain map costs on every call.
type extentTable map[uint64]*[extentRun]extent

const extentRun = 16

// get returns the zero extent for an unknown id.
func (t extentTable) get(id uint64) extent {
	if run := t[id/extentRun]; run != nil {
		return run[id%extentRun]
	}
	return extent{}
}

func (t extentTable) slot(id uint64) *extent {
	run := t[id/extentRun]
	if run == nil {
		run = new([extentRun]extent)
		t[id/extentRun] = run
	}
	return &run[id%extentRun]
}

func (t extentTable) remove(id uint64) {
	*t.slot(id) = (extent{})
	if *t[id/extentRun] == [extentRun]extent{} {
		delete(t, id/extentRun)
	}
}

func (t extentTable) ids() (ids idSet) {
	for _, at := range slices.Sorted(maps.Keys(t)) {
		for i, x := range t[at] {
			if id := at*extentRun + uint64(i); x.block != nil {
				ids = ids.extend(idRun{id, id + 1})
			}
		}
	}
	return ids
}

// extentFor returns the extent that a stored reference names, with one block for all its users.
func (s *Store) extentFor(r ref) (*extent, error) {
	x := s.extents.slot(r.extent)
	if x.block == nil {
		x.block = s.backing.Block(r.extent, r.extentSize)
	} else if x.block.Size() != r.extentSize {
		return x, storeerr.Damaged("references disagree on the size of extent %d", r.extent)
	}
	return x, nil
}

// AppendBlock implements [memvfs.Source].
func (s *Store) AppendBlock(dst []byte, id uint64, size int) ([]byte, error) {
	err := s.kv.View(func(r Reader) error {
		key := extentKey(id)
		value, err := r.Get(Extents, key)
		if err != nil {
			return err
		}
		switch body, intact := unseal(key, value); {
		case value == nil:
			return storeerr.Damaged("extent %d is missing", id)
		case !intact:
			return storeerr.Damaged("extent %d fails its checksum", id)
		default:
			dst, intact = decodeExtent(dst, body, size, s.opts.Codec)
			if !intact {
				return storeerr.Damaged("extent %d cannot be decoded", id)
			}
			return nil
		}
	})
	return dst, err
}

// freshBlocks collects the blocks that are not stored yet, once each and in order.
type freshBlocks struct {
	blocks []*memvfs.Block
	seen   map[*memvfs.Block]bool
	bytes  int
}

func (f *freshBlocks) add(p memvfs.Piece) {
	if p.Block.ID() != 0 || f.seen[p.Block] {
		return
	}
	if f.seen == nil {
		f.seen = make(map[*memvfs.Block]bool)
	}
	f.blocks, f.seen[p.Block] = append(f.blocks, p.Block), true
	f.bytes += int(p.Len)
}

func (s *Store) countRefs(changes map[uint64]int32, seq uint64) {
	for id, change := range changes {
		x := s.extents.slot(id)
		x.refs += change
		switch {
		case x.refs > 0:
			delete(s.unused, x.block)
		case x.viewed:
			s.unused[x.block] = whenUnpinned
		default:
			s.unused[x.block] = seq
		}
	}
}

// stuck is what the last reclaim had to leave. A pin, as of an import, keeps all that is staged or
// dropped while it lasts, and to look at all of that after each write would be quadratic.
type stuck struct {
	pin     uint64
	extents int
}

// fewExtents cost so little to look at that it is done each time.
const fewExtents = 1024

// reclaim deletes the extents that nothing uses any more, nor will once next is folded.
func (s *Store) reclaim(next *change) error {
	if s.mustSweep {
		if err := s.sweep(); err != nil {
			return err
		}
	}
	pin, pinned := s.backing.OldestPin()
	if pinned && pin == s.stuck.pin && s.stuck.extents > fewExtents && len(s.unused) < 2*s.stuck.extents {
		return s.deleteDoomed()
	}
	if err := s.forgetHeld(); err != nil {
		return err
	}
	if len(s.unused) > 0 {
		candidates := maps.Clone(s.unused)
		spare := func(p memvfs.Piece) { delete(candidates, p.Block) }
		next.eachPiece(spare)
		plan(s.pending).eachPiece(spare) // it is folded alone if next never is
		for _, block := range s.backing.Release(candidates, next.Seq) {
			s.doom(block)
		}
	}
	s.stuck = stuck{pin: pin, extents: len(s.unused)}
	return s.deleteDoomed()
}

// forgetHeld takes out of unused what a snapshot holds. Deleting the snapshot puts it back.
func (s *Store) forgetHeld() error {
	if len(s.unused) == 0 {
		return nil
	}
	if err := s.readCatalog(); err != nil {
		return err
	}
	maps.DeleteFunc(s.unused, func(block *memvfs.Block, _ uint64) bool { return s.catalog.held.has(block.ID()) })
	return nil
}

func (s *Store) doom(block *memvfs.Block) {
	delete(s.unused, block)
	s.extents.remove(block.ID())
	s.doomed = append(s.doomed, block.ID())
}

// sweep dooms the extents that were staged or dropped just before a crash.
func (s *Store) sweep() error {
	if err := s.readCatalog(); err != nil {
		return err
	}
	orphans, err := s.orphans()
	if err == nil {
		s.doomed, s.mustSweep = append(s.doomed, orphans...), false
	}
	return err
}

// orphans returns the extents that neither the tree nor a snapshot knows of. It looks only between
// the known ids, as a scan of all would read most of the store.
func (s *Store) orphans() (orphans []uint64, err error) {
	known := append(unite(s.extents.ids(), s.catalog.held), idRun{math.MaxUint64, math.MaxUint64})
	err = s.kv.View(func(r Reader) (err error) {
		for from := uint64(0); len(known) > 0 && err == nil; from, known = known[0].end, known[1:] {
			err = r.Scan(Extents, extentKey(from), func(key, _ []byte) bool {
				if len(key) != inodeKeySize {
					return true
				}
				if id := numberOf(key); id >= known[0].first {
					return false
				} else if id >= from { // damage can put a key out of order
					orphans = append(orphans, id)
				}
				return true
			})
		}
		return err
	})
	return orphans, err
}

func (s *Store) deleteDoomed() error {
	slices.Sort(s.doomed)
	for maxRuns := deleteRuns; len(s.doomed) > 0; {
		n, runs := 1, 1
		for ; n < min(len(s.doomed), deleteExtents); n++ {
			if s.doomed[n] > s.doomed[n-1]+1 {
				runs++
				if runs > maxRuns {
					break
				}
			}
		}
		err := s.update(Free, func(tx *txn) error {
			for _, id := range s.doomed[:n] {
				if err := tx.Delete(Extents, extentKey(id)); err != nil {
					return err
				}
			}
			return nil
		})
		switch {
		case err == nil:
			s.doomed = s.doomed[n:]
		case errors.Is(err, syscall.ENOSPC) && maxRuns > 1: // a smaller step may fit, and makes room for the next
			maxRuns /= 8
		default:
			return err
		}
	}
	s.doomed = nil
	return nil
}
