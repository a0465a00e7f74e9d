package mirror_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/vfsmirror/vfsmirror/internal/testing/fstesting"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/mirror"
	"github.com/vfsmirror/vfsmirror/repo"
)

func openRepo(t *testing.T, dir string) *repo.Repo {
	r, err := repo.Open(t.Context(), dir, nil)
	require.NoError(t, err)
	return r
}

func cloneAt(t *testing.T, r *repo.Repo, name, path string) *mirror.Mirror {
	t.Helper()
	m, err := mirror.Clone(t.Context(), r, name, path, &mirror.Options{Cache: memvfs.NewCache(0)})
	require.NoError(t, err)
	t.Cleanup(func() { _ = m.Close() })
	return m
}

func scramble(fsys *memvfs.FS, seed uint64, count int) {
	runner := fstesting.NewRunner(fsys)
	defer runner.Close()
	for _, op := range fstesting.Generate(seed, count, nil) {
		_, _ = runner.Do(op)
	}
}

func TestClonesStartAsTheTemplateAndGoTheirOwnWays(t *testing.T) {
	r, source := openRepo(t, filepath.Join(t.TempDir(), "made", "here")), openSession(t, storePath(t), mirror.Options{})
	scramble(source.FS(), 1, 400)
	takeSnapshot(t, source, "ready")
	published := dumpTree(t, source.FS())
	scramble(source.FS(), 2, 100)
	version, err := source.Publish(t.Context(), r, "App", &mirror.PublishOptions{At: "ready"})
	require.NoError(t, err)

	clones := make([]*mirror.Mirror, 8)
	var group errgroup.Group
	for i := range clones {
		path := storePath(t)
		group.Go(func() (err error) {
			clones[i], err = mirror.Clone(t.Context(), r, "App", path, nil)
			return err
		})
	}
	require.NoError(t, group.Wait())
	for i, clone := range clones {
		require.Equal(t, published, dumpTree(t, clone.FS()))
		assert.Equal(t, "App", clone.Info().Template)
		assert.Equal(t, version, clone.Info().TemplateVersion)
		scramble(clone.FS(), uint64(10+i), 100)
		want := dumpTree(t, clone.FS())
		require.Equal(t, want, dumpTree(t, reopenSession(t, clone, mirror.Options{}).FS()))
	}
}

func TestVersionsStayWhileTheyHaveClones(t *testing.T) {
	r := openRepo(t, t.TempDir())
	publish(t, r, "app", "/f", "unused")
	publish(t, r, "app", "/f", "old")
	old := cloneAt(t, r, "app", storePath(t))
	publish(t, r, "app", "/f", "new")
	requireFile(t, cloneAt(t, r, "app", storePath(t)).FS(), "/f", "new")

	dry, err := r.GC(t.Context(), &repo.GCOptions{Grace: -1, DryRun: true})
	require.NoError(t, err)
	assert.Equal(t, dry, collect(t, r))
	assert.EqualValues(t, 1, dry.Packs)
	requireFile(t, old.FS(), "/f", "old")

	err = r.Delete(t.Context(), "app", nil)
	assert.ErrorIs(t, err, repo.ErrHasClones)
	assert.ErrorContains(t, err, filepath.Base(old.Path()))
	assert.Equal(t, 2, must(r.Stat(t.Context(), "app")).Clones)

	require.NoError(t, old.Close())
	require.NoError(t, mirror.Remove(t.Context(), old.Path(), nil))
	assert.EqualValues(t, 1, collect(t, r).Packs)

	require.NoError(t, r.Delete(t.Context(), "app", &repo.DeleteOptions{Force: true}))
	assert.Zero(t, collect(t, r).KeptPacks)
	assert.Empty(t, namesIn(t, r))
	_, err = mirror.Clone(t.Context(), r, "app", storePath(t), nil)
	assert.ErrorIs(t, err, fs.ErrNotExist)
}

func TestAPushedCloneKeepsItsTemplateWithoutItsStore(t *testing.T) {
	a, b := twoMachines(t)
	publish(t, a.repo, "app", "/big", string(noise(1, 1<<20)), "/f", "template")
	clone := a.clone("app")
	writeFiles(t, clone.FS(), "/f", "mine", "/copy", string(noise(1, 1<<20)))
	_, sent := a.cost(func() { require.NoError(t, clone.Push(t.Context(), &mirror.PushOptions{Name: "work"})) })
	assert.Less(t, sent, int64(8<<10))
	assert.Equal(t, 1, must(a.repo.Stat(t.Context(), "app")).Clones)

	publish(t, a.repo, "app", "/f", "newer")
	collect(t, a.repo)
	require.Equal(t, dumpTree(t, clone.FS()), dumpTree(t, b.resume("work", storePath(t), nil).FS()))
	assert.ErrorContains(t, a.repo.Delete(t.Context(), "app", nil), "the session work")

	err := a.clone("app").Push(t.Context(), &mirror.PushOptions{Repo: openRepo(t, t.TempDir()), Name: "work"})
	assert.ErrorIs(t, err, repo.ErrNoRepository)
	assert.ErrorContains(t, err, "fork")
}

