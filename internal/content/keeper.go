package content

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/vfsmirror/vfsmirror/internal/plumbing/idmap"
)

// A Keeper owns the blocks of one store, and alone decides how long they live:
//
//	A stored block is deleted once no file, row, snapshot or push refers to it, the store has been
//	given the commit in which the last file dropped it, and no pin keeps it.
//
// The tree reports what its files use, the store reports its rows and snapshots, and whoever reads
// older content holds a [Pin]. The keeper asks nobody. A plain read takes no pin: if it loses its
// block it gets [ErrReleased], and starts again on the file's newer content.
//
// A block whose bytes were stored already becomes a twin: it takes the id of the original, and
// keeps the original until the same rule lets it go.
//
// A tree with no store has a nil Keeper. The methods that the tree and its readers call accept that.
type Keeper struct {
	source Source
	cache  *Cache
	base   *Keeper // the template's, whose blocks the tree uses as they are
	shared uint64  // if it is a template's: all its ids are lower
	closed bool    // guarded by cache.mu

	now        atomic.Uint64 // the tree's last commit
	oldestOpen atomic.Uint64 // the commit of the oldest open pin, or never

	mu       sync.Mutex
	blocks   idmap.Map[Block] // the stored blocks that memory knows of, by id
	twins    map[*Block]int   // how many each original has, if any
	held     IDSet            // by snapshots, and by a push that is under way
	garbage  blockSet         // what may have lost its last reference since the last Collect
	unread   []uint64         // the same, for blocks of deleted snapshots that memory never knew
	pins     map[*Pin]struct{}
	open     []*Pin // those that are not sealed, oldest first
	finished bool   // only rows and snapshots count
}

type blockSet = map[*Block]struct{}

// NewKeeper returns the keeper of the blocks that source reads. A nil cache is the process's.
// base is the keeper of the tree's template, or nil.
func NewKeeper(source Source, cache *Cache, base *Keeper) *Keeper {
	k := &Keeper{
		source:  source,
		base:    base,
		cache:   cmp.Or(cache, defaultCache),
		blocks:  make(idmap.Map[Block]),
		twins:   make(map[*Block]int),
		garbage: make(blockSet),
		pins:    make(map[*Pin]struct{}),
	}
	k.oldestOpen.Store(never)
	return k
}

// Block returns the block that is stored under id, which is read on first use. All who ask get the
// same one, with the size that the first gave.
func (k *Keeper) Block(id uint64, size int32) *Block {
	if k.inherits(id) {
		return k.base.Block(id, size)
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.blockLocked(id, size)
}

func (k *Keeper) blockLocked(id uint64, size int32) *Block {
	b := k.blocks.Get(id)
	if b == nil {
		b = &Block{keeper: k, id: id, size: size, sealed: true}
		k.blocks.Set(id, b)
	}
	return b
}

// Share makes k a template's keeper, whose blocks have ids below end and are never deleted.
func (k *Keeper) Share(end uint64) { k.shared = end }

func (k *Keeper) inherits(id uint64) bool { return k.base != nil && id < k.base.shared }

// uses reports whether a tree of k's can have the block as it is.
func (k *Keeper) uses(b *Block) bool {
	return b.keeper == k || k != nil && k.base != nil && b.keeper == k.base
}

// Known returns the ids of all stored blocks that memory or a snapshot knows of.
func (k *Keeper) Known() IDSet {
	k.mu.Lock()
	defer k.mu.Unlock()
	var ids IDSet
	for id := range k.blocks.All {
		ids = ids.Add(id)
	}
	return Unite(ids, k.held)
}

// HasGarbage reports whether Collect has anything to look at.
func (k *Keeper) HasGarbage() bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	for p := range k.pins {
		p.reviewLocked()
	}
	return len(k.garbage) > 0 || len(k.unread) > 0
}

