package memvfs

import (
	"io/fs"
	"math"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/vfsmirror/vfsmirror/internal/content"
)

const (
	rootIno  = 1
	volatile = 0 // node.root outside every root
)

// tree is the state that all views of a file system share.
//
// One lock guards it: operations are a few hundred nanoseconds long, and one order of commits is
// what stores and watchers need anyway. A change runs between begin and end; see commit.go.
type tree struct {
	sink       VfsMutationSink
	sinkFolds  bool // it is a hook.Folder, which has no use for Carried records
	sinkKeeps  bool // it is no Borrower
	throttle   Throttle
	cache      *Cache
	keeper     *content.Keeper // nil unless content is read from a store
	maxBytes   int64
	maxEntries int64
	inherits   *inheritance            // nil unless it started as a template
	checkName  func(name string) error // may be nil

	mu           sync.RWMutex
	top          *node
	roots        []string
	sealed       bool
	exclusive    chan struct{} // while one view alone may change the tree; closed when that ends
	exemptOrigin any           // if not nil, so may every view with this origin
	subscribers  subscribers
	fragmented   map[*node]struct{} // files for Defragment
	dirIndex
	counters
	commit
}

type counters struct {
	bytes   int64
	entries int64
	nextIno uint64
}

func newTree() *tree {
	t := &tree{
		maxBytes:   math.MaxInt64,
		maxEntries: math.MaxInt64,
		roots:      []string{"/"},
	}
	t.nextIno = rootIno
	t.setTop(t.newNode(fs.ModeDir|0o755, 1))
	t.now = 0
	return t
}

func (t *tree) setTop(top *node) {
	t.top, top.dir.parent = top, top
	t.forgetPaths()
}

func (t *tree) newNode(mode fs.FileMode, root int32) *node {
	n := makeNode(Inode{Ino: t.nextIno, Mode: mode, Mtime: t.time(), Ctime: t.time()})
	n.root = root
	t.nextIno++
	return n
}

// keeperOf is the keeper of blocks written to n.
func (t *tree) keeperOf(n *node) *content.Keeper {
	if n.root == volatile {
		return nil
	}
	return t.keeper
}

func (t *tree) attach(l *link) {
	l.insert()
	l.count(1)
	if l.node.dir != nil {
		t.index(l.node)
	}
	if t.undoable {
		t.undo = append(t.undo, func() { t.detach(l) })
	}
}

func (t *tree) detach(l *link) {
	l.erase()
	l.count(-1)
	if l.node.dir != nil {
		t.unindex(l.node.dir)
	}
	if t.undoable {
		t.undo = append(t.undo, func() { t.attach(l) })
	}
}

// account tells the caps and the keeper that the change in progress turns a file's content from
// old into new, which differ only in a range. It fails before it changes anything.
func (t *tree) account(old, new *Content, changed Range) error {
	from, to := (*content.Rope)(old), (*content.Rope)(new)
	growth := content.Growth(from, to)
	if growth > 0 && t.bytes+growth > t.maxBytes {
		return syscall.ENOSPC
	}
	if err := t.keeper.Replace(from, to, changed.Off, changed.End(), t.seq+1); err != nil {
		return err
	}
	t.bytes += growth
	if t.undoable && t.keeper != nil {
		before, after := *from, *to
		t.undo = append(t.undo, func() {
			// What a commit drops is kept until that commit is stored, so this cannot fail.
			_ = t.keeper.Replace(&after, &before, changed.Off, changed.End(), t.seq+1)
		})
	}
	return nil
}

// free lets go of a file that loses its last name in the change in progress, and has no handle.
func (t *tree) free(n *node) {
	delete(t.fragmented, n)
	_ = t.account(&n.Content, &Content{}, Range{Len: n.Content.Size()}) // only adding can fail
}

// freeUnnamed lets go of a file with no name whose last handle is closed. That is no commit.
func (t *tree) freeUnnamed(n *node) {
	t.bytes -= n.Content.Allocated()
	t.keeper.DropUnnamed(content.Rope(n.Content))
	n.Content = Content{}
}

// holdsRoot reports whether n is a root or above one.
func (t *tree) holdsRoot(n *node) bool {
	return n.dir != nil && slices.ContainsFunc(t.roots, func(root string) bool { return Within(root, n.dir.path()) })
}

// Within reports whether path is dir or lies beneath it. Both must be clean and absolute.
func Within(path, dir string) bool {
	return dir == "/" || strings.HasPrefix(path, dir) && (len(path) == len(dir) || path[len(dir)] == '/')
}
