package reconcile

import (
	"errors"
	"io/fs"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/storeerr"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

func flatten(s *state) map[string]facts {
	all := make(map[string]facts)
	if top := s.top(); top != nil {
		top.walk(func(r *record) { all[r.path()] = r.facts })
	}
	return all
}

// FuzzNotes checks that any notes either are refused or survive being stored again.
func FuzzNotes(f *testing.F) {
	p, s := pair{id: "ID", place: place{"/dir", 1, 2}, path: "/"}, newState()
	dir := facts{tree: attrs{mode: fs.ModeDir}}
	s.put(".", dir, memvfs.Content{})
	s.put("d", dir, memvfs.Content{})
	s.put("d/\xff", facts{size: 1, sum: 2, tree: attrs{3, -4}, version: memvfs.Version{Ino: 5, Ctime: 6}, host: stamp{attrs{7, 8}, 9, unsure}}, memvfs.Content{})
	notes := p.takeNotes(s, true)
	_, decoded, err := findPair(notes, "/", p.place, none)
	require.NoError(f, err)
	require.Equal(f, flatten(s), flatten(decoded))

	f.Add(notes["sync/ID"], notes["sync/ID/"], notes["sync/ID/."], notes["sync/ID/d"])
	f.Fuzz(func(t *testing.T, header, above, top, sub []byte) {
		found, s, err := findPair(map[string][]byte{"sync/ID": header, "sync/ID/": above, "sync/ID/.": top, "sync/ID/d": sub}, "/", p.place, none)
		if err != nil {
			require.True(t, errors.Is(err, storeerr.ErrDamaged) || errors.Is(err, storeerr.ErrNewerFormat), err)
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
