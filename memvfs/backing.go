package memvfs

import (
	"errors"
	"fmt"
	"io"
	"math"
	"syscall"
)

// A Source reads stored blocks.
type Source interface {
	// AppendBlock appends a block's bytes, of which there should be size, to dst. It is called from
	// any goroutine, never under the tree's lock. Its error should wrap a syscall.Errno.
	AppendBlock(dst []byte, id uint64, size int) ([]byte, error)
}

// A Backing ties a tree's content to the store that holds it. See [Builder.Backing].
type Backing struct {
	tree   *tree
	source Source
	cache  *Cache
	closed bool // guarded by cache.mu
}

// Block returns a block of the given size that is read from the source on first use.
func (k *Backing) Block(id uint64, size int32) *Block {
	return &Block{backing: k, id: id, size: size, sealed: true}
}

// Close takes the tree's content out of the cache.
func (k *Backing) Close() { k.cache.close(k) }

// load appends a piece to dst by way of the cache.
func (k *Backing) load(p Piece, dst []byte) ([]byte, error) {
	data, err := k.appendBlock(nil, p.Block)
	if err != nil {
		return nil, err
	}
	k.cache.add(p.Block, data)
	return append(dst, data[p.Start:p.Start+p.Len]...), nil
}

func (k *Backing) appendBlock(dst []byte, b *Block) ([]byte, error) {
	start := len(dst)
	dst = dst[:start:min(cap(dst), start+int(b.size))] // a block that is too long must not spill over
	dst, err := k.source.AppendBlock(dst, b.ID(), int(b.size))
	switch {
	case err != nil && b.isReleased():
		return nil, errReleased
	case errors.Is(err, io.EOF): // which a reader would take for the end of the file
		return nil, fmt.Errorf("stored block is cut short: %w", syscall.EIO)
	case err != nil:
		return nil, err
	case len(dst)-start != int(b.size):
		return nil, fmt.Errorf("stored block has %d bytes, not %d: %w", len(dst)-start, b.size, syscall.EIO)
	}
	return dst, nil
}

// Claim returns c in blocks that this backing's store may hold. Bytes in memory are shared;
// bytes in another store are read.
func (k *Backing) Claim(c Content) (Content, error) {
	return rehome(c, k, func(b *Block) bool { return b.backing != k })
}

// rehome gives the pieces of c in foreign blocks new blocks that belong to backing.
func rehome(c Content, backing *Backing, foreign func(*Block) bool) (Content, error) {
	if !c.anyBlock(foreign) {
		return c, nil
	}
	return c.mapPieces(func(p Piece) (_ Piece, err error) {
		if !foreign(p.Block) {
			return p, nil
		}
		data := p.Block.Resident()
		if data != nil {
			data = data[p.Start : p.Start+p.Len : p.Start+p.Len]
		} else if data, err = p.appendTo(nil); err != nil {
			return p, err
		}
		return Piece{Off: p.Off, Block: &Block{backing: backing, data: data, size: p.Len, sealed: true}, Len: p.Len}, nil
	})
}

// Release picks the blocks that the store may now delete. unused maps each block that the store
// no longer refers to, as of commit seq, to a commit no earlier than the one that dropped it.
//
// A block stays while a pin, a frozen copy or a subscriber's queue predates its drop, while an
// open file with no name or a file outside the roots holds it, and if a commit after seq brought
// it back. A read that loses its block midway starts again on the file's newer content.
func (k *Backing) Release(unused map[*Block]uint64, seq uint64) []*Block {
	t := k.tree
	t.mu.Lock()
	held := make(map[*Block]bool)
	for n := range t.holders {
		for p := range n.Content.Pieces(0, n.Content.size) {
			held[p.Block] = true
		}
	}
	var waiting int64
	for b := range unused {
		waiting += int64(b.size)
	}
	oldest := min(t.subscribers.oldest(waiting), t.oldestPin())
	var free []*Block
	for b, dropped := range unused {
		if max(dropped, b.usedAt) < oldest && b.usedAt <= seq && !held[b] {
			b.mu.Lock()
			b.released = true
			b.mu.Unlock()
			free = append(free, b)
		}
	}
	t.mu.Unlock()
	k.cache.remove(free)
	return free
}

// OldestPin returns the commit from which on pins keep all content, if there are any.
func (k *Backing) OldestPin() (seq uint64, ok bool) {
	k.tree.mu.RLock()
	defer k.tree.mu.RUnlock()
	return k.tree.oldestPin(), len(k.tree.pins) > 0
}

func (t *tree) oldestPin() uint64 {
	oldest := uint64(math.MaxUint64)
	for pin := range t.pins {
		oldest = min(oldest, *pin)
	}
	return oldest
}

// Pin keeps all content that is in the tree now, or is stored from now on, readable until unpin
// is called. The store reuses no space meanwhile.
func (fsys *FS) Pin() (unpin func()) {
	t := fsys.tree
	t.mu.Lock()
	defer t.mu.Unlock()
	pin := new(t.seq)
	t.pins[pin] = struct{}{}
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		delete(t.pins, pin)
	}
}

// letGo notes that n stops using a range of its content. The store sees no change outside the
// roots, so this is what keeps the blocks for the pins and subscribers that can still reach them.
func (t *tree) letGo(n *node, r Range) {
	if n.root != volatile || t.backing == nil {
		return
	}
	for p := range n.Content.Pieces(r.Off, r.End()) {
		if p.Block.backing == t.backing {
			p.Block.usedAt = t.seq + 1
		}
	}
}

// adopt prepares content from anywhere for a file under root. shared says that the file will use
// the store's blocks without being in the store. Blocks of other stores were rehomed before the
// lock was taken, so this does no I/O.
func (t *tree) adopt(c Content, root int32) (_ Content, shared bool, err error) {
	if t.backing == nil {
		return c, false, nil
	}
	for p := range c.Pieces(0, c.size) {
		if p.Block.backing == t.backing {
			if p.Block.isReleased() {
				return c, false, errReleased
			}
			p.Block.usedAt, shared = t.seq+1, root == volatile
		}
	}
	if root != volatile {
		c, err = t.backing.Claim(c)
	}
	return c, shared, err
}
