package memvfs

import (
	"bytes"
	"fmt"
	"sync"
	"syscall"
)

// BlockSize is the most bytes that a [Block] holds.
const BlockSize = 128 << 10

// errReleased fails a read of content that has left both the tree and the store.
var errReleased = fmt.Errorf("content was replaced and is no longer kept: %w", syscall.ESTALE)

// A Block is the unit in which content is shared, stored and cached. Its bytes never change, but
// it can grow at the end until a store seals it, which is how small appends merge.
type Block struct {
	backing *Backing // the only store that may hold it; nil keeps it in memory for good
	usedAt  uint64   // guarded by tree.mu: the last commit to use it without the store knowing

	mu       sync.Mutex
	data     []byte // nil while it is only in the store
	id       uint64 // the store's name for it; 0 until it is stored
	size     int32
	sealed   bool
	recent   bool // read since the cache last looked
	cached   bool
	released bool
}

func copyBlock(data []byte, backing *Backing) *Block {
	return &Block{backing: backing, data: bytes.Clone(data), size: int32(len(data))}
}

// reserve makes room for size bytes in all.
func (b *Block) reserve(size int) {
	if size > cap(b.data) {
		b.data = append(make([]byte, 0, size), b.data...)
	}
}

// extend appends as much of data as fits, if the block still ends at end, and says how much.
func (b *Block) extend(end int32, data []byte) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.sealed || b.size != end {
		return 0
	}
	n := min(len(data), BlockSize-len(b.data))
	if need := len(b.data) + n; need > cap(b.data) {
		b.reserve(min(2*need, BlockSize))
	}
	b.data = append(b.data, data[:n]...)
	b.size += int32(n)
	return n
}

// Resident returns the block's bytes if they are in memory, as they always are until it is
// stored. The caller must not change them.
func (b *Block) Resident() []byte {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data
}

// Seal ends the growth of a block that is about to be stored and returns its bytes.
func (b *Block) Seal() []byte {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.sealed = true
	if cap(b.data) > 2*len(b.data) {
		b.data = bytes.Clone(b.data)
	}
	return b.data
}

// Size is the number of bytes in the block. It is final once the block is sealed.
func (b *Block) Size() int32 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.size
}

// Preload brings the block into its tree's cache, if it is not in memory.
func (b *Block) Preload() (err error) {
	if b.Resident() == nil {
		_, err = b.backing.load(Piece{Block: b}, nil)
	}
	return err
}

// ID is the id that the block is stored under, or 0.
func (b *Block) ID() uint64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.id
}

// Stored notes that a sealed block can be read back under id, so its bytes may leave memory.
func (b *Block) Stored(id uint64) {
	b.mu.Lock()
	b.id = id
	data := b.data
	b.mu.Unlock()
	b.backing.cache.add(b, data)
}

func (b *Block) isReleased() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.released
}

// appendTo appends the piece's bytes to dst, from the store if they are not in memory.
func (p Piece) appendTo(dst []byte) ([]byte, error) {
	b := p.Block
	b.mu.Lock()
	data, again := b.data, b.recent
	b.recent = true
	b.mu.Unlock()
	if data != nil {
		return append(dst, data[p.Start:p.Start+p.Len]...), nil
	}
	if again || p.Len < b.size {
		return b.backing.load(p, dst)
	}
	// A block that is read once and whole skips the cache: a scan then costs no copy and evicts nothing.
	return b.backing.appendBlock(dst, b)
}
