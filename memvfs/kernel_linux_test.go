package memvfs_test

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/testing/fstesting"
	"github.com/vfsmirror/vfsmirror/internal/testing/testenv"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// kernel is the host's file system. Relative paths start at dir, a link under /proc/self/fd.
type kernel struct{ root, dir string }

func (k kernel) path(name string) string {
	if strings.HasPrefix(name, "/") {
		return name
	}
	return k.dir + "/" + name
}

func (k kernel) At(dir fstesting.Handle) (fstesting.System, error) {
	if info, err := dir.Stat(); err != nil || !info.IsDir() {
		return nil, syscall.ENOTDIR
	}
	return kernel{k.root, fmt.Sprint("/proc/self/fd/", dir.(*os.File).Fd())}, nil
}

func (k kernel) OpenHandle(name string, flag int, perm fs.FileMode) (fstesting.Handle, error) {
	for ours, theirs := range map[int]int{memvfs.OpenDirectory: syscall.O_DIRECTORY, memvfs.OpenNoFollow: syscall.O_NOFOLLOW} {
		if flag&ours != 0 {
			flag = flag&^ours | theirs
		}
	}
	return os.OpenFile(k.path(name), flag, perm)
}

func (k kernel) AppendFile(name string, data []byte, perm fs.FileMode) error {
	f, err := os.OpenFile(k.path(name), os.O_WRONLY|os.O_CREATE|os.O_APPEND, perm)
	if err != nil {
		return err
	}
	defer f.Close()
	_, err = f.Write(data)
	return err
}

// MkdirAll takes back what a failed call made, as memvfs does.
func (k kernel) MkdirAll(name string, perm fs.FileMode) error {
	if len(name) > memvfs.MaxPathLen {
		return syscall.Mkdir(name, 0) // os.MkdirAll would try its prefixes
	}
	before := hostPaths(k.root)
	err := os.MkdirAll(k.path(name), perm)
	if err != nil {
		for _, made := range slices.Backward(hostPaths(k.root)) {
			if !slices.Contains(before, made) {
				os.Remove(made)
			}
		}
	}
	return err
}

// RemoveAll is os.RemoveAll without its shortcuts, which accept paths that the kernel does not and
// empty a directory that is named by "..".
func (k kernel) RemoveAll(name string) error {
	name = strings.TrimRight(k.path(name), "/")
	switch _, err := os.Lstat(name); {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case strings.HasSuffix(name, "/.."):
		return syscall.EINVAL
	}
	return os.RemoveAll(name)
}

func (k kernel) WriteFile(name string, data []byte, perm fs.FileMode) error {
	return os.WriteFile(k.path(name), data, perm)
}
func (k kernel) Chtimes(name string, a, m time.Time) error  { return os.Chtimes(k.path(name), a, m) }
func (k kernel) ReadFile(name string) ([]byte, error)       { return os.ReadFile(k.path(name)) }
func (k kernel) Truncate(name string, size int64) error     { return os.Truncate(k.path(name), size) }
func (k kernel) Mkdir(name string, perm fs.FileMode) error  { return os.Mkdir(k.path(name), perm) }
func (k kernel) ReadDir(name string) ([]fs.DirEntry, error) { return os.ReadDir(k.path(name)) }
func (k kernel) Stat(name string) (fs.FileInfo, error)      { return os.Stat(k.path(name)) }
func (k kernel) Lstat(name string) (fs.FileInfo, error)     { return os.Lstat(k.path(name)) }
func (k kernel) Rename(from, to string) error               { return syscall.Rename(k.path(from), k.path(to)) }
func (k kernel) Remove(name string) error                   { return os.Remove(k.path(name)) }
func (k kernel) Link(from, to string) error                 { return os.Link(k.path(from), k.path(to)) }
func (k kernel) Symlink(target, name string) error          { return os.Symlink(target, k.path(name)) }
func (k kernel) Readlink(name string) (string, error)       { return os.Readlink(k.path(name)) }
func (k kernel) Chmod(name string, mode fs.FileMode) error  { return os.Chmod(k.path(name), mode) }

func hostPaths(root string) (paths []string) {
	_ = filepath.WalkDir(root, func(path string, _ fs.DirEntry, _ error) error {
		paths = append(paths, path)
		return nil
	})
	return paths
}

// errStrays marks an operation that leaves the test's directory, which the kernel must not be given.
var errStrays = errors.New("outside the directory of the test")

func TestSameAsKernel(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0))
	for seed := range uint64(testenv.Size(40, 2000)) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) { compareWithKernel(t, seed) })
	}
}

