package live

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/protocol"
	"github.com/vfsmirror/vfsmirror/watch"
)

const (
	// feedLinger is how long a stream of events can be resumed after its client has gone.
	feedLinger = time.Minute
	// keptEvents is how many of those that were sent can be sent again.
	keptEvents = 1024
	// maxIdleFeeds bounds the streams that wait to be resumed. One more is dropped.
	maxIdleFeeds = 32
	// feedCommits and feedBytes bound what waits in a stream that can be resumed.
	feedCommits, feedBytes = 4096, 8 << 20
	// mostCommits and mostBytes bound what waits in any other.
	mostCommits, mostBytes = 1 << 16, 256 << 20
	// heartbeat keeps proxies from closing a quiet stream.
	heartbeat = 15 * time.Second
)

// A feed is a watch that outlasts its connection. While nobody reads it, its events wait in the watcher,
// which says so if it overflows. A cursor is the feed's id and how many of its events have been seen.
type feed struct {
	id     string
	events chan Event
	ctx    context.Context
	stop   context.CancelFunc

	turn   chan struct{} // held by the one reader, who may use the next two
	recent []Event
	count  uint64

	// These are guarded by feeds.mu.
	evict  context.CancelFunc // the reader that came last
	users  int
	linger *time.Timer
}

type feeds struct {
	mu   sync.Mutex
	byID map[string]*feed
}

func (q *request) events() error {
	f, seen, err := q.findFeed()
	if err != nil {
		return err
	}
	ctx, leave := q.service.feeds.join(q.ctx, f, !q.flag("once"))
	defer leave()
	select {
	case f.turn <- struct{}{}:
		defer func() { <-f.turn }()
	case <-time.After(5 * farewell): // the earlier reader is stuck in a write
		return protocol.ErrCannotResume
	}
	if seen > f.count || f.count-seen > uint64(len(f.recent)) || f.ctx.Err() != nil {
		return protocol.ErrCannotResume
	}
	q.willSend(protocol.Lines)
	err = q.sendFeed(ctx, f, seen)
	return q.sendLine(protocol.Failure{Problem: protocol.NewError(q.explain(err))})
}

func (q *request) findFeed() (_ *feed, seen uint64, err error) {
	if !q.query.Has("after") {
		f, err := q.startFeed()
		return f, 0, err
	}
	id, count, _ := strings.Cut(q.query.Get("after"), ".")
	seen, err = strconv.ParseUint(count, 10, 64)
	if err != nil {
		return nil, 0, protocol.Invalid("%q is not a cursor", q.query.Get("after"))
	}
	all := &q.service.feeds
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.byID[id] == nil {
		return nil, 0, protocol.ErrCannotResume
	}
	return all.byID[id], seen, nil
}

func (q *request) startFeed() (_ *feed, err error) {
	opts := watch.Options{
		Recursive: q.flag("recursive"), Wait: q.flag("wait"), Existing: q.flag("existing"), Exclude: q.query["exclude"],
		MaxCommits: feedCommits, MaxBytes: feedBytes,
	}
	if q.flag("once") {
		opts.MaxCommits, opts.MaxBytes = mostCommits, mostBytes
	}
	if n := q.number("max_commits"); n > 0 {
		opts.MaxCommits = int(min(n, int64(opts.MaxCommits)))
	}
	if n := q.number("max_bytes"); n > 0 {
		opts.MaxBytes = min(n, opts.MaxBytes)
	}
	if q.query.Has("settle") {
		opts.Settle, err = time.ParseDuration(q.query.Get("settle"))
		if err != nil {
			return nil, protocol.Invalid("settle: %v", err)
		}
	}
	f := &feed{id: rand.Text(), events: make(chan Event, 64), turn: make(chan struct{}, 1)}
	f.ctx, f.stop = context.WithCancel(q.service.ctx)
	_, err = watch.Watch(f.ctx, q.session.m.FS(), q.operand, &opts, func(e watch.Event) {
		select {
		case f.events <- newEvent(e):
		case <-f.ctx.Done():
		}
	})
	if err != nil {
		f.stop()
		return nil, err
	}
	return f, nil
}

// join makes a feed's earlier reader leave, since its connection may be dead without a sign.
func (all *feeds) join(ctx context.Context, f *feed, resumable bool) (_ context.Context, leave func()) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.byID == nil {
		all.byID = make(map[string]*feed)
	}
	all.byID[f.id] = f
	if f.evict != nil {
		f.evict()
	}
	if f.linger != nil {
		f.linger.Stop()
	}
	ctx, cancel := context.WithCancel(ctx)
	f.evict = cancel
	f.users++
	return ctx, func() {
		cancel()
		all.leave(f, resumable)
	}
}

func (all *feeds) leave(f *feed, resumable bool) {
	all.mu.Lock()
	defer all.mu.Unlock()
	f.users--
	idle := 0
	for _, other := range all.byID {
		if other.users == 0 {
			idle++
		}
	}
	if !resumable || idle > maxIdleFeeds {
		all.dropLocked(f)
		return
	}
	f.linger = time.AfterFunc(feedLinger, func() {
		all.mu.Lock()
		defer all.mu.Unlock()
		all.dropLocked(f)
	})
}

// dropLocked ends a feed unless someone reads it.
func (all *feeds) dropLocked(f *feed) {
	if f.users == 0 {
		delete(all.byID, f.id)
		f.stop()
	}
}

// sendFeed sends the events after the first seen, until it fails.
func (q *request) sendFeed(ctx context.Context, f *feed, seen uint64) error {
	encoder := json.NewEncoder(q.w)
	cursor := func() string { return fmt.Sprint(f.id, ".", seen) }
	sendUnseen := func() error {
		for _, e := range f.recent[uint64(len(f.recent))-(f.count-seen):] {
			seen++
			line := encodeEvent(e)
			line.Cursor = cursor()
			if err := encoder.Encode(line); err != nil {
				return err
			}
		}
		return nil
	}
	alive := time.NewTicker(heartbeat)
	defer alive.Stop()
	err := q.sendLine(protocol.Event{Kind: protocol.KindAlive, Cursor: cursor()})
	if err == nil {
		err = q.send(sendUnseen)
	}
	for err == nil {
		select {
		case e := <-f.events:
			f.add(e)
			for range len(f.events) { // they share one write
				f.add(<-f.events)
			}
			err = q.send(sendUnseen)
		case <-alive.C:
			err = q.sendLine(protocol.Event{Kind: protocol.KindAlive, Cursor: cursor()})
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	return err
}

func (f *feed) add(e Event) {
	if len(f.recent) == keptEvents {
		f.recent = f.recent[1:]
	}
	f.recent = append(f.recent, e)
	f.count++
}

// follow sends plain bytes as tail -F prints them, or frames, which also say when the file starts again.
func (q *request) follow() error {
	framed := q.accepts(protocol.Frames)
	q.willSend(protocol.Bytes)
	if framed {
		q.willSend(protocol.Frames)
	}
	from := watch.Position{Ino: uint64(q.number("inode")), Offset: q.number("offset")}
	for chunk, err := range q.session.Follow(q.ctx, q.operand, from) {
		switch {
		case err != nil && framed:
			return q.sendFrame(frameEnd, endFrame(0, q.explain(err)))
		case err != nil:
		case framed:
			err = q.sendFrame(frameChunk, appendInts(nil, boolInt(chunk.Restarted), int64(chunk.End.Ino), chunk.End.Offset), chunk.Data)
		default:
			err = q.send(func() error {
				_, err := q.w.Write(chunk.Data)
				return err
			})
		}
		if err != nil {
			return err
		}
	}
	return nil
}
