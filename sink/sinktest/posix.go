package sinktest

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/content"
	"github.com/vfsmirror/vfsmirror/internal/testing/fstesting"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// posixScenarios check that what a tree does is what the store holds.
var posixScenarios = []scenario{
	{"a new store is empty", 0, func(_ *testing.T, s *session) {
		s.reopen()
		s.requirePaths()
	}},

	{"renaming a directory spares a sibling with its prefix", 0, func(t *testing.T, s *session) {
		s.write("/a/f", []byte("moves"))
		s.write("/ab/g", []byte("stays"))
		s.flush()
		require.NoError(t, s.Rename("/a", "/b"))
		s.reopen()
		s.requirePaths("/b", "/b/f", "/ab", "/ab/g")
	}},

	{"names swap and change type in one batch", 0, func(t *testing.T, s *session) {
		s.write("/a/inner/f", []byte("f"))
		s.write("/b", []byte("b"))
		s.flush()
		for _, move := range [][2]string{{"/a", "/t"}, {"/b", "/a"}, {"/t/inner", "/b"}, {"/t", "/b/outer"}} {
			require.NoError(t, s.Rename(move[0], move[1]))
		}
		s.reopen()
		s.requirePaths("/a", "/b", "/b/f", "/b/outer")
	}},

	{"what is removed stays away", 0, func(t *testing.T, s *session) {
		s.write("/f", []byte("f"))
		s.write("/d/sub/g", []byte("g"))
		s.reopen()
		for _, name := range []string{"/f", "/f", "/d"} {
			require.NoError(t, s.RemoveAll(name))
		}
		require.NoError(t, s.Mkdir("/d", 0o755))
		s.reopen()
		s.requirePaths("/d")
	}},

	{"a failed call stores nothing", 0, func(t *testing.T, s *session) {
		s.write("/d/f", []byte("f"))
		s.reopen()
		require.ErrorIs(t, s.Remove("/d"), syscall.ENOTEMPTY)
		require.ErrorIs(t, s.WriteFile("/no/f", nil, 0o644), syscall.ENOENT)
		require.ErrorIs(t, s.WriteFile("/d/f/g", nil, 0o644), syscall.ENOTDIR)
		require.Zero(t, s.sink.Status().PendingBytes)
		s.reopen()
		s.requirePaths("/d", "/d/f")
	}},

	{"one of 32 exclusive creators wins", 0, func(t *testing.T, s *session) {
		var winners atomic.Int32
		together(32, func(racer int) {
			if f, err := s.OpenFile("/x.lock", os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o644); err == nil {
				winners.Add(1)
				_, err = fmt.Fprint(f, racer)
				assert.NoError(t, errors.Join(err, f.Sync(), f.Close()))
			}
		})
		s.reopen()
		require.EqualValues(t, 1, winners.Load())
		_, err := s.OpenFile("/x.lock", os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o644)
		require.ErrorIs(t, err, fs.ErrExist)
	}},

	{"two appenders keep whole lines in order", 0, func(t *testing.T, s *session) {
		const flag, lines = os.O_CREATE | os.O_WRONLY | os.O_APPEND, 1000
		files := []*memvfs.File{s.openFile("/log.jsonl", flag, 0o644), s.openFile("/log.jsonl", flag, 0o644)}
		together(len(files), func(writer int) {
			f := files[writer]
			for line := range lines {
				_, seekErr := f.Seek(0, io.SeekStart)
				_, err := fmt.Fprintln(f, writer, line)
				assert.NoError(t, errors.Join(seekErr, err))
				if line%100 == 0 {
					assert.NoError(t, f.Sync())
				}
			}
			assert.NoError(t, f.Close())
		})
		s.reopen()
		var next [2]int
		for line := range strings.Lines(string(s.read("/log.jsonl"))) {
			writer := int(line[0] - '0')
			require.Equal(t, fmt.Sprintln(writer, next[writer]), line)
			next[writer]++
		}
		require.Equal(t, [2]int{lines, lines}, next)
	}},

	{"a stored file ends where it should", 0, func(t *testing.T, s *session) {
		s.write("/f", []byte("four"))
		s.reopen()
		f := s.openFile("/f", os.O_RDONLY, 0)
		defer f.Close()
		n, err := f.ReadAt(make([]byte, 5), 0)
		require.Equal(t, 4, n)
		require.ErrorIs(t, err, io.EOF)
		data, err := io.ReadAll(f)
		require.NoError(t, err)
		require.Equal(t, "four", string(data))
	}},

	{"mtime moves on a write and survives to the nanosecond", 0, func(t *testing.T, s *session) {
		s.write("/f", []byte("one"))
		s.flush()
		first := s.stat("/f").ModTime()
		s.write("/f", []byte("two"))
		second := s.stat("/f").ModTime()
		require.True(t, second.After(first))
		s.reopen()
		require.Equal(t, second, s.stat("/f").ModTime())
	}},

	{"16 goroutines share a directory", 0, func(t *testing.T, s *session) {
		together(16, func(worker int) {
			for i := range 20 {
				own, shared := fmt.Sprint("/own", worker), fmt.Sprint("/shared", (worker+i)%5)
				assert.NoError(t, s.WriteFile(own, fmt.Append(nil, worker, i), 0o644))
				assert.NoError(t, s.Rename(own, shared))
				_, err := s.ReadDir("/")
				assert.NoError(t, err)
				if i%7 == 0 {
					assert.NoError(t, errors.Join(s.RemoveAll(shared), s.Flush(t.Context())))
				}
			}
		})
	}},

	{"a write through a symlink lands behind it", 0, func(t *testing.T, s *session) {
		require.NoError(t, errors.Join(s.Mkdir("/d", 0o755), s.Symlink("d", "/l"), s.Symlink("/nowhere", "/dangling")))
		s.flush()
		require.NoError(t, s.WriteFile("/l/f", []byte("f"), 0o644))
		s.reopen()
		s.requirePaths("/d", "/d/f", "/l", "/dangling")
	}},

	{"a read-only file is written in several batches", 0, func(t *testing.T, s *session) {
		f := s.openFile("/object", os.O_CREATE|os.O_EXCL|os.O_RDWR, 0o444)
		for _, part := range []string{"first ", "second"} {
			_, err := f.WriteString(part)
			require.NoError(t, errors.Join(err, f.Sync()))
		}
		require.NoError(t, f.Close())
		s.reopen()
		require.Equal(t, "first second", string(s.read("/object")))
		require.Equal(t, fs.FileMode(0o444), s.stat("/object").Mode())
	}},

	{"far writes leave cheap holes", Holes, func(t *testing.T, s *session) {
		f := s.openFile("/sparse", os.O_CREATE|os.O_RDWR, 0o644)
		for off, want := range map[int64]error{1 << 31: nil, 1 << 36: nil, memvfs.MaxFileSize: syscall.EFBIG} {
			_, err := f.WriteAt([]byte{1}, off)
			require.ErrorIs(t, err, want)
			require.NoError(t, f.Sync())
		}
		_, err := f.WriteAt([]byte{1}, math.MaxInt64)
		require.Error(t, err)
		require.NoError(t, f.Close())
		s.reopen()
		require.Less(t, s.stat("/sparse").Sys().(*memvfs.Stat).Allocated, int64(1<<20))
	}},

	{"cut bytes do not come back", 0, func(t *testing.T, s *session) {
		s.write("/f", noise(1, 2*content.BlockSize))
		s.reopen()
		require.NoError(t, errors.Join(s.Truncate("/f", 10), s.Truncate("/f", 3*content.BlockSize)))
		s.reopen()
		require.Equal(t, append(noise(1, 10), make([]byte, 3*content.BlockSize-10)...), s.read("/f"))
	}},

	{"empty files and directories can be moved and removed", 0, func(t *testing.T, s *session) {
		s.write("/__init__.py", nil)
		require.NoError(t, s.Mkdir("/empty", 0o755))
		s.reopen()
		require.NoError(t, errors.Join(s.Rename("/__init__.py", "/f"), s.Rename("/empty", "/d")))
		s.reopen()
		s.requirePaths("/f", "/d")
		require.NoError(t, errors.Join(s.Remove("/f"), s.Remove("/d")))
		s.reopen()
		s.requirePaths()
	}},

	{"modes, times and links survive", 0, func(t *testing.T, s *session) {
		s.write("/pkg/cli.js", []byte("#!/usr/bin/env node\n"))
		require.NoError(t, errors.Join(
			s.Chmod("/pkg/cli.js", 0o755), s.Mkdir("/.bin", 0o700), s.Symlink("../pkg/cli.js", "/.bin/cli"),
			s.Link("/pkg/cli.js", "/linked"), s.Chtimes("/pkg", time.Time{}, time.Unix(499162500, 123456789))))
		s.reopen()
		require.True(t, memvfs.SameFile(s.stat("/pkg/cli.js"), s.stat("/linked")))
		require.NoError(t, errors.Join(s.AppendFile("/linked", []byte("more"), 0), s.RemoveAll("/pkg")))
		s.reopen()
		require.Equal(t, "#!/usr/bin/env node\nmore", string(s.read("/linked")))
	}},

	{"mode 0 and time 0 are values", AnyMetadata, func(t *testing.T, s *session) {
		s.write("/d/f", []byte("f"))
		for _, name := range []string{"/d/f", "/d", "/"} {
			require.NoError(t, errors.Join(s.Chmod(name, 0), s.Chtimes(name, time.Time{}, time.Unix(0, 0))))
		}
	}},

	{"names are bytes", 0, func(_ *testing.T, s *session) {
		names := []string{"/\u00e9", "/e\u0301", "/\xff", "/line\nbreak", "/" + strings.Repeat("n", memvfs.MaxNameLen)}
		for _, name := range names {
			s.write(name, []byte(name))
		}
		s.reopen()
		s.requirePaths(names...)
	}},

	{"random operations", 0, randomOperations},
}

// randomOperations varies the size of a batch from one operation to a whole session.
func randomOperations(t *testing.T, s *session) {
	opts := &fstesting.Options{Dirs: s.roots, Kernel: !s.subject.has(AnyMetadata), SmallHoles: !s.subject.has(Holes)}
	for seed, batchSize := range []int{1000, 1, 5, 40} {
		runner := fstesting.NewRunner(s.FS)
		for i, op := range fstesting.Generate(uint64(seed), 200, opts) {
			_, err := runner.Do(op)
			require.NotErrorIs(t, err, syscall.EIO, "%v", op)
			if i%batchSize == 0 {
				want := s.dump()
				s.flush()
				require.Equal(t, want, s.dump(), "storing changed the tree: seed %d, step %d", seed, i)
			}
		}
		runner.Close()
		s.reopen()
	}
}

func together(count int, work func(i int)) {
	var group sync.WaitGroup
	for i := range count {
		group.Go(func() { work(i) })
	}
	group.Wait()
}
