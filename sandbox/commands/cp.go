package commands

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
)

var cpUtility = tool.Utility{Run: cp, Usage: "SOURCE... DEST",
	Flags: "a|archive d f|force H l|link L|dereference n|no-clobber p P|no-dereference r|R|recursive " +
		"s|symbolic-link u|update parents preserve? reflink? remove-destination" + backupFlags + targetFlags}

func cp(c *tool.Call) error {
	cp, err := newCopier(c)
	if err != nil {
		return err
	}
	return eachPair(c, c.IsDir, func(source, dest string) error {
		if c.Has("parents") && c.Exists(source) {
			if err := makeDir(c, tool.Dirname(dest), fs.ModePerm&^c.Umask, true, func(string) {}); err != nil {
				return err
			}
		}
		return cp.copy(source, dest)
	})
}

// copier copies trees by change sets, so that files share their content and a new tree arrives in
// one commit.
type copier struct {
	tool.Walker
	recursive, keepMode, keepTime, keepLinks bool
	linking                                  bool // -l or -s
	now                                      time.Time
	firstNames                               map[uint64]string // of the files with several, at the destination

	dirs    []destination    // by depth
	pending memvfs.ChangeSet // at most one new entry, and what is beneath it
	first   string           // the name of that entry, for errors
	top     int              // its depth
}

type destination struct {
	name    string // as the user would write it; empty if it could not be made
	path    string // clean and absolute
	pending bool   // so nobody else can have put anything in it
}

// maxPending bounds a change set, so that the tree's caps stop a copy that would never end.
const maxPending = 1 << 16

func newCopier(c *tool.Call) (*copier, error) {
	cp := &copier{recursive: c.Has("r", "a"), linking: c.Has("l", "s"), now: time.Now(), firstNames: map[uint64]string{}}
	cp.Walker = tool.Walker{Call: c, Enter: cp.enterEntry, Leave: cp.leaveEntry, Follow: tool.FollowOperands}
	if chosen := c.Last("a", "d", "H", "L", "P").Name; chosen != "" || cp.recursive && !c.Has("l") {
		cp.Follow = tool.Following(chosen)
	}
	if when := c.Value("reflink", ""); when != "" && when != "auto" && when != "always" { // every copy shares its content
		return nil, tool.Problem("unsupported option %s", "--reflink="+when)
	}
	var kept []string
	for _, given := range c.Given {
		implied := map[string]string{"a": "all", "d": "links", "p": "mode,timestamps"}[given.Name]
		if given.Name == "preserve" {
			implied = cmp.Or(given.Value, "mode,timestamps")
		}
		kept = append(kept, strings.Split(implied, ",")...)
	}
	for _, attribute := range kept {
		if !slices.Contains([]string{"", "all", "links", "mode", "ownership", "timestamps"}, attribute) {
			return nil, tool.Problem("unsupported option %s", "--preserve="+attribute)
		}
		all := attribute == "all"
		cp.keepMode = cp.keepMode || all || attribute == "mode"
		cp.keepTime = cp.keepTime || all || attribute == "timestamps"
		cp.keepLinks = cp.keepLinks || all || attribute == "links"
	}
	return cp, nil
}

func (cp *copier) copy(from, to string) error {
	defer cp.FS.Pin()()
	source, err := cp.Stat(from, cp.Follow == tool.FollowOperands || cp.Follow == tool.FollowAll)
	if err != nil {
		return tool.While(err, "cannot stat %s", from)
	}
	if source.Mode.IsDir() {
		if !cp.recursive {
			return tool.Problem("-r not specified; omitting directory %s", from)
		}
		if resolved, err := cp.FS.Resolve(to); err == nil && memvfs.Within(resolved, source.Path) {
			return tool.Problem("cannot copy a directory, %s, into itself, %s", from, to)
		}
	}
	cp.dirs, cp.Quit = append(cp.dirs[:0], destination{name: to}), false
	cp.Visit(source)
	return nil
}

