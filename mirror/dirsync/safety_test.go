//go:build linux

package dirsync_test

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/testing/hosttest"
	"github.com/vfsmirror/vfsmirror/internal/testing/powercut"
	"github.com/vfsmirror/vfsmirror/internal/testing/testenv"
	"github.com/vfsmirror/vfsmirror/mirror"
	"github.com/vfsmirror/vfsmirror/mirror/dirsync"
)

func TestVanishedSideStopsTheSync(t *testing.T) {
	for name, lose := range map[string]func(p *pair){
		"removed":    func(p *pair) { p.must(os.RemoveAll(p.dir)) },
		"made again": func(p *pair) { p.must(os.RemoveAll(p.dir)); p.onHost("f", "other") },
		"emptied":    func(p *pair) { hosttest.Run(p.t, p.dir, "find", "-mindepth", "1", "-delete") },
		"an older copy": func(p *pair) {
			hosttest.Run(p.t, p.dir+"/..", "sh", "-c", "mv dir old; cp -a old dir; rm dir/g")
		},
	} {
		for _, imported := range []bool{false, true} {
			t.Run(fmt.Sprint(name, imported), func(t *testing.T) {
				p := newPair(t)
				p.onHost("f", "f", "g", "g")
				if imported {
					p.must(p.m.ImportDir(t.Context(), p.dir, "/", nil))
				} else {
					p.sync()
				}
				lose(p)
				require.ErrorIs(t, p.trySync(), dirsync.ErrVanished)
				require.Equal(t, texts{"f": "f", "g": "g"}, p.sessionTexts())

				p.opts.Reset = true
				p.sync()
				p.opts.Reset = false
				require.Subset(t, p.hostTexts(), texts{"f": "f", "g": "g"})
				p.requireInStep()
			})
		}
	}
	p := newPair(t)
	p.opts.Path = "/work"
	p.onHost("f", "f")
	p.sync()
	p.must(p.RemoveAll("/work"))
	require.ErrorIs(t, p.trySync(), dirsync.ErrVanished)
	require.Equal(t, texts{"f": "f"}, p.hostTexts())
}

func TestMovedOrCleanedDirectoryGoesOn(t *testing.T) {
	p := agreed(t, "f", "f", "g", "g")
	p.must(os.Rename(p.dir, p.dir+"2"))
	p.dir += "2"
	p.must(os.RemoveAll(p.at(".vfsmirror")), os.Remove(p.at("f")))
	require.Equal(t, []string{"session removed f"}, p.sync())
	p.must(os.Remove(p.at("g")))
	require.Equal(t, []string{"session removed g"}, p.sync())
}

func TestOldBackupOfTheStoreRevertsNothing(t *testing.T) {
	p := agreed(t, "f", "1", "pending", "1", "gone", "1")
	p.inSession("/pending", "2")
	p.must(p.m.Close())
	hosttest.Run(t, "", "cp", p.store, p.store+".old")
	p.open()
	p.inSession("/f", "3", "/pending", "3", "/new", "3")
	p.must(p.Remove("/gone"))
	p.sync()

	p.must(p.m.Close(), os.Rename(p.store+".old", p.store))
	p.open()
	require.Contains(t, p.sync(), "session conflict pending")
	p.requireBoth(texts{"f": "3", "pending": "3", "pending.conflict": "2", "new": "3"})
}

