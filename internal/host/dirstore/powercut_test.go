//go:build linux

package dirstore_test

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/testing/fstesting"
	"github.com/vfsmirror/vfsmirror/internal/testing/hosttest"
	"github.com/vfsmirror/vfsmirror/internal/testing/powercut"
	"github.com/vfsmirror/vfsmirror/internal/testing/testenv"
	"github.com/vfsmirror/vfsmirror/mirror"
	"github.com/vfsmirror/vfsmirror/mirror/dirsync"
)

func TestWhatIsFlushedSurvivesAPowerCut(t *testing.T) {
	disk := powercut.New(t, 64<<20)
	dump := func(s *session) fstesting.Tree {
		tree, err := fstesting.Dump(s.FS)
		require.NoError(t, err)
		for name, n := range tree {
			n.Ino, n.Ctime = 0, 0
			tree[name] = n
		}
		return tree
	}
	exact := mirror.DirOptions{Policy: dirsync.Policy{ExactModes: true}}
	s := open(t, disk.Dir, exact)
	for seed := range uint64(testenv.Size(15, 300)) {
		runner := fstesting.NewRunner(s.FS)
		for i, op := range fstesting.Generate(seed, 60, &fstesting.Options{Kernel: true, SmallHoles: true}) {
			_, _ = runner.Do(op)
			if i%7 == 0 {
				s.flush()
			}
		}
		runner.Close()
		want := dump(s)
		s.flush()
		disk.Cut()
		_ = s.m.Close()
		disk.Reboot()
		s = open(t, disk.Dir, exact)
		require.Equal(t, want, dump(s), "seed %d", seed)
	}
}

func TestPowerCutMidwayLeavesEachFileWhole(t *testing.T) {
	disk := powercut.New(t, 64<<20)
	line := func(round int) string { return strings.Repeat(fmt.Sprintf("%04d", round), 1500) }
	for seed := range uint64(testenv.Size(10, 200)) {
		dir := fmt.Sprint(disk.Dir, "/", seed)
		s := open(t, dir, mirror.DirOptions{NoWatch: true})
		s.flush(s.write("/whole", line(0)), s.write("/log", line(0)), s.write("/pkg0/a", "a"), s.write("/pkg0/lib/b", "b"))
		cut := make(chan struct{})
		time.AfterFunc(time.Duration(rand.New(rand.NewPCG(seed, 0)).IntN(30_000))*time.Microsecond, func() {
			disk.Cut()
			close(cut)
		})
		done, log := 0, line(0) // the last round that was flushed
		for ; ; done++ {
			next := done + 1
			log += line(next)
			require.NoError(t, errors.Join(s.write("/whole", line(next)), s.AppendFile("/log", []byte(line(next)), 0),
				s.Rename(fmt.Sprint("/pkg", done), fmt.Sprint("/pkg", next)), s.write(fmt.Sprint("/new", next, "/d/f"), "f")))
			if s.Flush(t.Context()) != nil {
				break
			}
		}
		<-cut
		_ = s.m.Close()
		disk.Reboot()

		got := hosttest.Texts(t, dir)
		require.True(t, got["whole"] == line(done) || got["whole"] == line(done+1), "seed %d", seed)
		require.True(t, strings.HasPrefix(log, got["log"]) && len(got["log"]) >= len(log)-len(line(0)), "seed %d", seed)
		want, pkg := texts{"whole": got["whole"], "log": got["log"]}, fmt.Sprint("pkg", done)
		if got[pkg+"/a"] == "" {
			pkg = fmt.Sprint("pkg", done+1)
		}
		want[pkg+"/a"], want[pkg+"/lib/b"] = "a", "b"
		for round := 1; round <= done+1; round++ {
			if _, err := os.Stat(fmt.Sprint(dir, "/new", round)); round <= done || err == nil {
				want[fmt.Sprint("new", round, "/d/f")] = "f"
			}
		}
		require.Equal(t, want, got, "seed %d", seed)
		require.NoError(t, errors.Join(open(t, dir, mirror.DirOptions{}).m.Close(), os.RemoveAll(dir)))
	}
}

func TestWriteInPlaceThatFailsIsNotTakenForAnEdit(t *testing.T) {
	disk := powercut.New(t, 16<<20)
	s := open(t, disk.Dir, mirror.DirOptions{})
	s.flush(s.write("/log", "head"), s.write("/a", "old"), s.Link("/a", "/b"))
	free, long := disk.Fill(300<<10), strings.Repeat("x", 2<<20)
	require.NoError(t, errors.Join(s.AppendFile("/log", []byte(long), 0), s.write("/a", long)))
	for range 2 {
		require.ErrorIs(t, s.Flush(t.Context()), syscall.ENOSPC)
	}
	free()
	s.flush()
	require.True(t, maps.Equal(texts{"log": "head" + long, "a": long, "b": long}, hosttest.Texts(t, disk.Dir)))
	require.True(t, os.SameFile(s.onHost("a"), s.onHost("b")))
	require.Empty(t, s.conflicts)
}
