package tool

import (
	"strconv"
	"strings"

	"github.com/vfsmirror/vfsmirror/internal/lazy"
)

// A Template is a format of stat or find, compiled: it returns the text for a file.
type Template []func(*Node) string

// Directives returns the function that gives the value of "%name", with a precision or "", and
// how much of name it stands for. It returns nil if there is no such directive.
type Directives func(name, precision string) (value func(*Node) string, length int)

var directiveStart = lazy.Regexp(`^%([-0#]*)(\d{0,4})(\.\d{0,4})?`)

// CompileTemplate reads a format in the manner of printf, with backslash escapes if asked.
func CompileTemplate(format string, escapes bool, lookup Directives) (t Template, err error) {
	for format != "" {
		m := directiveStart().FindStringSubmatch(format)
		if m == nil || strings.HasPrefix(format, "%%") {
			b, rest := format[0], format[1:]
			if m != nil {
				rest = rest[1:]
			} else if escapes {
				b, rest = Unescape(format)
			}
			text := string([]byte{b})
			t, format = append(t, func(*Node) string { return text }), rest
			continue
		}
		name := format[len(m[0]):min(len(m[0])+2, len(format))] + "\x00\x00"
		value, length := lookup(name, m[3])
		if value == nil {
			return nil, Problem("unsupported directive %s", strings.TrimRight(m[0]+name[:1], "\x00"))
		}
		t, format = append(t, padded(value, m[1], m[2])), format[len(m[0])+length:]
	}
	return t, nil
}

func padded(value func(*Node) string, flags, digits string) func(*Node) string {
	width, _ := strconv.Atoi(digits)
	return func(n *Node) string {
		text := value(n)
		if strings.Contains(flags, "#") && text != "" && IsDigit(text[0]) {
			text = "0" + text
		}
		switch missing := max(width-len(text), 0); {
		case strings.Contains(flags, "-"):
			return text + strings.Repeat(" ", missing)
		case strings.Contains(flags, "0"):
			return strings.Repeat("0", missing) + text
		default:
			return strings.Repeat(" ", missing) + text
		}
	}
}

func (c *Call) PrintTemplate(t Template, n *Node) {
	for _, part := range t {
		c.Print(part(n))
	}
}
