package mirror_test

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"filippo.io/age"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/plumbing"
	"github.com/vfsmirror/vfsmirror/internal/testing/fstesting"
	"github.com/vfsmirror/vfsmirror/internal/testing/testenv"
	"github.com/vfsmirror/vfsmirror/mirror"
	"github.com/vfsmirror/vfsmirror/repo"
)

// withSnapshots is the tree under "", and each snapshot under its name.
func withSnapshots(t *testing.T, m *mirror.Mirror) map[string]fstesting.Tree {
	trees := map[string]fstesting.Tree{"": dumpTree(t, m.FS())}
	for _, s := range must(m.Snapshots(t.Context())) {
		trees[s.Name] = dumpSnapshot(t, m, s.Name)
	}
	return trees
}

func TestASessionIsTheSameOnEveryMachine(t *testing.T) {
	for seed := range uint64(testenv.Size(4, 200)) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			random, root, options := rand.New(rand.NewPCG(seed, 0)), t.TempDir(), repo.Options{}
			if seed%4 >= 2 {
				options.Key = must(age.GenerateX25519Identity()).String()
			}
			machines := []*machine{newMachine(t, root, options), newMachine(t, root, options)}
			here := machines[0]
			m := here.open(storePath(t), nil)
			scramble(m.FS(), seed, 100)
			if seed%2 == 1 {
				must(m.Publish(t.Context(), here.repo, "app", nil))
				m = here.clone("app")
			}
			require.NoError(t, m.Push(t.Context(), &mirror.PushOptions{Repo: here.repo, Name: "work"}))
			paths := []string{m.Path(), storePath(t)}

			for round := range 5 {
				for step := range 8 {
					scramble(m.FS(), random.Uint64(), 1+random.IntN(30))
					if random.IntN(6) == 0 {
						takeSnapshot(t, m, fmt.Sprint(round, ".", step))
					}
					if list := must(m.Snapshots(t.Context())); len(list) > 2 {
						require.NoError(t, m.DeleteSnapshot(t.Context(), list[random.IntN(3)].Name))
					}
					here.push(m)
				}
				want := withSnapshots(t, m)
				require.NoError(t, m.Close())
				collect(t, here.repo)
				next := (round + 1) % 2
				if random.IntN(3) == 0 {
					paths[next] = storePath(t)
				}
				here = machines[next]
				m = here.resume("work", paths[next], nil)
				require.Equal(t, want, withSnapshots(t, m))
			}
			assert.NotContains(t, fmt.Sprint(namesIn(t, here.repo)), "conflict")
		})
	}
}

func manyFiles(count, size int) (pathsAndTexts []string) {
	for i := range count {
		pathsAndTexts = append(pathsAndTexts, fmt.Sprintf("/d%d/f%04d", i/100, i), string(fstesting.Noise(i, size)))
	}
	return pathsAndTexts
}

func TestWhatEachStepCosts(t *testing.T) {
	a, b := twoMachines(t)
	files := manyFiles(1000, 8<<10)
	m := a.start("work", files...)
	path := m.Path()
	require.NoError(t, m.Close())

	requests, _ := a.cost(func() {
		m = a.open(path, nil)
		a.push(m)
	})
	assert.Zero(t, requests, "with no changes")
	requests, sent := a.cost(func() {
		writeFiles(t, m.FS(), "/d0/f0000", "edited")
		a.push(m)
		require.NoError(t, m.Close())
	})
	assert.LessOrEqual(t, requests, int64(3))
	assert.Less(t, sent, int64(2<<10))

	lists := b.lists.Load()
	requests, fetched := b.cost(func() {
		m = b.resume("work", storePath(t), nil)
		requireFile(t, m.FS(), files[1000], files[1001])
	})
	assert.LessOrEqual(t, requests, int64(6))
	assert.Less(t, fetched, int64(1<<20))
	assert.Equal(t, lists, b.lists.Load())
	requests, fetched = b.cost(func() { require.NoError(t, m.Fetch(t.Context(), nil)) })
	assert.Less(t, requests, int64(20))
	assert.Less(t, fetched, int64(9<<20))

	writeFiles(t, m.FS(), "/new", "from b")
	b.push(m)
	want := dumpTree(t, m.FS())
	_, fetched = a.cost(func() { require.Equal(t, want, dumpTree(t, a.resume("work", path, nil).FS())) })
	assert.Less(t, fetched, int64(8<<10), "an older copy fetches only the difference")
}

