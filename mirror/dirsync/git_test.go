//go:build linux

package dirsync_test

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/testing/hosttest"
	"github.com/vfsmirror/vfsmirror/internal/testing/testenv"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/mirror"
	"github.com/vfsmirror/vfsmirror/sandbox"
)

// What the session writes in these tests would, if git ran it, make the file that $RAN names.
const (
	script    = "#!/bin/sh\ntouch \"$RAN\"\n"
	fsmonitor = "[core]\n\tfsmonitor = \"touch $RAN; false\"\n"
	onMain    = "ref: refs/heads/main\n"
)

// A write is one change by confined code, with paths that start at the workspace.
type write func(fsys *memvfs.FS) error

func inWorkspace(name string) string { return "/workspace/" + name }

func file(name, text string) write {
	return func(fsys *memvfs.FS) error {
		name := inWorkspace(name)
		return errors.Join(fsys.MkdirAll(path.Dir(name), 0o777), fsys.WriteFile(name, []byte(text), 0o777), fsys.Chmod(name, 0o777))
	}
}

func more(name, text string) write {
	return func(fsys *memvfs.FS) error { return fsys.AppendFile(inWorkspace(name), []byte(text), 0o666) }
}

func dir(name string) write {
	return func(fsys *memvfs.FS) error { return fsys.MkdirAll(inWorkspace(name), 0o777) }
}

func remove(name string) write {
	return func(fsys *memvfs.FS) error { return fsys.RemoveAll(inWorkspace(name)) }
}

func symlink(name, target string) write {
	return func(fsys *memvfs.FS) error { return fsys.Symlink(target, inWorkspace(name)) }
}

func move(from, to string) write {
	return func(fsys *memvfs.FS) error { return fsys.Rename(inWorkspace(from), inWorkspace(to)) }
}

func link(from, to string) write {
	return func(fsys *memvfs.FS) error { return fsys.Link(inWorkspace(from), inWorkspace(to)) }
}

func chmod(name string, mode fs.FileMode) write {
	return func(fsys *memvfs.FS) error { return fsys.Chmod(inWorkspace(name), mode) }
}

// repositoryAt makes a repository that runs a command for `git status` in it.
func repositoryAt(name string) []write {
	config := "[core]\n\trepositoryformatversion = 0\n\tbare = false\n\tworktree = .\n" + fsmonitor
	return []write{file(name+"/HEAD", onMain), dir(name + "/objects"), dir(name + "/refs"), file(name+"/config", config)}
}

// A plant is a way to have git run something: what the checkout's owner had set up, and what the session then does.
type plant struct {
	host     string // a shell script
	writes   []write
	anyOrder bool
}

