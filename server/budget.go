package server

import (
	"errors"
	"fmt"
	"net/http"
	runtimemetrics "runtime/metrics"
	"slices"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/protocol"
)

// Options.Memory is divided by these.
const (
	heapShare  = 2 // idle sessions are closed while the live heap is larger; the collector needs the other half
	cacheShare = 8 // content that can be read again
	dirtyShare = 8 // content that is not yet on the device
	workShare  = 8 // what the requests and commands of one session hold
	// sessionShare divides dirtyShare again, so that one session leaves room for the others.
	sessionShare = 4
)

const (
	// busySessions is how many can take all of their workShare at once.
	busySessions = 3
	sweepEvery   = time.Second
	// streamedBody is about what an upload holds before it sends its content on to the store.
	streamedBody = 4 << 20
	// smallBody is taken whatever others hold, so that no session can stop the edits of another.
	smallBody = 64 << 10
)

// charge counts memory that a session's requests and commands hold, or with a negative number no
// longer do. It fails if that is too much, unless nothing else is held: one alone must fit any budget.
func (p *pool) charge(s *session, bytes int64) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.charged += bytes
	s.charged += bytes
	limit := p.opts.Memory / workShare
	switch {
	case bytes <= 0:
	case s.charged > max(limit, bytes):
		return fmt.Errorf("the session's requests and commands hold more than %d MiB of memory", limit>>20)
	case p.charged > max(busySessions*limit, bytes):
		return errors.New("the server is short of memory")
	}
	return nil
}

// reserve admits a request if there is memory for its body.
func (p *pool) reserve(s *session, r *http.Request, route string) (unreserve func(), _ error) {
	dirtyBudget := p.opts.Memory / dirtyShare
	if r.ContentLength != 0 && p.unflushed.Load() > dirtyBudget && s.mirror.Status().PendingBytes > dirtyBudget/int64(p.opts.MaxOpen) {
		return nil, protocol.Errorf(protocol.ErrNotServing, "the server's disk is too far behind")
	}
	size := bodyCost(r, route)
	if size == 0 {
		return func() {}, nil
	}
	unreserve = func() { _ = p.charge(s, -size) } // only growth is refused
	if err := p.charge(s, size); err != nil {
		unreserve()
		return nil, protocol.Errorf(protocol.ErrNotServing, "%v", err)
	}
	return unreserve, nil
}

// bodyCost is about the memory that a request's body takes.
func bodyCost(r *http.Request, route string) int64 {
	const decoded = 3 // JSON is read whole, and then copied
	isStreamed := route == "archive" || route == "files" && r.Method != http.MethodPatch || route == "changes" && r.Header.Get("Content-Type") == protocol.Frames
	switch {
	case r.ContentLength >= 0 && r.ContentLength <= smallBody:
		return 0
	case isStreamed && r.ContentLength < 0:
		return streamedBody
	case isStreamed:
		return min(r.ContentLength, streamedBody)
	case r.ContentLength < 0:
		return protocol.MaxJSON
	}
	return decoded * min(r.ContentLength, protocol.MaxJSON)
}

func (p *pool) keepBudget() {
	ticker := time.NewTicker(min(sweepEvery, p.opts.Idle))
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			p.sweep()
		case <-p.ctx.Done():
			return
		}
	}
}

// sweep closes the sessions that are idle or taken over and, if memory is short, those used longest ago.
func (p *pool) sweep() {
	var unflushed int64
	for _, s := range p.all() {
		if !s.isOpen() {
			continue
		}
		unflushed += s.mirror.Status().PendingBytes
		if takenOver(s.mirror) { // its watchers must hear of it
			p.running.Go(func() { _ = p.retire(s) }) // which logs it
		}
	}
	p.unflushed.Store(unflushed)

	p.mu.Lock()
	defer p.mu.Unlock()
	var idle []*session
	for _, s := range p.sessions {
		if s.users == 0 && !s.closing && s.isOpen() {
			idle = append(idle, s)
		}
	}
	slices.SortFunc(idle, func(a, b *session) int { return a.lastUsed.Compare(b.lastUsed) })
	shed := 0
	if liveHeap() > p.opts.Memory/heapShare {
		shed = min(len(idle)/8+1, parallelCloses)
	}
	for i, s := range idle {
		if i < shed || time.Since(s.lastUsed) > p.opts.Idle {
			s.closing = true
			p.running.Go(func() { _ = p.finish(s) }) // which logs it
		}
	}
}

// liveHeap is the process's, as of the last collection.
func liveHeap() int64 {
	sample := []runtimemetrics.Sample{{Name: "/gc/heap/live:bytes"}}
	runtimemetrics.Read(sample)
	return int64(sample[0].Value.Uint64())
}