func TestATakeoverFencesTheOldOwner(t *testing.T) {
	a, b := twoMachines(t)
	old := a.start("work", "/shared", "pushed")
	writeFiles(t, old.FS(), "/late", "not pushed")
	current := b.resume("work", storePath(t), nil)
	writeFiles(t, current.FS(), "/new", "by the new owner")
	b.push(current)

	err := old.Push(t.Context(), nil)
	require.ErrorIs(t, err, repo.ErrTakenOver)
	names := namesIn(t, a.repo)
	require.Len(t, names, 2)
	assert.Regexp(t, `^work\.conflict-\d{8}-\d{6}$`, names[1])
	assert.ErrorContains(t, err, current.Path())
	assert.ErrorContains(t, err, names[1])
	kept := dumpTree(t, old.FS())
	for range 2 {
		assert.ErrorIs(t, old.FS().Mkdir("/more", 0o755), syscall.EROFS)
		assert.ErrorIs(t, old.Status().PushError, repo.ErrTakenOver)
		require.NoError(t, old.Close())
		old = a.open(old.Path(), nil)
	}
	require.NoError(t, old.Close())

	back := a.resume("work", old.Path(), nil)
	require.Equal(t, dumpTree(t, current.FS()), dumpTree(t, back.FS()))
	writeFiles(t, back.FS(), "/again", "it takes writes")
	a.push(back)
	require.NoError(t, a.repo.Delete(t.Context(), "work", nil))
	collect(t, a.repo)
	require.Equal(t, kept, dumpTree(t, b.resume(names[1], storePath(t), nil).FS()))
}

func TestResumingOverAStoreLosesNothing(t *testing.T) {
	a, b := twoMachines(t)
	m := a.start("work", "/f", "pushed")
	writeFiles(t, m.FS(), "/f", "not pushed")
	require.NoError(t, m.FS().Flush(t.Context()))
	killed := copyAsKilled(t, m.Path())

	m = a.resume("work", killed, nil)
	requireFile(t, m.FS(), "/f", "not pushed")
	require.NoError(t, m.Close())
	assert.Len(t, namesIn(t, a.repo), 1)

	b.resume("work", storePath(t), nil)
	m = a.resume("work", killed, nil)
	requireFile(t, m.FS(), "/f", "pushed")
	requireFile(t, b.resume(namesIn(t, a.repo)[1], storePath(t), nil).FS(), "/f", "not pushed")

	other := a.start("other", "/f", "of another session")
	require.NoError(t, other.Close())
	_, err := mirror.Resume(t.Context(), a.repo, "work", other.Path(), nil)
	assert.ErrorIs(t, err, fs.ErrExist)
}

func TestOnlyOneCopyOfAStorePushes(t *testing.T) {
	a, b := twoMachines(t)
	original := a.start("work", "/f", "first")
	duplicate := b.open(copyAsKilled(t, original.Path()), nil)
	writeFiles(t, original.FS(), "/f", "original")
	writeFiles(t, duplicate.FS(), "/f", "duplicate")
	a.push(original)
	assert.ErrorIs(t, duplicate.Push(t.Context(), nil), repo.ErrTakenOver)
	requireFile(t, b.resume("work", storePath(t), nil).FS(), "/f", "original")
}

