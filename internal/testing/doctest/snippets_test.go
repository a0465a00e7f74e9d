package doctest

import (
	"archive/tar"
	"bytes"
	"context"
	"io"
	"io/fs"
	"os"
	"path"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/mirror"
)

// enter makes a new directory, with a ./project, the current one.
func enter(t *testing.T) context.Context {
	t.Chdir(t.TempDir())
	writeProject(t, ".")
	return t.Context()
}

// session enters a new directory and opens its session.db, with the given files.
func session(t *testing.T, files ...string) (context.Context, *mirror.Mirror, *memvfs.FS) {
	ctx := enter(t)
	m, err := mirror.Open(ctx, "session.db", nil)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, m.Close()) })
	for _, name := range files {
		put(t, m.FS(), name, mainGo)
	}
	return ctx, m, m.FS()
}

func put(t *testing.T, fsys *memvfs.FS, name, text string) {
	require.NoError(t, fsys.MkdirAll(path.Dir(name), 0o755))
	require.NoError(t, fsys.WriteFile(name, []byte(text), 0o644))
}

func text(t *testing.T, fsys *memvfs.FS, name string) string {
	data, err := fsys.ReadFile(name)
	require.NoError(t, err)
	return string(data)
}

func stdout(t *testing.T) screen {
	s, earlier := newScreen(t), os.Stdout
	os.Stdout = s.file
	t.Cleanup(func() { os.Stdout = earlier })
	return s
}

// background runs a snippet that ends only with its context, until the test does.
func background(t *testing.T, snippet func() error) {
	done := make(chan error)
	go func() { done <- snippet() }()
	t.Cleanup(func() { assert.ErrorIs(t, <-done, context.Canceled) })
}

func archive(t *testing.T, fsys fs.FS) io.Reader {
	var buf bytes.Buffer
	w := tar.NewWriter(&buf)
	require.NoError(t, w.AddFS(fsys))
	require.NoError(t, w.Close())
	return &buf
}
