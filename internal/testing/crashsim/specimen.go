package crashsim

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/content"
	"github.com/vfsmirror/vfsmirror/internal/testing/fstesting"
)

// A specimen is a sound store, with all that is known of it.
type specimen struct {
	*world
	image     Image
	past      []Image
	states    []*state // all that it has been through; it holds the last
	snapshots map[string]fstesting.Tree

	// Only for a store that was killed after its last flush:
	killed   bool
	previous *state // before its last write
	recovery string // what Open says of it
}

// newSpecimen makes a store large enough to have an index of several levels, with a past.
func (w *world) newSpecimen(seed uint64, killed bool) *specimen {
	l := w.firstLife(seed)
	defer l.start()()
	sp := &specimen{world: w, killed: killed}
	look := func() Image {
		image, err := l.host.Image()
		require.NoError(l.t, err)
		return image
	}
	var s Session
	for session := range 3 {
		if session > 0 {
			l.close(s)
			sp.past = append(sp.past, look())
		}
		s = l.open(false)
		for range 3 {
			l.worker(s).plant(session == 0)
			l.work(s, 6)
			sp.past = append(sp.past, look())
		}
	}
	for i, name := range slices.Sorted(maps.Keys(l.snapshots.sure)) {
		if i > 0 { // each takes as long to read as the tree
			require.NoError(l.t, s.DeleteSnapshot(context.Background(), name))
			delete(l.snapshots.sure, name)
		}
	}
	if killed {
		defer s.Close()
		last := l.worker(s)
		pick(l.random, last.flush, last.createSnapshot)()
		for range 1 + l.random.IntN(6) {
			sp.previous, sp.past = l.latest(), append(sp.past, look())
			last.put("last", pick(l.random, 10, 10, 10, 6000, 40_000))
			last.flush()
		}
	} else {
		l.close(s)
	}
	sp.image, sp.states, sp.snapshots = look(), l.passed, l.snapshots.sure
	sp.on(sp.image, func(h Host) {
		sound, err := h.Open(Setup{ReadOnly: true})
		require.NoError(l.t, err)
		sp.recovery = sound.Info().Recovery
		require.NoError(l.t, sound.Close())
	})
	return sp
}

func (sp *specimen) latest() *state { return sp.states[len(sp.states)-1] }

// on runs use on a host with these files.
func (sp *specimen) on(image Image, use func(Host)) {
	h, err := sp.boot(NewMachine(NewDisk(image), nil), 1)
	require.NoError(sp.t, err)
	defer func() { require.NoError(sp.t, h.Close()) }()
	use(h)
}

// plant writes a tree of small files, or changes some of it.
func (w *worker) plant(all bool) {
	for i := range 150 {
		if name := fmt.Sprintf("planted/package%d/file%d.js", i%15, i); all && w.latest().tree[path.Join(w.roots[0], name)].Ino == 0 || w.random.IntN(30) == 0 {
			w.write(name, w.random.IntN(pick(w.random, 300, 300, 2000)))
		}
	}
	w.put("planted/large", pick(w.random, 20_000, content.BlockSize+5000))
	w.flush()
}

func (w *worker) write(name string, size int) {
	name = path.Join(w.roots[0], name)
	_ = w.fsys.MkdirAll(path.Dir(name), 0o755) // random operations may have put something in the way
	_ = w.fsys.WriteFile(name, w.content(size), 0o644)
}

func (w *worker) put(name string, size int) {
	w.write(name, size)
	w.changed(nil)
}
