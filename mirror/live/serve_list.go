package live

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/vfsmirror/vfsmirror/internal/content"
	"github.com/vfsmirror/vfsmirror/internal/protocol"
	"github.com/vfsmirror/vfsmirror/internal/transfer"
	"github.com/vfsmirror/vfsmirror/internal/transfer/filecopy"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

const (
	// entryBytes is where a frame of entries is full.
	entryBytes = 32 << 10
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

// payload is that of the frame with what read gives.
func (o offers) payload(buf []byte) (parts [][]byte, count int, _ error) {
	data, sizes, err := o.read(buf)
	head := appendInts(nil, int64(len(sizes)))
	for _, size := range sizes {
		head = appendInts(head, int64(size))
	}
	return [][]byte{head, data}, len(sizes), err
}

func (o offers) fitOneReply() bool {
	total := 0
	for _, b := range o {
		total += int(b.len)
	}
	return len(o) <= replyBlocks && total <= replyBytes
}

var replyBuffers = sync.Pool{New: func() any { return new([replyBytes]byte) }}

func (q *request) list() error {
	query := Query{Depth: 1, Follow: q.flag("follow"), At: q.query.Get("at")}
	if q.query.Has("depth") {
		query.Depth = int(q.number("depth"))
	}
	listing, err := q.session.List(q.ctx, q.operand, query)
	if err != nil {
		return err
	}
	if !q.accepts(protocol.Frames) {
		listing.Close()
		return q.replyListing(listing.Entries)
	}
	lease := transfer.NewLease(q.session.opts.StallLimit, listing.Close)
	defer lease.End()
	return q.sendListing(listing.Entries, lease)
}

func (q *request) replyListing(entries []memvfs.Entry) error {
	if len(entries) > protocol.MaxListed {
		return protocol.Errorf(syscall.E2BIG, "%d entries are more than the %d that one listing holds; ask for less depth", len(entries), protocol.MaxListed)
	}
	uncharge, err := q.session.charge(int64(len(entries)) * jsonEntryCost)
	if err != nil {
		return err
	}
	defer uncharge()
	result := protocol.Listing{Entries: make([]protocol.Entry, len(entries))}
	for i := range entries {
		result.Entries[i] = protocol.NewEntry(&entries[i])
	}
	return q.reply(result)
}

// sendListing sends small content along. Other content is held until the client hangs up.
func (q *request) sendListing(entries []memvfs.Entry, lease *transfer.Lease) error {
	var blocks atomic.Pointer[offers]
	ctx, release := q.register(&heldCall{blocks: func(first uint64, buf []byte) ([][]byte, error) {
		offered := blocks.Load()
		if offered == nil || first == 0 || first > uint64(len(*offered)) {
			return nil, errProtocol
		}
		stalled := lease.Renew() // content that is still in the tree stays readable after it lapses
		parts, _, err := (*offered)[first-1:].payload(buf)
		if err != nil && stalled != nil {
			err = fmt.Errorf("%w: %w", stalled, q.session.conceal(err))
		}
		return parts, err
	}})
	defer release()
	q.willSend(protocol.Frames)
	offered, err := q.writeEntries(entries)
	if err != nil {
		return err
	}
	if offered.fitOneReply() {
		parts, count, _ := offered.payload(nil) // the client hears of a failure if it asks for that block
		if count == len(offered) {
			return errors.Join(writeFrame(q, frameListed, appendInts(nil, 0)), writeFrame(q, frameBlocks, parts...))
		}
	}
	blocks.Store(&offered)
	if err := q.sendFrame(frameListed, appendInts(nil, 1)); err != nil {
		return err
	}
	<-ctx.Done()
	return nil
}

func (q *request) writeEntries(entries []memvfs.Entry) (blocks offers, _ error) {
	var ids map[filecopy.Span]uint64
	if q.flag("content") {
		ids = make(map[filecopy.Span]uint64, len(entries))
	}
	var buf []byte
	for i := range entries {
		e := &entries[i]
		buf = appendEntry(buf, e)
		if ids == nil {
			buf = appendInts(buf, e.Content.Size(), e.Content.Allocated())
		} else {
			buf = appendContent(buf, blocks.add(&e.Content, ids))
		}
		if len(buf) < entryBytes && i < len(entries)-1 {
			continue
		}
		if err := writeFrame(q, frameEntries, buf); err != nil {
			return nil, err
		}
		buf = buf[:0]
	}
	return blocks, nil
}

func (q *request) readBlocks() error {
	call, err := q.heldCall()
	if err != nil {
		return err
	}
	if call.blocks == nil {
		return protocol.Invalid("the call is no listing")
	}
	buf := replyBuffers.Get().(*[replyBytes]byte)
	defer replyBuffers.Put(buf)
	parts, err := call.blocks(uint64(q.number("block")), buf[:0])
	if err != nil {
		return err
	}
	q.willSend(protocol.Frames)
	q.w.Header().Set("Content-Length", strconv.Itoa(frameHeader+len(parts[0])+len(parts[1])))
	return writeFrame(q, frameBlocks, parts...)
}
