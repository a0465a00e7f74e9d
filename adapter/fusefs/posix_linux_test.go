package fusefs_test

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/hanwen/go-fuse/v2/posixtest"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/vfsmirror/vfsmirror/internal/content"
	"github.com/vfsmirror/vfsmirror/internal/plumbing"
	"github.com/vfsmirror/vfsmirror/internal/testing/testenv"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

func allowAll(memvfs.Access, string) error { return nil }

func TestPosix(t *testing.T) {
	excluded := map[string]string{
		"XAttr":               "the tree has no extended attributes",
		"XAttrLarge":          "the tree has no extended attributes",
		"Tmpfile":             "the tree has no O_TMPFILE",
		"FcntlFlockLocksFile": "it wants a process's lock to exclude that process, which fails on a disk too",
	}
	for name, test := range posixtest.All {
		if why, ok := excluded[name]; ok {
			t.Logf("%s does not apply: %s", name, why)
			continue
		}
		t.Run(name, func(t *testing.T) {
			t.Run("plain", func(t *testing.T) { test(t, mount(t, memvfs.New(nil)).Dir()) })
			t.Run("guarded", func(t *testing.T) { test(t, mount(t, memvfs.New(nil).WithGuard(allowAll)).Dir()) })
		})
	}
}

func TestErrnoValues(t *testing.T) {
	m := mount(t, memvfs.New(&memvfs.Options{MaxBytes: 1 << 20, MaxEntries: 5}))
	m.sh("mkdir d; touch d/f g h")
	f := must(os.Create(m.path("big")))
	defer f.Close()
	_, writeErr := f.Write(make([]byte, 2<<20))
	for i, c := range []struct{ err, want error }{
		{unix.Rmdir(m.path("d")), unix.ENOTEMPTY},
		{unix.Mkdir(m.path("d"), 0o755), unix.EEXIST},
		{unix.Mkdir(m.path(strings.Repeat("n", 256)), 0o755), unix.ENAMETOOLONG},
		{writeErr, unix.ENOSPC},
		{unix.Mkdir(m.path("sixth"), 0o755), unix.ENOSPC},
		{unix.Fallocate(int(f.Fd()), 0, 0, 2<<20), unix.ENOSPC},
		{f.Truncate(memvfs.MaxFileSize + 1), unix.EFBIG},
		{unix.Mknod(m.path("device"), unix.S_IFCHR|0o644, 0), unix.EPERM},
		{unix.Setxattr(m.path("g"), "user.a", nil, 0), unix.ENOTSUP},
		{unix.Access(m.path("g"), unix.X_OK), unix.EACCES},
		{unix.Renameat2(0, m.path("g"), 0, m.path("h"), unix.RENAME_NOREPLACE), unix.EEXIST},
		{unix.Renameat2(0, m.path("g"), 0, m.path("h"), unix.RENAME_EXCHANGE), unix.EINVAL},
		{unix.Renameat2(0, m.path("g"), 0, m.path("d/g"), unix.RENAME_NOREPLACE), nil},
	} {
		assert.ErrorIs(t, c.err, c.want, "case %d", i)
	}
}

func TestAttributesAreTheTrees(t *testing.T) {
	tree := memvfs.New(&memvfs.Options{MaxBytes: 8 << 20, MaxEntries: 100})
	m := mount(t, tree)
	m.sh("head -c 1048576 /dev/zero >f; ln f g; mv f h; chmod 6750 h; mkdir -m 1700 d; touch z; chmod 0 z")
	require.NoError(t, os.Chtimes(m.path("h"), time.Time{}, time.Unix(-5, 7)))
	for _, name := range []string{"g", "h", "d", "z", "."} {
		want, got := must(tree.Lookup(name)), must(os.Stat(m.path(name)))
		stat := got.Sys().(*syscall.Stat_t)
		assert.Equal(t, fmt.Sprint(want.Ino, want.Mode, want.Links, want.Size(), want.Mtime, want.Ctime, os.Getuid()),
			fmt.Sprint(stat.Ino, got.Mode(), stat.Nlink, got.Size(), stat.Mtim.Nano(), stat.Ctim.Nano(), stat.Uid), name)
	}
	assert.Equal(t, fs.ModeSetuid|fs.ModeSetgid|0o750, must(tree.Stat("h")).Mode())
	require.NoError(t, os.Chown(m.path("h"), os.Getuid(), -1))
	assert.Equal(t, fs.FileMode(0o750), must(tree.Stat("h")).Mode())
	if os.Getuid() != 0 {
		m.sh("chmod 4750 h; printf x 1<>h")
		m.changed()
		assert.Equal(t, "750\n", m.sh("stat -c %a h"))
	}
	assert.Equal(t, "2048 1792 100 96 255\n", m.sh("stat -f -c '%b %a %c %d %l' ."))
}

