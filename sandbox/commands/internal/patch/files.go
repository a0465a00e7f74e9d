package patch

import (
	"cmp"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
)

const maxText = tool.MaxBuffered

// A file is the state of a path at one moment.
type file struct {
	name    string
	exists  bool
	mode    fs.FileMode
	mtime   time.Time
	version memvfs.Version
	text    string // of a symlink, its target
}

func (p *patcher) read(name string) (*file, error) {
	n, err := p.Stat(name, false)
	if errors.Is(err, fs.ErrNotExist) {
		return &file{name: name, mode: 0o666 &^ p.Umask}, nil
	} else if err != nil {
		return nil, tool.About(name, err)
	}
	f := &file{name, true, n.Mode, time.Unix(0, n.Mtime), memvfs.Version{Ino: n.Ino, Ctime: n.Ctime}, n.Target}
	if n.Mode.IsRegular() {
		var text strings.Builder
		err = p.ReadInto(&text, n.Path, maxText)
		f.text = text.String()
	}
	return f, err
}

// split cuts a text into lines, and counts it and its edited copy toward the sandbox's limit.
func (p *patcher) split(text string) ([]string, int, error) {
	count := strings.Count(text, "\n") + 1
	if count > tool.MaxLines {
		return nil, 0, tool.ErrTooManyLines
	}
	size := 2*len(text) + count*tool.LineOverhead
	p.Reserve(p.held + size)
	if err := p.Ctx.Err(); err != nil {
		return nil, 0, err
	}
	return slices.AppendSeq(make([]string, 0, count), strings.Lines(text)), size, nil
}

// strip applies -p to a name in the patch. It returns "" for one that cannot be used.
func (p *patcher) strip(name string) string {
	if name == devNull {
		return ""
	}
	if !p.Has("p") {
		return name[strings.LastIndexByte(name, '/')+1:]
	}
	for range p.Int("p", 0) {
		_, rest, found := strings.Cut(name, "/")
		if !found {
			return ""
		}
		name = strings.TrimLeft(rest, "/")
	}
	return name
}

// safe is strip for a name that is to be used, which must lie beneath the directory.
func (p *patcher) safe(name string) string {
	name = p.strip(name)
	if path.IsAbs(name) || slices.Contains(strings.Split(name, "/"), "..") {
		p.complain("Ignoring potentially dangerous file name %s\n", p.show(name))
		return ""
	}
	return name
}

// names chooses the file that a diff reads and the one that it writes. They are "" if there is none.
func (p *patcher) names(d *diff) (from, to string) {
	if len(p.Operands) > 0 {
		return p.Operands[0], p.Operands[0]
	}
	old := p.safe(d.old.name)
	new := old
	if p.strip(d.new.name) != p.strip(d.old.name) {
		new = p.safe(d.new.name)
	}
	if d.renames || d.copies {
		if old == "" || new == "" {
			return "", ""
		}
		return old, new
	}
	names := []string{old, new}
	if old+new == "" {
		names = []string{p.safe(d.index)}
	}
	names = slices.DeleteFunc(names, func(name string) bool { return name == "" })
	slices.SortStableFunc(names, func(a, b string) int { // the simplest first
		return cmp.Or(strings.Count(a, "/")-strings.Count(b, "/"), len(path.Base(a))-len(path.Base(b)), len(a)-len(b))
	})
	if i := slices.IndexFunc(names, p.Exists); i >= 0 {
		return names[i], names[i]
	}
	if len(names) > 0 && (d.old.absent || d.new.absent || d.startsEmpty()) {
		return names[0], names[0]
	}
	return "", ""
}

func (d *diff) startsEmpty() bool { return len(d.hunks) > 0 && d.hunks[0].old == span{1, 0} }

// A commit is all that one diff does to the tree, which happens at once or not at all. It cannot
// leave its root, even through a symlink.
type commit struct {
	memvfs.ChangeSet
	prefix string // of each name, for the root
}

func (p *patcher) newCommit() *commit {
	c := &commit{ChangeSet: memvfs.ChangeSet{Root: ".", Expect: map[string]memvfs.Version{}}}
	if len(p.Operands) > 0 { // the user's own choice, which may lie anywhere
		c.prefix, _ = path.Split(p.Operands[0])
		c.Root = tool.Dirname(p.Operands[0])
	}
	return c
}

// expect makes the commit fail if someone else has changed a file since it was read.
func (c *commit) expect(f *file) { c.Expect[strings.TrimPrefix(f.name, c.prefix)] = f.version }

func (c *commit) remove(name string) {
	c.Changes = append(c.Changes, memvfs.Change{Op: memvfs.Delete, Path: strings.TrimPrefix(name, c.prefix)})
}

func (c *commit) put(name, text string, mode fs.FileMode, mtime time.Time) {
	change := memvfs.Change{Op: memvfs.PutSymlink, Path: strings.TrimPrefix(name, c.prefix), Meta: memvfs.NewMeta(mode, mtime)}
	if mode&fs.ModeSymlink != 0 {
		change.Target = text
	} else {
		change.Op, change.Content = memvfs.PutFile, memvfs.NewContent([]byte(text))
	}
	c.Changes = append(c.Changes, change)
}

func (p *patcher) commit(c *commit, name string) error {
	if p.Has("dry-run") || len(c.Changes) == 0 {
		return nil
	}
	if err := p.Ctx.Err(); err != nil {
		return err
	}
	if err := p.FS.Apply(c.ChangeSet); errors.Is(err, memvfs.ErrChanged) {
		return tool.Problem("%s changed while it was being patched", name)
	} else if err != nil {
		return tool.While(err, "cannot write %s", name)
	}
	for _, change := range c.Changes {
		if change.Op == memvfs.Delete && c.prefix == "" {
			p.removeEmptyParents(change.Path)
		}
	}
	return nil
}

func (p *patcher) removeEmptyParents(name string) {
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if p.FS.Rmdir(dir) != nil {
			return
		}
	}
}
