package fusefs_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/vfsmirror/vfsmirror/internal/testing/testenv"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

var eventNames = map[uint32]string{
	unix.IN_CREATE: "create", unix.IN_MODIFY: "modify", unix.IN_CLOSE_WRITE: "close", unix.IN_ATTRIB: "attrib",
	unix.IN_DELETE: "delete", unix.IN_MOVED_FROM: "from", unix.IN_MOVED_TO: "to",
	unix.IN_DELETE_SELF: "deleted", unix.IN_MOVE_SELF: "moved",
}

// A watcher is an inotify instance.
type watcher struct {
	t     *testing.T
	file  *os.File
	names map[int32]string
}

func watch(m mounted, names ...string) *watcher {
	fd := must(unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC))
	w := &watcher{t: m.t, file: os.NewFile(uintptr(fd), "inotify"), names: make(map[int32]string)}
	m.t.Cleanup(func() { w.file.Close() })
	var mask uint32
	for bit := range eventNames {
		mask |= bit
	}
	for _, name := range names {
		w.names[int32(must(unix.InotifyAddWatch(fd, m.path(name), mask)))] = name
	}
	return w
}

// until returns the events before the first that is last.
func (w *watcher) until(last string) (events []string) {
	w.t.Helper()
	buf := make([]byte, 1<<20)
	for {
		require.NoError(w.t, w.file.SetReadDeadline(time.Now().Add(time.Minute)))
		n, err := w.file.Read(buf)
		require.NoError(w.t, err, "after %.500q", events)
		for rest := buf[:n]; len(rest) > 0; {
			var e unix.InotifyEvent
			rest = rest[must(binary.Decode(rest, binary.NativeEndian, &e)):]
			name := path.Join(w.names[e.Wd], string(bytes.TrimRight(rest[:e.Len], "\x00")))
			rest = rest[e.Len:]
			require.Zero(w.t, e.Mask&unix.IN_Q_OVERFLOW)
			if e.Mask&unix.IN_ISDIR != 0 {
				name += "/"
			}
			event := eventNames[e.Mask&^unix.IN_ISDIR] + " " + name
			if event == last {
				return events
			}
			if e.Mask != unix.IN_IGNORED {
				events = append(events, event)
			}
		}
	}
}

func TestChangesReachWatchers(t *testing.T) {
	for _, c := range []struct {
		change func(*memvfs.FS) error
		want   string
	}{
		{func(f *memvfs.FS) error { return f.WriteFile("new", []byte("x"), 0o644) }, "create new, modify new, close new"},
		{func(f *memvfs.FS) error { return f.WriteFile("f", []byte("longer"), 0o644) }, "modify f, close f"},
		{func(f *memvfs.FS) error { return f.AppendFile("d/g", []byte("x"), 0) }, "modify d/g, modify d/g, close d/g, close d/g"},
		{func(f *memvfs.FS) error { return f.Truncate("f", 0) }, "modify f, close f"},
		{func(f *memvfs.FS) error { return f.Chmod("f", 0o600) }, "attrib f"},
		{func(f *memvfs.FS) error { return f.Chmod("/", 0o700) }, "attrib ./"},
		{func(f *memvfs.FS) error { return f.Mkdir("new", 0o755) }, "create new/"},
		{func(f *memvfs.FS) error { return f.Symlink("f", "new") }, "create new"},
		{func(f *memvfs.FS) error { return f.Remove("f") }, "delete f"},
		{func(f *memvfs.FS) error { return f.Remove("d/g") }, "attrib d/g, deleted d/g, delete d/g"},
		{func(f *memvfs.FS) error { return f.Rename("f", "d/new") }, "from f, to d/new"},
		{func(f *memvfs.FS) error { return f.Rename("f", "d/g") }, "from f, to d/g, attrib d/g, deleted d/g"},
		{func(f *memvfs.FS) error { return f.Rename("d", "e") }, "from d/, to e/, moved d"},
		{func(f *memvfs.FS) error { return f.RemoveAll("d") }, "attrib d/g, deleted d/g, delete d/g, deleted d, delete d/"},
	} {
		for _, guarded := range []bool{false, true} {
			t.Run(fmt.Sprint(c.want, " ", guarded), func(t *testing.T) {
				tree := memvfs.New(nil)
				must(0, tree.Mkdir("d", 0o755))
				must(0, tree.WriteFile("f", []byte("f"), 0o644))
				must(0, tree.WriteFile("d/g", []byte("g"), 0o644))
				view := tree
				if guarded {
					view = tree.WithGuard(refuseWrites)
				}
				m := mount(t, view)
				w := watch(m, ".", "d", "d/g")
				require.NoError(t, c.change(tree))
				require.NoError(t, tree.Symlink(".", "end"))
				before := expected(tree)
				assert.ElementsMatch(t, strings.Split(c.want, ", "), w.until("create end"))
				m.changed()
				assert.Equal(t, before, expected(tree), "telling of a change made another")
				assert.Equal(t, before, observe(m))
			})
		}
	}
}