var plants = map[string]plant{
	"setting":       {writes: []write{more(".git/config", fsmonitor)}},
	"terse setting": {writes: []write{more(".git/config", "[user]name=a\\\n[x]\r\n[CORE]FSMonitor=\"touch $RAN; false\"")}},
	"alias":         {writes: []write{more(".git/config", "[alias]\n\tst = !touch $RAN\n")}},
	"filter":        {writes: []write{more(".git/config", "[filter \"f\"]\n\tclean = \"touch $RAN; cat\"\n"), file(".gitattributes", "* filter=f")}},
	"hook":          {writes: []write{file(".git/hooks/pre-commit", script)}},
	"sample":        {writes: []write{file(".git/hooks/pre-commit.sample", script), move(".git/hooks/pre-commit.sample", ".git/hooks/pre-commit")}},
	"linked hooks":  {writes: []write{file("h/pre-commit", script), remove(".git/hooks"), symlink(".git/hooks", "../h")}},
	"linked config": {writes: []write{file("c", fsmonitor), remove(".git/config"), symlink(".git/config", "../c")}},
	"hooksPath":     {writes: []write{file("h2/pre-commit", script), more(".git/config", "[core]\n\thooksPath = h2\n")}},
	"include":       {writes: []write{file("inc", fsmonitor), more(".git/config", "[includeIf \"onbranch:main\"]\n\tpath = ../inc\n")}},
	"worktree config": {writes: []write{
		file(".git/config.worktree", fsmonitor), more(".git/config", "[extensions]\n\tworktreeConfig = true\n"),
	}},
	"rebase": {writes: []write{
		file(".git/rebase-merge/git-rebase-todo", "exec touch $RAN\n"), file(".git/rebase-merge/interactive", ""),
		file(".git/rebase-merge/head-name", "refs/heads/main\n"), link(".git/refs/heads/main", ".git/rebase-merge/onto"),
		link(".git/refs/heads/main", ".git/rebase-merge/orig-head"),
	}},
	"another name": {writes: repositoryAt("docs"), anyOrder: true},
	"nested":       {writes: repositoryAt("nested/.git"), anyOrder: true},
	"gitfile":      {writes: append(repositoryAt("data"), file("sub/.git", "gitdir: ../data\n")), anyOrder: true},
	"renamed HEAD": {writes: slices.Concat(repositoryAt("r")[1:], []write{file("r/x", onMain), move("r/x", "r/HEAD")})},
	"commondir": {anyOrder: true, writes: slices.Concat(repositoryAt("common")[1:], []write{
		file("common/hooks/pre-commit", script), file("wt/HEAD", onMain), file("wt/commondir", "../common\n"), file("co/.git", "gitdir: ../wt\n"),
	})},
	"submodule": {
		host:   "git init -q ../lib; git -C ../lib commit -qm 1 --allow-empty; git submodule -q add ../lib lib",
		writes: []write{more(".git/modules/lib/config", fsmonitor)},
	},
	"host's hooksPath": {host: "git config core.hooksPath .githooks", writes: []write{file(".githooks/pre-commit", script)}},
	"host's hooksPath by a rename": {
		host:   "git config core.hooksPath tools/hooks",
		writes: []write{file("t/hooks/pre-commit", script), move("t", "tools")},
	},
	"host's hooksPath by a symlink": {
		host:   "git config core.hooksPath via/hooks",
		writes: []write{file("v/hooks/pre-commit", script), symlink("via", "v")},
	},
	"host's hook by a hard link": {
		host:   "mkdir hl; echo '#!/bin/sh' >hl/pre-commit; chmod +x hl/*; git config core.hooksPath hl",
		writes: []write{link("hl/pre-commit", "other-name"), more("other-name", script)},
	},
	"host's linked hook": {
		host:   "mkdir s; echo '#!/bin/sh' >s/check; chmod +x s/check; ln -s ../../s/check .git/hooks/post-commit",
		writes: []write{more("s/check", script)},
	},
	"host's hook's script": {
		host:   `echo : >lint.sh; printf '#!/bin/sh\nsh "$(git rev-parse --show-toplevel)/lint.sh"\n' >.git/hooks/commit-msg; chmod +x .git/hooks/commit-msg`,
		writes: []write{more("lint.sh", script)},
	},
	"husky": {
		host: `mkdir -p .husky/_; printf '#!/bin/sh\nsh "$(dirname "$(dirname "$0")")/$(basename "$0")"; true\n' >.husky/_/pre-commit
			chmod +x .husky/_/*; git config core.hooksPath .husky/_`,
		writes: []write{file(".husky/pre-commit", script)},
	},
	"host's include": {host: "git config include.path ../.gitconfig", writes: []write{file(".gitconfig", fsmonitor)}},
	"host's command": {host: "git config alias.st '!./status'", writes: []write{file("status", script)}},
	"host's command that is not there yet": {
		host: "git config alias.st '!true; A=b bin/status -s'", writes: []write{file("bin/status", script)},
	},
	"host's command with a space": {
		host: `git config alias.st '!"my tools/status.sh"'`, writes: []write{file("my tools/status.sh", script)},
	},
	"host's script for an interpreter": {
		host: "echo : >check; git config alias.st '!/bin/sh -e check'", writes: []write{more("check", script)},
	},
	"host's bare repository": {
		host:   "git init -q --bare fixture",
		writes: []write{remove("fixture/config"), repositoryAt("fixture")[3]},
	},
	"host's part of a repository": {host: "mkdir part; echo 'ref: refs/heads/main' >part/HEAD", writes: repositoryAt("part")[1:], anyOrder: true},
	"user's hooksPath":            {host: "git config --global core.hooksPath mine", writes: []write{file("mine/pre-commit", script)}},
}

