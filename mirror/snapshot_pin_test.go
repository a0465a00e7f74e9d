package mirror_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/mirror"
)

// The rows still refer to the content when its snapshot goes, and drop it as of a commit before the view.
func TestAnOpenSnapshotOutlivesARemovalInTheJournal(t *testing.T) {
	m := openSession(t, storePath(t), mirror.Options{Cache: memvfs.NewCache(0), After: func(time.Duration, func()) {}})
	fsys, text := m.FS(), string(noise(1, 300_000))
	writeFiles(t, fsys, "/f", text)
	takeSnapshot(t, m, "one")
	writeFiles(t, fsys, "/other", "1")
	require.NoError(t, fsys.Flush(t.Context()))
	require.NoError(t, fsys.Remove("/f"))
	require.NoError(t, fsys.Flush(t.Context()))
	writeFiles(t, fsys, "/big", string(noise(2, 9<<20)))

	view, err := m.OpenSnapshot(t.Context(), "one")
	require.NoError(t, err)
	defer view.Close()
	require.NoError(t, m.DeleteSnapshot(t.Context(), "one"))
	require.NoError(t, fsys.Flush(t.Context()))
	requireFile(t, view.FS, "/f", text)
}

// The diff names the snapshot's extent, which the tree uses only through a twin that is younger than the pin.
func TestAPinKeepsWhatADiffHasSharedWithADeletedSnapshot(t *testing.T) {
	m := openSession(t, storePath(t), mirror.Options{Cache: memvfs.NewCache(0), After: func(time.Duration, func()) {}})
	fsys, text := m.FS(), string(noise(1, 300_000))
	writeFiles(t, fsys, "/f", text)
	takeSnapshot(t, m, "one")
	require.NoError(t, fsys.Remove("/f"))
	takeSnapshot(t, m, "two")

	defer fsys.Pin()()
	writeFiles(t, fsys, "/later", "1", "/again", text)
	differences, err := m.Diff(t.Context(), "two", "", nil)
	require.NoError(t, err)
	require.Equal(t, "/again", differences[0].Path())
	require.NoError(t, fsys.Remove("/again"))
	require.NoError(t, m.DeleteSnapshot(t.Context(), "one"))
	require.NoError(t, fsys.Flush(t.Context()))

	var read strings.Builder
	_, err = differences[0].New.Content.WriteTo(&read)
	require.NoError(t, err)
	require.True(t, read.String() == text)
}
