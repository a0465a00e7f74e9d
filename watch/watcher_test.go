package watch_test

import (
	"context"
	"fmt"
	"io/fs"
	"iter"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/watch"
)

func TestHandlerNeverReadsAHalfWrittenFile(t *testing.T) {
	inBubble(t, func(t *testing.T, fsys tree) {
		fsys.write("/f", "")
		var read log[string]
		_, err := watch.Watch(t.Context(), fsys.FS, "/f", nil, func(watch.Event) {
			data, _ := fsys.ReadFile("/f")
			read.add(string(data))
		})
		fsys.must(err)
		for i := range 1000 {
			fsys.write("/f", strings.Repeat(fmt.Sprint(i%10), 500))
		}
		texts := read.take()
		require.Len(t, texts, 1000)
		for _, text := range texts {
			require.Equal(t, strings.Repeat(text[:1], 500), text)
		}
		assert.Equal(t, "9", texts[999][:1])
	})
}

func TestWatcherThatNeverReadsIsToldOfOverflow(t *testing.T) {
	inBubble(t, func(t *testing.T, fsys tree) {
		fsys.write("/f", "")
		next, stop := iter.Pull2(watch.Events(t.Context(), fsys.FS, "/f", &watch.Options{Existing: true}))
		defer stop()
		read := func() watch.Event {
			e, err, _ := next()
			require.NoError(t, err)
			return e
		}
		read()
		for range 100_000 {
			fsys.append("/f", "x")
		}
		assert.Equal(t, watch.Ready, read().Type)
		assert.Equal(t, watch.Overflow, read().Type)
		listed := read()
		assert.EqualValues(t, 100_000, listed.Size())
		assert.Equal(t, watch.Ready, read().Type)
		fsys.append("/f", "x")
		assert.Equal(t, watch.Change, read().Type)
	})
}

func TestBadHandlersAffectNobodyElse(t *testing.T) {
	inBubble(t, func(t *testing.T, fsys tree) {
		var panics, exits atomic.Int32
		for _, handler := range []func(watch.Event){
			func(watch.Event) { panics.Add(1); panic("in a handler") },
			func(watch.Event) { exits.Add(1); runtime.Goexit() },
			func(watch.Event) { <-t.Context().Done() },
		} {
			_, err := watch.Watch(t.Context(), fsys.FS, "/", recursive, handler)
			fsys.must(err)
		}
		seen := fsys.watch("/", recursive)
		fsys.write("/f", "")
		fsys.mkdir("/a/b")
		seen.expect(t, "rename f write", "rename a mkdir", "rename a/b mkdir")
		assert.EqualValues(t, 3, panics.Load())
		assert.EqualValues(t, 2, exits.Load())
	})
}

func TestCloseFromTheHandlerStopsWithinACommit(t *testing.T) {
	inBubble(t, func(t *testing.T, fsys tree) {
		var seen events
		var w *watch.Watcher
		w, err := watch.Watch(t.Context(), fsys.FS, "/", recursive, func(e watch.Event) {
			seen.add(e)
			w.Close()
			w.Close()
		})
		fsys.must(err)
		fsys.mkdir("/a/b/c")
		fsys.write("/f", "")
		<-w.Done()
		seen.expect(t, "rename a mkdir")
	})
}

func TestNoDeliveryAfterDone(t *testing.T) {
	fsys := memvfs.New(nil)
	for range 300 {
		calls := 0 // unsynchronised, so that the race detector sees a late delivery
		w, err := watch.Watch(t.Context(), fsys, "/", nil, func(watch.Event) { calls++ })
		require.NoError(t, err)
		for range 20 {
			require.NoError(t, fsys.WriteFile("/f", nil, 0o644))
		}
		w.Close()
		<-w.Done()
		calls = 0
		require.NoError(t, fsys.WriteFile("/f", nil, 0o644))
		runtime.Gosched()
		require.Zero(t, calls)
	}
}

func TestCancelledContext(t *testing.T) {
	inBubble(t, func(t *testing.T, fsys tree) {
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		var seen events
		w, err := watch.Watch(ctx, fsys.FS, "/", &watch.Options{Existing: true}, seen.add)
		fsys.must(err)
		<-w.Done()
		seen.expect(t)

		var errs []error
		for _, err := range watch.Events(ctx, fsys.FS, "/missing", nil) {
			errs = append(errs, err)
		}
		assert.Equal(t, []error{context.Canceled}, errs)
	})
}

func TestIteratorStartsAtItsFirstReadAndEndsWithTheContext(t *testing.T) {
	inBubble(t, func(t *testing.T, fsys tree) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		events := watch.Events(ctx, fsys.FS, "/", nil)
		fsys.write("/before", "")
		time.AfterFunc(time.Second, func() { fsys.write("/after", "") })
		var got []any
		for e, err := range events {
			got = append(got, e.Name, err)
		}
		assert.Equal(t, []any{"after", nil, "", context.DeadlineExceeded}, got)

		_, err := first(watch.Events(t.Context(), fsys.FS, "/missing", nil))
		assert.ErrorIs(t, err, fs.ErrNotExist)
	})
}

func first[T any](all iter.Seq2[T, error]) (item T, err error) {
	for item, err = range all {
		break
	}
	return item, err
}

func TestSettleReportsAFileOnceItIsQuiet(t *testing.T) {
	inBubble(t, func(t *testing.T, fsys tree) {
		seen := fsys.watch("/", &watch.Options{Recursive: true, Settle: time.Second})
		fsys.mkdir("/d")
		fsys.write("/quiet", "")
		for range 10 {
			fsys.append("/d/download", "x")
			time.Sleep(900 * time.Millisecond)
		}
		seen.expect(t, "rename d mkdir", "rename quiet write")
		time.Sleep(100 * time.Millisecond)
		got := seen.take()
		require.Len(t, got, 1)
		assert.Equal(t, []any{watch.Rename, int64(10)}, []any{got[0].Type, got[0].Size()})

		fsys.append("/d/download", "ab")
		fsys.append("/d/download", "c")
		fsys.must(fsys.Chmod("/d/download", 0o600))
		time.Sleep(time.Second)
		got = seen.take()
		require.Len(t, got, 1)
		assert.Equal(t, []any{watch.Change, true, memvfs.Range{Off: 10, Len: 3}, fs.FileMode(0o600)},
			[]any{got[0].Type, got[0].Appended, got[0].Changed, got[0].Mode})

		fsys.append("/d/download", "x")
		fsys.append("/quiet", "x")
		fsys.must(fsys.RemoveAll("/d"))
		fsys.must(fsys.Remove("/quiet"))
		time.Sleep(time.Minute)
		seen.expect(t, "rename d remove", "rename quiet remove")
	})
}

func TestCloseDropsWhatIsSettling(t *testing.T) {
	inBubble(t, func(t *testing.T, fsys tree) {
		var seen events
		w, err := watch.Watch(t.Context(), fsys.FS, "/", &watch.Options{Settle: time.Second}, seen.add)
		fsys.must(err)
		fsys.write("/f", "")
		synctest.Wait()
		w.Close()
		time.Sleep(time.Minute)
		seen.expect(t)
	})
}
