package posix

import (
	"cmp"
	"fmt"
	"io/fs"
	"strings"

	"github.com/vfsmirror/vfsmirror/memvfs"
)

// A SortKey is what ls sorts by before the name.
type SortKey int

// The keys. Each puts the largest or the newest first.
const (
	ByName SortKey = iota
	BySize
	ByMtime
	ByCtime
)

// Compare orders two entries, and is 0 where only their names can.
func (k SortKey) Compare(a, b *memvfs.Entry) int {
	switch k {
	case BySize:
		return cmp.Compare(b.Size(), a.Size())
	case ByMtime:
		return cmp.Compare(b.Mtime, a.Mtime)
	case ByCtime:
		return cmp.Compare(b.Ctime, a.Ctime)
	default:
		return 0
	}
}

// ListsThroughSymlink reports whether ls, with the flags -l, -d and -F as given, takes an operand
// that is a symlink to a directory for that directory.
func ListsThroughSymlink(long, directory, classify bool) bool {
	return !long && !directory && !classify
}

// Indicator is what ls -F puts after a name.
func Indicator(mode fs.FileMode) string {
	switch {
	case mode.IsDir():
		return "/"
	case mode&fs.ModeSymlink != 0:
		return "@"
	case mode.IsRegular() && mode&0o111 != 0:
		return "*"
	}
	return ""
}

// Columns returns each row as one text, with its cells flush right and a space after each.
func Columns(rows [][]string) []string {
	var widths []int
	for _, row := range rows {
		for i, cell := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], len(cell))
		}
	}
	lines := make([]string, len(rows))
	for r, row := range rows {
		var line strings.Builder
		for i, cell := range row {
			fmt.Fprintf(&line, "%*s ", widths[i], cell)
		}
		lines[r] = line.String()
	}
	return lines
}
