//go:build !js

package mirror

import (
	"context"
	"log/slog"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/plumbing"
	"github.com/vfsmirror/vfsmirror/internal/plumbing/logs"
	"github.com/vfsmirror/vfsmirror/internal/store/boltstore"
)

const (
	quietTime     = 2 * time.Second // a file or a store that has not changed for so long is not busy
	lastStepTime  = 10 * time.Second
	minShrinkSize = 64 << 20
	quickCopySize = 256 << 20
)

// A tidier looks after a session that has been written to. It joins the pieces of fragmented files,
// and compacts a store of which most holds nothing.
type tidier struct {
	m      *Mirror
	store  *boltstore.Store
	ctx    context.Context
	cancel func()

	written atomic.Bool // at all
	busy    atomic.Bool // written since the last round began
	due     atomic.Bool // a round is on its way

	round    sync.Mutex
	failedAt int64 // the unused bytes when compacting last failed; guarded by round
}

func newTidier(store *boltstore.Store) *tidier {
	t := &tidier{store: store}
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
		t.m.sink.After(quietTime, t.tidy)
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
	left := t.defragment(t.ctx, time.Now().Add(-quietTime))
	if left || busy && t.store.Info().StoreBytes > minShrinkSize {
		t.plan()
		return
	}
	t.shrink(t.ctx, math.MaxInt64)
}

// defragment leaves half of the room alone. A joined file that does not fit would fail every later
// flush, since it is a commit like any other.
func (t *tidier) defragment(ctx context.Context, quietSince time.Time) (left bool) {
	room := t.store.Room() - t.m.sink.Status().PendingBytes
	return plumbing.Of(t.m.fsys).Defragment(ctx, quietSince, room/2)
}

// shrink starts no copy that is bound to fail, since each would hold up the flushes again.
func (t *tidier) shrink(ctx context.Context, largestCopy int64) {
	size := t.store.Info().StoreBytes
	if size <= minShrinkSize || t.m.sink.FlushStore(ctx) != nil {
		return
	}
	unused := t.store.Unused()
	copyFits := size-unused <= min(largestCopy, t.store.DiskRoom())
	if !copyFits || unused <= 2*t.failedAt || !worthShrinking(size, unused) {
		return
	}
	t.failedAt = 0
	if err := t.store.Shrink(ctx); err != nil && ctx.Err() == nil {
		t.failedAt = unused
		logs.Log(t.m.logger, slog.LevelWarn, "vfsmirror: cannot compact the store", "error", err)
	}
}

// worthShrinking asks more of a copy that takes long, since flushes wait for it.
func worthShrinking(size, unused int64) bool {
	used := size - unused
	if used <= quickCopySize {
		return unused > used
	}
	return unused > 3*used
}

// finish ends the rounds, and does what they have left.
func (t *tidier) finish() {
	t.cancel()
	t.round.Lock()
	defer t.round.Unlock()
	status := t.m.sink.Status()
	changed := t.written.Load() || status.PendingBytes > 0
	if !changed || status.LastError != nil {
		return
	}
	forAWhile(func(ctx context.Context) {
		t.defragment(ctx, time.Now().Add(time.Hour)) // every file counts as quiet
	})
	forAWhile(func(ctx context.Context) {
		t.shrink(ctx, quickCopySize) // a larger copy might run out of time at every close
	})
}

func forAWhile(step func(context.Context)) {
	ctx, cancel := context.WithTimeout(context.Background(), lastStepTime)
	defer cancel()
	step(ctx)
}
