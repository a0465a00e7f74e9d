package commands

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
)

// A cursor is at one line of a file that is read beside others.
type cursor struct {
	in    *tool.Input
	lines *tool.LineReader
	line  []byte // without its end; valid until the next advance
	done  bool
}

// withCursors opens files. Where a name is "-" several times, they share one cursor.
func withCursors(c *tool.Call, names []string, use func([]*cursor) error) error {
	cursors := make([]*cursor, len(names))
	for i, name := range names {
		if first := slices.Index(names[:i], "-"); name == "-" && first >= 0 {
			cursors[i] = cursors[first]
			continue
		}
		c.Reserve((i + 1) * tool.ReadBufferSize)
		if c.Stopped() {
			return nil
		}
		in, err := c.Open(name)
		if err != nil {
			return tool.About(name, err)
		}
		defer in.Close()
		cursors[i] = &cursor{in: in, lines: c.NewLineReader(in, c.LineEnd())}
		defer cursors[i].lines.Release()
	}
	return use(cursors)
}

// advance moves to the next line. An error is reported, and ends the file.
func (cur *cursor) advance() {
	if cur.done {
		return
	}
	line, err := cur.lines.Next()
	cur.line, cur.done = tool.WithoutEnd(line, cur.in.Call.LineEnd()), err != nil
	cur.in.Call.Report(tool.About(cur.in.Name, tool.UnlessEOF(err)))
}

var pasteUtility = tool.Utility{Run: paste, Usage: "[FILE]...", Flags: "d|delimiters= s|serial z|zero-terminated"}

func paste(c *tool.Call) error {
	var delimiters []string
	for list := cmp.Or(c.Value("d", "\t"), `\0`); list != ""; {
		if list == `\` {
			return errors.New("the list of delimiters ends with a backslash")
		}
		var b byte
		b, list = tool.Unescape(list)
		delimiters = append(delimiters, strings.Trim(string([]byte{b}), "\x00"))
	}
	if c.Has("s") {
		return c.EachInput(func(in *tool.Input) error {
			defer c.PrintLine("")
			count := 0
			return c.EachLine(in, c.LineEnd(), func(line []byte) error {
				if count > 0 {
					c.Print(delimiters[(count-1)%len(delimiters)])
				}
				count++
				c.PrintBytes(line)
				return nil
			})
		})
	}
	return withCursors(c, c.OperandsOr("-"), func(cursors []*cursor) error {
		for {
			owed, more := "", false // delimiters wait until the row turns out to have a line
			for i, cur := range cursors {
				cur.advance()
				if i > 0 {
					owed += delimiters[(i-1)%len(delimiters)]
				}
				if !cur.done {
					c.Print(owed)
					c.PrintBytes(cur.line)
					owed, more = "", true
				}
			}
			if !more {
				return nil
			}
			c.PrintLine(owed)
		}
	})
}

// A merger steps through two sorted files, as comm and join do, and notices if they are not sorted.
type merger struct {
	*tool.Call
	sides    []*cursor
	key      func(side int, line []byte) []byte
	keys     [2][]byte // of the current lines
	unpaired bool      // a line has had no partner, from when on disorder matters
	unsorted [2]bool
}

const orderFlags = " z|zero-terminated check-order nocheck-order"

func (m *merger) open(use func()) error {
	if err := m.Expect(2, 2); err != nil {
		return err
	}
	if m.Operands[0] == "-" && m.Operands[1] == "-" {
		return errors.New("both files cannot be standard input")
	}
	return withCursors(m.Call, m.Operands, func(sides []*cursor) error {
		m.sides = sides
		m.advance(0)
		m.advance(1)
		use()
		return nil
	})
}

func (m *merger) advance(side int) {
	cur := m.sides[side]
	cur.advance()
	if cur.done {
		return
	}
	key := m.key(side, cur.line)
	if bytes.Compare(key, m.keys[side]) < 0 && !m.unsorted[side] {
		rule := m.Last("check-order", "nocheck-order").Name
		if rule == "check-order" || rule == "" && m.unpaired {
			m.Report(tool.Problem("%s is not in sorted order", cur.in.Name))
			m.unsorted[side] = true
		}
		if rule == "check-order" {
			m.sides[0].done, m.sides[1].done = true, true
		}
	}
	m.keys[side] = append(m.keys[side][:0], key...)
}

func (m *merger) more() bool { return !m.sides[0].done || !m.sides[1].done }

// lesser returns the side whose line comes first, and whether the other's is its equal.
func (m *merger) lesser() (side int, paired bool) {
	order := bytes.Compare(m.keys[0], m.keys[1])
	switch {
	case m.sides[0].done:
		return 1, false
	case m.sides[1].done || order < 0:
		return 0, false
	}
	return 1, order == 0
}

var commUtility = tool.Utility{Run: comm, Usage: "FILE1 FILE2", Flags: "1 2 3 output-delimiter=" + orderFlags}

func comm(c *tool.Call) error {
	var shown [3]bool
	var indents [4]string
	for column := range shown {
		shown[column] = !c.Has(strconv.Itoa(column + 1))
		indents[column+1] = indents[column]
		if shown[column] {
			indents[column+1] += cmp.Or(c.Value("output-delimiter", "\t"), "\x00")
		}
	}
	m := &merger{Call: c, key: func(_ int, line []byte) []byte { return line }}
	return m.open(func() {
		for m.more() {
			side, paired := m.lesser()
			column := side
			if paired {
				column = 2
			}
			if shown[column] {
				c.Print(indents[column])
				c.PrintBytes(m.sides[side].line)
				c.PrintLine("")
			}
			m.unpaired = m.unpaired || !paired
			m.advance(side)
			if paired {
				m.advance(0)
			}
		}
	})
}
