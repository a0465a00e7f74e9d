package gitguard

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vfsmirror/vfsmirror/memvfs"
)

// A Guard knows what git runs in one directory of the host. It reads each thing once, so it is
// good for one export, or one pass of a sync, on one goroutine. Paths are relative to the directory,
// with slashes.
type Guard struct {
	top   string
	dirs  map[string]dirKind // those that were looked at
	files map[string]bool    // folded paths of files that git runs or includes, and of the symlinks on the way
	hooks map[string]bool    // folded paths of directories of hooks
	above map[string]bool    // folded paths of the directories above both

	configs  map[string][]setting // by host path
	followed map[[2]string]bool   // each configuration and checkout that were looked at together
}

type dirKind uint8

const (
	missing dirKind = iota
	plainDir
	hasHead // a few more entries would make it a repository
	repository
)

// NewGuard reads the repositories that dir lies in, and the user's own settings. Dir is absolute
// and free of symlinks.
func NewGuard(dir string) *Guard {
	g := &Guard{
		top: dir, dirs: make(map[string]dirKind), files: make(map[string]bool), hooks: make(map[string]bool),
		above: make(map[string]bool), configs: make(map[string][]setting), followed: make(map[[2]string]bool),
	}
	g.Expect(".")
	g.Visit(".")
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		g.readCheckout(filepath.Dir(dir))
	}
	return g
}

// Expect says that a directory may become a checkout, where the user's own settings then apply.
func (g *Guard) Expect(dir string) { g.readUserConfig(g.onHost(dir)) }

// Visit reads the repository that a directory has or is. The guard does so by itself for those
// above a path that it is asked about.
func (g *Guard) Visit(dir string) { g.kindOf(dir) }

// Moved says that a directory was renamed.
func (g *Guard) Moved() { clear(g.dirs) }

func (g *Guard) kindOf(dir string) dirKind {
	kind, known := g.dirs[dir]
	if !known {
		kind = g.inspect(dir)
		g.dirs[dir] = kind
	}
	return kind
}

func (g *Guard) inspect(dir string) dirKind {
	if dir != "." && g.kindOf(path.Dir(dir)) == missing {
		return missing
	}
	hostPath := g.onHost(dir)
	if info, err := os.Lstat(hostPath); err != nil || !info.IsDir() {
		return missing
	}
	g.readCheckout(hostPath)
	has := func(name string) bool {
		_, err := os.Lstat(filepath.Join(hostPath, name))
		return err == nil
	}
	switch {
	case !has("HEAD") || !isHeadOnHost(filepath.Join(hostPath, "HEAD")):
		return plainDir
	case has("commondir") || has("objects") && has("refs"):
		g.readRepository(hostPath, hostPath)
		return repository
	}
	return hasHead
}

func (g *Guard) onHost(name string) string { return filepath.Join(g.top, filepath.FromSlash(name)) }

// completing are the names that make a repository of a directory that has a HEAD, or are run there.
var completing = []string{"objects", "refs", "commondir", "config", "config.worktree", "hooks"}

const (
	whyRun        = "a path that the host's Git runs or includes"
	whyRepository = "a part of a Git repository"
)

// CheckWrite says why the host must not get n at a path, or returns "" if it may.
func (g *Guard) CheckWrite(name string, n *memvfs.Inode) string {
	why := g.CheckReplace(name, n)
	if why == "" && Fold(path.Base(name)) == "head" && isHead(n) {
		return "a HEAD, which can make a Git repository of its directory"
	}
	return why
}

// CheckReplace is CheckWrite for a listing that was disarmed, and so may bring repositories.
func (g *Guard) CheckReplace(name string, n *memvfs.Inode) string {
	if name == "." {
		return ""
	}
	if g.inRepository(name) {
		return whyRepository
	}
	folded := foldPath(name)
	if g.runs(folded) || g.above[folded] && n.Mode.Type() == fs.ModeSymlink {
		return whyRun
	}
	return ""
}

// CheckRemove says why the host must keep the entry at a path, or returns "" if it need not.
func (g *Guard) CheckRemove(name string) string {
	g.inRepository(name) // for what it reads on the way
	if g.runs(foldPath(name)) {
		return whyRun
	}
	return ""
}

// MayRename reports whether an entry can move with all beneath it, unchecked.
func (g *Guard) MayRename(from, to string) bool {
	for _, name := range []string{from, to} {
		folded := foldPath(name)
		if g.inRepository(name) || g.runs(folded) || g.above[folded] || path.Base(folded) == "head" {
			return false
		}
	}
	return true
}

// inRepository reports whether a path lies in a repository, or would help to make one.
func (g *Guard) inRepository(name string) (inside bool) {
	for ; name != "."; name = path.Dir(name) {
		switch g.kindOf(path.Dir(name)) {
		case repository:
			inside = true
		case hasHead:
			inside = inside || slices.Contains(completing, Fold(path.Base(name)))
		case missing, plainDir:
		}
	}
	return inside
}

func (g *Guard) runs(folded string) bool {
	if g.files[folded] {
		return true
	}
	for ; folded != "." && len(g.hooks) > 0; folded = path.Dir(folded) {
		if g.hooks[folded] {
			return true
		}
	}
	return false
}

func foldPath(name string) string {
	if isASCII(name) && !strings.ContainsAny(name, ":~ ") && !strings.Contains(name, "./") && !strings.HasSuffix(name, ".") {
		return strings.ToLower(name)
	}
	names := strings.Split(name, "/")
	for i := range names {
		names[i] = Fold(names[i])
		if names[i] == "" {
			names[i] = "\ufffd"
		}
	}
	return strings.Join(names, "/")
}

// headBytes is how much of a HEAD git reads to tell a repository.
const headBytes = 255

// isHeadText reports whether text starts with a reference or a hash.
func isHeadText(text string) bool {
	const hashDigits = 40
	if ref, ok := strings.CutPrefix(text, "ref:"); ok {
		return strings.HasPrefix(strings.TrimLeft(ref, " \t\n\v\f\r"), "refs/")
	}
	return len(text)-len(strings.TrimLeft(text, "0123456789abcdefABCDEF")) >= hashDigits
}

func isHead(n *memvfs.Inode) bool {
	if !n.Mode.IsRegular() {
		return strings.HasPrefix(n.Target, "refs/")
	}
	text, err := n.Content.Resize(min(n.Size(), headBytes)).Bytes()
	return err != nil || isHeadText(string(text))
}

func isHeadOnHost(hostPath string) bool {
	target, err := os.Readlink(hostPath)
	if err == nil {
		return strings.HasPrefix(filepath.ToSlash(target), "refs/")
	}
	return isHeadText(readStart(hostPath, headBytes))
}