func TestUnlinkedFileLivesUntilItIsClosed(t *testing.T) {
	m := mount(t, memvfs.New(nil))
	for _, remove := range []func() error{
		func() error { return os.Remove(m.path("f")) },
		func() error { return m.tree.Remove("/f") },
	} {
		f := must(os.Create(m.path("f")))
		m.changed(remove())
		must(f.WriteString("still here"))
		require.NoError(t, unix.Fadvise(int(f.Fd()), 0, 0, unix.FADV_DONTNEED))
		data := make([]byte, 10)
		must(f.ReadAt(data, 0))
		assert.Equal(t, "still here", string(data))
		assert.EqualValues(t, 10, m.tree.Usage().Bytes)
		require.NoError(t, f.Close())
		require.Eventually(t, func() bool { return m.tree.Usage().Bytes == 0 }, time.Minute, time.Millisecond)
	}
}

func TestLocksExcludeOtherHandles(t *testing.T) {
	m := mount(t, memvfs.New(nil))
	a, b := must(os.Create(m.path("f"))), must(os.Create(m.path("f")))
	defer b.Close()
	lock := func(f *os.File) []error {
		return []error{
			unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB),
			unix.FcntlFlock(f.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_WRLCK, Len: 10}),
		}
	}
	assert.Equal(t, []error{nil, nil}, lock(a))
	assert.Equal(t, []error{unix.EAGAIN, unix.EAGAIN}, lock(b))
	require.NoError(t, a.Close())
	assert.Equal(t, []error{nil, nil}, lock(b))
}

func TestHolesAreFoundAndCostNothing(t *testing.T) {
	m := mount(t, memvfs.New(nil))
	f := must(os.Create(m.path("f")))
	defer f.Close()
	must(f.WriteAt(make([]byte, 4096), 1<<30))
	require.NoError(t, unix.Fallocate(int(f.Fd()), 0, 1<<31, 1))
	require.NoError(t, unix.Fallocate(int(f.Fd()), 0, 0, 1))
	assert.EqualValues(t, 0, must(f.Seek(0, unix.SEEK_HOLE)))
	assert.EqualValues(t, 1<<30, must(f.Seek(0, unix.SEEK_DATA)))
	assert.EqualValues(t, 1<<30+4096, must(f.Seek(1<<30, unix.SEEK_HOLE)))
	_, err := f.Seek(1<<30+4096, unix.SEEK_DATA)
	assert.ErrorIs(t, err, unix.ENXIO)
	assert.Equal(t, "8 2147483649\n", m.sh("stat -c '%b %s' f"))
}

func TestLargeDirectoryIsListedOnceAndRemovedInOnePass(t *testing.T) {
	m := mount(t, memvfs.New(nil))
	require.NoError(t, m.tree.Mkdir("/d", 0o755))
	fill := func() {
		for i := range 5000 {
			require.NoError(t, m.tree.WriteFile(fmt.Sprint("/d/", strings.Repeat("n", i%250), i), nil, 0o644))
		}
		m.changed()
	}
	fill()
	assert.Equal(t, "5001\n5000\n", m.sh("ls -l d | wc -l; ls d | sort -u | wc -l"))

	// Unlike rm, this removes between one read of the directory and the next, while others list it.
	dir := must(os.Open(m.path("d")))
	defer dir.Close()
	for names, err := dir.Readdirnames(500); err == nil; names, err = dir.Readdirnames(500) {
		for _, name := range names {
			require.NoError(t, os.Remove(m.path("d/"+name)))
		}
		must(os.ReadDir(m.path("d")))
	}
	assert.Empty(t, must(m.tree.ReadDir("/d")))

	fill()
	assert.Empty(t, m.sh("rm -r d; ls"))
}

type store struct {
	flushes atomic.Int32
	err     atomic.Pointer[error]
}

func (s *store) Record(memvfs.Commit) {}

func (s *store) Flush(context.Context) error {
	s.flushes.Add(1)
	return *s.err.Load()
}

func (s *store) AppendBlock([]byte, uint64, int) ([]byte, error) { return nil, assert.AnError }

func TestUnreadableContentIsAnError(t *testing.T) {
	b := memvfs.NewBuilder(nil)
	block := plumbing.OfBuilder(b).Back(new(store), nil).Block(1, 6)
	stored := memvfs.Content(content.Rope{}.WithPiece(content.Piece{Block: block, Len: 6}))
	require.NoError(t, b.Add(memvfs.Meta{Ino: 1, Mode: fs.ModeDir}, memvfs.Content{}, ""))
	require.NoError(t, b.Add(memvfs.Meta{Ino: 2}, stored, ""))
	require.NoError(t, b.Attach(1, "f", 2))
	require.NoError(t, b.Graft("/", 1))
	_, err := os.ReadFile(mount(t, b.Build()).path("f"))
	assert.ErrorIs(t, err, unix.EIO)
}

