package writeback_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/store/writeback"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/sink"
)

var errBroken = errors.New("broken")

// fakeStore keeps the batches that it took. Each write lasts for delay.
type fakeStore struct {
	sink.Store
	mu       sync.Mutex
	delay    time.Duration
	err      error
	attempts int
	batches  []*sink.Batch
}

func (s *fakeStore) Write(b *sink.Batch) error {
	s.mu.Lock()
	s.attempts++
	delay, err := s.delay, s.err
	s.mu.Unlock()
	time.Sleep(delay)
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil {
		s.batches = append(s.batches, b)
	}
	return err
}

func (s *fakeStore) Close() error { return nil }

func (s *fakeStore) fail(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.err = err
}

func (s *fakeStore) written() (batches []*sink.Batch, attempts int) {
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.batches, s.attempts
}

type fixture struct {
	*memvfs.FS
	store *fakeStore
	sink  *writeback.Sink
	log   *bytes.Buffer
}

// inBubble runs a test on a fake clock.
func inBubble(t *testing.T, maxDirty int64, delay time.Duration, test func(*testing.T, fixture)) {
	synctest.Test(t, func(t *testing.T) {
		f := fixture{store: &fakeStore{delay: delay}, log: new(bytes.Buffer)}
		f.sink = writeback.New(f.store, &writeback.Options{MaxDirtyBytes: maxDirty, Logger: slog.New(slog.NewTextHandler(f.log, nil))})
		f.FS = memvfs.New(&memvfs.Options{Sink: f.sink})
		defer f.sink.Close()
		test(t, f)
	})
}

func (f fixture) flushed(t *testing.T) *sink.Batch {
	t.Helper()
	require.NoError(t, f.Flush(t.Context()))
	batches, _ := f.store.written()
	return batches[len(batches)-1]
}

func TestWritingStartsWithin100ms(t *testing.T) {
	inBubble(t, 0, 0, func(t *testing.T, f fixture) {
		for i := range 40 {
			require.NoError(t, f.AppendFile("/log", []byte("x"), 0o644))
			if i%3 == 0 {
				require.NoError(t, f.Flush(t.Context()))
			}
			time.Sleep(time.Duration(i) * time.Millisecond)
			require.Less(t, f.sink.Status().Lag, 100*time.Millisecond)
		}
		time.Sleep(100 * time.Millisecond)
		require.Equal(t, sink.Status{}, f.sink.Status())
		batches, _ := f.store.written()
		require.EqualValues(t, 40, batches[len(batches)-1].Inodes[2].Size())
	})
}

func TestBatchesHoldOnlyWhatChanged(t *testing.T) {
	inBubble(t, 0, 0, func(t *testing.T, f fixture) {
		require.NoError(t, f.Mkdir("/d", 0o755))
		file, err := f.OpenFile("/d/f", os.O_CREATE|os.O_RDWR, 0o644)
		require.NoError(t, err)
		_, err = file.Write(make([]byte, 1<<20))
		require.NoError(t, err)
		f.flushed(t)

		for range 100 {
			_, err = file.Write([]byte("0123456789"))
			require.NoError(t, err)
		}
		for _, off := range []int64{500, 7, 502} {
			_, err = file.WriteAt([]byte("abc"), off)
			require.NoError(t, err)
		}
		b := f.flushed(t)
		require.Empty(t, b.Entries)
		require.Len(t, b.Inodes, 1)
		require.Equal(t, []memvfs.Range{{Off: 7, Len: 3}, {Off: 500, Len: 5}, {Off: 1 << 20, Len: 1000}}, b.Inodes[3].Changed())

		require.NoError(t, f.Rename("/d", "/e"))
		b = f.flushed(t)
		require.Equal(t, map[sink.Name]uint64{{Parent: 1, Name: "d"}: 0, {Parent: 1, Name: "e"}: 2}, b.Entries)
		require.NotContains(t, b.Inodes, uint64(3), "a rename stores no descendant")

		_, before := f.store.written()
		require.NoError(t, file.Datasync())
		_, after := f.store.written()
		require.Equal(t, before, after, "a flush with nothing to do does not reach the store")
	})
}

func TestConcurrentFlushesShareAWrite(t *testing.T) {
	inBubble(t, 0, time.Millisecond, func(t *testing.T, f fixture) {
		var writers sync.WaitGroup
		for i := range 16 {
			writers.Go(func() {
				assert.NoError(t, f.WriteFile(fmt.Sprint("/", i), nil, 0o644))
				assert.NoError(t, f.Flush(context.Background()))
			})
		}
		writers.Wait()
		_, attempts := f.store.written()
		require.LessOrEqual(t, attempts, 2)
	})
}

