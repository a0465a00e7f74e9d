// Package storecopy reads all the content of a tree, to check it or to put it in a new store. It is
// the work of forking, verifying and salvaging, for every kind of store.
package storecopy

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"syscall"

	"github.com/vfsmirror/vfsmirror/internal/content"
	"github.com/vfsmirror/vfsmirror/internal/plumbing"
	"github.com/vfsmirror/vfsmirror/internal/store/batch"
	"github.com/vfsmirror/vfsmirror/internal/transfer/filecopy"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/sink"
)

// copyStep is how much content a copy holds in memory before it writes.
const copyStep = 16 << 20

// A copier reads content once, however many files and snapshots share it, and so checks it. If it
// has a store, it also puts the content there, shared in the same way.
type copier struct {
	store  sink.Store      // nil to check only
	keeper *content.Keeper // nil if the store keeps content in memory
	staged *batch.Batch
	joins  bool // runs of small pieces become one
	done   map[filecopy.Span]copied
	bytes  int64 // read and found intact
	buf    []byte
	holds  sink.Batch // the tree that the store has, if it has been given one
}

type copied struct {
	content memvfs.Content
	damage  error
}

// newCopier returns a copier into a new store, or with nil into none.
func newCopier(store sink.Store) (*copier, error) {
	c := &copier{store: store, staged: batch.New(), done: make(map[filecopy.Span]copied), buf: make([]byte, content.BlockSize)}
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
	c.keeper = plumbing.Of(b.FS()).Keeper()
	c.keeper.Pin() // for good: the store is closed when the copy is done
	return c, nil
}

// content returns the copy of from, with holes for the bytes that are damaged, and counts those.
func (c *copier) content(ctx context.Context, from memvfs.Content) (to memvfs.Content, damaged int64, err error) {
	var small int32
	if c.joins {
		small = filecopy.SmallPiece
	}
	for off, s := range filecopy.Spans(from, small) {
		result, ok := c.done[s]
		if !ok {
			result, err = c.copy(from, off, c.buf[:s.Len])
			if err == nil {
				err = ctx.Err()
			}
			if err != nil {
				return to, 0, err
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
	if _, err := from.ReadAt(data, off); errors.Is(err, sink.ErrDamaged) {
		return copied{damage: err}, nil
	} else if err != nil {
		return copied{}, err
	}
	c.bytes += int64(len(data))
	if c.store == nil {
		return copied{}, nil
	}
	rope := content.New(data, c.keeper)
	result := copied{content: memvfs.Content(rope)}
	if c.keeper == nil {
		return result, nil
	}
	c.keeper.Lend(rope)
	c.staged.Stage(result.content)
	if c.staged.Bytes < copyStep {
		return result, nil
	}
	full := c.staged
	c.staged = batch.New()
	return result, c.store.Write(&full.Batch)
}

// writeTree makes the store hold entries, whose content came from the copier, with their inode
// numbers and times. Numbers up to lastIno are not used again.
func (c *copier) writeTree(entries []memvfs.Entry, roots []string, lastIno uint64) error {
	b := c.staged
	c.staged = batch.New()
	b.SetRoots(roots, entries)
	before := c.holds
	c.holds = sink.Batch{Inodes: maps.Clone(b.Inodes), Entries: maps.Clone(b.Entries)}
	for ino, old := range before.Inodes {
		switch n := b.Inodes[ino]; {
		case n == nil:
			b.SetInode(&memvfs.Inode{Ino: ino}, memvfs.Range{})
		case n.Inode == old.Inode:
			delete(b.Inodes, ino)
		default:
			b.SetInode(&n.Inode, memvfs.Range{Len: old.Content.Size()})
		}
	}
	for name, ino := range before.Entries {
		if b.Entries[name] == ino {
			delete(b.Entries, name)
		} else {
			b.SetEntry(name, b.Entries[name])
		}
	}
	if lastIno > 0 && c.holds.Inodes[lastIno] == nil {
		b.SetInode(&memvfs.Inode{Ino: lastIno}, memvfs.Range{})
	}
	return c.store.Write(&b.Batch)
}
