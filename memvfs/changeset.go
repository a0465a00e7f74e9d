package memvfs

import (
	"cmp"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"
	"syscall"
)

var (
	// ErrEscapes fails a change that would land outside its set's root.
	ErrEscapes = errors.New("path leads outside the root")
	// ErrChanged fails a change set whose expectations no longer hold.
	ErrChanged = errors.New("changed since the change set was prepared")
)

// Op is what a [Change] does.
type Op uint8

// The operations. Each Put makes missing parents, with mode 0755, and replaces what is in its way.
const (
	PutFile    Op = iota + 1 // Content and Meta; a file with no other name keeps its inode
	PutDir                   // Meta; a directory keeps its entries, and its mtime stands through the set
	PutSymlink               // Target and Meta's mtime
	PutLink                  // a hard link to the path Target; between roots, a copy
	SetMeta                  // Meta, on an entry that exists
	Move                     // a rename from the path Target
	Delete                   // as RemoveAll
)

// A Change is one step of a change set. Its paths are relative to the set's root.
type Change struct {
	Op      Op
	Path    string
	Meta    Meta
	Content Content
	Target  string
}

// A Version identifies one state of an inode. The zero Version stands for no entry.
type Version struct {
	Ino   uint64
	Ctime int64
}

// A ChangeSet is many changes to apply as one commit.
type ChangeSet struct {
	// Root is the directory that no change may leave, by ".." or by a symlink. It is made if it is
	// missing. The default is "/". A file inside it may still have another name outside.
	Root    string
	Changes []Change
	// Expect, if not empty, makes the set fail with ErrChanged unless each of these paths has its version.
	Expect map[string]Version
	// ReplaceDirs lets a file or symlink replace a directory that has entries, which otherwise is EISDIR.
	ReplaceDirs bool
	// MustExist makes no missing Root or parent, which then is ENOENT. It is for paths that were
	// looked up earlier: a directory that has moved since must not come back.
	MustExist bool
}

// Apply makes all the changes of set, in order and as one commit, or none of them. Content is
// shared, not copied.
func (fsys *FS) Apply(set ChangeSet) error {
	a, err := fsys.prepare(set)
	if err != nil {
		return err
	}
	if err := fsys.begin(); err != nil {
		return pathError("apply", a.Root, err)
	}
	defer fsys.end()
	return fsys.tree.atomically(a.run)
}

// applier applies one change set.
type applier struct {
	*FS // starts at the root, once run has found it
	ChangeSet
	keep []string // subtrees to leave as they are
}

// prepare reads the content that lives in other stores, before the lock is taken.
func (fsys *FS) prepare(set ChangeSet) (*applier, error) {
	set.Root = cmp.Or(set.Root, "/")
	cloned := false
	for i, c := range set.Changes {
		local, err := fsys.tree.localize(c.Content)
		if err != nil {
			return nil, pathError("read", c.Path, err)
		}
		if local == c.Content {
			continue
		}
		if !cloned { // the caller's changes stay as they are
			set.Changes, cloned = slices.Clone(set.Changes), true
		}
		set.Changes[i].Content = local
	}
	return &applier{FS: new(*fsys), ChangeSet: set}, nil
}

func (a *applier) run() error {
	var p place
	var err error
	if !a.MustExist {
		err = a.mkdirAll(a.Root, 0o755)
	}
	if err == nil {
		err = a.find(&p, a.Root, follow)
	}
	if err == nil && p.node.Links == 0 {
		err = syscall.ENOENT
	}
	if err != nil {
		return pathError("mkdir", a.Root, err)
	}
	a.start = p.node
	for name, want := range a.Expect {
		var got Version
		if a.find(&p, a.absolute(name), asEntry) == nil {
			got = p.version()
		}
		if got != want {
			return pathError("apply", name, ErrChanged)
		}
	}
	if a.tree.heard() {
		a.tree.records = slices.Grow(a.tree.records, len(a.Changes))
	}
	for i := range a.Changes {
		c := &a.Changes[i]
		switch err := a.apply(c); {
		case err == nil || errors.Is(err, errKept):
		case c.Op == PutLink || c.Op == Move:
			return linkError("apply", c.Target, c.Path, err)
		default:
			return pathError("apply", c.Path, err)
		}
	}
	return nil
}

var errKept = errors.New("inside a subtree that is kept")

func (a *applier) absolute(name string) string {
	return a.start.dir.join(strings.TrimLeft(name, "/"))
}

// locate resolves a name inside the root, making its parents if asked.
func (a *applier) locate(p *place, name string, makeParents bool) error {
	name = path.Clean(strings.TrimLeft(name, "/"))
	if name == ".." || strings.HasPrefix(name, "../") {
		return ErrEscapes
	}
	full := a.absolute(name)
	if err := a.confine(path.Clean(full)); err != nil {
		return err
	}
	err := a.resolve(p, full, asEntry)
	if makeParents && errors.Is(err, syscall.ENOENT) && name != "." {
		if err := a.confine(p.path()); err != nil {
			return err
		}
		if err := a.mkdirAll(path.Dir(full), 0o755); err != nil {
			return err
		}
		err = a.resolve(p, full, asEntry)
	}
	if err != nil {
		return err
	}
	if p.node == a.start {
		p.link = nil // a symlink may lead to the root's own name, which lies outside it
	}
	return a.confine(p.path())
}

