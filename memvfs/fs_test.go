package memvfs_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/fstest"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/content"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

func TestDirFS(t *testing.T) {
	fsys := newTree(t, nil, "/top/a/f", "/top/a/g => /top/a/f", "/top/empty/", "/top/l -> a/f", "/other")
	require.NoError(t, fstest.TestFS(fsys.DirFS("/top"), "a/f", "a/g", "empty", "l"))
	require.NoError(t, fstest.TestFS(fsys.DirFS("/"), "top/a/f", "other"))
	_, err := fs.ReadFile(fsys.DirFS("/top"), "missing")
	assert.Equal(t, &fs.PathError{Op: "open", Path: "missing", Err: syscall.ENOENT}, err)
	assert.Error(t, failure(fs.Stat(fsys.DirFS(""), "other")), "as in package os, an empty root is not the top")
}

func TestRenameLeavesSiblingWithSamePrefix(t *testing.T) {
	fsys := newTree(t, nil, "/a/f", "/ab/")
	require.NoError(t, fsys.Rename("a", "b"))
	assert.Equal(t, []string{"/", "/ab", "/b", "/b/f"}, paths(fsys, "/"))
}

func TestFailedCallsChangeNothing(t *testing.T) {
	sink := &recorder{}
	fsys := newTree(t, &memvfs.Options{Sink: sink}, "/d/f", "/g", "/loop -> loop")
	before := dump(fsys)
	sink.take()
	assertErrno(t, syscall.ENOTEMPTY, fsys.Remove("/d"))
	assertErrno(t, syscall.ENOENT, failure(fsys.Create("no/f")))
	assertErrno(t, syscall.ENOTDIR, failure(fsys.Create("g/f")))
	assertErrno(t, syscall.ENOENT, failure(fsys.Stat("")))
	assertErrno(t, syscall.ELOOP, failure(fsys.Open("/loop")))
	assertErrno(t, syscall.EBUSY, fsys.Remove("/"))
	assertErrno(t, syscall.EBUSY, fsys.RemoveAll("/"))
	assertErrno(t, syscall.EBUSY, fsys.Rename("/", "/n"))
	assertErrno(t, syscall.EEXIST, fsys.Mkdir("/", 0))
	assertErrno(t, syscall.ENOENT, fsys.Symlink("", "/n"))
	assertErrno(t, syscall.EINVAL, failure(fsys.OpenFile("/n", os.O_CREATE|memvfs.OpenDirectory, 0)))
	assertErrno(t, syscall.ENAMETOOLONG, fsys.MkdirAll("/x/y/"+strings.Repeat("n", 256), 0o755))
	assert.Equal(t, before, dump(fsys))
	assert.Empty(t, sink.take())
}

func TestOneExclusiveCreateWins(t *testing.T) {
	fsys := newTree(t, nil, "/f")
	require.NoError(t, withFile(fsys, "/f", os.O_RDWR|os.O_EXCL, nil))
	var winners atomic.Int32
	var racers sync.WaitGroup
	for range 32 {
		racers.Go(func() {
			if err := withFile(fsys, "/x.lock", os.O_CREATE|os.O_EXCL, nil); err == nil {
				winners.Add(1)
			} else {
				assertErrno(t, syscall.EEXIST, err)
			}
		})
	}
	racers.Wait()
	assert.EqualValues(t, 1, winners.Load())
}

func TestConcurrentAppendsStayWhole(t *testing.T) {
	sink := &recorder{}
	fsys := newTree(t, &memvfs.Options{Sink: sink})
	var writers sync.WaitGroup
	for _, line := range []string{"first\n", "the second\n"} {
		f := must(fsys.OpenFile("/log", os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o444))
		writers.Go(func() {
			defer f.Close()
			for range 1000 {
				must(f.Seek(0, io.SeekStart))
				must(f.WriteString(line))
			}
		})
	}
	writers.Wait()
	log := text(fsys, "/log")
	assert.Equal(t, 1000, strings.Count(log, "first\n"))
	assert.Equal(t, 1000, strings.Count(log, "the second\n"))
	var tails bytes.Buffer
	for _, c := range sink.take() {
		r := c.Records[0]
		must(tails.ReadFrom(io.NewSectionReader(r.Content, r.Changed.Off, r.Changed.Len)))
	}
	assert.Equal(t, log, tails.String())
	assert.EqualValues(t, 0o444, must(fsys.Stat("/log")).Mode())
}

