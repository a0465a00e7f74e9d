package commands

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
)

var lsUtility = utility{run: ls, usage: "[FILE]...", trouble: 2,
	flags: "1 a|all A|almost-all b|escape c d|directory F|classify g G|no-group h|human-readable H i|inode I|ignore= " +
		"l L|dereference n|numeric-uid-gid o p q|hide-control-chars r|reverse R|recursive s|size S t U v X " +
		"color? full-time group-directories-first time-style="}

// lister is a run of ls.
type lister struct {
	*call
	long      bool
	timeStyle string // a format; empty for the usual one
	ignored   globs
	started   bool
}

func ls(c *call) (err error) {
	l := &lister{call: c, long: c.has("l", "g", "n", "o", "full-time")}
	if style := c.last("time-style", "full-time"); style.name != "" {
		named := map[string]string{"": fullTime, "full-iso": fullTime, "long-iso": "%F %R"}[style.value]
		format, custom := strings.CutPrefix(style.value, "+")
		l.timeStyle = cmp.Or(named, format)
		if named == "" && !custom {
			return problem("unsupported option %s", "--time-style="+style.value)
		}
	}
	l.ignored, err = c.compileGlobs(c.values("I"))
	err = cmp.Or(err, c.noColor())
	if err != nil {
		return err
	}
	var files, dirs []*node
	for _, name := range c.operandsOr(".") {
		n, err := c.stat(name, c.has("H", "L") || !l.long && !c.has("d", "F") && c.isDir(name))
		switch {
		case err != nil:
			c.report(while(err, "cannot access %s", name))
		case n.Mode.IsDir() && !c.has("d"):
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

func (l *lister) listDir(dir *node, ancestors []uint64) {
	if slices.Contains(ancestors, dir.Ino) {
		l.report(problem("%s: not listing already-listed directory", dir.name))
		return
	}
	nodes, err := l.visible(dir)
	l.report(err)
	if err != nil {
		return
	}
	if l.started {
		l.print("\n")
	}
	l.started = true
	if len(l.operands) > 1 || l.has("R") {
		l.print(l.shown(dir.name) + ":\n")
	}
	if l.long || l.has("s") {
		var total int64
		for _, n := range nodes {
			total += n.diskUsage()
		}
		l.printf("total %s\n", l.size(total, 1024))
	}
	l.show(nodes, nil)
	for _, n := range nodes {
		if n.Mode.IsDir() && l.has("R") && n.name != "." && n.name != ".." && !l.stopped() {
			n.name = join(dir.name, n.name)
			l.listDir(n, append(ancestors, dir.Ino))
		}
	}
}

// visible returns the entries of a directory to show, in order and named by their base names.
func (l *lister) visible(dir *node) (nodes []*node, err error) {
	entries, err := l.children(dir)
	hidden := l.last("a", "A").name
	if hidden == "a" {
		parent, err := l.FS.Lookup(path.Dir(dir.Path))
		if err != nil {
			parent = dir.Entry // outside the grants
		}
		nodes = []*node{{Entry: dir.Entry, name: "."}, {Entry: parent, name: ".."}}
	}
	for _, entry := range entries {
		n := &node{Entry: entry, name: path.Base(entry.Path)}
		if n.name[0] == '.' && hidden == "" || l.ignored.match(n.name) {
			continue
		}
		if n.isSymlink() && l.has("L") {
			if target, err := l.FS.Lookup(n.Path); err == nil {
				n.Entry = target
			}
		}
		nodes = append(nodes, n)
	}
	return l.sorted(nodes), err
}

func (l *lister) time(n *node) int64 {
	if l.has("c") {
		return n.Ctime
	}
	return n.Mtime
}

func (l *lister) sorted(nodes []*node) []*node {
	by, reverse, dirsFirst := l.last("S", "t", "U", "v", "X").name, l.has("r"), l.has("group-directories-first")
	if by == "U" {
		return nodes
	}
	if by == "" && l.has("c") && !l.long {
		by = "t"
	}
	isDir := func(n *node) bool { return n.Mode.IsDir() || n.isSymlink() && l.isDir(n.Path) }
	slices.SortFunc(nodes, func(a, b *node) (order int) {
		switch {
		case dirsFirst && isDir(a) != isDir(b):
			return reverseIf(isDir(a), 1)
		case by == "S":
			order = cmp.Compare(b.Size(), a.Size())
		case by == "t":
			order = cmp.Compare(l.time(b), l.time(a))
		case by == "v":
			order = compareVersions(a.name, b.name)
		case by == "X":
			order = strings.Compare(path.Ext(a.name), path.Ext(b.name))
		}
		return reverseIf(reverse, cmp.Or(order, strings.Compare(a.name, b.name)))
	})
	return nodes
}

// show prints one line for each node, in columns wide enough for the others too.
func (l *lister) show(nodes, others []*node) {
	var (
		rows   [][]string
		widths [8]int
	)
	for _, n := range slices.Concat(nodes, others) {
		row := l.columns(n)
		for i, cell := range row {
			widths[i] = max(widths[i], len(cell))
		}
		rows = append(rows, row)
	}
	for r, n := range nodes {
		for i, cell := range rows[r] {
			l.printf("%*s ", widths[i], cell)
		}
		l.print(l.shown(n.name))
		if l.long && n.isSymlink() {
			l.print(" -> " + l.shown(n.Target))
			if target, err := l.stat(n.Path, true); err == nil && l.has("F") {
				l.print(l.indicator(target))
			}
		} else {
			l.print(l.indicator(n))
		}
		l.print("\n")
	}
}

func (l *lister) columns(n *node) (row []string) {
	if l.has("i") {
		row = append(row, strconv.FormatUint(n.Ino, 10))
	}
	if l.has("s") {
		row = append(row, l.size(n.diskUsage(), 1024))
	}
	if !l.long {
		return row
	}
	row = append(row, modeString(n.Mode), fmt.Sprint(n.Links))
	for _, hidden := range []bool{l.has("g"), l.has("o", "G")} {
		if !hidden && l.has("n") {
			row = append(row, ownerID)
		} else if !hidden {
			row = append(row, ownerName)
		}
	}
	const halfYear = 31556952 / 2 * time.Second
	when, format := time.Unix(0, l.time(n)).UTC(), "%b %e %R"
	if age := time.Since(when); age < -time.Second || age > halfYear {
		format = "%b %e  %Y"
	}
	return append(row, l.size(n.Size(), 1), formatTime(when, cmp.Or(l.timeStyle, format)))
}

func (l *lister) indicator(n *node) string {
	switch style := l.last("F", "p").name; {
	case style != "" && n.Mode.IsDir():
		return "/"
	case style == "F" && n.isSymlink():
		return "@"
	case style == "F" && n.Mode.IsRegular() && n.Mode&0o111 != 0:
		return "*"
	}
	return ""
}

// shown is a name as -b or -q asks for it.
func (l *lister) shown(name string) string {
	switch l.last("b", "q").name {
	case "b":
		return escapeC(name, `\ `)
	case "q":
		text := []byte(name)
		for i, b := range text {
			if b < ' ' || b > '~' {
				text[i] = '?'
			}
		}
		return string(text)
	}
	return name
}
