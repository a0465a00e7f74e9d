package shell

import (
	"cmp"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/vfsmirror/vfsmirror/sandbox/shell/internal/syntax"
)

// compgenActions are the kinds of name that compgen lists, in bash's order, each with its letter.
var compgenActions = []struct {
	name   string
	letter byte
}{
	{"alias", 'a'}, {"arrayvar", 0}, {"builtin", 'b'}, {"export", 'e'}, {"function", 0}, {"keyword", 'k'}, {"setopt", 0},
	{"shopt", 0}, {"signal", 0}, {"variable", 'v'}, {"command", 'c'}, {"file", 'f'}, {"directory", 'd'},
}

// compgen lists names. Scripts use it to ask what exists; nothing here completes a command line.
func (sh *shell) compgen(args []string) int {
	given, args := sh.flags(args, "abcdefkvA:G:W:X:P:S:")
	actions := map[string]bool{}
	for _, f := range given {
		if f.letter == 'A' {
			actions[f.value] = true
		}
	}
	prefix := firstOr(args, "")
	var names []string
	for _, action := range compgenActions {
		if actions[action.name] || given.has(action.letter) {
			names = append(names, withPrefix(sh.namesOf(action.name, prefix), prefix)...)
		}
		delete(actions, action.name)
	}
	for name := range actions {
		sh.misuse("-A %s is not supported", name)
	}
	if given.has('G') {
		names = append(names, sh.glob(given.value('G'))...)
	}
	if given.has('W') {
		e := expander{sh: sh, splits: true}
		e.word(parseFragment(sh, given.value('W'), syntax.ParseWord).Parts, inOperand)
		e.endField()
		names = append(names, withPrefix(mapped(e.done, field.String), prefix)...)
	}
	if given.value('X') != "" {
		filter, keeps := strings.CutPrefix(given.value('X'), "!")
		names = slices.DeleteFunc(names, func(name string) bool { return sh.match(filter, name, sh.matchMode()) != keeps })
	}
	lines := mapped(names, func(name string) string { return given.value('P') + name + given.value('S') })
	return sh.printLines(lines) | statusOf(len(lines) > 0 || len(given) == 0)
}

func (sh *shell) namesOf(kind, prefix string) []string {
	switch kind {
	case "alias":
		return slices.Sorted(maps.Keys(sh.aliases))
	case "arrayvar":
		return slices.DeleteFunc(sh.setNames(), func(name string) bool { return !sh.find(name).isArray() })
	case "builtin":
		return slices.Sorted(maps.Keys(builtins))
	case "export":
		return slices.DeleteFunc(sh.setNames(), func(name string) bool { return sh.find(name).attrs&exported == 0 })
	case "function":
		return sh.functionNames(0)
	case "keyword":
		return slices.Clone(syntax.Keywords)
	case "setopt":
		return setOptions.names()
	case "shopt":
		return shoptOptions.names()
	case "signal":
		return mapped(signalNames, func(name string) string { return signal(slices.Index(signalNames, name)).String() })
	case "variable":
		return sh.setNames()
	case "command":
		return slices.Concat(sh.namesOf("alias", ""), syntax.Keywords, sh.functionNames(0), sh.namesOf("builtin", ""), sh.programs())
	}
	dir, _ := path.Split(prefix)
	return slices.DeleteFunc(sh.pathsIn(dir), func(name string) bool { return kind == "directory" && !sh.fileTest("-d", name) })
}

// pathsIn lists a directory, whose name is empty or ends in a slash.
func (sh *shell) pathsIn(dir string) []string {
	entries, _ := sh.proc.FS.ReadDir(dir + ".") // what cannot be listed has no names
	return mapped(entries, func(entry fs.DirEntry) string { return dir + entry.Name() })
}

func (sh *shell) programs() []string {
	names := slices.Sorted(sh.job.Commands)
	for dir := range strings.SplitSeq(sh.get("PATH"), ":") {
		for _, file := range sh.pathsIn(cmp.Or(dir, ".") + "/") {
			if sh.fileTest("-f", file) && sh.fileTest("-x", file) {
				names = append(names, path.Base(file))
			}
		}
	}
	return names
}
