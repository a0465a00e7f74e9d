package shell

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/vfsmirror/vfsmirror/memvfs"
)

func (sh *shell) cd(args []string) int {
	flags, args := sh.flags(args, "LP")
	if len(args) > 1 {
		return sh.errorf("too many arguments")
	}
	dir, variable := firstOr(args, ""), ""
	if len(args) == 0 {
		variable = "HOME"
	} else if dir == "-" {
		variable = "OLDPWD"
	}
	if variable != "" {
		var ok bool
		dir, ok = sh.load(reference{name: variable})
		if !ok {
			return sh.errorf("%s not set", variable)
		}
	}
	if status := sh.chdir(dir, flags.has('P')); status != 0 || variable != "OLDPWD" {
		return status
	}
	return sh.print(sh.dir + "\n")
}

// chdir takes ".." from the path as it was spelled, unless physical or that leads nowhere.
func (sh *shell) chdir(dir string, physical bool) int {
	logical := path.Clean(dir)
	if !path.IsAbs(dir) {
		logical = path.Join(sh.dir, dir)
	}
	if _, err := sh.proc.FS.Stat(cmp.Or(dir, ".")); err != nil && !strings.HasPrefix(dir, "..") {
		return sh.fail(err, dir)
	}
	if physical || sh.proc.Chdir(logical) != nil {
		if err := sh.proc.Chdir(dir); err != nil {
			return sh.fail(err, dir)
		}
		logical = sh.proc.Dir
	}
	sh.set("OLDPWD", sh.dir)
	sh.writable("OLDPWD").attrs |= exported
	sh.set("PWD", logical)
	sh.dir = logical
	return 0
}

func (sh *shell) pwd(args []string) int {
	flags, _ := sh.flags(args, "LP")
	if !flags.has('P') && (!sh.standalone || flags.has('L')) {
		return sh.print(sh.dir + "\n")
	}
	dir, err := sh.proc.FS.Resolve(".")
	if err != nil {
		dir = sh.proc.Dir // the grants need not cover it
	}
	return sh.print(dir + "\n")
}

func (sh *shell) pushd(args []string) int {
	_, args = sh.flags(args, "")
	from, stack := sh.dir, sh.dirStack
	if len(args) == 0 {
		if len(stack) == 0 {
			return sh.errorf("no other directory")
		}
		args, stack = stack[len(stack)-1:], stack[:len(stack)-1]
	}
	if sh.chdir(args[0], false) != 0 {
		return 1
	}
	sh.keep(cost(from) * int64(len(stack)+1-len(sh.dirStack)))
	sh.dirStack = append(stack, from)
	return sh.dirs(nil)
}

func (sh *shell) popd(args []string) int {
	last := len(sh.dirStack) - 1
	switch {
	case len(args) > 0:
		sh.invalidOption(args[0])
	case last < 0:
		return sh.errorf("directory stack empty")
	case sh.chdir(sh.dirStack[last], false) != 0:
		return 1
	}
	sh.keep(-cost(sh.dirStack[last]))
	sh.dirStack = sh.dirStack[:last]
	return sh.dirs(nil)
}

func (sh *shell) dirs(args []string) int {
	flags, _ := sh.flags(args, "l")
	home := sh.get("HOME")
	all := mapped(append(slices.Clone(sh.dirStack), sh.dir), func(dir string) string {
		if len(home) > 1 && !flags.has('l') && memvfs.Within(dir, home) {
			return "~" + dir[len(home):]
		}
		return dir
	})
	slices.Reverse(all)
	return sh.print(strings.Join(all, " ") + "\n")
}
