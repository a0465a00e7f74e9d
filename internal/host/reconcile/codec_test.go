package reconcile

import (
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/sink"
)

func flatten(s *state) map[string]metadata {
	all := make(map[string]metadata)
	if top := s.top(); top != nil {
		top.walk(func(r *record) { all[r.path()] = r.metadata })
	}
	return all
}

// FuzzNotes checks that any notes either are refused or survive being stored again.
func FuzzNotes(f *testing.F) {
	p, s := pair{id: "ID", place: place{dir: "/dir", ino: 1, birth: 2}, path: "/"}, newState()
	dir := metadata{tree: attrs{mode: fs.ModeDir}}
	s.put(".", dir, memvfs.Content{})
	s.put("d", dir, memvfs.Content{})
	s.put("d/\xff", metadata{size: 1, sum: 2, tree: attrs{3, -4}, version: memvfs.Version{Ino: 5, Ctime: 6}, host: stamp{attrs{7, 8}, 9, racyCtime}}, memvfs.Content{})
	notes := p.takeNotes(s, true)
	_, decoded, err := findPair(notes, "/", p.place, none)
	require.NoError(f, err)
	require.Equal(f, flatten(s), flatten(decoded))

	f.Add(notes["sync/ID"], notes["sync/ID/0/"], notes["sync/ID/0/."], notes["sync/ID/0/d"])
	f.Fuzz(func(t *testing.T, header, above, top, sub []byte) {
		found, s, err := findPair(map[string][]byte{"sync/ID": header, "sync/ID/0/": above, "sync/ID/0/.": top, "sync/ID/0/d": sub}, "/", p.place, none)
		if err != nil {
			require.True(t, errors.Is(err, sink.ErrDamaged) || errors.Is(err, sink.ErrNewerFormat), err)
			return
		} else if s.top() == nil {
			return
		}
		s.markBeneath(s.top(), ".")
		_, again, err := findPair(found.takeNotes(s, true), "/", p.place, none)
		require.NoError(t, err)
		require.Equal(t, flatten(s), flatten(again))
	})
}

func TestNotesFollowTheStateInSmallSteps(t *testing.T) {
	p, s, stored := pair{id: "ID", path: "/"}, newState(), make(map[string][]byte)
	store := func() (bytes int) {
		for key, note := range p.takeNotes(s, true) {
			stored[key], bytes = note, bytes+len(note)
		}
		maps.DeleteFunc(stored, func(_ string, note []byte) bool { return note == nil })
		_, loaded, err := findPair(stored, "/", p.place, none)
		require.NoError(t, err)
		require.Equal(t, flatten(s), flatten(loaded))
		s = loaded
		return bytes
	}
	dir, random := metadata{tree: attrs{mode: fs.ModeDir}}, rand.New(rand.NewPCG(1, 2))
	s.put(".", dir, memvfs.Content{})
	for round := range 40 {
		name, other := fmt.Sprint("d", random.IntN(2)), fmt.Sprint("d", random.IntN(3))
		s.put(name, dir, memvfs.Content{})
		from, removing := random.IntN(2*pageEntries), random.IntN(3) == 0
		for i := range random.IntN(3 * pageEntries) {
			if file := fmt.Sprint(name, "/", from+i); removing {
				s.remove(file)
			} else {
				s.put(file, metadata{size: int64(round + 1)}, memvfs.Content{})
			}
		}
		if name != other && round%4 == 0 {
			s.move(s.find(name), other)
		}
		store()
	}

	for i := range 10 * pageEntries {
		s.put(fmt.Sprint(i), metadata{size: 1}, memvfs.Content{})
	}
	all := store()
	s.put("7", metadata{size: 2}, memvfs.Content{})
	require.Less(t, store(), all/9)

	s.remove(".")
	store()
	require.Len(t, stored, 2, "the pair, and the empty page above the top")
}

// The notes are part of the store's format, so the file is never written again.
func TestStoredNotesOfFormat1Decode(t *testing.T) {
	want, dir := newState(), metadata{tree: attrs{fs.ModeDir | 0o755, 1}, host: stamp{attrs{fs.ModeDir | 0o700, 2}, 3, 4}}
	want.put(".", dir, memvfs.Content{})
	want.put("d", dir, memvfs.Content{})
	for i := range int64(257) { // two pages
		want.put(fmt.Sprint("d/", i), metadata{
			size: i, sum: 5, tree: attrs{0o644, 6 + i}, version: memvfs.Version{Ino: 7, Ctime: 8}, host: stamp{attrs{0o600, 9}, 10, 11},
		}, memvfs.Content{})
	}
	where := place{dir: "/dir", ino: 12, birth: 13}
	file, err := os.Open("testdata/notes-1.json.gz")
	require.NoError(t, err)
	defer file.Close()
	text, err := gzip.NewReader(file)
	require.NoError(t, err)
	var notes map[string][]byte
	require.NoError(t, json.NewDecoder(text).Decode(&notes))
	found, got, err := findPair(notes, "/work", where, none)
	require.NoError(t, err)
	require.Equal(t, []any{"ID", where, "/work", uint64(15), uint64(15)}, []any{found.id, found.place, found.path, found.generation, found.synced})
	require.Equal(t, flatten(want), flatten(got))
}
