package memvfs

import (
	"fmt"
	"slices"

	"github.com/vfsmirror/vfsmirror/internal/content"
)

// CheckInvariants compares all that the tree derives and caches with its entries and its open files.
func (fsys *FS) CheckInvariants(open ...*File) error {
	t := fsys.tree
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.now != 0 || len(t.records) != 0 || t.undoable || t.undo != nil {
		return fmt.Errorf("a change is left open")
	}
	t.top.walk(func(*link) {}) // loads what is inherited
	names := map[*node][]*link{t.top: nil}
	dirs := make(map[string]*node)
	if err := checkDirectory(t.top, "/", names, dirs); err != nil {
		return err
	}
	for path, n := range t.dirs {
		if dirs[path] != n {
			return fmt.Errorf("the index has the wrong directory at %q", path)
		}
	}
	var want counters
	var pathBytes int64
	inodes := make(map[uint64]bool)
	for n, links := range names {
		if err := checkNames(n, links); err != nil {
			return err
		}
		if inodes[n.Ino] || n.Ino >= t.nextIno {
			return fmt.Errorf("inode number %d is not unique", n.Ino)
		}
		inodes[n.Ino] = true
		want.entries += int64(len(links))
		want.bytes += n.Content.Allocated()
		for _, l := range links {
			pathBytes += int64(len(l.path()))
		}
	}
	for _, file := range open {
		if n := file.node; !file.closed && n.Links == 0 && names[n] == nil {
			names[n] = []*link{}
			want.bytes += n.Content.Allocated()
		}
	}
	if err := checkUses(names); err != nil {
		return err
	}
	want.nextIno = t.nextIno
	if want != t.counters || pathBytes != t.top.dir.beneath.pathBytes {
		return fmt.Errorf("the counters are %+v and %d, not %+v and %d", t.counters, t.top.dir.beneath.pathBytes, want, pathBytes)
	}
	return nil
}

func checkDirectory(n *node, path string, names map[*node][]*link, dirs map[string]*node) error {
	dirs[path] = n
	links := uint32(2)
	var beneath tally
	for _, l := range n.dir.list() {
		if l != n.dir.children[l.name] || l.parent != n || l.node.dir != nil && l.node.dir.parent != n {
			return fmt.Errorf("%q in %q is misplaced", l.name, path)
		}
		names[l.node] = append(names[l.node], l)
		beneath.add(l.tally(), 1)
		if l.node.dir != nil {
			links++
			if err := checkDirectory(l.node, n.dir.join(l.name), names, dirs); err != nil {
				return err
			}
		}
	}
	if has := n.dir.beneath; has.entries != beneath.entries || has.pathBytes != beneath.pathBytes || has.longest < beneath.longest {
		return fmt.Errorf("%q has the tally %+v, not %+v", path, has, beneath)
	}
	if n.dir.path() != path || n.Links != links || len(n.dir.list()) != len(n.dir.children) || !slices.IsSortedFunc(n.dir.list(), byName) {
		return fmt.Errorf("%q has the path %q, %d links for %d, or a stale listing", path, n.dir.path(), n.Links, links)
	}
	return nil
}

func checkNames(n *node, links []*link) error {
	listed := make(map[*link]bool)
	for l := n.names; l != nil; l = l.next {
		listed[l] = true
	}
	missing := slices.ContainsFunc(links, func(l *link) bool { return !listed[l] })
	if missing || len(listed) != len(links) || n.dir == nil && int(n.Links) != len(links) {
		return fmt.Errorf("inode %d has %d names, lists %d and counts %d", n.Ino, len(links), len(listed), n.Links)
	}
	return nil
}

// checkUses compares the keeper's counts, for the blocks that are stored, with the files.
func checkUses(files map[*node][]*link) error {
	uses := make(map[*content.Block]int)
	for n := range files {
		for p := range n.Content.rope().All() {
			uses[p.Block]++
		}
	}
	for block, want := range uses {
		if block.ID() != 0 && block.Files() != want {
			return fmt.Errorf("block %d counts %d uses, and has %d", block.ID(), block.Files(), want)
		}
	}
	return nil
}
