package crashsim

import (
	"context"
	"maps"
	"reflect"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/content"
	"github.com/vfsmirror/vfsmirror/internal/plumbing"
	"github.com/vfsmirror/vfsmirror/internal/store/writeback"
	"github.com/vfsmirror/vfsmirror/internal/testing/fstesting"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// A view is all that can be read of a damaged store. A file that cannot has the hash 0.
type view struct {
	state
	snapshots  map[string]fstesting.Tree
	unreadable map[place]bool
	recovery   string
}

// place is a path in the tree or in a snapshot, or with no path all of a snapshot.
type place struct{ snapshot, path string }

// No snapshot or path has these names.
const (
	allSnapshots = "\x00snapshots"
	allNotes     = "\x00notes"
)

// look opens the store read-only and reads it all. It returns nil if the store is refused.
func (p *patient) look(h Host) *view {
	s, err := h.Open(Setup{ReadOnly: true, Cache: memvfs.NewCache(0)})
	if p.refused("open", err) {
		return nil
	}
	defer func() { require.NoError(p.t, s.Close()) }()
	return p.read(s)
}

func (p *patient) readTree(s Session) *view {
	v := &view{snapshots: make(map[string]fstesting.Tree), unreadable: make(map[place]bool), recovery: s.Info().Recovery}
	v.tree = p.readFiles(v, "", s.FS()).Under(s.Roots()...)
	return v
}

func (p *patient) read(s Session) *view {
	v := p.readTree(s)
	var err error
	v.notes, err = writeback.Of(s.FS()).Notes(p.t.Context(), "")
	if p.refused("notes", err) {
		v.unreadable[place{path: allNotes}] = true
	}
	list, err := s.Snapshots(context.Background())
	if p.refused("snapshots", err) {
		v.unreadable[place{snapshot: allSnapshots}] = true
		return v
	}
	for _, snapshot := range list {
		frozen, err := s.OpenSnapshot(context.Background(), snapshot.Name)
		v.snapshots[snapshot.Name] = nil
		if p.refused("a snapshot", err) {
			v.unreadable[place{snapshot: snapshot.Name}] = true
			continue
		}
		v.snapshots[snapshot.Name] = p.readFiles(v, snapshot.Name, frozen.FS).Under(p.roots...)
		require.NoError(p.t, frozen.Close())
	}
	return v
}

func (p *patient) readFiles(v *view, snapshot string, fsys *memvfs.FS) fstesting.Tree {
	if tree, err := fstesting.Dump(fsys); !p.refused("read", err) {
		return tree
	}
	entries, err := fsys.List("/", -1)
	require.NoError(p.t, err)
	for i, e := range entries {
		for piece := range content.Rope(e.Content).Pieces(0, e.Content.Size()) {
			if _, err := e.Content.ReadAt(make([]byte, 1), piece.Off); p.refused(e.Path, err) {
				v.unreadable[place{snapshot, e.Path}] = true
				entries[i].Content = memvfs.Content{}.Resize(e.Content.Size())
			}
		}
	}
	readable, err := plumbing.NewFrozen(entries, func() {})
	require.NoError(p.t, err)
	tree, err := fstesting.Dump(readable.FS)
	require.NoError(p.t, err, "%v", p)
	return tree
}

// shows reports whether all that could be read is as in s.
func (v *view) shows(s *state) bool {
	return s != nil && v.showsTree("", s.tree, v.tree) && (v.unreadable[place{path: allNotes}] || reflect.DeepEqual(s.notes, v.notes))
}

func (v *view) showsTree(snapshot string, want, got fstesting.Tree) bool {
	want = maps.Clone(want)
	for where := range v.unreadable {
		if node, ok := want[where.path]; ok && where.snapshot == snapshot {
			node.Hash = 0
			want[where.path] = node
		}
	}
	return maps.Equal(want, got)
}
