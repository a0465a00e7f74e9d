package sinktest

import (
	"io/fs"
	"log/slog"
	"os"
	"path"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/store/writeback"
	"github.com/vfsmirror/vfsmirror/internal/testing/fstesting"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/sink"
)

// session is a tree over the store under test. It drains only when it is flushed or full, so that
// a scenario decides what each batch holds.
type session struct {
	*memvfs.FS
	t       *testing.T
	subject Subject
	dir     string
	store   *gate
	sink    *writeback.Sink

	// These take effect at the next open.
	roots    []string
	cache    *memvfs.Cache
	maxDirty int64

	onStep atomic.Pointer[func()]
}

// gate lets a scenario stall or fail the writes to a store.
type gate struct {
	sink.Store
	around atomic.Pointer[func(write func() error) error]
}

func (g *gate) set(around func(write func() error) error) { g.around.Store(&around) }
func (g *gate) lift()                                     { g.around.Store(nil) }

func (g *gate) Write(b *sink.Batch) error {
	if around := g.around.Load(); around != nil {
		return (*around)(func() error { return g.Store.Write(b) })
	}
	return g.Store.Write(b)
}

func newSession(t *testing.T, subject Subject, dir string) *session {
	// With nothing cached, content that the store has lost cannot be served from memory.
	s := &session{t: t, subject: subject, dir: dir, cache: memvfs.NewCache(0)}
	t.Cleanup(s.close)
	s.open()
	return s
}

func (s *session) open() {
	s.t.Helper()
	store, err := s.subject.Open(s.dir, func() {
		if step := s.onStep.Load(); step != nil {
			(*step)()
		}
	})
	require.NoError(s.t, err)
	s.store = &gate{Store: store}
	s.sink = writeback.New(s.store, &writeback.Options{
		MaxDirtyBytes: s.maxDirty, Unpaced: true, Logger: slog.New(slog.DiscardHandler), After: func(time.Duration, func()) {},
	})
	b := memvfs.NewBuilder(&memvfs.Options{Sink: s.sink, Cache: s.cache})
	require.NoError(s.t, s.sink.Load(b, s.roots))
	s.FS, s.roots = b.Build(), s.sink.Roots()
	require.NoError(s.t, s.sink.StoreRoots(s.FS))
}

func (s *session) close() {
	s.t.Helper()
	if open := s.sink; open != nil {
		s.sink = nil
		require.NoError(s.t, open.Close())
	}
}

func (s *session) flush() {
	s.t.Helper()
	require.NoError(s.t, s.Flush(s.t.Context()))
}

// reopen flushes, closes and hydrates afresh, and checks that the tree is the same.
func (s *session) reopen() {
	s.t.Helper()
	want := s.dump()
	s.flush()
	s.close()
	s.open()
	require.Equal(s.t, want, s.dump(), "the store differs from memory")
}

// dump describes as much of the tree as the store promises to keep.
func (s *session) dump() fstesting.Tree {
	s.t.Helper()
	tree, err := fstesting.Dump(s.FS)
	require.NoError(s.t, err)
	for name, node := range tree {
		if !s.subject.has(StableInodes) {
			node.Ino = 0
		}
		if !s.subject.has(Ctimes) {
			node.Ctime = 0
		}
		tree[name] = node
	}
	return tree.Under(s.roots...)
}

// killedCopy returns a directory with the store's files as a kill would leave them now.
func (s *session) killedCopy() string {
	s.t.Helper()
	dir := s.t.TempDir()
	require.NoError(s.t, os.CopyFS(dir, os.DirFS(s.dir)))
	return dir
}

// diskBytes is the size of the store's files.
func (s *session) diskBytes() (total int64) {
	s.t.Helper()
	require.NoError(s.t, filepath.Walk(s.dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().IsRegular() {
			total += info.Size()
		}
		return err
	}))
	return total
}

func (s *session) write(name string, data []byte) {
	s.t.Helper()
	require.NoError(s.t, s.MkdirAll(path.Dir(name), 0o755))
	require.NoError(s.t, s.WriteFile(name, data, 0o644))
}

func (s *session) read(name string) []byte {
	s.t.Helper()
	data, err := s.ReadFile(name)
	require.NoError(s.t, err)
	return data
}

func (s *session) stat(name string) fs.FileInfo {
	s.t.Helper()
	info, err := s.Lstat(name)
	require.NoError(s.t, err)
	return info
}

func (s *session) openFile(name string, flag int, perm fs.FileMode) *memvfs.File {
	s.t.Helper()
	f, err := s.OpenFile(name, flag, perm)
	require.NoError(s.t, err)
	return f
}

// requirePaths checks that the tree holds these paths and no other, "/" aside.
func (s *session) requirePaths(want ...string) {
	s.t.Helper()
	entries, err := s.List("/", -1)
	require.NoError(s.t, err)
	var got []string
	for _, e := range entries[1:] {
		got = append(got, e.Path)
	}
	require.ElementsMatch(s.t, want, got)
}

var noise = fstesting.Noise[byte]
