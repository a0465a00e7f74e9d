package awk

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/meter"
	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
)

// record is $0 and its fields. The line is split only as far as the program looks, and joined only
// when it looks at $0.
type record struct {
	whole  value
	fields []value
	rest   string // what is not split yet
	split  bool   // all the fields are there
	edited bool   // a field has changed since whole was made
	joiner string // OFS, as of the last such change

	// How to split, as of when the line was read: the variable FS, FPAT or FIELDWIDTHS, and its value.
	method    *cell
	separator string
}

const maxFields = tool.MaxLines

func isSplitVariable(name string) bool {
	return name == "FS" || name == "FPAT" || name == "FIELDWIDTHS"
}

func (m *machine) setLine(v value) {
	r := &m.record
	r.whole, r.fields, r.rest = v, r.fields[:0], v.text
	r.split, r.edited = v.text == "", false
	r.method, r.separator = m.splitBy, m.str(m.splitBy.value)
}

func (m *machine) line() string {
	if m.record.edited {
		m.join()
	}
	return m.record.whole.text
}

func (m *machine) join() {
	r := &m.record
	out := m.scratch[:0]
	for i, field := range r.fields {
		if i > 0 {
			out = append(out, r.joiner...)
		}
		out = m.appendValue(out, field, m.convfmt)
		meter.Fit(len(out))
	}
	r.whole, r.edited = fromInput(m.String(string(out))), false
	m.keepScratch(out)
}

func (m *machine) field(index int) value {
	r := &m.record
	if index == 0 {
		m.line()
		return r.whole
	}
	if index > len(r.fields) {
		m.splitUpTo(index)
		if index > len(r.fields) {
			return fromInput("")
		}
	}
	return r.fields[index-1]
}

func (m *machine) fieldCount() int {
	m.splitUpTo(maxFields + 1)
	return len(m.record.fields)
}

func (m *machine) setField(index int, v value) {
	if v.kind == anArray {
		meter.Halt(errNotScalar)
	}
	if index > 0 {
		m.setFieldCount(max(index, m.fieldCount()))
		m.record.fields[index-1] = v
	} else if v.kind == textual {
		m.setLine(v)
	} else {
		m.setLine(fromInput(m.str(v)))
	}
}

func (m *machine) setFieldCount(count int) {
	if count < 0 {
		meter.Halt(fmt.Errorf("NF cannot be %d", count))
	}
	r := &m.record
	for n := m.fieldCount(); n < count; n++ {
		r.fields = m.addField(r.fields, "")
	}
	r.fields, r.edited, r.joiner = r.fields[:count], true, m.str(m.ofs.value)
}

func (m *machine) addField(fields []value, s string) []value {
	if len(fields) == cap(fields) {
		fields = m.growFields(fields)
	}
	return append(fields, fromInput(s))
}

func (m *machine) growFields(fields []value) []value {
	if len(fields) >= maxFields {
		meter.Halt(fmt.Errorf("a record exceeds the limit of %d fields", maxFields))
	}
	return meter.Slice(&m.Meter, append(make([]value, 0, min(2*len(fields)+16, maxFields)), fields...))
}

// splitUpTo splits the record until it has this many fields, or no more.
func (m *machine) splitUpTo(count int) {
	r := &m.record
	if r.split {
		return
	}
	paragraphs := m.rs.text == "" && m.rs.kind != numeric
	switch {
	case m.csv:
		r.fields, r.split = m.splitCSV(r.fields, r.rest), true
	case r.method == m.fieldWidths:
		r.fields, r.split = m.splitWidths(r.fields, r.rest, r.separator), true
	case r.method == m.fpat:
		r.fields, r.split = m.splitContent(r.fields, r.rest, m.dynamic(r.separator), nil), true
	case r.separator == " ":
		r.fields, r.rest, r.split = m.splitBlanks(r.fields, r.rest, count)
	case len(r.separator) == 1 && paragraphs: // in which a newline always separates
		r.fields, r.rest, r.split = m.splitByte(r.fields, strings.ReplaceAll(r.rest, "\n", r.separator), r.separator[0], maxFields+1)
	case len(r.separator) == 1:
		r.fields, r.rest, r.split = m.splitByte(r.fields, r.rest, r.separator[0], count)
	default:
		r.fields, r.split = m.splitAll(r.fields, r.rest, r.separator), true
	}
}

