package main

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/vfsmirror/vfsmirror/internal/transfer/ignore"
)

// operands checks the arguments against the command's Use line, such as "mv STORE SRC... DEST" or
// "ls STORE [PATH]...".
func operands(cmd *cobra.Command, args []string) error {
	words := strings.Fields(cmd.Use)[1:]
	required := slices.DeleteFunc(slices.Clone(words), func(word string) bool { return word[0] == '[' })
	switch {
	case len(args) < len(required):
		return usagef("missing %s", strings.TrimSuffix(required[len(args)], "..."))
	case len(args) > len(words) && !strings.Contains(cmd.Use, "..."):
		return usagef("unexpected argument %q", args[len(words)])
	case slices.Contains(args, ""):
		return usagef("an argument is empty")
	}
	for i, word := range words[:min(len(words), len(args))] {
		if args[i] == "-" && slices.Contains([]string{"STORE", "NEW", "DIR"}, word) {
			return usagef("%s cannot be stdin or stdout; write ./- for a file of that name", word)
		}
		if urlStart.MatchString(args[i]) && (word == "DIR" || word == "DEST") {
			return usagef("%s is a path, and cannot be a URL", word)
		}
	}
	return nil
}

// urlStart needs two letters, since one is a drive on Windows.
var urlStart = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9]+://`)

// pathsOrTop is the paths of a command that defaults to the whole tree.
func pathsOrTop(paths []string) []string {
	if len(paths) == 0 {
		return []string{"/"}
	}
	return paths
}

// excludeFlag adds --exclude, which refuses a bad pattern.
func excludeFlag(cmd *cobra.Command, patterns *[]string) {
	cmd.Flags().Func("exclude", "leave out what this `pattern` of .gitignore syntax matches; may be repeated", func(pattern string) error {
		*patterns = append(*patterns, pattern)
		_, err := ignore.Parse([]string{pattern})
		return err
	})
}

func exactModesFlag(cmd *cobra.Command, exact *bool) {
	cmd.Flags().BoolVar(exact, "exact-modes", false, "keep the session's modes, even where that lets other users in")
}

// byteSize is a flag such as 512MiB.
type byteSize int64

func (s *byteSize) Type() string   { return "size" }
func (s *byteSize) String() string { return fmt.Sprint(int64(*s)) }

func (s *byteSize) Set(text string) error {
	n, err := humanize.ParseBytes(text)
	if err != nil || n > math.MaxInt64 {
		return fmt.Errorf("not a size such as 4096 or 512MiB")
	}
	*s = byteSize(n)
	return nil
}
