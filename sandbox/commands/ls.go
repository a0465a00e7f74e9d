package commands

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/posix"
	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/sort"
	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
)

var lsUtility = tool.Utility{Run: ls, Usage: "[FILE]...", Trouble: 2,
	Flags: "1 a|all A|almost-all b|escape c d|directory F|classify g G|no-group h|human-readable H i|inode I|ignore= " +
		"l L|dereference n|numeric-uid-gid o p q|hide-control-chars r|reverse R|recursive s|size S t U v X " +
		"color? full-time group-directories-first time-style=",
	Rewrite: func(args []string) []string {
		for i := 0; i < len(args) && args[i] != "--"; i++ {
			args[i] = cmp.Or(sortOptions[args[i]], args[i])
		}
		return args
	}}

var sortOptions = map[string]string{
	"--sort=size": "-S", "--sort=time": "-t", "--sort=none": "-U", "--sort=version": "-v", "--sort=extension": "-X",
}

// lister is a run of ls.
type lister struct {
	*tool.Call
	long      bool
	timeStyle string // a format; empty for the usual one
	ignored   tool.Globs
	started   bool
}

func ls(c *tool.Call) (err error) {
	l := &lister{Call: c, long: c.Has("l", "g", "n", "o", "full-time")}
	if style := c.Last("time-style", "full-time"); style.Name != "" {
		named := map[string]string{"": tool.FullTime, "full-iso": tool.FullTime, "long-iso": "%F %R"}[style.Value]
		format, custom := strings.CutPrefix(style.Value, "+")
		l.timeStyle = cmp.Or(named, format)
		if named == "" && !custom {
			return tool.Problem("unsupported option %s", "--time-style="+style.Value)
		}
	}
	if colored, err := c.Colored(); err != nil || colored {
		return tool.Problem("unsupported option %s", "--color="+c.Value("color", ""))
	}
	l.ignored, err = c.CompileGlobs(c.Values("I"))
	if err != nil {
		return err
	}
	var files, dirs []*tool.Node
	for _, name := range c.OperandsOr(".") {
		n, err := c.Stat(name, c.Has("H", "L") || posix.ListsThroughSymlink(l.long, c.Has("d"), c.Has("F")) && c.IsDir(name))
		switch {
		case err != nil:
			c.Report(tool.While(err, "cannot access %s", name))
		case n.Mode.IsDir() && !c.Has("d"):
			dirs = append(dirs, n)
		default:
			files = append(files, n)
		}
	}
	l.show(l.sorted(files), dirs)
	l.started = len(files) > 0
	for _, dir := range l.sorted(dirs) {
		l.listDir(dir, nil)
	}
	return nil
}

func (l *lister) listDir(dir *tool.Node, ancestors []uint64) {
	if slices.Contains(ancestors, dir.Ino) {
		l.Report(tool.Problem("%s: not listing already-listed directory", dir.Name))
		return
	}
	nodes, err := l.visible(dir)
	l.Report(err)
	if err != nil {
		return
	}
	if l.started {
		l.Print("\n")
	}
	l.started = true
	if len(l.Operands) > 1 || l.Has("R") {
		l.Print(l.shown(dir.Name) + ":\n")
	}
	if l.long || l.Has("s") {
		var total int64
		for _, n := range nodes {
			total += tool.DiskUsage(&n.Entry)
		}
		l.Printf("total %s\n", size(l.Call, total, 1024))
	}
	l.show(nodes, nil)
	for _, n := range nodes {
		if n.Mode.IsDir() && l.Has("R") && n.Name != "." && n.Name != ".." && !l.Stopped() {
			n.Name = tool.Join(tool.NoSlash(dir.Name), n.Name)
			l.listDir(n, append(ancestors, dir.Ino))
		}
	}
}

// visible returns the entries of a directory to show, in order and named by their base names.
func (l *lister) visible(dir *tool.Node) (nodes []*tool.Node, err error) {
	entries, err := l.Children(dir)
	hidden := l.Last("a", "A").Name
	if hidden == "a" {
		parent, err := l.FS.Lookup(path.Dir(dir.Path))
		if err != nil {
			parent = dir.Entry // outside the grants
		}
		nodes = []*tool.Node{{Entry: dir.Entry, Name: "."}, {Entry: parent, Name: ".."}}
	}
	for _, entry := range entries {
		n := &tool.Node{Entry: entry, Name: path.Base(entry.Path)}
		if n.Name[0] == '.' && hidden == "" || l.ignored.Match(n.Name) {
			continue
		}
		if n.IsSymlink() && l.Has("L") {
			if target, err := l.FS.Lookup(n.Path); err == nil {
				n.Entry = target
			}
		}
		nodes = append(nodes, n)
	}
	return l.sorted(nodes), err
}

