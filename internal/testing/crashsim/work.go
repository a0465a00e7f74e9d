package crashsim

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"path"
	"slices"
	"syscall"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/store/writeback"
	"github.com/vfsmirror/vfsmirror/internal/testing/fstesting"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/sink"
)

// worker makes random changes in one session of a life, and notes each state that it passes.
type worker struct {
	*life
	Session
	fsys   *memvfs.FS
	runner *fstesting.Runner
	ops    []fstesting.Op
}

func (l *life) worker(s Session) *worker {
	return &worker{life: l, Session: s, fsys: s.FS(), runner: fstesting.NewRunner(s.FS())}
}

func (l *life) work(s Session, steps int) {
	w := l.worker(s)
	dirs := l.roots
	if !slices.Contains(dirs, "/") {
		dirs = append([]string{"/"}, dirs...) // content is also shared with what is not stored
	}
	w.ops = fstesting.Generate(l.random.Uint64(), 2*steps, &fstesting.Options{Dirs: dirs})
	actions := []func(){
		w.operate, w.operate, w.operate, w.operate, w.operate, w.operate, w.flush, w.flush, w.flush, w.flush, w.flush,
		w.appendLog, w.appendLog, w.replaceFile, w.setNote, w.importFiles,
		w.createSnapshot, w.useSnapshot,
	}
	for range steps {
		pick(l.random, actions...)()
		l.healSometimes()
		l.checkCrashes()
	}
	if l.random.IntN(2) == 0 { // otherwise the store is closed under open files
		w.runner.Close()
	}
}

// changed notes the state after at most one commit.
func (w *worker) changed(also func(*state)) {
	next := *w.latest()
	var err error
	next.tree, err = readTree(w.fsys, w.roots)
	require.NoError(w.t, err, "%v", w.life)
	if also != nil {
		next.notes = maps.Clone(next.notes)
		also(&next)
	}
	w.history, w.passed = append(w.history, &next), append(w.passed, &next)
}

// unchanged checks that writing to the store has left the tree alone.
func (w *worker) unchanged() {
	tree, err := readTree(w.fsys, w.roots)
	require.NoError(w.t, err, "%v", w.life)
	require.Equal(w.t, w.latest().tree, tree, "%v", w.life)
}

func (w *worker) operate() {
	for _, op := range w.ops[:2] {
		op.Data = op.Data[:min(len(op.Data), w.maxWrite)]
		_, _ = w.runner.Do(op) // many fail on purpose
		w.changed(nil)
	}
	w.ops = w.ops[2:]
}

func (w *worker) flush() {
	if w.attempt("flush", func() error { return w.fsys.Flush(w.t.Context()) }) {
		w.acknowledge()
	}
	w.unchanged()
}

// path is one of a few names that the random operations do not use.
func (w *worker) path(prefix string) string {
	return path.Join(pick(w.random, w.roots...), fmt.Sprint(prefix, w.random.IntN(2)))
}

func (w *worker) data() []byte { return w.content(w.random.IntN(w.maxWrite)) }

// content may or may not compress.
func (w *worker) content(size int) []byte {
	return pick(w.random, fstesting.Noise[uint64], fstesting.Stutter[uint64])(w.random.Uint64(), size)
}

func noise(random *rand.Rand, size int) []byte { return fstesting.Noise(random.Uint64(), size) }

func (w *worker) appendLog() {
	_ = w.fsys.AppendFile(w.path("log"), noise(w.random, 1+w.random.IntN(200)), 0o644)
	w.changed(nil)
	w.flush()
}

// replaceFile ties a note to the commit that puts the file in place.
func (w *worker) replaceFile() {
	name, note := w.path("saved"), noter{"saved": noise(w.random, 8)}
	_ = w.fsys.WriteFile(name+".tmp", w.data(), 0o644)
	w.changed(nil)
	if w.fsys.WithOrigin(note).Rename(name+".tmp", name) == nil {
		w.changed(func(s *state) { maps.Copy(s.notes, note) })
	}
}

type noter map[string][]byte

func (n noter) Notes() map[string][]byte { return n }

func (w *worker) setNote() {
	key, value := fmt.Sprint("note", w.random.IntN(3)), pick(w.random, nil, []byte{}, noise(w.random, 30), noise(w.random, 5000))
	writeback.Of(w.FS()).SetNotes(map[string][]byte{key: value})
	w.changed(func(s *state) {
		s.notes[key] = value
		if value == nil {
			delete(s.notes, key)
		}
	})
}

// importFiles stages content over several writes to the store, and mostly goes on to use it.
func (w *worker) importFiles() {
	defer w.fsys.Pin()()
	set := memvfs.ChangeSet{Root: w.path("import"), ReplaceDirs: true}
	for i := range 1 + w.random.IntN(3) {
		change := memvfs.Change{Op: memvfs.PutFile, Path: fmt.Sprint("pkg/", i), Meta: memvfs.Meta{Mode: 0o644}}
		if !w.attempt("stage", func() (err error) {
			change.Content, err = w.Stage(memvfs.NewContent(w.data()))
			return err
		}) {
			return
		}
		set.Changes = append(set.Changes, change)
		if w.random.IntN(2) == 0 {
			w.attempt("drain", writeback.Of(w.fsys).Drain)
			w.checkCrashes()
		}
	}
	if w.random.IntN(4) > 0 {
		err := w.fsys.Apply(set) // it fails only if other operations have put something in its way
		require.False(w.t, errors.Is(err, syscall.ESTALE) || errors.Is(err, sink.ErrDamaged), "%v: %v", w.life, err)
		w.changed(nil)
	}
}

// replaceLarge cuts a large file in a small batch, and then writes another.
func (w *worker) replaceLarge(size int) {
	for _, step := range []func(){
		func() { w.put("large", size) },
		func() { w.put("large", 10) },
		func() { w.put("other", size) },
	} {
		step()
		w.flush()
		w.healSometimes()
		w.checkCrashes()
	}
}
