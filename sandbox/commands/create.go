package commands

import (
	"cmp"
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
)

var mkdirUtility = tool.Utility{Run: mkdir, Usage: "DIRECTORY...", Flags: "m|mode= p|parents v|verbose"}

func mkdir(c *tool.Call) error {
	usual := fs.ModePerm &^ c.Umask
	mode := usual
	if c.Has("m") {
		change, err := tool.ParseMode(c.Value("m", ""))
		if err != nil {
			return err
		}
		mode = change.Apply(fs.ModeDir|fs.ModePerm, c.Umask)
	}
	return c.Each(c.Operands, func(name string) error {
		return makeDir(c, name, mode, c.Has("p"), func(made string) { c.Verbose("mkdir: created directory %s", made) })
	})
}

// makeDir makes a directory and, if asked, its parents, and tells made of each.
func makeDir(c *tool.Call, name string, mode fs.FileMode, parents bool, made func(name string)) error {
	err := c.FS.Mkdir(name, mode)
	if parent := tool.Dirname(name); parents && errors.Is(err, syscall.ENOENT) && parent != name && name != "" {
		if err := makeDir(c, parent, fs.ModePerm&^c.Umask|0o300, true, made); err != nil {
			return err
		}
		err = c.FS.Mkdir(name, mode)
	}
	if err == nil {
		made(name)
	} else if parents && c.IsDir(name) {
		return nil
	}
	return tool.While(err, "cannot create directory %s", name)
}

var touchUtility = tool.Utility{Run: touch, Usage: "FILE...", Flags: "a c|no-create d|date= h|no-dereference m r|reference= t="}

func touch(c *tool.Call) error {
	when, err := chosenTime(c)
	if c.Has("t") && err == nil {
		when, err = parseStamp(c.Value("t", ""), when)
	}
	if err != nil {
		return err
	}
	if c.Has("a") && !c.Has("m") {
		when = time.Time{} // the tree keeps no access time
	}
	setTime := c.FS.Chtimes
	if c.Has("h") {
		setTime = c.FS.Lchtimes
	}
	return c.Each(c.Operands, func(name string) error {
		err := setTime(name, when, when)
		switch missing := errors.Is(err, syscall.ENOENT); {
		case missing && c.Has("c"):
			return nil
		case missing && !c.Has("h"):
			err = createEmpty(c, name, 0, 0o666)
			if err == nil && c.Has("d", "r", "t") {
				err = setTime(name, when, when)
			}
		}
		return tool.While(tool.DeniedAs(err, "open", name), "cannot touch %s", name)
	})
}

func createEmpty(c *tool.Call, name string, flag int, perm fs.FileMode) error {
	file, err := c.FS.OpenFile(name, os.O_WRONLY|os.O_CREATE|flag, perm&^c.Umask)
	if err != nil {
		return err
	}
	return file.Close()
}

var mktempUtility = tool.Utility{Run: mktemp, Usage: "[TEMPLATE]", Flags: "d|directory p= t u|dry-run suffix= tmpdir?"}

func mktemp(c *tool.Call) error {
	if err := c.Expect(0, 1); err != nil {
		return err
	}
	template := c.OperandsOr("tmp.XXXXXXXXXX")[0]
	end := strings.LastIndexByte(template, 'X') + 1
	prefix, suffix := strings.TrimRight(template[:end], "X"), template[end:]+c.Value("suffix", "")
	random := make([]byte, end-len(prefix))
	if len(random) < 3 || strings.Contains(suffix, "/") {
		return tool.Problem("too few X's in template %s", template)
	}
	if len(c.Operands) == 0 || c.Has("p", "t", "tmpdir") {
		prefix = tool.Join(cmp.Or(c.Last("p", "tmpdir").Value, c.Getenv("TMPDIR"), "/tmp"), prefix)
	}
	const letters = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	var err error = syscall.EEXIST
	for tries := 0; tries < 10_000 && errors.Is(err, syscall.EEXIST); tries++ {
		for i := range random {
			random[i] = letters[rand.IntN(len(letters))]
		}
		switch name := prefix + string(random) + suffix; {
		case c.Has("u"):
			err = checkFree(c, name)
		case c.Has("d"):
			err = c.FS.Mkdir(name, 0o700&^c.Umask)
		default:
			err = createEmpty(c, name, os.O_EXCL, 0o600)
		}
	}
	if err == nil {
		c.PrintLine(prefix + string(random) + suffix)
	}
	return tool.While(err, "failed to create via template %s", prefix+strings.Repeat("X", len(random))+suffix)
}

// checkFree fails if a name is taken, or could never be made.
func checkFree(c *tool.Call, name string) error {
	switch _, err := c.Stat(name, false); {
	case err == nil:
		return syscall.EEXIST
	case errors.Is(err, syscall.ENOTDIR):
		return err
	}
	return nil
}

var syncUtility = tool.Utility{Usage: "[FILE]...", Flags: "d|data f|file-system", Run: func(c *tool.Call) error {
	for _, name := range c.Operands {
		_, err := c.FS.Lookup(name)
		c.Report(tool.While(err, "error opening %s", name))
	}
	return c.FS.Flush(c.Ctx)
}}
