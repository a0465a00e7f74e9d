package crashsim

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/memvfs"
)

// largeFork is more than a fork copies in one step.
const largeFork = 17 << 20

// A fork is what a new store is made from.
type fork struct {
	entries  []memvfs.Entry
	want     *state
	sourceID string
	rarely   int      // only one step in so many is crashed in
	files    []string // that it leaves when nothing goes wrong
}

// Forks forks so many running sessions, of which half give a snapshot and half their present tree.
// Each fork is crashed at every call. Then each call fails in turn, in every way; thin is as
// for [Faults]. A fork must be whole, or else be missing and succeed on the next try. It must be
// durable once it returns, and leave its source alone.
func Forks(t *testing.T, boot Boot, sessions, thin int) {
	var total counts
	took := eachSeed(t, upTo(sessions), func(t *testing.T, seed uint64) {
		w := newWorld(t, boot, nil, seed, &total)
		source := w.newLife("the source of a fork", NewDisk(nil), []*state{nil}, seed)
		defer source.start()()
		s := source.open(false)
		author, rarely := source.worker(s), 1
		if seed%16 == 15 {
			author.put("large", largeFork)
			rarely = 25 // each crash state holds a copy until the fork has returned
		}
		author.createSnapshot()
		source.work(s, 20)
		author.put("unflushed", 1000)
		before, err := source.host.Image()
		require.NoError(t, err)

		f, release := author.prepareFork(seed%2 == 1)
		f.rarely = rarely
		w.makeFork(f, 0, 0)
		for run := ways + int(seed)%thin; w.makeFork(f, run/ways, run%ways); run += thin * rarely {
			total.faults.Add(1)
		}
		release()

		after, err := source.host.Image()
		require.NoError(t, err)
		require.True(t, before.equal(after), "forking changed the files of its source")
		author.unchanged()
		source.close(s)
		source.inspect()
	})
	t.Logf("%d forks with a fault, and %d crash states of forks, in %v", total.faults.Load(), total.states.Load(), took)
}

// prepareFork lists a snapshot, or else the tree.
func (w *worker) prepareFork(ofSnapshot bool) (f *fork, release func()) {
	f = &fork{want: &state{tree: w.latest().tree, notes: map[string][]byte{}}, sourceID: w.Info().ID}
	fsys := w.fsys
	if names := slices.Sorted(maps.Keys(w.snapshots.sure)); ofSnapshot && len(names) > 0 {
		frozen, err := w.OpenSnapshot(context.Background(), names[0])
		require.NoError(w.t, err)
		defer frozen.Close()
		fsys, f.want.tree = frozen.FS, w.snapshots.sure[names[0]]
	}
	release = w.fsys.Pin()
	var err error
	f.entries, err = fsys.List("/", -1)
	require.NoError(w.t, err)
	return f, release
}

// makeFork forks onto a new machine on which the given call fails, and reports whether one did.
func (w *world) makeFork(f *fork, call, way int) (failed bool) {
	l := w.newLife("a fork", NewDisk(nil), []*state{nil, f.want}, uint64(call*ways+way))
	l.fork, l.depth, l.thin, l.machine.onStep = f, 1, f.rarely, l.step
	if call > 0 {
		l.machine.fault, l.thin = newFault(call, way, l.luck), 4*f.rarely
	}
	defer l.start()()
	ok := l.attempt("fork", func() error { return l.host.Fork(f.entries, l.roots) })
	if f.files == nil {
		f.files = l.files()
	}
	l.checkCrashes()
	if ok {
		l.acknowledge()
		l.checkCrashes()
	}
	l.machine.fault, l.thin = fault{}, never
	l.finishFork()
	l.inspect()
	return l.machine.failures > 0
}

// finishFork forks again if the store is missing. From then on it must be the fork.
func (l *life) finishFork() {
	if l.storeID() == "" {
		require.Nil(l.t, l.history[0], "%v: an acknowledged fork is missing", l)
		require.NoError(l.t, l.host.Fork(l.fork.entries, l.roots), "%v: the next try", l)
		require.Equal(l.t, l.fork.files, l.files(), "%v: the next try leaves litter", l)
	}
	require.NotContains(l.t, []string{"", l.fork.sourceID}, l.storeID(), "%v: the id of the fork", l)
	l.history = []*state{l.fork.want}
}

// storeID is empty if the store is missing, or still counts as new.
func (l *life) storeID() string {
	s, err := l.host.Open(Setup{ReadOnly: true})
	if errors.Is(err, fs.ErrNotExist) {
		return ""
	}
	require.NoError(l.t, err, "%v", l)
	defer s.Close()
	if len(s.Info().Roots) == 0 {
		return ""
	}
	return s.Info().ID
}

func (l *life) files() []string {
	image, err := l.host.Image()
	require.NoError(l.t, err)
	return image.Names()
}
