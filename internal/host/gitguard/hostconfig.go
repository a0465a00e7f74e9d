package gitguard

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// This file finds the paths that the host's settings and hooks name. Its paths are the host's own.
// They are joined without cleaning, as ".." after a symlink leads elsewhere.

func join(dir, name string) string {
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(name, "~/") {
		return home + name[1:]
	}
	if filepath.IsAbs(name) {
		return name
	}
	return dir + string(filepath.Separator) + name
}

// readStart returns up to limit bytes of a regular file, or nothing.
func readStart(name string, limit int64) string {
	info, err := os.Stat(name)
	if err != nil || !info.Mode().IsRegular() {
		return ""
	}
	f, err := os.Open(name)
	if err != nil {
		return ""
	}
	defer f.Close()
	text, _ := io.ReadAll(io.LimitReader(f, limit)) // git gets no further either
	return string(text)
}

func readLine(name string) string { return strings.TrimRight(readStart(name, maxFile), "\r\n") }

// readCheckout reads the repository of a directory that has a .git.
func (g *Guard) readCheckout(checkout string) {
	if isCheckout(checkout) {
		g.readRepository(gitDirOf(checkout), checkout)
	}
}

// gitDirOf follows the .git file of a submodule or a linked worktree.
func gitDirOf(checkout string) string {
	gitDir := join(checkout, ".git")
	if target, ok := strings.CutPrefix(readLine(gitDir), "gitdir: "); ok {
		return join(checkout, target)
	}
	return gitDir
}

// commonDirOf returns where a repository keeps what all its worktrees share.
func commonDirOf(gitDir string) string {
	if target := readLine(join(gitDir, "commondir")); target != "" {
		return join(gitDir, target)
	}
	return gitDir
}

func (g *Guard) readRepository(gitDir, checkout string) {
	common := commonDirOf(gitDir)
	g.readUserConfig(checkout)
	g.readConfig(join(common, "config"), checkout)
	g.readConfig(join(gitDir, "config.worktree"), checkout)
	g.readHooks(join(common, "hooks"), checkout)
}

// readUserConfig reads the usual files too, since git may be run with another environment.
func (g *Guard) readUserConfig(checkout string) {
	for _, file := range append(userConfigs(), "/etc/gitconfig", "~/.gitconfig", "~/.config/git/config", inConfigHome("git/config")) {
		g.readConfig(join(checkout, file), checkout)
	}
	g.protect(g.files, join(checkout, inConfigHome("git/ignore")))
}

// readConfig follows every include, whatever its condition, since that may come to hold.
func (g *Guard) readConfig(file, checkout string) {
	dir, _ := filepath.Split(file)
	file = g.protect(g.files, file)
	if g.followed[[2]string{file, checkout}] {
		return
	}
	g.followed[[2]string{file, checkout}] = true
	if _, known := g.configs[file]; !known {
		g.configs[file], _ = parseConfig(readStart(file, maxFile)) // git refuses to work past an error
	}
	for _, s := range g.configs[file] {
		switch key := s.key(); {
		case key == "core.excludesfile" && s.value != "" && s.value != ".gitignore": // a sync keeps the history of that
			g.protect(g.files, join(checkout, s.value))
		case s.passive() || s.value == "":
		case key == "include.path" || key == "includeif.*.path":
			g.readConfig(join(dir, s.value), checkout)
		case key == "core.hookspath":
			g.readHooks(join(checkout, s.value), checkout)
		case key == "core.fsmonitor":
			g.protect(g.files, join(checkout, s.value))
			fallthrough
		default:
			g.protectScripts(s.value, checkout)
		}
	}
}

var hookNames = strings.Fields(`applypatch-msg commit-msg fsmonitor-watchman p4-changelist p4-post-changelist
	p4-pre-submit p4-prepare-changelist post-applypatch post-checkout post-commit post-index-change post-merge
	post-receive post-rewrite post-update pre-applypatch pre-auto-gc pre-commit pre-merge-commit pre-push pre-rebase
	pre-receive prepare-commit-msg proc-receive push-to-checkout reference-transaction sendemail-validate update`)

// hookManagers are programs that a hook may start, with the files from which they take their commands.
var hookManagers = map[string][]string{
	"pre-commit-config": {".pre-commit-config.yaml"},
	"lefthook": {
		"lefthook.yml", "lefthook.yaml", "lefthook.toml", "lefthook.json", "lefthook-local.yml",
		".lefthook.yml", ".lefthook.yaml", ".lefthook.toml", ".lefthook.json", ".lefthook-local.yml",
	},
}

func (g *Guard) readHooks(dir, checkout string) {
	if filepath.Base(dir) == "_" { // Husky's, whose hooks run their namesakes one level up
		g.readHooks(filepath.Dir(filepath.Clean(dir)), checkout)
	}
	if real := g.protect(g.above, dir); real == g.top || real == checkout { // not all of that is hooks
		for _, name := range hookNames {
			g.protect(g.files, join(dir, name))
		}
	} else {
		g.protect(g.hooks, dir)
	}
	entries, _ := os.ReadDir(dir) // without the directory, there are no hooks to read
	for _, entry := range entries {
		if !slices.Contains(hookNames, entry.Name()) {
			continue
		}
		hook := g.protect(g.files, join(dir, entry.Name()))
		text := readStart(hook, maxFile)
		g.protectScripts(text, checkout, filepath.Dir(hook))
		for manager, files := range hookManagers {
			if !strings.Contains(text, manager) {
				continue
			}
			for _, file := range files {
				g.protect(g.files, join(checkout, file))
			}
		}
	}
}

// maxLinks is how many symlinks Linux follows in one path.
const maxLinks = 40

// protect adds to set the place that a path leads to, which it returns. The path need not exist.
// Whatever could be changed to lead it elsewhere is protected too.
func (g *Guard) protect(set map[string]bool, name string) string {
	at, rest := splitRoot(name)
	for links := 0; len(rest) > 0; {
		next := filepath.Join(at, rest[0])
		rest = rest[1:]
		target, err := os.Readlink(next)
		if err != nil || links == maxLinks {
			if len(rest) > 0 {
				g.add(g.above, next)
			}
			at = next
			continue
		}
		links++
		g.add(g.files, next)
		var first []string
		at, first = splitRoot(join(at, target))
		rest = append(first, rest...)
	}
	g.add(set, at)
	return at
}

func splitRoot(name string) (root string, names []string) {
	volume := filepath.VolumeName(name)
	return volume + string(filepath.Separator), strings.Split(filepath.ToSlash(name[len(volume):]), "/")
}

func (g *Guard) add(set map[string]bool, name string) {
	rel, err := filepath.Rel(g.top, name)
	if err == nil && rel != "." && filepath.IsLocal(rel) {
		set[foldPath(filepath.ToSlash(rel))] = true
	}
}
