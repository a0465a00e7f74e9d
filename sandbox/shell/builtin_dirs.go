package shell

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/vfsmirror/vfsmirror/memvfs"
)

func (sh *shell) cd(args []string) int {
	flags, args := sh.flags(args, "LPe")
	resolves := resolvesLinks(flags, sh.options[physical])
	switch {
	case len(args) > 1:
		return sh.errorf("too many arguments")
	case len(args) == 0:
		return sh.chdir(sh.required("HOME"), resolves)
	}
	dir, shown := sh.findDirectory(args[0])
	status := sh.chdir(dir, resolves)
	if status == 0 && shown {
		return sh.print(sh.dir + "\n")
	}
	return status
}

// resolvesLinks goes by the last of -L and -P.
func resolvesLinks(given flags, byDefault bool) bool {
	for _, f := range slices.Backward(given) {
		if f.letter != 'e' {
			return f.letter == 'P'
		}
	}
	return byDefault
}

func (sh *shell) required(name string) string {
	value, ok := sh.load(reference{name: name})
	if !ok {
		sh.abort("%s not set", name)
	}
	return value
}

// findDirectory returns where an argument of cd leads, and whether that is news to be shown.
func (sh *shell) findDirectory(name string) (dir string, shown bool) {
	if name == "-" {
		return sh.required("OLDPWD"), true
	}
	first, _, _ := strings.Cut(name, "/")
	if search := sh.get("CDPATH"); search != "" && first != "" && first != "." && first != ".." {
		for parent := range strings.SplitSeq(search, ":") {
			if dir := cmp.Or(parent, ".") + "/" + name; sh.fileTest("-d", dir) {
				return dir, parent != ""
			}
		}
	}
	if sh.options[cdableVars] && !sh.fileTest("-d", name) && sh.get(name) != "" {
		return sh.get(name), true
	}
	return name, false
}

// chdir takes ".." from the path as it was spelled, unless it resolves links or that leads nowhere.
func (sh *shell) chdir(dir string, resolves bool) int {
	logical := path.Clean(dir)
	if !path.IsAbs(dir) {
		logical = path.Join(sh.dir, dir)
	}
	_, err := sh.proc.FS.Stat(cmp.Or(dir, "."))
	if err != nil && !strings.HasPrefix(dir, "..") {
		return sh.fail(err, dir)
	}
	if !resolves {
		err = sh.proc.Chdir(logical)
	}
	if resolves || err != nil {
		err = sh.proc.Chdir(cmp.Or(dir, "."))
		logical = sh.proc.Dir
	}
	if err != nil {
		return sh.fail(err, dir)
	}
	sh.dir = logical
	sh.set("OLDPWD", sh.get("PWD"))
	sh.set("PWD", logical)
	return 0
}

func (sh *shell) pwd(args []string) int {
	flags, _ := sh.flags(args, "LP")
	if !resolvesLinks(flags, sh.options[physical] || sh.standalone) {
		return sh.print(sh.dir + "\n")
	}
	dir, err := sh.proc.FS.Resolve(".")
	if err != nil {
		dir = sh.proc.Dir // the grants need not cover it
	}
	return sh.print(dir + "\n")
}

// directories is the whole stack, which starts with the working directory.
func (sh *shell) directories() []string { return append([]string{sh.dir}, sh.dirStack...) }

// stackIndex reads N or +N, which count from the top, or -N, which counts from the bottom.
func (sh *shell) stackIndex(text string) (int, bool) {
	n, err := strconv.Atoi(text)
	if strings.HasPrefix(text, "-") {
		n += len(sh.dirStack)
	}
	return n, err == nil && n >= 0 && n <= len(sh.dirStack)
}

// stackArguments is flags for pushd, popd and dirs, which also take +N or -N. Without one, index is -1.
func (sh *shell) stackArguments(args []string, spec string) (_ flags, index int, rest []string) {
	index = -1
	args = slices.DeleteFunc(slices.Clone(args), func(arg string) bool {
		if arg == "" || arg[0] != '+' && arg[0] != '-' || !isNumber(arg[1:]) {
			return false
		}
		n, ok := sh.stackIndex(arg)
		if !ok {
			sh.abort("%s: directory stack index out of range", arg)
		}
		index = n
		return true
	})
	found, rest := sh.flags(args, spec)
	return found, index, rest
}

// setStack makes all the stack. With moves, its top becomes the working directory.
func (sh *shell) setStack(all []string, moves bool) {
	if moves {
		status := sh.chdir(all[0], sh.options[physical])
		if status != 0 {
			sh.leave(jumpFail, status)
		}
	}
	for _, dir := range sh.dirStack {
		sh.keep(-cost(dir))
	}
	sh.dirStack = all[1:]
	for _, dir := range sh.dirStack {
		sh.keep(cost(dir))
	}
}

func (sh *shell) pushd(args []string) int {
	flags, index, args := sh.stackArguments(args, "n")
	all := sh.directories()
	switch {
	case len(args) > 1:
		return sh.errorf("too many arguments")
	case index >= 0:
		all = slices.Concat(all[index:], all[:index])
	case len(args) == 1 && flags.has('n'):
		all = slices.Insert(all, 1, args[0])
	case len(args) == 1:
		dir, _ := sh.findDirectory(args[0])
		all = slices.Insert(all, 0, dir)
	case len(all) == 1:
		return sh.errorf("no other directory")
	default:
		all[0], all[1] = all[1], all[0]
	}
	sh.setStack(all, !flags.has('n'))
	return sh.dirs(nil)
}

func (sh *shell) popd(args []string) int {
	flags, index, args := sh.stackArguments(args, "n")
	if len(args) > 0 {
		return sh.usage("%s: invalid argument", args[0])
	}
	if len(sh.dirStack) == 0 {
		return sh.errorf("directory stack empty")
	}
	index = max(index, 0)
	if flags.has('n') {
		index = max(index, 1)
	}
	sh.setStack(slices.Delete(sh.directories(), index, index+1), index == 0)
	return sh.dirs(nil)
}

func (sh *shell) dirs(args []string) int {
	flags, index, args := sh.stackArguments(args, "clpv")
	if len(args) > 0 {
		sh.invalidOption(args[0])
	}
	if flags.has('c') {
		sh.setStack([]string{sh.dir}, false)
		return 0
	}
	all := sh.directories()
	for i := range all {
		if !flags.has('l') {
			all[i] = sh.abbreviate(all[i])
		}
		if flags.has('v') {
			all[i] = fmt.Sprintf("%2d  %s", i, all[i])
		}
	}
	if index >= 0 {
		all = all[index : index+1]
	}
	if flags.has('v') || flags.has('p') {
		return sh.printLines(all)
	}
	return sh.print(strings.Join(all, " ") + "\n")
}

// abbreviate writes HOME as a tilde.
func (sh *shell) abbreviate(dir string) string {
	if home := sh.get("HOME"); len(home) > 1 && memvfs.Within(dir, home) {
		return "~" + dir[len(home):]
	}
	return dir
}
