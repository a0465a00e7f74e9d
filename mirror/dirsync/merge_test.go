//go:build linux

package dirsync_test

import (
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/content"
	"github.com/vfsmirror/vfsmirror/internal/store/writeback"
	"github.com/vfsmirror/vfsmirror/internal/testing/hosttest"
)

func TestEverythingCrossesBothWays(t *testing.T) {
	hosttest.AsUser(t, func() {
		p := newPair(t)
		p.dir, p.opts.ExactModes = hosttest.Sample(t), true
		want := hosttest.Describe(t, p.dir)
		p.must(p.Chtimes("/", time.Time{}, time.Unix(1, 0)))
		p.sync()
		require.Equal(t, want, hosttest.Describe(t, p.dir))
		p.requireInStep()

		p.dir = hosttest.TempDir(t) + "/new/dir"
		p.sync()
		require.Equal(t, want, hosttest.Describe(t, p.dir))

		p.must(p.WriteFile("/locked/deep/file", []byte("new"), 0), p.Rename("/locked/deep", "/deep"), p.Remove("/locked/same"))
		p.sync()
		p.requireInStep()
	})
}

func TestImportThenEditBothSides(t *testing.T) {
	p := newPair(t)
	p.opts.Path = "/work"
	p.onHost("edit", "1", "dir/move", "2", "dir/stay", "3", "delete", "4", "other", "5")
	before := hosttest.Describe(t, p.dir)
	p.must(p.m.ImportDir(t.Context(), p.dir, "/work", nil))
	require.NoDirExists(t, p.at(".vfsmirror"))
	require.Equal(t, before, hosttest.Describe(t, p.dir))
	p.restart()

	p.inSession("/work/edit", "session")
	p.must(p.Rename("/work/dir/move", "/work/moved"), p.Remove("/work/delete"))
	p.onHost("other", "host")
	want := []string{"directory moved moved", "directory removed delete", "directory changed edit", "session changed other"}

	p.opts.DryRun, before = true, hosttest.Describe(t, p.dir)
	session := p.sessionTexts()
	require.Equal(t, want, p.sync())
	require.Equal(t, before, hosttest.Describe(t, p.dir))
	require.Equal(t, session, p.sessionTexts())
	require.NoDirExists(t, p.at(".vfsmirror"))

	p.opts.DryRun = false
	require.Equal(t, want, p.sync())
	p.requireBoth(texts{"edit": "session", "moved": "2", "dir/stay": "3", "other": "host"})
	require.ElementsMatch(t, []string{"1", "4"}, p.trash())
}

