package commands

import (
	"regexp"
	"strconv"
	"strings"
)

// A template is a format of stat or find, compiled: it returns the text for a file.
type template []func(*node) string

// directives returns the function that gives the value of "%name", with a precision or "", and
// how much of name it stands for. It returns nil if there is no such directive.
type directives func(name, precision string) (value func(*node) string, length int)

var directiveStart = regexp.MustCompile(`^%([-0#]*)(\d{0,4})(\.\d{0,4})?`)

// compileTemplate reads a format in the manner of printf, with backslash escapes if asked.
func compileTemplate(format string, escapes bool, lookup directives) (t template, err error) {
	for format != "" {
		m := directiveStart.FindStringSubmatch(format)
		if m == nil || strings.HasPrefix(format, "%%") {
			b, rest := format[0], format[1:]
			if m != nil {
				rest = rest[1:]
			} else if escapes {
				b, rest = unescape(format)
			}
			text := string([]byte{b})
			t, format = append(t, func(*node) string { return text }), rest
			continue
		}
		name := format[len(m[0]):min(len(m[0])+2, len(format))] + "\x00\x00"
		value, length := lookup(name, m[3])
		if value == nil {
			return nil, problem("unsupported directive %s", strings.TrimRight(m[0]+name[:1], "\x00"))
		}
		t, format = append(t, padded(value, m[1], m[2])), format[len(m[0])+length:]
	}
	return t, nil
}

func padded(value func(*node) string, flags, digits string) func(*node) string {
	width, _ := strconv.Atoi(digits)
	return func(n *node) string {
		text := value(n)
		if strings.Contains(flags, "#") && text != "" && isDigit(text[0]) {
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

func (c *call) printTemplate(t template, n *node) {
	for _, part := range t {
		c.print(part(n))
	}
}