func (l *lister) time(n *tool.Node) int64 {
	if l.Has("c") {
		return n.Ctime
	}
	return n.Mtime
}

func (l *lister) sorted(nodes []*tool.Node) []*tool.Node {
	by, reverse, dirsFirst := l.Last("S", "t", "U", "v", "X").Name, l.Has("r"), l.Has("group-directories-first")
	if by == "U" {
		return nodes
	}
	if by == "" && l.Has("c") && !l.long {
		by = "t"
	}
	byTime := posix.ByMtime
	if l.Has("c") {
		byTime = posix.ByCtime
	}
	isDir := func(n *tool.Node) bool { return n.Mode.IsDir() || n.IsSymlink() && l.IsDir(n.Path) }
	slices.SortFunc(nodes, func(a, b *tool.Node) (order int) {
		switch {
		case dirsFirst && isDir(a) != isDir(b):
			return tool.ReverseIf(isDir(a), 1)
		case by == "S":
			order = posix.BySize.Compare(&a.Entry, &b.Entry)
		case by == "t":
			order = byTime.Compare(&a.Entry, &b.Entry)
		case by == "v":
			order = sort.CompareVersions(a.Name, b.Name)
		case by == "X":
			order = strings.Compare(path.Ext(a.Name), path.Ext(b.Name))
		}
		return tool.ReverseIf(reverse, cmp.Or(order, strings.Compare(a.Name, b.Name)))
	})
	return nodes
}

// show prints one line for each node, in columns wide enough for the others too.
func (l *lister) show(nodes, others []*tool.Node) {
	var rows [][]string
	for _, n := range slices.Concat(nodes, others) {
		rows = append(rows, l.columns(n))
	}
	columns := posix.Columns(rows)
	for i, n := range nodes {
		l.Print(columns[i])
		l.Print(l.shown(n.Name))
		if l.long && n.IsSymlink() {
			l.Print(" -> " + l.shown(n.Target))
			if target, err := l.Stat(n.Path, true); err == nil && l.Has("F") {
				l.Print(l.indicator(target))
			}
		} else {
			l.Print(l.indicator(n))
		}
		l.Print("\n")
	}
}

func (l *lister) columns(n *tool.Node) (row []string) {
	if l.Has("i") {
		row = append(row, strconv.FormatUint(n.Ino, 10))
	}
	if l.Has("s") {
		row = append(row, size(l.Call, tool.DiskUsage(&n.Entry), 1024))
	}
	if !l.long {
		return row
	}
	row = append(row, tool.ModeString(n.Mode), fmt.Sprint(n.Links))
	for _, hidden := range []bool{l.Has("g"), l.Has("o", "G")} {
		if !hidden && l.Has("n") {
			row = append(row, tool.OwnerID)
		} else if !hidden {
			row = append(row, tool.OwnerName)
		}
	}
	const halfYear = 31556952 / 2 * time.Second
	when, format := time.Unix(0, l.time(n)).UTC(), "%b %e %R"
	if age := time.Since(when); age < -time.Second || age > halfYear {
		format = "%b %e  %Y"
	}
	return append(row, size(l.Call, n.Size(), 1), tool.FormatTime(when, cmp.Or(l.timeStyle, format)))
}

func (l *lister) indicator(n *tool.Node) string {
	style := l.Last("F", "p").Name
	if style == "F" || style == "p" && n.Mode.IsDir() {
		return posix.Indicator(n.Mode)
	}
	return ""
}

// shown is a name as -b or -q asks for it.
func (l *lister) shown(name string) string {
	switch l.Last("b", "q").Name {
	case "b":
		return l.Escape(name, `\ `)
	case "q":
		var text strings.Builder
		for char, printable := range l.Chars(name) {
			if !printable {
				char = "?"
			}
			text.WriteString(char)
		}
		return text.String()
	}
	return name
}
