package mcp

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// What one answer holds at most. Clients cut or refuse answers of much over 10,000 tokens.
const (
	maxBytes     = 40_000
	maxLines     = 2000
	maxLineBytes = 2000
)

var errPageFull = errors.New("the page is full")

// A page keeps some of the lines that are written to it, and fails the write of the first for which it has no room.
type page struct {
	first, limit int  // the number of the first line to keep, from 1, and how many
	numbered     bool // each line is shown behind its number

	out        []byte
	line       []byte // the start of the one that is being written
	lineLength int
	seen, kept int
	full, cut  bool
}

// A window is the arguments that choose a page.
type window struct {
	Offset int `json:"offset,omitempty" jsonschema:"The first line to show, counting from 1"`
	Limit  int `json:"limit,omitempty" jsonschema:"How many lines to show at most"`
}

func (w window) page(usualLimit int) (*page, error) {
	if w.Offset < 0 || w.Limit < 0 {
		return nil, errors.New("offset and limit cannot be negative; for the end of a file, run tail in bash")
	}
	if w.Limit == 0 {
		w.Limit = usualLimit
	}
	return &page{first: max(w.Offset, 1), limit: min(w.Limit, maxLines)}, nil
}

func (p *page) Write(data []byte) (int, error) {
	for rest := data; len(rest) > 0 && !p.full; {
		part, after, ended := bytes.Cut(rest, []byte("\n"))
		room := maxLineBytes + utf8.UTFMax - len(p.line)
		p.line = append(p.line, part[:min(len(part), room)]...)
		p.lineLength += len(part)
		if ended {
			p.endLine()
		}
		rest = after
	}
	if p.full {
		return 0, errPageFull
	}
	return len(data), nil
}

func (p *page) endLine() {
	line, length := bytes.TrimSuffix(p.line, []byte("\r")), p.lineLength
	p.line, p.lineLength = p.line[:0], 0
	p.seen++
	if p.seen < p.first {
		return
	}
	p.full = p.kept == p.limit || len(p.out)+len(line) > maxBytes
	if p.full {
		return
	}
	p.kept++
	if p.numbered {
		p.out = append(strconv.AppendInt(p.out, int64(p.seen), 10), '\t')
	}
	if len(line) > maxLineBytes {
		end := startOfCharacter(line, maxLineBytes)
		line, p.cut = fmt.Appendf(line[:end], " [... %d more bytes]", length-end), true
	}
	p.out = append(append(p.out, line...), '\n')
}

// finish returns the lines, and how to get the rest. With no lines at all it returns ifEmpty.
func (p *page) finish(ifEmpty string) string {
	if p.lineLength > 0 && !p.full {
		p.endLine()
	}
	switch {
	case p.seen == 0:
		return ifEmpty + "\n"
	case p.kept == 0:
		return fmt.Sprintf("[Nothing at offset %d: the last line is %d.]\n", p.first, p.seen)
	}
	if p.cut {
		p.out = append(p.out, "[Long lines are cut. In bash, cut -b shows any part of one.]\n"...)
	}
	if p.full {
		p.out = fmt.Appendf(p.out, "[There is more. To go on, call again with offset %d.]\n", p.seen)
	}
	return string(p.out)
}

// startOfCharacter moves an index back to where its character starts.
func startOfCharacter(data []byte, at int) int {
	for i := at; i >= 0 && i > at-utf8.UTFMax; i-- {
		if utf8.RuneStart(data[i]) {
			return i
		}
	}
	return at
}

// ends keeps the start and the end of a command's output, which is where it says what went wrong.
type ends struct {
	mu         sync.Mutex // a client's stdout and stderr may both be one
	head, tail []byte
	total      int64
}

const endBytes = maxBytes / 2

func (e *ends) Write(data []byte) (int, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.total += int64(len(data))
	room := min(len(data), endBytes-len(e.head))
	e.head = append(e.head, data[:room]...)
	e.tail = append(e.tail, data[max(room, len(data)-2*endBytes):]...)
	if len(e.tail) > 4*endBytes {
		e.tail = append(e.tail[:0], e.tail[len(e.tail)-2*endBytes:]...)
	}
	return len(data), nil
}

func (e *ends) String() string {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.total <= 2*endBytes {
		return string(e.head) + string(e.tail)
	}
	head := e.head[:startOfCharacter(e.head, endBytes-1)]
	tail := e.tail[startOfCharacter(e.tail, len(e.tail)-endBytes):]
	const gap = "\n[%d bytes are left out. To see them, pipe the output through rg or sed -n, or send it to a file and read that.]\n"
	return string(head) + fmt.Sprintf(gap, e.total-int64(len(head)+len(tail))) + string(tail)
}

// shown keeps a name to one line, so that it cannot pass for another name or for a note of ours.
func shown(name string) string {
	if strings.ContainsFunc(name, unicode.IsControl) || !utf8.ValidString(name) {
		return strconv.Quote(name)
	}
	return name
}
