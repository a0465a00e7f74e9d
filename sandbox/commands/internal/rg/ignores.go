package rg

import (
	"path"
	"slices"
	"strings"

	"github.com/vfsmirror/vfsmirror/internal/transfer/ignore"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
	"github.com/vfsmirror/vfsmirror/sandbox/internal/posixre"
)

// An ignoreFile is a kind of file with ignore rules, which any directory may have.
type ignoreFile struct {
	name       string
	fromGit    bool
	disabledBy []string
}

// ignoreFiles has the strongest first.
var ignoreFiles = [...]ignoreFile{
	{".rgignore", false, []string{"no-ignore-dot"}},
	{".ignore", false, []string{"no-ignore-dot"}},
	{".gitignore", true, []string{"no-ignore-vcs"}},
	{".git/info/exclude", true, []string{"no-ignore-vcs", "no-ignore-exclude"}},
}

// A scope is the rules that hold inside a directory. They speak of absolute paths, less the first slash.
type scope struct {
	rules  [len(ignoreFiles)]ignore.Rules
	inRepo bool
	dir    string // as the walk came to it, through any symlinks
}

// ignores follows a walk with the rules of the directories that it is in.
type ignores struct {
	*tool.Call
	off     bool
	anyRepo bool    // git's rules hold outside a repository too
	scopes  []scope // by the depth of the directory
	// These speak of names as the user sees them.
	global, given ignore.Rules
}

func newIgnores(c *tool.Call) (*ignores, error) {
	ig := &ignores{Call: c, anyRepo: c.Has("no-require-git")}
	ig.off = c.Last("ignore", "no-ignore").Name == "no-ignore" || c.Has("u")
	if !ig.off && !c.Has("no-ignore-vcs", "no-ignore-global") {
		config := c.Getenv("XDG_CONFIG_HOME")
		if config == "" {
			config = c.Getenv("HOME") + "/.config"
		}
		ig.global = ig.withFile(nil, ".", config+"/git/ignore")
	}
	for _, name := range c.Values("ignore-file") {
		text, err := c.ReadAll(name, posixre.MaxPatternBytes)
		if err != nil {
			return nil, err
		}
		ig.given = ig.given.WithFile(".", text)
	}
	return ig, nil
}

// withFile adds the rules of a file, if there is one that may be read.
func (ig *ignores) withFile(rules ignore.Rules, dir, name string) ignore.Rules {
	if n, err := ig.Stat(name, true); err != nil || !n.Mode.IsRegular() {
		return rules
	}
	text, err := ig.ReadAll(name, posixre.MaxPatternBytes)
	ig.Report(err)
	return rules.WithFile(dir, text)
}

// enter takes up the rules of a directory that has been listed.
func (ig *ignores) enter(dir *tool.Node, entries []memvfs.Entry) {
	if ig.off {
		ig.scopes = append(ig.scopes[:dir.Depth], scope{dir: "/"})
		return
	}
	var s scope
	reached := dir.Path
	switch {
	case dir.Depth > 0:
		s = ig.scopes[dir.Depth-1]
		reached = tool.Join(s.dir, path.Base(dir.Name))
	case !ig.Has("no-ignore-parent"):
		s = ig.above(dir.Path)
	default:
		s.inRepo = ig.above(dir.Path).inRepo
	}
	s = ig.inside(s, reached, func(name string) bool {
		_, found := slices.BinarySearchFunc(entries, name, func(e memvfs.Entry, name string) int {
			return strings.Compare(path.Base(e.Path), name)
		})
		return found
	})
	ig.scopes = append(ig.scopes[:dir.Depth], s)
}

// above returns the scope of a directory's parent.
func (ig *ignores) above(dir string) scope {
	if dir == "/" {
		return scope{}
	}
	parent := path.Dir(dir)
	return ig.inside(ig.above(parent), parent, func(name string) bool { return ig.Exists(tool.Join(parent, name)) })
}

// inside returns the scope of a directory, given that of its parent.
func (ig *ignores) inside(s scope, dir string, has func(name string) bool) scope {
	isRepo := has(".git")
	s.dir, s.inRepo = dir, s.inRepo || isRepo
	for i, file := range ignoreFiles {
		if file.fromGit && isRepo && !ig.anyRepo {
			s.rules[i] = nil
		}
		first, _, _ := strings.Cut(file.name, "/")
		if has(first) && !ig.Has(file.disabledBy...) {
			s.rules[i] = ig.withFile(s.rules[i], path.Clean("./"+dir), tool.Join(dir, file.name))
		}
	}
	return s
}

// decide reports whether the rules leave an entry out, or expressly keep it.
func (ig *ignores) decide(n *tool.Node, name string) (ignored, excepted bool) {
	s, isDir := &ig.scopes[n.Depth-1], n.Mode.IsDir()
	reached := tool.Join(s.dir, path.Base(name))
	useGit := s.inRepo || ig.anyRepo
	for i := range s.rules {
		if ignoreFiles[i].fromGit && !useGit {
			continue
		}
		if ignored, decided := s.rules[i].Decide(reached[1:], isDir); decided {
			return ignored, !ignored
		}
	}
	ignored, decided := ig.global.Decide(name, isDir)
	if !decided || !useGit {
		ignored, decided = ig.given.Decide(name, isDir)
	}
	return ignored, decided && !ignored
}
