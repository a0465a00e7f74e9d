package commands

import (
	"errors"
	"path"
	"strings"
	"syscall"

	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
)

var basenameUtility = tool.Utility{Run: basename, Usage: "NAME [SUFFIX]", Flags: "a|multiple s|suffix= z|zero", Ordered: true}

func basename(c *tool.Call) error {
	names, suffix := c.Operands, c.Value("s", "")
	if !c.Has("a", "s") {
		if err := c.Expect(1, 2); err != nil {
			return err
		}
		names, suffix = names[:1], strings.Join(names[1:], "")
	}
	return c.Each(names, func(name string) error {
		if name != "" {
			name = path.Base(name)
		}
		if name != suffix {
			name = strings.TrimSuffix(name, suffix)
		}
		c.PrintLine(name)
		return nil
	})
}

var dirnameUtility = tool.Utility{Usage: "NAME...", Flags: "z|zero", Run: func(c *tool.Call) error {
	return c.Each(c.Operands, func(name string) error {
		c.PrintLine(tool.Dirname(name))
		return nil
	})
}}

const canonicalFlags = "e|canonicalize-existing m|canonicalize-missing z|zero "

var readlinkUtility = tool.Utility{Run: readlink, Usage: "FILE...", Flags: canonicalFlags + "f|canonicalize n|no-newline v|verbose"}

func readlink(c *tool.Call) error {
	read := c.FS.Readlink
	if c.Has("e", "f", "m") {
		read = func(name string) (string, error) { return canonical(c, name) }
	}
	return c.Each(c.Operands, func(name string) error {
		target, err := read(name)
		switch {
		case err != nil:
			return c.UnlessQuiet(!c.Has("v"), tool.About(name, err))
		case c.Has("n") && len(c.Operands) == 1:
			c.Print(target)
		default:
			c.PrintLine(target)
		}
		return nil
	})
}

// canonical resolves a path of which all must exist (-e), none (-m), or all but the last name.
func canonical(c *tool.Call, name string) (string, error) {
	entry, err := c.FS.Lookup(name)
	switch rule := c.Last("e", "f", "m").Name; {
	case !tool.IsMissing(err) || rule == "e":
		return entry.Path, err
	case rule == "m":
		return c.FS.Resolve(name)
	case errors.Is(err, syscall.ENOENT) && c.IsDir(tool.Dirname(name)):
		if resolved, err := c.FS.Resolve(name); err != nil || c.IsDir(path.Dir(resolved)) {
			return resolved, err
		}
	}
	return "", err
}

var realpathUtility = tool.Utility{Run: realpath, Usage: "FILE...",
	Flags: canonicalFlags + "q|quiet s|strip|no-symlinks relative-base= relative-to="}

func realpath(c *tool.Call) error {
	resolve := func(name string) (string, error) {
		resolved, err := canonical(c, name)
		if c.Has("s") && path.IsAbs(name) {
			resolved = path.Clean(name)
		} else if c.Has("s") {
			resolved = path.Join(c.Dir, name)
		}
		return resolved, tool.About(name, err)
	}
	base, err := resolve(c.Value("relative-base", "/"))
	if err != nil && c.Has("relative-base") {
		return err
	}
	from := base
	if c.Has("relative-to") {
		from, err = resolve(c.Value("relative-to", ""))
		if err != nil {
			return err
		}
	}
	return c.Each(c.Operands, func(name string) error {
		resolved, err := resolve(name)
		if err != nil {
			return c.UnlessQuiet(c.Has("q"), err)
		}
		if c.Has("relative-base") && memvfs.Within(resolved, base) && memvfs.Within(from, base) ||
			c.Has("relative-to") && !c.Has("relative-base") {
			resolved = relativePath(from, resolved)
		}
		c.PrintLine(resolved)
		return nil
	})
}

// relativePath leads from one clean absolute path to another.
func relativePath(from, to string) string {
	up := "."
	for ; !memvfs.Within(to, from); from = path.Dir(from) {
		up += "/.."
	}
	return path.Join(up, to[len(from):])
}