func TestNames(t *testing.T) {
	a, b := twoMachines(t)
	m := a.open(storePath(t), nil)
	assert.ErrorIs(t, m.Push(t.Context(), nil), repo.ErrNoSession)
	a.start("taken")
	assert.ErrorIs(t, m.Push(t.Context(), &mirror.PushOptions{Repo: a.repo, Name: "taken"}), fs.ErrExist)
	writeFiles(t, m.FS(), "/f", "text")
	require.NoError(t, m.Push(t.Context(), &mirror.PushOptions{Name: "one"}))
	assert.ErrorIs(t, m.Push(t.Context(), &mirror.PushOptions{Name: "taken"}), fs.ErrExist)
	assert.Equal(t, "one", m.Info().Session)

	moved := b.resume("one", storePath(t), nil)
	require.NoError(t, moved.Push(t.Context(), &mirror.PushOptions{Name: "One"}))
	require.NoError(t, a.repo.Delete(t.Context(), "one", nil))
	collect(t, a.repo)
	requireFile(t, moved.FS(), "/f", "text")

	assert.Equal(t, []string{"One", "taken"}, namesIn(t, a.repo))
	takeSnapshot(t, m, "unsent")
	assert.ErrorContains(t, m.Push(t.Context(), nil), "one was deleted")
}

func TestALeaseNamesItsHolder(t *testing.T) {
	a, b := twoMachines(t)
	require.NoError(t, a.start("work").Close())
	holder := a.resume("work", storePath(t), &mirror.Replication{Owner: "alpha", Address: "https://alpha.test", Lease: time.Hour})
	path := storePath(t)
	_, err := mirror.Resume(t.Context(), b.repo, "work", path, nil)
	var held *repo.HeldError
	require.ErrorAs(t, err, &held)
	assert.Equal(t, []string{"alpha", "https://alpha.test"}, []string{held.Owner, held.Address})
	assert.ErrorIs(t, err, mirror.ErrInUse)
	assert.NoFileExists(t, path)
	assert.ErrorIs(t, b.repo.Delete(t.Context(), "work", nil), mirror.ErrInUse)
	assert.True(t, must(b.repo.Stat(t.Context(), "work")).Held)

	writeFiles(t, holder.FS(), "/last", "pushed by closing")
	require.NoError(t, holder.Close())
	m := b.closeAtEnd(mirror.Resume(t.Context(), b.repo, "work", path, nil))
	requireFile(t, m.FS(), "/last", "pushed by closing")
}

func TestAnIdleSessionIsFreeUnlessItHoldsItsLease(t *testing.T) {
	a, b := twoMachines(t)
	const lease = 60 * time.Millisecond
	idle := a.open(storePath(t), &mirror.Replication{Name: "idle", Lease: lease})
	holding := b.open(storePath(t), &mirror.Replication{Name: "holding", Lease: lease, HoldLease: true})
	a.push(idle)
	observer := newMachine(t, a.root, repo.Options{})
	requests, renewals := a.requests.Load(), b.requests.Load()
	eventually(t, "one is silent while the other renews", func() bool {
		if now := a.requests.Load(); now != requests {
			requests, renewals = now, b.requests.Load()
		}
		return b.requests.Load() > renewals+12
	})
	assert.False(t, must(observer.repo.Stat(t.Context(), "idle")).Held)
	require.NoError(t, idle.Close())
	assert.Equal(t, requests, a.requests.Load())

	observer.resume("holding", storePath(t), nil)
	eventually(t, "a renewal finds out", func() bool { return holding.Status().PushError != nil })
	assert.ErrorIs(t, holding.FS().Mkdir("/d", 0o755), syscall.EROFS)
	assert.ErrorIs(t, holding.Close(), repo.ErrTakenOver)
	assert.Len(t, namesIn(t, a.repo), 2, "nothing was unpushed, so there is no conflict")
}

