package crashsim

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
)

// counts says how much a run has checked.
type counts struct {
	states     atomic.Int64 // different disks that were recovered from
	inRecovery atomic.Int64 // those of them that came of a crash after a crash
	faults     atomic.Int64 // lives in which a call failed
}

// workers is more than the processors, since a Close that fails spends its time asleep.
var workers = 3 * runtime.GOMAXPROCS(0)

func upTo(seeds int) func(uint64) bool { return func(seed uint64) bool { return seed < uint64(seeds) } }

// eachSeed runs parallel subtests, and waits for them.
func eachSeed(t *testing.T, more func(seed uint64) bool, run func(t *testing.T, seed uint64)) time.Duration {
	defer debug.SetGCPercent(debug.SetGCPercent(300)) // little is live, and much is thrown away
	start := time.Now()
	var group errgroup.Group
	group.SetLimit(workers)
	for seed := uint64(0); more(seed); seed++ {
		group.Go(func() error {
			t.Run(fmt.Sprint("seed", seed), func(t *testing.T) { run(t, seed) })
			return nil
		})
	}
	_ = group.Wait()
	return time.Since(start).Round(time.Second)
}

// Crashes recovers from at least so many different crash states. They are taken at every call of
// creating, writing, closing, compacting and recovering a store. Each must hold a state no older
// than the last acknowledged one, verify, and take further writes. Lives begin with the store
// in start, or with nil with none.
func Crashes(t *testing.T, boot Boot, start Image, states int) {
	const perSeed = 250
	var total counts
	most := upTo((states + perSeed - 1) / perSeed) // most seeds give more
	more := func(seed uint64) bool { return most(seed) && total.states.Load() < int64(states) }
	took := eachSeed(t, more, func(t *testing.T, seed uint64) {
		w := newWorld(t, boot, start, seed, &total)
		for round := uint64(0); len(w.seen) < perSeed; round++ {
			l := w.firstLife(seed<<8 + round)
			l.depth = 2
			l.live(2, func(s Session) { l.work(s, 10) })
		}
	})
	t.Logf("%d crash states, %d of them after an earlier crash, in %v", total.states.Load(), total.inRecovery.Load(), took)
}

// Faults makes every call of so many lives fail in turn, once and for good, in every way. Half of
// the lives begin with a recovery. An error must name its cause, the tree must keep working, the
// first flush on a healed machine must succeed, and crashes from the fault on are as in [Crashes].
// Of all these runs it makes one in thin, which must be odd to reach every way.
func Faults(t *testing.T, boot Boot, start Image, lives, thin int) {
	eachFault(t, boot, start, lives, thin, func(l *life) {
		l.depth, l.thin = 1, 20
		l.live(2, func(s Session) { l.work(s, 8) })
	})
}

// LargeFaults is [Faults] for one life whose batches have size bytes of new content each, which
// should be more than the store takes in one transaction.
func LargeFaults(t *testing.T, boot Boot, size, thin int) {
	eachFault(t, boot, nil, 1, thin, func(l *life) {
		l.thin = 20
		l.live(1, func(s Session) { l.worker(s).replaceLarge(size) })
	})
}

func eachFault(t *testing.T, boot Boot, start Image, lives, thin int, live func(*life)) {
	var total counts
	lengths := make([]struct {
		sync.Once
		calls int
	}, lives)
	took := eachSeed(t, upTo(lives*ways), func(t *testing.T, number uint64) {
		seed, way := number/uint64(ways), int(number)%ways
		w := newWorld(t, boot, start, seed, &total)
		past := w.firstLife(^seed)
		disk := past.machine.kill()
		if seed%2 == 1 {
			past.origin, disk = "a killed store", past.killedMidway()
		}
		run := func(call int) *Machine {
			l := w.newLife(past.origin, disk.kill(), past.history, seed)
			l.snapshots, l.luck = past.snapshots.clone(), rand.New(rand.NewPCG(number, uint64(call)))
			l.machine.fault = newFault(call, way, l.luck)
			live(l)
			return l.machine
		}
		length := &lengths[seed]
		length.Do(func() { length.calls = len(run(never).calls) })
		for call := 1; call <= length.calls; call++ {
			if (call*ways+way)%thin == 0 && run(call).failures > 0 {
				total.faults.Add(1)
			}
		}
	})
	require.Positive(t, total.faults.Load())
	t.Logf("%d faults, with %d crash states after them, in %v", total.faults.Load(), total.states.Load(), took)
}

// killedMidway returns the disk in the middle of a session.
func (l *life) killedMidway() *Disk {
	l.machine.onStep, l.thin = func() {}, never
	defer l.start()()
	s := l.open(false)
	defer s.Close()
	l.work(s, 30)
	return l.machine.kill()
}