func TestMerges(t *testing.T) {
	long := strings.Repeat("n", 255)
	for name, c := range map[string]struct {
		edit      func(p *pair)
		want      texts
		conflicts int
	}{
		"both edit":       {func(p *pair) { p.inSession("/f", "s"); p.onHost("f", "h") }, texts{"f": "s", "f.conflict": "h", "d/g": "g"}, 1},
		"both edit alike": {func(p *pair) { p.inSession("/f", "x"); p.onHost("f", "x") }, texts{"f": "x", "d/g": "g"}, 0},
		"both add a long name": {func(p *pair) { p.inSession(long, "s"); p.onHost(long, "h") },
			texts{long: "s", long[:229] + ".conflict": "h", "f": "f", "d/g": "g"}, 1},
		"a touch is no edit": {func(p *pair) { p.inSession("/f", "s"); p.onHost("f", "f") }, texts{"f": "s", "d/g": "g"}, 0},
		"the session's edit beats a delete": {func(p *pair) { p.inSession("/d/g", "s"); p.must(os.RemoveAll(p.at("d"))) },
			texts{"f": "f", "d/g": "s"}, 0},
		"the host's new file beats a delete": {func(p *pair) { p.onHost("d/e/new", "h"); p.must(p.RemoveAll("/d")) },
			texts{"f": "f", "d/e/new": "h"}, 0},
		"both delete": {func(p *pair) { p.must(p.RemoveAll("/d"), os.RemoveAll(p.at("d"))) }, texts{"f": "f"}, 0},
		"an edit follows a rename": {func(p *pair) { p.must(p.Mkdir("/n", 0o700), p.Rename("/d", "/n/e")); p.onHost("d/g", "h") },
			texts{"f": "f", "n/e/g": "h"}, 0},
		"a swap": {func(p *pair) { p.must(p.Rename("/f", "/t"), p.Rename("/d", "/f"), p.Rename("/t", "/d")) },
			texts{"d": "f", "f/g": "g"}, 0},
		"a directory moves into its successor": {func(p *pair) { p.must(p.Rename("/d", "/t"), p.Mkdir("/d", 0o755), p.Rename("/t", "/d/d")) },
			texts{"f": "f", "d/d/g": "g"}, 0},
		"a rename onto an edited file": {func(p *pair) { p.must(p.Rename("/d/g", "/f")); p.onHost("f", "h") },
			texts{"f": "g", "f.conflict": "h"}, 1},
		"kinds change on the host": {func(p *pair) {
			p.must(os.RemoveAll(p.at("d")), os.Remove(p.at("f")))
			p.onHost("d", "1", "f/x", "2")
		}, texts{"d": "1", "f/x": "2"}, 0},
		"a file replaces an edited directory": {func(p *pair) { p.must(p.RemoveAll("/d")); p.inSession("/d", "s"); p.onHost("d/g", "h") },
			texts{"f": "f", "d": "s", "d.conflict/g": "h"}, 1},
		"a directory replaces an edited file": {func(p *pair) { p.must(p.Remove("/f")); p.inSession("/f/x", "s"); p.onHost("f", "h") },
			texts{"f/x": "s", "f.conflict": "h", "d/g": "g"}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			p := agreed(t, "f", "f", "d/g", "g")
			c.edit(p)
			p.restart()
			for _, p.opts.DryRun = range []bool{true, false} {
				require.Equal(t, c.conflicts, strings.Count(strings.Join(p.sync(), "\n"), " conflict "))
			}
			if inLowerLayer && c.want["d.conflict/g"] != "" { // overlayfs cannot rename the host's version
				c.want = texts{"f": "f", "d.conflict": "s", "d/g": "h"}
			}
			p.requireBoth(c.want)
		})
	}
}

func TestFirstSyncDeletesNothing(t *testing.T) {
	p := newPair(t)
	p.inSession("/a", "1", "/d/b", "2", "/same", "3", "/differs", "s")
	p.onHost("c", "4", "d/e", "5", "same", "3", "differs", "h")
	same := p.hostInfo("same")
	p.sync()
	p.requireBoth(texts{"a": "1", "d/b": "2", "same": "3", "c": "4", "d/e": "5", "differs": "s", "differs.conflict": "h"})
	require.Equal(t, same.ModTime(), p.hostInfo("same").ModTime())
	require.Empty(t, p.trash())
}

func TestModeAndContentMerge(t *testing.T) {
	p := agreed(t, "a", "a", "b", "b")
	p.inSession("/a", "s")
	p.onHost("b", "h")
	p.must(os.Chmod(p.at("a"), 0o755), p.Chmod("/b", 0o600))
	p.sync()
	p.requireBoth(texts{"a": "s", "b": "h"})
	require.Equal(t, []fs.FileMode{0o755, 0o600}, []fs.FileMode{p.hostInfo("a").Mode(), p.hostInfo("b").Mode()})

	p.must(p.Chmod("/a", 0o750|fs.ModeSetuid|fs.ModeSetgid))
	p.sync()
	require.Equal(t, fs.FileMode(0o750), p.hostInfo("a").Mode())
	require.Empty(t, p.sync())
}

func TestEditThatKeepsSizeAndMtime(t *testing.T) {
	p := agreed(t, "f", "one")
	for _, text := range []string{"two", "six"} {
		mtime := p.hostInfo("f").ModTime()
		p.onHost("f", text)
		p.must(os.Chtimes(p.at("f"), mtime, mtime))
		time.Sleep(30 * time.Millisecond) // past the clock's tick, so that the stamp is trusted next time
		p.sync()
		p.requireBoth(texts{"f": text})
	}
	mtime := p.hostInfo("f").ModTime()
	p.inSession("/f", "ten")
	p.must(p.Chtimes("/f", mtime, mtime))
	p.sync()
	p.requireBoth(texts{"f": "ten"})
}

