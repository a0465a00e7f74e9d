package content

import (
	"slices"
	"sync"
)

// blockOverhead is what a cached block is charged beyond its bytes.
const blockOverhead = 16

// defaultCache serves every tree that is not given a cache.
var defaultCache = NewCache(512 << 20)

// A Cache bounds the memory taken by content that can be read again from a store. Any number of
// trees may share one.
type Cache struct {
	mu      sync.Mutex
	limit   int64
	used    int64
	queue   []*Block // oldest first; a block read since its last turn gets another
	evicted int      // blocks that are still in queue but no longer cached
}

// NewCache returns a cache that keeps at most limit bytes.
func NewCache(limit int64) *Cache { return &Cache{limit: max(limit, 0)} }

// Used is the number of bytes in the cache.
func (c *Cache) Used() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.used
}

func (c *Cache) add(b *Block, data []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	b.mu.Lock()
	if !b.cached && !b.released && !b.keeper.closed {
		b.data, b.cached, b.recent = data, true, false
		c.used += int64(cap(data)) + blockOverhead
		c.queue = append(c.queue, b)
	}
	b.mu.Unlock()
	for c.used > c.limit {
		c.evictOldest()
	}
}

func (c *Cache) evictOldest() {
	b := c.queue[0]
	c.queue[0], c.queue = nil, c.queue[1:]
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case !b.cached:
		c.evicted--
	case b.recent:
		b.recent = false
		c.queue = append(c.queue, b)
	default:
		c.uncacheLocked(b)
	}
}

// uncacheLocked needs both c.mu and b.mu.
func (c *Cache) uncacheLocked(b *Block) {
	c.used -= int64(cap(b.data)) + blockOverhead
	b.data, b.cached = nil, false
}

// remove drops blocks that will not be read again.
func (c *Cache) remove(blocks []*Block) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, b := range blocks {
		b.mu.Lock()
		if b.cached {
			c.uncacheLocked(b)
			c.evicted++
		}
		b.mu.Unlock()
	}
	if c.evicted > len(c.queue)/2 {
		c.queue = slices.DeleteFunc(c.queue, func(b *Block) bool { return !b.cached })
		c.evicted = 0
	}
}

// close gives up all of one keeper's share.
func (c *Cache) close(keeper *Keeper) {
	var blocks []*Block
	c.mu.Lock()
	keeper.closed = true
	for _, b := range c.queue {
		if b.keeper == keeper {
			blocks = append(blocks, b)
		}
	}
	c.mu.Unlock()
	c.remove(blocks)
}
