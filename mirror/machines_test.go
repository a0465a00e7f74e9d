package mirror_test

import (
	"context"
	"crypto/rand"
	"io/fs"
	"iter"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/repo/dirbucket"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/mirror"
	"github.com/vfsmirror/vfsmirror/repo"
	"github.com/vfsmirror/vfsmirror/repo/bucket"
)

// A machine reaches a directory as if it were a bucket far away, with a cache and a disk of its own.
type machine struct {
	*testing.T
	*wire
	root, location string
	options        repo.Options
	repo           *repo.Repo
}

// A wire counts requests, and can be cut.
type wire struct {
	bucket.Bucket
	down                     atomic.Bool
	requests, lists, traffic atomic.Int64
	gate                     sync.RWMutex // held to stall the requests
}

var errCut = os.NewSyscallError("connect", fs.ErrPermission)

func (w *wire) pass(size int) error {
	w.requests.Add(1)
	w.gate.RLock()
	defer w.gate.RUnlock()
	if w.down.Load() {
		return errCut
	}
	w.traffic.Add(int64(size))
	return nil
}

func (w *wire) Get(ctx context.Context, key string) ([]byte, string, error) {
	if err := w.pass(0); err != nil {
		return nil, "", err
	}
	return w.Bucket.Get(ctx, key)
}

func (w *wire) ReadAt(ctx context.Context, key string, p []byte, off int64) (int, error) {
	if err := w.pass(len(p)); err != nil {
		return 0, err
	}
	return w.Bucket.ReadAt(ctx, key, p, off)
}

func (w *wire) Put(ctx context.Context, key string, data []byte, when bucket.Condition) (string, error) {
	if err := w.pass(len(data)); err != nil {
		return "", err
	}
	return w.Bucket.Put(ctx, key, data, when)
}

func (w *wire) List(ctx context.Context, prefix string) iter.Seq2[bucket.Object, error] {
	w.lists.Add(1)
	return w.Bucket.List(ctx, prefix)
}

// cost returns the requests and bytes of do.
func (w *wire) cost(do func()) (requests, bytes int64) {
	requests, bytes = w.requests.Load(), w.traffic.Load()
	do()
	return w.requests.Load() - requests, w.traffic.Load() - bytes
}

func newMachine(t *testing.T, root string, options repo.Options) *machine {
	m := &machine{T: t, wire: &wire{Bucket: dirbucket.New(root)}, root: root, location: "far://" + rand.Text(), options: options}
	m.options.Bucket, m.options.CacheDir = m.wire, t.TempDir()
	var err error
	m.repo, err = repo.Open(t.Context(), m.location, &m.options)
	require.NoError(t, err)
	return m
}

func twoMachines(t *testing.T) (a, b *machine) {
	root := t.TempDir()
	return newMachine(t, root, repo.Options{}), newMachine(t, root, repo.Options{})
}

// sessionOptions have no memory cache, which would hide what a store or a repository has lost.
func (m *machine) sessionOptions(replicate *mirror.Replication) mirror.Options {
	return mirror.Options{RepoOptions: &m.options, Replicate: replicate, Cache: memvfs.NewCache(0), Logger: slog.New(slog.DiscardHandler)}
}

func (m *machine) closeAtEnd(s *mirror.Mirror, err error) *mirror.Mirror {
	m.Helper()
	require.NoError(m, err)
	m.Cleanup(func() { _ = s.Close() })
	return s
}

func (m *machine) open(path string, replicate *mirror.Replication) *mirror.Mirror {
	m.Helper()
	opts := m.sessionOptions(replicate)
	if replicate != nil && replicate.Name != "" {
		opts.Repo = m.repo
	}
	return m.closeAtEnd(mirror.Open(m.Context(), path, &opts))
}

// start returns a new session that has been pushed with these files.
func (m *machine) start(name string, pathsAndTexts ...string) *mirror.Mirror {
	m.Helper()
	s := m.open(storePath(m.T), nil)
	writeFiles(m.T, s.FS(), pathsAndTexts...)
	require.NoError(m, s.Push(m.Context(), &mirror.PushOptions{Repo: m.repo, Name: name}))
	return s
}

func (m *machine) resume(name, path string, replicate *mirror.Replication) *mirror.Mirror {
	m.Helper()
	return m.closeAtEnd(mirror.Resume(m.Context(), m.repo, name, path, &mirror.ResumeOptions{Options: m.sessionOptions(replicate), Force: true}))
}

func (m *machine) clone(name string) *mirror.Mirror {
	m.Helper()
	opts := m.sessionOptions(nil)
	return m.closeAtEnd(mirror.Clone(m.Context(), m.repo, name, storePath(m.T), &opts))
}

func (m *machine) push(s *mirror.Mirror) {
	m.Helper()
	require.NoError(m, s.Push(m.Context(), nil))
}

func publish(t *testing.T, r *repo.Repo, name string, pathsAndTexts ...string) {
	t.Helper()
	source := openSession(t, storePath(t), mirror.Options{})
	writeFiles(t, source.FS(), pathsAndTexts...)
	_, err := source.Publish(t.Context(), r, name, nil)
	require.NoError(t, err)
}

// collect deletes all garbage, and checks that what is left is whole.
func collect(t *testing.T, r *repo.Repo) repo.Collected {
	t.Helper()
	collected, err := r.GC(t.Context(), &repo.GCOptions{Grace: -1})
	require.NoError(t, err)
	report, err := r.Verify(t.Context(), nil)
	require.NoError(t, err, "%+v", report)
	return collected
}

func namesIn(t *testing.T, r *repo.Repo) (names []string) {
	t.Helper()
	entries, err := r.List(t.Context())
	require.NoError(t, err)
	for _, e := range entries {
		names = append(names, e.Name)
	}
	return names
}

// largestPack returns the file of a name's largest pack.
func largestPack(t *testing.T, root, name string) (largest string) {
	var size int64
	for _, path := range must(filepath.Glob(filepath.Join(root, "packs", name, "*"))) {
		if info := must(os.Stat(path)); info.Size() > size {
			largest, size = path, info.Size()
		}
	}
	require.NotEmpty(t, largest)
	return largest
}

func flipByte(t *testing.T, path string, at int) {
	data := must(os.ReadFile(path))
	data[at] ^= 1
	require.NoError(t, os.WriteFile(path, data, 0o600))
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	require.Eventually(t, holds, time.Minute, 2*time.Millisecond, what)
}
