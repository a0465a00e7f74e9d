package commands

import (
	"errors"
	"path"
	"strings"
	"syscall"

	"github.com/vfsmirror/vfsmirror/memvfs"
)

var basenameUtility = utility{run: basename, usage: "NAME [SUFFIX]", flags: "a|multiple s|suffix= z|zero", ordered: true}

func basename(c *call) error {
	names, suffix := c.operands, c.value("s", "")
	if !c.has("a", "s") {
		if err := c.expect(1, 2); err != nil {
			return err
		}
		names, suffix = names[:1], strings.Join(names[1:], "")
	}
	return c.each(names, func(name string) error {
		if name != "" {
			name = path.Base(name)
		}
		if name != suffix {
			name = strings.TrimSuffix(name, suffix)
		}
		c.printLine(name)
		return nil
	})
}

var dirnameUtility = utility{usage: "NAME...", flags: "z|zero", run: func(c *call) error {
	return c.each(c.operands, func(name string) error {
		c.printLine(dirname(name))
		return nil
	})
}}

const canonicalFlags = "e|canonicalize-existing m|canonicalize-missing z|zero "

var readlinkUtility = utility{run: readlink, usage: "FILE...", flags: canonicalFlags + "f|canonicalize n|no-newline v|verbose"}

func readlink(c *call) error {
	read := c.FS.Readlink
	if c.has("e", "f", "m") {
		read = c.canonical
	}
	return c.each(c.operands, func(name string) error {
		target, err := read(name)
		switch {
		case err != nil:
			return c.unlessQuiet(!c.has("v"), about(name, err))
		case c.has("n") && len(c.operands) == 1:
			c.print(target)
		default:
			c.printLine(target)
		}
		return nil
	})
}

// unlessQuiet makes the command fail without a message if quiet. A denial is never hidden, because
// callers recognize one by its message.
func (c *call) unlessQuiet(quiet bool, err error) error {
	if _, ok := errors.AsType[syscall.Errno](err); ok && quiet && !errors.Is(err, syscall.EACCES) {
		c.status = c.trouble
		return nil
	}
	return err
}

// canonical resolves a path of which all must exist (-e), none (-m), or all but the last name.
func (c *call) canonical(name string) (string, error) {
	entry, err := c.FS.Lookup(name)
	switch rule := c.last("e", "f", "m").name; {
	case !isMissing(err) || rule == "e":
		return entry.Path, err
	case rule == "m":
		return c.FS.Resolve(name)
	case errors.Is(err, syscall.ENOENT) && c.isDir(dirname(name)):
		if resolved, err := c.FS.Resolve(name); err != nil || c.isDir(path.Dir(resolved)) {
			return resolved, err
		}
	}
	return "", err
}

var realpathUtility = utility{run: realpath, usage: "FILE...",
	flags: canonicalFlags + "q|quiet s|strip|no-symlinks relative-base= relative-to="}

func realpath(c *call) error {
	resolve := func(name string) (string, error) {
		resolved, err := c.canonical(name)
		if c.has("s") && path.IsAbs(name) {
			resolved = path.Clean(name)
		} else if c.has("s") {
			resolved = path.Join(c.Dir, name)
		}
		return resolved, about(name, err)
	}
	base, err := resolve(c.value("relative-base", "/"))
	if err != nil && c.has("relative-base") {
		return err
	}
	from := base
	if c.has("relative-to") {
		from, err = resolve(c.value("relative-to", ""))
		if err != nil {
			return err
		}
	}
	return c.each(c.operands, func(name string) error {
		resolved, err := resolve(name)
		if err != nil {
			return c.unlessQuiet(c.has("q"), err)
		}
		if c.has("relative-base") && memvfs.Within(resolved, base) && memvfs.Within(from, base) ||
			c.has("relative-to") && !c.has("relative-base") {
			resolved = relativePath(from, resolved)
		}
		c.printLine(resolved)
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
