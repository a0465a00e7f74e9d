package mirror_test

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/content"
	"github.com/vfsmirror/vfsmirror/internal/testing/fstesting"
	"github.com/vfsmirror/vfsmirror/internal/testing/testenv"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/mirror"
)

const lifetimeFileSize = 200_000

// lifetimeFiles are inside the root /s, but for the last.
var lifetimeFiles = []string{"/s/a", "/s/b", "/s/c", "/s/d", "/v"}

// lifetime changes a session at random beside readers of every kind. Nothing is cached, so content
// that the store lets go too early cannot be read.
type lifetime struct {
	*mirror.Mirror
	t         *testing.T
	random    *rand.Rand
	files     fileBytes
	snapshots map[string]*reader
	readers   []*reader
	written   int64
}

type fileBytes = map[string][]byte

// A reader holds on to old content until it ends.
type reader struct {
	reaches []memvfs.Content
	want    fileBytes
	// changed is told of each change, if the reader's content follows the tree's.
	changed func(name string)
	// end checks every byte, and lets go.
	end func()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (l *lifetime) name() string { return lifetimeFiles[l.random.IntN(len(lifetimeFiles))] }

func (l *lifetime) data(size int) []byte {
	l.written += int64(size)
	return fstesting.Noise(l.random.Int(), size)
}

// contents returns what the files hold. It lends nothing to a pin, as a lookup would.
func contents(fsys *memvfs.FS, names ...string) (all []memvfs.Content) {
	for _, name := range names {
		if f, err := fsys.Open(name); err == nil {
			all = append(all, f.Inode().Content)
			f.Close()
		}
	}
	return all
}

func (l *lifetime) requireBytes(want []byte, c memvfs.Content, what string) {
	got, err := c.Bytes()
	require.NoError(l.t, err, what)
	require.True(l.t, bytes.Equal(want, got), what)
}

func (l *lifetime) requireFiles(want fileBytes, fsys *memvfs.FS, what string) {
	for name, data := range want {
		l.requireBytes(data, contents(fsys, name)[0], what+" "+name)
	}
}

func (l *lifetime) set(name string, data []byte) {
	l.files[name] = data
	for _, r := range l.readers {
		if r.changed != nil {
			r.changed(name)
		}
	}
}

func (l *lifetime) change() {
	fsys, name, other := l.FS(), l.name(), l.name()
	old := l.files[name]
	switch l.random.IntN(8) {
	case 0:
		part, off := l.data(1+l.random.IntN(lifetimeFileSize/2)), l.random.IntN(lifetimeFileSize/2)
		f := must(fsys.OpenFile(name, os.O_WRONLY, 0))
		must(f.WriteAt(part, int64(off)))
		f.Close()
		data := make([]byte, max(len(old), off+len(part)))
		copy(data, old)
		copy(data[off:], part)
		l.set(name, data)
	case 1:
		tail := l.data(1 + l.random.IntN(1000))
		require.NoError(l.t, fsys.AppendFile(name, tail, 0o644))
		l.set(name, slices.Concat(old, tail))
	case 2:
		require.NoError(l.t, fsys.WriteContent(name, contents(fsys, other)[0], 0o644))
		l.set(name, l.files[other])
	case 3: // a set that fails after it has dropped and shared content
		require.Error(l.t, fsys.Apply(memvfs.ChangeSet{Changes: []memvfs.Change{
			{Op: memvfs.PutFile, Path: name, Content: contents(fsys, other)[0]},
			{Op: memvfs.Delete, Path: other},
			{Op: memvfs.SetMeta, Path: "missing"},
		}}))
	default:
		data := l.data(1 + l.random.IntN(lifetimeFileSize))
		require.NoError(l.t, fsys.WriteFile(name, data, 0o644))
		l.set(name, data)
	}
}

func (l *lifetime) freeze() *reader {
	frozen, want := must(l.FS().Freeze()), maps.Clone(l.files)
	return &reader{reaches: contents(frozen.FS, lifetimeFiles...), end: func() {
		l.requireFiles(want, frozen.FS, "frozen")
		frozen.Close()
	}}
}

// pin looks a file up, or stages new content, a few changes later. It ends by bringing that back.
func (l *lifetime) pin() *reader {
	unpin := l.FS().Pin()
	r := &reader{reaches: contents(l.FS(), lifetimeFiles...)}
	for range l.random.IntN(3) {
		l.change()
	}
	name := l.name()
	c, want := must(l.FS().Lookup(name)).Content, l.files[name]
	if l.random.IntN(2) == 0 {
		want = l.data(lifetimeFileSize)
		c = must(l.Stage(memvfs.NewContent(want)))
	}
	r.reaches = append(r.reaches, c)
	r.end = func() {
		defer unpin()
		l.requireBytes(want, c, "pinned")
		if l.random.IntN(2) == 0 {
			require.NoError(l.t, l.FS().WriteContent(name, c, 0o644))
			l.set(name, want)
		}
	}
	return r
}

// handle keeps a copy of a file open, with no name.
func (l *lifetime) handle() *reader {
	fsys, name := l.FS(), l.name()
	require.NoError(l.t, fsys.WriteContent("/s/open", contents(fsys, name)[0], 0o644))
	f, want := must(fsys.Open("/s/open")), l.files[name]
	require.NoError(l.t, fsys.Remove("/s/open"))
	return &reader{reaches: contents(fsys, name), end: func() {
		defer f.Close()
		got, err := io.ReadAll(f)
		require.NoError(l.t, err)
		require.True(l.t, bytes.Equal(want, got), "handle")
	}}
}

// subscribe reads its queue only at its end.
func (l *lifetime) subscribe() *reader {
	name, start := l.name(), make(chan struct{})
	var want, got []uint32
	var delivered sync.WaitGroup
	sub := must(l.FS().Subscribe(func(c memvfs.Commit) {
		defer delivered.Done()
		<-start
		data, err := c.Records[0].Content.Bytes()
		assert.NoError(l.t, err, "subscriber")
		got = append(got, crc32.ChecksumIEEE(data))
	}, &memvfs.SubscribeOptions{Path: name}))
	r := &reader{reaches: contents(l.FS(), lifetimeFiles...)}
	r.changed = func(changed string) {
		r.reaches = append(r.reaches, contents(l.FS(), changed)...) // a queue pins a range of commits
		if changed == name {
			delivered.Add(1)
			want = append(want, crc32.ChecksumIEEE(l.files[name]))
		}
	}
	r.end = func() {
		close(start)
		delivered.Wait()
		sub.Close()
		require.Equal(l.t, want, got)
	}
	return r
}

func (l *lifetime) toggleSnapshot() {
	name := fmt.Sprint(l.random.IntN(2))
	if l.snapshots[name] != nil {
		require.NoError(l.t, l.DeleteSnapshot(l.t.Context(), name))
		delete(l.snapshots, name)
		return
	}
	must(l.CreateSnapshot(l.t.Context(), name))
	want := maps.Clone(l.files)
	delete(want, "/v")
	l.snapshots[name] = &reader{reaches: contents(l.FS(), lifetimeFiles...), want: want}
}

// view opens a snapshot, and ends by copying a file from it.
func (l *lifetime) view() *reader {
	name := fmt.Sprint(l.random.IntN(2))
	snapshot := l.snapshots[name]
	if snapshot == nil {
		return l.freeze()
	}
	view := must(l.OpenSnapshot(l.t.Context(), name))
	return &reader{reaches: append(contents(l.FS(), lifetimeFiles...), snapshot.reaches...), end: func() {
		defer view.Close()
		l.requireFiles(snapshot.want, view.FS, "snapshot")
		to := l.name()
		require.NoError(l.t, l.FS().WriteContent(to, contents(view.FS, "/s/a")[0], 0o644))
		l.set(to, snapshot.want["/s/a"])
	}}
}

// reachable adds up the blocks of the files, the snapshots and the readers.
func (l *lifetime) reachable() (total int64) {
	all := contents(l.FS(), lifetimeFiles...)
	for _, r := range slices.AppendSeq(slices.Clone(l.readers), maps.Values(l.snapshots)) {
		all = append(all, r.reaches...)
	}
	seen := make(map[*content.Block]bool)
	for _, c := range all {
		for p := range content.Rope(c).All() {
			if !seen[p.Block] {
				total += int64(p.Block.Size())
			}
			seen[p.Block] = true
		}
	}
	return total
}

func (l *lifetime) step() {
	const maxReaders = 4
	switch n := l.random.IntN(20); {
	case n < 10:
		l.change()
	case n < 14:
		require.NoError(l.t, l.FS().Flush(l.t.Context()))
	case n < 15:
		l.toggleSnapshot()
	case len(l.readers) < maxReaders:
		starts := []func() *reader{l.freeze, l.pin, l.handle, l.subscribe, l.view}
		r := starts[l.random.IntN(len(starts))]()
		l.readers = append(l.readers, r)
	default:
		l.endReader(l.random.IntN(len(l.readers)))
	}
}

func (l *lifetime) endReader(i int) {
	r := l.readers[i]
	l.readers = slices.Delete(l.readers, i, i+1)
	r.end()
}

func TestTortureLifetime(t *testing.T) {
	t.Parallel()
	for seed := range uint64(testenv.Size(3, 100)) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			opts := mirror.Options{Roots: []string{"/s"}, Cache: memvfs.NewCache(0), After: func(time.Duration, func()) {}}
			l := &lifetime{
				Mirror: openSession(t, storePath(t), opts), t: t, random: rand.New(rand.NewPCG(seed, 7)),
				files: make(fileBytes), snapshots: make(map[string]*reader),
			}
			for _, name := range lifetimeFiles {
				l.files[name] = l.data(lifetimeFileSize)
				require.NoError(t, l.FS().WriteFile(name, l.files[name], 0o644))
			}
			throughout := l.freeze()
			var peak int64
			for range 3000 {
				l.step()
				peak = max(peak, l.reachable())
			}
			// The file never shrinks. It also has its reserve, gaps, and room for a batch beside what that drops.
			limit := 2*peak + 6<<20
			require.Less(t, l.Info().StoreBytes, limit)
			require.Greater(t, l.written, 3*limit, "too little was written to tell")

			throughout.end()
			for len(l.readers) > 0 {
				l.endReader(0)
			}
			l.requireFiles(l.files, l.FS(), "tree")
			delete(l.files, "/v")
			l.requireFiles(l.files, reopenSession(t, l.Mirror, opts).FS(), "store") // which also finds extents that belong to nothing
		})
	}
}