func (cp *copier) enterEntry(n *tool.Node) bool {
	dest, place := destination{name: cp.dirs[0].name}, cp.place
	if n.Depth > 0 {
		parent, base := cp.dirs[n.Depth-1], path.Base(n.Name)
		dest.name, dest.path = tool.Join(parent.name, base), tool.Join(parent.path, base)
		if parent.pending {
			place = cp.create
		}
	}
	cp.dirs = append(cp.dirs[:n.Depth], dest)
	err := place(n, &cp.dirs[n.Depth])
	if err != nil {
		cp.Report(tool.While(err, "cannot create %s", dest.name))
		cp.dirs[n.Depth].name = ""
	}
	return err == nil
}

// leaveEntry makes a new tree once it is complete, and gives any other directory its source's mode
// and time.
func (cp *copier) leaveEntry(n *tool.Node) {
	switch dest := cp.dirs[n.Depth]; {
	case dest.pending && n.Depth == cp.top:
		if err := cp.tryApply(); errors.Is(err, syscall.EEXIST) && cp.Exists(dest.name) {
			cp.Visit(n) // the name has been taken since, which calls for another look
		} else {
			cp.quitOn(err)
		}
	case !dest.pending && n.Mode.IsDir() && dest.name != "":
		cp.Report(tool.About(dest.name, cp.preserve(n, dest.name)))
	}
}

func (cp *copier) preserve(n *tool.Node, name string) (err error) {
	if cp.keepMode {
		err = cp.FS.Chmod(name, n.Mode)
	}
	if cp.keepTime && err == nil {
		err = cp.FS.Chtimes(name, time.Time{}, time.Unix(0, n.Mtime))
	}
	return err
}

// place copies an entry to where something may be already.
func (cp *copier) place(n *tool.Node, dest *destination) error {
	old, err := cp.Stat(dest.name, false)
	if errors.Is(err, syscall.ENOENT) && dest.name != "" {
		if !n.Mode.IsDir() && strings.HasSuffix(dest.name, "/") {
			return syscall.ENOTDIR
		}
		return cp.begin(n, dest)
	}
	if err != nil {
		return err
	}
	if !n.Mode.IsDir() && keeps(cp.Call, n, old) || cp.firstNames[n.Ino] == old.Path {
		return nil
	}
	replace := !n.Mode.IsDir() && (n.IsSymlink() || cp.Has("remove-destination") || cp.linking && cp.Has("f") || cp.firstNames[n.Ino] != "")
	if old.IsSymlink() && !replace && !n.Mode.IsDir() {
		old, err = cp.Stat(dest.name, true)
		if tool.IsMissing(err) {
			return errors.New("not writing through a dangling symlink")
		} else if err != nil {
			return err
		}
	}
	if target := leadsTo(cp.Call, n); target != "" && target == old.Path {
		old.Ino = n.Ino
	}
	dest.path, err = old.Path, mayReplace(n, old, "")
	if err == nil && !n.Mode.IsDir() {
		var moved bool
		moved, err = cp.backUp(n, dest.name)
		replace = replace || moved
	}
	switch {
	case err != nil || n.Mode.IsDir():
		return err
	case replace:
		if err := cp.FS.Unlink(dest.name); err != nil && !errors.Is(err, syscall.ENOENT) {
			return err
		}
		return cp.begin(n, dest)
	case cp.linking:
		return syscall.EEXIST
	case !old.Mode.IsRegular() || !n.Mode.IsRegular():
		return cp.copyBytes(n, dest.name, os.O_TRUNC)
	}
	err = cp.FS.WriteContent(dest.name, n.Content, n.Mode.Perm()&^cp.Umask)
	if err == nil {
		err = cp.preserve(n, dest.name)
	}
	if err == nil {
		cp.copied(n, dest)
	}
	return tool.DeniedAs(err, "open", dest.name)
}

// backUp moves aside the entry at a name, not what that leads to.
func (cp *copier) backUp(source *tool.Node, name string) (bool, error) {
	if !cp.Has("b", "backup", "S") {
		return false, nil
	}
	old, err := cp.Stat(name, false)
	if err != nil {
		return false, err
	}
	return backUp(cp.Call, source, old)
}

