//go:build !js

package hydrate_test

import (
	"archive/tar"
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/hydrate"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// layer has an entry for each "name=text" or "name->hard link target".
func layer(t *testing.T, entries ...string) *hydrate.Image {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, entry := range entries {
		name, text, _ := strings.Cut(entry, "=")
		h := &tar.Header{Name: name, Size: int64(len(text)), Mode: 0o640}
		if name, target, ok := strings.Cut(entry, "->"); ok {
			h = &tar.Header{Typeflag: tar.TypeLink, Name: name, Linkname: target}
		}
		require.NoError(t, w.WriteHeader(h))
		_, err := w.Write([]byte(text))
		require.NoError(t, err)
	}
	require.NoError(t, w.Close())
	img, err := hydrate.ReadTar(&out)
	require.NoError(t, err)
	return img
}

func seeded(t *testing.T, b *memvfs.Builder, images ...*hydrate.Image) *memvfs.FS {
	for _, img := range images {
		require.NoError(t, img.Seed(b))
	}
	return b.Build()
}

func requireText(t *testing.T, fsys *memvfs.FS, name, want string) {
	t.Helper()
	got, err := fsys.ReadFile(name)
	require.NoError(t, err)
	require.Equal(t, want, string(got))
}

func TestLaterLayersWin(t *testing.T) {
	fsys := seeded(t, memvfs.NewBuilder(nil), layer(t, "./a=1", "/d/x=2", "b=3", "b=4"), layer(t, "d=5", "c->a"))
	for name, want := range map[string]string{"b": "4", "c": "1", "d": "5"} {
		requireText(t, fsys, name, want)
	}
}

func TestTreesThatShareAnImageStayApart(t *testing.T) {
	img := layer(t, "log=start")
	one, two := seeded(t, memvfs.NewBuilder(nil), img), seeded(t, memvfs.NewBuilder(nil), img)
	require.NoError(t, one.AppendFile("/log", []byte(" one"), 0))
	require.NoError(t, two.AppendFile("/log", []byte(" two"), 0))
	requireText(t, one, "/log", "start one")
	requireText(t, two, "/log", "start two")
	requireText(t, seeded(t, memvfs.NewBuilder(nil), img), "/log", "start")
}

func TestLinkIntoAStoredRootKeepsTheImagesBytes(t *testing.T) {
	b := memvfs.NewBuilder(nil)
	require.NoError(t, b.Add(memvfs.Meta{Ino: 9, Mode: os.ModeDir | 0o755}, memvfs.Content{}, ""))
	require.NoError(t, b.Graft("/home", 9))
	requireText(t, seeded(t, b, layer(t, "home/f=text", "bin/f->home/f")), "/bin/f", "text")
}

func TestImageOfADirectory(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"a", "b.log"} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(name), 0o600))
	}
	img, err := hydrate.ReadDir(t.Context(), dir, "*.log")
	require.NoError(t, err)
	fsys := seeded(t, memvfs.NewBuilder(nil), img)
	requireText(t, fsys, "/a", "a")
	require.EqualValues(t, 1, fsys.Usage().Entries)
}

func TestImageAtADirectory(t *testing.T) {
	put := func(path string) *hydrate.Image {
		meta := memvfs.NewMeta(0o644, time.Unix(1, 0))
		return hydrate.NewImage([]memvfs.Change{{Op: memvfs.PutFile, Path: path, Meta: meta, Content: memvfs.NewContent([]byte("text"))}})
	}
	image := put("f")
	fsys := seeded(t, memvfs.NewBuilder(nil), image.At("/app/lib"), image)
	requireText(t, fsys, "/app/lib/f", "text")
	requireText(t, fsys, "/f", "text")
	require.ErrorIs(t, put("../f").At("/app").Seed(memvfs.NewBuilder(nil)), memvfs.ErrEscapes)
}
