package shell

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// option is a set of the options of set and shopt.
type option uint32

const (
	allExport option = 1 << iota
	errExit
	noGlob
	hashAll // changes nothing: there is no table of paths to go stale
	noExec
	noUnset
	xTrace
	noClobber
	errTrace
	pipeFail
	interactive
	dotGlob
	extGlob
	failGlob
	globStar
	inheritErrExit
	noCaseGlob
	noCaseMatch
	nullGlob

	defaultOptions = hashAll
)

// optionLetters are the short names of the first options, in order.
const optionLetters = "aefhnuxCE"

var setOptions = map[string]option{
	"allexport": allExport, "errexit": errExit, "errtrace": errTrace, "hashall": hashAll, "noclobber": noClobber,
	"noexec": noExec, "noglob": noGlob, "nounset": noUnset, "pipefail": pipeFail, "xtrace": xTrace,
}

var shoptOptions = map[string]option{
	"dotglob": dotGlob, "extglob": extGlob, "failglob": failGlob, "globstar": globStar, "inherit_errexit": inheritErrExit,
	"nocaseglob": noCaseGlob, "nocasematch": noCaseMatch, "nullglob": nullGlob,
}

// optionLetters is $-.
func (sh *shell) optionLetters() (letters string) {
	for bit := range len(optionLetters) {
		if sh.options&(1<<bit) != 0 {
			letters += optionLetters[bit : bit+1]
		}
	}
	return letters
}

func (sh *shell) setOption(o option, on bool) {
	sh.options &^= o
	if on {
		sh.options |= o
	}
}

// parseOptions applies the options of set, or of bash itself, and returns the other arguments.
// ended says that they followed "--", and own has those of the letters in extra that were given.
func (sh *shell) parseOptions(args []string, extra string) (rest []string, ended bool, own string) {
	for len(args) > 0 && args[0] != "" && strings.Contains("-+", args[0][:1]) {
		word := args[0]
		args = args[1:]
		if word == "--" || word == "-" {
			return args, word == "--", own
		}
		if strings.HasPrefix(word, "--") {
			sh.invalidOption(word)
		}
		on := word[0] == '-'
		for _, letter := range word[1:] {
			switch bit := strings.IndexRune(optionLetters, letter); {
			case bit >= 0:
				sh.setOption(1<<bit, on)
			case strings.ContainsRune(extra, letter):
				own += string(letter)
			case letter != 'o':
				sh.invalidOption(word[:1] + string(letter))
			case len(args) == 0:
				sh.listOptions(setOptions, nil, !on)
			case setOptions[args[0]] == 0:
				sh.misuse("%s: invalid option name", args[0])
			default:
				sh.setOption(setOptions[args[0]], on)
				args = args[1:]
			}
		}
	}
	return args, false, own
}

func (sh *shell) setBuiltin(args []string) int {
	if len(args) == 0 {
		names := slices.DeleteFunc(sh.names(0), func(name string) bool { return !sh.find(name).isSet })
		return sh.printLines(mapped(names, func(name string) string { return name + sh.find(name).definition(quoteIfNeeded) }))
	}
	if rest, ended, _ := sh.parseOptions(args, ""); ended || len(rest) > 0 {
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

// listOptions prints the named options, or all; with commands, as the commands that set them.
func (sh *shell) listOptions(known map[string]option, names []string, commands bool) int {
	if len(names) == 0 {
		names = slices.Sorted(maps.Keys(known))
	}
	return sh.printLines(mapped(names, func(name string) string {
		off := statusOf(sh.options&known[name] != 0)
		switch {
		case !commands:
			return fmt.Sprintf("%-15s\t%s", name, []string{"on", "off"}[off])
		case setOptions[name] != 0:
			return []string{"set -o ", "set +o "}[off] + name
		}
		return []string{"shopt -s ", "shopt -u "}[off] + name
	}))
}

func (sh *shell) shopt(args []string) (status int) {
	flags, names := sh.flags(args, "suqpo")
	known, changes := shoptOptions, flags.has('s') || flags.has('u')
	if flags.has('o') {
		known = setOptions
	}
	for _, name := range names {
		switch {
		case known[name] == 0:
			return sh.errorf("%s: invalid shell option name", name)
		case changes:
			sh.setOption(known[name], flags.has('s'))
		case sh.options&known[name] == 0:
			status = 1
		}
	}
	if !changes && !flags.has('q') {
		status |= sh.listOptions(known, names, flags.has('p'))
	}
	return status
}

// flags are the options given to a builtin, with their arguments.
type flags map[byte]string

func (f flags) has(letter byte) bool {
	_, ok := f[letter]
	return ok
}

// flags reads a builtin's options by a specification like that of getopts.
func (sh *shell) flags(args []string, spec string) (flags, []string) {
	found := flags{}
	scan := optionScanner{args: args}
	for letter, value, problem := scan.next(spec); letter != 0; letter, value, problem = scan.next(spec) {
		switch problem {
		case '?':
			sh.invalidOption("-" + string(letter))
		case ':':
			sh.misuse("-%c: option requires an argument", letter)
		}
		found[letter] = value
	}
	return found, args[scan.index:]
}

func (sh *shell) invalidOption(name string) { sh.misuse("%s: invalid option", name) }

// An optionScanner is a place among arguments, which getopts keeps between its calls.
type optionScanner struct {
	args          []string
	index, offset int
}

// next returns the next option, or 0 at the end. problem is '?' for an unknown letter and ':' for
// a missing argument.
func (s *optionScanner) next(spec string) (letter byte, value string, problem byte) {
	if s.index >= len(s.args) || len(s.args[s.index]) < 2 || s.args[s.index][0] != '-' {
		return 0, "", 0
	}
	word := s.args[s.index]
	if word == "--" {
		s.index++
		return 0, "", 0
	}
	s.offset = min(s.offset+1, len(word)-1)
	letter, rest := word[s.offset], word[s.offset+1:]
	takesValue := strings.Contains(spec, string(letter)+":")
	if rest == "" || takesValue {
		s.index, s.offset = s.index+1, 0
	}
	switch {
	case letter == ':' || strings.IndexByte(spec, letter) < 0:
		return letter, "", '?'
	case !takesValue:
		return letter, "", 0
	case rest != "":
		return letter, rest, 0
	case s.index == len(s.args):
		return letter, "", ':'
	}
	s.index++
	return letter, s.args[s.index-1], 0
}

func (sh *shell) getopts(args []string) int {
	if len(args) < 2 {
		return sh.usage("usage: getopts optstring name [arg ...]")
	}
	spec, silent := strings.CutPrefix(args[0], ":")
	scan := optionScanner{args[2:], max(0, int(sh.evaluate("OPTIND"))-1), sh.optionOffset}
	if len(args) == 2 {
		scan.args = sh.params
	}
	letter, value, problem := scan.next(spec)
	sh.storeNumber(reference{name: "OPTIND"}, int64(scan.index)+1)
	sh.optionOffset = scan.offset
	result := letter
	switch {
	case letter == 0:
		result = '?'
	case problem != 0 && silent:
		result, value = problem, string(letter)
	case problem != 0:
		result = '?'
		sh.reporter(sh.name).Errorf("%s -- %c", map[byte]string{'?': "illegal option", ':': "option requires an argument"}[problem], letter)
	}
	sh.set("OPTARG", value)
	if value == "" && (problem != 0 || !strings.Contains(spec, string(letter)+":")) {
		sh.remove(reference{name: "OPTARG"})
	}
	sh.store(sh.mustReference(args[1]), string(result))
	return statusOf(letter != 0)
}
