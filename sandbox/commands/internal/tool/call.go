// Package tool is what every command is built on: the grammar of its options, buffered output,
// error messages, input within limits, and walks of the tree.
package tool

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strconv"
	"sync"
	"syscall"

	"github.com/vfsmirror/vfsmirror/sandbox"
	"github.com/vfsmirror/vfsmirror/sandbox/internal/posixre"
)

// A Utility is a command and the grammar of its arguments.
type Utility struct {
	Run func(*Call) error
	// Usage shows the operands.
	Usage string
	// Flags lists the options, each as its names joined by "|" and followed by "=" if it takes a
	// value, by "#" if that is a whole number, or by "?" if one may be attached.
	// The code knows an option by its first name.
	Flags string
	// Number is the option that "-5" is short for.
	Number string
	// IsOperand picks out operands that start with "-".
	IsOperand func(arg string) bool
	// Rewrite turns an irregular command line into a regular one.
	Rewrite func(args []string) []string
	// Ordered ends the options at the first operand.
	Ordered bool
	// Trouble is the exit status for an error, if not 1.
	Trouble int
}

// Call is one run of a utility.
type Call struct {
	*sandbox.Process
	Options
	// Ctx also ends when a write to Out fails, so writes need no checks: every loop either reads
	// through an Input, which then fails, or asks Stopped.
	Ctx context.Context
	Out *bufio.Writer
	// Status is the exit status. Report sets it to Trouble.
	Status, Trouble int
	// Bytes says that the locale is C, in which a character is a byte. Otherwise text is UTF-8.
	Bytes bool

	Patterns   *posixre.Budget
	memory     *memory
	inputBytes int // the most that it has held
}

// memory is what a call and its workers hold.
type memory struct {
	mu               sync.Mutex
	patterns, inputs int
}

const OutputBufferSize = 32 << 10

var outputBuffers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, OutputBufferSize) }}

// Main is the utility as a sandbox.Command.
func (u *Utility) Main(ctx context.Context, p *sandbox.Process) int {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	c := &Call{Process: p, Ctx: yielding{ctx, p}, Out: outputBuffers.Get().(*bufio.Writer), Trouble: cmp.Or(u.Trouble, 1), Bytes: !p.UTF8()}
	c.memory = new(memory)
	c.Patterns = &posixre.Budget{Reserve: func(bytes int) {
		c.memory.mu.Lock()
		defer c.memory.mu.Unlock()
		c.memory.patterns = bytes
		p.Reserve(c.memory.inputs + bytes)
	}}
	c.Out.Reset(&watchedWriter{ctx, stop, p.Stdout})
	defer outputBuffers.Put(c.Out)
	defer c.Out.Reset(nil)

	var err error
	c.Options, err = u.parse(p.Args[1:])
	switch {
	case errors.Is(err, errHelp):
		c.Printf("Usage: %s %s\n%s", c.Name(), u.Usage, u.help())
	case errors.Is(err, errVersion):
		c.Printf("%s (vfsmirror)\n", c.Name())
	case err != nil:
		c.Report(err)
	default:
		c.Report(u.Run(c))
	}
	c.Flush()
	if c.Stopped() {
		p.Fail(context.Cause(ctx), "write error")
		return c.Trouble
	}
	return c.Status
}

// yielding gives the host a turn whenever a loop asks whether to stop. In a browser, nothing else
// could ever stop it.
type yielding struct {
	context.Context
	process *sandbox.Process
}

func (y yielding) Err() error {
	y.process.Yield()
	return y.Context.Err()
}

// watchedWriter ends a context at the first write that fails, and fails once that context has ended.
type watchedWriter struct {
	ctx  context.Context
	stop context.CancelCauseFunc
	w    io.Writer
}

func (w *watchedWriter) Write(data []byte) (int, error) {
	if err := w.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := w.w.Write(data)
	if err != nil {
		w.stop(err)
	}
	return n, err
}

// Reserve is that of the process, with the compiled patterns and the workers counted too.
func (c *Call) Reserve(bytes int) {
	if bytes <= c.inputBytes {
		return
	}
	c.memory.mu.Lock()
	defer c.memory.mu.Unlock()
	c.memory.inputs += bytes - c.inputBytes
	c.inputBytes = bytes
	c.Process.Reserve(c.memory.inputs + c.memory.patterns)
}

// Worker returns a call for another goroutine, which prints to w. It must not report or note anything.
func (c *Call) Worker(ctx context.Context, w io.Writer) *Call {
	worker := *c
	worker.Ctx, worker.Out, worker.inputBytes = yielding{ctx, c.Process}, bufio.NewWriterSize(w, OutputBufferSize), 0
	return &worker
}

// Regexp compiles patterns in the call's locale, and counts their memory toward its limits.
func (c *Call) Regexp(opts posixre.Options, patterns ...string) (*posixre.Regexp, error) {
	opts.Bytes, opts.Budget = c.Bytes, c.Patterns
	return posixre.Compile(patterns, opts)
}

// Stopped reports whether the command should end: it was cancelled, or its output has failed.
func (c *Call) Stopped() bool { return c.Ctx.Err() != nil }

