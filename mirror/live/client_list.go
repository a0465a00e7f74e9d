package live

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/vfsmirror/vfsmirror/internal/content"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

const (
	// listingCache holds the blocks of one listing that are read in parts.
	listingCache = 8 << 20
	// keptReplies is enough for several goroutines that each read files in order.
	keptReplies = 16
)

// List implements [Session]. Content is fetched from the owner as it is read, until ctx ends.
func (c *Client) List(ctx context.Context, name string, q Query) (*Listing, error) {
	k, err := c.start(ctx, request{Call: "list", Name: name, Query: q})
	if err != nil {
		return nil, err
	}
	makeContent := fetchedContent(k)
	if q.NoContent {
		makeContent = absentContent()
	}
	entries, err := k.receiveEntries(makeContent)
	if err != nil {
		k.close()
		return nil, err
	}
	return &Listing{Entries: entries, close: k.close}, nil
}

func newBacking(source content.Source) *content.Keeper {
	return content.NewKeeper(source, content.NewCache(listingCache), nil)
}

// remote is content that stands for a block that the owner has.
func remote(backing *content.Keeper, id uint64, size int32) memvfs.Content {
	return alone(content.Piece{Block: backing.Block(id, size), Len: size})
}

// A contentMaker gives the content of each entry of a listing, in their order.
type contentMaker func(*wireEntry) (memvfs.Content, error)

// fetchedContent makes content that is fetched through k as it is read.
func fetchedContent(k *call) contentMaker {
	backing := newBacking(&fetcher{call: k})
	var blocks []memvfs.Content // by id, from 1; files that share one in the session share it here
	block := func(b wireBlock) (c memvfs.Content) {
		if b.ID == uint64(len(blocks))+1 {
			blocks = append(blocks, remote(backing, b.ID, b.Len))
		}
		if b.ID-1 < uint64(len(blocks)) {
			c = blocks[b.ID-1]
		}
		return c
	}
	return func(w *wireEntry) (memvfs.Content, error) { return w.Content.assemble(block) }
}

// absentContent makes content that has the right Size and Allocated, and whose bytes cannot be read.
func absentContent() contentMaker {
	block := newBacking(absent{}).Block(1, content.BlockSize)
	return func(w *wireEntry) (c memvfs.Content, _ error) {
		if w.Allocated < 0 || w.Allocated > w.Content.Size || w.Content.Size > memvfs.MaxFileSize {
			return c, errProtocol
		}
		for c.Size() < w.Allocated {
			size := int32(min(w.Allocated-c.Size(), content.BlockSize))
			c = memvfs.Content(content.Rope(c).WithPiece(content.Piece{Off: c.Size(), Block: block, Len: size}))
		}
		return c.Resize(w.Content.Size), nil
	}
}

// absent is the [content.Source] of a listing that has no content.
type absent struct{}

func (absent) AppendBlock([]byte, uint64, int) ([]byte, error) {
	return nil, errors.New("the listing was made with NoContent")
}

func (k *call) receiveEntries(makeContent contentMaker) (entries []memvfs.Entry, _ error) {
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
		for i := range m.Entries {
			w := &m.Entries[i]
			content, err := makeContent(w)
			if err != nil {
				return nil, err
			}
			entries = append(entries, memvfs.Entry{Path: w.Path, Parent: w.Parent, Inode: memvfs.Inode{
				Ino: w.Ino, Mode: w.Mode, Links: w.Links, Mtime: w.Mtime, Ctime: w.Ctime, Content: content, Target: w.Target,
			}})
		}
	}
}

// fetcher is the [content.Source] of a listing.
type fetcher struct {
	*call
	turn    sync.Mutex
	replies [keptReplies]reply
	oldest  int
}

// A reply is blocks with consecutive ids.
type reply struct {
	first  uint64
	blocks [][]byte
	buf    []byte
}

func (f *fetcher) AppendBlock(dst []byte, id uint64, _ int) ([]byte, error) {
	f.turn.Lock()
	defer f.turn.Unlock()
	for i := range f.replies {
		if r := &f.replies[i]; id-r.first < uint64(len(r.blocks)) {
			return append(dst, r.blocks[id-r.first]...), nil
		}
	}
	r := &f.replies[f.oldest]
	if err := f.fetch(r, id); err != nil {
		return nil, err
	}
	f.oldest = (f.oldest + 1) % keptReplies
	return append(dst, r.blocks[0]...), nil
}

// fetch overwrites r with the block id and those that the owner sends along.
func (f *fetcher) fetch(r *reply, id uint64) error {
	r.first, r.blocks = id, r.blocks[:0]
	_ = f.send(message{Want: id}) // if this fails, so does receive, with the better error
	var m message
	if err := f.receive(&m); err != nil {
		return err
	}
	total := 0
	for _, size := range m.Sizes {
		if size <= 0 || int(size) > replyBytes-total {
			return errProtocol
		}
		total += int(size)
	}
	if total == 0 {
		return errProtocol
	}
	r.buf = slices.Grow(r.buf[:0], total)[:total]
	if _, err := io.ReadFull(f.in, r.buf); err != nil {
		return f.lost()
	}
	rest := r.buf
	for _, size := range m.Sizes {
		r.blocks, rest = append(r.blocks, rest[:size]), rest[size:]
	}
	return nil
}
