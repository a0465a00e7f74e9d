package watch_test

import (
	"io/fs"
	"os"
	"path"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/watch"
)

var (
	recursive = &watch.Options{Recursive: true}
	waiting   = &watch.Options{Recursive: true, Wait: true}
)

func TestRecursiveWatchSeesNewDirectoriesInOrder(t *testing.T) {
	inBubble(t, func(t *testing.T, fsys tree) {
		seen := fsys.watch("/", recursive)
		fsys.mkdir("/a/b")
		fsys.write("/a/b/f", "1")
		fsys.append("/a/b/f", "2")
		fsys.must(fsys.Chmod("/a/b/f", 0o600))
		fsys.must(fsys.Symlink("b", "/a/l"))
		require.ErrorIs(t, fsys.Remove("/a"), syscall.ENOTEMPTY)
		fsys.must(fsys.RemoveAll("/a"))
		seen.expect(t, "rename a mkdir", "rename a/b mkdir", "rename a/b/f write", "change a/b/f write",
			"change a/b/f chmod", "rename a/l symlink", "rename a remove")
	})
}

func TestEventsCarryTheCurrentPathAndTheOldOne(t *testing.T) {
	inBubble(t, func(t *testing.T, fsys tree) {
		fsys.mkdir("/d")
		seen := fsys.watch("/", recursive)
		fsys.must(fsys.Rename("/d", "/e"))
		fsys.write("/e/f", "")
		seen.expect(t, "rename d remove", "rename e mkdir", "rename e/f write")

		fsys.must(fsys.WithOrigin("me").Rename("/e", "/d"))
		got := seen.take()
		require.Len(t, got, 3)
		assert.True(t, got[0].Moved)
		assert.Equal(t, []any{"/d", "/e", "/d/f", "/e/f", "me"}, []any{got[1].Path, got[1].From, got[2].Path, got[2].From, got[2].Origin})
	})
}

func TestDirectoryWatchStopsAtChildren(t *testing.T) {
	inBubble(t, func(t *testing.T, fsys tree) {
		fsys.mkdir("/d/sub")
		seen := fsys.watch("d/", nil)
		fsys.write("/d/sub/deep", "")
		fsys.write("/dx", "")
		fsys.write("/d/..data", "")
		fsys.must(fsys.Chmod("/", 0o700))
		seen.expect(t, "rename ..data write")

		fsys.must(fsys.Chmod("/d", 0o700))
		fsys.write("/d/d", "")
		got := seen.take()
		require.Len(t, got, 2)
		assert.Equal(t, []any{"d", true, "d", false}, []any{got[0].Name, got[0].Self, got[1].Name, got[1].Self})
	})
}

func TestWatchFollowsThePath(t *testing.T) {
	inBubble(t, func(t *testing.T, fsys tree) {
		fsys.mkdir("/a/b")
		fsys.write("/a/b/f", "")
		seen := fsys.watch("/a/b/f", nil)
		fsys.write("/a/b/tmp", "new")
		fsys.must(fsys.Rename("/a/b/tmp", "/a/b/f"))
		seen.expect(t, "rename f write")
		fsys.must(fsys.Rename("/a", "/z"))
		fsys.write("/z/b/f", "elsewhere")
		seen.expect(t, "rename f remove")
		fsys.must(fsys.Rename("/z", "/a"))
		fsys.must(fsys.Link("/a/b/f", "/other"))
		fsys.append("/other", "x")
		seen.expect(t, "rename f write", "change f write")
		fsys.must(fsys.Remove("/a/b/f"))
		fsys.must(fsys.RemoveAll("/a"))
		seen.expect(t, "rename f remove")
	})
}

func TestMissingPath(t *testing.T) {
	inBubble(t, func(t *testing.T, fsys tree) {
		fsys.write("/a", "in the way")
		for name, want := range map[string]error{"/no": fs.ErrNotExist, "": fs.ErrNotExist, "/a/b": syscall.ENOTDIR, "\x00": syscall.EINVAL} {
			_, err := watch.Watch(t.Context(), fsys.FS, name, nil, nil)
			require.ErrorIs(t, err, want, name)
		}

		seen := fsys.watch("/a/b/c", waiting)
		fsys.must(fsys.Remove("/a"))
		fsys.mkdir("/a/b")
		fsys.must(fsys.RemoveAll("/a"))
		fsys.mkdir("/a")
		fsys.mkdir("/a/b")
		seen.expect(t)
		fsys.mkdir("/a/b/c/d")
		seen.expect(t, "rename c mkdir", "rename d mkdir")
	})
}

