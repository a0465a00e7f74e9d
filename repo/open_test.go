package repo_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/vfsmirror/vfsmirror/repo"
)

func TestThoseWhoRaceToCreateGetOneRepository(t *testing.T) {
	dir, ids := filepath.Join(t.TempDir(), "a", "b"), make([]string, 8)
	var group errgroup.Group
	for i := range ids {
		group.Go(func() error {
			r, err := repo.Open(t.Context(), dir, nil)
			if err == nil {
				ids[i] = r.ID()
			}
			return err
		})
	}
	require.NoError(t, group.Wait())
	for _, id := range ids {
		assert.Equal(t, ids[0], id)
	}
}

func TestAPassphraseIsTheSameHoweverItsFileWasSaved(t *testing.T) {
	dir, file := t.TempDir(), filepath.Join(t.TempDir(), "passphrase")
	open := func(text string) error {
		require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
		_, err := repo.Open(t.Context(), dir, &repo.Options{PassphraseFile: file})
		return err
	}
	assert.ErrorContains(t, open("\n"), "holds no key or passphrase")
	for _, text := range []string{"é b", "é b\n", "\ufeffé b\r\n", "\xff\xfe\xe9\x00 \x00b\x00\r\x00\n\x00"} {
		assert.NoError(t, open(text), "%q", text)
	}
	assert.ErrorIs(t, open("é c"), repo.ErrWrongKey)

	_, err := repo.Open(t.Context(), dir, &repo.Options{PassphraseFile: file, Key: "both"})
	assert.ErrorContains(t, err, "several were given")
	_, err = repo.Open(t.Context(), dir, &repo.Options{KeyFile: "AGE-SECRET-KEY-1HUSH"})
	require.Error(t, err)
	assert.NotContains(t, err.Error(), "HUSH")
}

func TestAURLIsNeverTakenForADirectory(t *testing.T) {
	t.Chdir(t.TempDir())
	_, err := repo.Open(t.Context(), "s3://bucket/prefix", nil)
	assert.ErrorContains(t, err, "must import")
	assert.NoDirExists(t, "s3:")
}