func TestFileIsAReader(t *testing.T) {
	fsys := newTree(t, nil, "/abc")
	f := must(fsys.Open("/abc"))
	n, err := f.ReadAt(make([]byte, 5), 0)
	assert.Equal(t, 4, n)
	assert.Equal(t, io.EOF, err)
	assert.NoError(t, iotest.TestReader(f, []byte("/abc")))
}

func TestCopyBetweenFiles(t *testing.T) {
	fsys := newTree(t, nil)
	data := bytes.Repeat([]byte("0123456"), content.BlockSize/2)
	first, second := must(fsys.Create("/first")), must(fsys.Create("/second"))
	assert.EqualValues(t, len(data), must(first.ReadFrom(iotest.HalfReader(bytes.NewReader(data)))))
	must(first.Seek(7, io.SeekStart))
	assert.EqualValues(t, len(data)-7, must(io.Copy(second, first)))
	assert.True(t, text(fsys, "/second") == string(data[7:]))
}

func TestClosedFile(t *testing.T) {
	f := must(newTree(t, nil).Create("/f"))
	require.NoError(t, f.Close())
	buf := make([]byte, 1)
	for i, err := range []error{
		f.Close(), f.Sync(), f.Truncate(0), f.Chmod(0), f.Chtimes(time.Now(), time.Now()), failure(f.Stat()),
		failure(f.Read(buf)), failure(f.ReadAt(buf, 0)), failure(f.Write(buf)), failure(f.WriteAt(buf, 0)),
		failure(f.Seek(0, 0)), failure(f.ReadDir(0)),
	} {
		assert.ErrorIs(t, err, fs.ErrClosed, i)
	}
}

type slowSink struct {
	recorder
	flushing, finish chan struct{}
}

func (s *slowSink) Flush(context.Context) error {
	close(s.flushing)
	<-s.finish
	return nil
}

func TestSyncDoesNotHoldUpWrites(t *testing.T) {
	sink := &slowSink{flushing: make(chan struct{}), finish: make(chan struct{})}
	f := must(newTree(t, &memvfs.Options{Sink: sink}).Create("/f"))
	go func() {
		<-sink.flushing
		must(f.WriteString("x"))
		close(sink.finish)
	}()
	assert.NoError(t, f.Sync())
}

func TestDirectoryHandle(t *testing.T) {
	fsys := newTree(t, nil, "/d/c", "/d/b", "/d/a")
	d := must(fsys.Open("/d"))
	assert.Equal(t, []string{"a", "b"}, must(d.Readdirnames(2)))
	require.NoError(t, fsys.Remove("/d/c"))
	assert.Equal(t, "c", must(d.Readdir(2))[0].Name())
	assert.Equal(t, io.EOF, failure(d.ReadDir(1)))
	assert.Empty(t, must(d.ReadDir(-1)))
	must(d.Seek(0, io.SeekStart))
	assert.Equal(t, []string{"a", "b"}, must(d.Readdirnames(0)))

	at := must(d.At())
	require.NoError(t, fsys.Rename("/d", "/e"))
	assert.Equal(t, "/d/a", text(at, "a"))
	assert.Equal(t, "/e/n/m", must(at.Resolve("n/m")))
	require.NoError(t, fsys.RemoveAll("/e"))
	fill(t, fsys, "/e/")
	assertErrno(t, syscall.ENOENT, at.WriteFile("a", nil, 0))
	assertErrno(t, syscall.ENOENT, at.Apply(memvfs.ChangeSet{Root: ".", Changes: []memvfs.Change{{Op: memvfs.PutFile, Path: "a"}}}))
}

