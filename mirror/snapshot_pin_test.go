package mirror_test

import (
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
