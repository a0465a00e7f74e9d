package crashsim

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"io/fs"
	"math"
	"math/rand/v2"
	"path"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/content"
	"github.com/vfsmirror/vfsmirror/internal/store/schema"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/sink"
)

// world is what a store keeps through all its lives.
type world struct {
	t        *testing.T
	boot     Boot
	first    *origin // nil if its lives begin with no store
	counts   *counts
	roots    []string
	maxWrite int
	seen     map[uint64]bool // the crash states that were checked
	hashSeed maphash.Seed
}

func newWorld(t *testing.T, boot Boot, start Image, seed uint64, counts *counts) *world {
	w := &world{t: t, boot: boot, counts: counts, roots: []string{"/"}, maxWrite: 6000, seen: make(map[uint64]bool), hashSeed: maphash.MakeSeed()}
	if seed%3 == 2 {
		w.roots = []string{"/data/one", "/two"}
	}
	if seed%8 == 7 {
		w.maxWrite = 2 * content.BlockSize
	}
	if start != nil {
		w.startFrom(start)
	}
	return w
}

// A life is the time from one boot to the next: a few sessions on one machine.
type life struct {
	*world
	origin  string // how it came about
	machine *Machine
	host    Host
	random  *rand.Rand // decides the work, and so is the same with and without a fault

	history   []*state // the store must hold one of these; the first is the last that was acknowledged
	passed    []*state // all that its sessions have been through
	snapshots snapshots
	fork      *fork      // what the store is being made from, if anything
	crashes   []crash    // not yet checked
	luck      *rand.Rand // decides the crashes
	depth     int        // how many more crashes in a row may follow
	recovered bool       // it began with a crash
	thin      int        // only one step in so many is crashed in
}

// crash is a disk to recover from.
type crash struct {
	disk *Disk
	what string
}

func (w *world) newLife(origin string, disk *Disk, history []*state, seed uint64) *life {
	l := &life{world: w, origin: origin, history: slices.Clip(history), snapshots: snapshots{}.clone(), thin: 1,
		random: rand.New(rand.NewPCG(seed, 1)), luck: rand.New(rand.NewPCG(seed, 2))}
	l.machine = &Machine{Disk: disk, random: l.luck}
	return l
}

func (l *life) String() string {
	story := l.origin
	if l.machine.fault.call > 0 {
		story += fmt.Sprint(", in which ", l.machine.fault)
	}
	if len(l.machine.calls) > 0 {
		story += ", up to " + l.machine.lastCalls()
	}
	return story
}

func (l *life) latest() *state { return l.history[len(l.history)-1] }

// live runs so many sessions, with crashes at each call.
func (l *life) live(sessions int, work func(Session)) {
	l.machine.onStep = l.step
	defer l.start()()
	for range sessions {
		s := l.open(false)
		work(s)
		if l.random.IntN(4) == 0 {
			l.compactOpen(s)
		}
		l.close(s)
		if l.random.IntN(2) == 0 {
			l.attempt("compact", l.host.Compact)
			l.checkCrashes()
		}
	}
	l.machine.fault.forGood = false
	l.inspect()
}

func (l *life) compactOpen(s Session) {
	l.attempt("compact an open store", func() error {
		if _, _, err := s.Compact(context.Background()); !errors.Is(err, errors.ErrUnsupported) {
			return err
		}
		return nil
	})
	l.checkCrashes()
}

// survive checks that a crashed store verifies, opens as it should, and takes further writes.
func (l *life) survive() {
	defer l.start()()
	l.verify()
	if l.fork != nil {
		l.finishFork()
	}
	s := l.open(false)
	require.NoError(l.t, s.FS().WriteFile(path.Join(l.roots[0], "survived"), noise(l.random, 100), 0o644), "%v", l)
	l.worker(s).changed(nil)
	l.close(s)
	l.machine.split = false // a write has replaced what was torn
	l.inspect()
}

func (l *life) start() (stop func()) {
	var err error
	l.host, err = l.boot(l.machine, l.random.Uint64())
	require.NoError(l.t, err)
	return func() { require.NoError(l.t, l.host.Close()) }
}

func (l *life) inspect() {
	l.verify()
	require.NoError(l.t, l.open(true).Close(), "%v", l)
}

func (l *life) verify() {
	damage, err := l.host.Verify()
	if l.history[0] == nil && errors.Is(err, fs.ErrNotExist) {
		return
	}
	require.NoError(l.t, err, "%v: verify", l)
	if l.machine.split { // half a sector cannot be told from damage, but must not cost any file
		damage = slices.DeleteFunc(damage, func(d schema.Damage) bool { return d.Path == "" })
	}
	require.Empty(l.t, damage, "%v", l)
}