func TestAnOutageCostsNothingLocal(t *testing.T) {
	a, b := twoMachines(t)
	publish(t, a.repo, "app", "/cached", "read before")
	first := a.clone("app")
	writeFiles(t, first.FS(), "/far", "never read here")
	require.NoError(t, first.Push(t.Context(), &mirror.PushOptions{Name: "work"}))
	m := b.resume("work", storePath(t), nil)
	requireFile(t, m.FS(), "/cached", "read before")
	require.NoError(t, m.Close())

	b.down.Store(true)
	m = b.open(m.Path(), &mirror.Replication{Interval: time.Millisecond})
	requireFile(t, m.FS(), "/cached", "read before")
	_, err := m.FS().ReadFile("/far")
	assert.ErrorIs(t, err, syscall.EIO)
	assert.NotErrorIs(t, err, mirror.ErrDamaged)
	assert.NotErrorIs(t, err, fs.ErrPermission, "the cause is not the file's")
	assert.ErrorContains(t, err, errCut.Error())
	for i := range byte(40) {
		writeFiles(t, m.FS(), "/churn", string(noise(i, 1<<20)))
		require.NoError(t, m.FS().Flush(t.Context()))
	}
	assert.Less(t, m.Info().StoreBytes, int64(20<<20))
	assert.ErrorIs(t, m.Push(t.Context(), nil), errCut)
	status := m.Status()
	assert.ErrorIs(t, status.PushError, errCut)
	assert.Positive(t, status.PushLag)
	assert.NoError(t, status.LastError)
	assert.True(t, m.Info().Unpushed)

	b.down.Store(false)
	eventually(t, "it catches up", func() bool { return m.Status() == mirror.Status{} })
	require.Equal(t, dumpTree(t, m.FS()), dumpTree(t, a.resume("work", storePath(t), nil).FS()))
}

func TestAPushThatFailedReadsNoContentUntilTheBucketAnswers(t *testing.T) {
	a, _ := twoMachines(t)
	m := a.start("work")
	writeFiles(t, m.FS(), "/f", "text")
	a.down.Store(true)
	require.ErrorIs(t, m.Push(t.Context(), nil), errCut)
	err := m.Push(t.Context(), &mirror.PushOptions{Progress: func(int64) { t.Error("it read content") }})
	assert.ErrorIs(t, err, errCut)
}

// Close waits for this upkeep, so it must not wait for the bucket.
func TestJoiningPiecesGivesUpOnASilentBucket(t *testing.T) {
	a, b := twoMachines(t)
	a.start("work", "/db", string(noise(1, 256<<10)))
	m := b.resume("work", storePath(t), nil)
	b.gate.Lock()
	defer b.gate.Unlock()
	requests := b.requests.Load()
	file := must(m.FS().OpenFile("/db", os.O_WRONLY, 0))
	for offset := int64(0); offset < 256<<10; offset += 2 << 10 {
		must(file.WriteAt([]byte{1}, offset))
	}
	ctx, cancel := context.WithCancel(t.Context())
	var joining sync.WaitGroup
	joining.Go(func() { plumbing.Of(m.FS()).Defragment(ctx, time.Now().Add(time.Hour), 1<<30) })
	eventually(t, "it asks the bucket", func() bool { return b.requests.Load() > requests })
	cancel()
	joining.Wait()
	require.NoError(t, file.Sync())
}

func TestASnapshotInASilentBucketHoldsUpNoFlush(t *testing.T) {
	a, _ := twoMachines(t)
	source := a.start("work", "/f", "one")
	takeSnapshot(t, source, "old")
	writeFiles(t, source.FS(), "/f", "two")
	takeSnapshot(t, source, "new")
	a.push(source)
	for name, use := range map[string]func(*mirror.Mirror) error{
		"list": func(m *mirror.Mirror) error { _, err := m.Snapshots(t.Context()); return err },
		"open": func(m *mirror.Mirror) error { _, err := m.OpenSnapshot(t.Context(), "old"); return err },
		"diff": func(m *mirror.Mirror) error { _, err := m.Diff(t.Context(), "", "old", nil); return err },
		"drop": func(m *mirror.Mirror) error { return m.DeleteSnapshot(t.Context(), "new") },
	} {
		b := newMachine(t, a.root, repo.Options{})
		m := b.resume("work", storePath(t), nil)
		b.gate.Lock()
		requests := b.requests.Load()
		var using sync.WaitGroup
		using.Go(func() { assert.NoError(t, use(m), name) })
		eventually(t, "it asks the bucket", func() bool { return b.requests.Load() > requests })
		writeFiles(t, m.FS(), "/g", "more")
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		assert.NoError(t, m.FS().Flush(ctx), name)
		cancel()
		b.gate.Unlock()
		using.Wait()
	}
}

