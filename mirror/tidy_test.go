package mirror_test

import (
	"errors"
	"io"
	"log/slog"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/vfsmirror/vfsmirror/internal/content"
	"github.com/vfsmirror/vfsmirror/internal/testing/fstesting"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/mirror"
)

// timers runs a session's timers of a second or more when the test says so, and no others.
type timers struct {
	mu  sync.Mutex
	due []func()
}

func (c *timers) after(d time.Duration, f func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if d >= time.Second {
		c.due = append(c.due, f)
	}
}

func (c *timers) fire() (fired int) {
	c.mu.Lock()
	due := c.due
	c.due = nil
	c.mu.Unlock()
	for _, f := range due {
		f()
	}
	return len(due)
}

func piecesOf(t *testing.T, fsys *memvfs.FS, name string) int {
	entry, err := fsys.Lookup(name)
	require.NoError(t, err)
	return len(slices.Collect(content.Rope(entry.Content).All()))
}

// scatter overwrites a few bytes at so many places of a file with a hole in its middle.
func scatter(t *testing.T, fsys *memvfs.FS, writes int) {
	f, err := fsys.Create("/f")
	require.NoError(t, err)
	defer f.Close()
	random := rand.New(rand.NewPCG(1, 1))
	for _, start := range []int64{0, 1 << 20} {
		_, err = f.WriteAt(noise(1, 2*content.BlockSize), start)
		require.NoError(t, err)
		for i := range uint64(writes / 2) {
			_, err = f.WriteAt(fstesting.Noise(i, 8), start+random.Int64N(2*content.BlockSize-8))
			require.NoError(t, err)
		}
	}
}

func TestAFragmentedFileIsJoinedUnnoticed(t *testing.T) {
	var clock timers
	m := openSession(t, storePath(t), mirror.Options{After: clock.after, Cache: memvfs.NewCache(0)})
	scatter(t, m.FS(), 3000)
	takeSnapshot(t, m, "scattered")
	want, usage := dumpTree(t, m.FS()), m.FS().Usage()
	commits := make(chan memvfs.Commit, 100)
	subscription, err := m.FS().Subscribe(func(c memvfs.Commit) { commits <- c }, nil)
	require.NoError(t, err)
	defer subscription.Close()

	clock.fire()
	assert.Equal(t, 4, piecesOf(t, m.FS(), "/f"))
	assert.Equal(t, want, dumpTree(t, m.FS()))
	assert.Equal(t, usage, m.FS().Usage())
	differences, err := m.Diff(t.Context(), "scattered", "", nil)
	require.NoError(t, err)
	assert.Empty(t, differences)
	killed := openSession(t, copyAsKilled(t, m.Path()), mirror.Options{ReadOnly: true})
	assert.Equal(t, want, dumpTree(t, killed.FS()))
	require.NoError(t, m.FS().Mkdir("/next", 0o755))
	assert.Equal(t, "/next", (<-commits).Records[0].Path)
}

func TestClosingJoinsWhatWasStillBusy(t *testing.T) {
	var clock timers
	m := openSession(t, storePath(t), mirror.Options{After: clock.after})
	scatter(t, m.FS(), 100)
	require.NoError(t, m.FS().Flush(t.Context()))
	want := dumpTree(t, m.FS())
	m = reopenSession(t, m, mirror.Options{ReadOnly: true})
	assert.Equal(t, 4, piecesOf(t, m.FS(), "/f"))
	assert.Equal(t, want, dumpTree(t, m.FS()))
}

func TestAQuietSessionShrinksAfterALargeRemoval(t *testing.T) {
	var clock timers
	m := openSession(t, storePath(t), mirror.Options{After: clock.after, Cache: memvfs.NewCache(0)})
	writeFiles(t, m.FS(), "/large", string(noise(1, 70<<20)), "/kept", "kept", "/unnamed", "open")
	require.NoError(t, m.FS().Flush(t.Context()))
	unnamed, err := m.FS().Open("/unnamed")
	require.NoError(t, err)
	defer unnamed.Close()
	for clock.fire() > 0 {
		require.Greater(t, m.Info().StoreBytes, int64(70<<20))
	}
	require.NoError(t, errors.Join(m.FS().Remove("/large"), m.FS().Remove("/unnamed"), m.FS().Flush(t.Context())))
	for clock.fire() > 0 {
		requireFile(t, m.FS(), "/kept", "kept")
	}
	assert.Less(t, m.Info().StoreBytes, int64(1<<20))
	data, err := io.ReadAll(unnamed)
	require.NoError(t, err)
	assert.Equal(t, "open", string(data))

	_, err = mirror.Open(t.Context(), m.Path(), &mirror.Options{ReadOnly: true, LockWait: -1})
	require.ErrorIs(t, err, mirror.ErrInUse)
	writeFiles(t, m.FS(), "/later", "later")
	requireFile(t, reopenSession(t, m, mirror.Options{}).FS(), "/later", "later")
}

