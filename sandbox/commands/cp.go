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
)

var cpUtility = utility{run: cp, usage: "SOURCE... DEST",
	flags: "a|archive d f|force H l|link L|dereference n|no-clobber p P|no-dereference r|R|recursive " +
		"s|symbolic-link u|update parents preserve? remove-destination" + targetFlags}

func cp(c *call) error {
	cp, err := newCopier(c)
	if err != nil {
		return err
	}
	return c.eachPair(c.isDir, func(source, dest string) error {
		if _, err := c.FS.Lstat(source); err == nil && c.has("parents") {
			if err := c.makeDir(dirname(dest), fs.ModePerm&^c.Umask, true, func(string) {}); err != nil {
				return err
			}
		}
		return cp.copy(source, dest)
	})
}

// copier copies trees by change sets, so that files share their content and a new tree arrives in
// one commit.
type copier struct {
	walker
	recursive, keepMode, keepTime, keepLinks bool
	linking                                  bool // -l or -s
	now                                      time.Time
	firstNames                               map[uint64]string // of the files with several, at the destination

	dirs    []destination // by depth
	pending memvfs.ChangeSet
	first   string // the name of the first pending entry, for errors
	applied int    // counts the change sets
}

type destination struct {
	name    string // as the user would write it; empty if it could not be made
	path    string // clean and absolute
	fresh   bool   // nothing was there
	applied int    // the number of change sets before it
}

// maxPending bounds a change set, so that the tree's caps stop a copy that would never end.
const maxPending = 1 << 16

