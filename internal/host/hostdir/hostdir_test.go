//go:build linux

package hostdir_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/host/hostdir"
	"github.com/vfsmirror/vfsmirror/internal/testing/hosttest"
	"github.com/vfsmirror/vfsmirror/internal/testing/powercut"
	"github.com/vfsmirror/vfsmirror/internal/transfer/filecopy"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

func read(t *testing.T, dir string, opts filecopy.Options) *memvfs.FS {
	t.Helper()
	changes, err := filecopy.Collect(hostdir.Read(t.Context(), dir, opts))
	require.NoError(t, err)
	fsys := memvfs.New(nil)
	require.NoError(t, fsys.Apply(memvfs.ChangeSet{Changes: changes}))
	return fsys
}

func list(t *testing.T, fsys *memvfs.FS, name string) []memvfs.Entry {
	t.Helper()
	entries, err := fsys.List(name, -1)
	require.NoError(t, err)
	return entries
}

func TestRoundTrip(t *testing.T) {
	hosttest.AsUser(t, func() {
		src, dest := hosttest.Sample(t), filepath.Join(hosttest.TempDir(t), "new", "dest")
		entries := list(t, read(t, src, filecopy.Options{}), "/")
		require.NoError(t, hostdir.Write(t.Context(), dest, entries, filecopy.Options{ExactModes: true}))
		require.Equal(t, hosttest.Describe(t, src), hosttest.Describe(t, dest))
		require.Less(t, hosttest.Allocated(t, dest+"/zeros"), int64(64<<10))

		require.ErrorIs(t, hostdir.Write(t.Context(), dest, entries, filecopy.Options{}), hostdir.ErrNotEmpty)
		require.NoError(t, hostdir.Write(t.Context(), dest, entries, filecopy.Options{Force: true}))
		require.Equal(t, hosttest.Describe(t, src), hosttest.Describe(t, dest))
	})
}

func TestModesThatShutTheOwnerOut(t *testing.T) {
	hosttest.AsUser(t, func() {
		fsys, dest := memvfs.New(nil), hosttest.TempDir(t)
		require.NoError(t, fsys.MkdirAll("/a/b", 0))
		require.NoError(t, fsys.WriteFile("/a/b/f", []byte("x"), 0))
		for range 2 {
			require.NoError(t, hostdir.Write(t.Context(), dest, list(t, fsys, "/"), filecopy.Options{Force: true}))
		}
		_, err := filecopy.Collect(hostdir.Read(t.Context(), dest, filecopy.Options{}))
		require.ErrorIs(t, err, fs.ErrPermission)
		require.ErrorContains(t, err, dest+"/a")
	})
}

func TestSparseFile(t *testing.T) {
	src, dest := t.TempDir(), t.TempDir()
	f, err := os.Create(src + "/disk")
	require.NoError(t, err)
	defer f.Close()
	_, err = f.WriteAt([]byte("middle"), 1<<39)
	require.NoError(t, err)
	require.NoError(t, f.Truncate(1<<40))

	entries := list(t, read(t, src, filecopy.Options{}), "/disk")
	require.EqualValues(t, 4096, entries[0].Content.Allocated())
	require.NoError(t, hostdir.Write(t.Context(), dest, entries, filecopy.Options{}))
	again, err := read(t, dest, filecopy.Options{}).Lookup("/disk")
	require.NoError(t, err)
	require.EqualValues(t, 1<<40, again.Size())
	got := make([]byte, 8)
	_, err = again.Content.ReadAt(got, 1<<39-1)
	require.NoError(t, err)
	require.Equal(t, "\x00middle\x00", string(got))

	require.NoError(t, f.Truncate(1<<40+1))
	_, err = filecopy.Collect(hostdir.Read(t.Context(), src, filecopy.Options{}))
	require.ErrorIs(t, err, syscall.EFBIG)
}

func TestWhatIsLeftOut(t *testing.T) {
	src := t.TempDir()
	hosttest.Write(t, src, "keep", "", "s.db", "", "a/node_modules/x", "", "a/b.log", "", "a/c", "", ".vfsmirror/lock", "")
	require.NoError(t, os.Link(src+"/a/b.log", src+"/linked"))
	require.NoError(t, syscall.Mkfifo(src+"/fifo", 0o600))
	require.NoError(t, syscall.Mknod(src+"/socket", syscall.S_IFSOCK|0o600, 0))
	alias := filepath.Join(t.TempDir(), "alias")
	require.NoError(t, os.Symlink(src, alias))

	var skipped, paths []string
	for _, e := range list(t, read(t, alias, filecopy.Options{
		Exclude: []string{"node_modules", "*.log"}, StoreFiles: []string{src + "/s.db"},
		Skipped: func(path, what string) { skipped = append(skipped, path+": "+what) },
	}), "/") {
		paths = append(paths, e.Path)
	}
	require.Equal(t, []string{"/", "/a", "/a/c", "/keep", "/linked"}, paths)
	require.Equal(t, []string{
		".vfsmirror: the state of a sync", "fifo: a FIFO", "s.db: a file of the store itself", "socket: a socket",
	}, skipped)
}

