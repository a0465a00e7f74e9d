package shell

import (
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/vfsmirror/vfsmirror/internal/posix"
	"github.com/vfsmirror/vfsmirror/sandbox/shell/internal/quote"
)

func (sh *shell) setBuiltin(args []string) int {
	if len(args) == 0 {
		return sh.printLines(mapped(sh.setNames(), func(name string) string {
			v := sh.find(name)
			if v.value == "" && !v.isArray() {
				return name + "="
			}
			return name + sh.definition(v, quote.IfNeeded)
		}))
	}
	rest, ended, _ := sh.parseOptions(args, "")
	if ended || len(rest) > 0 {
		sh.setParams(rest)
	}
	return 0
}

func (sh *shell) setParams(params []string) {
	size := int64(0)
	for _, param := range params {
		size += cost(param)
	}
	sh.keep(size - sh.paramsSize)
	sh.params, sh.paramsSize = params, size
}

func (sh *shell) shift(args []string) int {
	count, ok := sh.number(args, 1)
	switch {
	case !ok:
		sh.leave(jumpFail, 1)
	case count < 0 || count > int64(len(sh.params)) && sh.options[shiftVerbose]:
		return sh.errorf("%d: shift count out of range", count)
	case count > int64(len(sh.params)):
		return 1
	}
	sh.params = sh.params[count:]
	return 0
}

func (sh *shell) shopt(args []string) (status int) {
	flags, names := sh.flags(args, "suqpo")
	table, changes := shoptOptions, flags.has('s') || flags.has('u')
	if flags.has('o') {
		table = setOptions
	}
	if flags.has('s') && flags.has('u') {
		return sh.errorf("cannot set and unset shell options simultaneously")
	}
	var shown []string
	if len(names) == 0 {
		shown = slices.DeleteFunc(table.names(), func(name string) bool { return changes && sh.options[table[name]] != flags.has('s') })
	}
	for _, name := range names {
		switch o, ok := table[name]; {
		case !ok:
			status = sh.errorf("%s: invalid shell option name", name)
		case changes:
			status |= statusOf(sh.attempt(func() { sh.setNamedOption(table, name, flags.has('s')) }))
		default:
			shown = append(shown, name)
			status |= statusOf(sh.options[o])
		}
	}
	if flags.has('q') {
		return status
	}
	return status | sh.listOptions(table, shown, flags.has('p'))
}

func (sh *shell) umask(args []string) int {
	flags, args := sh.flags(args, "Sp")
	if len(args) > 0 {
		sh.proc.Umask = sh.parseUmask(args[0])
		if !flags.has('S') {
			return 0
		}
	}
	text, command := posix.ModeOctal(sh.proc.Umask), "umask "
	if flags.has('S') {
		allowed := posix.ModeText(fs.ModePerm &^ sh.proc.Umask)
		text = strings.ReplaceAll("u="+allowed[1:4]+",g="+allowed[4:7]+",o="+allowed[7:], "-", "")
		command = "umask -S "
	}
	if flags.has('p') {
		text = command + text
	}
	return sh.print(text + "\n")
}

func (sh *shell) parseUmask(text string) fs.FileMode {
	if isNumber(text) {
		mask, err := strconv.ParseUint(text, 8, 12)
		if err != nil {
			sh.abort("%s: octal number out of range", text)
		}
		return fs.FileMode(mask).Perm()
	}
	change, err := posix.ParseMode(text)
	if err != nil {
		sh.abort("%v", err)
	}
	return fs.ModePerm &^ change.Apply(fs.ModePerm&^sh.proc.Umask, 0)
}
