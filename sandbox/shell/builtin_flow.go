package shell

import (
	"fmt"
	"strings"
)

func (sh *shell) eval(args []string) int {
	_, args = sh.flags(args, "")
	sh.builtin = ""
	parsed := sh.runText(strings.Join(args, " "))
	if !parsed {
		sh.leave(jumpFail, sh.status)
	}
	return sh.status
}

func (sh *shell) source(args []string) int {
	_, args = sh.flags(args, "")
	if len(args) == 0 {
		sh.misuse("filename argument required")
	}
	sh.builtin = ""
	if len(args) > 1 {
		defer sh.useParams(args[1:])()
	}
	sh.sourceFile(args[0], sh.options[sourcePath])
	return sh.status
}

func (sh *shell) sourceFile(name string, search bool) {
	file, err := sh.openScript(name, search)
	if err != nil {
		sh.leave(jumpFail, sh.fail(err, name))
	}
	defer file.Close()
	defer sh.enter(frame{name: "source", file: name})()
	defer sh.hideTrap(onDebug)()
	sh.traceDepth++
	defer func() { sh.traceDepth-- }()
	sh.catch(jumpReturn, func() { sh.runSource(&source{r: file, isFile: true}, 1) })
	sh.runTrap(onReturn)
}

func (sh *shell) exec(args []string) int {
	flags, args := sh.flags(args, "c")
	if len(args) == 0 {
		sh.keepStreams = true
		return 0
	}
	_, err := sh.lookPath(args[0])
	child := sh.child(args...)
	if flags.has('c') {
		child.Env = nil
	}
	if err != nil && (sh.options[execFail] || sh.options[interactive]) {
		return sh.runProgram(child, false)
	}
	if err == nil {
		for s, action := range sh.traps {
			if action != "" {
				sh.setTrap(s, "-")
			}
		}
	}
	sh.leave(jumpExit, sh.runProgram(child, true))
	return 0
}

// number returns the one argument of exit, break, shift or the like.
func (sh *shell) number(args []string, otherwise int) (n int64, ok bool) {
	args = withoutDashes(args)
	if len(args) == 0 {
		return int64(otherwise), true
	}
	n, ok = parseInteger(args[0])
	if !ok {
		sh.errorf("%s: numeric argument required", args[0])
	} else if len(args) > 1 && sh.invokedAs == "c" {
		sh.leave(jumpExit, sh.errorf("too many arguments"))
	} else if len(args) > 1 {
		sh.discard("too many arguments")
	}
	return n, ok
}

// exit is also return.
func (sh *shell) exit(args []string) int {
	kind, last := jumpExit, sh.status
	if sh.builtin == "return" {
		kind = jumpReturn
		if len(sh.frames) == 0 || !sh.frames[len(sh.frames)-1].canReturn {
			sh.misuse("can only `return' from a function or sourced script")
		}
	} else if sh.runningTraps&(1<<onExit) != 0 {
		last = sh.trappedStatus
	}
	status, ok := sh.number(args, last)
	if !ok {
		status = 2
	}
	sh.leave(kind, int(status&0xff))
	return 0
}

// leaveLoop is break and continue.
func (sh *shell) leaveLoop(args []string) int {
	if sh.loops == 0 {
		sh.errorf("only meaningful in a `for', `while', or `until' loop")
		return 0
	}
	levels, ok := sh.number(args, 1)
	if !ok {
		sh.leave(jumpExit, sh.status|128)
	}
	if levels < 1 {
		sh.jump.levels = sh.loops
		sh.leave(jumpBreak, sh.errorf("%d: loop count out of range", levels))
	}
	sh.jump.levels = int(min(levels, int64(sh.loops)))
	if sh.builtin == "break" {
		sh.leave(jumpBreak, 0)
	}
	sh.leave(jumpContinue, 0)
	return 0
}

func (sh *shell) caller(args []string) int {
	depth, ok := sh.number(args, 0)
	if !ok {
		return 2
	}
	at := int64(len(sh.frames)) - 1 - depth
	switch {
	case depth < 0 || at < 0 || at == 0 && len(args) > 0:
		return 1
	case at == 0:
		return sh.print(fmt.Sprintln(sh.frames[at].callLine, "NULL"))
	case len(args) == 0:
		return sh.print(fmt.Sprintln(sh.frames[at].callLine, sh.frames[at-1].file))
	}
	return sh.print(fmt.Sprintln(sh.frames[at].callLine, sh.frames[at-1].name, sh.frames[at-1].file))
}
