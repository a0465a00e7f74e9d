package mirror_test

import (
	"bytes"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/content"
	"github.com/vfsmirror/vfsmirror/internal/testing/fstesting"
	"github.com/vfsmirror/vfsmirror/internal/testing/testenv"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/mirror"
)

var noise = fstesting.Noise[byte]

func writeFiles(t *testing.T, fsys *memvfs.FS, pathsAndTexts ...string) {
	t.Helper()
	for pair := range slices.Chunk(pathsAndTexts, 2) {
		require.NoError(t, fsys.MkdirAll(pair[0][:strings.LastIndexByte(pair[0], '/')+1], 0o755))
		require.NoError(t, fsys.WriteFile(pair[0], []byte(pair[1]), 0o644))
	}
}

func requireFile(t *testing.T, fsys *memvfs.FS, path, want string) {
	t.Helper()
	got, err := fsys.ReadFile(path)
	require.NoError(t, err)
	require.True(t, want == string(got), "%s holds %.80q", path, got)
}

func takeSnapshot(t *testing.T, m *mirror.Mirror, name string) {
	t.Helper()
	_, err := m.CreateSnapshot(t.Context(), name)
	require.NoError(t, err)
}

func dumpSnapshot(t *testing.T, m *mirror.Mirror, name string) fstesting.Tree {
	t.Helper()
	frozen, err := m.OpenSnapshot(t.Context(), name)
	require.NoError(t, err)
	defer frozen.Close()
	requireListsInPart(t, m, name, frozen)
	return dumpTree(t, frozen.FS)
}

// requireListsInPart checks ListSnapshot against the whole snapshot, at some of its names.
func requireListsInPart(t *testing.T, m *mirror.Mirror, snapshot string, whole *memvfs.Frozen) {
	all, err := whole.List("/", -1)
	require.NoError(t, err)
	for i := 0; i < len(all); i += len(all)/12 + 1 {
		name, depth := all[i].Path+[]string{"", "", "/", "/a", "/../b"}[i%5], i%4-1
		want, wantErr := whole.List(name, depth)
		got, release, err := m.ListSnapshot(t.Context(), snapshot, name, depth)
		require.Equal(t, wantErr, err, name)
		require.Len(t, got, len(want), name)
		for i, e := range want {
			require.Equal(t, []any{e.Path, e.Meta(), e.Links, e.Size(), e.Target}, []any{got[i].Path, got[i].Meta(), got[i].Links, got[i].Size(), got[i].Target})
		}
		if err == nil {
			release()
		}
	}
}

// restorable is what a restore brings back: all but ctimes, and inode numbers only as far as they
// say which names share a file.
func restorable(tree fstesting.Tree) fstesting.Tree {
	result, numbers := make(fstesting.Tree), make(map[uint64]uint64)
	for i, path := range slices.Sorted(maps.Keys(tree)) {
		n := tree[path]
		if numbers[n.Ino] == 0 {
			numbers[n.Ino] = uint64(i + 1)
		}
		n.Ino, n.Ctime = numbers[n.Ino], 0
		result[path] = n
	}
	return result
}

