package sinktest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/content"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/sink"
)

const mebibyte = 1 << 20

var errInjected = errors.New("injected failure")

// durabilityScenarios check flushes, failures, kills and the use of space.
var durabilityScenarios = []scenario{
	{"a second open is refused", Lock, func(t *testing.T, s *session) {
		for range 2 { // before the first write and after it
			second, err := s.subject.Open(s.dir, func() {})
			if err == nil {
				err = errors.Join(second.Load(memvfs.NewBuilder(nil)), second.Close())
			}
			require.ErrorIs(t, err, sink.ErrInUse)
			s.write("/f", []byte("the first is unharmed"))
			s.flush()
		}
	}},

	{"a flush waits for a stalled store", 0, func(t *testing.T, s *session) {
		release := make(chan struct{})
		s.store.set(func(write func() error) error {
			<-release
			return write()
		})
		s.write("/f", []byte("before"))
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		defer cancel()
		err := s.Flush(ctx)
		s.write("/g", []byte("meanwhile"))
		close(release)
		require.ErrorIs(t, err, context.DeadlineExceeded)
	}},

	{"a failed batch is written again and applied once", 0, func(t *testing.T, s *session) {
		want := ""
		for round, tookEffect := range []bool{false, true, true, false, true} {
			s.store.set(func(write func() error) error {
				if tookEffect {
					return errors.Join(write(), errInjected)
				}
				return errInjected
			})
			line := fmt.Sprintln("round", round)
			want += line
			require.NoError(t, s.AppendFile("/log", []byte(line), 0o644))
			s.write(fmt.Sprint("/d", round, "/f"), noise(byte(round), 1+round*content.BlockSize))
			require.NoError(t, s.Rename(fmt.Sprint("/d", round), fmt.Sprint("/e", round)))
			require.NoError(t, s.RemoveAll(fmt.Sprint("/e", round-2)))
			require.ErrorIs(t, s.Flush(t.Context()), errInjected)
			require.ErrorIs(t, s.Flush(t.Context()), errInjected, "a second flush claims what the first lost")
			require.Equal(t, want, string(s.read("/log")))
		}
		s.store.lift()
		s.reopen()
		s.requirePaths("/log", "/e3", "/e3/f", "/e4", "/e4/f")
	}},

	{"the queue is bounded", 0, func(t *testing.T, s *session) {
		s.maxDirty = mebibyte
		s.reopen()
		chunk := noise(1, mebibyte/4)
		for range 20 {
			require.NoError(t, s.AppendFile("/big", chunk, 0o644))
			require.Less(t, s.sink.Status().PendingBytes, 2*s.maxDirty)
		}
		s.store.set(func(func() error) error { return errInjected })
		var err error
		for i := 0; i < 20 && err == nil; i++ {
			err = s.AppendFile("/big", chunk, 0o644)
		}
		require.ErrorIs(t, err, syscall.ENOSPC)
		require.Less(t, s.sink.Status().PendingBytes, 2*s.maxDirty)
		s.store.lift()
	}},

	{"appending to a large log costs what is appended", 0, func(t *testing.T, s *session) {
		const logSize = 4 * mebibyte
		s.write("/log", noise(1, logSize))
		s.reopen()
		defer s.Pin()() // what is rewritten cannot take the place of the old
		before := s.diskBytes()
		for i := range byte(100) {
			require.NoError(t, s.AppendFile("/log", noise(i, 100), 0))
			s.flush()
		}
		require.Less(t, s.diskBytes()-before, int64(logSize*3/4))
	}},

	{"the space of cut and removed content is used again", 0, func(t *testing.T, s *session) {
		const rounds, size = 24, mebibyte
		for round := range byte(rounds) {
			name := fmt.Sprint("/f", round)
			s.write(name, noise(round, size))
			s.flush()
			if round%2 == 0 {
				require.NoError(t, s.Truncate(name, 10))
			} else {
				require.NoError(t, s.Remove(name))
			}
			s.flush()
		}
		require.Less(t, s.diskBytes(), int64(rounds*size/2))
	}},

	{"a reader keeps content that the tree has dropped", 0, func(t *testing.T, s *session) {
		s.write("/open", noise(1, mebibyte))
		s.write("/frozen", noise(2, mebibyte))
		s.reopen()
		f := s.openFile("/open", os.O_RDONLY, 0)
		defer f.Close()
		require.NoError(t, s.Remove("/open"))
		frozen, err := s.Freeze()
		require.NoError(t, err)
		defer frozen.Close()
		for round := range byte(3) {
			s.write("/frozen", noise(3+round, 2*mebibyte))
			s.flush() // a reader that has stalled does not hold it up
		}
		var kept bytes.Buffer
		_, err = f.WriteTo(&kept)
		require.NoError(t, err)
		require.True(t, bytes.Equal(noise(1, mebibyte), kept.Bytes()))
		data, err := frozen.ReadFile("/frozen")
		require.NoError(t, err)
		require.True(t, bytes.Equal(noise(2, mebibyte), data))
	}},

	{"a copy outlives its original", 0, func(t *testing.T, s *session) {
		s.write("/original", noise(1, mebibyte))
		s.reopen()
		original, err := s.Lookup("/original")
		require.NoError(t, err)
		require.NoError(t, errors.Join(s.WriteContent("/copy", original.Content, 0o644), s.Remove("/original")))
		s.flush()
		s.write("/other", noise(2, 2*mebibyte))
		s.reopen()
		require.True(t, bytes.Equal(noise(1, mebibyte), s.read("/copy")))
	}},

	{"a kill leaves all of a batch or none", AtomicBatches, func(t *testing.T, s *session) {
		for round, size := range []int{10, 10, mebibyte, 10} {
			before := s.dump()
			s.write("/tmp/pkg/f", noise(byte(round), size))
			s.write("/tmp/pkg/lib/g", noise(byte(round), 100))
			require.NoError(t, errors.Join(s.RemoveAll("/pkg"), s.Rename("/tmp/pkg", "/pkg")))
			after := s.dump()

			var midway []string
			s.onStep.Store(new(func() { midway = append(midway, s.killedCopy()) }))
			s.flush()
			s.onStep.Store(nil)
			require.NotEmpty(t, midway, "the store never called step")
			for _, dir := range midway {
				recovered := newSession(t, s.subject, dir)
				if got := recovered.dump(); !maps.Equal(before, got) {
					require.Equal(t, after, got)
				}
				recovered.write("/again", noise(9, 1000))
				recovered.reopen()
				recovered.close()
			}
			require.Equal(t, after, newSession(t, s.subject, s.killedCopy()).dump())
		}
	}},
}
