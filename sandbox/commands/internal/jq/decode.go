package jq

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/meter"
	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
)

// A decoder reads JSON values, one after the other. Unlike encoding/json it keeps the order of keys
// and the digits of numbers, accepts what jq does, and can give the events of --stream.
type decoder struct {
	m      *machine
	source io.Reader // nil at its end
	buf    []byte
	pos    int
	// The place of buf[counted], counting from 0.
	counted, line, column int

	events   bool
	sequence bool // the values are separated as in RFC 7464

	open    []container
	pending []member // the items of all that are open
	filled  bool     // an item has just been read
	keys    *[256]string
}

type container struct {
	closer byte
	start  int // in pending
	count  int
	key    string
}

const (
	maxJSONDepth    = 10000
	recordSeparator = 0x1e
	endOfInput      = -1
)

type parseError struct{ message string }

func (e *parseError) Error() string { return e.message }

// fail gives up at the byte that was looked at last.
func (d *decoder) fail(message string) {
	if d.pos < len(d.buf) {
		d.pos++
	} else {
		message += " at EOF"
	}
	d.count()
	panic(&parseError{fmt.Sprintf("%s at line %d, column %d", message, d.line+1, d.column)})
}

// count brings line and column up to pos.
func (d *decoder) count() {
	passed := d.buf[d.counted:d.pos]
	d.column += len(passed)
	if last := bytes.LastIndexByte(passed, '\n'); last >= 0 {
		d.line, d.column = d.line+bytes.Count(passed, []byte("\n")), len(passed)-last-1
	}
	d.counted = d.pos
}

// more reads on, and reports whether there was anything. It keeps what lies from pos on.
func (d *decoder) more() bool {
	for d.source != nil {
		d.count()
		if d.pos > 0 {
			d.buf, d.pos, d.counted = d.buf[:copy(d.buf, d.buf[d.pos:])], 0, 0
		}
		if len(d.buf) == cap(d.buf) {
			meter.Fit(len(d.buf) + 1)
			d.buf = meter.Slice(&d.m.Meter, slices.Grow(d.buf, max(len(d.buf), 32<<10)))
		}
		n, err := d.source.Read(d.buf[len(d.buf):cap(d.buf)])
		meter.Check(tool.UnlessEOF(err))
		d.buf = d.buf[:len(d.buf)+n]
		if err != nil {
			d.source = nil
		}
		if n > 0 {
			return true
		}
	}
	return false
}

// peek skips white space, and returns the byte behind it.
func (d *decoder) peek() int {
	for {
		for i := d.pos; i < len(d.buf); i++ {
			if b := d.buf[i]; b > ' ' || b != ' ' && b != '\n' && b != '\t' && b != '\r' {
				d.pos = i
				return int(b)
			}
		}
		d.pos = len(d.buf)
		if !d.more() {
			return endOfInput
		}
	}
}

// until returns the bytes up to the next that is end, or all that are left, and moves past that.
func (d *decoder) until(end byte) (text []byte, found bool) {
	searched := 0
	for {
		rest := d.buf[d.pos:]
		if i := bytes.IndexByte(rest[searched:], end); i >= 0 {
			d.pos += searched + i + 1
			return rest[:searched+i], true
		}
		searched = len(rest)
		if !d.more() {
			text, d.pos = d.buf[d.pos:], len(d.buf)
			return text, false
		}
	}
}

// next returns a value or an event, a *parseError, or io.EOF.
func (d *decoder) next() (v any, err error) {
	defer func() {
		switch reason := recover().(type) {
		case nil:
		case *parseError:
			err = reason
		default:
			panic(reason)
		}
	}()
	for len(d.open) == 0 && d.sequence && d.peek() == recordSeparator {
		d.pos++
	}
	if len(d.open) == 0 && d.peek() == endOfInput {
		return nil, io.EOF
	}
	for {
		v, complete := d.step()
		if !complete {
			continue
		}
		d.filled = len(d.open) > 0
		if d.events || !d.filled {
			return v, nil
		}
		d.pending = grow(d.m, d.pending, member{d.open[len(d.open)-1].key, v})
	}
}

// step reads up to where a value or an event may be complete.
func (d *decoder) step() (v any, complete bool) {
	if d.filled {
		return d.afterItem()
	}
	switch b := d.peek(); b {
	case '[', '{':
		if len(d.open) == maxJSONDepth {
			d.fail("Exceeds depth limit for parsing")
		}
		d.pos++
		d.open = append(d.open, container{closer: byte(b + 2), start: len(d.pending)})
		if d.peek() != b+2 {
			d.startItem()
			return nil, false
		}
		v = d.close()
	case '"':
		v = d.m.String(string(d.text()))
	default:
		v = d.literal()
	}
	if d.events {
		return d.m.arrayOf(d.path(), v), true
	}
	return v, true
}

func (d *decoder) afterItem() (v any, complete bool) {
	top := &d.open[len(d.open)-1]
	switch b := d.peek(); {
	case b == ',':
		d.pos++
		top.count++
		d.filled = false
		d.startItem()
		return nil, false
	case b != int(top.closer):
		d.unexpected("Expected separator between values")
	case d.events:
		event := d.m.arrayOf(d.path())
		d.close()
		return event, true
	}
	return d.close(), true
}

func (d *decoder) unexpected(message string) {
	switch b := d.peek(); {
	case b == endOfInput:
		message = "Unfinished JSON term"
	case b == recordSeparator && d.sequence:
		d.pos--
		message = "Truncated value"
	}
	d.fail(message)
}