func TestStageGetsBoundedChunks(t *testing.T) {
	var staged, largest, entries int64
	src := hosttest.Sample(t)
	fsys := read(t, src, filecopy.Options{
		Progress: func(n, _ int64) { entries = n },
		Stage: func(c memvfs.Content) (memvfs.Content, error) {
			staged, largest = staged+c.Allocated(), max(largest, c.Size())
			return c, nil
		},
	})
	require.Equal(t, fsys.Usage().Bytes, staged)
	require.EqualValues(t, filecopy.ChunkSize, largest)
	require.Equal(t, fsys.Usage().Entries, entries)

	ctx, cancel := context.WithCancel(t.Context())
	_, err := filecopy.Collect(hostdir.Read(ctx, src, filecopy.Options{Progress: func(int64, int64) { cancel() }}))
	require.ErrorIs(t, err, context.Canceled)
}

func TestForceWritesThroughNoLink(t *testing.T) {
	outside, dest := t.TempDir(), t.TempDir()
	hosttest.Write(t, outside, "victim", "safe")
	hosttest.Write(t, dest, "other", "stays")
	require.NoError(t, os.Symlink(outside, dest+"/dir"))
	require.NoError(t, os.Symlink(outside+"/victim", dest+"/soft"))
	require.NoError(t, os.Symlink("other", dest+"/inner"))
	require.NoError(t, os.Link(outside+"/victim", dest+"/hard"))
	require.NoError(t, os.Mkdir(dest+"/was-dir", 0o755))
	before := hosttest.Describe(t, outside)

	fsys, want := memvfs.New(nil), map[string]string{"other": "stays"}
	require.NoError(t, fsys.Mkdir("/dir", 0o755|fs.ModeSetgid))
	for _, name := range []string{"dir/victim", "soft", "inner", "hard", "was-dir"} {
		require.NoError(t, fsys.WriteFile(name, []byte("new"), 0o755|fs.ModeSetuid|fs.ModeSetgid))
		want[name] = "new"
	}
	require.NoError(t, hostdir.Write(t.Context(), dest, list(t, fsys, "/"), filecopy.Options{Force: true}))
	require.Equal(t, before, hosttest.Describe(t, outside))
	require.Equal(t, want, hosttest.Texts(t, dest))
	for name, mode := range map[string]fs.FileMode{"dir": fs.ModeDir | 0o755, "hard": 0o755} {
		info, err := os.Lstat(filepath.Join(dest, name))
		require.NoError(t, err)
		require.Equal(t, mode, info.Mode())
	}
}

func TestStoreFilesAreNeverReplaced(t *testing.T) {
	dest, fsys := t.TempDir(), memvfs.New(nil)
	hosttest.Write(t, dest, "s.db", "store")
	require.NoError(t, fsys.WriteFile("/a", nil, 0o644))
	require.NoError(t, fsys.WriteFile("/s.db", nil, 0o644))
	opts := filecopy.Options{Force: true, StoreFiles: []string{dest + "/s.db"}}
	require.ErrorIs(t, hostdir.Write(t.Context(), dest, list(t, fsys, "/"), opts), hostdir.ErrStoreFile)
	require.ErrorIs(t, hostdir.WriteFile(dest+"/s.db", opts, nil), hostdir.ErrStoreFile)
	require.Equal(t, map[string]string{"s.db": "store"}, hosttest.Texts(t, dest))
}

func TestWriteFileIsWholeOrAbsent(t *testing.T) {
	dest, failure := t.TempDir(), errors.New("failure")
	write := func(text string, force bool, result error) error {
		return hostdir.WriteFile(dest+"/a.tar", filecopy.Options{Force: force}, func(w io.Writer) error {
			fmt.Fprint(w, text)
			return result
		})
	}
	require.NoError(t, write("first", false, nil))
	require.ErrorIs(t, write("second", false, nil), hostdir.ErrNotEmpty)
	require.ErrorIs(t, write("third", true, failure), failure)
	require.Equal(t, map[string]string{"a.tar": "first"}, hosttest.Texts(t, dest))
	require.NoError(t, write("fourth", true, nil))
	require.Equal(t, map[string]string{"a.tar": "fourth"}, hosttest.Texts(t, dest))
}

func TestExportSurvivesAPowerCut(t *testing.T) {
	disk, fsys := powercut.New(t, 32<<20), read(t, hosttest.Sample(t), filecopy.Options{})
	for i, name := range []string{"/", "/locked", "/bin/run"} { // flushed all at once, one by one, and alone
		dest := fmt.Sprint(disk.Dir, "/", i)
		require.NoError(t, hostdir.Write(t.Context(), dest+"/new", list(t, fsys, name), filecopy.Options{}))
		want := hosttest.Describe(t, dest)
		disk.Cut()
		disk.Reboot()
		require.Equal(t, want, hosttest.Describe(t, dest))
	}
}