func TestSnapshotsReadBackExactly(t *testing.T) {
	for seed := range uint64(testenv.Size(8, 300)) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(seed, 1))
			roots := [][]string{{"/"}, {"/data/one", "/two"}}[seed%2]
			options := mirror.Options{Roots: roots, Cache: memvfs.NewCache(0)}
			m := openSession(t, storePath(t), options)
			runner := fstesting.NewRunner(m.FS())
			taken := make(map[string]fstesting.Tree)
			ops := fstesting.Generate(seed, 900, &fstesting.Options{Dirs: roots, SmallHoles: true})

			for part := range slices.Chunk(ops, 45) {
				for _, op := range part {
					_, _ = runner.Do(op) // many fail on purpose
				}
				names := slices.Sorted(maps.Keys(taken))
				now := dumpTree(t, m.FS()).Under(roots...)
				switch step := random.IntN(12); {
				case step < 4 || len(names) == 0:
					snapshot, err := m.CreateSnapshot(t.Context(), "")
					require.NoError(t, err)
					taken[snapshot.Name] = now
				case step < 6:
					name := names[random.IntN(len(names))]
					require.NoError(t, m.DeleteSnapshot(t.Context(), name))
					delete(taken, name)
				case step < 9:
					name := names[random.IntN(len(names))]
					restored, err := m.Restore(t.Context(), name, nil)
					require.NoError(t, err)
					require.Equal(t, restorable(taken[name]), restorable(dumpTree(t, m.FS()).Under(roots...)))
					if restored.Backup != "" {
						taken[restored.Backup] = now
					}
					again, err := m.Restore(t.Context(), name, nil)
					require.NoError(t, err)
					require.Equal(t, &mirror.Restored{}, again)
				case step < 11:
					name, want, path := "", now, storePath(t)
					if step == 10 {
						name = names[random.IntN(len(names))]
						want = taken[name]
					}
					require.NoError(t, m.Fork(t.Context(), path, &mirror.ForkOptions{At: name}))
					fork := openSession(t, path, mirror.Options{MustExist: true}) // it is verified at the end
					require.Equal(t, want, dumpTree(t, fork.FS()).Under(roots...))
					require.NotEqual(t, m.Info().ID, fork.Info().ID)
				default:
					require.NoError(t, m.FS().Flush(t.Context()))
					killed := copyAsKilled(t, m.Path())
					require.NoError(t, m.Close())
					_, _, err := mirror.Compact(t.Context(), killed, nil)
					require.NoError(t, err)
					m = openSession(t, killed, options)
					runner = fstesting.NewRunner(m.FS())
					require.Equal(t, now, dumpTree(t, m.FS()).Under(roots...))
				}
			}

			m = reopenSession(t, m, options)
			tree := dumpTree(t, m.FS()).Under(roots...)
			require.NoError(t, m.Close())
			salvaged := storePath(t)
			report, err := mirror.Salvage(t.Context(), m.Path(), salvaged, nil)
			require.NoError(t, err)
			require.Empty(t, report.Damage)
			for _, path := range []string{m.Path(), salvaged} {
				m := openSession(t, path, mirror.Options{})
				require.Equal(t, tree, dumpTree(t, m.FS()).Under(roots...))
				list, err := m.Snapshots(t.Context())
				require.NoError(t, err)
				require.Len(t, list, len(taken))
				for name, want := range taken {
					require.Equal(t, want, dumpSnapshot(t, m, name).Under(roots...), name)
				}
			}
		})
	}
}

func describe(list []mirror.Difference) (lines []string) {
	for _, d := range list {
		line := fmt.Sprint(d.Kind, " ", d.Path())
		if d.Kind == mirror.Moved {
			line += " from " + d.Old.Path
		}
		if d.ContentChanged {
			line += " (content)"
		}
		lines = append(lines, line)
	}
	return lines
}

func TestDiff(t *testing.T) {
	m := openSession(t, storePath(t), mirror.Options{})
	fsys := m.FS()
	writeFiles(t, fsys, "/a/same", "1", "/a/edit", "2", "/a/mode", "3", "/a/rewritten", "4", "/a.txt", "5", "/dir/f", "6", "/build/out", "7", "/type", "8")
	takeSnapshot(t, m, "one")
	m = reopenSession(t, m, mirror.Options{})
	fsys = m.FS()
	writeFiles(t, fsys, "/a/edit", "9", "/a/rewritten", "4", "/a/new", "", "/build/out", "0", "/dir/f", "66")
	require.NoError(t, fsys.Chmod("/a/mode", 0o755))
	require.NoError(t, fsys.Remove("/a.txt"))
	require.NoError(t, fsys.Rename("/dir", "/moved"))
	require.NoError(t, fsys.Remove("/type"))
	require.NoError(t, fsys.Symlink("8", "/type"))
	takeSnapshot(t, m, "two")

	all := []string{
		"changed /a/edit (content)", "changed /a/mode", "added /a/new", "removed /a.txt", "changed /build/out (content)",
		"moved /moved from /dir", "moved /moved/f from /dir/f (content)", "changed /type (content)",
	}
	for _, c := range []struct {
		to        string
		selection *mirror.Selection
		want      []string
	}{
		{"", nil, all},
		{"two", nil, all},
		{"one", nil, nil},
		{"", &mirror.Selection{Paths: []string{"a/"}}, all[:3]},
		{"", &mirror.Selection{Exclude: []string{"a", "*.txt", "/build/"}}, all[5:]},
	} {
		got, err := m.Diff(t.Context(), "one", c.to, c.selection)
		require.NoError(t, err)
		require.Equal(t, c.want, describe(got))
	}
	_, err := m.Diff(t.Context(), "one", "", &mirror.Selection{Paths: []string{"typo"}})
	require.ErrorIs(t, err, fs.ErrNotExist)
}