func newCopier(c *call) (*copier, error) {
	cp := &copier{recursive: c.has("r", "a"), linking: c.has("l", "s"), now: time.Now(), firstNames: map[uint64]string{}}
	cp.pending.MustExist = true
	cp.walker = walker{call: c, enter: cp.enterEntry, leave: cp.leaveEntry, follow: followOperands}
	if chosen := c.last("a", "d", "H", "L", "P").name; chosen != "" || cp.recursive && !c.has("l") {
		cp.follow = following(chosen)
	}
	var kept []string
	for _, given := range c.given {
		implied := map[string]string{"a": "all", "d": "links", "p": "mode,timestamps"}[given.name]
		if given.name == "preserve" {
			implied = cmp.Or(given.value, "mode,timestamps")
		}
		kept = append(kept, strings.Split(implied, ",")...)
	}
	for _, attribute := range kept {
		if !slices.Contains([]string{"", "all", "links", "mode", "ownership", "timestamps"}, attribute) {
			return nil, problem("unsupported option %s", "--preserve="+attribute)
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
	source, err := cp.stat(from, cp.follow == followOperands || cp.follow == followAll)
	if err != nil {
		return while(err, "cannot stat %s", from)
	}
	if source.Mode.IsDir() {
		if !cp.recursive {
			return problem("-r not specified; omitting directory %s", from)
		}
		if resolved, err := cp.FS.Resolve(to); err == nil && memvfs.Within(resolved, source.Path) {
			return problem("cannot copy a directory, %s, into itself, %s", from, to)
		}
	}
	cp.dirs, cp.quit = append(cp.dirs[:0], destination{name: to}), false
	cp.visit(source)
	cp.apply()
	return nil
}

func (cp *copier) enterEntry(n *node) bool {
	dest, parent := cp.dirs[0], destination{}
	if n.depth > 0 {
		parent = cp.dirs[n.depth-1]
		base := path.Base(n.name)
		dest = destination{name: join(parent.name, base), path: join(parent.path, base), fresh: parent.fresh}
	}
	var err error
	if dest.applied = cp.applied; parent.fresh {
		err = cp.create(n, &dest)
	} else {
		err = cp.place(n, &dest)
	}
	if err != nil {
		cp.report(while(err, "cannot create %s", dest.name))
		dest.name = ""
	}
	cp.dirs = append(cp.dirs[:n.depth], dest)
	return err == nil
}

// leaveEntry gives a directory its source's mode and time, if filling it has changed them.
func (cp *copier) leaveEntry(n *node) {
	dest := cp.dirs[n.depth]
	if !n.Mode.IsDir() || dest.name == "" || dest.fresh && dest.applied == cp.applied {
		return
	}
	if cp.keepMode || cp.keepTime {
		cp.apply()
		cp.report(about(dest.name, cp.preserve(n, dest.name)))
	}
}

func (cp *copier) preserve(n *node, name string) (err error) {
	if cp.keepMode {
		err = cp.FS.Chmod(name, n.Mode)
	}
	if cp.keepTime && err == nil {
		err = cp.FS.Chtimes(name, time.Time{}, time.Unix(0, n.Mtime))
	}
	return err
}

// place copies an entry to where something may be already.
func (cp *copier) place(n *node, dest *destination) error {
	old, err := cp.stat(dest.name, false)
	if errors.Is(err, syscall.ENOENT) && dest.name != "" {
		if !n.Mode.IsDir() && strings.HasSuffix(dest.name, "/") {
			return syscall.ENOTDIR
		}
		parent, err := cp.FS.Lookup(dirname(dest.name))
		if err != nil {
			return err
		}
		dest.path, dest.fresh = join(parent.Path, path.Base(dest.name)), true
		cp.moveTo(parent.Path)
		return cp.create(n, dest)
	}
	if err != nil {
		return err
	}
	if !n.Mode.IsDir() && cp.keeps(n, old) {
		return nil
	}
	replace := !n.Mode.IsDir() && (n.isSymlink() || cp.has("remove-destination") || cp.linking && cp.has("f"))
	if old.isSymlink() && !replace && !n.Mode.IsDir() {
		if old, err = cp.stat(dest.name, true); isMissing(err) {
			return errors.New("not writing through a dangling symlink")
		} else if err != nil {
			return err
		}
	}
	if cp.leadsTo(n, old) {
		old.Ino = n.Ino
	}
	switch dest.path, err = old.Path, mayReplace(n, old); {
	case err != nil || n.Mode.IsDir():
		return err
	case replace:
		if cp.linking {
			err = cp.FS.Remove(dest.name)
		}
		cp.moveTo(path.Dir(old.Path))
		return cmp.Or(err, cp.create(n, dest))
	case cp.linking:
		return syscall.EEXIST
	case old.Mode.IsRegular() && old.Links == 1 && cp.FS.Writable(path.Dir(old.Path)):
		if !cp.keepMode {
			n.Mode = n.Mode.Type() | old.Mode
		}
		cp.moveTo(path.Dir(old.Path))
		return cp.put(n, dest, n.Mode)
	}
	return cp.copyBytes(n, dest.name)
}

// create copies an entry as a new one.
func (cp *copier) create(n *node, dest *destination) error {
	if cp.keepMode {
		return cp.put(n, dest, n.Mode)
	}
	return cp.put(n, dest, n.Mode.Perm()&^cp.Umask)
}

func (cp *copier) put(n *node, dest *destination, mode fs.FileMode) error {
	change := memvfs.Change{Meta: memvfs.NewMeta(mode, cp.now), Content: n.Content, Target: n.Target}
	if cp.keepTime {
		change.Meta = memvfs.NewMeta(mode, time.Unix(0, n.Mtime))
	}
	switch first := cp.firstNames[n.Ino]; {
	case n.Mode.IsDir():
		change.Op = memvfs.PutDir
	case cp.linking || first != "":
		return cp.link(n, first, dest.name)
	case n.isSymlink():
		change.Op = memvfs.PutSymlink
	case n.Mode.IsRegular():
		change.Op = memvfs.PutFile
	default:
		return cp.copyBytes(n, dest.name)
	}
	if cp.keepLinks && n.Links > 1 && !n.Mode.IsDir() {
		cp.firstNames[n.Ino] = dest.path
	}
	if len(cp.pending.Changes) == 0 {
		cp.first = dest.name
	}
	change.Path = dest.path[len(cp.pending.Root):]
	cp.pending.Changes = append(cp.pending.Changes, change)
	if len(cp.pending.Changes) == maxPending || cp.has("v") {
		cp.apply()
	}
	if !cp.quit {
		cp.verbose("%s -> %s", n.name, dest.name)
	}
	return nil
}

// link makes a link in place of a copy. first, if not empty, is an earlier copy of the same file.
func (cp *copier) link(n *node, first, name string) error {
	link, target := cp.FS.Link, cmp.Or(first, n.Path)
	if cp.has("s") {
		if link, target = cp.FS.Symlink, n.name; !path.IsAbs(target) && dirname(name) != "." {
			return errors.New("can make relative symbolic links only in the current directory")
		}
	}
	if cp.apply(); cp.quit {
		return nil
	}
	err := link(target, name)
	if errors.Is(err, syscall.EEXIST) && !cp.linking {
		err = cp.replaceByLink(link, target, name)
	}
	if err == nil {
		cp.verbose("%s -> %s", n.name, name)
	}
	return err
}

// moveTo makes dir the root of the pending changes.
func (cp *copier) moveTo(dir string) {
	if dir != cp.pending.Root {
		cp.apply()
		cp.pending.Root = dir
	}
}

// apply makes the pending changes. If it cannot, the copy of this operand ends.
func (cp *copier) apply() {
	if len(cp.pending.Changes) == 0 {
		return
	}
	err := cp.ctx.Err()
	if err == nil {
		err = cp.FS.Apply(cp.pending)
	}
	if err != nil {
		cp.report(while(deniedAs(err, "open", cp.first), "cannot create %s", cp.first))
		cp.quit = true
		clear(cp.firstNames)
	}
	cp.pending.Changes = cp.pending.Changes[:0]
	cp.applied++
}

// copyBytes is for what a change set cannot do: devices, and writing to a file with several names.
func (cp *copier) copyBytes(n *node, name string) error {
	in, err := cp.open(n.Path)
	if err != nil {
		return err
	}
	defer in.close()
	cp.flush()
	out, err := cp.FS.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, n.Mode.Perm()&^cp.Umask)
	if err != nil {
		return err
	}
	defer out.Close()
	if err = copyStream(out, in); err == nil && regularFile(out) != nil {
		err = cp.preserve(n, name)
	}
	if err == nil {
		cp.verbose("%s -> %s", n.name, name)
	}
	return err
}
