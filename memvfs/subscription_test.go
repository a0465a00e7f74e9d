package memvfs_test

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"runtime"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/memvfs"
)

// listen subscribes, and returns a function that takes what has arrived. It needs a synctest bubble.
func listen(t *testing.T, fsys *memvfs.FS, opts *memvfs.SubscribeOptions) func() []memvfs.Commit {
	heard := &recorder{}
	t.Cleanup(must(fsys.Subscribe(heard.Record, opts)).Close)
	return func() []memvfs.Commit {
		synctest.Wait()
		return heard.take()
	}
}

func TestSubscriberGetsWhatTheSinkGets(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sink := &recorder{}
		fsys := newTree(t, &memvfs.Options{Sink: sink})
		heard := listen(t, fsys, nil)
		fill(t, fsys, everyOpEntries...)
		require.NoError(t, fsys.Apply(set(everyOp...)))
		assert.Equal(t, sink.take(), heard())
	})
}

func TestPathFilters(t *testing.T) {
	for opts, want := range map[memvfs.SubscribeOptions]string{
		{Path: "/a/b"}:                "W+ /a/b/f; mkdir /a/b/c; W+ /a/b/c/g; chmod /a/b; remove /a",
		{Path: "/link/"}:              "W+ /a/b/f; mkdir /a/b/c; W+ /a/b/c/g; chmod /a/b; remove /a",
		{Path: "/a/b", Shallow: true}: "W+ /a/b/f; mkdir /a/b/c; chmod /a/b; remove /a",
		{Path: "/a/b/f"}:              "W+ /a/b/f; remove /a",
		{Path: "/z/b/c"}:              "mkdir /z from /a, mkdir /z/b from /a/b, mkdir /z/b/c from /a/b/c, W+ /z/b/c/g from /a/b/c/g",
		{Path: "/z/bb"}:               "mkdir /z from /a, W+ /z/bb from /a/bb",
		{Shallow: true}:               "chmod /a; remove /a, mkdir /z from /a",
		{Path: "/elsewhere"}:          "",
	} {
		synctest.Test(t, func(t *testing.T) {
			fsys := newTree(t, nil, "/a/b/", "/link -> a/b")
			heard := listen(t, fsys, &opts)
			fill(t, fsys, "/a/b/f", "/a/b/c/g", "/a/bb")
			require.NoError(t, errors.Join(fsys.Chmod("/a/b", 0), fsys.Chmod("/a", 0), fsys.Rename("/a", "/z")))
			assert.Equal(t, want, summary(heard()...), opts)
		})
	}
}

func TestExistingEntriesComeFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fsys := fill(t, withRoots(t, memvfs.NewBuilder(nil), "/d/e"), "/d/e/f", "/d/l -> e")
		deep := listen(t, fsys, &memvfs.SubscribeOptions{Path: "/d", Existing: true})
		shallow := listen(t, fsys, &memvfs.SubscribeOptions{Path: "/d", Existing: true, Shallow: true})
		missing := listen(t, fsys, &memvfs.SubscribeOptions{Path: "/d/e/f/x", Existing: true})
		require.NoError(t, fsys.Remove("/d/l"))
		assert.Equal(t, "mkdir /d volatile, mkdir /d/e, W+ /d/e/f, symlink /d/l volatile; remove /d/l volatile", summary(deep()...))
		assert.Equal(t, "mkdir /d volatile, mkdir /d/e, symlink /d/l volatile; remove /d/l volatile", summary(shallow()...))
		assert.Len(t, missing(), 1)
	})
}

func TestGuardedSubscriberLearnsNothingHidden(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fsys := newTree(t, nil, "/top/ro/", "/hidden/f")
		view := fsys.WithGuard(grant("/top/ro", "/rw"))
		assert.Error(t, failure(view.Subscribe(func(memvfs.Commit) {}, nil)))
		heard := listen(t, view, &memvfs.SubscribeOptions{Path: "/top/ro"})
		require.NoError(t, errors.Join(fsys.Rename("/hidden/f", "/top/ro/f"), fsys.RemoveAll("/top")))
		commits := heard()
		require.Equal(t, "W+ /top/ro/f; remove /top", summary(commits...))
		assert.Zero(t, commits[1].Records[0].Ino)
		assert.Empty(t, commits[1].Records[0].Unlinked)
	})
}

