package shell

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"
)

// computed returns one of the variables that the shell works out when asked, or nil.
func (sh *shell) computed(name string) *variable {
	text := func(value string) *variable { return &variable{isSet: true, value: value} }
	number := func(n int) *variable { return text(strconv.Itoa(n)) }
	constant := func(value string) *variable { return &variable{attrs: readOnly | integer, isSet: true, value: value} }
	switch name {
	case "RANDOM":
		return number(int(sh.random>>16^sh.random) & 0x7fff)
	case "SRANDOM":
		return text(strconv.FormatUint(uint64(rand.Uint32()), 10))
	case "LINENO":
		return number(sh.line)
	case "SECONDS":
		return number(int(time.Since(sh.started).Seconds()))
	case "EPOCHSECONDS":
		return number(int(time.Now().Unix()))
	case "EPOCHREALTIME":
		now := time.Now()
		return text(fmt.Sprintf("%d.%06d", now.Unix(), now.Nanosecond()/1000))
	case "BASHPID":
		return number(sh.inbox.PID)
	case "BASH_ARGV0":
		return text(sh.name)
	case "BASH_SUBSHELL":
		return number(sh.subshells)
	case "UID", "EUID":
		return constant("0")
	case "PPID":
		return constant("1")
	case "_":
		return text(sh.lastWord)
	case "BASH_COMMAND":
		if sh.current != nil {
			return text(sh.sourceText(sh.current))
		}
	case "SHELLOPTS", "BASHOPTS":
		v := &variable{attrs: readOnly, isSet: true, value: sh.enabledOptions(name)}
		if sh.scopes[0].vars[name] != nil { // it is stored only to be exported
			v.attrs |= exported
		}
		return v
	}
	return sh.computedArray(name)
}

func (sh *shell) computedArray(name string) *variable {
	var values []string
	switch name {
	case "PIPESTATUS":
		values = mapped(sh.pipeStatus, strconv.Itoa)
	case "BASH_VERSINFO":
		values = []string{"5", "2", "0", "1", "release", "x86_64-pc-linux-gnu"}
	case "GROUPS":
		values = []string{"0"}
	case "DIRSTACK":
		values = sh.directories()
	case "FUNCNAME":
		if sh.calls() > 0 {
			values = sh.stack(func(f frame) string { return f.name })
		}
	case "BASH_SOURCE":
		values = sh.stack(func(f frame) string { return f.file })
	case "BASH_LINENO":
		values = sh.stack(func(f frame) string { return strconv.Itoa(f.callLine) })
	case "BASH_ALIASES":
		return &variable{attrs: associative, isSet: true, table: sh.aliases}
	default:
		return nil
	}
	v := &variable{attrs: indexed, isSet: len(values) > 0}
	for i, value := range values {
		v.list.insert(element{int64(i), value})
	}
	return v
}

// stack describes the frames, innermost first.
func (sh *shell) stack(describe func(frame) string) []string {
	texts := mapped(sh.frames, describe)
	slices.Reverse(texts)
	return texts
}

// nextRandom moves $RANDOM on with bash's generator, so that a seed gives the same numbers.
func (sh *shell) nextRandom() {
	if sh.random == 0 {
		sh.random = 1 + rand.Uint32N(math.MaxInt32-1)
	}
	sh.random = uint32(uint64(sh.random) * 16807 % math.MaxInt32)
}

// storeSpecial does what an assignment to a variable of the shell's own means. It reports whether
// that is all, so that the value is not to be stored.
func (sh *shell) storeSpecial(r reference, value string) (done bool) {
	switch r.name {
	case "OPTIND":
		sh.optionOffset = 0
	case "GLOBIGNORE":
		sh.options[dotGlob] = sh.options[dotGlob] || value != ""
	case "POSIXLY_CORRECT":
		sh.setOption(posixMode, true)
	case "BASH_COMPAT", "EXECIGNORE", "BASH_CMDS", "DIRSTACK":
		if value != "" {
			sh.errorf("setting %s is not supported", r.name)
		}
		return true
	case "RANDOM":
		const seedForZero = 123459876 // which the generator would never leave
		seed := uint32(sh.evaluate(value)) % math.MaxInt32
		sh.random = cmp.Or(seed, seedForZero)
		return true
	case "SECONDS":
		sh.started = time.Now().Add(-time.Duration(sh.evaluate(value)) * time.Second)
		return true
	case "BASH_ARGV0":
		sh.name = value
		return true
	case "BASH_ALIASES":
		sh.setAlias(r.key(), value)
		return true
	case "_", "LINENO", "BASHPID", "SRANDOM", "EPOCHSECONDS", "EPOCHREALTIME", "FUNCNAME", "GROUPS", "PIPESTATUS":
		return sh.scopeOf(r.name) == 0 // only a local of that name is an ordinary variable
	}
	return false
}
