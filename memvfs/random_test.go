package memvfs_test

import (
	"fmt"
	"maps"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/testing/fstesting"
	"github.com/vfsmirror/vfsmirror/internal/testing/testenv"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

type borrower struct{ fstesting.Model }

func (*borrower) BorrowsRecords() {}

// auditor is a model that also checks that Changed covers every byte that a write changed.
type auditor struct {
	borrower
	t        *testing.T
	commits  int
	contents map[uint64]memvfs.Content
}

func (a *auditor) Record(c memvfs.Commit) {
	a.Model.Record(c)
	a.commits++
	for _, r := range c.Records {
		before := a.contents[r.Ino]
		a.contents[r.Ino] = r.Content
		if r.Content.Size() > 1<<22 || before.Size() > 1<<22 || before == r.Content {
			continue
		}
		now := must(r.Content.Bytes())
		patched := must(before.Resize(r.Content.Size()).Bytes())
		from, to := min(r.Changed.Off, r.Size()), min(r.Changed.End(), r.Size())
		copy(patched[from:to], now[from:to])
		assert.True(a.t, string(patched) == string(now), summarize(r))
		if offset, ok := r.AppendOffset(); ok {
			assert.Equal(a.t, before.Size(), offset)
		}
	}
}

// inodes describes a tree without reading it.
func inodes(fsys *memvfs.FS) map[string]memvfs.Inode {
	all := make(map[string]memvfs.Inode)
	for _, e := range must(fsys.List("/", -1)) {
		all[e.Path] = e.Inode
	}
	return all
}

func TestRecordsRebuildTheTree(t *testing.T) {
	for seed := range uint64(testenv.Size(30, 1500)) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			sink := &auditor{t: t, contents: make(map[uint64]memvfs.Content)}
			opts, dirs := &memvfs.Options{Sink: sink}, []string{"/"}
			if seed%3 == 1 {
				opts.MaxBytes, opts.MaxEntries = 300_000, 15
			}
			builder := memvfs.NewBuilder(opts)
			if seed%3 == 2 {
				dirs = []string{"/", "/a/b", "/c"}
				require.NoError(t, builder.SetRoots(dirs[1:]))
			}
			fsys := fill(t, builder.Build())
			require.NoError(t, sink.Start(fsys))
			runner := newRunner(t, fsys)
			defer runner.Close()

			before := inodes(fsys)
			for i, op := range fstesting.Generate(seed, 400, &fstesting.Options{Dirs: dirs}) {
				sink.commits = 0
				_, err := runner.Do(op)
				after := inodes(fsys)
				require.NoError(t, fsys.CheckInvariants(runner.Files()...), "step %d: %v", i, op)
				require.NoError(t, fsys.Flush(t.Context()), "step %d: %v", i, op)
				require.LessOrEqual(t, sink.commits, 1, "step %d: %v", i, op)
				require.Equal(t, sink.commits == 0, maps.Equal(before, after), "step %d: %v", i, op)
				require.False(t, err != nil && sink.commits > 0, "step %d: %v: %v", i, op, err)
				before = after
				if i%50 == 49 {
					require.Equal(t, dump(fsys), must(sink.Dump()), "step %d", i)
				}
			}
		})
	}
}

// Records are only built when somebody listens, so the two ways must agree.
func TestListeningChangesNothing(t *testing.T) {
	for seed := range uint64(testenv.Size(5, 300)) {
		quiet, heard := newTree(t, nil), newTree(t, &memvfs.Options{Sink: &recorder{}})
		a, b := newRunner(t, quiet), newRunner(t, heard)
		for i, op := range fstesting.Generate(seed, 500, nil) {
			require.Equal(t, fmt.Sprint(a.Do(op)), fmt.Sprint(b.Do(op)), "seed %d, step %d: %v", seed, i, op)
		}
		require.Equal(t, paths(quiet, "/"), paths(heard, "/"))
	}
}

func TestConcurrentUseKeepsOneOrder(t *testing.T) {
	var sink borrower
	var subscriber fstesting.Model
	fsys := newTree(t, &memvfs.Options{Sink: &sink})
	require.NoError(t, sink.Start(fsys))
	require.NoError(t, subscriber.Start(fsys))
	done := make(chan struct{})
	sub := must(fsys.Subscribe(func(c memvfs.Commit) {
		subscriber.Record(c)
		if c.Origin != nil {
			close(done)
		}
	}, &memvfs.SubscribeOptions{MaxBytes: 1 << 40}))
	defer sub.Close()

	var workers sync.WaitGroup
	for seed := range uint64(16) {
		ops := fstesting.Generate(seed, testenv.Size(300, 3000), &fstesting.Options{SmallHoles: true})
		workers.Go(func() {
			runner := newRunner(t, fsys)
			defer runner.Close()
			for i, op := range ops {
				_, _ = runner.Do(op)
				if i%100 == 0 {
					frozen := must(fsys.Freeze())
					assert.NoError(t, frozen.CheckInvariants())
					frozen.Close()
				}
			}
		})
	}
	workers.Wait()
	require.NoError(t, fsys.WithOrigin("the end").Mkdir("/end", 0o755))
	<-done
	require.Equal(t, dump(fsys), must(sink.Dump()))
	require.Equal(t, dump(fsys), must(subscriber.Dump()))
}
