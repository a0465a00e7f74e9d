//go:build !js

package mirror

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/plumbing"
	"github.com/vfsmirror/vfsmirror/internal/plumbing/logs"
	"github.com/vfsmirror/vfsmirror/internal/store/boltstore"
)

const (
	quietTime     = 2 * time.Second // a file or a store that has not changed for so long is not busy
	minShrinkSize = 64 << 20
)

// A tidier looks after a session that has been written to. It joins the pieces of fragmented files,
// and compacts a store of which over three quarters hold nothing.
type tidier struct {
	m      *Mirror
	store  *boltstore.Store
	after  func(time.Duration, func())
	ctx    context.Context
	cancel func()

	written atomic.Bool // ever
	busy    atomic.Bool // written since the last round began
	due     atomic.Bool // a round is on its way
	round   sync.Mutex
}

func newTidier(store *boltstore.Store, after func(time.Duration, func())) *tidier {
	t := &tidier{store: store, after: after}
	if after == nil {
		t.after = func(d time.Duration, f func()) { time.AfterFunc(d, f) }
	}
	t.ctx, t.cancel = context.WithCancel(context.Background())
	return t
}

func (t *tidier) stored() {
	t.written.Store(true)
	t.busy.Store(true)
	t.plan()
}

func (t *tidier) plan() {
	if t.ctx.Err() == nil && t.due.CompareAndSwap(false, true) {
		t.after(quietTime, t.tidy)
	}
}

func (t *tidier) tidy() {
	t.round.Lock()
	defer t.round.Unlock()
	if t.ctx.Err() != nil {
		return
	}
	t.due.Store(false)
	busy := t.busy.Swap(false)
	left := plumbing.Of(t.m.fsys).Defragment(t.ctx, time.Now().Add(-quietTime))
	size := t.store.Info().StoreBytes
	switch {
	case left || busy && size > minShrinkSize:
		t.plan()
	case size > minShrinkSize && t.store.Unused() > size/4*3:
		if err := t.store.Shrink(t.ctx); err != nil && t.ctx.Err() == nil {
			logs.Log(t.m.logger, slog.LevelWarn, "vfsmirror: cannot compact the store", "error", err)
		}
	}
}

// finish ends the rounds, and joins what they have left.
func (t *tidier) finish() {
	t.cancel()
	t.round.Lock()
	defer t.round.Unlock()
	if t.written.Load() && t.m.sink.Status().LastError == nil {
		plumbing.Of(t.m.fsys).Defragment(context.Background(), time.Now().Add(time.Hour))
	}
}
