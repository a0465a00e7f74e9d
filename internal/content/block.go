package content

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync"
	"syscall"
)

// BlockSize is the most bytes that a [Block] holds.
const BlockSize = 128 << 10

// ErrReleased fails a read of content that has left both the tree and the store.
var ErrReleased = fmt.Errorf("content was replaced and is no longer kept: %w", syscall.ESTALE)

// A Source reads stored blocks.
type Source interface {
	// AppendBlock appends a block's bytes, of which there should be size, to dst. It is called from
	// any goroutine, never under the tree's lock. Its error should wrap a syscall.Errno.
	AppendBlock(dst []byte, id uint64, size int) ([]byte, error)
}

// A Block is the unit in which content is shared, stored and cached. Its bytes never change, but
// it can grow at the end until a store seals it, which is how small appends merge.
type Block struct {
	keeper *Keeper // of the only store that may hold it; nil keeps it in memory for good

	mu       sync.Mutex
	data     []byte // nil while it is only in the store
	id       uint64 // the store's name for it; 0 until it is stored
	size     int32
	sealed   bool
	recent   bool // read since the cache last looked
	cached   bool
	released bool
	uses
}

func copyBlock(data []byte, keeper *Keeper) *Block {
	return &Block{keeper: keeper, data: bytes.Clone(data), size: int32(len(data))}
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

// touch is Resident for a reader: the cache then keeps the block longer.
func (b *Block) touch() []byte {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.recent = b.recent || b.data != nil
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

// ID is the id that the block is stored under, or 0.
func (b *Block) ID() uint64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.id
}

func (b *Block) isReleased() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.released
}

// Preload brings the block into the cache, if it is not in memory.
func (b *Block) Preload() error {
	if b.Resident() != nil {
		return nil
	}
	_, err := b.load()
	return err
}

// load reads the block into the cache, and returns its bytes.
func (b *Block) load() ([]byte, error) {
	data, err := b.read(nil)
	if err != nil {
		return nil, err
	}
	b.keeper.cache.add(b, data)
	return data, nil
}

// read appends the block to dst from its store.
func (b *Block) read(dst []byte) ([]byte, error) {
	start := len(dst)
	dst = dst[:start:min(cap(dst), start+int(b.size))] // a block that is too long must not spill over
	dst, err := b.keeper.source.AppendBlock(dst, b.ID(), int(b.size))
	switch {
	case err != nil && b.isReleased():
		return nil, ErrReleased
	case errors.Is(err, io.EOF): // which a reader would take for the end of the file
		return nil, fmt.Errorf("stored block is cut short: %w", syscall.EIO)
	case err != nil:
		return nil, err
	case len(dst)-start != int(b.size):
		return nil, fmt.Errorf("stored block has %d bytes, not %d: %w", len(dst)-start, b.size, syscall.EIO)
	}
	return dst, nil
}

// appendTo appends the piece's bytes to dst, from the store if they are not in memory.
func (p Piece) appendTo(dst []byte) ([]byte, error) {
	b := p.Block
	b.mu.Lock()
	data, again := b.data, b.recent
	b.recent = true
	b.mu.Unlock()
	if data == nil {
		if !again && p.Len == b.size {
			// A block that is read once and whole skips the cache: a scan then costs no copy and evicts nothing.
			return b.read(dst)
		}
		var err error
		data, err = b.load()
		if err != nil {
			return nil, err
		}
	}
	return append(dst, data[p.Start:p.Start+p.Len]...), nil
}
