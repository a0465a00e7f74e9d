package commands

import (
	"errors"
	"strings"
	"syscall"

	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
)

var truncateUtility = tool.Utility{Run: truncate, Usage: "FILE...", Flags: "c|no-create r|reference= s|size="}

func truncate(c *tool.Call) error {
	if !c.Has("r", "s") {
		return errors.New("you must specify either --size or --reference")
	}
	text, operator := c.Value("s", "+0"), byte('=')
	if strings.IndexAny(text, "+-<>/%") == 0 {
		operator, text = text[0], text[1:]
	}
	n, err := tool.ParseSize(text)
	if err != nil {
		return err
	}
	if n == 0 && (operator == '/' || operator == '%') {
		return errors.New("division by zero")
	}
	if c.Has("r") && operator == '=' {
		return errors.New("a size beside --reference must be relative")
	}
	return c.Each(c.Operands, func(name string) error {
		if _, err := c.Stat(name, true); c.Has("c") && errors.Is(err, syscall.ENOENT) {
			return nil
		}
		like, err := c.Stat(c.Value("r", name), true)
		if err != nil && c.Has("r") {
			return tool.While(err, "cannot stat %s", like.Name)
		}
		if err := createEmpty(c, name, 0, 0o666); err != nil {
			return tool.While(err, "cannot open %s for writing", name)
		}
		return tool.While(c.FS.Truncate(name, resized(like.Size(), operator, n)), "failed to truncate %s", name)
	})
}

func resized(size int64, operator byte, n int64) int64 {
	switch operator {
	case '+':
		return size + n
	case '-':
		return max(size-n, 0)
	case '<':
		return min(size, n)
	case '>':
		return max(size, n)
	case '/':
		return size / n * n
	case '%':
		return tool.DivideUp(size, n) * n
	}
	return n
}
