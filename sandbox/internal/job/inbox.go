package job

import (
	"context"
	"math/bits"
	"sync"
	"sync/atomic"
)

// A Table knows the shells that can signal each other, by pid.
type Table struct {
	mu      sync.Mutex
	inboxes map[int]*Inbox
}

// An Inbox takes the signals of one shell or subshell. Signal n is bit n of its sets.
type Inbox struct {
	PID      int
	Writable []string // the roots that the shell may write
	// Wake gets a value when a signal becomes pending.
	Wake             chan struct{}
	Trapped, Ignored atomic.Uint32

	table   *Table
	kill    context.CancelFunc
	pending atomic.Uint32
	fatal   atomic.Int32
}

// The signals with a meaning of their own, as Linux numbers them.
const (
	SignalKill = 9
	harmless   = 1<<17 | 1<<18 | 1<<23 | 1<<28 // CHLD, CONT, URG and WINCH
)

var lastPID atomic.Int64

// Open gives a shell its inbox until Close, and the context that a fatal signal ends.
func (t *Table) Open(ctx context.Context, writable []string) (*Inbox, context.Context) {
	in := &Inbox{PID: 1000 + int(lastPID.Add(1)), Writable: writable, Wake: make(chan struct{}, 1), table: t}
	ctx, in.kill = context.WithCancel(ctx)
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.inboxes == nil {
		t.inboxes = map[int]*Inbox{}
	}
	t.inboxes[in.PID] = in
	return in, ctx
}

// Find returns the inbox of a shell that has not ended, or nil.
func (t *Table) Find(pid int) *Inbox {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.inboxes[pid]
}

// Close says that the shell has ended.
func (in *Inbox) Close() {
	in.kill()
	in.table.mu.Lock()
	defer in.table.mu.Unlock()
	delete(in.table.inboxes, in.PID)
}

// Send delivers a signal from 1 to 31.
func (in *Inbox) Send(signal int) {
	bit := uint32(1) << signal
	switch {
	case signal != SignalKill && in.Trapped.Load()&bit != 0:
		in.pending.Or(bit)
		select {
		case in.Wake <- struct{}{}:
		default:
		}
	case signal == SignalKill || (in.Ignored.Load()|harmless)&bit == 0:
		in.fatal.CompareAndSwap(0, int32(signal))
		in.kill()
	}
}

// Pending returns the lowest signal that waits for its trap, or 0.
func (in *Inbox) Pending() int { return bits.TrailingZeros32(in.pending.Load()) % 32 }

// Handled says that a signal is no longer pending.
func (in *Inbox) Handled(signal int) { in.pending.And(^(uint32(1) << signal)) }

// Fatal returns the signal that ended the shell's context, or 0.
func (in *Inbox) Fatal() int { return int(in.fatal.Load()) }
