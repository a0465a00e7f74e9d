package shell

import (
	"strings"
)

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

var optionProblems = map[byte]string{'?': "illegal option", ':': "option requires an argument"}

func (sh *shell) getopts(args []string) int {
	if len(args) < 2 {
		return sh.usage("usage: getopts optstring name [arg ...]")
	}
	spec, silent := strings.CutPrefix(args[0], ":")
	scan := optionScanner{args: args[2:], offset: sh.optionOffset}
	if len(args) == 2 {
		scan.args = sh.params
	}
	next, _ := parseInteger(sh.get("OPTIND"))
	scan.index = int(min(max(next, 1)-1, int64(len(scan.args))))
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
		if sh.get("OPTERR") != "0" {
			sh.reporter(sh.name).Errorf("%s -- %c", optionProblems[problem], letter)
		}
	}
	sh.set("OPTARG", value)
	if value == "" && (problem != 0 || !strings.Contains(spec, string(letter)+":")) {
		sh.remove(reference{name: "OPTARG"})
	}
	sh.store(sh.mustReference(args[1]), string(result))
	return statusOf(letter != 0)
}
