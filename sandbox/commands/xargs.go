package commands

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/vfsmirror/vfsmirror/internal/chardev"
	"github.com/vfsmirror/vfsmirror/sandbox"
	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
	"github.com/vfsmirror/vfsmirror/sandbox/internal/posixre"
)

var xargsUtility = tool.Utility{Run: xargs, Usage: "[COMMAND [ARG]...]", Ordered: true,
	Flags: "0|null a|arg-file= d|delimiter= e|eof? E= i|replace? I= L|max-lines# n|max-args# P|max-procs# " +
		"r|no-run-if-empty s|max-chars# t|verbose"}

// maxParallel leaves most of a command's processes to the children of xargs.
const maxParallel = 32

// The exit statuses of xargs.
const (
	xargsSomeFailed = 123
	xargsAborted    = 124
	xargsKilled     = 125
)

// launcher runs the commands of xargs.
type launcher struct {
	*tool.Call
	group    errgroup.Group
	parallel int
	ran      bool

	mu     sync.Mutex
	result int
}

func xargs(c *tool.Call) error {
	l := &launcher{Call: c, parallel: c.Int("P", 1)}
	maxArgs, maxLines := c.Int("n", math.MaxInt), c.Int("L", math.MaxInt)
	if maxArgs == 0 || maxLines == 0 {
		return errors.New("the values of -n and -L must be at least 1")
	}
	l.group.SetLimit(min(cmp.Or(l.parallel, maxParallel), maxParallel))
	items := &itemReader{delimiter: -1, wholeLines: c.Has("i", "I"), last: c.Last("e", "E").Value}
	if given := c.Last("0", "d"); given.Name != "" {
		b, rest := tool.Unescape(cmp.Or(given.Value, "\x00"))
		items.delimiter = int(b)
		if rest != "" {
			return tool.Problem("the delimiter %s is not one byte", given.Value)
		}
	}
	err := c.WithInput(c.Value("a", "-"), func(in *tool.Input) error {
		items.in = bufio.NewReader(in)
		return l.feed(items, maxArgs, maxLines)
	})
	_ = l.group.Wait() // no function of the group fails
	c.Status = l.result
	return err
}

func (l *launcher) feed(items *itemReader, maxArgs, maxLines int) error {
	command, placeholder := l.OperandsOr("echo"), cmp.Or(l.Last("i", "I").Value, "{}")
	var (
		args        []string
		size, lines int
	)
	room := tool.MaxCommandLine
	if l.Has("s") {
		room = min(room, l.Int("s", 0)-len(strings.Join(command, " "))-1)
	}
	flush := func() {
		l.launch(slices.Concat(command, args))
		args, size, lines = args[:0], 0, 0
	}
	for !l.aborted() {
		item, endsLine, err := items.next()
		if err == nil && item == items.last && item != "" && items.delimiter < 0 {
			err = io.EOF
		}
		if err != nil {
			if len(args) > 0 && !l.Stopped() || !l.ran && tool.UnlessEOF(err) == nil && !l.Has("r", "i", "I") {
				flush()
			}
			return tool.UnlessEOF(err)
		}
		if items.wholeLines {
			filled, err := tool.ReplaceInAll(command[1:], placeholder, item)
			if err != nil {
				return err
			}
			l.launch(slices.Concat(command[:1], filled))
			continue
		}
		if size+len(item) >= room && len(args) > 0 {
			flush()
		}
		if len(item) >= room {
			return errors.New("argument line too long")
		}
		args, size = append(args, item), size+len(item)+1
		if endsLine {
			lines++
		}
		if len(args) == maxArgs || lines == maxLines {
			flush()
		}
	}
	return nil
}

func (l *launcher) aborted() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.result > xargsSomeFailed
}

func (l *launcher) launch(argv []string) {
	l.ran = true
	if l.aborted() {
		return
	}
	if l.Has("t") {
		fmt.Fprintln(l.Stderr, strings.Join(argv, " "))
	}
	child := l.Child(argv...)
	if !l.Has("a") {
		child.Stdin = chardev.Null{}
	}
	run := func() error {
		_, notFound := child.LookPath(argv[0])
		l.record(argv[0], l.RunChild(l.Ctx, child), notFound != nil)
		return nil
	}
	if l.parallel == 1 {
		_ = run()
	} else {
		l.group.Go(run)
	}
}

func (l *launcher) record(name string, status int, neverRan bool) {
	switch {
	case neverRan || status == 0:
	case status == 255:
		l.Errorf("%s: exited with status 255; aborting", name)
		status = xargsAborted
	case status == sandbox.StatusBrokenPipe || status == sandbox.StatusKilled:
		status = xargsKilled
	default:
		status = xargsSomeFailed
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.result = max(l.result, status)
}

// itemReader splits the input of xargs at a delimiter, or else at blanks outside quotes.
type itemReader struct {
	in         *bufio.Reader
	delimiter  int // -1 for none
	wholeLines bool
	last       string // an item that ends the input, unless there is a delimiter
}

func (r *itemReader) next() (item string, endsLine bool, err error) {
	var (
		text             []byte
		quote            byte
		started, escaped bool
	)
	for len(text) < tool.MaxCommandLine {
		b, err := r.in.ReadByte()
		switch {
		case quote != 0 && (b == '\n' || errors.Is(err, io.EOF)):
			return "", false, errors.New("unmatched quote; quotes are special to xargs unless you use -0 or -d")
		case errors.Is(err, io.EOF) && started:
			return string(text), true, nil
		case err != nil:
			return "", false, err
		case int(b) == r.delimiter:
			return string(text), true, nil
		case b == 0:
			return "", false, errors.New("the input has a NUL; did you mean to use -0?")
		case r.delimiter >= 0 || escaped || quote != 0 && b != quote:
			text, escaped = append(text, b), false
		case b == '\'' || b == '"':
			quote ^= b
		case b == '\\':
			escaped = true
		case !started && posixre.Class("space").Has(b):
			continue
		case b == '\n' || tool.IsBlank(b) && !r.wholeLines:
			return string(text), b == '\n', nil
		default:
			text = append(text, b)
		}
		started = true
	}
	return "", false, fmt.Errorf("an argument exceeds the limit of %d KiB", tool.MaxCommandLine>>10)
}
