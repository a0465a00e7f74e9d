package server

import (
	"net/http"
	runtimemetrics "runtime/metrics"
	"slices"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/protocol"
)

// Options.Memory is divided by these.
const (
	heapShare    = 2 // idle sessions are closed while the live heap is larger; the collector needs the other half
	cacheShare   = 8 // content that can be read again
	dirtyShare   = 8 // content that is not yet on the device
	bodyShare    = 8 // requests that are being read
	commandShare = 8 // what one command holds, as sort does
	// sessionShare divides dirtyShare and bodyShare again, so that one session leaves room for the others.
	sessionShare = 4
)

const (
	sweepEvery = time.Second
	// streamedBody is about what an upload holds before it sends its content on to the store.
	streamedBody = 4 << 20
)

// reserve admits a request if there is memory for it.
func (p *pool) reserve(s *session, r *http.Request) (unreserve func(), _ error) {
	size := min(r.ContentLength, protocol.MaxJSON)
	switch {
	case size == 0:
		return func() {}, nil
	case size < 0 || r.Method == http.MethodPut && size > streamedBody:
		size = streamedBody
	}
	dirtyBudget := p.opts.Memory / dirtyShare
	if p.unflushed.Load() > dirtyBudget && s.mirror.Status().PendingBytes > dirtyBudget/int64(p.opts.MaxOpen) {
		return nil, protocol.Errorf(protocol.ErrNotServing, "the server's disk is too far behind")
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	budget := p.opts.Memory / bodyShare
	if p.bodyBytes > budget || s.bodyBytes > budget/sessionShare {
		return nil, protocol.Errorf(protocol.ErrNotServing, "too many large requests are under way")
	}
	p.bodyBytes += size
	s.bodyBytes += size
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.bodyBytes -= size
		s.bodyBytes -= size
	}, nil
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