func TestEveryFlushCanWaitForItsPush(t *testing.T) {
	a, b := twoMachines(t)
	m := a.open(storePath(t), &mirror.Replication{Name: "work", OnFlush: true, Interval: time.Hour})
	a.push(m)
	file := must(m.FS().Create("/log"))
	must(file.WriteString("one"))
	a.down.Store(true)
	assert.ErrorIs(t, file.Sync(), syscall.EIO)
	a.down.Store(false)
	require.NoError(t, file.Sync())
	assert.False(t, m.Info().Unpushed)
	takeSnapshot(t, m, "kept")
	require.Equal(t, withSnapshots(t, m), withSnapshots(t, b.resume("work", storePath(t), nil)))
}

// A push that finds nothing unpushed returns nil at once.
func TestAChangeStaysUnpushedWhileTheJournalIsFolded(t *testing.T) {
	a, _ := twoMachines(t)
	m := a.start("work")
	for i := range testenv.Size(40, 2000) {
		writeFiles(t, m.FS(), "/f", fmt.Sprint(i))
		require.NoError(t, m.FS().Flush(t.Context()))
		var folded atomic.Bool
		go func() {
			_, _ = m.Snapshots(t.Context()) // which folds it
			folded.Store(true)
		}()
		for !folded.Load() {
			require.True(t, m.Info().Unpushed)
		}
		a.push(m)
	}
}

func TestConcurrentPushesShareTheirWork(t *testing.T) {
	a, b := twoMachines(t)
	m := a.start("work")
	const writers = 32
	var written, pushed sync.WaitGroup
	requests, _ := a.cost(func() {
		a.gate.Lock()
		for i := range writers {
			written.Add(1)
			pushed.Go(func() {
				assert.NoError(t, m.FS().WriteFile(fmt.Sprint("/f", i), []byte{byte(i)}, 0o644))
				written.Done()
				assert.NoError(t, m.Push(t.Context(), nil))
			})
		}
		written.Wait()
		impatient, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		assert.ErrorIs(t, m.Push(impatient, nil), context.DeadlineExceeded)
		a.gate.Unlock()
		pushed.Wait()
	})
	assert.LessOrEqual(t, requests, int64(6))
	assert.Len(t, must(b.resume("work", storePath(t), nil).FS().ReadDir("/")), writers)
}

func TestASessionThatIsRewrittenPlateaus(t *testing.T) {
	a, _ := twoMachines(t)
	files := manyFiles(64, 16<<10)
	m, random := a.start("work", files...), rand.New(rand.NewPCG(1, 1))
	for i := range testenv.Size(120, 5000) {
		writeFiles(t, m.FS(), files[2*random.IntN(64)], string(fstesting.Noise(1000+i, 16<<10)))
		a.push(m)
		if i%40 == 39 {
			kept := collect(t, a.repo)
			require.Less(t, kept.KeptBytes, int64(3*64*16<<10))
			require.Less(t, kept.KeptPacks, int64(40))
		}
	}
	require.NoError(t, m.FS().RemoveAll("/d0"))
	a.push(m)
	assert.Less(t, collect(t, a.repo).KeptPacks, int64(5), "only those with a layer")
	assert.Zero(t, must(a.repo.Verify(t.Context(), nil)).Bytes)
}

func TestPushingAllRepairsASession(t *testing.T) {
	a, b := twoMachines(t)
	m := a.start("work", "/f", "text")
	require.NoError(t, os.Remove(largestPack(t, a.root, "work")))
	_, err := mirror.Resume(t.Context(), b.repo, "work", storePath(t), nil)
	require.ErrorIs(t, err, repo.ErrDamaged)
	_, err = b.repo.GC(t.Context(), nil)
	assert.ErrorIs(t, err, repo.ErrDamaged)

	require.NoError(t, m.Push(t.Context(), &mirror.PushOptions{All: true}), "the failed resume has not fenced it")
	collect(t, b.repo)
	requireFile(t, b.resume("work", storePath(t), nil).FS(), "/f", "text")
}