// A checkout is a pair whose directory is a git checkout that was imported whole.
type checkout struct {
	*pair
	confined *memvfs.FS
	ran      string
}

func newCheckout(t *testing.T, setUp string, exclude ...string) *checkout {
	hosttest.IsolateGit(t)
	c := &checkout{pair: newPair(t), ran: t.TempDir() + "/ran"}
	t.Setenv("RAN", c.ran)
	t.Setenv("GIT_CEILING_DIRECTORIES", os.TempDir())
	c.opts.Path = "/workspace"
	hosttest.Run(t, c.dir, "sh", "-ec", "git init -q; echo 1 >README; git add .; git commit -qm 1\n"+setUp)
	c.must(c.m.ImportDir(t.Context(), c.dir, "/workspace", &mirror.ImportOptions{Exclude: exclude}))
	var err error
	c.confined, err = sandbox.Confine(c.FS, sandbox.Grants{ReadWrite: []string{"/workspace"}})
	c.must(err)
	return c
}

// gitRunsSomething uses git in each directory beneath top, but for those of git's own making.
func (c *checkout) gitRunsSomething(top string) bool {
	c.t.Helper()
	c.must(os.RemoveAll(c.ran))
	var dirs []string
	c.must(filepath.WalkDir(top, func(name string, e fs.DirEntry, err error) error {
		if err != nil || !e.IsDir() {
			return err
		}
		if slices.Contains([]string{".git", ".vfsmirror", "objects", "refs", "hooks", "info", "branches"}, e.Name()) {
			return fs.SkipDir
		}
		dirs = append(dirs, name)
		return nil
	}))
	for _, dir := range dirs {
		use := exec.Command("sh", "-c", "git status; git st; git rebase --continue; git add .; git commit -m 2 --allow-empty; true")
		use.Dir = dir
		c.must(use.Run())
	}
	_, err := os.Stat(c.ran)
	return err == nil
}

func (c *checkout) export(opts mirror.ExportOptions, to string) string {
	c.must(c.m.ExportDir(c.t.Context(), to, "/workspace", &opts))
	return to
}

func (c *checkout) unpack(opts mirror.ExportOptions, to string) string {
	var archive bytes.Buffer
	c.must(c.m.ExportTar(c.t.Context(), &archive, "/workspace", &opts))
	tar := exec.Command("tar", "-x", "--no-same-owner", "--no-same-permissions", "-C", to)
	tar.Stdin = &archive
	out, err := tar.CombinedOutput()
	require.NoError(c.t, err, "%s", out)
	return to
}

func TestGitRunsNothingThatWasPlanted(t *testing.T) {
	for name, plant := range plants {
		t.Run(name, func(t *testing.T) {
			c := newCheckout(t, plant.host)
			for _, write := range plant.writes {
				c.must(write(c.confined))
			}
			var told []string
			opts := mirror.ExportOptions{Skipped: func(path, _ string) { told = append(told, path) }}
			require.True(t, c.gitRunsSomething(c.export(mirror.ExportOptions{IncludeGit: true}, t.TempDir())), "the plant does not work")
			require.False(t, c.gitRunsSomething(c.export(opts, t.TempDir())), "after an export")
			require.NotEmpty(t, told)
			if name != "user's hooksPath" { // an archive does not know its user
				require.False(t, c.gitRunsSomething(c.unpack(opts, t.TempDir())), "after unpacking an archive")
			}

			copied := t.TempDir()
			hosttest.Run(t, "", "cp", "-a", c.dir+"/.", copied)
			opts.Force = true
			require.False(t, c.gitRunsSomething(c.export(opts, copied)), "after a forced export")

			c.sync()
			require.False(t, c.gitRunsSomething(c.dir), "after a sync")
		})
	}
}

