package shell

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// An option is one of set, or from firstShopt on one of shopt.
type option uint8

const (
	allExport option = iota
	braceExpand
	errExit
	errTrace
	funcTrace
	noClobber
	noExec
	noGlob
	noUnset
	physical
	pipeFail
	posixMode
	verbose
	xTrace
	firstInertSet
)

const (
	assocExpandOnce option = firstShopt + iota
	cdableVars
	dotGlob
	execFail
	expandAliases
	extGlob
	failGlob
	globSkipDots
	globStar
	inheritErrExit
	lastPipe
	localVarInherit
	localVarUnset
	loginShell
	noCaseGlob
	noCaseMatch
	nullGlob
	patsubReplacement
	promptVars
	shiftVerbose
	sourcePath
	varRedirClose
	xpgEcho
	firstInertShopt

	firstShopt  option = 32
	interactive option = 95 // which only bash -i sets
)

type options [interactive + 1]bool

// An optionTable has the options of set, or of shopt, by name.
type optionTable map[string]option

// The inert options only matter to history, completion, line editing and job control, which the
// shell does not have, or to caches that it does not keep. It knows the fixed ones only at their defaults.
var (
	setOptions = numbered(optionTable{
		"allexport": allExport, "braceexpand": braceExpand, "errexit": errExit, "errtrace": errTrace, "functrace": funcTrace,
		"noclobber": noClobber, "noexec": noExec, "noglob": noGlob, "nounset": noUnset, "physical": physical,
		"pipefail": pipeFail, "posix": posixMode, "verbose": verbose, "xtrace": xTrace,
	}, firstInertSet, "emacs hashall histexpand history ignoreeof interactive-comments keyword monitor nolog notify onecmd privileged vi")

	shoptOptions = numbered(optionTable{
		"assoc_expand_once": assocExpandOnce, "cdable_vars": cdableVars, "dotglob": dotGlob, "execfail": execFail,
		"expand_aliases": expandAliases, "extglob": extGlob, "failglob": failGlob, "globskipdots": globSkipDots,
		"globstar": globStar, "inherit_errexit": inheritErrExit, "lastpipe": lastPipe, "localvar_inherit": localVarInherit,
		"localvar_unset": localVarUnset, "login_shell": loginShell, "nocaseglob": noCaseGlob, "nocasematch": noCaseMatch,
		"nullglob": nullGlob, "patsub_replacement": patsubReplacement, "promptvars": promptVars, "shift_verbose": shiftVerbose,
		"sourcepath": sourcePath, "varredir_close": varRedirClose, "xpg_echo": xpgEcho,
	}, firstInertShopt, `autocd cdspell checkhash checkjobs checkwinsize cmdhist compat31 compat32 compat40 compat41 compat42
		compat43 compat44 complete_fullquote direxpand dirspell extdebug extquote force_fignore globasciiranges gnu_errfmt
		histappend histreedit histverify hostcomplete huponexit interactive_comments lithist mailwarn no_empty_cmd_completion
		noexpand_translation progcomp progcomp_alias restricted_shell`)

	fixedOptions = strings.Fields(`histexpand interactive-comments keyword monitor onecmd privileged autocd cdspell compat31
		compat32 compat40 compat41 compat42 compat43 compat44 extdebug extquote gnu_errfmt interactive_comments restricted_shell`)

	defaultOptions = enabled(`braceexpand hashall interactive-comments checkwinsize cmdhist complete_fullquote extquote
		force_fignore globasciiranges globskipdots hostcomplete interactive_comments patsub_replacement progcomp promptvars sourcepath`)
)

// numbered adds the options that need no constant.
func numbered(table optionTable, first option, names string) optionTable {
	for i, name := range strings.Fields(names) {
		table[name] = first + option(i)
	}
	return table
}

func enabled(names string) (all options) {
	for name := range strings.FieldsSeq(names) {
		o, ok := setOptions[name]
		if !ok {
			o = shoptOptions[name]
		}
		all[o] = true
	}
	return all
}

// optionLetters are the short names, in the order of $-, and letterNames their long ones.
const optionLetters = "abefhkmnptuvxBCEHPT"

var letterNames = strings.Fields(`allexport notify errexit noglob hashall keyword monitor noexec privileged onecmd nounset
	verbose xtrace braceexpand noclobber errtrace histexpand physical functrace`)

