package commands

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
)

const pageSize = 4096

// diskUsage is a file's content, holes aside, in whole pages. Directories and symlinks take none.
func (n *node) diskUsage() int64 { return divideUp(n.Content.Allocated(), pageSize) * pageSize }

func divideUp(n, unit int64) int64 { return (n + unit - 1) / unit }

// size shows a number of bytes in units, or as -h asks. It always rounds up.
func (c *call) size(bytes, unit int64) string {
	if !c.has("h") {
		return strconv.FormatInt(divideUp(bytes, unit), 10)
	}
	if bytes < 1024 {
		return strconv.FormatInt(bytes, 10)
	}
	suffixes := "KMGTPE"
	for unit = 1024; divideUp(bytes, unit) >= 1024; unit *= 1024 {
		suffixes = suffixes[1:]
	}
	if tenths := divideUp(bytes*10, unit); tenths < 100 {
		return fmt.Sprintf("%d.%d%c", tenths/10, tenths%10, suffixes[0])
	}
	return fmt.Sprintf("%d%c", divideUp(bytes, unit), suffixes[0])
}

var duUtility = utility{run: du, usage: "[FILE]...",
	flags: "a|all b|bytes c|total d|max-depth= h|human-readable k L|dereference m s|summarize apparent-size exclude="}

func du(c *call) error {
	maxDepth := math.MaxInt
	if c.has("s") {
		maxDepth = 0
	}
	excluded, err := c.compileGlobs(c.values("exclude"))
	err = cmp.Or(err, c.count("d", &maxDepth))
	if err != nil {
		return err
	}
	unit := cmp.Or(map[string]int64{"b": 1, "m": 1 << 20}[c.last("b", "k", "m").name], 1024)
	var (
		total  int64
		starts []int64 // by depth: the total before the entry, or -1 if it is left out
		seen   = map[uint64]bool{}
	)
	w := &walker{call: c, follow: following(c.last("L").name)}
	w.enter = func(n *node) bool {
		starts = append(starts[:n.depth], total)
		if seen[n.Ino] || excluded.matchTail(n.name) {
			starts[n.depth] = -1
			return false
		}
		seen[n.Ino] = true
		if c.has("b", "apparent-size") {
			total += n.Size()
		} else {
			total += n.diskUsage()
		}
		return true
	}
	w.leave = func(n *node) {
		if starts[n.depth] >= 0 && n.depth <= maxDepth && (n.Mode.IsDir() || n.depth == 0 || c.has("a")) {
			c.printf("%s\t%s\n", c.size(total-starts[n.depth], unit), n.name)
		}
	}
	err = c.each(c.operandsOr("."), w.walk)
	if c.has("c") {
		c.printf("%s\ttotal\n", c.size(total, unit))
	}
	return err
}
