package tarball_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"io"
	"io/fs"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/testing/fstesting"
	"github.com/vfsmirror/vfsmirror/internal/transfer/filecopy"
	"github.com/vfsmirror/vfsmirror/internal/transfer/tarball"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

func load(t testing.TB, archive []byte, opts filecopy.Options) (*memvfs.FS, error) {
	fsys := memvfs.New(nil)
	changes, err := filecopy.Collect(tarball.Read(t.Context(), bytes.NewReader(archive), opts))
	if err == nil {
		err = fsys.Apply(memvfs.ChangeSet{Root: "/in", Changes: changes, ReplaceDirs: true})
	}
	return fsys, err
}

func pack(t testing.TB, fsys *memvfs.FS, name string, zip bool) []byte {
	t.Helper()
	entries, err := fsys.List(name, -1)
	require.NoError(t, err)
	var out bytes.Buffer
	require.NoError(t, tarball.Write(t.Context(), &out, entries, filecopy.Options{Gzip: zip, ExactModes: true}))
	return out.Bytes()
}

// archive has these entries, and each file its name as its text.
func archive(t testing.TB, headers ...tar.Header) []byte {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, h := range headers {
		text := ""
		if h.Typeflag == 0 {
			text, h.Size = h.Name, int64(len(h.Name))
		}
		require.NoError(t, w.WriteHeader(&h))
		_, err := io.WriteString(w, text)
		require.NoError(t, err)
	}
	require.NoError(t, w.Close())
	return out.Bytes()
}

func zipped(data []byte) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write(data)
	w.Close()
	return out.Bytes()
}

// carried is what an archive keeps of the tree at dir.
func carried(t testing.TB, fsys *memvfs.FS, dir string) fstesting.Tree {
	all, err := fstesting.Dump(fsys)
	require.NoError(t, err)
	tree := make(fstesting.Tree)
	for name, n := range all.Under(dir) {
		n.Ino, n.Ctime, n.Mode = 0, 0, n.Mode&^(fs.ModeSetuid|fs.ModeSetgid)
		tree[strings.Trim(strings.TrimPrefix(name, dir), "/")] = n
	}
	return tree
}

func randomTree(seed uint64, ops int) *memvfs.FS {
	fsys := memvfs.New(nil)
	runner := fstesting.NewRunner(fsys)
	defer runner.Close()
	for _, op := range fstesting.Generate(seed, ops, nil) {
		_, _ = runner.Do(op)
	}
	return fsys
}

func TestRandomTreesRoundTrip(t *testing.T) {
	for seed := range uint64(20) {
		fsys := randomTree(seed, 300)
		again, err := load(t, pack(t, fsys, "/", seed%5 == 0), filecopy.Options{})
		require.NoError(t, err, "seed %d", seed)
		require.Equal(t, carried(t, fsys, "/"), carried(t, again, "/in"), "seed %d", seed)
	}
}

func TestEveryCutIsRefused(t *testing.T) {
	plain := archive(t, tar.Header{Name: "a"}, tar.Header{Name: strings.Repeat("b", 200)})
	for _, whole := range [][]byte{plain, zipped(plain)} {
		_, err := load(t, whole, filecopy.Options{})
		require.NoError(t, err)
		for n := 1; n < len(whole); n++ {
			_, err := load(t, whole[:n], filecopy.Options{})
			if n > 262 || n > 1 && len(whole) < len(plain) {
				require.ErrorIs(t, err, tarball.ErrCut, "at %d", n)
			}
			require.Error(t, err, "at %d", n)
		}
	}
}

