package posixre

import (
	"fmt"
	"regexp"
	"strings"

	"mvdan.cc/sh/v3/pattern"
)

// Glob returns a test for a shell pattern, as fnmatch(3) with no flags: "*" matches "/" and a
// leading "." too.
func Glob(glob string, ignoreCase bool, budget *Budget) (func(name string) bool, error) {
	if suffix, star := strings.CutPrefix(glob, "*"); !ignoreCase && !strings.ContainsAny(suffix, `*?[\`) {
		return func(name string) bool { return name == suffix || star && strings.HasSuffix(name, suffix) }, nil
	}
	if err := budget.compile(regexpBytes + instructionBytes*len(glob)); err != nil {
		return nil, err
	}
	mode := pattern.EntireString
	if ignoreCase {
		mode |= pattern.NoGlobCase
	}
	expr, err := pattern.Regexp(runesOf(glob), mode)
	if err != nil {
		return nil, fmt.Errorf("invalid pattern %q: %w", glob, err)
	}
	re, err := regexp.Compile(expr)
	if err != nil {
		return nil, fmt.Errorf("invalid pattern %q: %w", glob, explain(err))
	}
	return func(name string) bool { return re.MatchString(runesOf(name)) }, nil
}