func TestFailingStore(t *testing.T) {
	inBubble(t, 0, time.Millisecond, func(t *testing.T, f fixture) {
		f.store.fail(errBroken)
		require.NoError(t, f.WriteFile("/a", []byte("a"), 0o644))
		require.ErrorIs(t, f.Flush(t.Context()), errBroken)
		require.ErrorIs(t, f.Flush(t.Context()), errBroken, "a second flush claims no success for the first one's data")
		require.NoError(t, f.WriteFile("/b", []byte("b"), 0o644))

		time.Sleep(time.Hour)
		_, before := f.store.written()
		time.Sleep(time.Minute)
		_, after := f.store.written()
		require.InDelta(t, 12, after-before, 6, "it neither gives up nor spins")
		status := f.sink.Status()
		require.ErrorIs(t, status.LastError, errBroken)
		require.Greater(t, status.Lag, time.Hour)
		require.Positive(t, status.PendingBytes)

		f.store.fail(nil)
		start := time.Now()
		require.Len(t, f.flushed(t).Entries, 2)
		require.LessOrEqual(t, time.Since(start), 2*time.Millisecond, "a flush does not wait for the next retry")
		require.Equal(t, sink.Status{}, f.sink.Status())
		require.Equal(t, 2, bytes.Count(f.log.Bytes(), []byte("\n")), "one line for the failure and one for the recovery")
	})
}

func TestFlushIgnoresAFailureThatPredatesIt(t *testing.T) {
	inBubble(t, 0, time.Second, func(t *testing.T, f fixture) {
		f.store.fail(errBroken)
		require.NoError(t, f.WriteFile("/a", nil, 0o644))
		time.Sleep(500 * time.Millisecond)
		f.store.fail(nil)
		require.Len(t, f.flushed(t).Entries, 1)
	})
}

func TestFlushEndsWithItsContext(t *testing.T) {
	inBubble(t, 0, time.Hour, func(t *testing.T, f fixture) {
		require.NoError(t, f.WriteFile("/a", nil, 0o644))
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		require.ErrorIs(t, f.Flush(ctx), context.DeadlineExceeded)
		require.Len(t, f.flushed(t).Entries, 1)

		require.NoError(t, f.WriteFile("/b", nil, 0o644))
		require.NoError(t, f.sink.Close())
		require.ErrorIs(t, f.Flush(t.Context()), fs.ErrClosed)
	})
}

func TestWritersWaitForASlowStore(t *testing.T) {
	const limit, chunk = 1 << 20, 64 << 10
	inBubble(t, limit, time.Second, func(t *testing.T, f fixture) {
		for range 150 {
			require.NoError(t, f.AppendFile("/log", make([]byte, chunk), 0o644))
			require.Less(t, f.sink.Status().PendingBytes, int64(limit+2*chunk))
		}
	})
}

func TestWritersGetENOSPCFromAFailingStore(t *testing.T) {
	inBubble(t, 1<<20, 0, func(t *testing.T, f fixture) {
		f.store.fail(errBroken)
		require.NoError(t, f.WriteFile("/big", make([]byte, 2<<20), 0o644))
		err := f.WriteFile("/small", nil, 0o644)
		require.Equal(t, &fs.PathError{Op: "write", Path: "/small", Err: syscall.ENOSPC}, err)
		require.ErrorIs(t, f.sink.Status().LastError, errBroken)
		_, err = f.ReadFile("/big")
		require.NoError(t, err)

		require.NoError(t, f.Remove("/big"))
		require.NoError(t, f.WriteFile("/small", nil, 0o644), "removing what was queued makes room, store or no store")
	})
}

type noter map[string][]byte

func (n noter) Notes() map[string][]byte { return n }

func TestNotesTravelWithTheirCommit(t *testing.T) {
	inBubble(t, 0, 0, func(t *testing.T, f fixture) {
		view := f.WithOrigin(&noter{"state": []byte("1")})
		require.Error(t, view.Mkdir("/no/dir", 0o755))
		require.Zero(t, f.sink.Status().PendingBytes)
		require.NoError(t, view.Mkdir("/dir", 0o755))
		b := f.flushed(t)
		require.Len(t, b.Entries, 1)
		require.Equal(t, map[string][]byte{"state": []byte("1")}, b.Notes)
	})
}