// With every extent damaged, any read of content would fail.
func TestDiffAndRestoreDoNotReadSharedContent(t *testing.T) {
	path, big := storePath(t), noise(1, 300_000)
	m, err := mirror.Open(t.Context(), path, nil)
	require.NoError(t, err)
	writeFiles(t, m.FS(), "/big", string(big), "/small", "old")
	takeSnapshot(t, m, "one")
	require.NoError(t, m.Close())
	for at := 0; at < len(big); at += content.BlockSize {
		damageBytes(t, path, big[at:at+64])
	}

	m, err = mirror.Open(t.Context(), path, nil)
	require.NoError(t, err)
	defer m.Close()
	require.NoError(t, m.FS().Rename("/big", "/renamed"))
	writeFiles(t, m.FS(), "/small", "new")
	restored, err := m.Restore(t.Context(), "one", nil)
	require.NoError(t, err)
	require.Equal(t, []string{"moved /big from /renamed", "changed /small (content)"}, describe(restored.Differences))
	require.ErrorIs(t, m.Fork(t.Context(), path+"2", nil), mirror.ErrDamaged)
	require.NoFileExists(t, path+"2")
}

// damageBytes flips a bit wherever the store holds these bytes.
func damageBytes(t *testing.T, path string, needle []byte) {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	require.True(t, bytes.Contains(data, needle))
	require.NoError(t, os.WriteFile(path, bytes.ReplaceAll(data, needle, append([]byte{needle[0] ^ 1}, needle[1:]...)), 0o600))
}

func TestRestoreIsOneCommitOfWhatDiffers(t *testing.T) {
	m := openSession(t, storePath(t), mirror.Options{})
	fsys := m.FS()
	writeFiles(t, fsys, "/src/keep", "1", "/src/edit", "2", "/src/gone", "3")
	takeSnapshot(t, m, "good")
	writeFiles(t, fsys, "/src/edit", "bad", "/junk/a/b", "4")
	require.NoError(t, fsys.Remove("/src/gone"))
	commits := make(chan memvfs.Commit, 10)
	sub, err := fsys.Subscribe(func(c memvfs.Commit) { commits <- c }, nil)
	require.NoError(t, err)
	defer sub.Close()

	dry, err := m.Restore(t.Context(), "good", &mirror.RestoreOptions{DryRun: true})
	require.NoError(t, err)
	require.Empty(t, dry.Backup)
	requireFile(t, fsys, "/src/edit", "bad")

	restored, err := m.Restore(t.Context(), "good", nil)
	require.NoError(t, err)
	require.Equal(t, describe(dry.Differences), describe(restored.Differences))
	var records []string
	for _, r := range (<-commits).Records {
		records = append(records, fmt.Sprint(r.Kind, " ", r.Path))
	}
	require.Equal(t, []string{"chmod /", "chmod /src", "remove /junk", "write /src/edit", "write /src/gone"}, records)

	_, err = m.Restore(t.Context(), restored.Backup, nil)
	require.NoError(t, err)
	requireFile(t, fsys, "/src/edit", "bad")
	requireFile(t, fsys, "/junk/a/b", "4")
}

func TestRestoreOfASelection(t *testing.T) {
	m := openSession(t, storePath(t), mirror.Options{})
	fsys := m.FS()
	writeFiles(t, fsys, "/deep/er/f", "1", "/deep/er/g", "2", "/other", "3", "/elsewhere/er/f", "untouched")
	takeSnapshot(t, m, "good")
	require.NoError(t, fsys.RemoveAll("/deep"))
	require.NoError(t, fsys.Symlink("/elsewhere", "/deep"))
	writeFiles(t, fsys, "/other", "changed", "/new/log.jsonl", "4", "/new/junk", "5")

	_, err := m.Restore(t.Context(), "good", &mirror.RestoreOptions{Selection: mirror.Selection{Paths: []string{"/deep/er/f"}}})
	require.NoError(t, err)
	requireFile(t, fsys, "/deep/er/f", "1")
	requireFile(t, fsys, "/elsewhere/er/f", "untouched")
	requireFile(t, fsys, "/other", "changed")
	require.NotContains(t, dumpTree(t, fsys), "/deep/er/g")

	_, err = m.Restore(t.Context(), "good", &mirror.RestoreOptions{Selection: mirror.Selection{Exclude: []string{"*.jsonl"}}})
	require.NoError(t, err)
	requireFile(t, fsys, "/other", "3")
	requireFile(t, fsys, "/new/log.jsonl", "4")
	require.NotContains(t, dumpTree(t, fsys), "/new/junk")
}

