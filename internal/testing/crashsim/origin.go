package crashsim

import (
	"archive/zip"
	"context"
	"io/fs"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/vfsmirror/vfsmirror/internal/testing/fstesting"
)

// An origin is a store that was made elsewhere, such as a clone or one of an earlier format.
type origin struct {
	image     Image
	state     *state
	snapshots map[string]fstesting.Tree
}

// startFrom has the world's lives begin with a sound store.
func (w *world) startFrom(image Image) {
	h, err := w.boot(NewMachine(NewDisk(image.Clone()), nil), 0)
	require.NoError(w.t, err)
	defer func() { require.NoError(w.t, h.Close()) }()
	s, err := h.Open(Setup{ReadOnly: true})
	require.NoError(w.t, err)
	defer s.Close()
	w.roots, w.first = s.Roots(), &origin{image: image, snapshots: make(map[string]fstesting.Tree)}
	w.first.state, err = readState(s)
	require.NoError(w.t, err)
	list, err := s.Snapshots(context.Background())
	require.NoError(w.t, err)
	for _, snapshot := range list {
		w.first.snapshots[snapshot.Name], err = readSnapshot(s, snapshot.Name)
		require.NoError(w.t, err)
	}
}

// firstLife is one that follows no other.
func (w *world) firstLife(seed uint64) *life {
	if w.first == nil {
		return w.newLife("a new store", NewDisk(nil), []*state{nil}, seed)
	}
	l := w.newLife("a given store", NewDisk(w.first.image.Clone()), []*state{w.first.state}, seed)
	l.passed = []*state{w.first.state}
	l.snapshots = snapshots{sure: w.first.snapshots}.clone()
	return l
}

// ReadImage returns the files of a zip archive under other names.
func ReadImage(t *testing.T, path string, names map[string]string) Image {
	archive, err := zip.OpenReader(path)
	require.NoError(t, err)
	defer archive.Close()
	image := make(Image)
	for from, to := range names {
		image[to], err = fs.ReadFile(archive, from)
		require.NoError(t, err)
	}
	return image
}
