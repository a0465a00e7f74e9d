package awk

import (
	"io"
	"strings"

	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/meter"
	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
)

const readSize = 64 << 10

// A reader cuts a stream into records, which are parts of one string for each block that it reads.
type reader struct {
	name    string
	source  io.Reader
	text    string // not yet returned
	block   string // which text ends, and which has the byte before that, so that ^ cannot match there
	started bool
	ended   bool
}

const byteOrderMark = "\uFEFF"

// read returns the next record, and sets RT.
func (m *machine) read(r *reader) (record string, ok bool) {
	separator := m.str(m.rs.value)
	for {
		if separator == "" {
			r.text = strings.TrimLeft(r.text, "\n")
		}
		start, end := m.terminator(r, separator)
		// More input could make a match longer, unless it is of one byte.
		final := end < len(r.text) || len(separator) == 1 || r.ended
		switch {
		case end >= 0 && final:
		case !r.ended:
			m.refill(r)
			continue
		case r.text == "":
			return "", false
		case separator == "":
			start, end = len(strings.TrimSuffix(r.text, "\n")), len(r.text)
		default:
			start, end = len(r.text), len(r.text)
		}
		record, m.rt.value, r.text = r.text[:start], text(r.text[start:end]), r.text[end:]
		if m.csv {
			record = strings.ReplaceAll(record, "\r\n", "\n")
		}
		return record, true
	}
}

// terminator finds what ends the first record of the text. The end is negative if nothing does.
func (m *machine) terminator(r *reader, separator string) (start, end int) {
	switch s := r.text; {
	case m.csv:
		return csvLineEnd(s)
	case len(separator) == 1:
		if start := strings.IndexByte(s, separator[0]); start >= 0 {
			return start, start + 1
		}
	case separator == "":
		if start := strings.Index(s, "\n\n"); start >= 0 {
			return start, len(s) - len(strings.TrimLeft(s[start:], "\n"))
		}
	default:
		re, base := m.compiled(m.dynamic(separator)), len(r.block)-len(s)
		for from := base; from < len(r.block); {
			match, err := re.Find(m.call.Ctx, meter.Bytes(r.block), from, false)
			meter.Check(err)
			if match == nil {
				break
			} else if match[0] < match[1] {
				return match[0] - base, match[1] - base
			}
			from = match[1] + max(m.offset(r.block[match[1]:], 1), 1)
		}
	}
	return 0, -1
}

// csvLineEnd finds the first line end outside a quoted field.
func csvLineEnd(s string) (start, end int) {
	for i := 0; i < len(s); i++ {
		if s[i] == '"' && (i == 0 || s[i-1] == ',') {
			i += closingQuote(s[i:])
		} else if s[i] == '\n' {
			return len(strings.TrimSuffix(s[:i], "\r")), i + 1
		}
	}
	return 0, -1
}

// refill reads more. It doubles a long text, so that searching all of it again stays linear.
func (m *machine) refill(r *reader) {
	if len(r.text) > tool.MaxLine {
		meter.Halt(tool.About(r.name, tool.TooLarge("a record", tool.MaxLine)))
	}
	if m.readBuffer == nil {
		m.readBuffer = make([]byte, readSize)
	}
	kept := r.block[max(len(r.block)-len(r.text)-1, 0):]
	wanted := len(kept) + 1
	if len(r.text) > readSize {
		wanted = min(2*len(r.text), tool.MaxLine+2)
	}
	var all strings.Builder
	for all.Len() < wanted && !r.ended {
		n, err := r.source.Read(m.readBuffer)
		meter.Check(tool.About(r.name, tool.UnlessEOF(err)))
		if all.Len() == 0 {
			all.Grow(wanted + n)
			all.WriteString(kept)
		}
		all.Write(m.readBuffer[:n])
		r.ended = err != nil
	}
	r.block = m.String(all.String())
	r.text = r.block[len(kept)-len(r.text):]
	if m.csv && !r.started { // as spreadsheets save it
		r.text = strings.TrimPrefix(r.text, byteOrderMark)
	}
	r.started = true
}