// begin starts a change set for an entry whose name is free, and which fails if it no longer is.
func (cp *copier) begin(n *tool.Node, dest *destination) error {
	parent, err := cp.FS.Lookup(tool.Dirname(dest.name))
	if err != nil {
		return err
	}
	base := path.Base(dest.name)
	cp.pending = memvfs.ChangeSet{Root: parent.Path, MustExist: true, Expect: map[string]memvfs.Version{base: {}}, Changes: cp.pending.Changes}
	cp.first, cp.top, dest.path = dest.name, n.Depth, tool.Join(parent.Path, base)
	return cp.create(n, dest)
}

// create copies an entry as a new one.
func (cp *copier) create(n *tool.Node, dest *destination) error {
	mode, mtime := n.Mode.Perm()&^cp.Umask, cp.now
	if cp.keepMode {
		mode = n.Mode
	}
	if cp.keepTime {
		mtime = time.Unix(0, n.Mtime)
	}
	change := memvfs.Change{Path: dest.path[len(cp.pending.Root):], Meta: memvfs.NewMeta(mode, mtime), Content: n.Content, Target: n.Target}
	switch first := cp.firstNames[n.Ino]; {
	case n.Mode.IsDir():
		change.Op = memvfs.PutDir
	case cp.linking || first != "":
		return cp.link(n, first, dest.name)
	case n.IsSymlink():
		change.Op = memvfs.PutSymlink
	case n.Mode.IsRegular():
		change.Op = memvfs.PutFile
	default:
		return cp.copyBytes(n, dest.name, os.O_EXCL)
	}
	cp.pending.Changes, dest.pending = append(cp.pending.Changes, change), true
	if len(cp.pending.Changes) < maxPending && !cp.Has("v") || cp.apply() {
		cp.copied(n, dest)
	}
	return nil
}

func (cp *copier) copied(n *tool.Node, dest *destination) {
	if cp.keepLinks && n.Links > 1 && !n.Mode.IsDir() {
		cp.firstNames[n.Ino] = dest.path
	}
	cp.Verbose("%s -> %s", n.Name, dest.name)
}

// link makes a link in place of a copy. first, if not empty, is an earlier copy of the same file.
func (cp *copier) link(n *tool.Node, first, name string) error {
	link, target := cp.FS.Link, cmp.Or(first, n.Path)
	if cp.Has("s") {
		link, target = cp.FS.Symlink, n.Name
		if !path.IsAbs(target) && tool.Dirname(name) != "." {
			return errors.New("can make relative symbolic links only in the current directory")
		}
	}
	if !cp.apply() {
		return nil
	}
	err := link(target, name)
	if err == nil {
		cp.Verbose("%s -> %s", n.Name, name)
	}
	return err
}

// apply makes the pending changes. If it cannot, the copy of this operand ends.
func (cp *copier) apply() bool {
	cp.quitOn(cp.tryApply())
	return !cp.Quit
}

func (cp *copier) quitOn(err error) {
	if err != nil {
		cp.Report(tool.While(tool.DeniedAs(err, "open", cp.first), "cannot create %s", cp.first))
		cp.Quit = true
	}
}

func (cp *copier) tryApply() error {
	if len(cp.pending.Changes) == 0 {
		return nil
	}
	err := cp.Ctx.Err()
	if err == nil {
		err = cp.FS.Apply(cp.pending)
	}
	cp.pending.Changes = cp.pending.Changes[:0]
	for i := cp.top; i < len(cp.dirs); i++ {
		cp.dirs[i].pending = false
	}
	if err != nil {
		clear(cp.firstNames)
	}
	if errors.Is(err, memvfs.ErrChanged) {
		return syscall.EEXIST
	}
	return err
}

// copyBytes copies from or to a device.
func (cp *copier) copyBytes(n *tool.Node, name string, flag int) error {
	if !cp.apply() {
		return nil
	}
	in, err := cp.Open(n.Path)
	if err != nil {
		return err
	}
	defer in.Close()
	cp.Flush()
	out, err := cp.FS.OpenFile(name, os.O_WRONLY|os.O_CREATE|flag, n.Mode.Perm()&^cp.Umask)
	if err != nil {
		return err
	}
	defer out.Close()
	err = tool.CopyStream(out, in)
	if err == nil && tool.RegularFile(out) != nil {
		err = cp.preserve(n, name)
	}
	if err == nil {
		cp.Verbose("%s -> %s", n.Name, name)
	}
	return err
}