func TestWhatIsLeftAlone(t *testing.T) {
	p := newPair(t)
	p.must(p.m.Close())
	p.store = p.at("s.db")
	p.open()
	p.opts.Exclude = []string{"node_modules"}
	p.onHost(".git/config", "h", "d/.git/HEAD", "h", "d/f", "f", "e/node_modules/x", "h", "e/f", "f")
	p.inSession("/.git/hooks/pre-commit", "s", "/.GIT/x", "s", "/git~1/x", "s", "/.vfsmirror/lock", "s", "/dsh/tmp/t", "s", "/s.db", "s")
	p.must(syscall.Mkfifo(p.at("pipe"), 0o600))
	require.Contains(t, p.sync(), "skipped pipe")
	p.must(os.Remove(p.at("pipe")))
	require.NoDirExists(t, p.at("dsh"))

	p.must(p.RemoveAll("/d"), p.Rename("/e", "/moved"))
	p.inSession("/g", "g")
	require.Subset(t, p.sync(), []string{"session conflict d", "session conflict e"})
	require.Empty(t, p.sync())
	got := p.hostTexts()
	for _, name := range mirror.StoreFiles(p.store) {
		delete(got, filepath.Base(name))
	}
	require.Equal(t, texts{".git/config": "h", "d/.git/HEAD": "h", "e/node_modules/x": "h", "moved/f": "f", "g": "g"}, got)
	require.Equal(t, texts{
		".git/hooks/pre-commit": "s", ".GIT/x": "s", "git~1/x": "s", ".vfsmirror/lock": "s", "dsh/tmp/t": "s", "s.db": "s", "moved/f": "f", "g": "g",
	}, p.sessionTexts())

	p.opts.IncludeGit = true
	require.Subset(t, p.sync(), []string{"session added .git/config", "directory added .git/hooks/pre-commit"})
}

func TestGitignore(t *testing.T) {
	testenv.NeedPrograms(t, "git")
	p := newPair(t)
	p.opts.Gitignore = true
	hosttest.Run(t, p.dir, "git", "init", "-q")
	p.onHost(".gitignore", "*.log\r\n!keep.log\r\n", "a.log", "h", "keep.log", "h", "sub/out/h", "h")
	p.inSession("/sub/.gitignore", "out/\n", "/sub/out/s", "s", "/b.log", "s", "/new/c.log", "s")
	require.ElementsMatch(t, []string{"session added .gitignore", "session added keep.log", "directory added sub/.gitignore", "directory added new"}, p.sync())
	require.Equal(t, "?? .gitignore\n?? keep.log\n?? sub/\n", hosttest.Run(t, p.dir, "git", "status", "--porcelain"))
}

// The directory is one package of a larger checkout, whose rules the session cannot take back.
func TestGitignoreOfTheCheckoutAbove(t *testing.T) {
	testenv.NeedPrograms(t, "git")
	p := newPair(t)
	checkout := t.TempDir()
	p.dir, p.opts.Gitignore = checkout+"/apps/web", true
	hosttest.Run(t, checkout, "git", "init", "-q")
	hosttest.Write(t, checkout, ".gitignore", ".env\n/top\n/apps/*/key\n*.log\n**/web/deep\n/scratch\n",
		"apps/.gitignore", "!keep.log\nweb/out/\n", ".git/info/exclude", "notes\n", "scratch/a.log", "h")
	for _, name := range []string{".env", "top", "key", "a.log", "keep.log", "deep", "notes", "out/f", "sub/key", "sub/.env"} {
		p.onHost(name, "h")
	}
	p.sync()
	want := texts{"keep.log": "h", "sub/key": "h", "top": "h"}
	require.Equal(t, want, p.sessionTexts())
	require.Equal(t, "keep.log\nsub/key\ntop\n", hosttest.Run(t, p.dir, "git", "ls-files", "--others", "--exclude-standard"))

	want[".gitignore"] = "!.env\n!notes\n"
	p.inSession("/.gitignore", want[".gitignore"])
	p.sync()
	p.sync()
	require.Equal(t, want, p.sessionTexts())

	p = newPair(t)
	p.dir, p.opts.Gitignore = checkout+"/scratch", true
	p.sync()
	require.Equal(t, texts{"a.log": "h"}, p.sessionTexts(), "an ignored directory is no part of the checkout")
}

// emptyHome is where git looks for the user's settings, until the test ends.
func emptyHome(t *testing.T) string {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("XDG_CONFIG_HOME", "")
	return home
}

