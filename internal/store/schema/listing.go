package schema

import (
	"errors"
	"strings"

	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/sink"
)

// A place is one path in one state, or in two side by side.
type place struct {
	path        string
	ino, parent [2]uint64 // 0 where a state has nothing there
}

// list walks one or two states in step, sorted and parents first. It leaves out each place that
// skip is true of, with all beneath it. Link counts are of the names that it lists.
func list(states []*state, skip func(*place) bool) ([][]memvfs.Entry, error) {
	listers := make([]lister, len(states))
	top := place{path: "/"}
	for i, t := range states {
		listers[i] = lister{state: t, seen: make(map[uint64]bool)}
		top.ino[i] = t.top
	}
	stack := []place{top}
	for len(stack) > 0 {
		at := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		var children [2][]child
		for i := range listers {
			var err error
			children[i], err = listers[i].add(at.path, at.parent[i], at.ino[i])
			if err != nil {
				return nil, err
			}
		}
		stack = pushChildren(stack, &at, children, skip)
	}
	listings := make([][]memvfs.Entry, len(states))
	for i := range listers {
		listings[i] = countLinks(listers[i].entries)
	}
	return listings, nil
}

// pushChildren pairs two directories' entries by name, and adds them last first.
func pushChildren(stack []place, dir *place, children [2][]child, skip func(*place) bool) []place {
	prefix := strings.TrimSuffix(dir.path, "/") + "/"
	for len(children[0])+len(children[1]) > 0 {
		var name string
		for _, rest := range children {
			if len(rest) > 0 {
				name = max(name, rest[len(rest)-1].name)
			}
		}
		p := place{path: prefix + name, parent: dir.ino}
		for i, rest := range children {
			if last := len(rest) - 1; last >= 0 && rest[last].name == name {
				p.ino[i], children[i] = rest[last].ino, rest[:last]
			}
		}
		if skip == nil || !skip(&p) {
			stack = append(stack, p)
		}
	}
	return stack
}

// A lister collects the entries of one state.
type lister struct {
	*state
	entries []memvfs.Entry
	seen    map[uint64]bool // the directories
}

// add lists an inode under a path, and returns its children.
func (l *lister) add(path string, parent, ino uint64) ([]child, error) {
	if ino == 0 {
		return nil, nil
	}
	n, err := l.inode(ino)
	if err == nil && (l.seen[ino] || len(path) > memvfs.MaxPathLen) {
		err = sink.Damaged("inode %d is a second name for a directory, or has too long a path", ino)
	}
	if l.tolerate != nil && parent != 0 && errors.Is(err, sink.ErrDamaged) {
		l.tolerate(path, err)
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	l.entries = append(l.entries, memvfs.Entry{Path: path, Parent: parent, Inode: n})
	if !n.Mode.IsDir() {
		return nil, nil
	}
	l.seen[ino] = true
	return l.children(ino)
}

// countLinks sets the link counts of a listing. A directory above the roots keeps none.
func countLinks(entries []memvfs.Entry) []memvfs.Entry {
	links := make(map[uint64]uint32, len(entries))
	for i := range entries {
		e := &entries[i]
		links[e.Ino]++
		if e.Mode.IsDir() {
			links[e.Ino]++
			links[e.Parent]++
		}
	}
	for i := range entries {
		if e := &entries[i]; e.Links > 0 {
			e.Links = links[e.Ino]
		}
	}
	return entries
}