func (c *Call) Flush()                            { _ = c.Out.Flush() }
func (c *Call) PrintBytes(data []byte)            { _, _ = c.Out.Write(data) }
func (c *Call) PrintByte(b byte)                  { _ = c.Out.WriteByte(b) }
func (c *Call) Print(text string)                 { _, _ = c.Out.WriteString(text) }
func (c *Call) Printf(format string, args ...any) { fmt.Fprintf(c.Out, format, args...) }

// PrintNumber is printf with %*d, for what is done to every line.
func (c *Call) PrintNumber(n, width int) {
	var buf [20]byte
	digits := strconv.AppendInt(buf[:0], int64(n), 10)
	padded := c.Out.AvailableBuffer()
	for range width - len(digits) {
		padded = append(padded, ' ')
	}
	c.PrintBytes(append(padded, digits...))
}

// PrintLine prints text and the line end that -z selects.
func (c *Call) PrintLine(text string) {
	c.Print(text)
	c.PrintByte(c.LineEnd())
}

func (c *Call) LineEnd() byte {
	if c.Has("z") {
		return 0
	}
	return '\n'
}

// ToFile calls write with the call's output going to a file, unless its name is "-".
func (c *Call) ToFile(name string, write func() error) error {
	if name == "-" {
		return write()
	}
	if err := c.Ctx.Err(); err != nil {
		return err // before the file is emptied
	}
	file, err := c.FS.Create(name)
	if err != nil {
		return About(name, err)
	}
	defer file.Close()
	return c.writeTo(file, name, write)
}

func (c *Call) writeTo(file io.Writer, name string, write func() error) error {
	inner, stop := context.WithCancelCause(c.Ctx)
	defer stop(nil)
	defer func(ctx context.Context, out *bufio.Writer) { c.Ctx, c.Out = ctx, out }(c.Ctx, c.Out)
	c.Ctx, c.Out = yielding{inner, c.Process}, bufio.NewWriterSize(&watchedWriter{inner, stop, file}, OutputBufferSize)
	err := write()
	if flushErr := c.Out.Flush(); flushErr != nil { // which is then why write failed
		return About(name, flushErr)
	}
	return err
}

// RefuseVariables fails if the environment sets one of these, which the real tool obeys and ours does not.
func (c *Call) RefuseVariables(names ...string) error {
	for _, name := range names {
		if c.Getenv(name) != "" {
			return fmt.Errorf("the variable %s is not supported", name)
		}
	}
	return nil
}

// Verbose prints a line about files if -v was given.
func (c *Call) Verbose(format string, names ...string) {
	if c.Has("v") {
		c.PrintLine(withNames(format, names, c.Quote))
	}
}

// Note prints a message that is no error.
func (c *Call) Note(format string, args ...any) {
	c.Flush()
	c.Errorf(format, args...)
}

// Report prints an error, if there is one, and makes the command fail.
func (c *Call) Report(err error) {
	if err == nil {
		return
	}
	c.Flush()
	if c.Stopped() {
		return // main reports the reason, once
	}
	if f, ok := errors.AsType[*failure](err); ok {
		c.Fail(f.error, "%s", withNames(f.doing, f.names, sandbox.Quote))
	} else {
		c.Fail(err, "")
	}
	c.Status = c.Trouble
}

// failure is an error and what was being done to which files.
type failure struct {
	error
	doing string
	names []string
}

func (f *failure) Unwrap() error { return f.error }

// While says what was being done when err happened, unless it is nil. doing has a %s for each name.
func While(err error, doing string, names ...string) error {
	if err == nil {
		return nil
	}
	return &failure{err, doing, names}
}

// About puts a file's name in front of an error, unless that is nil.
func About(name string, err error) error {
	if err == nil {
		return nil
	}
	if _, ok := errors.AsType[*failure](err); ok {
		return err
	}
	return While(err, "%s", name)
}

// Problem returns an error whose format has a %s for each name.
func Problem(format string, names ...string) error {
	return errors.New(withNames(format, names, sandbox.Quote))
}

func withNames(format string, names []string, quote func(string) string) string {
	quoted := make([]any, len(names))
	for i, name := range names {
		quoted[i] = quote(name)
	}
	return fmt.Sprintf(format, quoted...)
}

var ErrMissingOperand = errors.New("missing operand")

// Each calls do for every name, and reports its errors. There must be a name.
func (c *Call) Each(names []string, do func(name string) error) error {
	if len(names) == 0 {
		return ErrMissingOperand
	}
	for _, name := range names {
		if c.Stopped() {
			break
		}
		c.Report(do(name))
	}
	return nil
}

// DeniedAs rewords a denial that names a step or a path of which the user knows nothing.
func DeniedAs(err error, op, name string) error {
	if errors.Is(err, syscall.EACCES) {
		return &fs.PathError{Op: op, Path: name, Err: syscall.EACCES}
	}
	return err
}

// UnlessQuiet makes the command fail without a message if quiet. A denial is never hidden, because
// callers recognize one by its message.
func (c *Call) UnlessQuiet(quiet bool, err error) error {
	if _, ok := errors.AsType[syscall.Errno](err); ok && quiet && !errors.Is(err, syscall.EACCES) {
		c.Status = c.Trouble
		return nil
	}
	return err
}

// With returns the utility with an option already given, as egrep is grep with -E.
func (u Utility) With(option string) *Utility {
	u.Rewrite = func(args []string) []string { return slices.Insert(args, 0, option) }
	return &u
}