func TestTimes(t *testing.T) {
	fsys := newTree(t, nil, "/d/f")
	mtime := func(name string) time.Time { return must(fsys.Stat(name)).ModTime() }
	dir := mtime("/d")
	for range 1000 {
		before := mtime("/d/f")
		require.Equal(t, before, mtime("/d/f"))
		require.NoError(t, fsys.WriteFile("/d/f", []byte("same"), 0))
		require.True(t, mtime("/d/f").After(before))
	}
	assert.Equal(t, dir, mtime("/d"))
	require.NoError(t, fsys.Link("/d/f", "/d/g"))
	assert.True(t, mtime("/d").After(mtime("/d/f")))
	assert.True(t, memvfs.SameFile(must(fsys.Stat("/d/f")), must(fsys.Stat("/d/g"))))
	assert.False(t, memvfs.SameFile(must(fsys.Stat("/d/f")), must(fsys.Stat("/d"))))

	for _, when := range []time.Time{time.Unix(0, 0), time.Unix(0, -1), time.Unix(-1e9, 123456789), time.Unix(4e9, 999999999)} {
		require.NoError(t, fsys.Chtimes("/d/f", when, when))
		assert.Equal(t, when, mtime("/d/f"))
	}
	for year, clamped := range map[int]int{2: 1677, 9999: 2262} {
		require.NoError(t, fsys.Chtimes("/d/f", time.Time{}, time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC)))
		assert.Equal(t, clamped, mtime("/d/f").Year())
	}
}

func TestTempNames(t *testing.T) {
	fsys := newTree(t, nil, "/d/")
	f := must(fsys.CreateTemp("", "a*b*.txt"))
	assert.Regexp(t, `^/tmp/a\*b\d+\.txt$`, f.Name())
	assert.EqualValues(t, 0o600, must(f.Stat()).Mode())
	assert.Regexp(t, `^/d/x\d+$`, must(fsys.MkdirTemp("/d/", "x")))
	assertErrno(t, syscall.EINVAL, failure(fsys.CreateTemp("/d", "a/b")))
	assertErrno(t, syscall.ENOENT, failure(fsys.MkdirTemp("/missing", "")))
}

func TestSizeLimits(t *testing.T) {
	fsys := newTree(t, nil)
	f := must(fsys.Create("/f"))
	require.NoError(t, writeAt(1<<31, "x")(f))
	assertErrno(t, syscall.EFBIG, failure(fsys.ReadFile("/f")))
	require.NoError(t, writeAt(memvfs.MaxFileSize-1, "x")(f))
	assertErrno(t, syscall.EFBIG, writeAt(memvfs.MaxFileSize, "x")(f))
	assertErrno(t, syscall.EFBIG, writeAt(math.MaxInt64, "x")(f))
	assertErrno(t, syscall.EFBIG, fsys.AppendFile("/f", []byte("x"), 0))
	assertErrno(t, syscall.EFBIG, f.Truncate(memvfs.MaxFileSize+1))
	assertErrno(t, syscall.EINVAL, failure(f.Seek(math.MaxInt64, io.SeekEnd)))
	assert.Equal(t, io.EOF, failure(f.ReadAt(make([]byte, 9), math.MaxInt64)))
	assert.EqualValues(t, 2, fsys.Usage().Bytes)
	assert.EqualValues(t, 2, must(f.Stat()).Sys().(*memvfs.Stat).Allocated)
}

func TestPathLimits(t *testing.T) {
	fsys := newTree(t, nil, "/hop0")
	for hop := 1; hop <= memvfs.MaxSymlinkHops+1; hop++ {
		require.NoError(t, fsys.Symlink(fmt.Sprint("hop", hop-1), fmt.Sprint("hop", hop)))
	}
	assert.Equal(t, "/hop0", text(fsys, "/hop40"))
	assertErrno(t, syscall.ELOOP, failure(fsys.Stat("/hop41")))

	deepest := strings.Repeat("/d", memvfs.MaxPathLen/2-1) + "/dd"
	require.NoError(t, fsys.MkdirAll(deepest, 0o755))
	assertErrno(t, syscall.ENAMETOOLONG, failure(fsys.Stat(deepest+"/")))
	assertErrno(t, syscall.ENAMETOOLONG, must(must(fsys.Open(deepest)).At()).Mkdir("d", 0))
	assertErrno(t, syscall.ENAMETOOLONG, fsys.Rename("/d", "/dd"))
	assert.NoError(t, fsys.Rename("/d", "/e"))
	assertErrno(t, syscall.ENAMETOOLONG, fsys.MkdirAll(strings.Repeat("/d", 1<<20), 0))
}