func TestFaultyHandlersHarmNobody(t *testing.T) {
	var log bytes.Buffer
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&log, nil)))
	synctest.Test(t, func(t *testing.T) {
		fsys, unblock := newTree(t, nil), make(chan struct{})
		var panics, exits int
		must(fsys.Subscribe(func(memvfs.Commit) { panics++; panic("on purpose") }, nil))
		must(fsys.Subscribe(func(memvfs.Commit) { exits++; runtime.Goexit() }, nil))
		must(fsys.Subscribe(func(memvfs.Commit) { <-unblock }, nil))
		heard := listen(t, fsys, nil)
		fill(t, fsys, "/a", "/b")
		assert.Equal(t, "W+ /a; W+ /b", summary(heard()...))
		assert.Equal(t, []int{2, 2}, []int{panics, exits})
		close(unblock)
	})
	assert.Contains(t, log.String(), "on purpose")
}

func TestHandlerMayCallTheTreeAndClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fsys, start := newTree(t, nil), make(chan struct{})
		var sub *memvfs.Subscription
		sub = must(fsys.Subscribe(func(c memvfs.Commit) {
			<-start
			assert.NoError(t, fsys.Link(c.Records[0].Path, c.Records[0].Path+"-seen"))
			sub.Close()
			sub.Close()
		}, nil))
		fill(t, fsys, "/a", "/b")
		close(start)
		synctest.Wait()
		assert.Equal(t, []string{"/", "/a", "/a-seen", "/b"}, paths(fsys, "/"))
	})
}

func TestOverflowIsAnnouncedOnce(t *testing.T) {
	for _, opts := range []memvfs.SubscribeOptions{{MaxCommits: 5}, {MaxBytes: 5000}} {
		synctest.Test(t, func(t *testing.T) {
			fsys, heard, unblock := newTree(t, nil), &recorder{}, make(chan struct{})
			must(fsys.Subscribe(func(c memvfs.Commit) { <-unblock; heard.Record(c) }, &opts))
			for i := range 20 {
				require.NoError(t, fsys.WriteFile(fmt.Sprint("/", i), make([]byte, 1000), 0))
				synctest.Wait()
			}
			close(unblock)
			synctest.Wait()
			require.NoError(t, fsys.WriteFile("/large", make([]byte, 10_000), 0))
			synctest.Wait()
			assert.Equal(t, "W+ /0; overflow; W+ /large", summary(heard.take()...))
		})
	}
}

func TestMustExistRefusesAMissingPath(t *testing.T) {
	fsys := newTree(t, nil, "/here/f")
	_, err := fsys.Subscribe(func(memvfs.Commit) {}, &memvfs.SubscribeOptions{Path: "/gone", MustExist: true})
	require.ErrorIs(t, err, fs.ErrNotExist)
	must(fsys.Subscribe(func(memvfs.Commit) {}, &memvfs.SubscribeOptions{Path: "/here", MustExist: true})).Close()
}

func TestClosingSomeSubscriptionsToOnePathKeepsTheOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fsys := memvfs.New(nil)
		heard, subs := make([]int, 5), make([]*memvfs.Subscription, 5)
		for i := range subs {
			subs[i] = must(fsys.Subscribe(func(memvfs.Commit) { heard[i]++ }, nil))
		}
		for _, i := range []int{1, 4, 3, 0, 2} {
			require.NoError(t, fsys.AppendFile("/f", []byte("x"), 0o644))
			synctest.Wait()
			subs[i].Close()
		}
		assert.Equal(t, []int{4, 1, 5, 3, 2}, heard)
	})
}
