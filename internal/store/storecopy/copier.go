package storecopy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"syscall"

	"github.com/vfsmirror/vfsmirror/internal/store/batch"
	"github.com/vfsmirror/vfsmirror/internal/store/storeerr"
	"github.com/vfsmirror/vfsmirror/internal/transfer"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// copyStep is how much content a copy holds in memory before it writes.
const copyStep = 16 << 20

// A copier reads content once, however many files and snapshots share it, and so checks it. If it
// has a store, it also puts the content there, shared in the same way.
type copier struct {
	store  Store // nil to check only
	staged *batch.Batch
	joins  bool // runs of small pieces become one
	done   map[transfer.Span]copied
	bytes  int64 // read and found intact
	buf    []byte
}

type copied struct {
	content memvfs.Content
	damage  error
}

// newCopier returns a copier into a new store, or with nil into none.
func newCopier(store Store) (*copier, error) {
	c := &copier{store: store, staged: batch.New(), done: make(map[transfer.Span]copied), buf: make([]byte, memvfs.BlockSize)}
	if store == nil {
		return c, nil
	}
	b := memvfs.NewBuilder(&memvfs.Options{Cache: memvfs.NewCache(0)})
	if err := store.Load(b); err != nil {
		return nil, err
	}
	if len(store.Info().Roots) > 0 {
		return nil, fmt.Errorf("the store to copy into is not new: %w", syscall.EEXIST)
	}
	b.Build().Pin() // for good: the store is closed when the copy is done
	return c, nil
}

// content returns the copy of from, with holes for the bytes that are damaged, and counts those.
func (c *copier) content(ctx context.Context, from memvfs.Content) (to memvfs.Content, damaged int64, err error) {
	var small int32
	if c.joins {
		small = transfer.SmallPiece
	}
	for off, s := range transfer.Spans(from, small) {
		result, ok := c.done[s]
		if !ok {
			result, err = c.copy(from, off, c.buf[:s.Len])
			if err != nil || ctx.Err() != nil {
				return to, 0, cmp.Or(err, ctx.Err())
			}
			c.done[s] = result
		}
		if result.damage != nil {
			damaged += int64(s.Len)
		}
		to = to.Splice(off, result.content)
	}
	return to.Resize(from.Size()), damaged, nil
}

func (c *copier) copy(from memvfs.Content, off int64, data []byte) (copied, error) {
	if _, err := from.ReadAt(data, off); errors.Is(err, storeerr.ErrDamaged) {
		return copied{damage: err}, nil
	} else if err != nil {
		return copied{}, err
	}
	c.bytes += int64(len(data))
	if c.store == nil {
		return copied{}, nil
	}
	content := memvfs.NewContent(data)
	lazy, ok := c.store.(stager)
	if !ok {
		return copied{content: content}, nil
	}
	content, err := lazy.Claim(content)
	c.staged.Stage(content)
	if err == nil && c.staged.Bytes >= copyStep {
		err = c.store.Write(c.staged)
		c.staged = batch.New()
	}
	return copied{content: content}, err
}

// writeTree stores entries, whose content came from the copier, with their inode numbers and
// times. Numbers up to lastIno are not used again.
func (c *copier) writeTree(entries []memvfs.Entry, roots []string, lastIno uint64) error {
	b := c.staged
	c.staged = batch.New()
	b.SetInode(&memvfs.Inode{Ino: max(lastIno, 1)}, memvfs.Range{})
	b.SetRoots(roots, entries)
	return c.store.Write(b)
}