// stalledWriter takes its first write, and then waits.
type stalledWriter struct {
	started, resume chan struct{}
	once            sync.Once
}

func (w *stalledWriter) Write(data []byte) (int, error) {
	w.once.Do(func() { close(w.started) })
	<-w.resume
	return len(data), nil
}

func TestStorePlateausBesideOverlappingExportsAndARollingSnapshot(t *testing.T) {
	const size = 1 << 20
	m := openSession(t, storePath(t), mirror.Options{Cache: memvfs.NewCache(0)})
	export := func() (finish func()) {
		w, done := &stalledWriter{started: make(chan struct{}), resume: make(chan struct{})}, make(chan error)
		go func() { done <- m.ExportTar(t.Context(), w, "/", nil) }()
		<-w.started
		return func() {
			close(w.resume)
			require.NoError(t, <-done)
		}
	}
	writeFiles(t, m.FS(), "/f", string(noise(0, size)))
	takeSnapshot(t, m, "0")
	slowest, earlier := export(), export()
	for i := 1; i <= 40; i++ {
		writeFiles(t, m.FS(), "/f", string(fstesting.Noise(i, size)))
		takeSnapshot(t, m, fmt.Sprint(i))
		require.NoError(t, m.DeleteSnapshot(t.Context(), fmt.Sprint(i-1)))
		later := export()
		earlier()
		earlier = later
	}
	earlier()
	slowest()
	require.Less(t, m.Info().StoreBytes, int64(10*size))
}

