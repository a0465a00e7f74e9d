package commands

import (
	"errors"
	"path"
	"syscall"

	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
)

var mvUtility = tool.Utility{Run: mv, Usage: "SOURCE... DEST", Flags: "f|force n|no-clobber u|update" + backupFlags + targetFlags}

func mv(c *tool.Call) error {
	if c.Last("f", "n").Name == "f" {
		c.Drop("n")
	}
	return eachPair(c, c.IsDir, func(from, to string) error { return move(c, from, to) })
}

func move(c *tool.Call, from, to string) error {
	source, err := c.Stat(from, false)
	if err != nil {
		return tool.While(err, "cannot stat %s", from)
	}
	dest, absent := c.Stat(to, false)
	if absent == nil {
		if keeps(c, source, dest) {
			return nil
		}
		if err := mayReplace(source, dest, leadsTo(c, source)); err != nil {
			return err
		}
		if moved, err := backUp(c, source, dest); err != nil {
			return tool.While(err, "cannot back up %s", to)
		} else if moved {
			absent = syscall.ENOENT
		}
	}
	rename := func(name string) error { return c.FS.RenameAt(name, c.FS.FS, to, !errors.Is(absent, syscall.ENOENT)) }
	err = rename(from)
	if errors.Is(err, syscall.EXDEV) {
		err = moveByCopy(c, source, to, rename)
	}
	switch {
	case errors.Is(err, syscall.EEXIST) && c.Exists(to):
		return move(c, from, to) // the name has been taken since, which calls for another look
	case errors.Is(err, syscall.EINVAL):
		return tool.Problem("cannot move %s to a subdirectory of itself, %s", from, to)
	case err == nil:
		c.Verbose("renamed %s -> %s", from, to)
	}
	return tool.While(err, "cannot move %s to %s", from, to)
}

// moveByCopy moves between the tree's roots. rename puts the complete copy in its place, and the
// source goes only if it is still what was copied.
func moveByCopy(c *tool.Call, source *tool.Node, to string, rename func(string) error) error {
	removal := memvfs.ChangeSet{Root: path.Dir(source.Path), MustExist: true, Expect: map[string]memvfs.Version{},
		Changes: []memvfs.Change{{Op: memvfs.Delete, Path: path.Base(source.Path)}}}
	if !c.FS.Writable(removal.Root) || !c.FS.Writable(tool.Dirname(to)) {
		return tool.DeniedAs(syscall.EACCES, "rename", source.Name)
	}
	entries, err := c.FS.List(source.Path, -1)
	if err != nil {
		return err
	}
	for _, e := range entries {
		removal.Expect[e.Path[len(removal.Root):]] = memvfs.Version{Ino: e.Ino, Ctime: e.Ctime}
	}
	step, temp := *c, tempNameBeside(to)
	step.Options, step.Status = tool.Options{Given: []tool.Option{{Name: "a"}}}, 0
	cp, err := newCopier(&step)
	if err == nil {
		err = cp.copy(source.Name, temp)
	}
	if err == nil {
		err = c.Ctx.Err()
	}
	if err == nil && step.Status != 0 {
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
