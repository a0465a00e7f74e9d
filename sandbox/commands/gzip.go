package commands

import (
	"bufio"
	"cmp"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"path"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
)

var gzipUtility = tool.Utility{Run: runGzip, Usage: "[FILE]...",
	Flags: "1|fast 2 3 4 5 6 7 8 9|best c|stdout|to-stdout d|decompress|uncompress f|force k|keep n|no-name q|quiet " +
		"r|recursive S|suffix= t|test v|verbose"}

// gzipWarning is the status if a file was left as it was.
const gzipWarning = 2

func runGzip(c *tool.Call) error {
	if c.Value("S", ".gz") == "" {
		return errors.New("the suffix is empty")
	}
	w := &tool.Walker{Call: c}
	if c.Has("c", "f", "t") {
		w.Follow = tool.FollowOperands
	}
	w.Enter = func(n *tool.Node) bool {
		if !n.Mode.IsDir() || !c.Has("r") {
			c.Report(tool.About(n.Name, gzipFile(c, n)))
		}
		return c.Has("r")
	}
	return c.Each(c.OperandsOr("-"), func(name string) error {
		if name == "-" {
			return c.WithInput(name, func(in *tool.Input) error { return gzipStream(c, in) })
		}
		if zipped := name + c.Value("S", ".gz"); c.Has("d", "t") && !c.Exists(name) && c.Exists(zipped) {
			name = zipped
		}
		return w.Walk(name)
	})
}

func gzipFile(c *tool.Call, n *tool.Node) error {
	warn := func(text string) error {
		if !c.Has("q") {
			c.Note("%s %s", c.Quote(n.Name), text)
		}
		c.Status = cmp.Or(c.Status, gzipWarning)
		return nil
	}
	convert := func() error { return c.WithInput(n.Name, func(in *tool.Input) error { return gzipStream(c, in) }) }
	suffix := c.Value("S", ".gz")
	plain, isZipped := strings.CutSuffix(n.Name, suffix)
	if stem, ok := strings.CutSuffix(n.Name, ".tgz"); ok {
		plain, isZipped = stem+".tar", true
	}
	dest := n.Name + suffix
	if c.Has("d") {
		dest = plain
	}
	switch {
	case n.IsSymlink():
		return syscall.ELOOP
	case n.Mode.IsDir():
		return warn("is a directory -- ignored")
	case n.Depth > 0 && isZipped != c.Has("d", "t"):
		return nil
	case c.Has("c", "t"):
		return convert()
	case !n.Mode.IsRegular():
		return warn("is not a regular file -- ignored")
	case c.Has("d") && !isZipped:
		return warn("has an unknown suffix -- ignored")
	case c.Has("f"):
	case !c.Has("d") && isZipped:
		c.Note("%s already has the suffix -- unchanged", c.Quote(n.Name))
		return nil
	case n.Links > 1:
		return warn("has other links -- ignored")
	case c.Exists(dest):
		return warn("is left as it is, as " + c.Quote(dest) + " already exists")
	}
	if err := replaceWith(c, dest, n.Mode, time.Unix(0, n.Mtime), convert); err != nil {
		return err
	}
	if c.Has("v") {
		c.Note("%s: created %s", c.Quote(n.Name), c.Quote(dest))
	}
	if c.Has("k") {
		return nil
	}
	return c.Remove(n)
}

// replaceWith makes a file of what write prints. The zero time stands for now.
func replaceWith(c *tool.Call, name string, mode fs.FileMode, mtime time.Time, write func() error) error {
	return c.Replace(name, func(file *memvfs.File) error {
		if err := write(); err != nil {
			return err
		}
		c.Flush()
		if err := file.Chmod(mode); err != nil {
			return err
		}
		return c.FS.Chtimes(file.Name(), mtime, mtime)
	})
}

func gzipStream(c *tool.Call, in *tool.Input) error {
	if c.Has("d", "t") {
		return gunzip(c, in)
	}
	level, _ := strconv.Atoi(cmp.Or(c.Last("1", "2", "3", "4", "5", "6", "7", "8", "9").Name, "6"))
	zipped, err := gzip.NewWriterLevel(c.Out, level)
	if err != nil {
		return err
	}
	const unix = 3
	zipped.OS = unix
	if info := tool.RegularFile(in.Reader); info != nil && in.Name != "-" && !c.Has("n") {
		zipped.ModTime = info.ModTime()
		for _, b := range []byte(path.Base(in.Name)) { // the library stores each rune as one byte
			zipped.Name += string(rune(b))
		}
	}
	if err := tool.CopyStream(zipped, in); err != nil {
		return err
	}
	return zipped.Close()
}

func gunzip(c *tool.Call, in *tool.Input) error {
	buffered := bufio.NewReaderSize(in, tool.OutputBufferSize)
	magic, err := buffered.Peek(2)
	if tool.UnlessEOF(err) != nil {
		return err
	}
	if string(magic) != "\x1f\x8b" {
		if c.Has("f") && c.Has("c") {
			return tool.CopyStream(c.Out, buffered)
		}
		return errors.New("not in gzip format")
	}
	plain, err := gzip.NewReader(buffered)
	if err != nil {
		return err
	}
	if c.Has("t") {
		return tool.CopyStream(io.Discard, plain)
	}
	return tool.CopyStream(c.Out, plain)
}
