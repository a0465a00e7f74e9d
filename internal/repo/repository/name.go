package repository

import (
	"fmt"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"time"
)

const conflictMark = ".conflict-"

var validName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^[A-Za-z0-9]([A-Za-z0-9._-]{0,98}[A-Za-z0-9_-])?(\.conflict-[0-9-]{1,20})?$`)
})

// CheckName refuses what cannot name a template or a session.
func CheckName(name string) error {
	if !validName().MatchString(name) {
		return fmt.Errorf("the name %.120q must be up to 100 letters, digits, dots, dashes and underscores, start with a letter or digit, and not end in a dot: %w",
			name, syscall.EINVAL)
	}
	return nil
}

// conflictName is the nth choice of a name for what a former owner had not pushed.
func conflictName(name string, at time.Time, n int) string {
	name, _, _ = strings.Cut(name, conflictMark)
	name = strings.TrimRight(name, ".") + conflictMark + at.UTC().Format("20060102-150405")
	if n > 1 {
		name += fmt.Sprint("-", n)
	}
	return name
}

// escape writes "A" as "!a", so that names stay apart on a file system that folds case.
func escape(name string) string {
	var out []byte
	for _, c := range []byte(name) {
		if 'A' <= c && c <= 'Z' {
			out = append(out, '!', c+'a'-'A')
		} else {
			out = append(out, c)
		}
	}
	return string(out)
}

// unescape returns the name that a part of a key stands for, unless something else has put it there.
func unescape(part string) (name string, ok bool) {
	pieces := strings.Split(part, "!")
	name = pieces[0]
	for _, piece := range pieces[1:] {
		first := min(1, len(piece))
		name += strings.ToUpper(piece[:first]) + piece[first:]
	}
	return name, validName().MatchString(name) && escape(name) == part
}
