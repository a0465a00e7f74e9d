package posixre

import (
	"context"
	"fmt"
	"strings"
)

// Glob returns a test for a shell pattern, as fnmatch(3) with no flags: "*" matches "/" and a
// leading "." too. Of the options, IgnoreCase, Bytes and Budget count. The test is not safe for
// concurrent use.
func Glob(pattern string, opts Options) (func(name string) bool, error) {
	suffix, star := strings.CutPrefix(pattern, "*")
	if !opts.IgnoreCase && !strings.ContainsAny(suffix, `*?[\`) {
		return func(name string) bool { return name == suffix || star && strings.HasSuffix(name, suffix) }, nil
	}
	opts.Syntax, opts.Whole = glob, true
	re, err := Compile([]string{pattern}, opts)
	if err != nil {
		return nil, fmt.Errorf("invalid pattern %q: %w", pattern, err)
	}
	var subject []byte
	return func(name string) bool {
		subject = append(subject[:0], name...)
		matches, _ := re.Match(context.Background(), subject) // only a context could end it
		return matches
	}, nil
}

// globStep translates one token of a shell pattern.
func (t *translator) globStep() error {
	switch char := t.next(); {
	case char == '*':
		t.emit(".*")
	case char == '?':
		t.emit(".")
	case char == '\\' && t.rest != "":
		t.emitChar(t.next())
	case char == '[' && closesBracket(t.rest):
		return t.bracket()
	default:
		t.emitChar(char)
	}
	return nil
}

// closesBracket reports whether what follows a "[" has its "]". If not, the "[" is plain text.
func closesBracket(rest string) bool {
	if rest != "" && (rest[0] == '!' || rest[0] == '^') {
		rest = rest[1:]
	}
	for i := 0; i < len(rest); i++ {
		if rest[i] == '\\' {
			i++
		} else if rest[i] == ']' && i > 0 {
			return true
		}
	}
	return false
}