func TestAFailedCloneLeavesNothing(t *testing.T) {
	r := openRepo(t, t.TempDir())
	publish(t, r, "app", "/f", "x")
	taken := openSession(t, storePath(t), mirror.Options{})
	require.NoError(t, taken.Push(t.Context(), &mirror.PushOptions{Repo: r, Name: "work"}))
	fresh := storePath(t)
	for _, c := range []struct {
		name, path string
		want       error
	}{{"app", taken.Path(), fs.ErrExist}, {"missing", fresh, fs.ErrNotExist}, {"work", fresh, fs.ErrInvalid}, {"../app", fresh, syscall.EINVAL}} {
		_, err := mirror.Clone(t.Context(), r, c.name, c.path, nil)
		assert.ErrorIs(t, err, c.want, c.name)
	}
	assert.Empty(t, must(os.ReadDir(filepath.Dir(fresh))))
	assert.NoError(t, r.Delete(t.Context(), "app", nil), "no clone is recorded")
	_, err := taken.Publish(t.Context(), r, "work", nil)
	assert.ErrorIs(t, err, fs.ErrExist)
}

func TestARepositoryThatMoves(t *testing.T) {
	top := t.TempDir()
	in := func(path string) string { return filepath.Join(top, path) }
	r := openRepo(t, in("one/repo"))
	publish(t, r, "app", "/f", "text")
	require.NoError(t, cloneAt(t, r, "app", in("one/s.db")).Close())
	reads := func(path string) {
		t.Helper()
		m := openSession(t, in(path), mirror.Options{})
		requireFile(t, m.FS(), "/f", "text")
		require.NoError(t, m.Close())
	}

	require.NoError(t, os.Rename(in("one/s.db"), in("alone.db")))
	reads("alone.db")
	require.NoError(t, os.Rename(in("alone.db"), in("one/s.db")))
	require.NoError(t, os.Rename(in("one"), in("two")))
	reads("two/s.db")

	require.NoError(t, os.Rename(in("two/repo"), in("elsewhere")))
	for range 2 {
		_, err := mirror.Open(t.Context(), in("two/s.db"), nil)
		require.ErrorIs(t, err, repo.ErrNoRepository)
		assert.NotErrorIs(t, err, fs.ErrNotExist, "which would say that the store is missing")
		assert.ErrorContains(t, err, in("one/repo"))
		assert.ErrorContains(t, err, "repo relink")
		foreign := openRepo(t, in("one/repo"))
		assert.ErrorIs(t, mirror.Relink(t.Context(), foreign, in("two/s.db"), nil), repo.ErrNoRepository)
	}
	require.NoError(t, mirror.Relink(t.Context(), openRepo(t, in("elsewhere")), in("two/s.db"), nil))
	reads("two/s.db")
}

func TestADamagedPackFailsOnlyItsFiles(t *testing.T) {
	for name, damage := range map[string]func(t *testing.T, pack string){
		"flipped": func(t *testing.T, pack string) { flipByte(t, pack, 2<<20+100) },
		"cut":     func(t *testing.T, pack string) { require.NoError(t, os.Truncate(pack, 2<<20+100)) },
	} {
		t.Run(name, func(t *testing.T) {
			a, b := twoMachines(t)
			files := []string{"/a", string(noise(1, 2<<20)), "/b", string(noise(2, 1000))}
			publish(t, a.repo, "app", files...)
			session := a.start("work", files...)
			takeSnapshot(t, session, "before")
			a.push(session)
			damage(t, largestPack(t, a.root, "app"))
			damage(t, largestPack(t, a.root, "work"))

			report, err := b.repo.Verify(t.Context(), nil)
			require.ErrorIs(t, err, mirror.ErrDamaged)
			var found []string
			for _, d := range report.Damage {
				found = append(found, strings.TrimSpace(fmt.Sprint(d.Name, " ", d.Path, " ", d.Snapshot)))
			}
			assert.ElementsMatch(t, []string{"app /b", "work /b", "work /b before"}, found)

			local := cloneAt(t, openRepo(t, a.root), "app", storePath(t))
			for _, m := range []*mirror.Mirror{b.clone("app"), local, b.resume("work", storePath(t), nil)} {
				requireFile(t, m.FS(), "/a", files[1])
				_, err = m.FS().ReadFile("/b")
				assert.ErrorIs(t, err, mirror.ErrDamaged)
				assert.ErrorIs(t, err, syscall.EIO)
				writeFiles(t, m.FS(), "/b", files[3])
				require.NoError(t, m.FS().Flush(t.Context()))
				requireFile(t, m.FS(), "/b", files[3])
			}
		})
	}
}

func TestAPublishThatFailsLeavesTheOldVersion(t *testing.T) {
	a, b := twoMachines(t)
	publish(t, a.repo, "app", "/f", "old")
	source := openSession(t, storePath(t), mirror.Options{})
	writeFiles(t, source.FS(), "/big", string(noise(1, 24<<20)))
	before := a.traffic.Load()
	_, err := source.Publish(t.Context(), a.repo, "app", &mirror.PublishOptions{Progress: func(bytes int64) {
		if bytes == 24<<20 {
			eventually(t, "the first pack goes", func() bool { return a.traffic.Load() > before+1<<20 })
			eventually(t, "and arrives", func() bool { return must(os.Stat(largestPack(t, a.root, "app"))).Size() > 1<<20 })
			a.down.Store(true)
		}
	}})
	require.ErrorIs(t, err, errCut)
	requireFile(t, b.clone("app").FS(), "/f", "old")
	assert.Zero(t, must(b.repo.GC(t.Context(), nil)).Packs, "it may only be slow")
	assert.EqualValues(t, 1, collect(t, b.repo).Packs)
}
