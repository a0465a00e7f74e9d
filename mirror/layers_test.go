package mirror_test

import (
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/store/boltstore"
	"github.com/vfsmirror/vfsmirror/internal/store/layer"
	"github.com/vfsmirror/vfsmirror/internal/store/schema"
	"github.com/vfsmirror/vfsmirror/internal/store/storecopy"
	"github.com/vfsmirror/vfsmirror/internal/testing/fstesting"
	"github.com/vfsmirror/vfsmirror/internal/testing/memrepo"
	"github.com/vfsmirror/vfsmirror/internal/testing/testenv"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/mirror"
)

// A history is all that a session holds: each snapshot's tree by name, and under "" its own.
type history map[string]fstesting.Tree

// A layered session is a plain one or a clone, with what a repository has of it.
type layered struct {
	*testing.T
	*mirror.Mirror
	random *rand.Rand
	store  *boltstore.Store
	repo   *memrepo.Repo
	roots  []string
	want   history

	pushed     layer.Layer
	wantPushed history
	outgoing   *schema.Outgoing
	wantSent   history
}

// Changes, snapshots, restores, pushes, kills and moves to other stores come in any order. Every
// state that is kept must read back exactly, and every diff must name just what differs.
func TestTortureLayers(t *testing.T) {
	for seed := range uint64(testenv.Size(8, 600)) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			t.Parallel()
			l := newLayered(t, seed)
			steps := []func(){
				l.change, l.change, l.change, l.change, l.change, l.snapshot, l.snapshot, l.deleteSnapshot, l.diff, l.diff,
				l.restore, l.push, l.push, l.push, l.reopen, l.kill, l.resume,
			}
			for range 60 {
				steps[l.random.IntN(len(steps))]()
			}
			l.reopen()
			l.close()
		})
	}
}

func newLayered(t *testing.T, seed uint64) *layered {
	l := &layered{T: t, random: rand.New(rand.NewPCG(seed, 0)), repo: memrepo.New(), roots: []string{"/"}, want: history{}}
	if seed%3 == 2 {
		l.roots = []string{"/data/one", "/two"}
	}
	l.open(storePath(t))
	if seed%4 == 0 {
		return l
	}
	for range 8 {
		l.change()
	}
	var err error
	l.repo, err = memrepo.Publish(l.FS(), l.roots, memvfs.NewCache(0))
	require.NoError(t, err)
	published := l.tree(l.FS())
	l.close()
	path := storePath(t)
	l.adopt(path, l.repo.Start, l.repo.Link)
	l.open(path)
	require.Equal(t, published, l.tree(l.FS()))
	return l
}

func (l *layered) must(err error) {
	l.Helper()
	require.NoError(l, err)
}

func (l *layered) open(path string) {
	var err error
	l.store, err = boltstore.Open(l.Context(), path, nil)
	l.must(err)
	l.store.Connect(l.repo.Connect)
	l.Mirror, err = mirror.OpenStore(l.Context(), l.store, &mirror.Options{
		Roots: l.roots, Cache: memvfs.NewCache(l.random.Int64N(2) << 20), Logger: slog.New(slog.DiscardHandler),
	})
	l.must(err)
}

// close also checks that the store holds nothing that is not needed.
func (l *layered) close() {
	l.outgoing = nil
	l.must(l.Close())
	store, err := boltstore.OpenDamaged(l.Context(), l.Path(), nil)
	l.must(err)
	defer store.Close()
	store.Connect(l.repo.Connect)
	_, err = storecopy.Verify(l.Context(), store)
	l.must(err)
}

func (l *layered) adopt(path string, rows layer.Layer, link schema.Link) {
	store, err := boltstore.Open(l.Context(), path, nil)
	l.must(err)
	l.must(store.Adopt(rows, link))
	l.must(store.Close())
}

func (l *layered) tree(fsys *memvfs.FS) fstesting.Tree { return dumpTree(l.T, fsys).Under(l.roots...) }

func (l *layered) now() history {
	now := maps.Clone(l.want)
	now[""] = l.tree(l.FS())
	return now
}

func (l *layered) check(want history) {
	l.Helper()
	got := history{"": l.tree(l.FS())}
	list, err := l.Snapshots(l.Context())
	l.must(err)
	for _, s := range list {
		frozen, err := l.OpenSnapshot(l.Context(), s.Name)
		l.must(err)
		got[s.Name] = l.tree(frozen.FS)
		usage := frozen.Usage()
		require.Equal(l, [2]int64{usage.Entries, usage.Bytes}, [2]int64{s.Entries, s.Bytes}, s.Name)
		l.must(frozen.Close())
	}
	require.Equal(l, want, got)
	l.want = maps.Clone(want)
	delete(l.want, "")
}

