package fusefs

import (
	"slices"
	"sync"
	"time"
)

const (
	// maxPreemption is how long a thread that is ready to run is taken to wait for a processor at most.
	maxPreemption = 500 * time.Millisecond
	// trackingTime is how long after a change the readers of a file are tracked.
	trackingTime = 2 * maxPreemption
	// readTime is more processor time than a read needs to get from a page to the size.
	readTime = 100 * time.Microsecond
)

// readers are the threads that may be in the middle of reading a file from the kernel's cache.
//
// A read takes its pages first and the size second, with no lock held. If it loses the processor in
// between, while the last page is dropped and the file grows, it goes on with the zeros past the
// old end. So a file may grow only when every read that took a dropped page has gone on.
//
// A read that reaches past the end asks for the attributes first, unless the kernel has them cached.
// So while a file is changing, it is not allowed to cache them, and that tells who reads.
type readers struct {
	mu             sync.Mutex
	threads        []reader
	trackedUntil   time.Time // zero once the kernel may have the attributes cached
	untrackedUntil time.Time // reads that began before the tracking may be under way
}

type reader struct {
	thread uint32
	at     time.Time // of its last request
}

func (rs *readers) add(thread uint32) {
	now := time.Now()
	rs.mu.Lock()
	defer rs.mu.Unlock()
	rs.threads = slices.DeleteFunc(rs.threads, func(r reader) bool {
		return r.thread == thread || now.Sub(r.at) > maxPreemption
	})
	rs.threads = append(rs.threads, reader{thread, now})
}

// track starts or prolongs the tracking. If it has just started, the caller must make the kernel
// forget the attributes. hasPages says whether there is anything that a read could have taken.
func (rs *readers) track(hasPages bool) (started bool) {
	now := time.Now()
	rs.mu.Lock()
	defer rs.mu.Unlock()
	started = rs.trackedUntil.IsZero()
	if started && hasPages {
		rs.untrackedUntil = now.Add(maxPreemption)
	}
	rs.trackedUntil = now.Add(trackingTime)
	return started
}

// untrack ends the tracking if its time is up, and reports whether the attributes may be cached.
func (rs *readers) untrack() bool {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if !rs.trackedUntil.IsZero() && time.Now().Before(rs.trackedUntil) {
		return false
	}
	rs.trackedUntil = time.Time{}
	return true
}

// anyUntracked reports whether a read from before the tracking may still have the last page.
func (rs *readers) anyUntracked() bool {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	return time.Now().Before(rs.untrackedUntil)
}

func (rs *readers) noneUntracked() {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	rs.untrackedUntil = time.Time{}
}

// await returns once no tracked read is between a page that it took before the call and the size.
// A thread is not at that point if it sleeps, has run for a while, or has made another request.
func (rs *readers) await() {
	rs.mu.Lock()
	threads := slices.Clone(rs.threads)
	rs.mu.Unlock()
	for _, r := range threads {
		if !rs.mayBePreempted(r) {
			continue
		}
		enough := runTimeOf(r.thread) + readTime
		for rs.mayBePreempted(r) && runTimeOf(r.thread) < enough {
			pause()
		}
	}
}

func (rs *readers) mayBePreempted(r reader) bool {
	rs.mu.Lock()
	isLast := slices.Contains(rs.threads, r)
	rs.mu.Unlock()
	return isLast && time.Since(r.at) < maxPreemption && stateOf(r.thread) == runnable
}
