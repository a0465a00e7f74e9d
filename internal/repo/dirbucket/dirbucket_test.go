package dirbucket_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/repo/dirbucket"
	"github.com/vfsmirror/vfsmirror/repo/bucket"
	"github.com/vfsmirror/vfsmirror/repo/buckettest"
)

func TestConformance(t *testing.T) {
	buckettest.Run(t, func(t *testing.T) bucket.Bucket {
		root := filepath.Join(t.TempDir(), "new", "repo")
		require.NoError(t, dirbucket.Create(root))
		return dirbucket.New(root)
	})
}

func TestWritesNothingOutsideItsDirectory(t *testing.T) {
	dir := t.TempDir()
	_, err := dirbucket.New(filepath.Join(dir, "moved")).Put(t.Context(), "a/b", nil, bucket.Condition{})
	assert.ErrorIs(t, err, fs.ErrNotExist)
	assert.NoDirExists(t, filepath.Join(dir, "moved"))

	require.NoError(t, dirbucket.Create(filepath.Join(dir, "repo")))
	_, err = dirbucket.New(filepath.Join(dir, "repo")).Put(t.Context(), "../beside", nil, bucket.Condition{})
	assert.Error(t, err)
	assert.NoFileExists(t, filepath.Join(dir, "beside"))
}

func TestRemovesWhatKilledWritersLeft(t *testing.T) {
	root := t.TempDir()
	old, recent := filepath.Join(root, ".tmp", "old"), filepath.Join(root, ".tmp", "recent")
	require.NoError(t, os.Mkdir(filepath.Dir(old), 0o700))
	require.NoError(t, os.WriteFile(old, nil, 0o600))
	require.NoError(t, os.WriteFile(recent, nil, 0o600))
	require.NoError(t, os.Chtimes(old, time.Time{}, time.Now().Add(-48*time.Hour)))
	_, err := dirbucket.New(root).Put(t.Context(), "k", nil, bucket.Condition{})
	require.NoError(t, err)
	assert.NoFileExists(t, old)
	assert.FileExists(t, recent)
}