func TestASmallStoreShrinksOnceHalfOfItIsFree(t *testing.T) {
	var clock timers
	m := openSession(t, storePath(t), mirror.Options{After: clock.after})
	writeFiles(t, m.FS(), "/removed", string(noise(1, 42<<20)), "/kept", string(noise(2, 24<<20)))
	require.NoError(t, errors.Join(m.FS().Flush(t.Context()), m.FS().Remove("/removed"), m.FS().Flush(t.Context())))
	for clock.fire() > 0 {
		require.NoError(t, m.Status().LastError)
	}
	assert.Less(t, m.Info().StoreBytes, int64(30<<20))
}

func TestACompactionThatFailedIsNotTriedAfterEveryWrite(t *testing.T) {
	var clock timers
	var log strings.Builder
	m := openSession(t, storePath(t), mirror.Options{After: clock.after, Logger: slog.New(slog.NewTextHandler(&log, nil))})
	require.NoError(t, os.MkdirAll(m.Path()+"-vfsmirror-tmp/in the way", 0o755))
	writeFiles(t, m.FS(), "/removed", string(noise(1, 66<<20)))
	require.NoError(t, errors.Join(m.FS().Flush(t.Context()), m.FS().Remove("/removed")))
	for _, text := range []string{"one", "two"} {
		writeFiles(t, m.FS(), "/f", text)
		require.NoError(t, m.FS().Flush(t.Context()))
		for clock.fire() > 0 {
			require.NoError(t, m.Status().LastError)
		}
	}
	assert.Equal(t, 1, strings.Count(log.String(), "cannot compact"))
}

func TestAnOpenSessionIsVerified(t *testing.T) {
	data := noise(1, 5000)
	m := openSession(t, storePath(t), mirror.Options{})
	writeFiles(t, m.FS(), "/f", string(data))
	takeSnapshot(t, m, "one")
	writeFiles(t, m.FS(), "/g", "more")
	report, err := m.Verify(t.Context())
	require.NoError(t, err)
	assert.Equal(t, &mirror.Report{Entries: 2, Bytes: 5004}, report)

	file, err := os.OpenFile(m.Path(), os.O_RDWR, 0)
	require.NoError(t, err)
	defer file.Close()
	stored, err := io.ReadAll(file)
	require.NoError(t, err)
	for _, at := range regexp.MustCompile("more").FindAllIndex(stored, -1) {
		_, err = file.WriteAt([]byte("less"), int64(at[0]))
		require.NoError(t, err)
	}
	report, err = m.Verify(t.Context())
	require.ErrorIs(t, err, mirror.ErrDamaged)
	assert.Equal(t, "/g", report.Damage[0].Path)
	require.NoError(t, m.FS().Remove("/g"))
}

func TestJoiningPiecesNeverFillsAQuota(t *testing.T) {
	scatterInLittleRoom(t, storePath(t), 8<<20)
}

// scatterInLittleRoom has a snapshot keep a file's pieces, so that joining them would take 3 MiB more.
func scatterInLittleRoom(t *testing.T, path string, quota int64) {
	var clock timers
	m := openSession(t, path, mirror.Options{After: clock.after, MaxStoreBytes: quota})
	writeFiles(t, m.FS(), "/f", string(noise(1, 3<<20)))
	file := must(m.FS().OpenFile("/f", os.O_WRONLY, 0))
	defer file.Close()
	for offset := int64(0); offset < 3<<20; offset += 1 << 10 {
		must(file.WriteAt([]byte{1}, offset))
	}
	takeSnapshot(t, m, "scattered")
	clock.fire()
	require.NoError(t, m.FS().Flush(t.Context()))

	must(file.WriteAt([]byte{2}, 0))
	want := dumpTree(t, m.FS())
	assert.Equal(t, want, dumpTree(t, reopenSession(t, m, mirror.Options{}).FS()))
}

func TestAFileOfAFailedChangeSetIsNotJoined(t *testing.T) {
	var clock timers
	m := openSession(t, storePath(t), mirror.Options{After: clock.after})
	scatter(t, m.FS(), 100)
	err := m.FS().Apply(memvfs.ChangeSet{Changes: []memvfs.Change{
		{Op: memvfs.PutFile, Path: "copy"},
		{Op: memvfs.PutFile, Path: "copy", Content: must(m.FS().Lookup("/f")).Content},
		{Op: memvfs.SetMeta, Path: "missing"},
	}})
	require.ErrorIs(t, err, os.ErrNotExist)
	want := dumpTree(t, m.FS())
	assert.Equal(t, want, dumpTree(t, reopenSession(t, m, mirror.Options{}).FS()))
}
