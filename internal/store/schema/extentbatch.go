package schema

import (
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/vfsmirror/vfsmirror/internal/content"
	"github.com/vfsmirror/vfsmirror/internal/store/layer"
)

const (
	stageBytes     = 8 << 20 // of content in one transaction
	extentOverhead = 1 + checksumSize

	packerBytes = 256 << 10 // so much content is worth a goroutine
	maxPackers  = 3         // these outrun a bbolt commit
)

// An extentBatch is the content of one transaction. Making its values, with their compression and
// checksums, starts at once on spare cores, so it overlaps the wait for the transaction before.
type extentBatch struct {
	blocks  []*content.Block
	prints  []layer.Fingerprint // of the blocks, unless they are not to be shared
	first   uint64              // the id of the first block; the others follow
	codec   Codec
	buffer  *[]byte
	values  [][]byte // each starts as its room in buffer
	taken   atomic.Int64
	packers sync.WaitGroup
}

var extentBuffers = sync.Pool{New: func() any { return new([]byte) }}

// newExtentBatch seals as many of the blocks as fit in one transaction, gives them ids, and returns the
// others. The batch must be closed.
func (s *Store) newExtentBatch(blocks []*content.Block) (x *extentBatch, rest []*content.Block) {
	count, bytes := 0, 0
	for ; count < len(blocks); count++ {
		size := len(blocks[count].Seal()) + extentOverhead
		if bytes+size > stageBytes {
			break
		}
		bytes += size
	}
	x = &extentBatch{
		blocks: blocks[:count], first: s.nextExtent, codec: s.opts.Codec,
		buffer: extentBuffers.Get().(*[]byte), values: make([][]byte, count),
	}
	s.nextExtent += uint64(count)
	if len(*x.buffer) < bytes {
		*x.buffer = make([]byte, min(bytes+bytes/4, stageBytes))
	}
	room := *x.buffer
	for i, block := range x.blocks {
		size := int(block.Size()) + extentOverhead
		x.values[i], room = room[:size:size], room[size:]
	}
	for range min(runtime.GOMAXPROCS(0)-1, maxPackers, bytes/packerBytes) {
		x.packers.Go(func() {
			for x.packOne() {
				runtime.Gosched() // the commit under way and the tree's users come first
			}
		})
	}
	return x, blocks[count:]
}

// packOne makes the next value, and reports whether there was one.
func (x *extentBatch) packOne() bool {
	i := int(x.taken.Add(1) - 1)
	if i >= len(x.blocks) {
		return false
	}
	body := encodeExtent(x.values[i], x.blocks[i].Resident(), x.codec)
	x.values[i] = seal(extentKey(x.first+uint64(i)), body)
	return true
}

// pack returns once all values are made.
func (x *extentBatch) pack() {
	for x.packOne() {
	}
	x.packers.Wait()
}

// close must follow the end of the transaction, which uses the buffer.
func (x *extentBatch) close() {
	x.taken.Store(int64(len(x.blocks)))
	x.packers.Wait()
	extentBuffers.Put(x.buffer)
	x.buffer, x.values = nil, nil
}

// ids maps each block to the id that it will have.
func (x *extentBatch) ids() map[*content.Block]uint64 {
	ids := make(map[*content.Block]uint64, len(x.blocks))
	for i, block := range x.blocks {
		ids[block] = x.first + uint64(i)
	}
	return ids
}

// stage stores blocks under consecutive ids in bounded transactions. finish runs the last one, and
// must put its batch. prints may be nil.
func (s *Store) stage(blocks []*content.Block, prints []layer.Fingerprint, finish func(last *extentBatch) error) error {
	next := func(rest []*content.Block) (*extentBatch, []*content.Block) {
		x, after := s.newExtentBatch(rest)
		if prints != nil {
			x.prints = prints[len(blocks)-len(rest):][:len(x.blocks)]
		}
		return x, after
	}
	x, rest := next(blocks)
	defer func() { x.close() }()
	for len(rest) > 0 {
		x.pack() // before the next one takes the other cores
		ready := x
		x, rest = next(rest)
		err := s.putAlone(ready)
		ready.close()
		if err != nil {
			return err
		}
	}
	return finish(x)
}

func (s *Store) putAlone(x *extentBatch) error {
	if len(x.blocks) == 0 {
		return nil
	}
	return s.update(Grow, func(tx *txn) error { return s.put(tx, x) })
}

func (s *Store) put(tx *txn, x *extentBatch) error {
	x.pack()
	for i, value := range x.values {
		if err := tx.Put(Extents, extentKey(x.first+uint64(i)), value); err != nil {
			return err
		}
	}
	tx.after = append(tx.after, func() {
		for i, block := range x.blocks {
			s.keeper.Stored(block, x.first+uint64(i), false)
		}
	})
	changes := make([]printChange, len(x.prints))
	for i, print := range x.prints {
		changes[i] = printChange{x.first + uint64(i), print}
	}
	return s.setPrints(tx, changes)
}
