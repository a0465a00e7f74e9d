package billyfs_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"

	"github.com/go-git/go-billy/v5"
	"github.com/go-git/go-billy/v5/util"
	"github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/storage/filesystem"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/adapter/billyfs"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/mirror"
)

// must is for the steps of a test that are not what it tests.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestGoGitOnADurableSession(t *testing.T) {
	store := filepath.Join(t.TempDir(), "session.db")
	open := func() (*mirror.Mirror, billy.Filesystem, *filesystem.Storage) {
		m := must(mirror.Open(t.Context(), store, nil))
		work := must(billyfs.New(m.FS()).Chroot("/projects/app"))
		return m, work, filesystem.NewStorage(must(work.Chroot(".git")), cache.NewObjectLRUDefault())
	}
	m, work, storage := open()
	repo := must(git.Init(storage, work))
	commit := func() plumbing.Hash {
		tree := must(repo.Worktree())
		require.NoError(t, tree.AddWithOptions(&git.AddOptions{All: true}))
		return must(tree.Commit("Change", &git.CommitOptions{Author: &object.Signature{Name: "test", Email: "test@example.com"}}))
	}
	require.NoError(t, util.WriteFile(work, "bin/run", []byte("first"), 0o755))
	require.NoError(t, work.Symlink("bin/run", "link"))
	first := commit()
	require.NoError(t, util.RemoveAll(work, "bin"))
	require.NoError(t, work.Remove("link"))
	require.NoError(t, util.WriteFile(work, "later", nil, 0o644))
	second := commit()
	require.NoError(t, storage.PackRefs())
	require.NoError(t, m.Close())

	m, work, storage = open()
	defer m.Close()
	repo = must(git.Open(storage, work))
	assert.Equal(t, second, must(repo.Head()).Hash())
	tree := must(repo.Worktree())
	assert.Empty(t, must(tree.Status()))
	require.NoError(t, tree.Checkout(&git.CheckoutOptions{Hash: first}))
	assert.Empty(t, must(tree.Status()))
	assert.Equal(t, "first", string(must(m.FS().ReadFile("/projects/app/link"))))
	assert.Equal(t, "bin/run", must(m.FS().Readlink("/projects/app/link")))
	assert.Equal(t, fs.FileMode(0o755), must(m.FS().Stat("/projects/app/bin/run")).Mode())
	_, err := work.Stat("later")
	assert.ErrorIs(t, err, fs.ErrNotExist)

	f := must(work.Create("synced"))
	require.NoError(t, f.(interface{ Sync() error }).Sync())
	assert.Zero(t, m.Status().PendingBytes)
}

func TestParentsAreMadeOnlyWhenNeeded(t *testing.T) {
	tree := memvfs.New(nil)
	b := must(must(billyfs.New(tree).Chroot("a/b")).Chroot("c"))
	_, err := b.Open("d/f")
	assert.True(t, os.IsNotExist(err))
	assert.True(t, os.IsNotExist(b.Rename("d/f", "e/f")))
	assert.Empty(t, must(tree.ReadDir("/")))

	assert.Equal(t, filepath.Join("d", "f"), must(b.Create("/d/./f")).Name())
	require.NoError(t, b.Rename("d/f", "e/f"))
	require.NoError(t, b.Symlink("/e/f", "g/link"))
	require.NoError(t, b.(billy.Chmod).Chmod("g/link", 0o600))
	assert.Equal(t, filepath.FromSlash("/e/f"), must(b.Readlink("g/link")))
	assert.Equal(t, fs.FileMode(0o600), must(tree.Stat("/a/b/c/e/f")).Mode())
	temp := must(b.TempFile("h", "pack*"))
	assert.Equal(t, must(b.ReadDir("h"))[0].Name(), must(b.Lstat(temp.Name())).Name())
}

func TestNothingLeadsOutOfAChroot(t *testing.T) {
	tree := memvfs.New(nil)
	require.NoError(t, tree.WriteFile("/secret", []byte("untouched"), 0o644))
	b := must(billyfs.New(tree).Chroot("jail"))
	require.NoError(t, b.Symlink("../secret", "relative"))
	require.NoError(t, b.Symlink("..", "up"))
	require.NoError(t, tree.Symlink("/secret", "/jail/absolute"))
	for _, name := range []string{"../secret", "/../secret", "x/../../secret", "relative", "absolute", "up/secret", "up/new"} {
		_, err := b.Create(name)
		assert.Equal(t, billy.ErrCrossedBoundary, err, name)
		if inner, err := b.Chroot(name); err == nil {
			assert.Error(t, util.WriteFile(inner, "f", nil, 0o644), name)
		}
	}
	assert.Equal(t, "untouched", string(must(tree.ReadFile("/secret"))))
	assert.Len(t, must(tree.ReadDir("/")), 2)
}

func TestLockWaitsForUnlockOrClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tree := memvfs.New(nil)
		for _, release := range []func(billy.File) error{billy.File.Unlock, billy.File.Close} {
			holder, waiter := must(billyfs.New(tree).Create("d/f")), must(must(billyfs.New(tree).Chroot("d")).Open("f"))
			require.NoError(t, holder.Lock())
			require.NoError(t, holder.Lock())
			locked := make(chan error, 1)
			go func() { locked <- waiter.Lock() }()
			synctest.Wait()
			assert.Empty(t, locked)
			require.NoError(t, release(holder))
			require.NoError(t, <-locked)
			require.NoError(t, waiter.Close())
			assert.ErrorIs(t, waiter.Lock(), fs.ErrClosed)
		}
	})
}