// splitAll splits s as FS would if it were separator.
func (m *machine) splitAll(fields []value, s, separator string) []value {
	switch {
	case s == "":
	case separator == " ":
		fields, _, _ = m.splitBlanks(fields, s, maxFields+1)
	case len(separator) == 1:
		fields, _, _ = m.splitByte(fields, s, separator[0], maxFields+1)
	case separator == "":
		for s != "" {
			size := m.offset(s, 1)
			fields, s = m.addField(fields, s[:size]), s[size:]
		}
	default:
		fields = m.splitRegexp(fields, s, m.dynamic(separator), nil)
	}
	return fields
}

func isBlank(b byte) bool { return b <= ' ' && (b == ' ' || b == '\t' || b == '\n') }

func (m *machine) splitBlanks(fields []value, s string, count int) (_ []value, rest string, done bool) {
	i := 0
	for len(fields) < count {
		for i < len(s) && isBlank(s[i]) {
			i++
		}
		if i == len(s) {
			return fields, "", true
		}
		start := i
		for i < len(s) && !isBlank(s[i]) {
			i++
		}
		fields = m.addField(fields, s[start:i])
	}
	return fields, s[i:], false
}

func (m *machine) splitByte(fields []value, s string, separator byte, count int) (_ []value, rest string, done bool) {
	for len(fields) < count {
		end := strings.IndexByte(s, separator)
		if end < 0 {
			return m.addField(fields, s), "", true
		}
		fields, s = m.addField(fields, s[:end]), s[end+1:]
	}
	return fields, s, false
}

// splitRegexp takes the fields that lie between the matches. It lists the matches in between, unless that is nil.
func (m *machine) splitRegexp(fields []value, s string, separator *pattern, between *[]value) []value {
	if s == "" {
		return fields
	}
	start := 0
	for match := range m.all(separator, s, false) {
		if match[0] == match[1] {
			continue
		}
		fields, start = m.addField(fields, s[start:match[0]]), match[1]
		if between != nil {
			*between = m.addField(*between, s[match[0]:match[1]])
		}
	}
	return m.addField(fields, s[start:])
}

// splitContent takes the matches as the fields. It lists what is around them in between, unless that is nil.
func (m *machine) splitContent(fields []value, s string, content *pattern, between *[]value) []value {
	if s == "" {
		return fields
	}
	start := 0
	for match := range m.all(content, s, false) {
		if between != nil {
			*between = m.addField(*between, s[start:match[0]])
		}
		fields, start = m.addField(fields, s[match[0]:match[1]]), match[1]
	}
	if between != nil {
		*between = m.addField(*between, s[start:])
	}
	return fields
}

// splitWidths reads FIELDWIDTHS, whose items are WIDTH or SKIP:WIDTH, with * for all the rest.
func (m *machine) splitWidths(fields []value, s, widths string) []value {
	for item := range strings.FieldsSeq(widths) {
		size := 0
		for part := range strings.SplitSeq(item, ":") {
			width, err := strconv.Atoi(part)
			if part == "*" {
				width = len(s)
			} else if err != nil || width <= 0 {
				meter.Halt(fmt.Errorf("invalid width %q in FIELDWIDTHS", item))
			}
			s = s[size:]
			size = m.offset(s, width)
		}
		if s == "" {
			break
		}
		fields, s = m.addField(fields, s[:size]), s[size:]
	}
	return fields
}

func (m *machine) splitCSV(fields []value, s string) []value {
	for more := s != ""; more; {
		var quoted, plain string
		if strings.HasPrefix(s, `"`) {
			end := closingQuote(s)
			quoted, s = m.String(strings.ReplaceAll(s[1:end], `""`, `"`)), s[min(end+1, len(s)):]
		}
		plain, s, more = strings.Cut(s, ",")
		fields = m.addField(fields, quoted+plain)
	}
	return fields
}

// closingQuote finds the end of the quoted field that starts s, or returns the length of s.
func closingQuote(s string) int {
	for i := 1; i < len(s); i++ {
		if strings.HasPrefix(s[i:], `""`) {
			i++
		} else if s[i] == '"' {
			return i
		}
	}
	return len(s)
}