func refuseWrites(access memvfs.Access, _ string) error {
	if access == memvfs.Write {
		return unix.EROFS
	}
	return nil
}

func TestChangeThroughTheMountIsToldOnce(t *testing.T) {
	m := mount(t, memvfs.New(nil))
	w := watch(m, ".")
	m.sh("echo text >f")
	require.NoError(t, m.tree.Symlink(".", "end"))
	assert.Equal(t, []string{"create f", "modify f", "close f"}, w.until("create end"))
}

func TestWatcherReadsWhatItWasToldOf(t *testing.T) {
	m := mount(t, memvfs.New(nil))
	m.changed(m.tree.WriteFile("f", nil, 0o644))
	w := watch(m, ".")
	w.skipPending(m)
	for i := range testenv.Size(100, 10_000) {
		text := strings.Repeat(fmt.Sprint(i), 1+i%3)
		require.NoError(t, m.tree.WriteFile("f", []byte(text), 0o644))
		w.until("close f")
		require.Equal(t, text, m.read("f"))
	}
}

// skipPending passes over the events of changes that were made before the watch.
func (w *watcher) skipPending(m mounted) {
	require.NoError(w.t, m.tree.Symlink(".", "start"))
	w.until("create start")
}

func TestManyChangesAtOnceAreAllTold(t *testing.T) {
	m := mount(t, memvfs.New(nil))
	w := watch(m, ".")
	files := testenv.Size(3000, 30_000)
	var writer sync.WaitGroup
	defer writer.Wait()
	writer.Go(func() {
		for i := range files {
			must(0, m.tree.WriteFile(fmt.Sprint(i), nil, 0o644))
		}
		must(0, m.tree.Symlink(".", "end"))
	})
	created := make(map[string]bool)
	for _, event := range w.until("create end") {
		if strings.HasPrefix(event, "create ") {
			created[event] = true
		}
	}
	assert.Len(t, created, files)
}

func TestWorkingDirectoryFollowsAMove(t *testing.T) {
	m := mount(t, memvfs.New(nil))
	m.sh("mkdir -p a/b/c")
	program := exec.Command("sh", "-ec", `cd "$0"/a/b/c; echo; read _; env pwd -P; touch "$(env pwd -P)/made"`, m.Dir())
	stdin, stdout := must(program.StdinPipe()), must(program.StdoutPipe())
	require.NoError(t, program.Start())
	must(stdout.Read(make([]byte, 1)))
	m.changed(m.tree.Mkdir("/x", 0o755), m.tree.Rename("/a", "/x/y"), m.tree.Rename("/x/y/b", "/x/y/z"), m.tree.Mkdir("/a", 0o755))
	must(stdin.Write([]byte("\n")))
	var out bytes.Buffer
	must(out.ReadFrom(stdout))
	require.NoError(t, program.Wait())
	assert.Equal(t, m.path("x/y/z/c\n"), out.String())
	must(m.tree.Stat("/x/y/z/c/made"))
}

func TestLookupsDuringMovesFindTheEntryOrNothing(t *testing.T) {
	m := mount(t, memvfs.New(nil))
	m.sh("mkdir -p a/d/e b; touch a/d/e/f")
	places := []string{"a/d", "b/d", "b/other"}
	var walkers sync.WaitGroup
	var stop atomic.Bool
	for range 3 {
		walkers.Go(func() {
			for i := 0; !stop.Load(); i++ {
				_, statErr := os.Lstat(m.path(places[i%3] + "/e/f"))
				_, listErr := os.ReadDir(m.path(path.Dir(places[i%3])))
				if statErr != nil && !assert.ErrorIs(t, statErr, fs.ErrNotExist) || !assert.NoError(t, listErr) {
					return
				}
			}
		})
	}
	for i := range testenv.Size(300, 30_000) {
		assert.NoError(t, m.tree.Rename(places[i%3], places[(i+1)%3]))
		if i%5 == 0 {
			m.changed()
			_, err := os.Lstat(m.path(places[(i+1)%3] + "/e/f"))
			assert.NoError(t, err, "move %d", i)
		}
	}
	stop.Store(true)
	walkers.Wait()
	m.changed()
	assert.Equal(t, expected(m.tree), observe(m))
}
