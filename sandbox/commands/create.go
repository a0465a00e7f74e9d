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
)

var mkdirUtility = utility{run: mkdir, usage: "DIRECTORY...", flags: "m|mode= p|parents v|verbose"}

func mkdir(c *call) error {
	usual := fs.ModePerm &^ c.Umask
	mode := usual
	if c.has("m") {
		change, err := parseMode(c.value("m", ""))
		if err != nil {
			return err
		}
		mode = change.Apply(fs.ModeDir|fs.ModePerm, c.Umask)
	}
	return c.each(c.operands, func(name string) error {
		return c.makeDir(name, mode, c.has("p"), func(made string) { c.verbose("mkdir: created directory %s", made) })
	})
}

// makeDir makes a directory and, if asked, its parents, and tells made of each.
func (c *call) makeDir(name string, mode fs.FileMode, parents bool, made func(name string)) error {
	err := c.FS.Mkdir(name, mode)
	if parent := dirname(name); parents && errors.Is(err, syscall.ENOENT) && parent != name && name != "" {
		if err := c.makeDir(parent, fs.ModePerm&^c.Umask|0o300, true, made); err != nil {
			return err
		}
		err = c.FS.Mkdir(name, mode)
	}
	if err == nil {
		made(name)
	} else if parents && c.isDir(name) {
		return nil
	}
	return while(err, "cannot create directory %s", name)
}

var touchUtility = utility{run: touch, usage: "FILE...", flags: "a c|no-create d|date= h|no-dereference m r|reference= t="}

func touch(c *call) error {
	when, err := chosenTime(c)
	if c.has("t") && err == nil {
		when, err = parseStamp(c.value("t", ""), when)
	}
	if err != nil {
		return err
	}
	if c.has("a") && !c.has("m") {
		when = time.Time{} // the tree keeps no access time
	}
	setTime := c.FS.Chtimes
	if c.has("h") {
		setTime = c.FS.Lchtimes
	}
	return c.each(c.operands, func(name string) error {
		err := setTime(name, when, when)
		switch missing := errors.Is(err, syscall.ENOENT); {
		case missing && c.has("c"):
			return nil
		case missing && !c.has("h"):
			err = c.createEmpty(name, 0, 0o666)
			if err == nil && c.has("d", "r", "t") {
				err = setTime(name, when, when)
			}
		}
		return while(deniedAs(err, "open", name), "cannot touch %s", name)
	})
}

func (c *call) createEmpty(name string, flag int, perm fs.FileMode) error {
	file, err := c.FS.OpenFile(name, os.O_WRONLY|os.O_CREATE|flag, perm&^c.Umask)
	if err != nil {
		return err
	}
	return file.Close()
}

var mktempUtility = utility{run: mktemp, usage: "[TEMPLATE]", flags: "d|directory p= t u|dry-run suffix= tmpdir?"}

func mktemp(c *call) error {
	if err := c.expect(0, 1); err != nil {
		return err
	}
	template := c.operandsOr("tmp.XXXXXXXXXX")[0]
	end := strings.LastIndexByte(template, 'X') + 1
	prefix, suffix := strings.TrimRight(template[:end], "X"), template[end:]+c.value("suffix", "")
	random := make([]byte, end-len(prefix))
	if len(random) < 3 || strings.Contains(suffix, "/") {
		return problem("too few X's in template %s", template)
	}
	if len(c.operands) == 0 || c.has("p", "t", "tmpdir") {
		prefix = join(cmp.Or(c.last("p", "tmpdir").value, c.Getenv("TMPDIR"), "/tmp"), prefix)
	}
	const letters = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	var err error = syscall.EEXIST
	for tries := 0; tries < 10_000 && errors.Is(err, syscall.EEXIST); tries++ {
		for i := range random {
			random[i] = letters[rand.IntN(len(letters))]
		}
		switch name := prefix + string(random) + suffix; {
		case c.has("u"):
			if !c.exists(name) {
				err = nil
			}
		case c.has("d"):
			err = c.FS.Mkdir(name, 0o700&^c.Umask)
		default:
			err = c.createEmpty(name, os.O_EXCL, 0o600)
		}
	}
	if err == nil {
		c.printLine(prefix + string(random) + suffix)
	}
	return while(err, "failed to create via template %s", prefix+strings.Repeat("X", len(random))+suffix)
}

var syncUtility = utility{usage: "[FILE]...", flags: "d|data f|file-system", run: func(c *call) error {
	for _, name := range c.operands {
		_, err := c.FS.Lookup(name)
		c.report(while(err, "error opening %s", name))
	}
	return c.FS.Flush(c.ctx)
}}
