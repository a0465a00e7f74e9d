package memvfs

import (
	"cmp"
	"fmt"
	"io/fs"
	"path"
	"slices"

	hook "github.com/vfsmirror/vfsmirror/internal/plumbing/link"

	"github.com/vfsmirror/vfsmirror/internal/plumbing/idmap"
)

// A Builder seeds a tree before anyone can see it. Nothing that it does is published, and the
// caps in Options do not apply to it. It is not safe for concurrent use, and not after Build.
//
// A store calls Add for each inode, Attach for each entry, and then Graft for each root. SetRoots
// and Apply come after that.
type Builder struct {
	fsys    *FS
	opts    Options
	nodes   idmap.Map[node]
	grafted []string
	dropped []*node // of the template
}

// NewBuilder starts an empty tree. Nil options are the defaults.
func NewBuilder(opts *Options) *Builder {
	b := &Builder{fsys: &FS{tree: newTree()}, nodes: make(idmap.Map[node])}
	if opts != nil {
		b.opts = *opts
	}
	b.fsys.tree.cache = b.opts.Cache
	return b
}

// Reserve makes new inodes take numbers from nextIno on.
func (b *Builder) Reserve(nextIno uint64) {
	t := b.fsys.tree
	t.nextIno = max(t.nextIno, nextIno)
}

// Add makes an inode with no name. content is for a file and target for a symlink.
func (b *Builder) Add(meta Meta, content Content, target string) error {
	var valid bool
	switch meta.Mode &^ modeBits {
	case 0:
		valid = target == "" && content.Size() <= MaxFileSize
	case fs.ModeDir:
		valid = target == "" && content.Size() == 0
	case fs.ModeSymlink:
		valid = checkPath(target) == nil && content.Size() == 0
	}
	if !valid || meta.Ino == 0 || meta.Ino == rootIno && !meta.Mode.IsDir() {
		return fmt.Errorf("inode %d is not a valid file, directory or symlink", meta.Ino)
	}
	state := Inode{Ino: meta.Ino, Mode: meta.Mode, Mtime: meta.mtime(), Ctime: meta.Ctime, Content: content, Target: target}
	if n := b.inherited(meta.Ino); n != nil {
		return b.replace(n, state)
	}
	if b.nodes.Get(meta.Ino) != nil {
		return fmt.Errorf("inode %d is added twice", meta.Ino)
	}
	t := b.fsys.tree
	if err := t.account(&Content{}, &content, Range{Len: content.Size()}); err != nil {
		return err
	}
	n := makeNode(state)
	n.root = 1
	b.nodes.Set(meta.Ino, n)
	t.noteFragments(n)
	t.nextIno = max(t.nextIno, meta.Ino+1)
	return nil
}

// Attach names the inode ino in the directory parent. No time changes.
func (b *Builder) Attach(parent uint64, name string, ino uint64) error {
	return b.attach(b.nodes.Get(parent), name, ino)
}

func (b *Builder) attach(dir *node, name string, ino uint64) error {
	n := b.nodes.Get(ino)
	switch {
	case n == nil || dir == nil || dir.dir == nil:
		return fmt.Errorf("entry %q has no inode or no directory", name)
	case !isName(name) || dir.dir.child(name) != nil:
		return fmt.Errorf("entry %q is not a valid, unique name", name)
	case n.dir != nil && (n.names != nil || n.Ino == rootIno):
		return fmt.Errorf("entry %q is a second name for a directory", name)
	}
	n.newLink(dir, name).insert()
	n.Links++
	if n.dir != nil {
		dir.Links++
	}
	b.fsys.tree.entries++
	return nil
}

// Graft puts the directory ino, with all that is attached beneath it, at a clean absolute path.
// Missing parents are made. Apply leaves the subtree alone. "/" must be inode 1.
func (b *Builder) Graft(at string, ino uint64) error {
	t, n := b.fsys.tree, b.nodes.Get(ino)
	if n == nil || n.dir == nil || (at == "/") != (ino == rootIno) || at != path.Clean("/"+at) {
		return fmt.Errorf("root %q is not a directory", at)
	}
	b.grafted = append(b.grafted, at)
	if at == "/" {
		n.dir.load()
		t.setTop(n)
		n.recount()
		return nil
	}
	if err := b.fsys.MkdirAll(path.Dir(at), 0o755); err != nil {
		return err
	}
	if err := b.attach(t.dirAt(path.Dir(at)), path.Base(at), ino); err != nil {
		return err
	}
	n.recount()
	n.names.count(1)
	return nil
}

// SetRoots names the durable subtrees, by clean absolute paths of which none is inside another,
// and makes those that are missing. Roots act as mount points, and records of paths outside them
// are Volatile. The default is "/".
func (b *Builder) SetRoots(roots []string) error {
	t := b.fsys.tree
	if slices.Equal(roots, t.roots) {
		return nil
	}
	mark := func(top *node, root int32) {
		top.root = root
		top.eachDir(func(n *node) {
			for _, l := range n.dir.children {
				if l.parent == n { // a borrowed node gets its root when it is copied
					l.node.root = root
				}
			}
		})
	}
	mark(t.top, volatile)
	for i, root := range roots {
		if err := b.fsys.MkdirAll(root, 0o755); err != nil {
			return err
		}
		top := t.dirAt(root)
		if top == nil {
			return fmt.Errorf("root %q is not a clean, absolute path without symlinks", root)
		}
		mark(top, int32(i+1))
	}
	t.roots = slices.Clone(roots)
	return nil
}

// Apply seeds the changes of set, but for those that land in a grafted subtree.
func (b *Builder) Apply(set ChangeSet) error {
	a, err := b.fsys.prepare(set)
	if err != nil {
		return err
	}
	a.keep = b.grafted
	return b.fsys.change(func() error { return b.fsys.tree.atomically(a.run) })
}

// Build returns the tree and connects the sink.
func (b *Builder) Build() *FS {
	fsys, t := b.fsys, b.fsys.tree
	t.maxBytes = cmp.Or(b.opts.MaxBytes, defaultMaxBytes)
	t.maxEntries = cmp.Or(b.opts.MaxEntries, defaultMaxEntries)
	t.sink = b.opts.Sink
	t.throttle, _ = t.sink.(Throttle)
	_, t.sinkFolds = t.sink.(hook.Folder)
	_, borrows := t.sink.(Borrower)
	t.sinkKeeps = t.sink != nil && !borrows
	*b = Builder{}
	return fsys
}

// FS returns the tree that Build will return. Until then its changes reach no sink and no cap applies.
func (b *Builder) FS() *FS { return b.fsys }
