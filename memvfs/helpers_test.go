package memvfs_test

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/testing/fstesting"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// must is for the steps of a test that are not what it tests.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// newTree returns a tree with the given entries, whose invariants are checked when the test ends.
func newTree(t testing.TB, opts *memvfs.Options, entries ...string) *memvfs.FS {
	return fill(t, memvfs.New(opts), entries...)
}

// fill makes "dir/", "symlink -> target", "link => file" and "file", which holds its own path.
func fill(t testing.TB, fsys *memvfs.FS, entries ...string) *memvfs.FS {
	t.Helper()
	t.Cleanup(func() { assert.NoError(t, fsys.CheckInvariants()) })
	for _, entry := range entries {
		words := strings.Fields(entry)
		require.NoError(t, fsys.MkdirAll(path.Dir(words[0]), 0o755))
		switch {
		case strings.HasSuffix(entry, "/") && len(words) == 1:
		case len(words) == 1:
			require.NoError(t, fsys.WriteFile(entry, []byte(entry), 0o644))
		case words[1] == "->":
			require.NoError(t, fsys.Symlink(words[2], words[0]))
		default:
			require.NoError(t, fsys.Link(words[2], words[0]))
		}
	}
	return fsys
}

// newRunner returns a runner whose handles are closed before the tree's invariants are checked.
func newRunner(t testing.TB, fsys *memvfs.FS) *fstesting.Runner {
	runner := fstesting.NewRunner(fsys)
	t.Cleanup(runner.Close)
	return runner
}

func dump(fsys *memvfs.FS) fstesting.Tree { return must(fstesting.Dump(fsys)) }

func text(fsys *memvfs.FS, name string) string { return string(must(fsys.ReadFile(name))) }

func contentOf(s string) memvfs.Content { return memvfs.NewContent([]byte(s)) }

func paths(fsys *memvfs.FS, dir string) (all []string) {
	for _, e := range must(fsys.List(dir, -1)) {
		all = append(all, e.Path)
	}
	return all
}

// recorder is a sink that keeps its commits.
type recorder struct {
	mu       sync.Mutex
	commits  []memvfs.Commit
	flushes  int
	flushErr error
}

func (r *recorder) Record(c memvfs.Commit) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.commits = append(r.commits, c)
}

func (r *recorder) Flush(context.Context) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.flushes++
	return r.flushErr
}

// take returns the commits since the last call.
func (r *recorder) take() (commits []memvfs.Commit) {
	r.mu.Lock()
	defer r.mu.Unlock()
	commits, r.commits = r.commits, nil
	return commits
}

// summary puts commits in one line: "W+ /a; remove /a, W+ /b from /a".
func summary(commits ...memvfs.Commit) string {
	var lines []string
	for _, c := range commits {
		var records []string
		for _, r := range c.Records {
			records = append(records, summarize(r))
		}
		if c.Overflow {
			records = append(records, "overflow")
		}
		lines = append(lines, strings.Join(records, ", "))
	}
	return strings.Join(lines, "; ")
}

func summarize(r memvfs.Record) string {
	s := r.Kind.String() + " " + r.Path
	if offset, appended := r.AppendOffset(); appended {
		s = fmt.Sprintf("W %s append at %d", r.Path, offset)
	} else if r.Kind == memvfs.KindWrite && r.EntryChanged {
		s = "W+ " + r.Path
	} else if r.Kind == memvfs.KindWrite {
		s = fmt.Sprintf("W %s %d-%d", r.Path, r.Changed.Off, r.Changed.End())
	}
	if r.From != "" {
		s += " from " + r.From
	}
	if r.Volatile {
		s += " volatile"
	}
	return s
}

// errnoOf is the error directly inside a PathError or LinkError.
func errnoOf(err error) error {
	switch e := err.(type) { //nolint:errorlint // an errno must not be wrapped any deeper
	case *fs.PathError:
		return e.Err
	case *os.LinkError:
		return e.Err
	}
	return err
}

func assertErrno(t *testing.T, want syscall.Errno, err error) {
	t.Helper()
	assert.NotEqual(t, want, err, "a bare errno names no path")
	assert.Equal(t, want, errnoOf(err))
}

// failure drops a result.
func failure[T any](_ T, err error) error { return err }
