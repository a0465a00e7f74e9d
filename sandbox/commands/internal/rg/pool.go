package rg

import (
	"bytes"
	"context"
	"runtime"
	"sync"

	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
)

const (
	maxWorkers = 8
	// A batch is full at either of these.
	batchFiles = 128
	batchBytes = 1 << 20
	// batchesAhead is how many, for each worker, may be under way or waiting for their turn.
	batchesAhead = 4
	// chunksAhead is how much a batch may print before its turn.
	chunksAhead = 8
)

// A pool searches files on every core, and prints the results in the order of the files.
type pool struct {
	*tool.Call
	query   *query
	own     *worker // for streams, and for a search too small to share out
	threads int

	next    *batch
	pending []*batch // given to the workers, the oldest first
	work    chan *batch
	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
	started int

	printed bool
	total   stats
}

// A batch is files that one worker searches in a row.
type batch struct {
	files  []tool.Node
	bytes  int64
	output chan []byte
	// These are valid once output is closed.
	stats  stats
	errors []error
}

func newPool(c *tool.Call, q *query) (p *pool, err error) {
	p = &pool{Call: c, query: q, next: new(batch), threads: min(runtime.GOMAXPROCS(0), maxWorkers)}
	if asked := c.Int("j", 0); asked > 0 {
		p.threads = min(p.threads, asked)
	}
	p.own, err = newWorker(c.Worker(c.Ctx, p), q)
	if err != nil {
		return nil, err
	}
	p.work = make(chan *batch, p.threads*batchesAhead)
	p.ctx, p.stop = context.WithCancel(c.Ctx)
	return p, nil
}

// Write prints the output of a worker. That has a separator before every file, even the first of all.
func (p *pool) Write(data []byte) (int, error) {
	text := data
	if !p.printed {
		text = bytes.TrimPrefix(data, []byte(p.query.fileSeparator()))
		p.printed = true
	}
	p.PrintBytes(text)
	return len(data), p.Out.Flush()
}

// add searches a file, now or soon, and reports whether more are wanted.
func (p *pool) add(n *tool.Node) bool {
	if isStream(n) {
		p.drain()
	}
	p.next.files = append(p.next.files, *n)
	p.next.bytes += n.Size()
	switch {
	case isStream(n):
		p.drain()
	case len(p.next.files) < batchFiles && p.next.bytes < batchBytes:
	case p.threads == 1:
		p.drain()
	default:
		p.share()
	}
	return p.query.mode != printNoResults || p.query.stats || p.total.SearchesWithMatch == 0
}

// share hands the next batch to the workers.
func (p *pool) share() {
	if len(p.pending) == cap(p.work) {
		p.printOldest()
	}
	if p.started < p.threads && p.started <= len(p.pending) {
		p.started++
		p.startWorker()
	}
	p.next.output = make(chan []byte, chunksAhead)
	p.pending = append(p.pending, p.next)
	p.work <- p.next
	p.next = &batch{files: make([]tool.Node, 0, batchFiles)}
}

func (p *pool) startWorker() {
	out := &batchWriter{ctx: p.ctx}
	c := p.Worker(p.ctx, out)
	p.running.Go(func() {
		w, err := newWorker(c, p.query)
		for b := range p.work {
			out.batch = b
			if err == nil {
				w.searchBatch(b)
			} else {
				b.errors = []error{err}
			}
			close(b.output)
		}
	})
}

// batchWriter holds up a worker that prints much before its turn.
type batchWriter struct {
	ctx   context.Context
	batch *batch
}

func (w *batchWriter) Write(data []byte) (int, error) {
	select {
	case w.batch.output <- bytes.Clone(data):
		return len(data), nil
	case <-w.ctx.Done():
		return 0, w.ctx.Err()
	}
}

func (p *pool) printOldest() {
	b := p.pending[0]
	p.pending = p.pending[1:]
	for data := range b.output {
		_, _ = p.Write(data) // a failure stops the call, and so the workers
	}
	p.collect(b)
}

func (p *pool) collect(b *batch) {
	p.total.add(b.stats)
	for _, err := range b.errors {
		p.Report(p.UnlessQuiet(p.Has("no-messages"), err))
	}
}

// drain completes the search of every file so far.
func (p *pool) drain() {
	if len(p.pending) > 0 {
		p.share()
	}
	for len(p.pending) > 0 {
		p.printOldest()
	}
	p.own.searchBatch(p.next)
	p.collect(p.next)
	p.next = &batch{files: p.next.files[:0]}
}

// close ends the workers.
func (p *pool) close() {
	p.stop()
	close(p.work)
	p.running.Wait()
}
