package commands

import (
	"cmp"
	"fmt"
	"math"
	"strconv"

	"github.com/vfsmirror/vfsmirror/internal/posix"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
)

// size shows a number of bytes in units, or as -h asks. It always rounds up.
func size(c *tool.Call, bytes, unit int64) string {
	if !c.Has("h") {
		return strconv.FormatInt(tool.DivideUp(bytes, unit), 10)
	}
	if bytes < 1024 {
		return strconv.FormatInt(bytes, 10)
	}
	suffixes := "KMGTPE"
	for unit = 1024; tool.DivideUp(bytes, unit) >= 1024; unit *= 1024 {
		suffixes = suffixes[1:]
	}
	if tenths := tool.DivideUp(bytes*10, unit); tenths < 100 {
		return fmt.Sprintf("%d.%d%c", tenths/10, tenths%10, suffixes[0])
	}
	return fmt.Sprintf("%d%c", tool.DivideUp(bytes, unit), suffixes[0])
}

var duUtility = tool.Utility{Run: du, Usage: "[FILE]...",
	Flags: "a|all b|bytes c|total d|max-depth# h|human-readable k L|dereference m s|summarize x|one-file-system apparent-size exclude="}

func du(c *tool.Call) error {
	maxDepth := math.MaxInt
	if c.Has("s") {
		maxDepth = 0
	}
	excluded, err := c.CompileGlobs(c.Values("exclude"))
	maxDepth = c.Int("d", maxDepth)
	if err != nil {
		return err
	}
	unit := cmp.Or(map[string]int64{"b": 1, "m": 1 << 20}[c.Last("b", "k", "m").Name], 1024)
	usage := posix.DiskUsage{Size: tool.DiskUsage, MaxDepth: maxDepth, All: c.Has("a")}
	if c.Has("b", "apparent-size") {
		usage.Size = (*memvfs.Entry).Size
	}
	usage.Show = func(name string, sum posix.Usage) { c.Printf("%s\t%s\n", size(c, sum.Bytes, unit), name) }
	w := &tool.Walker{Call: c, Follow: tool.Following(c.Last("L").Name)}
	w.Enter = func(n *tool.Node) bool {
		if excluded.MatchTail(n.Name) {
			usage.Skip()
			return false
		}
		return usage.Enter(n.Name, &n.Entry)
	}
	w.Leave = func(*tool.Node) { usage.Leave() }
	err = c.Each(c.OperandsOr("."), func(name string) error { return w.Walk(tool.OneSlash(name)) })
	if c.Has("c") {
		usage.Show("total", usage.Total)
	}
	return err
}
