package doctest

import (
	"archive/tar"
	"bytes"
	"context"
	"fmt"
	"os"
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/hydrate"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/mirror"
)

func TestREADME(t *testing.T) {
	ctx, data := enter(t), []byte("hello")
	m, err := mirror.Open(ctx, "session.db", nil)
	require.NoError(t, err)
	err = m.FS().WriteFile("/notes.txt", data, 0o644) // in memory
	require.NoError(t, err)
	err = m.FS().Flush(ctx) // on the device
	require.NoError(t, err)
	err = m.Close()
	require.NoError(t, err)
	requireStored(t, "/notes.txt", "hello")
}

func TestOpen(t *testing.T) {
	ctx, line := enter(t), []byte("{}\n")
	m, err := mirror.Open(ctx, "session.db", nil) // creates the store, or resumes it
	require.NoError(t, err)
	fsys := m.FS()
	f, err := fsys.OpenFile("/log.jsonl", os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
	require.NoError(t, err)
	_, err = f.Write(line) // in memory
	require.NoError(t, err)
	err = f.Sync() // on the device, with every change before it
	require.NoError(t, err)
	err = m.Close() // flushes, and says if it could not
	require.NoError(t, err)
	requireStored(t, "/log.jsonl", "{}\n")
}

func requireStored(t *testing.T, name, want string) {
	m, err := mirror.Open(t.Context(), "session.db", &mirror.Options{ReadOnly: true})
	require.NoError(t, err)
	defer m.Close()
	require.Equal(t, want, text(t, m.FS(), name))
}

func TestRootsAndImages(t *testing.T) {
	ctx := enter(t)
	tarFile := archive(t, os.DirFS("."))
	base, err := hydrate.ReadTar(tarFile) // plain or gzip; or hydrate.ReadDir(ctx, dir)
	require.NoError(t, err)
	m, err := mirror.Open(ctx, "session.db", &mirror.Options{
		Roots:  []string{"/workspace", "/home"},
		Images: []*hydrate.Image{base},
	})
	require.NoError(t, err)
	defer m.Close()
	require.Equal(t, []string{"/home", "/workspace"}, m.Roots())
	require.Equal(t, mainGo, text(t, m.FS(), "/project/main.go"))
}

func TestSubscribe(t *testing.T) {
	fsys, out := memvfs.New(nil), stdout(t)
	sub, err := fsys.Subscribe(func(c memvfs.Commit) {
		for _, r := range c.Records {
			fmt.Println(r.Kind, r.Path)
		}
	}, &memvfs.SubscribeOptions{Path: "/workspace"})
	require.NoError(t, err)
	defer sub.Close()
	put(t, fsys, "/elsewhere", "")
	put(t, fsys, "/workspace/f", "")
	out.await("write /workspace/f\n")
	require.Equal(t, "mkdir /workspace\nwrite /workspace/f\n", out.String())
}

// A sink that was written against this interface must still fit.
func TestSinkInterface(t *testing.T) {
	type Commit = memvfs.Commit
	type VfsMutationSink interface {
		Record(Commit)               // under the tree's lock: must not wait or call the tree
		Flush(context.Context) error // nil once all that was recorded is durable
	}
	require.True(t, reflect.TypeFor[VfsMutationSink]().Implements(reflect.TypeFor[memvfs.VfsMutationSink]()))
	require.True(t, reflect.TypeFor[memvfs.VfsMutationSink]().Implements(reflect.TypeFor[VfsMutationSink]()))
}

func TestChangeSet(t *testing.T) {
	_, _, fsys := session(t, "/app/config")
	data := []byte("new")
	old, err := fsys.Lookup("/app/config")
	require.NoError(t, err)
	err = fsys.Apply(memvfs.ChangeSet{
		Root:   "/app",
		Expect: map[string]memvfs.Version{"config": {Ino: old.Ino, Ctime: old.Ctime}},
		Changes: []memvfs.Change{
			{Op: memvfs.Move, Path: "backup/config", Target: "config"},
			{Op: memvfs.PutFile, Path: "config", Content: memvfs.NewContent(data), Meta: memvfs.NewMeta(0o644, time.Now())},
		},
	})
	require.NoError(t, err)
	require.Equal(t, "new", text(t, fsys, "/app/config"))
	require.Equal(t, mainGo, text(t, fsys, "/app/backup/config"))
}

func TestFreeze(t *testing.T) {
	_, _, fsys := session(t, "/workspace/main.go")
	var buf bytes.Buffer
	tarWriter := tar.NewWriter(&buf)
	frozen, err := fsys.Freeze()
	require.NoError(t, err)
	defer frozen.Close()
	err = tarWriter.AddFS(frozen.DirFS("/workspace"))
	require.NoError(t, err)
	require.Contains(t, buf.String(), mainGo)
}
