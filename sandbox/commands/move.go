package commands

import (
	"cmp"
	"errors"
	"path"
	"syscall"

	"github.com/vfsmirror/vfsmirror/memvfs"
)

var mvUtility = utility{run: mv, usage: "SOURCE... DEST", flags: "f|force n|no-clobber u|update" + targetFlags}

func mv(c *call) error {
	if c.last("f", "n").name == "f" {
		c.drop("n")
	}
	return c.eachPair(c.isDir, c.move)
}

func (c *call) move(from, to string) error {
	source, err := c.stat(from, false)
	if err != nil {
		return while(err, "cannot stat %s", from)
	}
	dest, absent := c.stat(to, false)
	if absent == nil {
		if c.keeps(source, dest) {
			return nil
		}
		if c.leadsTo(source, dest) {
			source.Ino = dest.Ino
		}
		if err := mayReplace(source, dest); err != nil {
			return err
		}
	}
	rename := func(name string) error { return c.FS.RenameAt(name, c.FS.FS, to, !errors.Is(absent, syscall.ENOENT)) }
	err = rename(from)
	if errors.Is(err, syscall.EXDEV) {
		err = moveByCopy(c, source, to, rename)
	}
	switch {
	case errors.Is(err, syscall.EEXIST) && c.exists(to):
		return c.move(from, to) // the name has been taken since, which calls for another look
	case errors.Is(err, syscall.EINVAL):
		return problem("cannot move %s to a subdirectory of itself, %s", from, to)
	case err == nil:
		c.verbose("renamed %s -> %s", from, to)
	}
	return while(err, "cannot move %s to %s", from, to)
}

// moveByCopy moves between the tree's roots. rename puts the complete copy in its place, and the
// source goes only if it is still what was copied.
func moveByCopy(c *call, source *node, to string, rename func(string) error) error {
	removal := memvfs.ChangeSet{Root: path.Dir(source.Path), MustExist: true, Expect: map[string]memvfs.Version{},
		Changes: []memvfs.Change{{Op: memvfs.Delete, Path: path.Base(source.Path)}}}
	if !c.FS.Writable(removal.Root) || !c.FS.Writable(dirname(to)) {
		return deniedAs(syscall.EACCES, "rename", source.name)
	}
	entries, err := c.FS.List(source.Path, -1)
	if err != nil {
		return err
	}
	for _, e := range entries {
		removal.Expect[e.Path[len(removal.Root):]] = memvfs.Version{Ino: e.Ino, Ctime: e.Ctime}
	}
	step, temp := *c, tempNameBeside(to)
	step.options, step.status = options{given: []option{{name: "a"}}}, 0
	cp, err := newCopier(&step)
	if err == nil {
		err = cp.copy(source.name, temp)
	}
	err = cmp.Or(err, c.ctx.Err())
	if err == nil && step.status != 0 {
		err = errors.New("not all was copied, so the source stays")
	}
	if err == nil {
		err = rename(temp)
	}
	if err != nil {
		_ = c.FS.RemoveAll(temp) // the first error is the one that matters
		return err
	}
	err = c.FS.Apply(removal)
	if errors.Is(err, memvfs.ErrChanged) {
		return errors.New("the source changed while it was copied, so it stays")
	}
	return err
}