func TestCompactDropsTheDeadPartsOfExtents(t *testing.T) {
	m := openSession(t, storePath(t), mirror.Options{})
	for i := range 100 {
		writeFiles(t, m.FS(), fmt.Sprint("/", i), string(fstesting.Noise(i, 160_000)))
	}
	m = reopenSession(t, m, mirror.Options{})
	for i := range 100 {
		size := int64(1)
		if i == 0 {
			size = 50_000 // a snapshot keeps more of this one than the tree will
		}
		require.NoError(t, m.FS().Truncate(fmt.Sprint("/", i), size))
	}
	takeSnapshot(t, m, "cut")
	require.NoError(t, m.FS().Truncate("/0", 10))
	want, wantSnapshot := dumpTree(t, m.FS()), dumpSnapshot(t, m, "cut")
	require.NoError(t, m.Close())

	_, after, err := mirror.Compact(t.Context(), m.Path(), nil)
	require.NoError(t, err)
	require.Less(t, after, int64(400<<10))
	m = openSession(t, m.Path(), mirror.Options{})
	require.Equal(t, want, dumpTree(t, m.FS()))
	require.Equal(t, wantSnapshot, dumpSnapshot(t, m, "cut"))
}

// Closing a file with no name is no commit, so it and the readers' pins have the same one.
func TestReadersKeepWhatAFileWithNoNameLetsGo(t *testing.T) {
	m := openSession(t, storePath(t), mirror.Options{Cache: memvfs.NewCache(0)})
	fsys, inSnapshot, inHandle := m.FS(), fstesting.Noise(1, lifetimeFileSize), fstesting.Noise(2, lifetimeFileSize)
	writeFiles(t, fsys, "/a", string(inSnapshot))
	takeSnapshot(t, m, "s")
	writeFiles(t, fsys, "/b", string(inHandle))
	require.NoError(t, fsys.Flush(t.Context()))
	a, b := must(fsys.Open("/a")), must(fsys.Open("/b"))
	require.NoError(t, fsys.Remove("/a"))
	require.NoError(t, fsys.Remove("/b"))

	view, unpin, pinned := must(m.OpenSnapshot(t.Context(), "s")), fsys.Pin(), b.Inode().Content
	defer view.Close()
	require.NoError(t, a.Close())
	require.NoError(t, b.Close())
	require.NoError(t, m.DeleteSnapshot(t.Context(), "s"))
	checkpoint := func(seed int) {
		writeFiles(t, fsys, "/c", string(fstesting.Noise(seed, 2<<20)))
		require.NoError(t, fsys.Flush(t.Context()))
	}
	checkpoint(3)
	got, err := pinned.Bytes()
	require.NoError(t, err)
	require.True(t, bytes.Equal(inHandle, got))

	unpin()
	checkpoint(4)
	got, err = view.ReadFile("/a")
	require.NoError(t, err)
	require.True(t, bytes.Equal(inSnapshot, got))
}
