package commands

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strconv"
	"sync"
	"syscall"

	"github.com/vfsmirror/vfsmirror/sandbox"
	"github.com/vfsmirror/vfsmirror/sandbox/internal/posixre"
)

// call is one run of a utility.
type call struct {
	*sandbox.Process
	options
	// ctx also ends when a write to out fails, so writes need no checks: every loop either reads
	// through an input, which then fails, or asks stopped.
	ctx             context.Context
	out             *bufio.Writer
	status, trouble int

	patterns                 *posixre.Budget
	patternBytes, inputBytes int // the most that each has taken
}

const outputBufferSize = 32 << 10

var outputBuffers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, outputBufferSize) }}

func (u *utility) main(ctx context.Context, p *sandbox.Process) int {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	c := &call{Process: p, ctx: yielding{ctx, p}, out: outputBuffers.Get().(*bufio.Writer), trouble: cmp.Or(u.trouble, 1)}
	c.patterns = &posixre.Budget{Reserve: func(bytes int) {
		c.patternBytes = bytes
		c.Reserve(0)
	}}
	c.out.Reset(&watchedWriter{ctx, stop, p.Stdout})
	defer outputBuffers.Put(c.out)
	defer c.out.Reset(nil)

	var err error
	c.options, err = u.parse(p.Args[1:])
	if errors.Is(err, errHelp) {
		c.printf("Usage: %s %s\n%s", c.Name(), u.usage, u.help())
	} else if err != nil {
		c.report(err)
	} else {
		c.report(u.run(c))
	}
	c.flush()
	if c.stopped() {
		p.Fail(context.Cause(ctx), "write error")
		return c.trouble
	}
	return c.status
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

// Reserve is that of the process, with the compiled patterns counted too.
func (c *call) Reserve(bytes int) {
	c.inputBytes = max(c.inputBytes, bytes)
	c.Process.Reserve(c.inputBytes + c.patternBytes)
}

func (c *call) stopped() bool { return c.ctx.Err() != nil }

func (c *call) flush()                            { _ = c.out.Flush() }
func (c *call) write(data []byte)                 { _, _ = c.out.Write(data) }
func (c *call) writeByte(b byte)                  { _ = c.out.WriteByte(b) }
func (c *call) print(text string)                 { _, _ = c.out.WriteString(text) }
func (c *call) printf(format string, args ...any) { fmt.Fprintf(c.out, format, args...) }

// printNumber is printf with %*d, for what is done to every line.
func (c *call) printNumber(n, width int) {
	var buf [20]byte
	digits := strconv.AppendInt(buf[:0], int64(n), 10)
	padded := c.out.AvailableBuffer()
	for range width - len(digits) {
		padded = append(padded, ' ')
	}
	c.write(append(padded, digits...))
}

// printLine prints text and the line end that -z selects.
func (c *call) printLine(text string) {
	c.print(text)
	c.writeByte(c.lineEnd())
}

func (c *call) lineEnd() byte {
	if c.has("z") {
		return 0
	}
	return '\n'
}

// toFile calls write with the call's output going to a file, unless its name is "-".
func (c *call) toFile(name string, write func() error) error {
	if name == "-" {
		return write()
	}
	if err := c.ctx.Err(); err != nil {
		return err // before the file is emptied
	}
	file, err := c.FS.Create(name)
	if err != nil {
		return about(name, err)
	}
	defer file.Close()
	inner, stop := context.WithCancelCause(c.ctx)
	defer stop(nil)
	defer func(ctx context.Context, out *bufio.Writer) { c.ctx, c.out = ctx, out }(c.ctx, c.out)
	c.ctx, c.out = yielding{inner, c.Process}, bufio.NewWriterSize(&watchedWriter{inner, stop, file}, outputBufferSize)
	err = write()
	return cmp.Or(about(name, c.out.Flush()), err)
}

// verbose prints a line about files if -v was given.
func (c *call) verbose(format string, names ...string) {
	if c.has("v") {
		c.printLine(withNames(format, names, quoteShell))
	}
}

// note prints a message that is no error.
func (c *call) note(format string, args ...any) {
	c.flush()
	c.Errorf(format, args...)
}

// report prints an error, if there is one, and makes the command fail.
func (c *call) report(err error) {
	if err == nil {
		return
	}
	c.flush()
	if c.stopped() {
		return // main reports the reason, once
	}
	if f, ok := errors.AsType[*failure](err); ok {
		c.Fail(f.error, "%s", withNames(f.doing, f.names, sandbox.Quote))
	} else {
		c.Fail(err, "")
	}
	c.status = c.trouble
}

// failure is an error and what was being done to which files.
type failure struct {
	error
	doing string
	names []string
}

func (f *failure) Unwrap() error { return f.error }

// while says what was being done when err happened, unless it is nil. doing has a %s for each name.
func while(err error, doing string, names ...string) error {
	if err == nil {
		return nil
	}
	return &failure{err, doing, names}
}

// about puts a file's name in front of an error, unless that is nil.
func about(name string, err error) error {
	if err == nil {
		return nil
	}
	if _, ok := errors.AsType[*failure](err); ok {
		return err
	}
	return while(err, "%s", name)
}

// problem returns an error whose format has a %s for each name.
func problem(format string, names ...string) error {
	return errors.New(withNames(format, names, sandbox.Quote))
}

func withNames(format string, names []string, quote func(string) string) string {
	quoted := make([]any, len(names))
	for i, name := range names {
		quoted[i] = quote(name)
	}
	return fmt.Sprintf(format, quoted...)
}

var errMissingOperand = errors.New("missing operand")

// each calls do for every name, and reports its errors. There must be a name.
func (c *call) each(names []string, do func(name string) error) error {
	if len(names) == 0 {
		return errMissingOperand
	}
	for _, name := range names {
		if c.stopped() {
			break
		}
		c.report(do(name))
	}
	return nil
}

// deniedAs rewords a denial that names a step or a path of which the user knows nothing.
func deniedAs(err error, op, name string) error {
	if errors.Is(err, syscall.EACCES) {
		return &fs.PathError{Op: op, Path: name, Err: syscall.EACCES}
	}
	return err
}
