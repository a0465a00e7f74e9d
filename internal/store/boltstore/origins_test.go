//go:build unix

package boltstore_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/vfsmirror/vfsmirror/internal/store/boltstore"
	"github.com/vfsmirror/vfsmirror/internal/store/schema"
	"github.com/vfsmirror/vfsmirror/internal/testing/crashsim"
	"github.com/vfsmirror/vfsmirror/internal/testing/fstesting"
	"github.com/vfsmirror/vfsmirror/internal/testing/memrepo"
	"github.com/vfsmirror/vfsmirror/internal/testing/testenv"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// template has what the simulated sessions are likely to touch: random entries, and planted files.
var template = sync.OnceValues(func() (*memrepo.Repo, error) {
	fsys := memvfs.New(nil)
	runner := fstesting.NewRunner(fsys)
	defer runner.Close()
	for _, op := range fstesting.Generate(1, 150, &fstesting.Options{SmallHoles: true}) {
		_, _ = runner.Do(op)
	}
	for i := range 40 {
		dir := fmt.Sprintf("/planted/package%d", i%15)
		err := errors.Join(fsys.MkdirAll(dir, 0o755), fsys.WriteFile(fmt.Sprintf("%s/file%d.js", dir, i), noise(i, 100), 0o644))
		if err != nil {
			return nil, err
		}
	}
	return memrepo.Publish(fsys, []string{"/"}, nil)
})

func connect(_ string, link schema.Link) (schema.Remote, error) {
	repo, err := template()
	if err != nil {
		return schema.Remote{}, err
	}
	return repo.Connect(link)
}

func cloneImage(t *testing.T) crashsim.Image {
	repo, err := template()
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), storeName)
	require.NoError(t, boltstore.Create(t.Context(), path, func(fresh *boltstore.Store) error { return fresh.Adopt(repo.Start, repo.Link) }))
	file, err := os.ReadFile(path)
	require.NoError(t, err)
	return crashsim.Image{storeName: file}
}

func TestTortureClones(t *testing.T) {
	clone := cloneImage(t)
	t.Run("crashes", func(t *testing.T) { crashsim.Crashes(t, boot, clone, testenv.Size(1, 30_000)) })
	t.Run("faults", func(t *testing.T) { crashsim.Faults(t, boot, clone, testenv.Size(1, 2), testenv.Size(97, 1)) })
	t.Run("damage", func(t *testing.T) { crashsim.Damages(t, boot, clone, testenv.Size(20, 3000), harms) })
}

// The store of format 1 is as a kill left it, with a journal, snapshots and notes.
func TestTortureUpgrade(t *testing.T) {
	old := crashsim.ReadImage(t, "../../../testdata/stores/bbolt-1.zip", map[string]string{"session.db": storeName, "session.db-wal": journalName})
	t.Run("crashes", func(t *testing.T) { crashsim.Crashes(t, boot, old, testenv.Size(1, 5000)) })
	t.Run("faults", func(t *testing.T) { crashsim.Faults(t, boot, old, 1, testenv.Size(97, 1)) })
}
