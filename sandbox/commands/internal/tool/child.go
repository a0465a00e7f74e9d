package tool

import (
	"context"
	"slices"
	"strings"

	"github.com/vfsmirror/vfsmirror/sandbox"
)

const (
	// maxCommandLine is the most bytes of names that xargs and find give to one command.
	MaxCommandLine = 128 << 10
	// maxFilledIn is the most bytes that they put in the place of the {} of one command.
	maxFilledIn = 2 << 20
)

// ReplaceInAll fills in a placeholder, which may stand many times in each word.
func ReplaceInAll(words []string, old, with string) ([]string, error) {
	words, added := slices.Clone(words), int64(0)
	for i, word := range words {
		added += int64(strings.Count(word, old)) * int64(len(with))
		if added > maxFilledIn {
			return nil, TooLarge("a command line", maxFilledIn)
		}
		words[i] = strings.ReplaceAll(word, old, with)
	}
	return words, nil
}

// RunChild runs a process, and says why if it cannot start.
func (c *Call) RunChild(ctx context.Context, child *sandbox.Process) int {
	name := child.Args[0]
	status, err := child.Run(ctx)
	if err != nil {
		c.Fail(err, "%s", sandbox.Quote(name))
	}
	return status
}
