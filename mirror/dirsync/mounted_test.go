//go:build linux

package dirsync_test

import (
	"errors"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/adapter/fusefs"
	"github.com/vfsmirror/vfsmirror/internal/testing/testenv"
	"github.com/vfsmirror/vfsmirror/mirror"
)

func TestAMountedSessionIsNotCopiedIntoItself(t *testing.T) {
	p := agreed(t, "d/f", "text")
	p.must(os.Mkdir(p.at("d/mnt"), 0o755))
	mount, err := fusefs.New(p.FS, p.at("d/mnt"))
	testenv.Need(t, !errors.Is(err, fusefs.ErrNoFUSE), "FUSE")
	require.NoError(t, err)
	defer func() { p.must(mount.Close()) }()

	require.Equal(t, []string{"skipped d/mnt"}, p.sync())
	var skipped []string
	p.must(p.m.ImportDir(t.Context(), p.dir+"/d", "/copy", &mirror.ImportOptions{
		Skipped: func(path, what string) { skipped = append(skipped, path, what) },
	}))
	require.Equal(t, []string{"mnt", "a mounted session"}, skipped)
	entries, err := p.List("/", -1)
	require.NoError(t, err)
	var paths []string
	for _, e := range entries {
		paths = append(paths, e.Path)
	}
	require.Equal(t, []string{"/", "/copy", "/copy/f", "/d", "/d/f"}, paths)
}