func TestTheCacheIsBoundedAndNeverTrusted(t *testing.T) {
	a, _ := twoMachines(t)
	const limit = 2 << 20
	b := newMachine(t, a.root, repo.Options{CacheBytes: limit})
	want := dumpTree(t, a.start("work", manyFiles(64, 128<<10)...).FS())
	m := b.resume("work", storePath(t), nil)
	for range 2 {
		require.Equal(t, want, dumpTree(t, m.FS()))
		var total int64
		for _, path := range must(filepath.Glob(filepath.Join(b.options.CacheDir, "*.cached"))) {
			size := must(os.Stat(path)).Size()
			total += size
			flipByte(t, path, int(size/2))
		}
		assert.LessOrEqual(t, total, int64(limit))
		assert.Positive(t, total)
		require.NoError(t, m.Close())
		m = b.open(m.Path(), nil)
	}
}

func TestAnEncryptedRepositoryShowsNoNameAndNoContent(t *testing.T) {
	root, key := t.TempDir(), must(age.GenerateX25519Identity()).String()
	a := newMachine(t, root, repo.Options{Key: key})
	name, content := fmt.Sprintf("%x", noise(1, 8)), noise(2, 4000)
	publish(t, a.repo, "app", "/"+name, string(content))
	m := a.clone("app")
	writeFiles(t, m.FS(), "/own"+name, string(content[:2000]))
	require.NoError(t, m.Push(t.Context(), &mirror.PushOptions{Name: "work"}))
	require.NoError(t, m.Fetch(t.Context(), nil))
	require.NoError(t, m.Close())
	for _, dir := range []string{root, a.options.CacheDir} {
		require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			if data, _ := os.ReadFile(path); bytes.Contains(data, content[:16]) || bytes.Contains(data, []byte(name)) {
				t.Errorf("%s shows a file", path)
			}
			return err
		}))
	}
	assert.NotContains(t, string(must(os.ReadFile(m.Path()))), key[16:])

	for _, wrong := range []string{"", must(age.GenerateX25519Identity()).String()} {
		a.options.Key = wrong
		opts := a.sessionOptions(nil)
		_, err := mirror.Open(t.Context(), m.Path(), &opts)
		assert.ErrorIs(t, err, repo.ErrWrongKey)
	}
}

func TestResumingACopyOfAStoreFencesTheOriginal(t *testing.T) {
	a, b := twoMachines(t)
	original := a.start("work", "/f", "pushed")
	duplicate := b.resume("work", copyAsKilled(t, original.Path()), nil)
	writeFiles(t, original.FS(), "/f", "original")
	assert.ErrorIs(t, original.Push(t.Context(), nil), repo.ErrTakenOver)
	writeFiles(t, duplicate.FS(), "/f", "duplicate")
	b.push(duplicate)
	requireFile(t, a.resume("work", storePath(t), nil).FS(), "/f", "duplicate")
}

func TestARepositoryFromABackupCostsNoStoreItsWork(t *testing.T) {
	a, b := twoMachines(t)
	m := a.start("work", "/f", "in the backup")
	head := filepath.Join(a.root, "heads", "work")
	backup := must(os.ReadFile(head))
	writeFiles(t, m.FS(), "/f", "pushed since")
	a.push(m)
	require.NoError(t, m.Close())
	require.NoError(t, os.WriteFile(head, backup, 0o600))

	requireFile(t, a.resume("work", m.Path(), nil).FS(), "/f", "in the backup")
	names := namesIn(t, a.repo)
	require.Len(t, names, 2)
	requireFile(t, b.resume(names[1], storePath(t), nil).FS(), "/f", "pushed since")
}

func TestAStoreWhoseNameWasTakenCanFollowAnother(t *testing.T) {
	a, _ := twoMachines(t)
	a.start("taken")
	m := a.open(storePath(t), &mirror.Replication{Name: "taken"})
	require.ErrorIs(t, m.Close(), fs.ErrExist)
	a.push(a.open(m.Path(), &mirror.Replication{Name: "free"}))
	assert.Equal(t, []string{"free", "taken"}, namesIn(t, a.repo))
}