// attempt makes a call that may fail, but only with a failure of the machine during that very call.
func (l *life) attempt(what string, call func() error) (ok bool) {
	before := l.machine.failures
	err := call()
	if err != nil {
		require.Greater(l.t, l.machine.failures, before, "%v: %s failed on a sound machine: %v", l, what, err)
		require.ErrorIs(l.t, err, l.machine.fault.errno, "%v: %s hides the cause", l, what)
		require.NotErrorIs(l.t, err, sink.ErrDamaged, "%v: %s", l, what)
	}
	return err == nil
}

func (l *life) healSometimes() {
	if l.machine.failures > 0 && l.luck.IntN(6) == 0 {
		l.machine.fault.forGood = false
	}
}

func (l *life) open(readOnly bool) (s Session) {
	setup := Setup{ReadOnly: readOnly, Roots: l.roots, Cache: memvfs.NewCache(pick[int64](l.random, 0, 0, 1<<30))}
	for !l.attempt("open", func() (err error) {
		s, err = l.host.Open(setup)
		return err
	}) {
		l.healSometimes()
	}
	found, err := readState(s)
	require.NoError(l.t, err, "%v", l)
	if !slices.ContainsFunc(l.history, func(allowed *state) bool { return allowed.matches(found, l.roots) }) {
		require.Fail(l.t, "the store holds no state since the last acknowledged one", "%v; it found: %s\nagainst the acknowledged:\n%s\nagainst the latest:\n%s",
			l, s.Info().Recovery, l.history[0].diff(found), l.latest().diff(found))
	}
	l.history = append(l.history, found)
	l.checkSnapshots(s)
	return s
}

func (l *life) close(s Session) {
	if l.attempt("close", s.Close) {
		l.acknowledge()
	}
	l.checkCrashes()
}

// acknowledge notes that the latest state was promised, and tries the worst crash on it at once.
func (l *life) acknowledge() {
	l.checkCrashes()
	l.history = []*state{l.latest()}
	l.cutPower()
}

func (l *life) cutPower() {
	if l.crashing() {
		l.add(l.machine.crash(l.luck, 0), "a power cut right after an acknowledgement")
	}
}

// crashing leaves out the steps before a fault, which are those of a life without one.
func (l *life) crashing() bool {
	return l.machine.Watched() && (l.machine.fault.call == 0 || l.machine.failures > 0) && l.luck.IntN(l.thin) == 0
}

func (l *life) step() {
	if !l.crashing() {
		return
	}
	l.add(l.machine.crash(l.luck, 0), "a power cut that keeps nothing")
	for range min(l.machine.unsynced(), 3) {
		l.add(l.machine.crash(l.luck, l.luck.Float64()), "a power cut that keeps a share")
	}
	l.add(l.machine.crash(l.luck, 1), "a power cut that keeps all")
	if l.depth > 0 && l.machine.unsynced() > 0 && l.luck.IntN(killsOneIn) == 0 {
		l.add(l.machine.kill(), "a kill")
	}
}

const (
	killsOneIn   = 25
	revivalOneIn = 200
	never        = math.MaxInt
)

func (l *life) add(disk *Disk, what string) {
	var hash maphash.Hash
	hash.SetSeed(l.hashSeed)
	maphash.WriteComparable(&hash, l.history[0])
	maphash.WriteComparable(&hash, [...]int{disk.unsynced(), len(l.snapshots.sure), len(l.snapshots.doubtful)})
	image := disk.Visible()
	for _, name := range image.Names() {
		_, _ = hash.WriteString(name)
		_, _ = hash.Write(image[name])
	}
	if !l.seen[hash.Sum64()] {
		l.seen[hash.Sum64()] = true
		l.crashes = append(l.crashes, crash{disk: disk, what: fmt.Sprintf("%v\nthen %s", l, what)})
	}
}

// checkCrashes follows each call of the session, by when the history has all that it may have stored.
func (l *life) checkCrashes() {
	crashes := l.crashes
	l.crashes = nil
	for _, c := range crashes {
		next := l.newLife(c.what, c.disk, l.history, l.luck.Uint64())
		next.snapshots = l.snapshots.clone()
		l.counts.states.Add(1)
		if l.recovered {
			l.counts.inRecovery.Add(1)
		}
		if l.depth > 0 && (c.disk.unsynced() > 0 || l.luck.IntN(revivalOneIn) == 0) {
			next.depth, next.thin, next.recovered = l.depth-1, max(l.thin, 2), true
			next.live(1, func(s Session) { next.work(s, 3) })
		} else {
			next.fork = l.fork
			next.survive()
		}
	}
}
