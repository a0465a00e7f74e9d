package mirror

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"syscall"

	"github.com/vfsmirror/vfsmirror/internal/content"
	"github.com/vfsmirror/vfsmirror/internal/plumbing"
	"github.com/vfsmirror/vfsmirror/internal/store/schema"
	"github.com/vfsmirror/vfsmirror/internal/transfer/ignore"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// A Selection picks part of a tree. The zero value is all of it.
type Selection struct {
	// Paths are the subtrees to take. Symlinks in them are not followed.
	Paths []string
	// Exclude has patterns, in the syntax of .gitignore and relative to "/", for what to leave out.
	Exclude []string
}

// DiffKind says how an entry differs.
type DiffKind string

// The kinds of difference.
const (
	Added   DiffKind = "added"
	Removed DiffKind = "removed"
	Changed DiffKind = "changed" // in type, mode, content or target; times do not count
	Moved   DiffKind = "moved"   // and perhaps changed too
)

// A Difference is one entry that differs between two states of a tree.
type Difference struct {
	Kind DiffKind
	// Old and New are the entry in each state. One that is missing has an empty Path.
	Old, New memvfs.Entry
	// ContentChanged says that both exist and their type, bytes or target differ.
	ContentChanged bool
}

// Path is the entry's path in the new state, or if it was removed, in the old.
func (d *Difference) Path() string { return cmp.Or(d.New.Path, d.Old.Path) }

// Diff lists every entry that differs between two snapshots, sorted by path. An empty name is the
// tree as it is now. Content that the two share is not read. To read the content of the result,
// hold [memvfs.FS.Pin] from before the call.
func (m *Mirror) Diff(ctx context.Context, from, to string, selection *Selection) ([]Difference, error) {
	defer m.fsys.Pin()()
	c, err := m.compare(ctx, from, to, selection)
	if err != nil {
		return nil, err
	}
	return c.differences(ctx)
}

// A comparison is two listings side by side.
type comparison struct {
	old, new []memvfs.Entry
	pairs    []pair
	mends    bool // damaged content on the old side is a difference, not an error
}

// A pair is one path in both listings.
type pair struct {
	old, new *memvfs.Entry // nil where there is none
	selected bool
	same     bool // in type, bytes and target; set by differences
}

func (p *pair) path() string { return cmp.Or(p.new, p.old).Path }

func (m *Mirror) compare(ctx context.Context, from, to string, selection *Selection) (c *comparison, err error) {
	selection = cmp.Or(selection, &Selection{})
	exclude, err := ignore.Parse(selection.Exclude)
	if err != nil {
		return nil, err
	}
	c = new(comparison)
	c.old, c.new, err = m.listBoth(ctx, from, to, selection.Paths)
	if err != nil {
		return nil, err
	}
	c.pair()

	c.pairs[0].selected = len(selection.Paths) == 0
	for _, name := range selection.Paths {
		i, found := c.find(path.Clean("/" + name))
		if !found || name == "" {
			return nil, &fs.PathError{Op: "compare", Path: name, Err: fmt.Errorf("it is on neither side: %w", syscall.ENOENT)}
		}
		c.pairs[i].selected = true
	}
	var top, excluded string // the last entries that were named and that a pattern matched; all beneath goes with them
	for i := range c.pairs {
		p := &c.pairs[i]
		name := p.path()
		chosen := top != "" && memvfs.Within(name, top)
		if p.selected && !chosen {
			top, chosen = name, true
		}
		p.selected = false
		if excluded != "" && memvfs.Within(name, excluded) {
			continue
		}
		if len(exclude) > 0 && name != "/" && exclude.Match(name[1:], isDir(p.old) || isDir(p.new)) {
			excluded = name
			continue
		}
		p.selected = chosen && plumbing.WithinAny(name, m.roots)
	}
	return c, nil
}

// listBoth lists two states. It may leave out subtrees that are the same in both, but not the paths.
func (m *Mirror) listBoth(ctx context.Context, from, to string, paths []string) (old, new []memvfs.Entry, err error) {
	if err := ctx.Err(); err != nil {
		return nil, nil, err
	}
	store, hasLayers := m.store.(schema.SnapshotStore)
	if hasLayers && (from != "" && to != "" || m.sink.FlushStore(ctx) == nil) {
		var clean []string
		for _, name := range paths {
			clean = append(clean, path.Clean("/"+name))
		}
		old, new, err = store.Compare(from, to, clean)
		if !errors.Is(err, schema.ErrCompareWhole) {
			return old, new, err
		}
	}
	old, err = m.list(ctx, from)
	if err != nil {
		return nil, nil, err
	}
	new, err = m.list(ctx, to)
	return old, new, err
}

func isDir(e *memvfs.Entry) bool { return e != nil && e.Mode.IsDir() }

// comparePaths orders paths as a listing does: name by name.
func comparePaths(a, b string) int {
	if a == b {
		return 0
	}
	i := 0
	for i < len(a) && i < len(b) && a[i] == b[i] {
		i++
	}
	switch {
	case i == len(a) || i < len(b) && a[i] == '/':
		return -1
	case i == len(b) || b[i] == '/':
		return 1
	}
	return cmp.Compare(a[i], b[i])
}