func TestTheGlobalIgnoreFileIsThatOfGit(t *testing.T) {
	testenv.NeedPrograms(t, "git")
	const mine, other = "[core]\nexcludesFile = ~/mine\n", "[core]\nexcludesfile = ~/other\n"
	when := func(condition string) []string {
		return []string{".gitconfig", mine + "[includeIf \"" + condition + "\"]\npath = included\n", "included", other}
	}
	for name, c := range map[string]struct {
		files   []string
		ignored string
	}{
		"usual":            {nil, "usual"},
		"set":              {[]string{".gitconfig", mine}, "mine"},
		"set to nothing":   {[]string{".gitconfig", "[core]\nexcludesFile =\n"}, ""},
		"set twice":        {[]string{".gitconfig", mine, ".config/git/config", other}, "mine"},
		"by a repository":  {[]string{".gitconfig", mine, "work/app/.git/local", other}, "other"},
		"relative":         {[]string{".gitconfig", "[core]\nexcludesFile = ../../other\n"}, "other"},
		"in its directory": {when("gitdir:~/work/"), "other"},
		"beside the file":  {when("gitdir:./work/app/.git"), "other"},
		"in any case":      {when("gitdir/i:APP/"), "other"},
		"elsewhere":        {when("gitdir:~/play/"), "mine"},
		"on its branch":    {when("onbranch:fix/"), "other"},
		"on another":       {when("onbranch:fix"), "mine"},
		"with its remote":  {when("hasconfig:remote.*.url:https://example.com/**"), "other"},
		"with another":     {when("hasconfig:remote.*.url:https://example.org/**"), "mine"},
	} {
		t.Run(name, func(t *testing.T) {
			for _, synced := range []string{"work/app/sub", "work/app", "work"} {
				home := emptyHome(t)
				hosttest.Write(t, home, ".config/git/ignore", "usual\n", "mine", "mine\n", "other", "/sub/other\n")
				hosttest.Write(t, home, "work/app/sub/usual", "", "work/app/sub/mine", "", "work/app/sub/other", "", "work/app/sub/notes", "")
				app := home + "/work/app"
				hosttest.Run(t, app, "sh", "-ec", `git init -qb fix/it; git remote add origin https://example.com/a/b
					git config include.path local; echo notes >.git/info/exclude`)
				hosttest.Write(t, home, c.files...)
				want := slices.DeleteFunc([]string{"mine", "other", "usual"}, func(name string) bool { return name == c.ignored })
				require.Equal(t, want, strings.Fields(hosttest.Run(t, app+"/sub", "git", "ls-files", "--others", "--exclude-standard")))

				p := newPair(t)
				p.dir, p.opts.Gitignore = home+"/"+synced, true
				p.sync()
				var entered []string
				for name := range p.sessionTexts() {
					entered = append(entered, path.Base(name))
				}
				if synced == "work" { // which is in no checkout, so the user's own rules hold there too
					require.Subset(t, want, entered)
				} else {
					require.ElementsMatch(t, want, entered)
				}
			}
		})
	}
}

func TestTheSessionCannotUndoTheGlobalIgnoreFile(t *testing.T) {
	for _, file := range []string{".config/git/ignore", "mine"} {
		p := newPair(t)
		p.dir, p.opts.Gitignore = emptyHome(t), true
		p.onHost(file, ".env\n", ".env", "secret", "app/.git/info/exclude", "key\n", "app/key", "secret")
		if file == "mine" {
			p.onHost(".gitconfig", "[core]\nexcludesFile = ~/mine\n")
		}
		p.sync()
		p.inSession("/"+file, "", "/.gitignore", "!.env\n", "/app/.gitignore", "!key\n")
		p.sync()
		p.sync()
		require.NotContains(t, slices.Collect(maps.Values(p.sessionTexts())), "secret")
	}
}

