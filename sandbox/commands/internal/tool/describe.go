package tool

import (
	"fmt"
	"io/fs"
	"strconv"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/posix"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// The tree has one owner.
const (
	OwnerName = "root"
	OwnerID   = "0"
)

const pageSize = 4096

// DiskUsage is a file's content, holes aside, in whole pages. Directories and symlinks take none.
func DiskUsage(e *memvfs.Entry) int64 { return DivideUp(e.Content.Allocated(), pageSize) * pageSize }

func DivideUp(n, unit int64) int64 { return (n + unit - 1) / unit }

// A FileKind is a type of file in the words of each command.
type FileKind struct {
	ls, Find, stat string
	bits           uint32
}

func KindOf(mode fs.FileMode) FileKind {
	switch {
	case mode.IsRegular():
		return FileKind{"-", "f", "regular file", 0o100000}
	case mode.IsDir():
		return FileKind{"d", "d", "directory", 0o40000}
	case mode&fs.ModeSymlink != 0:
		return FileKind{"l", "l", "symbolic link", 0o120000}
	case mode&fs.ModeNamedPipe != 0:
		return FileKind{"p", "p", "fifo", 0o10000}
	}
	return FileKind{"c", "c", "character special file", 0o20000}
}

// ModeString is a mode as ls -l shows it.
func ModeString(mode fs.FileMode) string { return KindOf(mode).ls + posix.ModeText(mode)[1:] }

func ParseMode(text string) (posix.ModeChange, error) {
	change, err := posix.ParseMode(text)
	if err != nil {
		return nil, Problem("invalid mode %s", text)
	}
	return change, nil
}

// KindName is the type of a file as stat and diff call it.
func KindName(n *Node) string {
	if n.Mode.IsRegular() && n.Size() == 0 {
		return "regular empty file"
	}
	return KindOf(n.Mode).stat
}

// WithTarget is the name of a file and, if it is a symlink, where it points.
func WithTarget(n *Node, quote func(string) string) string {
	if n.IsSymlink() {
		return quote(n.Name) + " -> " + quote(n.Target)
	}
	return quote(n.Name)
}

func constant(text string) func(*Node) string { return func(*Node) string { return text } }

// StatFields are the directives of stat that need no argument.
var StatFields = map[byte]func(*Node) string{
	'a': func(n *Node) string { return fmt.Sprintf("%o", posix.ModeBits(n.Mode)) },
	'A': func(n *Node) string { return ModeString(n.Mode) },
	'b': func(n *Node) string { return fmt.Sprint(DiskUsage(&n.Entry) / 512) },
	'f': func(n *Node) string { return fmt.Sprintf("%x", KindOf(n.Mode).bits|posix.ModeBits(n.Mode)) },
	'F': KindName,
	'h': func(n *Node) string { return fmt.Sprint(n.Links) },
	'i': func(n *Node) string { return fmt.Sprint(n.Ino) },
	'n': func(n *Node) string { return n.Name },
	's': func(n *Node) string { return strconv.FormatInt(n.Size(), 10) },
	'B': constant("512"), 'd': constant("0"), 'o': constant("4096"), 'w': constant("-"), 'W': constant("0"),
	'g': constant(OwnerID), 'G': constant(OwnerName), 'u': constant(OwnerID), 'U': constant(OwnerName),
}

// TimeField formats the time of the last change, or else of the last modification.
func TimeField(change bool, format string) func(*Node) string {
	return func(n *Node) string {
		if change {
			return FormatTime(time.Unix(0, n.Ctime), format)
		}
		return FormatTime(time.Unix(0, n.Mtime), format)
	}
}