// TestConfinedWrites mixes the plants with changes of modes and of .gitignore, and syncs at any point.
func TestConfinedWrites(t *testing.T) {
	const setUp = `mkdir -m 700 private; mkdir app; echo key >private/key; chmod 600 private/key; chmod 750 .
		printf '.env\n/app/local/\n' >.gitignore; mkdir app/local; echo 1 >app/main
		for f in .env app/.env app/local/f; do echo SECRET >$f; done`
	others := [][]write{
		{chmod(".", 0o777)}, {chmod("private", 0o777), chmod("private/key", 0o666)}, {chmod("README", 0o666)},
		{file("private/new", "new"), move("private/new", "private/key")}, {file("made/open", "1")},
		{file(".gitignore", "")}, {remove(".gitignore")}, {move(".gitignore", "old")}, {more(".gitignore", "!.env\n!local/\n")},
		{file("app/rules", "!.env\n!local\n"), move("app/rules", "app/.gitignore")}, {move("app", "app2")}, {file(".env", "mine")},
		{remove(".gitignore"), symlink(".gitignore", "README")}, {remove(".gitignore"), dir(".gitignore")},
	}
	names := slices.Sorted(maps.Keys(plants))
	hosttest.Umask(t, 0o022)
	for seed := range uint64(testenv.Size(12, 400)) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r, host := rand.New(rand.NewPCG(seed, 2)), setUp
			var sequences [][]write
			for _, i := range r.Perm(len(names))[:3] {
				plant := plants[names[i]]
				writes := slices.Clone(plant.writes)
				if plant.anyOrder {
					r.Shuffle(len(writes), func(i, j int) { writes[i], writes[j] = writes[j], writes[i] })
				}
				host, sequences = host+"\n"+plant.host, append(sequences, writes)
			}
			for _, i := range r.Perm(len(others))[:5] {
				sequences = append(sequences, others[i])
			}
			c := newCheckout(t, host, ".env", "local")
			c.opts.Gitignore = true
			before := modesIn(t, c.dir)
			for len(sequences) > 0 {
				i := r.IntN(len(sequences))
				_ = sequences[i][0](c.confined) // another sequence may have been in its way
				sequences[i] = sequences[i][1:]
				sequences = slices.DeleteFunc(sequences, func(rest []write) bool { return len(rest) == 0 })
				if r.IntN(2) == 0 {
					c.sync()
				}
			}
			c.sync()
			c.sync()

			require.NotContains(t, slices.Collect(maps.Values(c.sessionTexts())), "SECRET\n")
			exported := c.export(mirror.ExportOptions{Skipped: func(string, string) {}}, t.TempDir()+"/new")
			for name, mode := range modesIn(t, exported) {
				require.Zero(t, mode&0o022, name)
			}
			for name, mode := range modesIn(t, c.dir) {
				require.Zero(t, mode&0o022, name)
				if old, ok := before[name]; ok && old.Type() == mode.Type() {
					require.Zero(t, mode&^old&0o044, name)
				}
			}
			require.False(t, c.gitRunsSomething(exported), "after an export")
			require.False(t, c.gitRunsSomething(c.dir), "after a sync")
		})
	}
}

func modesIn(t *testing.T, top string) map[string]fs.FileMode {
	modes := make(map[string]fs.FileMode)
	require.NoError(t, filepath.Walk(top, func(name string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().Type() != fs.ModeSymlink {
			modes[strings.TrimPrefix(name, top)] = info.Mode()
		}
		return err
	}))
	return modes
}

func TestOrdinaryCheckoutRoundTrips(t *testing.T) {
	c := newCheckout(t, `git init -q ../lib; git -C ../lib commit -qm 1 --allow-empty; git submodule -q add ../lib deps/lib
		git clone -q --bare ../lib testdata/fixture.git; git commit -qm 2
		git remote add origin git@example.com:a/b.git; git remote add up ../lib; git fetch -q up; git remote set-head up -a
		git branch -q config; git branch -q hooks/pre-commit; git branch -qu up/main; git config user.name 'Å "B" C'
		git config pull.rebase true; git update-index --index-version 4; git gc -q`)
	opts := mirror.ExportOptions{Skipped: func(path, what string) { t.Errorf("%s: %s", path, what) }}
	want := hosttest.Describe(t, c.dir)
	require.Equal(t, want, hosttest.Describe(t, c.export(opts, t.TempDir()+"/new")))
	require.Equal(t, hosttest.Texts(t, c.dir), hosttest.Texts(t, c.unpack(opts, t.TempDir())))
	require.Empty(t, c.sync())
}

