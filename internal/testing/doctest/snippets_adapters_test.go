package doctest

import (
	"testing"

	"github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/storage/filesystem"
	"github.com/spf13/afero"
	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/adapter/aferofs"
	"github.com/vfsmirror/vfsmirror/adapter/billyfs"
)

func TestAfero(t *testing.T) {
	_, m, fsys := session(t)
	appFs := aferofs.New(m.FS())
	err := afero.WriteFile(appFs, "/notes.txt", []byte("hello\n"), 0o644)
	require.NoError(t, err)
	require.Equal(t, "hello\n", text(t, fsys, "/notes.txt"))
}

func TestGoGit(t *testing.T) {
	ctx, m, fsys := session(t)
	work, err := billyfs.New(m.FS()).Chroot("/project")
	require.NoError(t, err)
	dotGit, err := work.Chroot(".git")
	require.NoError(t, err)
	repo, err := git.Init(filesystem.NewStorage(dotGit, cache.NewObjectLRUDefault()), work)
	require.NoError(t, err)
	// Add, commit, check out. go-git never syncs, so to wait for the device:
	err = m.FS().Flush(ctx)
	require.NoError(t, err)
	_, err = repo.Worktree()
	require.NoError(t, err)
	require.Contains(t, text(t, fsys, "/project/.git/HEAD"), "ref: refs/heads/")
}