func (a *applier) confine(resolved string) error {
	if !Within(resolved, a.start.dir.path()) {
		return ErrEscapes
	}
	for _, kept := range a.keep {
		if Within(resolved, kept) {
			return errKept
		}
	}
	return nil
}

func (a *applier) apply(c *Change) error {
	var p, from place
	err := a.locate(&p, c.Path, c.Op != SetMeta && c.Op != Delete && !a.MustExist)
	switch {
	case c.Op == Delete && (errors.Is(err, syscall.ENOENT) || err == nil && p.node == nil):
		return nil
	case err != nil:
		return err
	case !p.isEntry() && c.Op != PutDir && c.Op != SetMeta:
		return syscall.EBUSY
	}
	switch c.Op {
	case PutFile:
		return a.putFile(&p, c.Meta, c.Content)
	case PutDir:
		return a.putDir(&p, c.Meta)
	case PutSymlink:
		return a.putSymlink(&p, c.Meta, c.Target)
	case PutLink:
		return a.putLink(&p, c)
	case SetMeta:
		return a.setMeta(&p, c.Meta)
	case Move:
		if err := a.locate(&from, c.Target, false); err != nil {
			return err
		}
		return a.rename(&from, &p)
	case Delete:
		return a.removeTree(&p)
	}
	return syscall.EINVAL
}

// put creates an inode at p, in place of whatever is there.
func (a *applier) put(p *place, like Inode, meta Meta) error {
	if err := a.clear(p); err != nil {
		return err
	}
	return a.create(p, like, new(meta.mtime()))
}

func (a *applier) clear(p *place) error {
	switch {
	case p.node == nil:
		return nil
	case p.node.dir != nil && !p.node.dir.isEmpty() && !a.ReplaceDirs:
		return syscall.EISDIR
	}
	return a.removeTree(p)
}

func (a *applier) putFile(p *place, meta Meta, content Content) error {
	t := a.tree
	if content.Size() > MaxFileSize {
		return syscall.EFBIG
	}
	content, err := t.adopt(content, p.dir)
	if err != nil {
		return err
	}
	if n := p.node; n == nil || !n.Mode.IsRegular() || n.Links > 1 {
		return a.put(p, Inode{Mode: meta.Mode & modeBits, Content: content}, meta)
	}
	if err := a.mayChange(p.path()); err != nil {
		return err
	}
	meta.Mode &= modeBits
	return t.setContentAndMeta(p, content, meta)
}

func (t *tree) setContentAndMeta(p *place, c Content, meta Meta) error {
	if err := t.replaceContent(p, c); err != nil {
		return err
	}
	p.node.Mode, p.node.Mtime = meta.Mode, meta.mtime()
	if t.heard() {
		t.records[len(t.records)-1].Inode = p.node.Inode
	}
	return nil
}

func (a *applier) putDir(p *place, meta Meta) error {
	if p.node == nil || p.node.dir == nil {
		if err := a.put(p, Inode{Mode: fs.ModeDir | meta.Mode&modeBits}, meta); err != nil {
			return err
		}
	}
	return a.setMeta(p, meta)
}

func (a *applier) putSymlink(p *place, meta Meta, target string) error {
	if err := checkPath(target); err != nil {
		return err
	}
	return a.put(p, Inode{Mode: fs.ModeSymlink | fs.ModePerm, Target: target}, meta)
}

func (a *applier) putLink(p *place, c *Change) error {
	var from place
	switch err := a.locate(&from, c.Target, false); {
	case errors.Is(err, errKept): // the file that it names was left out, so the link stands in for it
		return a.putFile(p, c.Meta, c.Content)
	case err != nil:
		return err
	case from.node == nil:
		return from.missing()
	case from.node == p.node:
		return nil
	case from.node.dir != nil || p.node != nil && Within(from.path(), p.path()):
		return syscall.EPERM
	case from.node.root != p.dir.root && from.node.Target != "":
		return a.putSymlink(p, from.node.Meta(), from.node.Target)
	case from.node.root != p.dir.root:
		return a.putFile(p, from.node.Meta(), from.node.Content)
	}
	if err := a.clear(p); err != nil {
		return err
	}
	return a.link(&from, p)
}

func (a *applier) setMeta(p *place, meta Meta) error {
	if p.node == nil {
		return p.missing()
	}
	if err := a.mayChange(p.path()); err != nil {
		return err
	}
	if p.node.dir != nil {
		p.node.dir.datedAt = a.tree.time()
	} else if p.node.Target != "" {
		meta.Mode = fs.ModePerm
	}
	a.tree.setMeta(p, meta.Mode, meta.mtime())
	return nil
}