// removeMuchThenWrite leaves a large removal waiting, and after it a write.
func (f fixture) removeMuchThenWrite(t *testing.T) {
	require.NoError(t, f.WriteFile("/old", make([]byte, 5<<20), 0o644))
	f.flushed(t)
	require.NoError(t, errors.Join(f.Remove("/old"), f.Mkdir("/d", 0o755), f.WriteFile("/d/new", []byte("new"), 0o644)))
}

func TestALargeRemovalIsStoredBeforeTheWritesAfterIt(t *testing.T) {
	for _, flush := range []bool{true, false} {
		inBubble(t, 0, time.Millisecond, func(t *testing.T, f fixture) {
			f.removeMuchThenWrite(t)
			if flush {
				f.flushed(t)
			} else {
				time.Sleep(100 * time.Millisecond)
			}
			require.Equal(t, sink.Status{}, f.sink.Status())
			batches, _ := f.store.written()
			require.Len(t, batches, 3)
			assert.Equal(t, map[sink.Name]uint64{{Parent: 1, Name: "old"}: 0, {Parent: 1, Name: "d"}: 3}, batches[1].Entries)
			assert.Equal(t, map[sink.Name]uint64{{Parent: 3, Name: "new"}: 4}, batches[2].Entries)
			assert.Less(t, batches[1].Seq, batches[2].Seq)
		})
	}
}

func TestAFlushTriesEverythingBeforeItFails(t *testing.T) {
	inBubble(t, 0, time.Millisecond, func(t *testing.T, f fixture) {
		f.removeMuchThenWrite(t)
		f.store.fail(errBroken)
		require.ErrorIs(t, f.Flush(t.Context()), errBroken)
		_, attempts := f.store.written()
		require.Equal(t, 3, attempts, "the first write, the removal alone, and the removal with the rest")
		f.store.fail(nil)
		require.Len(t, f.flushed(t).Entries, 3)
	})
}

func TestACutBatchJoinsOneThatFailsBeforeIt(t *testing.T) {
	inBubble(t, 0, time.Second, func(t *testing.T, f fixture) {
		require.NoError(t, f.WriteFile("/old", make([]byte, 5<<20), 0o644))
		f.store.fail(errBroken)
		time.Sleep(100 * time.Millisecond) // its drain is under way
		require.NoError(t, errors.Join(f.Remove("/old"), f.WriteFile("/new", []byte("new"), 0o644)))
		f.store.fail(nil)
		assert.Equal(t, map[sink.Name]uint64{{Parent: 1, Name: "old"}: 0, {Parent: 1, Name: "new"}: 3}, f.flushed(t).Entries)
		assert.Equal(t, sink.Status{}, f.sink.Status())
	})
}

func TestABulkWriterIsHeldBackOnlyWhileSomeoneFlushes(t *testing.T) {
	for _, flushing := range []bool{true, false} {
		inBubble(t, 0, 5*time.Millisecond, func(t *testing.T, f fixture) {
			for range 2 {
				require.NoError(t, f.AppendFile("/log", []byte("x"), 0o644))
				f.flushed(t)
			}
			if !flushing {
				time.Sleep(2 * time.Second)
			}
			var most int64
			for range 100 {
				require.NoError(t, f.AppendFile("/bulk", make([]byte, 256<<10), 0o644))
				most = max(most, f.sink.Status().PendingBytes)
			}
			assert.Equal(t, flushing, most < 4<<20, "%d bytes were waiting", most)
		})
	}
}

func TestABulkWriterIsHeldBackOnAStoreThatTakesSecondsToFlush(t *testing.T) {
	inBubble(t, 0, 2*time.Second, func(t *testing.T, f fixture) {
		done := make(chan struct{})
		var logger sync.WaitGroup
		logger.Go(func() {
			for {
				assert.NoError(t, errors.Join(f.AppendFile("/log", []byte("x"), 0o644), f.Flush(t.Context())))
				select {
				case <-done:
					return
				case <-time.After(2 * time.Millisecond):
				}
			}
		})
		time.Sleep(5 * time.Second)
		var most int64
		for range 200 {
			assert.NoError(t, f.AppendFile("/bulk", make([]byte, 256<<10), 0o644))
			most = max(most, f.sink.Status().PendingBytes)
			time.Sleep(time.Millisecond)
		}
		close(done)
		logger.Wait()
		assert.Less(t, most, int64(12<<20))
	})
}
