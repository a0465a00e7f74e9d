package gitguard

import (
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/vfsmirror/vfsmirror/memvfs"
)

// A Held is an entry that was given an inert name.
type Held struct {
	Path, KeptAs string // in the tree
	Why          string
}

// Disarm returns a listing in which git runs nothing. What is active in each repository is renamed
// to end in [HeldSuffix], and a configuration is replaced by its passive settings. A listing with
// nothing of the kind comes back the same.
func Disarm(entries []memvfs.Entry) ([]memvfs.Entry, []Held, error) {
	if !slices.ContainsFunc(entries, marksRepository) {
		return entries, nil, nil
	}
	d := disarmer{entries: slices.Clone(entries), why: make(map[int]string), replaced: make(map[int]string)}
	d.visit(d.fold(), false)
	if d.err != nil {
		return nil, nil, d.err
	}
	disarmed, held := d.rename()
	return disarmed, held, nil
}

// Checkouts lists the directories of a listing in which git would start a hook.
func Checkouts(entries []memvfs.Entry) (dirs []string) {
	for _, e := range entries[1:] {
		if marksRepository(e) {
			dirs = append(dirs, path.Dir(e.Path))
		}
	}
	return dirs
}

func marksRepository(e memvfs.Entry) bool {
	name := Fold(path.Base(e.Path))
	return name == ".git" || name == "head"
}

// A node is the entries that some host takes for one. Unpacking an archive there merges them.
type node struct {
	name     string // folded
	parent   *node
	children map[string]*node
	entries  []int
	clashes  int // how often an inert name in it was taken
}

type disarmer struct {
	entries  []memvfs.Entry
	nodes    []*node        // of each entry
	why      map[int]string // for the entries to hold back
	replaced map[int]string // the text that takes the place of some of those
	err      error          // from reading content
}

// fold makes the nodes, and returns the top.
func (d *disarmer) fold() *node {
	top := &node{entries: []int{0}}
	d.nodes = append(d.nodes, top)
	dirs := map[string]*node{d.entries[0].Path: top}
	for i := 1; i < len(d.entries); i++ {
		e := &d.entries[i]
		parent, name := dirs[path.Dir(e.Path)], Fold(path.Base(e.Path))
		if parent.children == nil {
			parent.children = make(map[string]*node)
		}
		if parent.children[name] == nil {
			parent.children[name] = &node{name: name, parent: parent}
		}
		n := parent.children[name]
		n.entries = append(n.entries, i)
		d.nodes = append(d.nodes, n)
		if e.Mode.IsDir() {
			dirs[e.Path] = n
		}
	}
	return top
}

// isRepository follows git's own test, but takes any .git, which `git init` would complete.
func (n *node) isRepository() bool {
	if n == nil {
		return false
	}
	has := func(name string) bool { return n.children[name] != nil }
	return n.name == ".git" && len(n.children) > 0 || has("head") && (has("commondir") || has("objects") && has("refs"))
}

func (d *disarmer) visit(dir *node, inRepository bool) {
	isRepository := dir.isRepository()
	inRepository = inRepository || isRepository
	for _, n := range dir.children {
		for _, i := range n.entries {
			mode := d.entries[i].Mode
			switch {
			case inRepository && mode.Type() == fs.ModeSymlink:
				d.why[i] = "a symlink in a Git repository"
			case n.name == ".git" && !mode.IsDir() && (inRepository || !d.linkedRepository(i).isRepository()):
				d.why[i] = "a link to a Git repository that is not exported"
			case isRepository:
				d.check(dir, n, i)
			}
		}
		d.visit(n, inRepository)
	}
}

// check looks at an entry directly in a repository.
func (d *disarmer) check(repository, n *node, i int) {
	isIndex := n.name == "index" || strings.HasPrefix(n.name, "sharedindex.") && !strings.HasSuffix(n.name, HeldSuffix)
	if isIndex && !indexStaysInCheckout(d.read(i)) {
		d.why[i] = "a Git index that is damaged, or names files outside its checkout"
	}
	switch n.name {
	case "config", "config.worktree":
		d.checkConfig(repository, i)
	case "hooks":
		d.checkHooks(n)
	case "commondir":
		if !d.resolve(repository, d.line(i)).isRepository() {
			d.why[i] = "a link to a Git repository that is not exported"
		}
	case "rebase-merge", "rebase-apply", "sequencer":
		d.why[i] = "an unfinished Git operation, which can hold commands"
	case "branches", "remotes":
		if len(n.children) > 0 {
			d.why[i] = "Git remotes in an old format"
		}
	}
}