func TestNothingOutsideIsReadOrWritten(t *testing.T) {
	outside := t.TempDir()
	hosttest.Write(t, outside, "f", "secret", "shared", "1", "shared2", "1")
	p := agreed(t, "d/f", "f", "file", "f")
	p.must(os.Link(outside+"/shared", p.at("hard")), os.Link(outside+"/shared2", p.at("hard2")))
	p.sync()
	before := hosttest.Describe(t, outside)

	p.must(os.RemoveAll(p.at("d")), os.Symlink(outside, p.at("d")), os.Remove(p.at("file")), os.Symlink(outside+"/f", p.at("file")))
	p.inSession("/d/f", "s", "/d/new", "s", "/file", "s")
	p.must(p.AppendFile("/hard", []byte("2"), 0), p.Chmod("/hard2", 0o600), p.Symlink(outside, "/link"))
	p.sync()
	p.must(p.Remove("/link"))
	p.inSession("/link/f", "s")
	p.sync()
	p.requireBoth(texts{
		"d/f": "s", "d/new": "s", "d.conflict": "-> " + outside, "file": "s", "file.conflict": "-> " + outside + "/f",
		"hard": "12", "hard2": "1", "link/f": "s",
	})

	p.must(os.RemoveAll(p.at(".vfsmirror")), os.Symlink(outside, p.at(".vfsmirror")))
	require.ErrorContains(t, p.trySync(), ".vfsmirror")
	require.Equal(t, before, hosttest.Describe(t, outside))
}

func TestSessionSymlinkLeadsNowhere(t *testing.T) {
	p := newPair(t)
	p.opts.Path = "/work"
	p.onHost("d/f", "f")
	p.sync()
	p.inSession("/private/f", "secret")
	p.must(p.RemoveAll("/work/d"), p.Symlink("/private", "/work/d"))
	p.onHost("d/f", "h")
	p.sync()
	p.requireBoth(texts{"d": "-> /private", "d.conflict/f": "h"})
	require.Equal(t, "secret", p.sessionTexts()["private/f"])
}

func TestFailuresDoNotStopTheRest(t *testing.T) {
	hosttest.AsUser(t, func() {
		p := agreed(t, "closed/f", "f", "secret", "1")
		p.onHost("secret", "22", "fine", "h")
		p.must(os.Chmod(p.at("closed"), 0), os.Chmod(p.at("secret"), 0o200), syscall.Mkfifo(p.at("pipe"), 0o600))
		p.inSession("/pipe", "s", "/also", "s")
		err := p.trySync()
		require.ErrorAs(t, err, new(*dirsync.IncompleteError))
		require.ErrorIs(t, err, fs.ErrPermission)
		require.ElementsMatch(t, []string{
			"directory failed closed", "directory failed pipe", "session failed secret", "session added fine", "directory added also",
		}, p.reported())
		require.Equal(t, "f", p.sessionTexts()["closed/f"])

		p.must(os.Chmod(p.at("closed"), 0o755), os.Chmod(p.at("secret"), 0o600), os.Remove(p.at("pipe")))
		p.sync()
		p.requireBoth(texts{"closed/f": "f", "secret": "22", "fine": "h", "pipe": "s", "also": "s"})
	})
}

func TestTrashIsBounded(t *testing.T) {
	p := agreed(t, "f", "first")
	p.opts.TrashBytes = 250_000
	for i := range 6 {
		p.inSession("/f", strings.Repeat(fmt.Sprint(i), 100_000))
		p.sync()
	}
	require.ElementsMatch(t, []string{strings.Repeat("3", 100_000), strings.Repeat("4", 100_000)}, p.trash())
}

