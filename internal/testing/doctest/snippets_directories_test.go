package doctest

import (
	"bytes"
	"context"
	"log"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/mirror"
	"github.com/vfsmirror/vfsmirror/mirror/dirsync"
	"github.com/vfsmirror/vfsmirror/watch"
)

func TestImportAndExport(t *testing.T) {
	ctx, m, fsys := session(t)
	reader, writer := archive(t, os.DirFS("project")), new(bytes.Buffer)
	err := m.ImportDir(ctx, "./project", "/workspace", &mirror.ImportOptions{Exclude: []string{"node_modules"}})
	require.NoError(t, err)
	err = m.ImportTar(ctx, reader, "/", nil)
	require.NoError(t, err)
	err = m.ExportDir(ctx, "./out", "/workspace", nil)
	require.NoError(t, err)
	err = m.ExportTar(ctx, writer, "/", &mirror.ExportOptions{Gzip: true})
	require.NoError(t, err)
	require.Equal(t, mainGo, text(t, fsys, "/main.go"))
	require.Equal(t, mainGo, readText(t, "out/main.go"))
	require.NoDirExists(t, "out/node_modules")
	require.NoError(t, m.ImportTar(ctx, writer, "/again", nil))
	require.Equal(t, mainGo, text(t, fsys, "/again/workspace/main.go"))
}

func TestSync(t *testing.T) {
	ctx, m, fsys := session(t)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	_, err := watch.Watch(ctx, fsys, "/workspace/last", &watch.Options{Wait: true}, func(watch.Event) { cancel() })
	require.NoError(t, err)
	s, err := dirsync.Open(ctx, m, "./project", &dirsync.Options{
		Path:   "/workspace",
		Policy: dirsync.Policy{Gitignore: true, Report: func(e dirsync.Event) { log.Print(e) }},
	})
	require.NoError(t, err)
	defer s.Close()
	err = s.Sync(ctx) // once
	require.NoError(t, err)
	require.Equal(t, mainGo, text(t, fsys, "/workspace/main.go"))
	require.NoError(t, os.WriteFile("project/last", nil, 0o644))
	err = s.Watch(ctx) // until ctx ends
	require.ErrorIs(t, err, context.Canceled)
}

func TestOpenDir(t *testing.T) {
	ctx, data := enter(t), []byte("hello")
	m, err := mirror.OpenDir(ctx, "./project", nil)
	require.NoError(t, err)
	err = m.FS().WriteFile("/notes.txt", data, 0o644) // in memory
	require.NoError(t, err)
	err = m.FS().Flush(ctx) // the file and its directory are durable
	require.NoError(t, err)
	require.Equal(t, "hello", readText(t, "project/notes.txt"))
	require.Equal(t, mainGo, text(t, m.FS(), "/main.go"))
	require.NoError(t, m.Close())
}
