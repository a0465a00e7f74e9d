//go:build linux

package dirsync_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/vfsmirror/vfsmirror/internal/plumbing"
	"github.com/vfsmirror/vfsmirror/internal/testing/hosttest"
	"github.com/vfsmirror/vfsmirror/internal/testing/testenv"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/mirror"
	"github.com/vfsmirror/vfsmirror/mirror/dirsync"
)

// Every write in these tests is a line that is written once: a version. A version must survive
// unless an edit, on either side, overwrote or deleted a file that held it.

const (
	made    = "made"
	dropped = "dropped"
	racing  = "racing" // made in place on the host, perhaps in a file that was just sent to the trash
)

type ledger struct {
	mu    sync.Mutex
	notes map[string]map[string]bool
}

func (l *ledger) note(what, text string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.notes == nil {
		l.notes = map[string]map[string]bool{made: {}, dropped: {}, racing: {}}
	}
	for version := range strings.FieldsSeq(text) {
		l.notes[what][version] = true
	}
}

func (l *ledger) requireNoneLost(p *pair) {
	l.note(dropped, strings.Join(slices.Collect(maps.Values(hosttest.Texts(p.t, p.dir))), " "))
	trash := strings.Fields(strings.Join(p.trash(), " "))
	for version := range l.notes[made] {
		require.True(p.t, l.notes[dropped][version] || l.notes[racing][version] && slices.Contains(trash, version),
			"%s is lost; in the trash: %v", version, slices.Contains(trash, version))
	}
}

// An editor makes random edits on one side. Many fail, as for a missing parent.
type editor struct {
	*rand.Rand
	name   string
	count  int
	note   func(what, text string)
	atOnce bool // a sync runs meanwhile, so each edit must see exactly what it drops
}

func (e *editor) path() string {
	name := ""
	for range 1 + e.IntN(3) {
		name = path.Join(name, string(rune('a'+e.IntN(3))))
	}
	return name
}

func (e *editor) version() string {
	e.count++
	return fmt.Sprintf("%s-%04d\n", e.name, e.count)
}

func (e *editor) editSession(fsys *memvfs.FS) {
	defer fsys.Pin()()
	name, other, text := "/"+e.path(), "/"+e.path(), e.version()
	c := memvfs.Change{Op: memvfs.PutFile, Path: name, Content: memvfs.NewContent([]byte(text)), Meta: memvfs.NewMeta(0o644, time.Now())}
	switch e.IntN(12) {
	case 0, 1:
		c.Op, text = memvfs.Delete, ""
	case 2, 3:
		c.Op, c.Target, text = memvfs.Move, other, ""
	case 4:
		c.Op, c.Target, text = memvfs.PutSymlink, "missing/"+strings.TrimSpace(text), ""
	case 5:
		_ = fsys.Chmod(name, []fs.FileMode{0o700, 0o755, 0o555}[e.IntN(3)])
		return
	case 6:
		if !e.atOnce {
			_ = fsys.Link(other, name)
		}
		return
	case 7, 8:
		if fsys.AppendFile(name, []byte(text), 0o644) == nil && fsys.Flush(context.Background()) == nil {
			e.note(made, text)
		}
		return
	case 9:
		if old, err := fsys.ReadFile(name); err == nil && !e.atOnce && fsys.WriteFile(name, []byte(text), 0) == nil {
			e.note(dropped, string(old))
			e.note(made, text)
		}
		return
	}
	var old []memvfs.Entry
	err := plumbing.Of(fsys).Update(func(tree plumbing.Locked) plumbing.Plan {
		old = tree.List(name, -1)
		return plumbing.Plan{Changes: []memvfs.Change{c}}
	}, func(plumbing.Locked) {
		for _, entry := range old { // before the commit can be stored
			data, _ := entry.Content.Bytes()
			e.note(dropped, string(data))
		}
	})
	if err == nil && fsys.Flush(context.Background()) == nil {
		e.note(made, text)
	}
}

// editHost takes what it drops to a new name in the directory grave, and reads it there.
func (e *editor) editHost(t *testing.T, dir, grave string) {
	name, other, text := filepath.Join(dir, e.path()), filepath.Join(dir, e.path()), e.version()
	spare := filepath.Join(grave, strings.TrimSpace(text))
	rename := func(from, to string, flags uint) bool {
		return unix.Renameat2(unix.AT_FDCWD, from, unix.AT_FDCWD, to, flags) == nil
	}
	_ = os.MkdirAll(filepath.Dir(name), 0o755)
	switch e.IntN(12) {
	case 0, 1:
		rename(name, spare, 0)
	case 2:
		rename(other, name, unix.RENAME_NOREPLACE)
	case 3:
		_ = os.Symlink("missing/x", name)
	case 4:
		_ = os.Chmod(name, []fs.FileMode{0o700, 0o755, 0o555}[e.IntN(3)])
	case 5:
		if !e.atOnce {
			_ = os.Link(other, name)
		}
	case 6, 7:
		if f, err := os.OpenFile(name, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644); err == nil {
			_, err = f.WriteString(text)
			require.NoError(t, errors.Join(err, f.Close()))
			e.note(made, text)
			if e.atOnce {
				e.note(racing, text)
			}
		}
	case 8:
		if old, err := os.ReadFile(name); err == nil && !e.atOnce && os.WriteFile(name, []byte(text), 0) == nil {
			e.note(dropped, string(old))
			e.note(made, text)
		}
	default: // as an editor saves
		require.NoError(t, os.WriteFile(spare, []byte(text), 0o644))
		if rename(spare, name, unix.RENAME_NOREPLACE) || rename(spare, name, unix.RENAME_EXCHANGE) {
			e.note(made, text)
		}
	}
}

