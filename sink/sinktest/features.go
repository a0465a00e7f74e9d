package sinktest

import (
	"bytes"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/content"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/sink"
)

// featureScenarios check what only some stores promise.
var featureScenarios = []scenario{
	{"no inode number is used twice", StableInodes, func(t *testing.T, s *session) {
		seen := make(map[uint64]bool)
		for range 4 {
			s.write("/f", nil)
			ino := s.stat("/f").Sys().(*memvfs.Stat).Ino
			require.False(t, seen[ino], "inode %d", ino)
			seen[ino] = true
			s.flush()
			require.NoError(t, s.Remove("/f"))
			s.reopen()
		}
	}},

	{"only the roots are kept", Roots, func(t *testing.T, s *session) {
		s.close()
		s.dir, s.roots = t.TempDir(), []string{"/data/one"}
		s.open()
		s.write("/data/one/kept", []byte("kept"))
		s.write("/data/volatile", []byte("gone"))
		s.flush()
		s.close()

		s.roots = nil
		s.open()
		require.Equal(t, []string{"/data/one"}, s.store.Info().Roots)
		s.requirePaths("/data", "/data/one", "/data/one/kept")
		s.close()

		s.roots = []string{"/data/one", "/two"}
		s.open()
		require.Equal(t, "kept", string(s.read("/data/one/kept")))
		randomOperations(t, s)
		require.Equal(t, s.roots, s.store.Info().Roots)
	}},

	{"notes are set, replaced and deleted", Notes, func(t *testing.T, s *session) {
		for _, step := range []struct{ set, want map[string][]byte }{
			{notes{"a/1": {1}, "a/2": {2}, "a/empty": {}, "b/1": {3}}, notes{"a/1": {1}, "a/2": {2}, "a/empty": {}}},
			{notes{"a/1": nil, "a/2": noise(1, 9000), "a/never": nil}, notes{"a/2": noise(1, 9000), "a/empty": {}}},
			{notes{"a/2": nil, "a/empty": nil}, notes{}},
		} {
			s.write("/f", nil) // not every write to a store is its first
			s.flush()
			s.sink.SetNotes(step.set)
			for _, settle := range []func(){s.flush, s.reopen} {
				settle()
				require.Equal(t, step.want, s.notes("a/"))
			}
		}
		require.Equal(t, notes{"b/1": {3}}, s.notes(""))
	}},

	{"notes are stored with their commit", Notes | AtomicBatches, func(t *testing.T, s *session) {
		var midway []string
		s.onStep.Store(new(func() { midway = append(midway, s.killedCopy()) }))
		for version := range byte(3) {
			require.NoError(t, s.WithOrigin(noter{"f": {version}}).WriteFile("/f", []byte{version}, 0o644))
			s.flush()
		}
		s.onStep.Store(nil)
		for _, dir := range midway {
			recovered := newSession(t, s.subject, dir)
			data, _ := recovered.ReadFile("/f") // nil, like the note, before the first commit
			require.Equal(t, data, recovered.notes("")["f"])
			recovered.close()
		}
	}},

	{"content is read on first use", LazyContent, func(t *testing.T, s *session) {
		s.write("/log", noise(1, 4*mebibyte))
		s.flush()
		s.close()
		s.cache = memvfs.NewCache(64 * mebibyte)
		s.open()
		require.NoError(t, s.AppendFile("/log", []byte("tail"), 0))
		s.flush()
		require.Less(t, s.residentBytes("/log"), int64(2*content.BlockSize))
		require.True(t, bytes.Equal(append(noise(1, 4*mebibyte), "tail"...), s.read("/log")))
	}},

	{"staged content leaves memory before it has a name", LazyContent, func(t *testing.T, s *session) {
		defer s.Pin()()
		used, err := s.sink.Stage(memvfs.NewContent(noise(1, mebibyte)))
		_, abandonedErr := s.sink.Stage(memvfs.NewContent(noise(2, mebibyte)))
		require.NoError(t, errors.Join(err, abandonedErr, s.sink.Drain()))
		s.write("/between", noise(3, mebibyte))
		s.flush()
		require.NoError(t, s.WriteContent("/imported", used, 0o644))
		require.Zero(t, s.residentBytes("/imported"))
		require.True(t, bytes.Equal(noise(1, mebibyte), s.read("/imported")))
	}},
}

type (
	notes = map[string][]byte
	noter notes
)

func (n noter) Notes() map[string][]byte { return n }

func (s *session) notes(prefix string) notes {
	s.t.Helper()
	keeper, ok := s.store.Store.(sink.NoteKeeper)
	require.True(s.t, ok, "the store is no NoteKeeper")
	found, err := keeper.Notes(prefix)
	require.NoError(s.t, err)
	return found
}

func (s *session) residentBytes(name string) (total int64) {
	s.t.Helper()
	e, err := s.Lookup(name)
	require.NoError(s.t, err)
	for p := range content.Rope(e.Content).All() {
		total += int64(len(p.Block.Resident()))
	}
	return total
}