// optionLetters is $-.
func (sh *shell) optionLetters() (letters string) {
	for i, name := range letterNames {
		if sh.options[setOptions[name]] {
			letters += optionLetters[i : i+1]
		}
		if name == "hashall" && sh.options[interactive] {
			letters += "i"
		}
	}
	return letters + sh.invokedAs
}

func (sh *shell) setOption(o option, on bool) {
	sh.options[o] = on
	if o == posixMode {
		sh.options[expandAliases], sh.options[shiftVerbose] = on || sh.options[interactive], on
		sh.options[inheritErrExit] = sh.options[inheritErrExit] || on
	}
}

// setNamedOption ends the builtin if it cannot do as it is asked.
func (sh *shell) setNamedOption(table optionTable, name string, on bool) {
	o, ok := table[name]
	switch {
	case !ok:
		sh.misuse("%s: invalid option name", name)
	case on != sh.options[o] && slices.Contains(fixedOptions, name):
		sh.misuse("%s: changing this option is not supported", name)
	case on && (name == "vi" || name == "emacs"):
		sh.options[setOptions["vi"]], sh.options[setOptions["emacs"]] = false, false
	}
	sh.setOption(o, on)
}

// tableOf returns the options that SHELLOPTS or BASHOPTS lists.
func tableOf(variable string) optionTable {
	if variable == "SHELLOPTS" {
		return setOptions
	}
	return shoptOptions
}

func (table optionTable) names() []string { return slices.Sorted(maps.Keys(table)) }

func (sh *shell) enabledOptions(variable string) string {
	table := tableOf(variable)
	return strings.Join(slices.DeleteFunc(table.names(), func(name string) bool { return !sh.options[table[name]] }), ":")
}

func (sh *shell) importOptions(variable, names string) {
	for name := range strings.SplitSeq(names, ":") {
		if name != "" {
			sh.attempt(func() { sh.setNamedOption(tableOf(variable), name, true) })
		}
	}
	sh.exportOptions(variable)
}

func (sh *shell) exportOptions(name string) {
	sh.scopes[0].vars[name] = &variable{attrs: exported | readOnly}
}

// parseOptions applies the options of set, or of bash itself, and returns the other arguments.
// ended says that they followed "--", and own has those of the letters in extra that were given.
//
// An option that it cannot take does not keep it from taking the others: a script that goes on
// without its -e does harm.
func (sh *shell) parseOptions(args []string, extra string) (rest []string, ended bool, own string) {
	ok, atStart := true, extra != ""
	for len(args) > 0 && args[0] != "" && strings.Contains("-+", args[0][:1]) {
		word := args[0]
		args = args[1:]
		if word == "-" && !atStart {
			sh.options[xTrace], sh.options[verbose] = false, false
		}
		if word == "--" || word == "-" {
			ended = word == "--"
			break
		}
		if strings.HasPrefix(word, "--") {
			sh.invalidOption(word)
		}
		for _, letter := range word[1:] {
			if strings.ContainsRune(extra, letter) && letter != 'O' {
				own += string(letter)
				continue
			}
			taken := sh.attempt(func() { sh.takeOption(word[:1], letter, &args, atStart) })
			ok = ok && taken
		}
	}
	if !ok {
		sh.leave(jumpFail, 2)
	}
	return args, ended, own
}

// takeOption applies one letter, which may take its name from args.
func (sh *shell) takeOption(sign string, letter rune, args *[]string, atStart bool) {
	on, table := sign == "-", setOptions
	if i := strings.IndexRune(optionLetters, letter); i >= 0 {
		sh.setNamedOption(table, letterNames[i], on)
		return
	}
	if letter == 'O' && atStart {
		table = shoptOptions
	} else if letter != 'o' {
		sh.invalidOption(sign + string(letter))
	}
	if len(*args) == 0 || strings.HasPrefix((*args)[0], "-") || strings.HasPrefix((*args)[0], "+") {
		sh.listOptions(table, table.names(), !on)
		return
	}
	name := (*args)[0]
	*args = (*args)[1:]
	sh.setNamedOption(table, name, on)
}

// listOptions prints some options; with commands, as the commands that set them.
func (sh *shell) listOptions(table optionTable, names []string, commands bool) int {
	return sh.printLines(mapped(names, func(name string) string {
		off := statusOf(sh.options[table[name]])
		switch {
		case !commands:
			return fmt.Sprintf("%-15s\t%s", name, []string{"on", "off"}[off])
		case table[name] < firstShopt:
			return []string{"set -o ", "set +o "}[off] + name
		}
		return []string{"shopt -s ", "shopt -u "}[off] + name
	}))
}