func TestBadArchives(t *testing.T) {
	good := archive(t, tar.Header{Name: "a"}, tar.Header{Name: "b"})
	flipped := func(data []byte, at int) []byte {
		data = slices.Clone(data)
		data[(at+len(data))%len(data)] ^= 1
		return data
	}
	link := func(kind byte, name, target string) tar.Header {
		return tar.Header{Typeflag: kind, Name: name, Linkname: target}
	}
	for name, c := range map[string]struct {
		data []byte
		want error
	}{
		"empty":             {nil, tarball.ErrEmpty},
		"short text":        {[]byte("hello\n"), tarball.ErrNotTar},
		"long text":         {bytes.Repeat([]byte("hello\n"), 999), tarball.ErrNotTar},
		"zipped text":       {zipped([]byte("hello\n")), tarball.ErrNotTar},
		"disk image":        {append(make([]byte, 1024), "superblock"...), tarball.ErrNotTar},
		"first header":      {flipped(good, 0), tarball.ErrCorrupt},
		"second header":     {flipped(good, 1024), tarball.ErrCorrupt},
		"gzip checksum":     {flipped(zipped(good), -6), tarball.ErrCorrupt},
		"dot dot":           {archive(t, tar.Header{Name: "a/../../x"}), memvfs.ErrEscapes},
		"through a symlink": {archive(t, link(tar.TypeSymlink, "l", ".."), tar.Header{Name: "l/x"}), memvfs.ErrEscapes},
		"link to outside":   {archive(t, link(tar.TypeLink, "l", "../x")), memvfs.ErrEscapes},
		"link to nothing":   {archive(t, link(tar.TypeLink, "l", "x")), fs.ErrNotExist},
	} {
		fsys, err := load(t, c.data, filecopy.Options{})
		require.ErrorIs(t, err, c.want, name)
		require.Zero(t, fsys.Usage().Entries, name)
	}
}

func TestWhatIsLeftOut(t *testing.T) {
	data := archive(t, tar.Header{Name: "/a/keep"}, tar.Header{Name: "./a/node_modules/x/y"},
		tar.Header{Name: "pipe", Typeflag: tar.TypeFifo}, tar.Header{Name: "same", Typeflag: tar.TypeLink, Linkname: "pipe"},
		tar.Header{Name: "b", Typeflag: tar.TypeLink, Linkname: "a/keep"})
	var skipped []string
	fsys, err := load(t, append(zipped(append(data, "more"...)), make([]byte, 512)...), filecopy.Options{
		Exclude: []string{"node_modules/"}, Skipped: func(path, what string) { skipped = append(skipped, path+": "+what) },
	})
	require.NoError(t, err)
	require.Equal(t, []string{"pipe: a FIFO", "same: a FIFO", "the rest of the input: data after the end of the archive"}, skipped)
	require.EqualValues(t, 4, fsys.Usage().Entries)

	_, err = load(t, data, filecopy.Options{Exclude: []string{"keep"}})
	require.EqualError(t, err, `entry "b" is a hard link to "a/keep", which is excluded: exclude both or neither`)
}

func TestFileWithMoreHolesThanAMapHolds(t *testing.T) {
	var c memvfs.Content
	for i := range int64(40_000) {
		c = c.Splice(i/2<<24+i%2<<13, memvfs.NewContent([]byte{1}))
	}
	fsys := memvfs.New(nil)
	require.NoError(t, fsys.Apply(memvfs.ChangeSet{Changes: []memvfs.Change{{Op: memvfs.PutFile, Path: "f", Content: c}}}))
	entries, err := fsys.List("/f", 0)
	require.NoError(t, err)
	r, w := io.Pipe()
	defer r.Close()
	go func() { w.CloseWithError(tarball.Write(t.Context(), w, entries, filecopy.Options{})) }()
	h, err := tar.NewReader(r).Next()
	require.NoError(t, err)
	require.Equal(t, "./f", h.Name)
	require.Equal(t, c.Size(), h.Size)
}

// FuzzRead checks that an archive either fails or stays in its root and can be written again.
func FuzzRead(f *testing.F) {
	sparse := memvfs.New(nil)
	require.NoError(f, sparse.WriteFile("/f", []byte("x"), 0o644))
	require.NoError(f, sparse.Truncate("/f", 1<<35))
	f.Add(pack(f, sparse, "/f", false))
	f.Add(pack(f, sparse, "/", true))
	f.Add(archive(f, tar.Header{Name: "l", Typeflag: tar.TypeSymlink, Linkname: "."}, tar.Header{Name: "l/x"},
		tar.Header{Name: "h", Typeflag: tar.TypeLink, Linkname: "l/x"}))
	f.Fuzz(func(t *testing.T, data []byte) {
		fsys, err := load(t, data, filecopy.Options{})
		top, _ := fsys.ReadDir("/")
		if err != nil {
			require.Empty(t, top)
			return
		}
		require.Len(t, top, 1)
		again, err := load(t, pack(t, fsys, "/in", false), filecopy.Options{})
		require.NoError(t, err)
		require.Equal(t, carried(t, fsys, "/in"), carried(t, again, "/in"))
	})
}
