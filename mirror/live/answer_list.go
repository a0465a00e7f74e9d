package live

import (
	"fmt"
	"slices"

	"github.com/vfsmirror/vfsmirror/internal/content"
	"github.com/vfsmirror/vfsmirror/internal/transfer"
	"github.com/vfsmirror/vfsmirror/internal/transfer/filecopy"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

const (
	// entriesPerMessage keeps the messages of a listing small.
	entriesPerMessage = 512
	// replyBlocks and replyBytes bound what is read ahead for a block that is wanted.
	replyBlocks = 256
	replyBytes  = 4 * content.BlockSize
)

// An offer is a block of a listing: a part of a file that the client can ask for.
type offer struct {
	content *memvfs.Content
	off     int64
	len     int32
}

// offers are numbered from 1.
type offers []offer

// add describes content. Bytes that were offered before keep their number, which is in ids, and
// small pieces share a block, so a file's history costs the client little.
func (o *offers) add(c *memvfs.Content, ids map[filecopy.Span]uint64) wireContent {
	w := wireContent{Size: c.Size()}
	for off, span := range filecopy.Spans(*c, filecopy.SmallPiece) {
		id := ids[span]
		if id == 0 {
			*o = append(*o, offer{c, off, span.Len})
			id = uint64(len(*o))
			ids[span] = id
		}
		w.Blocks = append(w.Blocks, wireBlock{ID: id, Off: off, Len: span.Len})
	}
	return w
}

// read appends to buf the first block and some after it, as a round trip for each small file would
// cost more than the file. Only a failure of the first is an error.
func (o offers) read(buf []byte) (_ []byte, sizes []int32, _ error) {
	for _, b := range o[:min(len(o), replyBlocks)] {
		end := len(buf) + int(b.len)
		if end > replyBytes {
			break
		}
		buf = slices.Grow(buf, int(b.len))
		if _, err := b.content.ReadAt(buf[len(buf):end], b.off); err != nil && sizes == nil {
			return buf, nil, err
		} else if err != nil {
			break
		}
		buf, sizes = buf[:end], append(sizes, b.len)
	}
	return buf, sizes, nil
}

func (c *served) list() error {
	listing, err := c.local.List(c.ctx, c.Name, c.Query)
	if err != nil {
		return err
	}
	lease := transfer.NewLease(c.local.opts.StallLimit, listing.Close)
	defer lease.End()
	blocks, err := c.sendEntries(listing.Entries)
	var buf []byte
	for err == nil {
		var m *message
		m, err = c.receive()
		if err != nil {
			break
		}
		if m.Want == 0 || m.Want > uint64(len(blocks)) {
			return errProtocol
		}
		// Content that is still in the tree stays readable after the lease lapses.
		stalled := lease.Renew()
		data, sizes, failed := blocks[m.Want-1:].read(buf[:0])
		if failed != nil && stalled != nil {
			failed = fmt.Errorf("%w: %w", stalled, failed)
		}
		buf, err = data, c.sendWith(message{Sizes: sizes, Failed: toWire(failed)}, data)
	}
	return err
}

func (c *served) sendEntries(entries []memvfs.Entry) (blocks offers, _ error) {
	m := message{Entries: make([]wireEntry, 0, min(len(entries), entriesPerMessage))}
	var ids map[filecopy.Span]uint64
	if !c.Query.NoContent {
		ids = make(map[filecopy.Span]uint64, len(entries))
	}
	for part := range slices.Chunk(entries, entriesPerMessage) {
		m.Entries = m.Entries[:0]
		for i := range part {
			e := &part[i]
			w := wireEntry{
				Path: e.Path, Target: e.Target, Parent: e.Parent, Ino: e.Ino, Mode: e.Mode, Links: e.Links,
				Mtime: e.Mtime, Ctime: e.Ctime,
			}
			if c.Query.NoContent {
				w.Content.Size, w.Allocated = e.Content.Size(), e.Content.Allocated()
			} else {
				w.Content = blocks.add(&e.Content, ids)
			}
			m.Entries = append(m.Entries, w)
		}
		if err := c.queue(m); err != nil {
			return nil, err
		}
	}
	return blocks, c.send(message{End: true})
}