func (l *ledger) noteGrave(t *testing.T, grave string) {
	for _, text := range hosttest.Texts(t, grave) {
		l.note(dropped, text)
	}
}

func editsBetweenSyncs(t *testing.T) {
	for seed := range uint64(testenv.Size(12, 500)) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			var l ledger
			p, grave := newPair(t), hosttest.TempDir(t)
			p.opts.ExactModes = true
			e := &editor{Rand: rand.New(rand.NewPCG(seed, 0)), name: "v", note: l.note}
			for range 8 {
				for range e.IntN(25) {
					if e.IntN(2) == 0 {
						e.editSession(p.FS)
					} else {
						e.editHost(t, p.dir, grave)
					}
				}
				if e.IntN(3) == 0 {
					p.restart()
				}
				p.sync()
				p.requireInStep()
			}
			l.noteGrave(t, grave)
			l.requireNoneLost(p)
		})
	}
}

func TestEditsBetweenSyncs(t *testing.T) { editsBetweenSyncs(t) }

func TestEditsBetweenSyncsAsAUser(t *testing.T) { hosttest.AsUser(t, func() { editsBetweenSyncs(t) }) }

const childEnv = "DIRSYNC_TEST_CHILD"

func TestMain(m *testing.M) {
	if args := strings.Split(os.Getenv(childEnv), "\n"); len(args) == 3 {
		fmt.Fprintln(os.Stderr, editAndWatch(args[0], args[1], args[2]))
		os.Exit(1)
	}
	hosttest.ForgetGitSettings()
	os.Exit(m.Run())
}

// editAndWatch edits a session and syncs it until it is killed.
func editAndWatch(store, dir, name string) error {
	ctx := context.Background()
	m, err := mirror.Open(ctx, store, &mirror.Options{Preload: true})
	if err != nil {
		return err
	}
	s, err := dirsync.Open(ctx, m, dir, nil)
	if err != nil {
		return err
	}
	var seed [32]byte
	copy(seed[:], name)
	e := &editor{Rand: rand.New(rand.NewChaCha8(seed)), name: name, atOnce: true}
	e.note = func(what, text string) { fmt.Println(what, strings.ReplaceAll(text, "\n", " ")) }
	go func() {
		for {
			e.editSession(m.FS())
			time.Sleep(time.Duration(e.IntN(2000)) * time.Microsecond)
		}
	}()
	if e := seed[len(name)-1]; e%2 == 0 {
		return s.Watch(ctx)
	}
	for { // with no pause, a kill is sure to land in a pass
		if err := s.Sync(ctx); err != nil && !errors.As(err, new(*dirsync.IncompleteError)) {
			return err
		}
	}
}

func editsAndKills(t *testing.T) {
	self, err := os.Executable()
	require.NoError(t, err)
	for seed := range uint64(testenv.Size(2, 60)) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			var l ledger
			p, grave := agreed(t, "anchor", "x"), hosttest.TempDir(t)
			p.must(p.m.Close())
			e := &editor{Rand: rand.New(rand.NewPCG(seed, 1)), name: "host", note: l.note, atOnce: true}
			for life := range 6 {
				var stderr strings.Builder
				child := exec.Command(self)
				child.Env, child.Stderr = append(os.Environ(), fmt.Sprintf("%s=%s\n%s\nsession%d.%d", childEnv, p.store, p.dir, seed, life)), &stderr
				stdout, err := child.StdoutPipe()
				p.must(err, child.Start())
				lines := bufio.NewReader(stdout)
				_, _ = lines.Peek(1)
				var reading sync.WaitGroup
				reading.Go(func() { l.read(lines) })
				for range 20 + e.IntN(60) {
					e.editHost(t, p.dir, grave)
					time.Sleep(time.Duration(e.IntN(2000)) * time.Microsecond)
				}
				_ = child.Process.Kill()
				reading.Wait()
				require.ErrorContains(t, child.Wait(), "killed", &stderr)
			}
			p.open()
			p.sync()
			require.Equal(t, hosttest.Texts(t, p.dir), p.sessionTexts())
			require.Empty(t, p.sync())
			l.noteGrave(t, grave)
			l.requireNoneLost(p)
		})
	}
}

func (l *ledger) read(lines *bufio.Reader) {
	for {
		line, err := lines.ReadString('\n')
		if errors.Is(err, io.EOF) {
			return
		}
		what, text, _ := strings.Cut(line, " ")
		l.note(what, text)
	}
}

func TestEditsAndKills(t *testing.T) { editsAndKills(t) }

func TestEditsAndKillsAsAUser(t *testing.T) { hosttest.AsUser(t, func() { editsAndKills(t) }) }