func TestWatchGoesWhereItsSymlinksLead(t *testing.T) {
	inBubble(t, func(t *testing.T, fsys tree) {
		fsys.mkdir("/v1/logs")
		fsys.mkdir("/v2/logs")
		fsys.write("/v2/logs/old", "")
		fsys.point("/stable", "v1")
		fsys.point("/current", "/stable")
		seen := fsys.watch("/current/logs", recursive)
		fsys.write("/current/logs/f", "")
		got := seen.take()
		require.Len(t, got, 1)
		assert.Equal(t, "/v1/logs/f", got[0].Path)

		fsys.append("/v1/logs/f", "last words")
		fsys.point("/stable", "v2")
		seen.expect(t, "change f write", "rename logs remove", "rename logs mkdir", "rename old write")
		fsys.write("/v1/logs/unwatched", "")
		fsys.write("/v2/logs/g", "")
		seen.expect(t, "rename g write")

		fsys.point("/stable", "current")
		seen.expect(t, "rename logs remove")
		fsys.point("/stable", "v3")
		seen.expect(t)
		fsys.mkdir("/v3/logs")
		seen.expect(t, "rename logs mkdir")
	})
}

func TestWatchedFileBecomesASymlink(t *testing.T) {
	inBubble(t, func(t *testing.T, fsys tree) {
		fsys.write("/config", "")
		fsys.write("/real", "")
		seen := fsys.watch("/config", nil)
		fsys.point("/config", "real")
		seen.expect(t, "rename config symlink", "rename config remove", "rename config write")
		fsys.write("/real", "x")
		seen.expect(t, "change config write")
	})
}

func TestGuardedView(t *testing.T) {
	inBubble(t, func(t *testing.T, fsys tree) {
		fsys.mkdir("/open/secret")
		fsys.mkdir("/open/pub")
		fsys.point("/open/link", "pub")
		view := tree{fsys.WithGuard(func(_ memvfs.Access, name string) error {
			if !memvfs.Within(name, "/open") || memvfs.Within(name, "/open/secret") {
				return syscall.EACCES
			}
			return nil
		}), t}
		for _, name := range []string{"/open/secret", "/open/secret/missing"} {
			_, err := watch.Watch(t.Context(), view.FS, name, waiting, nil)
			require.ErrorIs(t, err, os.ErrPermission)
		}

		all, linked := view.watch("/open", recursive), view.watch("/open/link", recursive)
		fsys.point("/open/link", "secret")
		linked.expect(t, "rename link remove")
		all.expect(t, "rename link symlink")
		fsys.write("/open/secret/key", "")
		fsys.must(fsys.Rename("/open/secret/key", "/open/key"))
		linked.expect(t)
		got := all.take()
		require.Len(t, got, 1)
		assert.Equal(t, []string{"key", ""}, []string{got[0].Name, got[0].From})

		fsys.point("/open/link", "pub")
		linked.expect(t, "rename link mkdir")
	})
}

func TestExclude(t *testing.T) {
	inBubble(t, func(t *testing.T, fsys tree) {
		seen := fsys.watch("/w", &watch.Options{Recursive: true, Wait: true, Exclude: []string{"node_modules", "*.tmp", "/out/", "w"}})
		fsys.mkdir("/w/a/node_modules/x")
		fsys.mkdir("/w/out/x")
		fsys.mkdir("/w/a/out")
		fsys.write("/w/a/f.tmp", "")
		fsys.must(fsys.Rename("/w/a/f.tmp", "/w/a/f"))
		fsys.must(fsys.RemoveAll("/w/out"))
		seen.expect(t, "rename w mkdir", "rename a mkdir", "rename a/out mkdir", "rename a/f write")

		_, err := watch.Watch(t.Context(), fsys.FS, "/", &watch.Options{Exclude: []string{"[a"}}, nil)
		require.ErrorIs(t, err, path.ErrBadPattern)
	})
}

func TestExistingListsAndThenReports(t *testing.T) {
	inBubble(t, func(t *testing.T, fsys tree) {
		fsys.mkdir("/d/sub")
		fsys.write("/d/sub/f", "")
		deep := fsys.watch("/d", &watch.Options{Existing: true, Recursive: true})
		shallow := fsys.watch("/d", &watch.Options{Existing: true})
		missing := fsys.watch("/none", &watch.Options{Existing: true, Wait: true})
		fsys.write("/d/g", "")
		shallow.expect(t, "rename d mkdir", "rename sub mkdir", "ready", "rename g write")
		missing.expect(t, "ready")
		var existing []bool
		for _, e := range deep.take() {
			existing = append(existing, e.Existing)
		}
		assert.Equal(t, []bool{true, true, true, false, false}, existing)
	})
}
