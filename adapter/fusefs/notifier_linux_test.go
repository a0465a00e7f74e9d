package fusefs_test

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/testing/fstesting"
	"github.com/vfsmirror/vfsmirror/internal/testing/testenv"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

func TestKernelCachesAndHearsOfChanges(t *testing.T) {
	var asked sync.Map
	tree := memvfs.New(nil)
	m := mount(t, tree.WithGuard(func(_ memvfs.Access, path string) error {
		asked.Store(path, true)
		return nil
	}))
	m.changed(tree.WriteFile("/f", []byte("one"), 0o644))
	const look = "ls; cat f; test -e g || echo ' no g'"
	assert.Equal(t, "f\none no g\n", m.sh(look))
	asked.Clear()
	m.sh(look)
	asked.Range(func(path, _ any) bool { return assert.Failf(t, "not cached", "%s", path) })

	// With the same size and time, only a notice can tell the kernel.
	mtime := must(tree.Stat("/f")).ModTime()
	require.NoError(t, tree.WriteFile("/f", []byte("two"), 0o644))
	require.NoError(t, tree.Chtimes("/f", mtime, mtime))
	require.NoError(t, tree.Mkdir("/g", 0o755))
	assert.Eventually(t, func() bool { return m.sh(look) == "f\ng\ntwo" }, time.Minute, time.Millisecond)
}

// observe describes all that the kernel shows, which also makes it cache that.
func observe(m mounted) map[string]string {
	seen := make(map[string]string)
	require.NoError(m.t, filepath.WalkDir(m.Dir(), func(name string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info := must(os.Lstat(name))
		stat, content := info.Sys().(*syscall.Stat_t), ""
		if info.Mode().IsRegular() {
			content = string(must(os.ReadFile(name)))
		} else if !info.IsDir() {
			content = must(os.Readlink(name))
		}
		seen[filepath.Join("/", name[len(m.Dir()):])] = fmt.Sprint(stat.Ino, info.Mode(), stat.Nlink, stat.Mtim.Nano(), stat.Ctim.Nano(), " ", content)
		return nil
	}))
	return seen
}

func expected(tree *memvfs.FS) map[string]string {
	want := make(map[string]string)
	for _, e := range must(tree.List("/", -1)) {
		want[e.Path] = fmt.Sprint(e.Ino, e.Mode, e.Links, e.Mtime, e.Ctime, " ", string(must(e.Content.Bytes())), e.Target)
	}
	return want
}

func TestMountConvergesOnTheTree(t *testing.T) {
	for seed := range uint64(testenv.Size(4, 200)) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			m := mount(t, memvfs.New(nil))
			runner := fstesting.NewRunner(m.tree)
			defer runner.Close()
			everSeen := make(map[string]bool)
			for i, op := range fstesting.Generate(seed, 400, &fstesting.Options{SmallHoles: true}) {
				_, _ = runner.Do(op) // many fail on purpose
				if i%10 != 9 {
					continue
				}
				m.changed()
				want, got := expected(m.tree), observe(m)
				require.Len(t, got, len(want), "step %d", i)
				for name := range want {
					everSeen[name] = true
					require.True(t, want[name] == got[name], "step %d, %q:\n%.200q\n%.200q", i, name, want[name], got[name])
				}
				for name := range everSeen {
					if _, parentExists := want[filepath.Dir(name)]; parentExists && want[name] == "" {
						if parent := must(m.tree.Lstat(filepath.Dir(name))); parent.IsDir() {
							_, err := os.Lstat(m.path(name))
							require.ErrorIs(t, err, fs.ErrNotExist, "step %d", i)
						}
					}
				}
			}
		})
	}
}

func TestReadersRacingAWriterLeaveNothingStale(t *testing.T) {
	m := mount(t, memvfs.New(nil))
	for round := range testenv.Size(200, 20_000) {
		var readers sync.WaitGroup
		name := fmt.Sprint("f", round%3)
		readers.Go(func() { _, _ = os.ReadFile(m.path(name)) })
		readers.Go(func() { _, _ = os.ReadDir(m.Dir()) })
		require.NoError(t, m.tree.RemoveAll(name))
		for i := range round % 50 {
			require.NoError(t, m.tree.AppendFile(name, fmt.Append(nil, i), 0o644))
		}
		readers.Wait()
		m.changed()
		require.Equal(t, expected(m.tree), observe(m), "round %d", round)
	}
}

func TestAppendsFromBothSidesAreAllKept(t *testing.T) {
	const lines = 2000
	m := mount(t, memvfs.New(nil))
	f := must(os.OpenFile(m.path("log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644))
	defer f.Close()
	for range lines {
		require.NoError(t, m.tree.AppendFile("/log", []byte("from go\n"), 0o644))
		must(f.WriteString("through the mount\n"))
	}
	m.changed()
	want := strings.Repeat("from go\nthrough the mount\n", lines)
	assert.True(t, want == string(must(m.tree.ReadFile("/log"))))
	assert.True(t, want == m.read("log"))
}

// Each mapped file costs a wait of half a second. One after another, these would take over three minutes.
func TestChangesToManyMappedFilesShareOneWait(t *testing.T) {
	testenv.NeedPrograms(t, "python3")
	const script = `import mmap, os, sys
os.chdir(sys.argv[1]); maps = [mmap.mmap(os.open(name, os.O_RDONLY), 0, prot=mmap.PROT_READ) for name in os.listdir()]
for m in maps: m[0]
print(flush=True); input(); print({m[:] for m in maps})`
	m := mount(t, memvfs.New(nil))
	writeAll := func(text string) {
		for i := range 400 {
			require.NoError(t, m.tree.WriteFile(fmt.Sprint(i), []byte(text), 0o644))
		}
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
		defer cancel()
		require.NoError(t, m.Refresh(ctx))
	}
	writeAll("old")
	reader := exec.Command("python3", "-c", script, m.Dir())
	stdin, stdout := must(reader.StdinPipe()), must(reader.StdoutPipe())
	require.NoError(t, reader.Start())
	defer stdin.Close()
	must(stdout.Read(make([]byte, 1)))
	writeAll("new")
	must(stdin.Write([]byte("\n")))
	assert.Equal(t, "{b'new'}\n", string(must(io.ReadAll(stdout))))
	require.NoError(t, reader.Wait())
}