// startItem reads the key, if the open container has keys.
func (d *decoder) startItem() {
	top := &d.open[len(d.open)-1]
	switch b := d.peek(); {
	case b == ']' && top.closer == ']':
		d.fail("Expected another array element")
	case top.closer == ']':
		return
	case b == '}':
		d.fail("Expected another key-value pair")
	case b != '"':
		d.literal()
		d.unexpected("Object keys must be strings")
	}
	top.key = d.intern(d.text())
	if d.peek() != ':' {
		d.unexpected("Objects must consist of key:value pairs")
	}
	d.pos++
}

// intern shares the keys that come again and again.
func (d *decoder) intern(key []byte) string {
	if d.keys == nil || len(key) == 0 || len(key) > 64 {
		return d.m.String(string(key))
	}
	slot := &d.keys[byte(len(key)*31)+key[0]*7+key[len(key)/2]*3+key[len(key)-1]]
	if *slot != string(key) {
		*slot = d.m.String(string(key))
	}
	return *slot
}

func (d *decoder) close() any {
	d.pos++
	top := d.open[len(d.open)-1]
	members := d.pending[top.start:]
	d.open, d.pending = d.open[:len(d.open)-1], d.pending[:top.start]
	defer clear(members)
	if top.closer == '}' {
		return d.m.objectOf(slices.Clone(members)...)
	}
	items := make([]any, len(members))
	for i, item := range members {
		items[i] = item.value
	}
	return d.m.arrayOf(items...)
}

func (d *decoder) path() *array {
	steps := make([]any, len(d.open))
	for i, c := range d.open {
		if c.closer == '}' {
			steps[i] = c.key
		} else {
			steps[i] = float64(c.count)
		}
	}
	return d.m.arrayOf(steps...)
}

var endsLiteral = [256]bool{' ': true, '\t': true, '\r': true, '\n': true, '"': true, '[': true, ']': true, '{': true, '}': true,
	',': true, ':': true, recordSeparator: true}

func (d *decoder) literal() any {
	size := 0
	for (d.pos+size < len(d.buf) || d.more()) && !endsLiteral[d.buf[d.pos+size]] {
		size++
	}
	token := d.buf[d.pos : d.pos+size]
	d.pos += size
	switch string(token) {
	case "":
		if b := d.peek(); b == ']' || b == '}' {
			d.fail(fmt.Sprintf("Unmatched '%c'", b))
		}
		d.unexpected(fmt.Sprintf("Expected value before %q", rune(d.peek())))
	case "null":
		return nil
	case "true":
		return true
	case "false":
		return false
	}
	n, ok := d.m.parseNumber(token)
	switch {
	case ok:
	case token[0] == 't' || token[0] == 'f' || bytes.HasPrefix(token, []byte("nu")):
		d.fail("Invalid literal")
	case token[0] == '/' || token[0] == '#':
		d.fail("Invalid literal; JSON has no comments")
	case token[0] == '`':
		d.fail("Invalid literal; JSON has no backticks")
	case token[0] == '\'':
		d.fail(`Invalid string literal; expected ", but got '`)
	case bytes.HasPrefix(token, []byte("\xff\xfe")) || bytes.HasPrefix(token, []byte("\xfe\xff")):
		d.fail("Expected UTF-8, but got UTF-16")
	default:
		d.fail("Invalid numeric literal")
	}
	return n
}

// text reads a string. The result is valid until the next read.
func (d *decoder) text() []byte {
	size, plain := 1, true
	for {
		rest := d.buf[d.pos:]
		for ; size < len(rest) && rest[size] != '"'; size++ {
			if b := rest[size]; b == '\\' {
				plain = false
				size++
			} else if b-' ' >= utf8.RuneSelf-' ' {
				plain = false
			}
		}
		if size < len(rest) {
			break
		}
		if !d.more() {
			d.pos = len(d.buf)
			d.fail("Unfinished string")
		}
	}
	text := d.buf[d.pos+1 : d.pos+size]
	d.pos += size
	if !plain {
		text = d.unescape(text)
	}
	d.pos++
	return text
}

func (d *decoder) unescape(text []byte) []byte {
	out := make([]byte, 0, len(text))
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		switch {
		case r < ' ':
			d.fail("Invalid string: control characters from U+0000 through U+001F must be escaped")
		case r != '\\':
		case text[1] == 'u':
			r, size = d.codeUnit(text), 6
			if utf16.IsSurrogate(r) && bytes.HasPrefix(text[6:], []byte(`\u`)) {
				if pair := utf16.DecodeRune(r, d.codeUnit(text[6:])); pair != utf8.RuneError {
					r, size = pair, 12
				}
			}
		default:
			i := strings.IndexByte(`"\/bfnrt`, text[1])
			if i < 0 {
				d.fail("Invalid escape")
			}
			r, size = rune("\"\\/\b\f\n\r\t"[i]), 2
		}
		out, text = utf8.AppendRune(out, r), text[size:]
	}
	return out
}

func (d *decoder) codeUnit(escape []byte) rune {
	code, err := strconv.ParseUint(string(escape[2:min(6, len(escape))]), 16, 16)
	if err != nil || len(escape) < 6 {
		d.fail(`Invalid \uXXXX escape`)
	}
	return rune(code)
}

// fromJSON reads a text that is one value.
func (m *machine) fromJSON(text string) (any, error) {
	d := decoder{m: m, buf: meter.Bytes(text)}
	v, err := d.next()
	switch {
	case err == io.EOF: //nolint:errorlint // never wrapped
		return nil, throw("Expected JSON value (while parsing '%s')", text)
	case err != nil:
		return nil, throw("%v (while parsing '%s')", err, text)
	case d.peek() != endOfInput:
		return nil, throw("Unexpected extra JSON values (while parsing '%s')", text)
	}
	return v, nil
}
