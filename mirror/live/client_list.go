package live

import (
	"context"
	"sync"

	"github.com/vfsmirror/vfsmirror/memvfs"
)

// listingCache holds the blocks of one listing that are read in parts.
const listingCache = 8 << 20

// List implements [Session]. Content is fetched from the owner as it is read, until ctx ends.
func (c *Client) List(ctx context.Context, name string, q Query) (*Listing, error) {
	k, err := c.start(ctx, request{Call: "list", Name: name, Query: q})
	if err != nil {
		return nil, err
	}
	entries, err := k.receiveEntries(newBacking(&fetcher{call: k}))
	if err != nil {
		k.close()
		return nil, err
	}
	return &Listing{Entries: entries, close: k.close}, nil
}

func newBacking(source memvfs.Source) *memvfs.Backing {
	return memvfs.NewBuilder(&memvfs.Options{Cache: memvfs.NewCache(listingCache)}).Backing(source)
}

// remote is content that stands for a block that the owner has.
func remote(backing *memvfs.Backing, id uint64, size int32) memvfs.Content {
	return alone(memvfs.Piece{Block: backing.Block(id, size), Len: size})
}

func (k *call) receiveEntries(backing *memvfs.Backing) (entries []memvfs.Entry, _ error) {
	for {
		var m message
		switch err := k.receive(&m); {
		case err != nil:
			return nil, err
		case m.End && len(entries) > 0:
			return entries, nil
		case len(m.Entries) == 0:
			return nil, errProtocol
		}
		for _, w := range m.Entries {
			content, err := w.Content.assemble(func(b wireBlock) memvfs.Content { return remote(backing, b.ID, b.Len) })
			if err != nil {
				return nil, err
			}
			entries = append(entries, memvfs.Entry{Path: w.Path, Parent: w.Parent, Inode: memvfs.Inode{
				Ino: w.Ino, Mode: w.Mode, Links: w.Links, Mtime: w.Mtime, Ctime: w.Ctime, Content: content, Target: w.Target,
			}})
		}
	}
}

// fetcher is the [memvfs.Source] of a listing.
type fetcher struct {
	*call
	turn sync.Mutex
	buf  []byte
}

func (f *fetcher) ReadBlock(id uint64, use func(data []byte)) error {
	f.turn.Lock()
	defer f.turn.Unlock()
	_ = f.send(message{Want: id}) // if this fails, so does receive, with the better error
	m := message{Data: f.buf[:0]}
	if err := f.receive(&m); err != nil {
		return err
	}
	f.buf = m.Data
	use(m.Data)
	return nil
}