// Collect returns the ids of the blocks that the store must now delete. The store has been given
// all commits up to written. It may yet write rows that refer to the unfolded blocks.
func (k *Keeper) Collect(written uint64, unfolded map[*Block]bool) (ids []uint64) {
	k.mu.Lock()
	defer k.mu.Unlock()
	written = min(written, k.now.Load()) // read before the pins, which can only have grown past it
	pins := k.activePinsLocked()
	for _, id := range k.unread {
		if !k.held.Has(id) {
			k.garbage[k.blockLocked(id, 0)] = struct{}{}
		}
	}
	candidates := slices.Collect(maps.Keys(k.garbage))
	k.unread, k.garbage = nil, make(blockSet)
	var released []*Block
	for i := 0; i < len(candidates); i++ {
		b := candidates[i]
		id := b.ID()
		original := k.blocks.Get(id)
		if id == 0 || original == b && k.held.Has(id) || !k.releaseLocked(b, written, unfolded[b], pins) {
			continue
		}
		released = append(released, b)
		if original == b {
			ids = append(ids, id)
			k.blocks.Delete(id)
		} else if original != nil { // nil if it is the template's
			k.dropTwinLocked(original)
			candidates = append(candidates, original)
		}
	}
	if !k.finished { // what is in memory stays readable
		k.cache.remove(released)
	}
	return ids
}

// releaseLocked lets a block go if the rule allows it, and reports whether it did so now.
func (k *Keeper) releaseLocked(b *Block, written uint64, unfolded bool, pins activePins) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case b.released || b.rows > 0:
	case k.finished:
		return true
	case b.files > 0 || k.twins[b] > 0:
	case b.dropped > written || unfolded:
		k.garbage[b] = struct{}{}
	case !pins.keepLocked(b):
		b.released = true
		return true
	}
	return false
}

// Finish says that the store is closing. The next Collect takes all that no row or snapshot uses.
func (k *Keeper) Finish() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.finished = true
	for _, b := range k.blocks.All {
		if b.rows == 0 { // it changes only under k.mu too
			k.garbage[b] = struct{}{}
		}
	}
}

// Close takes the store's blocks out of the cache.
func (k *Keeper) Close() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.blocks = make(idmap.Map[Block])
	k.cache.close(k)
}

// Claim returns r in blocks that k's store may hold. Bytes in memory are shared, and bytes in
// another store are read.
func (k *Keeper) Claim(r Rope) (Rope, error) {
	if k == nil {
		return r, nil
	}
	return r.rehome(k, func(b *Block) bool { return !k.uses(b) })
}

// Stage is Claim for content that no file uses yet. The open pins keep it.
func (k *Keeper) Stage(r Rope) (Rope, error) {
	r, err := k.Claim(r)
	if err == nil {
		k.Lend(r)
	}
	return r, err
}

// Localize returns r with what lies in other stores than k's read into memory. A Claim of the
// result does no I/O.
func (k *Keeper) Localize(r Rope) (Rope, error) {
	return r.rehome(nil, func(b *Block) bool { return b.keeper != nil && !k.uses(b) })
}

// rehome gives the pieces of r in foreign blocks new blocks that belong to keeper.
func (r Rope) rehome(keeper *Keeper, foreign func(*Block) bool) (Rope, error) {
	if !r.anyBlock(foreign) {
		return r, nil
	}
	var result Rope
	for p := range r.All() {
		if foreign(p.Block) {
			data, err := p.bytes()
			if err != nil {
				return Rope{}, err
			}
			p = Piece{Off: p.Off, Block: &Block{keeper: keeper, data: data, size: p.Len, sealed: true}, Len: p.Len}
		}
		result = result.WithPiece(p)
	}
	return result.Resize(r.size), nil
}

// bytes returns the piece's bytes, which it shares with the block if that is in memory.
func (p Piece) bytes() ([]byte, error) {
	if data := p.Block.Resident(); data != nil {
		return data[p.Start : p.Start+p.Len : p.Start+p.Len], nil
	}
	return p.appendTo(nil)
}
