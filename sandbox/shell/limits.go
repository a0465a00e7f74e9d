package shell

import (
	"runtime"

	"github.com/vfsmirror/vfsmirror/sandbox"
)

// Limits. Passing one ends the whole sandbox.Cmd with sandbox.ErrLimit.
const (
	// maxMemory bounds the bytes in the variables, functions and expanded words of all the shells
	// of one Cmd.
	maxMemory = 256 << 20
	// maxNesting bounds how deep commands, calls and expressions lie inside each other.
	maxNesting = 4000
	// maxCommandSize bounds the text of one command, with its here-documents.
	maxCommandSize = 4 << 20

	maxPatternSize   = 16 << 10
	maxPatternGroups = 200
	maxPatternStates = 100_000
	maxRegexpSize    = 8 << 20 // compiled
)

const (
	stringOverhead  = 64 // what is charged for a string besides its bytes
	levelsPerUnwind = 32
)

// step is called by everything that can go on for long.
func (sh *shell) step() {
	sh.proc.Yield()
	if sh.ctx.Err() != nil {
		sh.leave(jumpExit, sandbox.StatusKilled)
	}
}

// descend is called by everything that can recurse, and is undone by ascend or catch.
func (sh *shell) descend() {
	sh.step()
	sh.nesting++
	if sh.nesting > maxNesting {
		sh.exceed("commands or expressions nested more than %d deep", maxNesting)
	}
	if sh.nesting%levelsPerUnwind == 0 {
		unwindHostStack()
	}
}

// unwindHostStack keeps recursion from overflowing the small stack of a JavaScript engine, which
// holds only the frames that a goroutine has entered since it was last scheduled.
func unwindHostStack() {
	if runtime.GOOS == "js" {
		runtime.Gosched()
	}
}

func (sh *shell) ascend() { sh.nesting-- }

func (sh *shell) exceed(format string, args ...any) {
	sh.job.Exceed(format, args...)
	sh.leave(jumpExit, sandbox.StatusKilled)
}

// reserve charges for memory that the current command is about to use.
func (sh *shell) reserve(bytes int64) { sh.charge(&sh.scratch, bytes) }

// keep charges for a change in memory that outlasts the command.
func (sh *shell) keep(bytes int64) { sh.charge(&sh.held, max(bytes, -sh.held)) }

func (sh *shell) charge(account *int64, bytes int64) {
	*account += bytes
	total := sh.memory.Add(bytes)
	if total > maxMemory && bytes > 0 {
		sh.exceedMemory()
		sh.leave(jumpExit, sandbox.StatusKilled)
	}
}

func (f *family) exceedMemory() {
	f.job.Exceed("more than %d MiB in shell variables and words", maxMemory>>20)
}

// unreserve gives back what was reserved since scratch was mark.
func (sh *shell) unreserve(mark int64) {
	if sh.scratch > mark {
		sh.charge(&sh.scratch, mark-sh.scratch)
	}
}

func cost(s string) int64 { return int64(len(s)) + stringOverhead }
