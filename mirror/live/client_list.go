package live

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"net/http"
	"net/url"
	"sync"
	"syscall"

	"github.com/vfsmirror/vfsmirror/internal/content"
	"github.com/vfsmirror/vfsmirror/internal/protocol"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

const (
	// listingCache holds the blocks of one listing that are read in parts.
	listingCache = 8 << 20
	// keptReplies is enough for several goroutines that each read files in order.
	keptReplies = 16
)

// errNoName is the error of an empty path, which in a URL would stand for "/".
var errNoName = &fs.PathError{Op: "open", Err: syscall.ENOENT}

// List implements [Session]. Content is fetched from the owner as it is read, until ctx ends.
func (c *Client) List(ctx context.Context, name string, q Query) (*Listing, error) {
	if name == "" {
		return nil, errNoName
	}
	query := flags(map[string]bool{"follow": q.Follow, "content": !q.NoContent})
	query["depth"], query["at"] = itoa(int64(q.Depth)), []string{q.At}
	ctx, cancel := context.WithCancel(ctx)
	response, err := c.do(ctx, call{method: http.MethodGet, route: "list", operand: name, query: query, header: acceptFrames()})
	if err != nil {
		cancel()
		return nil, err
	}
	listing := &Listing{close: func() {
		response.Body.Close()
		cancel()
	}}
	f := &fetcher{client: c, ctx: ctx, id: response.Header.Get(protocol.CallHeader)}
	makeContent := fetchedContent(f)
	if q.NoContent {
		makeContent = absentContent()
	}
	listing.Entries, err = f.readListing(newFrameReader(response.Body), makeContent)
	if err != nil {
		err = lost(ctx, err)
		listing.Close()
		return nil, err
	}
	return listing, nil
}

func newBacking(source content.Source) *content.Keeper {
	return content.NewKeeper(source, content.NewCache(listingCache), nil)
}

// remote is content that stands for a block that the owner has.
func remote(backing *content.Keeper, id uint64, size int32) memvfs.Content {
	return alone(content.Piece{Block: backing.Block(id, size), Len: size})
}

// A contentMaker decodes the content of each entry of a listing, in their order.
type contentMaker func(*decoder) (memvfs.Content, error)

// fetchedContent makes content that is fetched as it is read.
func fetchedContent(f *fetcher) contentMaker {
	backing := newBacking(f)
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
	return func(d *decoder) (memvfs.Content, error) { return d.content().assemble(block) }
}

// absentContent makes content that has the right Size and Allocated, and whose bytes cannot be read.
func absentContent() contentMaker {
	block := newBacking(absent{}).Block(1, content.BlockSize)
	return func(d *decoder) (c memvfs.Content, _ error) {
		whole, allocated := d.int(), d.int()
		if allocated < 0 || allocated > whole || whole > memvfs.MaxFileSize {
			return c, errProtocol
		}
		for c.Size() < allocated {
			size := int32(min(allocated-c.Size(), content.BlockSize))
			c = memvfs.Content(content.Rope(c).WithPiece(content.Piece{Off: c.Size(), Block: block, Len: size}))
		}
		return c.Resize(whole), nil
	}
}

// absent is the [content.Source] of a listing that has no content.
type absent struct{}

func (absent) AppendBlock([]byte, uint64, int) ([]byte, error) {
	return nil, errors.New("the listing was made with NoContent")
}

func (f *fetcher) readListing(frames *frameReader, makeContent contentMaker) (entries []memvfs.Entry, _ error) {
	for {
		kind, payload, err := frames.next()
		d := decoder{rest: payload}
		switch {
		case err != nil:
			return nil, err
		case kind == frameListed && len(entries) > 0 && d.int() != 0:
			return entries, nil
		case kind == frameListed && len(entries) > 0:
			f.oldest = 1
			return entries, f.replies[0].read(frames, 1)
		case kind != frameEntries:
			return nil, errProtocol
		}
		for len(d.rest) > 0 {
			e := d.entry()
			e.Content, err = makeContent(&d)
			if err != nil || d.err != nil {
				return nil, errProtocol
			}
			entries = append(entries, e)
		}
	}
}

// fetcher is the [content.Source] of a listing.
type fetcher struct {
	client *Client
	ctx    context.Context
	id     string // of the call that holds the content

	turn    sync.Mutex
	replies [keptReplies]reply
	oldest  int
}

// A reply is blocks with consecutive ids.
type reply struct {
	first  uint64
	blocks [][]byte
	buf    bytes.Buffer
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
	response, err := f.client.do(f.ctx, call{method: http.MethodGet, route: "calls", operand: f.id, query: url.Values{"block": itoa(int64(id))}})
	if errors.Is(err, ErrNotServing) {
		return ErrDisconnected // the content went with the owner
	}
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if err := r.read(newFrameReader(response.Body), id); err != nil {
		return lost(f.ctx, err)
	}
	if len(r.blocks) == 0 {
		return errProtocol
	}
	return nil
}

// read overwrites r with the frame of blocks that ends a response.
func (r *reply) read(frames *frameReader, first uint64) error {
	r.first, r.blocks = first, r.blocks[:0]
	frames.buf = r.buf
	kind, payload, err := frames.next()
	r.buf = frames.buf
	if err != nil {
		return err
	}
	_, _ = frames.in.Peek(1) // having seen the end, net/http uses the connection again
	d := decoder{rest: payload}
	sizes := make([]int64, d.count())
	for i := range sizes {
		sizes[i] = d.int()
	}
	for _, size := range sizes {
		if size <= 0 || size > int64(len(d.rest)) {
			return errProtocol
		}
		r.blocks, d.rest = append(r.blocks, d.rest[:size]), d.rest[size:]
	}
	if kind != frameBlocks {
		return errProtocol
	}
	return d.err
}
