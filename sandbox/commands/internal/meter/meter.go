// Package meter keeps a program in an interpreted language, such as awk, within the sandbox's limits.
//
// The interpreter reports its steps, its nesting and what it allocates. Any such report may end the
// program by a panic, which [Meter.Run] turns into an error, so the program cannot catch it.
package meter

import (
	"context"
	"errors"
	"runtime"
	"strconv"
	"sync/atomic"

	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
)

const (
	// MaxString limits the bytes of one string.
	MaxString = tool.MaxBuffered
	// MaxNesting limits how deep the expressions of a program's text lie inside each other.
	MaxNesting = 2000

	// maxDepth keeps the stack well below the size at which Go ends the process.
	maxDepth   = 1 << (16 + strconv.IntSize/16)
	levelBytes = 256 // about the stack that one level takes
)

// ErrRecursion ends a program whose calls lie too deep.
var ErrRecursion = errors.New("recursion exceeds the limit on nested calls")

// A Meter watches one program. It is not safe for concurrent use.
type Meter struct {
	call      *tool.Call
	cancelled atomic.Bool
	steps     int // until the next pause
	depth     int
	deepest   int
	memory
	joins joins
}

// halt is the panic that ends a program.
type halt struct{ err error }

// Run calls program, and returns the error that it returned or that ended it.
func (m *Meter) Run(c *tool.Call, program func() error) (err error) {
	m.call, m.depth = c, 0
	stop := context.AfterFunc(c.Ctx, func() { m.cancelled.Store(true) })
	defer stop()
	defer func() {
		switch reason := recover().(type) {
		case nil:
		case halt:
			err = reason.err
		default:
			panic(reason)
		}
	}()
	return program()
}

// Halt ends the program, and makes [Meter.Run] return err.
func Halt(err error) { panic(halt{err}) }

// Check halts if there is an error.
func Check(err error) {
	if err != nil {
		Halt(err)
	}
}

// Step is called by everything that can go on for long.
func (m *Meter) Step() {
	m.steps--
	if m.steps < 0 || m.cancelled.Load() {
		m.pause()
	}
}

func (m *Meter) pause() {
	m.steps = 4096
	if runtime.GOOS == "js" {
		// The small stack of a JavaScript engine holds only the frames that a goroutine has
		// entered since it was last scheduled.
		m.steps = 256
		runtime.Gosched()
	}
	Check(m.call.Ctx.Err())
}

// Enter is called before something that can recurse, and that nests by at most this many levels
// before the next Enter. Leave undoes it.
func (m *Meter) Enter(levels int) {
	m.depth += levels
	m.steps -= levels
	if m.depth > m.deepest {
		m.deepen()
	}
	m.Step()
}

// Leave undoes Enter.
func (m *Meter) Leave(levels int) { m.depth -= levels }

// Unwind undoes every Enter, after a panic has passed over the calls to Leave.
func (m *Meter) Unwind() { m.depth = 0 }

func (m *Meter) deepen() {
	if m.depth > maxDepth {
		Halt(ErrRecursion)
	}
	m.deepest = min(m.depth+1024, maxDepth)
	m.reserve()
}

func (m *Meter) reserve() {
	m.call.Reserve(m.live + m.deepest*levelBytes)
	Check(m.call.Ctx.Err())
}
