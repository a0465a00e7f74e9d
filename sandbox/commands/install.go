package commands

import (
	"io/fs"
	"time"

	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
)

var installUtility = tool.Utility{Run: install, Usage: "SOURCE... DEST, or -d DIRECTORY...",
	Flags: "c d|directory D m|mode= p|preserve-timestamps" + targetFlags}

func install(c *tool.Call) error {
	const usual = 0o755
	change, err := tool.ParseMode(c.Value("m", "755"))
	if err != nil {
		return err
	}
	makeDirs := func(name string) error {
		defer func(umask fs.FileMode) { c.Umask = umask }(c.Umask)
		c.Umask = fs.ModePerm &^ usual
		return makeDir(c, name, usual, true, func(made string) { c.Verbose("install: creating directory %s", made) })
	}
	if c.Has("d") {
		return c.Each(c.Operands, func(name string) error {
			if err := makeDirs(name); err != nil {
				return err
			}
			return tool.About(name, tool.DeniedAs(c.FS.Chmod(name, change.Apply(fs.ModeDir, 0)), "chmod", name))
		})
	}
	if c.Has("D") && c.Has("t") {
		if err := makeDirs(c.Value("t", "")); err != nil {
			return err
		}
	}
	return eachPair(c, c.IsDir, func(from, to string) error {
		source, err := c.Stat(from, true)
		if err != nil {
			return tool.While(err, "cannot stat %s", from)
		}
		if source.Mode.IsDir() {
			return tool.Problem("omitting directory %s", from)
		}
		if dest, err := c.Stat(to, false); err == nil {
			if err := mayReplace(source, dest, ""); err != nil {
				return err
			}
		} else if c.Has("D") {
			if err := makeDirs(tool.Dirname(to)); err != nil {
				return err
			}
		}
		var mtime time.Time
		if c.Has("p") {
			mtime = time.Unix(0, source.Mtime)
		}
		err = replaceWith(c, to, change.Apply(0, 0), mtime, func() error {
			return c.WithInput(from, func(in *tool.Input) error { return tool.CopyStream(c.Out, in) })
		})
		if err == nil {
			c.Verbose("%s -> %s", from, to)
		}
		return err
	})
}
