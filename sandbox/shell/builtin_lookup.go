package shell

import (
	"maps"
	"slices"
	"strings"

	"github.com/vfsmirror/vfsmirror/sandbox"
	"github.com/vfsmirror/vfsmirror/sandbox/shell/internal/quote"
	"github.com/vfsmirror/vfsmirror/sandbox/shell/internal/syntax"
)

func (sh *shell) builtinBuiltin(args []string) int {
	sh.descend()
	defer sh.ascend()
	_, args = sh.flags(args, "")
	switch {
	case len(args) == 0:
		return 0
	case builtins[args[0]] == nil:
		return sh.errorf("%s: not a shell builtin", args[0])
	}
	return sh.callBuiltin(args[0], args[1:])
}

func (sh *shell) commandBuiltin(args []string) int {
	sh.descend()
	defer sh.ascend()
	flags, args := sh.flags(args, "pvV")
	switch {
	case len(args) == 0:
		return 0
	case flags.has('V'):
		return sh.typeBuiltin(append([]string{"--"}, args...))
	case flags.has('v'):
		return sh.printCommands(args)
	case builtins[args[0]] != nil:
		return sh.callBuiltin(args[0], args[1:])
	case flags.has('p'):
		file, err := sh.lookIn(sandbox.DefaultPath, args[0])
		if err != nil {
			sh.errorf("%s: not found", args[0])
			return sandbox.StatusNotFound
		}
		args = append([]string{file}, args[1:]...)
	}
	sh.builtin = ""
	return sh.callProgram(args, false)
}

// printCommands is command -v.
func (sh *shell) printCommands(names []string) int {
	var found []string
	for _, name := range names {
		if all := sh.meanings(name, false); len(all) > 0 {
			found = append(found, all[0].name)
		}
	}
	return sh.printLines(found) | statusOf(len(found) > 0)
}

// A meaning is one thing that a command's name could run.
type meaning struct{ kind, name, description string }

// meanings lists them in the order in which they hide each other. With everyFile, it goes through all of PATH.
func (sh *shell) meanings(name string, everyFile bool) (all []meaning) {
	if text, ok := sh.aliases[name]; ok && sh.options[expandAliases] {
		all = append(all, meaning{"alias", sh.aliasCommand(name), "aliased to `" + text + "'"})
	}
	if slices.Contains(syntax.Keywords, name) {
		all = append(all, meaning{"keyword", name, "a shell keyword"})
	}
	if f := sh.functions[name]; f != nil {
		all = append(all, meaning{"function", name, "a function\n" + sh.sourceText(f.Function)})
	}
	if sh.options[posixMode] && slices.Contains(specialBuiltins, name) {
		all = append(all, meaning{"builtin", name, "a special shell builtin"})
	} else if builtins[name] != nil {
		all = append(all, meaning{"builtin", name, "a shell builtin"})
	}
	searches := []string{sh.get("PATH")}
	if everyFile {
		searches = strings.Split(searches[0], ":")
	}
	for _, search := range searches {
		file, err := sh.lookIn(search, name)
		if found := (meaning{"file", file, file}); err == nil && !slices.Contains(all, found) {
			all = append(all, found)
		}
	}
	return all
}

func (sh *shell) typeBuiltin(args []string) (status int) {
	flags, names := sh.flags(args, "aftpP")
	pathsOnly := flags.has('p') || flags.has('P')
	for _, name := range names {
		all := slices.DeleteFunc(sh.meanings(name, flags.has('a')), func(m meaning) bool {
			return flags.has('P') && m.kind != "file" || flags.has('f') && m.kind == "function"
		})
		if len(all) == 0 {
			status = 1
			if !flags.has('t') && !pathsOnly {
				sh.errorf("%s: not found", name)
			}
		} else if !flags.has('a') {
			all = all[:1]
		}
		for _, m := range all {
			switch {
			case flags.has('t'):
				status |= sh.print(m.kind + "\n")
			case !pathsOnly:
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
	flags, names := sh.flags(args, "r")
	if len(names) == 0 && !flags.has('r') {
		return sh.print("hash: hash table empty\n")
	}
	for _, name := range names {
		if len(sh.meanings(name, false)) == 0 {
			status = sh.errorf("%s: not found", name)
		}
	}
	return status
}

func (sh *shell) aliasCommand(name string) string {
	return "alias " + name + "=" + quote.Single(sh.aliases[name])
}

func (sh *shell) setAlias(name, text string) {
	if name == "" || strings.ContainsAny(name, " \t\n|&;()<>'\"\\$`/") {
		sh.abort("`%s': invalid alias name", name)
	}
	if sh.aliases == nil {
		sh.aliases = map[string]string{}
	}
	sh.removeAlias(name)
	sh.keep(cost(name) + cost(text))
	sh.aliases[strings.Clone(name)] = strings.Clone(text)
}

func (sh *shell) removeAlias(name string) (found bool) {
	text, found := sh.aliases[name]
	if found {
		sh.keep(-cost(name) - cost(text))
		delete(sh.aliases, name)
	}
	return found
}

func (sh *shell) alias(args []string) (status int) {
	flags, args := sh.flags(args, "p")
	if len(args) == 0 || flags.has('p') {
		status = sh.printLines(mapped(slices.Sorted(maps.Keys(sh.aliases)), sh.aliasCommand))
	}
	for _, arg := range args {
		name, text, defines := strings.Cut(arg, "=")
		_, exists := sh.aliases[name]
		switch {
		case defines:
			status |= statusOf(sh.attempt(func() { sh.setAlias(name, text) }))
		case exists:
			status |= sh.print(sh.aliasCommand(name) + "\n")
		default:
			status = sh.errorf("%s: not found", name)
		}
	}
	return status
}

func (sh *shell) unalias(args []string) (status int) {
	flags, names := sh.flags(args, "a")
	if flags.has('a') {
		names = slices.Collect(maps.Keys(sh.aliases))
	} else if len(names) == 0 {
		return sh.usage("usage: unalias [-a] name [name ...]")
	}
	for _, name := range names {
		found := sh.removeAlias(name)
		if !found {
			status = sh.errorf("%s: not found", name)
		}
	}
	return status
}
