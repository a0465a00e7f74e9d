package pack

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
)

// The cache holds a pack's content in segments. A read that misses fetches the aligned window of
// segments around it, since neighbours in a pack are neighbours in the tree. The window starts at one
// segment, so that one file costs little, and grows while misses keep coming, so that a whole tree
// costs few requests. At its largest, the window after it is fetched ahead too.
const (
	segmentSize = 256 << 10
	maxWindow   = 16
	scanMisses  = 3                // what one more counts for, if it goes on where others have ended
	calmAfter   = 10 * time.Second // without a miss, and then the window is small again
)

var errNotCached = errors.New("the cache did not keep what was fetched")

// readAhead is the recent misses of one owner's packs.
type readAhead struct {
	mu       sync.Mutex
	misses   int
	lastMiss time.Time
	fetching map[segment]*fetch
	// triggers are the first segments of windows that were fetched ahead. Reading one fetches the next.
	triggers map[segment]bool
}

type segment struct {
	pack  ID
	index int
}

// A fetch is one request for a run of segments.
type fetch struct {
	place      Place // of some chunk in the pack
	first, end int
	done       chan struct{}
	err        error
}

func (p *Packs) segmentKey(s segment) string {
	return p.scope + "/" + p.Key(s.pack) + "/" + strconv.Itoa(s.index)
}

func (p Place) segments() (first, end int) {
	return p.Offset / segmentSize, (p.Offset+p.Length-1)/segmentSize + 1
}

func (p *Packs) uncache(place Place) {
	first, end := place.segments()
	for i := first; i < end; i++ {
		p.cache.Remove(p.segmentKey(segment{place.Pack, i}))
		recent.Remove(ownedSegment{p, segment{place.Pack, i}})
	}
}

// readCached fills sealed from the cache, and fetches what that lacks.
func (p *Packs) readCached(ctx context.Context, place Place, sealed []byte) error {
	for offset := place.Offset; len(sealed) > 0; {
		s, within := segment{place.Pack, offset / segmentSize}, offset%segmentSize
		part := sealed[:min(len(sealed), segmentSize-within)]
		p.keepAhead(ctx, place, s)
		if !p.readSegment(s, part, within) {
			if f := p.missed(ctx, place, s); f != nil {
				<-f.done
				if f.err != nil {
					return f.err
				}
			}
			if !p.readSegment(s, part, within) {
				return errNotCached
			}
		}
		offset, sealed = offset+len(part), sealed[len(part):]
	}
	return nil
}

type ownedSegment struct {
	packs *Packs
	segment
}

// recent has the segments that the process has just read from, with the bytes of those that it has
// read from twice. That spares a scan opening a file for each small chunk.
var recent, _ = lru.New[ownedSegment, []byte](16) // the size is valid

// readSegment fills part from an offset of a segment, if that is cached.
func (p *Packs) readSegment(s segment, part []byte, offset int) bool {
	data, again := recent.Get(ownedSegment{p, s})
	if data == nil && (!again || len(part) > segmentSize/16) {
		recent.ContainsOrAdd(ownedSegment{p, s}, nil)
		return p.cache.ReadAt(p.segmentKey(s), part, int64(offset))
	}
	if data == nil {
		data = p.cache.Get(p.segmentKey(s))
		if data == nil {
			return false
		}
		recent.Add(ownedSegment{p, s}, data)
	}
	return copy(part, data[min(offset, len(data)):]) == len(part)
}

// missed returns the fetch that brings a segment of a chunk, or nil if it has come meanwhile.
func (p *Packs) missed(ctx context.Context, place Place, s segment) *fetch {
	r := &p.readAhead
	r.mu.Lock()
	defer r.mu.Unlock()
	if f := r.fetching[s]; f != nil {
		return f
	}
	if time.Since(r.lastMiss) > calmAfter {
		r.misses, r.triggers = 0, nil
	}
	if p.isScanLocked(s) {
		r.misses += scanMisses
	}
	largest := int(min(maxWindow, max(1, p.cache.Limit()/8/segmentSize))) // or windows would push each other out
	window := min(1<<min(r.misses/2, maxWindow), largest)
	r.misses++
	r.lastMiss = time.Now()
	first := s.index / window * window
	_, chunkEnd := place.segments()
	f := p.startLocked(ctx, place, s.index, first, max(first+window, chunkEnd))
	if window == maxWindow {
		p.startAheadLocked(ctx, place, first+window)
	}
	return f
}

// isScanLocked reports whether a segment follows two that have been fetched.
func (p *Packs) isScanLocked(s segment) bool {
	fetched := func(s segment) bool { return p.readAhead.fetching[s] != nil || p.cache.Has(p.segmentKey(s)) }
	return fetched(segment{s.pack, s.index - 1}) && fetched(segment{s.pack, s.index - 2})
}

// keepAhead fetches the next window when a reader enters one that was fetched ahead of it.
func (p *Packs) keepAhead(ctx context.Context, place Place, s segment) {
	r := &p.readAhead
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.triggers[s] {
		delete(r.triggers, s)
		r.lastMiss = time.Now()
		p.startAheadLocked(ctx, place, s.index+maxWindow)
	}
}

func (p *Packs) startAheadLocked(ctx context.Context, place Place, first int) {
	if p.startLocked(ctx, place, first, first, first+maxWindow) == nil {
		return
	}
	if p.readAhead.triggers == nil {
		p.readAhead.triggers = make(map[segment]bool)
	}
	p.readAhead.triggers[segment{place.Pack, first}] = true
}

// startLocked fetches the run of missing segments around one, from low up to high. It returns nil
// if that one is not missing.
func (p *Packs) startLocked(ctx context.Context, place Place, index, low, high int) *fetch {
	r := &p.readAhead
	missing := func(i int) bool {
		s := segment{place.Pack, i}
		return low <= i && i < high && i*segmentSize < place.Content && r.fetching[s] == nil && !p.cache.Has(p.segmentKey(s))
	}
	if !missing(index) {
		return nil
	}
	f := &fetch{place: place, first: index, end: index + 1, done: make(chan struct{})}
	for missing(f.first - 1) {
		f.first--
	}
	for missing(f.end) {
		f.end++
	}
	if r.fetching == nil {
		r.fetching = make(map[segment]*fetch)
	}
	for i := f.first; i < f.end; i++ {
		r.fetching[segment{place.Pack, i}] = f
	}
	go p.run(ctx, f)
	return f
}

func (p *Packs) run(ctx context.Context, f *fetch) {
	start := f.first * segmentSize
	data := make([]byte, min(f.end*segmentSize, f.place.Content)-start)
	_, f.err = p.Read(ctx, f.place.Pack, data, start)
	kept := true
	for i := f.first; i < f.end && f.err == nil; i++ {
		s, size := segment{f.place.Pack, i}, min(len(data), segmentSize)
		if !p.cache.Put(p.segmentKey(s), data[:size]) {
			recent.Add(ownedSegment{p, s}, data[:size])
			kept = false
		}
		data = data[size:]
	}
	p.readAhead.mu.Lock()
	if !kept { // the disk is full or read-only, and a wide window would be fetched again for every read
		p.readAhead.misses, p.readAhead.triggers = 0, nil
	}
	for i := f.first; i < f.end; i++ {
		delete(p.readAhead.fetching, segment{f.place.Pack, i})
	}
	p.readAhead.mu.Unlock()
	close(f.done)
}