func TestFsyncFlushesAndCloseDoesNot(t *testing.T) {
	var s store
	s.err.Store(new(error))
	m := mount(t, memvfs.New(&memvfs.Options{Sink: &s}))
	m.sh("echo text >f")
	assert.Zero(t, s.flushes.Load())
	m.sh("sync f; sync -d f; sync .; dd if=f of=g oflag=sync status=none")
	assert.EqualValues(t, 4, s.flushes.Load())

	f := must(os.Open(m.path("f")))
	defer f.Close()
	for cause, want := range map[error]error{unix.ENOSPC: unix.ENOSPC, unix.ENOSYS: unix.EIO, assert.AnError: unix.EIO} {
		s.err.Store(new(fmt.Errorf("store: %w", cause)))
		assert.ErrorIs(t, f.Sync(), want)
	}
	s.err.Store(new(error))
	assert.NoError(t, f.Sync())
}

func TestGuardHoldsForEveryChange(t *testing.T) {
	tree := memvfs.New(nil)
	mount(t, tree).sh("mkdir ro rw; echo keep >ro/f; echo both >ro/linked; ln ro/linked rw/linked; ln -s ../ro/f rw/symlink")
	before := must(tree.List("/ro/f", 0))
	m := mount(t, tree.WithGuard(func(access memvfs.Access, path string) error {
		if access == memvfs.Write && !memvfs.Within(path, "/rw") {
			return unix.EACCES
		}
		return nil
	}))
	_, openErr := os.OpenFile(m.path("ro/f"), os.O_WRONLY, 0)
	for i, err := range []error{
		openErr,
		unix.Access(m.path("ro/f"), unix.W_OK),
		os.WriteFile(m.path("rw/symlink"), nil, 0o644),
		os.Truncate(m.path("ro/f"), 0),
		os.Chmod(m.path("ro/f"), 0o777),
		os.Chtimes(m.path("ro/f"), time.Time{}, time.Unix(1, 0)),
		os.Remove(m.path("ro/f")),
		os.Link(m.path("ro/f"), m.path("rw/f")),
		os.Rename(m.path("ro/f"), m.path("rw/f")),
		os.Mkdir(m.path("ro/d"), 0o755),
	} {
		assert.ErrorIs(t, err, unix.EACCES, "case %d", i)
	}
	assert.Equal(t, before, must(tree.List("/ro/f", 0)))
	assert.Equal(t, "both\nboth\nmore\n", m.sh("cat ro/linked; echo more >>rw/linked; ln rw/linked rw/third; cat ro/linked"))
}

func TestFrozenTreeIsReadOnly(t *testing.T) {
	tree := memvfs.New(nil)
	require.NoError(t, tree.WriteFile("/f", []byte("then"), 0o644))
	frozen := must(tree.Freeze())
	defer frozen.Close()
	m := mount(t, frozen.FS)
	assert.Equal(t, "then", m.read("f"))
	_, err := os.OpenFile(m.path("f"), os.O_RDWR, 0)
	assert.ErrorIs(t, err, unix.EROFS)
}

func TestTimeSetAfterAMappedWriteStays(t *testing.T) {
	testenv.NeedPrograms(t, "python3")
	m := mount(t, memvfs.New(nil))
	m.sh(`echo text >f; python3 -c '
import mmap, os
f = open("f", "r+b"); m = mmap.mmap(f.fileno(), 0); m[:1] = b"n"
os.utime("f", (7, 7)); m.close(); os.fsync(f.fileno())'`)
	assert.Equal(t, "next\n", string(must(m.tree.ReadFile("f"))))
	assert.EqualValues(t, 7, must(m.tree.Stat("f")).ModTime().Unix())
}

func TestMappedWriteKeepsAChangeMadeElsewhere(t *testing.T) {
	testenv.NeedPrograms(t, "python3")
	const script = `import mmap, sys; f = open(sys.argv[1], "r+b"); m = mmap.mmap(f.fileno(), 0); m[:1] = b"A"; print(flush=True); input()`
	m := mount(t, memvfs.New(nil))
	m.sh("printf abc >f")
	writer := exec.Command("python3", "-c", script, m.path("f"))
	stdin, stdout := must(writer.StdinPipe()), must(writer.StdoutPipe())
	require.NoError(t, writer.Start())
	must(stdout.Read(make([]byte, 1)))
	m.changed(m.tree.WriteFile("f", []byte("abCD"), 0o644))
	must(stdin.Write([]byte("\n")))
	require.NoError(t, writer.Wait())
	assert.Equal(t, "AbCD", string(must(m.tree.ReadFile("f"))))
	m.changed()
	assert.Equal(t, "AbCD", m.read("f"))
}