func (c *comparison) pair() {
	c.pairs = make([]pair, 0, max(len(c.old), len(c.new)))
	for old, new := c.old, c.new; len(old)+len(new) > 0; {
		order := len(new) - len(old)
		if len(old) > 0 && len(new) > 0 {
			order = comparePaths(old[0].Path, new[0].Path)
		}
		var p pair
		if order <= 0 {
			p.old, old = &old[0], old[1:]
		}
		if order >= 0 {
			p.new, new = &new[0], new[1:]
		}
		c.pairs = append(c.pairs, p)
	}
}

func (c *comparison) find(name string) (int, bool) {
	return slices.BinarySearchFunc(c.pairs, name, func(p pair, name string) int { return comparePaths(p.path(), name) })
}

func (c *comparison) differences(ctx context.Context) (list []Difference, err error) {
	for i := range c.pairs {
		switch p := &c.pairs[i]; {
		case !p.selected:
		case p.old == nil:
			list = append(list, Difference{Kind: Added, New: *p.new})
		case p.new == nil:
			list = append(list, Difference{Kind: Removed, Old: *p.old})
		default:
			p.same, err = c.same(ctx, p.old, p.new)
			if err != nil {
				return nil, err
			}
			if !p.same || p.old.Mode != p.new.Mode && !leadsToRoots(p.old) && !leadsToRoots(p.new) {
				list = append(list, Difference{Kind: Changed, Old: *p.old, New: *p.new, ContentChanged: !p.same})
			}
		}
	}
	return c.joinMoves(ctx, list)
}

// joinMoves makes one move of a removal and an addition of the same inode, or of the same blocks.
func (c *comparison) joinMoves(ctx context.Context, list []Difference) ([]Difference, error) {
	byInode := func(e *memvfs.Entry) any { return e.Ino }
	byBlock := func(e *memvfs.Entry) any {
		for p := range content.Rope(e.Content).All() {
			if id := p.Block.ID(); id != 0 { // twins have one id
				return [4]int64{int64(id), p.Off, int64(p.Start), int64(p.Len)}
			}
			return p
		}
		return e
	}
	for _, identity := range []func(*memvfs.Entry) any{byInode, byBlock} {
		removed := make(map[any][]*Difference) // several for hard links and copies, which pair up in order
		for i := range list {
			if list[i].Kind == Removed {
				id := identity(&list[i].Old)
				removed[id] = append(removed[id], &list[i])
			}
		}
		for i := 0; i < len(list) && len(removed) > 0; i++ {
			d := &list[i]
			if d.Kind != Added {
				continue
			}
			id := identity(&d.New)
			sources := removed[id]
			if len(sources) == 0 || sources[0].Old.Mode.Type() != d.New.Mode.Type() {
				continue
			}
			source := sources[0]
			removed[id] = sources[1:]
			same, err := c.same(ctx, &source.Old, &d.New)
			if err != nil {
				return nil, err
			}
			d.Kind, d.Old, d.ContentChanged, source.Kind = Moved, source.Old, !same, ""
		}
	}
	return slices.DeleteFunc(list, func(d Difference) bool { return d.Kind == "" }), nil
}

func (c *comparison) same(ctx context.Context, old, new *memvfs.Entry) (bool, error) {
	same, err := sameContent(ctx, old, new)
	if c.mends && errors.Is(err, ErrDamaged) {
		_, err = new.Content.WriteTo(untilDone{ctx, io.Discard})
		if err != nil {
			err = fmt.Errorf("in the snapshot: %w", err)
		}
	}
	if err != nil {
		return false, &fs.PathError{Op: "read", Path: new.Path, Err: err}
	}
	return same, nil
}

// untilDone is a writer that fails once ctx is done.
type untilDone struct {
	ctx context.Context
	w   io.Writer
}

func (u untilDone) Write(data []byte) (int, error) {
	if err := u.ctx.Err(); err != nil {
		return 0, err
	}
	return u.w.Write(data)
}

func sameContent(ctx context.Context, a, b *memvfs.Entry) (bool, error) {
	if a.Mode.Type() != b.Mode.Type() || a.Size() != b.Size() || a.Target != b.Target {
		return false, nil
	}
	if a.Content == b.Content {
		return true, nil
	}
	same, err := sameOnPieces(ctx, a.Content, b.Content)
	if same && a.Content.Allocated() < a.Content.Size() { // b may have bytes in a's holes
		return sameOnPieces(ctx, b.Content, a.Content)
	}
	return same, err
}

// sameOnPieces compares a and b where a has pieces, and reads only those that b does not share.
func sameOnPieces(ctx context.Context, a, b memvfs.Content) (bool, error) {
	var buf []byte
	for p := range content.Rope(a).All() {
		shared := false
		for q := range content.Rope(b).Pieces(p.Off, p.Off+1) {
			shared = q.Block == p.Block && q.Off-int64(q.Start) == p.Off-int64(p.Start) && q.End() >= p.End()
		}
		if shared {
			continue
		}
		buf = slices.Grow(buf[:0], 2*int(p.Len))
		ours, theirs := buf[:p.Len], buf[p.Len:2*p.Len]
		_, errA := a.ReadAt(ours, p.Off)
		_, errB := b.ReadAt(theirs, p.Off)
		for _, err := range []error{errA, errB, ctx.Err()} {
			if err != nil {
				return false, err
			}
		}
		if !bytes.Equal(ours, theirs) {
			return false, nil
		}
	}
	return true, nil
}