// Each line that a writer appends during restores is in the tree or in one of the backups.
func TestRestoreLosesNoConcurrentWrite(t *testing.T) {
	m := openSession(t, storePath(t), mirror.Options{})
	writeFiles(t, m.FS(), "/log", "")
	takeSnapshot(t, m, "empty")
	const lines = 300
	var writer sync.WaitGroup
	done := make(chan struct{})
	writer.Go(func() {
		defer close(done)
		for i := range lines {
			if m.FS().AppendFile("/log", fmt.Appendln(nil, i), 0o644) != nil || m.FS().Flush(t.Context()) != nil {
				return
			}
		}
	})
	var all []byte
	for finished := false; !finished; {
		select {
		case <-done:
			finished = true
		default:
		}
		restored, err := m.Restore(t.Context(), "empty", nil)
		if err != nil {
			require.ErrorIs(t, err, memvfs.ErrChanged)
		} else if restored.Backup != "" {
			backup, err := m.OpenSnapshot(t.Context(), restored.Backup)
			require.NoError(t, err)
			data, err := backup.ReadFile("/log")
			require.NoError(t, err)
			all = append(all, data...)
			require.NoError(t, backup.Close())
		}
	}
	writer.Wait()
	require.Len(t, strings.Fields(string(all)), lines)
}

func TestSnapshotNames(t *testing.T) {
	m := openSession(t, storePath(t), mirror.Options{})
	takeSnapshot(t, m, "step 1/é")
	_, err := m.CreateSnapshot(t.Context(), "step 1/é")
	require.ErrorIs(t, err, fs.ErrExist)
	for _, name := range []string{"a\nb", "\xff", "-p", " padded", strings.Repeat("x", 256)} {
		_, err = m.CreateSnapshot(t.Context(), name)
		require.ErrorIs(t, err, syscall.EINVAL)
	}
	for _, name := range []string{"unknown", ""} {
		_, err = m.OpenSnapshot(t.Context(), name)
		require.ErrorIs(t, err, fs.ErrNotExist)
		_, err = m.Restore(t.Context(), name, nil)
		require.ErrorIs(t, err, fs.ErrNotExist)
		require.ErrorIs(t, m.DeleteSnapshot(t.Context(), name), fs.ErrNotExist)
	}

	m = reopenSession(t, m, mirror.Options{ReadOnly: true})
	list, err := m.Snapshots(t.Context())
	require.NoError(t, err)
	require.Len(t, list, 1)
	_, err = m.CreateSnapshot(t.Context(), "two")
	require.ErrorIs(t, err, syscall.EROFS)
	require.ErrorIs(t, m.DeleteSnapshot(t.Context(), "step 1/é"), syscall.EROFS)
}

func TestASnapshotCountsAFileOnceHoweverManyNamesItHas(t *testing.T) {
	m := openSession(t, storePath(t), mirror.Options{})
	writeFiles(t, m.FS(), "/a", "12345")
	require.NoError(t, m.FS().Link("/a", "/b"))
	snapshot, err := m.CreateSnapshot(t.Context(), "")
	require.NoError(t, err)
	require.EqualValues(t, 5, snapshot.Bytes)
}

func TestDeletingTheLastHolderFreesTheSpace(t *testing.T) {
	const size = 2 << 20
	m := openSession(t, storePath(t), mirror.Options{Cache: memvfs.NewCache(0)})
	own := func() (sizes []int64) {
		list, err := m.Snapshots(t.Context())
		require.NoError(t, err)
		for _, s := range list {
			sizes = append(sizes, s.OwnBytes)
		}
		return sizes
	}
	writeFiles(t, m.FS(), "/big", string(noise(1, size)))
	takeSnapshot(t, m, "one")
	require.Equal(t, []int64{0}, own(), "the tree holds it too")
	takeSnapshot(t, m, "two")
	require.NoError(t, m.FS().Remove("/big"))
	require.Zero(t, own()[0], "the other holds it too")
	require.Less(t, own()[1], int64(1000), "only the rows that the older one does not need")
	require.NoError(t, m.DeleteSnapshot(t.Context(), "one"))
	require.InDelta(t, size+500, own()[0], 499, "the content and its rows")

	view, err := m.OpenSnapshot(t.Context(), "two")
	require.NoError(t, err)
	require.NoError(t, m.DeleteSnapshot(t.Context(), "two"))
	writeFiles(t, m.FS(), "/other", string(noise(2, size)))
	require.NoError(t, m.FS().Flush(t.Context()))
	requireFile(t, view.FS, "/big", string(noise(1, size)))
	require.NoError(t, view.Close())

	require.NoError(t, m.Close())
	_, after, err := mirror.Compact(t.Context(), m.Path(), nil)
	require.NoError(t, err)
	require.Less(t, after, int64(2*size+size/4), "one file and the reserve")
	report, err := mirror.Verify(t.Context(), m.Path(), nil)
	require.NoError(t, err)
	require.EqualValues(t, size, report.Bytes)
}
