package main

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

const (
	clearLine     = "\r\x1b[K"
	progressEvery = 200 * time.Millisecond
)

// A progress counts work, and shows it on stderr if that is a terminal and the work takes a while.
type progress struct {
	entries, bytes atomic.Int64
	// stop clears the line. Stopping twice is fine.
	stop func()
}

func (a *app) progress(doing string) *progress {
	p := &progress{stop: func() {}}
	if !isTerminal(a.stderr) {
		return p
	}
	var drawing sync.WaitGroup
	done, start := make(chan struct{}), time.Now()
	drawing.Go(func() {
		for {
			select {
			case <-done:
				fmt.Fprint(a.stderr, clearLine)
				return
			case <-time.After(progressEvery):
			}
			text := time.Since(start).Truncate(time.Second).String()
			if entries, bytes := p.entries.Load(), p.bytes.Load(); entries > 0 {
				text = amount(entries, bytes) + ", " + text
			} else if bytes > 0 {
				text = humanBytes(bytes) + ", " + text
			}
			fmt.Fprintf(a.stderr, "%s%s: %s", clearLine, doing, text)
		}
	})
	p.stop = sync.OnceFunc(func() {
		close(done)
		drawing.Wait()
	})
	return p
}

// set takes the totals so far.
func (p *progress) set(entries, bytes int64) {
	p.entries.Store(entries)
	p.bytes.Store(bytes)
}

// Write counts bytes.
func (p *progress) Write(data []byte) (int, error) {
	p.bytes.Add(int64(len(data)))
	return len(data), nil
}
