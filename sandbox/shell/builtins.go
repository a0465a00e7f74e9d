package shell

import (
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// builtins is filled by init because its functions refer to it.
var builtins map[string]func(*shell, []string) int

func init() {
	constant := func(status int) func(*shell, []string) int { return func(*shell, []string) int { return status } }
	builtins = map[string]func(*shell, []string) int{
		":": constant(0), "true": constant(0), "false": constant(1),
		".": (*shell).source, "source": (*shell).source, "eval": (*shell).eval, "exec": (*shell).exec,
		"[": (*shell).bracket, "test": (*shell).testBuiltin, "let": (*shell).let,
		"break": (*shell).leaveLoop, "continue": (*shell).leaveLoop, "exit": (*shell).exit, "return": (*shell).exit,
		"builtin": (*shell).builtinBuiltin, "command": (*shell).command, "type": (*shell).typeBuiltin, "hash": (*shell).hash,
		"cd": (*shell).cd, "pwd": (*shell).pwd, "pushd": (*shell).pushd, "popd": (*shell).popd, "dirs": (*shell).dirs,
		"declare": (*shell).declare, "typeset": (*shell).declare, "local": (*shell).declare,
		"export": (*shell).declare, "readonly": (*shell).declare, "unset": (*shell).unset,
		"echo": (*shell).echo, "printf": (*shell).printf,
		"read": (*shell).read, "mapfile": (*shell).mapfile, "readarray": (*shell).mapfile,
		"set": (*shell).setBuiltin, "shopt": (*shell).shopt, "shift": (*shell).shift, "getopts": (*shell).getopts,
		"trap": (*shell).trap, "wait": (*shell).wait, "kill": (*shell).kill, "umask": (*shell).umask,
	}
}

func firstOr(args []string, otherwise string) string {
	if len(args) == 0 {
		return otherwise
	}
	return args[0]
}

func (sh *shell) eval(args []string) int {
	sh.builtin = ""
	sh.runScript(strings.NewReader(strings.Join(args, " ")), sh.line)
	return sh.status
}

func (sh *shell) source(args []string) int {
	if len(args) == 0 {
		return sh.usage("filename argument required")
	}
	sh.builtin = ""
	name, fsys := args[0], sh.process().FS
	for dir := range strings.SplitSeq(sh.get("PATH"), ":") {
		if info, err := fsys.Stat(dir + "/" + name); err == nil && dir != "" && !info.IsDir() && !strings.Contains(name, "/") {
			name = dir + "/" + name
		}
	}
	file, err := fsys.Open(name)
	if err != nil {
		return sh.fail(err, name)
	}
	defer file.Close()
	if len(args) > 1 {
		defer sh.useParams(args[1:])()
	}
	sh.sources, sh.sourcing = append(sh.sources, name), sh.sourcing+1
	defer func() { sh.sources, sh.sourcing = sh.sources[:len(sh.sources)-1], sh.sourcing-1 }()
	sh.catch(jumpReturn, func() { sh.runScript(file, 1) })
	return sh.status
}

func (sh *shell) exec(args []string) int {
	_, args = sh.flags(args, "")
	if len(args) > 0 {
		delete(sh.traps, "EXIT")
		sh.leave(jumpExit, sh.callProgram(args))
	}
	sh.keepStreams = true
	return 0
}

// exit is also return.
func (sh *shell) exit(args []string) int {
	kind := jumpExit
	if sh.builtin == "return" {
		kind = jumpReturn
		if len(sh.calls) == 0 && sh.sourcing == 0 {
			return sh.usage("can only `return' from a function or sourced script")
		}
	}
	last := sh.status
	if sh.inTrap && kind == jumpExit {
		last = sh.trappedStatus
	}
	status, err := strconv.Atoi(strings.TrimSpace(firstOr(args, strconv.Itoa(last))))
	if err != nil {
		status = sh.usage("%s: numeric argument required", args[0])
	}
	sh.leave(kind, status&0xff)
	return status
}

// leaveLoop is break and continue.
func (sh *shell) leaveLoop(args []string) int {
	levels := sh.integer(firstOr(args, "1"))
	switch {
	case sh.loops == 0:
		sh.errorf("only meaningful in a `for', `while', or `until' loop")
		return 0
	case levels < 1:
		return sh.errorf("%d: loop count out of range", levels)
	}
	sh.jump.levels = int(min(levels, int64(sh.loops)))
	sh.leave(map[string]jumpKind{"break": jumpBreak, "continue": jumpContinue}[sh.builtin], 0)
	return 0
}

func (sh *shell) shift(args []string) int {
	count := sh.integer(firstOr(args, "1"))
	if count < 0 || count > int64(len(sh.params)) {
		return 1
	}
	sh.params = sh.params[count:]
	return 0
}

func (sh *shell) umask(args []string) int {
	_, args = sh.flags(args, "")
	if len(args) == 0 {
		return sh.print(fmt.Sprintf("%04o\n", uint32(sh.proc.Umask)))
	}
	mask, err := strconv.ParseUint(args[0], 8, 12)
	if err != nil {
		return sh.errorf("%s: only an octal number is supported", args[0])
	}
	sh.proc.Umask = fs.FileMode(mask).Perm()
	return 0
}

func (sh *shell) builtinBuiltin(args []string) int {
	defer sh.ascend()
	sh.descend()
	switch {
	case len(args) == 0:
		return 0
	case builtins[args[0]] == nil:
		return sh.errorf("%s: not a shell builtin", args[0])
	}
	return sh.callBuiltin(args[0], args[1:])
}

func (sh *shell) command(args []string) int {
	defer sh.ascend()
	sh.descend()
	flags, args := sh.flags(args, "pvV")
	switch {
	case len(args) == 0:
		return 0
	case flags.has('V'):
		return sh.typeBuiltin(args)
	case !flags.has('v'):
		sh.builtin = ""
		return sh.callCommand(args)
	}
	var found []string
	for _, name := range args {
		if meanings := sh.meanings(name); len(meanings) > 0 {
			found = append(found, meanings[0].name)
		}
	}
	return sh.printLines(found) | statusOf(len(found) > 0)
}

// A meaning is one thing that a command's name could run.
type meaning struct{ kind, name, description string }

func (sh *shell) meanings(name string) (all []meaning) {
	if syntax.IsKeyword(name) {
		all = append(all, meaning{"keyword", name, "a shell keyword"})
	}
	if f := sh.functions[name]; f != nil {
		all = append(all, meaning{"function", name, "a function\n" + sh.sourceText(f)})
	}
	if builtins[name] != nil {
		all = append(all, meaning{"builtin", name, "a shell builtin"})
	}
	if file, err := sh.lookPath(name); err == nil {
		all = append(all, meaning{"file", file, file})
	}
	return all
}

func (sh *shell) typeBuiltin(args []string) (status int) {
	flags, names := sh.flags(args, "atpP")
	for _, name := range names {
		all := sh.meanings(name)
		if flags.has('P') {
			all = slices.DeleteFunc(all, func(m meaning) bool { return m.kind != "file" })
		}
		if len(all) == 0 {
			status = 1
			if !flags.has('t') && !flags.has('p') && !flags.has('P') {
				sh.errorf("%s: not found", name)
			}
		} else if !flags.has('a') {
			all = all[:1]
		}
		for _, m := range all {
			switch {
			case flags.has('t'):
				status |= sh.print(m.kind + "\n")
			case !flags.has('p') && !flags.has('P'):
				status |= sh.print(name + " is " + m.description + "\n")
			case m.kind == "file":
				status |= sh.print(m.name + "\n")
			}
		}
	}
	return status
}

// hash only says whether commands exist, as no paths are remembered.
func (sh *shell) hash(args []string) (status int) {
	_, names := sh.flags(args, "r")
	for _, name := range names {
		if len(sh.meanings(name)) == 0 {
			status = sh.errorf("%s: not found", name)
		}
	}
	return status
}