// change runs the same operations on the session and on a tree with no store.
func (l *layered) change() {
	plain := plainCopy(l.T, l.Mirror, l.roots)
	runner, reference := fstesting.NewRunner(l.FS()), fstesting.NewRunner(plain)
	defer runner.Close()
	for i, op := range fstesting.Generate(l.random.Uint64(), 1+l.random.IntN(60), &fstesting.Options{Dirs: l.roots}) {
		got, err := runner.Do(op)
		want, wantErr := reference.Do(op)
		require.Equal(l, fmt.Sprint(wantErr), fmt.Sprint(err), "step %d: %v", i, op)
		require.Equal(l, want, got, "step %d: %v", i, op)
		if l.random.IntN(12) == 0 {
			l.must(l.FS().Flush(l.Context()))
		}
	}
}

func (l *layered) snapshot() {
	name := fmt.Sprint("s", l.random.Uint32())
	takeSnapshot(l.T, l.Mirror, name)
	l.want[name] = l.tree(l.FS())
}

// pick returns the name of a snapshot, or "".
func (l *layered) pick() string {
	names := append(slices.Sorted(maps.Keys(l.want)), "")
	return names[l.random.IntN(len(names))]
}

func (l *layered) deleteSnapshot() {
	if name := l.pick(); name != "" {
		l.must(l.DeleteSnapshot(l.Context(), name))
		delete(l.want, name)
	}
}

// differing returns the paths at which two trees differ as a diff counts it.
func differing(a, b fstesting.Tree) map[string]bool {
	paths := make(map[string]bool)
	for _, tree := range []fstesting.Tree{a, b} {
		for path := range tree {
			x, y := a[path], b[path]
			if (x.Ino == 0) != (y.Ino == 0) || x.Mode != y.Mode || x.Size != y.Size || x.Hash != y.Hash || x.Target != y.Target {
				paths[path] = true
			}
		}
	}
	return paths
}

func (l *layered) diff() {
	from, to, now := l.pick(), l.pick(), l.now()
	differences, err := l.Diff(l.Context(), from, to, nil)
	l.must(err)
	got := make(map[string]bool)
	for _, d := range differences {
		got[d.Old.Path], got[d.New.Path] = true, true
	}
	delete(got, "")
	require.Equal(l, differing(now[from], now[to]), got)
}

func (l *layered) restore() {
	name, before := l.pick(), l.tree(l.FS())
	if name == "" {
		return
	}
	restored, err := l.Restore(l.Context(), name, nil)
	l.must(err)
	if restored.Backup != "" {
		l.want[restored.Backup] = before
	}
	after := l.tree(l.FS())
	require.Empty(l, differing(l.want[name], after))
	for path, want := range l.want[name] {
		require.Equal(l, [2]int64{want.Mtime, int64(want.Links)}, [2]int64{after[path].Mtime, int64(after[path].Links)}, path)
	}
}

// push starts one, or ends the one that other steps have overtaken meanwhile.
func (l *layered) push() {
	l.must(l.FS().Flush(l.Context()))
	if l.outgoing == nil {
		if !l.store.Unsent() {
			require.Equal(l, l.wantPushed, l.now())
		}
		var err error
		l.wantSent = l.now()
		l.outgoing, err = l.store.Outgoing(l.random.IntN(8) == 0)
		l.must(err)
		return
	}
	o := l.outgoing
	l.outgoing = nil
	defer o.Close()
	if l.random.IntN(3) == 0 {
		all, err := o.Chunks()
		l.must(err)
		o.Resend(slices.Collect(maps.Keys(maps.Collect(all.Chunks()))))
	}
	chunks, err := l.repo.Upload(o)
	l.must(err)
	if l.random.IntN(5) == 0 { // the repository never took it
		return
	}
	if o.Whole {
		l.pushed = nil
	}
	l.pushed, l.wantPushed = layer.Merge(l.pushed, o.Rows, chunks), l.wantSent
	l.must(o.Sent(chunks, l.pushedLink(), l.repo))
}

func (l *layered) pushedLink() schema.Link {
	link := l.repo.Link
	link.Replica = "pushed"
	return link
}

func (l *layered) reopen() {
	want := l.now()
	l.close()
	l.open(l.Path())
	l.check(want)
}

func (l *layered) kill() {
	l.must(l.FS().Flush(l.Context()))
	want, killed := l.now(), copyAsKilled(l.T, l.Path())
	l.close()
	l.open(killed)
	if l.random.IntN(2) == 0 { // otherwise the next steps find the journal
		l.check(want)
	}
	require.Equal(l, want[""], l.tree(l.FS()))
}

// resume goes back to the last push, in a new store or in this one.
func (l *layered) resume() {
	if l.pushed == nil {
		return
	}
	l.close()
	path := l.Path()
	if l.random.IntN(2) == 0 {
		path = storePath(l.T)
	}
	l.adopt(path, l.pushed, l.pushedLink())
	l.open(path)
	l.check(l.wantPushed)
}