func (d *disarmer) checkHooks(hooks *node) {
	for _, n := range hooks.children {
		for _, i := range n.entries {
			if !strings.HasSuffix(n.name, ".sample") && !strings.HasSuffix(n.name, HeldSuffix) {
				d.why[i] = "a Git hook"
			}
		}
	}
}

func (d *disarmer) checkConfig(repository *node, i int) {
	e := &d.entries[i]
	if !e.Mode.IsRegular() {
		return
	}
	e.Links = 1 // or git could be made to write to it under another name
	var settings []setting
	whole := false
	if e.Size() <= maxFile {
		settings, whole = parseConfig(string(d.read(i)))
	}
	var passive []setting
	var active []string
	for _, s := range settings {
		if s.passive() || s.key() == "core.worktree" && d.isCheckoutOf(repository, d.resolve(repository, s.value)) {
			passive = append(passive, s)
		} else {
			active = append(active, s.key())
		}
	}
	switch {
	case len(active) > 0:
		active = slices.Compact(slices.Sorted(slices.Values(active)))
		d.why[i] = "Git settings that may run a command (" + strings.Join(active[:min(len(active), 8)], ", ") + ")"
	case !whole:
		d.why[i] = "Git settings that cannot be read"
	default:
		return
	}
	d.replaced[i] = formatConfig(passive)
}

// isCheckoutOf reports whether dir has the repository as its .git, as a submodule does, and lies in none.
func (d *disarmer) isCheckoutOf(repository, dir *node) bool {
	for above := dir; above != nil; above = above.parent {
		if above.isRepository() {
			return false
		}
	}
	if dir == nil || dir.children[".git"] == nil {
		return false
	}
	link := dir.children[".git"]
	return link == repository || d.linkedRepository(link.entries[0]) == repository
}

// linkedRepository returns the directory that a .git file or symlink names, or nil.
func (d *disarmer) linkedRepository(i int) *node {
	target := d.entries[i].Target
	if d.entries[i].Mode.IsRegular() {
		var ok bool
		target, ok = strings.CutPrefix(d.line(i), "gitdir: ")
		if !ok {
			return nil
		}
	}
	return d.resolve(d.nodes[i].parent, target)
}

// resolve follows a relative path through directories of the listing, or returns nil.
func (d *disarmer) resolve(at *node, target string) *node {
	if target == "" || path.IsAbs(target) || strings.ContainsAny(target, "\\:\x00") {
		return nil
	}
	for name := range strings.SplitSeq(target, "/") {
		switch name {
		case "", ".":
		case "..":
			at = at.parent
		default:
			at = at.children[Fold(name)]
		}
		if at == nil || slices.ContainsFunc(at.entries, func(i int) bool { return !d.entries[i].Mode.IsDir() }) {
			return nil
		}
	}
	return at
}

// line is the text of a file that holds one path.
func (d *disarmer) line(i int) string {
	if d.entries[i].Size() > memvfs.MaxPathLen {
		return ""
	}
	return strings.TrimRight(string(d.read(i)), "\r\n")
}

func (d *disarmer) read(i int) []byte {
	data, err := d.entries[i].Content.Bytes()
	if err != nil {
		d.err = &fs.PathError{Op: "export", Path: d.entries[i].Path, Err: err}
	}
	return data
}

// rename returns the listing with its inert names.
func (d *disarmer) rename() (entries []memvfs.Entry, held []Held) {
	entries = make([]memvfs.Entry, 0, len(d.entries)+len(d.replaced))
	moved := make(map[string]string) // directories, by their paths in the tree
	for i, e := range d.entries {
		original := e.Path
		if to, ok := moved[path.Dir(original)]; ok {
			e.Path = path.Join(to, path.Base(original))
		}
		if text, ok := d.replaced[i]; ok {
			passive := e
			passive.Content = memvfs.NewContent([]byte(text))
			entries = append(entries, passive)
		}
		if why, ok := d.why[i]; ok {
			e.Path = path.Join(path.Dir(e.Path), d.nodes[i].parent.inertName(path.Base(e.Path)))
			held = append(held, Held{Path: original, KeptAs: e.Path, Why: why})
		}
		if e.Mode.IsDir() && e.Path != original {
			moved[original] = e.Path
		}
		entries = append(entries, e)
	}
	return entries, held
}

// inertName takes a free name in the directory for an entry that is held back.
func (n *node) inertName(name string) string {
	name = percentEncode(name) // as names that are not ASCII all fold alike
	name = name[:min(len(name), 200)]
	inert := name + HeldSuffix
	for n.children[Fold(inert)] != nil {
		n.clashes++
		inert = name + "." + strconv.Itoa(n.clashes+1) + HeldSuffix
	}
	n.children[Fold(inert)] = &node{}
	return inert
}