func TestALongFileThatGrewBetweenRunsIsAppendedTo(t *testing.T) {
	long := strings.Repeat("a line\n", 200_000)
	p := agreed(t, "log", long, "edited", long)
	log := p.hostInfo("log")
	p.must(p.AppendFile("/log", []byte("more"), 0), p.WriteFile("/edited", []byte("A"+long[1:]+"more"), 0))
	p.restart()
	p.sync()
	p.requireBoth(texts{"log": long + "more", "edited": "A" + long[1:] + "more"})
	require.True(t, os.SameFile(log, p.hostInfo("log")))
	require.Len(t, p.trash(), 1)
	require.Empty(t, p.sync())
}

func TestRenamesRename(t *testing.T) {
	p := agreed(t, "log", "0", "log.1", "1", "d/f", "f")
	log, older, dir := p.hostInfo("log"), p.hostInfo("log.1"), p.hostInfo("d")
	p.must(p.Rename("/log.1", "/log.2"), p.Rename("/log", "/log.1"), p.Rename("/d", "/a"))
	p.inSession("/log", "new", "/d/x", "x")
	p.sync()
	p.requireBoth(texts{"log": "new", "log.1": "0", "log.2": "1", "a/f": "f", "d/x": "x"})
	require.True(t, os.SameFile(log, p.hostInfo("log.1")) && os.SameFile(older, p.hostInfo("log.2")) && os.SameFile(dir, p.hostInfo("a")))
	require.Empty(t, p.trash())
}

func TestHardLinks(t *testing.T) {
	p := agreed(t, "a", "old")
	file := p.hostInfo("a")
	p.must(p.Link("/a", "/b"))
	p.sync()
	p.inSession("/b", "session")
	p.sync()
	p.requireBoth(texts{"a": "session", "b": "session"})
	require.True(t, os.SameFile(file, p.hostInfo("b")))
	require.Equal(t, []string{"old"}, p.trash())

	p.must(os.Link(p.at("a"), p.at("c")))
	p.onHost("c", "host")
	p.sync()
	p.requireBoth(texts{"a": "host", "b": "host", "c": "host"})
}

func TestGrowingHostFileStoresItsTail(t *testing.T) {
	head := strings.Repeat("0123456789", 300_000)
	p := agreed(t, "log", head)
	before, err := p.Lookup("/log")
	p.must(err)
	p.onHost("log", head+"tail")
	p.sync()
	after, err := p.Lookup("/log")
	p.must(err)
	for piece := range content.Rope(before.Content).Pieces(0, 1) {
		require.Equal(t, []content.Piece{piece}, slices.Collect(content.Rope(after.Content).Pieces(0, 1)))
	}
	require.True(t, p.sessionTexts()["log"] == head+"tail")

	p.onHost("log", "x"+head[1:]+"tail and more")
	p.sync()
	p.restart()
	p.requireInStep()
}

func TestImportsDoNotPileUp(t *testing.T) {
	p, sizes := newPair(t), map[int]bool{}
	for i := range 4 {
		source, root := t.TempDir(), []string{"/same", "/same", "/one", "/other"}[i]
		hosttest.Write(t, source, "d/f", "text")
		p.must(p.m.ImportDir(t.Context(), source, root, nil))
		notes, err := writeback.Of(p.FS).Notes(t.Context(), "")
		p.must(err)
		sizes[len(notes)] = true
		if i > 0 {
			p.must(p.RemoveAll(root))
		}
	}
	require.Equal(t, map[int]bool{4: true}, sizes)
}

func TestOneSyncCarriesWhatIsNoLongerIgnored(t *testing.T) {
	for want, edit := range map[string]func(*pair, ...string){"skipped b.log": (*pair).inSession, "session added b.log": (*pair).onHost} {
		p := agreed(t, ".gitignore", "*.log")
		p.opts.Gitignore = true
		p.inSession("a.log", "a")
		p.onHost("b.log", "b")
		edit(p, ".gitignore", "")
		require.Subset(t, p.sync(), []string{"directory added a.log", want})
	}
}
