package shell

import (
	"slices"
	"strings"
)

// builtins is filled by init because its functions refer to it.
var builtins map[string]func(*shell, []string) int

func init() {
	constant := func(status int) func(*shell, []string) int { return func(*shell, []string) int { return status } }
	builtins = map[string]func(*shell, []string) int{
		":": constant(0), "true": constant(0), "false": constant(1),
		".": (*shell).source, "source": (*shell).source, "eval": (*shell).eval, "exec": (*shell).exec, "caller": (*shell).caller,
		"[": (*shell).bracket, "test": (*shell).testBuiltin, "let": (*shell).let,
		"break": (*shell).leaveLoop, "continue": (*shell).leaveLoop, "exit": (*shell).exit, "return": (*shell).exit,
		"builtin": (*shell).builtinBuiltin, "command": (*shell).commandBuiltin, "type": (*shell).typeBuiltin, "hash": (*shell).hash,
		"alias": (*shell).alias, "unalias": (*shell).unalias, "compgen": (*shell).compgen,
		"cd": (*shell).cd, "pwd": (*shell).pwd, "pushd": (*shell).pushd, "popd": (*shell).popd, "dirs": (*shell).dirs,
		"unset": (*shell).unset, "echo": (*shell).echo, "printf": (*shell).printf,
		"read": (*shell).read, "mapfile": (*shell).mapfile, "readarray": (*shell).mapfile,
		"set": (*shell).setBuiltin, "shopt": (*shell).shopt, "shift": (*shell).shift, "getopts": (*shell).getopts, "umask": (*shell).umask,
		"trap": (*shell).trap, "kill": (*shell).kill, "wait": (*shell).wait, "jobs": (*shell).jobsBuiltin, "disown": (*shell).disown,
	}
	for _, name := range declarations {
		builtins[name] = (*shell).declare
	}
	for name := range strings.FieldsSeq("bg bind complete compopt enable fc fg help history logout suspend times ulimit") {
		builtins[name] = func(sh *shell, _ []string) int { return sh.usage("this builtin is not supported") }
	}
}

func firstOr(args []string, otherwise string) string {
	if len(args) == 0 {
		return otherwise
	}
	return args[0]
}

func withoutDashes(args []string) []string {
	if firstOr(args, "") == "--" {
		return args[1:]
	}
	return args
}

// flags are the options given to a builtin, with their arguments.
type flags []flag

type flag struct {
	letter byte
	value  string
}

func (f flags) has(letter byte) bool {
	return slices.ContainsFunc(f, func(given flag) bool { return given.letter == letter })
}

// value returns the last argument of an option, or "".
func (f flags) value(letter byte) (value string) {
	for _, given := range f {
		if given.letter == letter {
			value = given.value
		}
	}
	return value
}

// flags reads a builtin's options by a specification like that of getopts.
func (sh *shell) flags(args []string, spec string) (found flags, rest []string) {
	scan := optionScanner{args: args}
	for {
		if scan.offset == 0 && firstOr(args[scan.index:], "") == "--help" {
			sh.misuse("--help is not supported")
		}
		letter, value, problem := scan.next(spec)
		switch {
		case letter == 0:
			return found, args[scan.index:]
		case problem == '?':
			sh.invalidOption("-" + string(letter))
		case problem == ':':
			sh.misuse("-%c: option requires an argument", letter)
		}
		found = append(found, flag{letter, value})
	}
}

// unsupportedFlags are those that bash's builtins have and ours do not.
var unsupportedFlags = map[string]string{
	"compgen": "gjsuoCF", "exec": "al", "hash": "dlpt", "jobs": "nx", "mapfile": "cC", "readarray": "cC", "": "rD",
}

func (sh *shell) invalidOption(name string) {
	if len(name) == 2 && strings.Contains(unsupportedFlags[sh.builtin], name[1:]) {
		sh.misuse("%s is not supported", name)
	}
	sh.misuse("%s: invalid option", name)
}