func TestLinkLimit(t *testing.T) {
	fsys := newTree(t, nil, "/d/f")
	for i := range memvfs.MaxLinks - 1 {
		must(0, fsys.Link("/d/f", fmt.Sprint("/d/", i)))
	}
	assertErrno(t, syscall.EMLINK, fsys.Link("/d/f", "/one more"))
	require.NoError(t, fsys.RemoveAll("/d"))
	assert.Zero(t, fsys.Usage().Bytes)
}

func TestCaps(t *testing.T) {
	fsys := newTree(t, &memvfs.Options{MaxBytes: 10, MaxEntries: 2}, "/abcdefg")
	assertErrno(t, syscall.ENOSPC, fsys.WriteFile("/n", []byte("123"), 0))
	assertErrno(t, syscall.ENOSPC, fsys.AppendFile("/abcdefg", []byte("123"), 0))
	assertErrno(t, syscall.ENOSPC, fsys.MkdirAll("/x/y", 0))
	require.NoError(t, fsys.WriteFile("/abcdefg", []byte("0123456789"), 0))
	require.NoError(t, withFile(fsys, "/abcdefg", os.O_RDWR, writeAt(3, "in")))
	require.NoError(t, fsys.Truncate("/abcdefg", 1000))
	require.NoError(t, fsys.Mkdir("/d", 0))
	assertErrno(t, syscall.ENOSPC, fsys.Link("/abcdefg", "/n"))
	require.NoError(t, fsys.Rename("/abcdefg", "/f"))

	f := must(fsys.Open("/f"))
	require.NoError(t, fsys.Remove("/f"))
	assert.Equal(t, memvfs.Usage{Bytes: 10, MaxBytes: 10, Entries: 1, MaxEntries: 2}, fsys.Usage())
	require.NoError(t, f.Close())
	assert.Zero(t, fsys.Usage().Bytes)
}

func TestOneHandleFromManyGoroutines(t *testing.T) {
	fsys := newTree(t, &memvfs.Options{Sink: &recorder{}}, "/0/")
	f := must(fsys.Create("/0/f"))
	var users sync.WaitGroup
	for _, use := range []func(i int) error{
		func(int) error { return failure(f.WriteString("ab")) },
		func(int) error { return failure(f.WriteString("ab")) },
		func(int) error { return failure(f.WriteAt([]byte("a"), 0)) },
		func(int) error { return failure(io.Copy(io.Discard, io.NewSectionReader(f, 0, 100))) },
		func(i int) error { return f.Chtimes(time.Time{}, time.Unix(int64(i), 0)) },
		func(i int) error { return fsys.Rename(fmt.Sprint(i), fmt.Sprint(i+1)) },
	} {
		users.Go(func() {
			for i := range 500 {
				assert.NoError(t, use(i))
			}
		})
	}
	users.Wait()
	assert.Equal(t, strings.Repeat("ab", 1000), text(fsys, "/500/f"))
}

func TestListingFollowsAnyNumberOfChanges(t *testing.T) {
	fsys, want := memvfs.New(nil), map[string]bool{}
	random := rand.New(rand.NewPCG(1, 2))
	for changes := range 60 {
		for range changes {
			name := strconv.Itoa(random.IntN(40))
			if want[name] {
				require.NoError(t, fsys.Remove(name))
				delete(want, name)
			} else {
				require.NoError(t, fsys.WriteFile(name, nil, 0o644))
				want[name] = true
			}
		}
		var got []string
		for _, e := range must(fsys.ReadDir("/")) {
			got = append(got, e.Name())
		}
		require.Equal(t, slices.Sorted(maps.Keys(want)), got, "after %d changes", changes)
	}
}