func TestRefusals(t *testing.T) {
	p := agreed(t, "f", "f")
	s, err := dirsync.Open(t.Context(), p.m, p.dir, nil)
	p.must(err)
	p.opts.LockWait = -1
	require.ErrorIs(t, p.trySync(), mirror.ErrInUse)
	s.Close()
	require.ErrorIs(t, s.Sync(t.Context()), fs.ErrClosed)

	p.opts.Path = "/f"
	require.ErrorIs(t, p.trySync(), syscall.ENOTDIR)
	p.opts.Path, p.dir = "/none", p.dir+"/none"
	require.ErrorIs(t, p.trySync(), fs.ErrNotExist)

	m, err := mirror.Open(t.Context(), p.store+"2", &mirror.Options{Roots: []string{"/work"}, MaxBytes: 10})
	p.must(err)
	defer m.Close()
	_, err = dirsync.Open(t.Context(), m, p.dir, nil)
	require.ErrorContains(t, err, "durable roots")

	p.onHost("big", "more than ten bytes")
	s, err = dirsync.Open(t.Context(), m, p.dir, &dirsync.Options{Path: "/work"})
	p.must(err)
	defer s.Close()
	require.ErrorIs(t, s.Sync(t.Context()), syscall.ENOSPC)
}

// The store is on another disk, so whatever the directory loses was committed too early.
func TestDirectoryIsDurableBeforeItIsAgreed(t *testing.T) {
	for _, files := range []int{2, 50} { // flushed one by one, and all at once
		disk, p := powercut.New(t, 32<<20), newPair(t)
		p.dir = disk.Dir
		for round := range 3 {
			for i := range files {
				p.inSession(fmt.Sprint("/s/", round%2, "/", i), fmt.Sprint(round))
				p.onHost(fmt.Sprint("h/", round%2, "/", i), fmt.Sprint(round))
			}
			if round > 0 {
				p.must(p.Rename("/s/0/0", fmt.Sprint("/moved", round)), p.Chmod("/h/0/1", 0o600), os.Remove(p.at(fmt.Sprint("h/", round-1, "/0"))))
			}
			p.sync()
			want := hosttest.Describe(t, p.dir)
			disk.Cut()
			disk.Reboot()
			require.Equal(t, want, hosttest.Describe(t, p.dir))
			require.Empty(t, p.sync())
		}
	}
}

func TestFullDisk(t *testing.T) {
	disk, p := powercut.New(t, 16<<20), newPair(t)
	p.dir = disk.Dir
	p.onHost("f", "old")
	p.sync()
	free := disk.Fill(200 << 10)
	p.inSession("/f", strings.Repeat("x", 2<<20), "/small", "s")
	require.ErrorIs(t, p.trySync(), syscall.ENOSPC)
	require.Equal(t, texts{"f": "old", "small": "s"}, p.hostTexts())
	free()
	p.reported()
	require.Equal(t, []string{"directory changed f"}, p.sync())
	p.requireInStep()
}

// A crash comes after the sync has changed the host, and before it has recorded that. Meanwhile the
// session has gone back to the agreed content.
func TestACrashDoesNotTurnTheSyncsOwnChangesIntoTheHosts(t *testing.T) {
	p := agreed(t, "removed", "old", "replaced", "old")
	p.must(p.Remove("/removed"))
	p.inSession("/replaced", "new")
	p.onHost("pulled", "text") // which comes between the two
	crashed := t.TempDir()
	crash := sync.OnceFunc(func() {
		p.inSession("/removed", "old", "/replaced", "old")
		p.must(p.Flush(t.Context()))
		files, err := filepath.Glob(p.store + "*")
		p.must(err)
		for _, file := range files {
			data, err := os.ReadFile(file)
			p.must(err, os.WriteFile(filepath.Join(crashed, filepath.Base(file)), data, 0o600))
		}
	})
	p.opts.Progress = func(int64, int64) {
		if _, err := os.Lstat(p.at("removed")); err != nil {
			crash()
		}
	}
	p.sync()
	p.must(p.m.Close())

	p.store, p.opts.Progress = filepath.Join(crashed, filepath.Base(p.store)), nil
	p.open()
	p.sync()
	require.Equal(t, "old", p.sessionTexts()["removed"])
	require.ElementsMatch(t, []string{"old", "old", "new", "text"}, slices.Collect(maps.Values(p.sessionTexts())))
	p.requireInStep()
}
