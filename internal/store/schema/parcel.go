package schema

import (
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/vfsmirror/vfsmirror/memvfs"
)

const (
	stageBytes     = 8 << 20 // of content in one transaction
	extentOverhead = 1 + checksumSize

	packerBytes = 256 << 10 // so much content is worth a goroutine
	maxPackers  = 3         // these outrun a bbolt commit
)

// A parcel is the content of one transaction. Making its values, with their compression and
// checksums, starts at once on spare cores, so it overlaps the wait for the transaction before.
type parcel struct {
	blocks  []*memvfs.Block
	first   uint64 // the id of the first block; the others follow
	codec   Codec
	buffer  *[]byte
	values  [][]byte // each starts as its room in buffer
	taken   atomic.Int64
	packers sync.WaitGroup
}

var parcelBuffers = sync.Pool{New: func() any { return new([]byte) }}

// newParcel seals as many of the blocks as fit in one transaction, gives them ids, and returns the
// others. The parcel must be closed.
func (s *Store) newParcel(blocks []*memvfs.Block) (p *parcel, rest []*memvfs.Block) {
	count, bytes := 0, 0
	for ; count < len(blocks); count++ {
		size := len(blocks[count].Seal()) + extentOverhead
		if bytes+size > stageBytes {
			break
		}
		bytes += size
	}
	p = &parcel{
		blocks: blocks[:count], first: s.nextExtent, codec: s.opts.Codec,
		buffer: parcelBuffers.Get().(*[]byte), values: make([][]byte, count),
	}
	s.nextExtent += uint64(count)
	if len(*p.buffer) < bytes {
		*p.buffer = make([]byte, min(2*bytes, stageBytes))
	}
	room := *p.buffer
	for i, block := range p.blocks {
		size := int(block.Size()) + extentOverhead
		p.values[i], room = room[:size:size], room[size:]
	}
	for range min(runtime.GOMAXPROCS(0)-1, maxPackers, bytes/packerBytes) {
		p.packers.Go(func() {
			for p.packOne() {
				runtime.Gosched() // the commit under way and the tree's users come first
			}
		})
	}
	return p, blocks[count:]
}

// packOne makes the next value, and reports whether there was one.
func (p *parcel) packOne() bool {
	i := int(p.taken.Add(1) - 1)
	if i < len(p.blocks) {
		p.values[i] = seal(extentKey(p.first+uint64(i)), encodeExtent(p.values[i], p.blocks[i].Resident(), p.codec))
	}
	return i < len(p.blocks)
}

// pack returns once all values are made.
func (p *parcel) pack() {
	for p.packOne() {
	}
	p.packers.Wait()
}

// close must follow the end of the transaction, which uses the buffer.
func (p *parcel) close() {
	p.taken.Store(int64(len(p.blocks)))
	p.packers.Wait()
	parcelBuffers.Put(p.buffer)
	p.buffer, p.values = nil, nil
}

// ids maps each block to the id that it will have.
func (p *parcel) ids() map[*memvfs.Block]uint64 {
	ids := make(map[*memvfs.Block]uint64, len(p.blocks))
	for i, block := range p.blocks {
		ids[block] = p.first + uint64(i)
	}
	return ids
}

// stage stores blocks under consecutive ids in bounded transactions. finish runs the last one, and
// must put its parcel. seq is the commit from which on they count as unused.
func (s *Store) stage(blocks []*memvfs.Block, seq uint64, finish func(last *parcel) error) error {
	p, rest := s.newParcel(blocks)
	defer func() { p.close() }()
	for len(rest) > 0 {
		p.pack() // before the next one takes the other cores
		ready := p
		p, rest = s.newParcel(rest)
		err := s.putAlone(ready, seq)
		ready.close()
		if err != nil {
			return err
		}
	}
	return finish(p)
}

func (s *Store) putAlone(p *parcel, seq uint64) error {
	if len(p.blocks) == 0 {
		return nil
	}
	return s.update(Grow, func(tx *txn) error { return s.put(tx, p, seq) })
}

func (s *Store) put(tx *txn, p *parcel, seq uint64) error {
	p.pack()
	for i, value := range p.values {
		if err := tx.Put(Extents, extentKey(p.first+uint64(i)), value); err != nil {
			return err
		}
	}
	tx.after = append(tx.after, func() {
		for i, block := range p.blocks {
			block.Stored(p.first + uint64(i))
			s.extents.slot(p.first + uint64(i)).block = block
			s.unused[block] = seq
		}
	})
	return nil
}