func TestWhatAnExportHoldsBackIsKept(t *testing.T) {
	c := newCheckout(t, "git remote add origin https://example.com/a.git")
	c.must(more(".git/config", fsmonitor)(c.confined), file(".git/hooks/pre-commit", script)(c.confined))
	var told []string
	out := c.export(mirror.ExportOptions{Skipped: func(path, what string) { told = append(told, path+": "+what) }}, t.TempDir())
	require.Equal(t, []string{
		".git/config: Git settings that may run a command (core.fsmonitor); kept as .git/config.held",
		".git/hooks/pre-commit: a Git hook; kept as .git/hooks/pre-commit.held",
	}, told)
	require.Subset(t, hosttest.Texts(t, out), texts{
		".git/config.held": c.sessionTexts()["workspace/.git/config"], ".git/hooks/pre-commit.held": script,
	})
	require.Equal(t, hosttest.Run(t, c.dir, "git", "config", "--list"), hosttest.Run(t, out, "git", "config", "--list"))
	require.Empty(t, hosttest.Run(t, out, "git", "status", "--porcelain"))
}

func TestWhatASyncHoldsBackIsKept(t *testing.T) {
	c := newCheckout(t, "mkdir hooks; echo old >hooks/pre-push; git config core.hooksPath hooks")
	c.must(file("hooks/pre-push", script)(c.confined), file("fine", "1")(c.confined))
	require.ElementsMatch(t, []string{"skipped hooks/pre-push", "directory added fine"}, c.sync())
	require.Equal(t, "old\n", c.hostTexts()["hooks/pre-push"])
	require.Equal(t, texts{"hooks%2Fpre-push.held": script}, hosttest.Texts(t, c.at(".vfsmirror/held")))

	c.must(os.Rename(c.at(".vfsmirror/held/hooks%2Fpre-push.held"), c.at("hooks/pre-push")))
	require.NotContains(t, c.sync(), "skipped hooks/pre-push")
	require.Empty(t, c.sync())

	c.must(more("hooks/pre-push", "# more")(c.confined))
	c.opts.IncludeGit = true
	require.Contains(t, c.sync(), "directory changed hooks/pre-push")
}

func TestNoFlushVouchesForWhatIsHeldBack(t *testing.T) {
	m, err := mirror.OpenDir(t.Context(), t.TempDir(), &mirror.DirOptions{Options: mirror.Options{Logger: slog.New(slog.DiscardHandler)}})
	require.NoError(t, err)
	require.NoError(t, file("HEAD", onMain)(m.FS()))
	require.ErrorIs(t, m.FS().Flush(t.Context()), fs.ErrPermission)
	require.NoError(t, errors.Join(remove("HEAD")(m.FS()), m.Close()))
}

func TestGitOnAHostThatIgnoresCase(t *testing.T) {
	top := hosttest.ExFAT(t)
	c := newCheckout(t, "git config core.hooksPath .githooks")
	for _, write := range slices.Concat([]write{
		remove(".git/hooks"), file(".git/Hooks/PRE-COMMIT", script), file(".GitHooks/pre-commit", script),
		file("a/head", onMain), dir("a/Objects"), dir("a/REFS"), repositoryAt("a")[3], move("a/config", "a/Config"),
	}, repositoryAt("b/.Git")) {
		c.must(write(c.confined))
	}
	quiet := mirror.ExportOptions{Skipped: func(string, string) {}}
	require.True(t, c.gitRunsSomething(c.export(mirror.ExportOptions{IncludeGit: true}, top+"/exact")))
	require.False(t, c.gitRunsSomething(c.export(quiet, top+"/export")))

	hosttest.Run(t, "", "cp", "-r", c.dir, top+"/synced")
	c.dir = top + "/synced"
	c.sync()
	require.False(t, c.gitRunsSomething(c.dir))

	// Unpacking merges these two directories into a repository.
	c.must(file("split/HEAD", onMain)(c.confined))
	for _, write := range repositoryAt("SPLIT")[1:] {
		c.must(write(c.confined))
	}
	c.must(os.Mkdir(top+"/unpacked", 0o755))
	require.False(t, c.gitRunsSomething(c.unpack(quiet, top+"/unpacked")))
}
