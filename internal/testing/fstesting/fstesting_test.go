package fstesting_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/testing/fstesting"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

func TestSeedDecidesTheSequence(t *testing.T) {
	first := fmt.Sprint(fstesting.Generate(1, 300, nil))
	assert.Equal(t, first, fmt.Sprint(fstesting.Generate(1, 300, nil)))
	assert.NotEqual(t, first, fmt.Sprint(fstesting.Generate(2, 300, nil)))
}

func TestEveryKindOftenSucceeds(t *testing.T) {
	tried, succeeded := map[fstesting.Kind]int{}, map[fstesting.Kind]int{}
	for seed := range uint64(10) {
		runner := fstesting.NewRunner(memvfs.New(nil))
		for _, op := range fstesting.Generate(seed, 400, nil) {
			tried[op.Kind]++
			if _, err := runner.Do(op); err == nil {
				succeeded[op.Kind]++
			}
		}
	}
	t.Log(tried, succeeded)
	assert.Len(t, tried, 28)
	for kind, count := range tried {
		assert.Greater(t, succeeded[kind], count/20, kind)
	}
}

func TestHashFollowsBytesNotLayout(t *testing.T) {
	hash := func(c memvfs.Content) uint32 {
		fsys := memvfs.New(nil)
		require.NoError(t, fsys.Apply(memvfs.ChangeSet{Changes: []memvfs.Change{{Op: memvfs.PutFile, Path: "f", Content: c}}}))
		tree, err := fstesting.Dump(fsys)
		require.NoError(t, err)
		return tree["/f"].Hash
	}
	x := memvfs.NewContent([]byte("x"))
	zeros, hole := memvfs.NewContent(make([]byte, 1<<20)), memvfs.Content{}.Resize(1<<20)
	assert.Equal(t, hash(zeros.Splice(70_000, x)), hash(hole.Splice(70_000, x)))
	assert.NotEqual(t, hash(hole.Splice(0, x)), hash(hole.Splice(1<<19, x)))
	assert.NotEqual(t, hash(hole.Resize(1<<40)), hash(hole.Splice(1<<40-1, x)))
}

// lossySink loses one commit.
type lossySink struct {
	fstesting.Model
	lose uint64
}

func (s *lossySink) Record(c memvfs.Commit) {
	if c.Seq != s.lose {
		s.Model.Record(c)
	}
}

func TestModelEqualsTreeUnlessACommitIsLost(t *testing.T) {
	for seed := range uint64(20) {
		sink := &lossySink{lose: seed % 2 * 10}
		fsys := memvfs.New(&memvfs.Options{Sink: sink})
		require.NoError(t, sink.Start(fsys))
		runner := fstesting.NewRunner(fsys)
		for _, op := range fstesting.Generate(seed, 300, nil) {
			_, _ = runner.Do(op)
		}
		rebuilt, err := sink.Dump()
		if sink.lose != 0 {
			require.Error(t, err)
			continue
		}
		require.NoError(t, err)
		live, err := fstesting.Dump(fsys)
		require.NoError(t, err)
		require.Equal(t, live, rebuilt, "seed %d", seed)
		require.Less(t, len(live.Under("/a")), len(live))
	}
}
