package shell

import (
	"maps"
	"slices"
	"strconv"
	"strings"
)

// A signal is one of Linux's, or else an event of the shell that a trap can be set for.
type signal int

const (
	onExit      signal = 0
	signalPipe  signal = 13
	signalAlarm signal = 14
	onDebug     signal = 32
	onError     signal = 33
	onReturn    signal = 34
)

var signalNames = strings.Fields(`EXIT HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT
	CHLD CONT STOP TSTP TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS DEBUG ERR RETURN`)

func (s signal) isReal() bool { return s > onExit && s < onDebug }

func (s signal) String() string {
	if s.isReal() {
		return "SIG" + signalNames[s]
	}
	return signalNames[s]
}

func parseSignal(name string) (signal, bool) {
	n, err := strconv.Atoi(strings.TrimSpace(name))
	if err == nil {
		return signal(n), n >= 0 && signal(n) < onDebug
	}
	n = slices.Index(signalNames, strings.TrimPrefix(strings.ToUpper(name), "SIG"))
	return signal(n), n >= 0
}

// setTrap sets an action, which is "" to ignore a signal and "-" for its default.
func (sh *shell) setTrap(s signal, action string) {
	if sh.traps == nil {
		sh.traps = map[signal]string{}
	}
	sh.traps[s] = action
	if action == "-" {
		delete(sh.traps, s)
	}
	if !s.isReal() {
		return
	}
	bit := uint32(1) << s
	switch action {
	case "":
		sh.inbox.Ignored.Or(bit)
		sh.inbox.Trapped.And(^bit)
	case "-":
		sh.inbox.Ignored.And(^bit)
		sh.inbox.Trapped.And(^bit)
	default:
		sh.inbox.Trapped.Or(bit)
	}
}

// inherits reports whether the trap of an event holds in functions and subshells.
func (sh *shell) inherits(event signal) bool {
	return event == onError && sh.options[errTrace] || (event == onDebug || event == onReturn) && sh.options[funcTrace]
}

// inheritTraps leaves a new subshell only the traps that hold there.
func (sh *shell) inheritTraps() {
	outer := sh.traps
	sh.traps = nil
	if sh.outerTraps == nil && len(outer) > 0 {
		sh.outerTraps = maps.Clone(outer)
	}
	for s, action := range outer {
		if action == "" || sh.inherits(s) {
			sh.setTrap(s, action)
		}
	}
}

// hideTrap takes away the trap of an event, unless it holds in functions too. restore puts it back,
// unless it has been replaced.
func (sh *shell) hideTrap(event signal) (restore func()) {
	action := sh.traps[event]
	if action == "" || sh.inherits(event) {
		return func() {}
	}
	delete(sh.traps, event)
	return func() {
		if sh.traps[event] == "" {
			sh.traps[event] = action
		}
	}
}

// runTrap runs the action for s, if there is one and it is not running already.
func (sh *shell) runTrap(s signal) {
	action, bit := sh.traps[s], uint64(1)<<s
	if action == "" || sh.runningTraps&bit != 0 {
		return
	}
	status, outer, line, lastWord, pipeStatus := sh.status, sh.trappedStatus, sh.line, sh.lastWord, slices.Clone(sh.pipeStatus)
	sh.runningTraps |= bit
	sh.trappedStatus = status
	defer func() {
		sh.runningTraps &^= bit
		sh.trappedStatus = outer
	}()
	if s < onDebug {
		sh.line = 1
	}
	sh.runSource(&source{text: action}, sh.line)
	sh.status, sh.line, sh.lastWord, sh.pipeStatus = status, line, lastWord, pipeStatus
}

// handleSignals runs the traps of the signals that have arrived. Like bash, the shell does so only
// between commands.
func (sh *shell) handleSignals() {
	for {
		pending := sh.inbox.Pending()
		if pending == 0 || sh.runningTraps&(1<<pending) != 0 {
			return
		}
		sh.inbox.Handled(pending)
		sh.runTrap(signal(pending))
	}
}
