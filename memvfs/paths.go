package memvfs

import (
	"slices"
	"strings"
	"sync/atomic"
)

// dirIndex finds directories by their paths, so that most lookups skip the walk.
//
// It is a cache, and so is the path that each directory remembers. Moving a directory with entries
// drops both, which costs the same however much lies beneath it. Lookups fill them again.
type dirIndex struct {
	dirs   map[string]*node     // only loaded ones
	missed atomic.Pointer[node] // readers cannot add to dirs, so they leave this to the next of them
}

// A knownPath is a directory's path for as long as its era lasts.
type knownPath struct {
	path string
	era  *era
}

// An era ends when a directory with entries moves.
type era struct{ over bool }

func (k *knownPath) isValid() bool { return k != nil && !k.era.over }

// path is clean and absolute. A directory that was removed has the name that it had last.
func (d *directory) path() string {
	if known := d.known.Load(); known.isValid() {
		return known.path
	}
	return d.findPath()
}

// findPath starts from the nearest directory above d that knows its path, as the top always does.
func (d *directory) findPath() string {
	parts := make([]string, 0, 16)
	above := d.known.Load()
	for at := d; !above.isValid(); above = at.known.Load() {
		parts = append(parts, at.name)
		at = at.parent.dir
	}
	if len(parts) == 0 { // another reader was first
		return above.path
	}
	parts = append(parts, strings.TrimSuffix(above.path, "/"))
	slices.Reverse(parts)
	path := strings.Join(parts, "/")
	d.known.Store(&knownPath{path, above.era})
	return path
}

// join returns the path of a name in the directory.
func (d *directory) join(name string) string {
	path := d.path()
	if len(path) == 1 {
		return "/" + name
	}
	return path + "/" + name
}

// pathLen is the length of what join would return.
func (d *directory) pathLen(name string) int64 {
	return int64(len(strings.TrimSuffix(d.path(), "/")) + 1 + len(name))
}

// forgetPaths starts a new era, in which only the top is known.
func (t *tree) forgetPaths() {
	if known := t.top.dir.known.Load(); known != nil {
		known.era.over = true
	}
	t.top.dir.known.Store(&knownPath{"/", new(era)})
	t.dirs = map[string]*node{"/": t.top}
	t.missed.Store(nil)
}

// unindex forgets where a directory is, and all beneath it, as it loses its name.
func (t *tree) unindex(d *directory) {
	if d.beneath.entries > 0 {
		t.forgetPaths()
	} else if known := d.known.Load(); known.isValid() {
		delete(t.dirs, known.path)
	}
}

// index needs the tree to itself.
func (t *tree) index(dir *node) {
	if dir != nil && dir.names != nil && dir.dir.source.Load() == nil {
		t.dirs[dir.dir.path()] = dir
	}
}

// walkedTo notes a directory that a lookup has reached name by name.
func (t *tree) walkedTo(dir *node) {
	switch {
	case t.dirs[dir.dir.path()] != nil:
	case t.changing:
		t.index(dir)
	default:
		t.missed.Store(dir)
	}
}

// rlock locks the tree for reading.
func (t *tree) rlock() {
	if t.missed.Load() != nil && t.mu.TryLock() { // a cache is not worth waiting for
		t.index(t.missed.Swap(nil))
		t.mu.Unlock()
	}
	t.mu.RLock()
}

// dirAt returns the directory at a clean absolute path with no symlink, loaded, or nil.
func (t *tree) dirAt(path string) *node {
	if dir := t.dirs[path]; dir != nil {
		return dir
	}
	dir := t.top
	for name := range strings.SplitSeq(strings.TrimPrefix(path, "/"), "/") {
		l := dir.dir.child(name)
		if l == nil || l.node.dir == nil {
			return nil
		}
		dir = l.node
	}
	dir.dir.load()
	t.walkedTo(dir)
	return dir
}