func compareWithKernel(t *testing.T, seed uint64) {
	temp, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	root := temp + strings.Repeat("/margin", 8) // should a fault let an operation stray
	fsys := newTree(t, nil)
	require.NoError(t, os.MkdirAll(root, 0o755))
	require.NoError(t, fsys.MkdirAll(root, 0o755))
	var strayed bool
	guard := func(_ memvfs.Access, path string) error {
		if !memvfs.Within(path, root) {
			strayed = true
			return errStrays
		}
		return nil
	}
	ours, theirs := newRunner(t, fsys.WithGuard(guard)), fstesting.NewSystemRunner(kernel{root: root})
	defer func() { ours.Close(); theirs.Close() }()

	for i, op := range fstesting.Generate(seed, 600, &fstesting.Options{Dirs: []string{root}, Kernel: true}) {
		if seed%2 == 1 && i%30 == 29 { // go on in a clone, none of whose directories is loaded
			ours.Close()
			theirs.Close()
			fsys = cloneOf(t, fsys)
			ours, theirs = newRunner(t, fsys.WithGuard(guard)), fstesting.NewSystemRunner(kernel{root: root})
		}
		if handle, _ := ours.Do(fstesting.Op{Kind: fstesting.Fstat, Slot: op.Slot}); op.Kind == fstesting.Seek && strings.Contains(handle, " drwx") {
			continue // offsets in a directory depend on the host's file system
		}
		strayed = false
		got, gotErr := ours.Do(op)
		if strayed || errors.Is(gotErr, syscall.EFBIG) {
			require.Error(t, gotErr, "step %d: %v", i, op)
			continue
		}
		want, wantErr := theirs.Do(op)
		if !sameError(op, errnoOf(gotErr), errnoOf(wantErr)) || got != want && (wantErr == nil || errors.Is(wantErr, io.EOF)) {
			t.Fatalf("step %d: %v\nmemvfs: %s, %.400v\nkernel: %s, %.400v", i, op, got, gotErr, want, wantErr)
		}
		if i%100 == 99 {
			requireSameAsHost(t, fsys, root)
		}
	}
}

//nolint:errorlint // the values must be bare
func sameError(op fstesting.Op, got, want error) bool {
	if text := fmt.Sprint(want); text == "negative offset" || strings.Contains(text, "invalid use of WriteAt") {
		want = syscall.EINVAL // package os refuses these itself, with errors that nobody can match
	}
	// Kernels differ in whether a stray slash or a move onto an ancestor is noticed first.
	slash := strings.HasSuffix(op.Source, "/") || strings.HasSuffix(op.Path, "/")
	return got == want || op.Kind == fstesting.Rename && slash && got == syscall.ENOTDIR && want == syscall.ENOTEMPTY
}

func requireSameAsHost(t *testing.T, fsys *memvfs.FS, root string) {
	t.Helper()
	entries, err := fsys.List(root, -1)
	require.NoError(t, err)
	require.Len(t, hostPaths(root), len(entries))
	hostInodes := map[uint64]uint64{}
	for _, e := range entries {
		info, err := os.Lstat(e.Path)
		require.NoError(t, err)
		require.Equal(t, info.Mode(), e.Mode, e.Path)
		stat := info.Sys().(*syscall.Stat_t)
		if e.Mode.IsDir() {
			continue // its size and link count depend on the host's file system
		}
		if known, ok := hostInodes[e.Ino]; ok {
			require.Equal(t, known, stat.Ino, e.Path)
		}
		hostInodes[e.Ino] = stat.Ino
		require.EqualValues(t, stat.Nlink, e.Links, e.Path)
		require.Equal(t, info.Size(), e.Size(), e.Path)
		if e.Mode.IsRegular() {
			requireSameEnds(t, e)
		} else {
			require.Equal(t, must(os.Readlink(e.Path)), e.Target, e.Path)
		}
	}
}

// requireSameEnds compares the first and last MiB, between which there is only a hole.
func requireSameEnds(t *testing.T, e memvfs.Entry) {
	t.Helper()
	f := must(os.Open(e.Path))
	defer f.Close()
	size := min(e.Size(), 1<<20)
	for _, off := range slices.Compact([]int64{0, e.Size() - size}) {
		want, got := make([]byte, size), make([]byte, size)
		must(f.ReadAt(want, off))
		must(e.Content.ReadAt(got, off))
		require.True(t, string(want) == string(got), "%q at %d", e.Path, off)
	}
}
