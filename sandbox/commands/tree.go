package commands

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/vfsmirror/vfsmirror/internal/transfer/ignore"
	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/sort"
	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
	"github.com/vfsmirror/vfsmirror/sandbox/internal/posixre"
)

var treeUtility = tool.Utility{Run: runTree, Usage: "[DIRECTORY]...", Trouble: 2,
	Flags: "a d f F h i I= L# n N p P= r s t v charset= dirsfirst du filelimit# gitignore noreport prune"}

// A treeEntry is a file or a directory that tree shows.
type treeEntry struct {
	tool.Node
	isDir    bool // or leads to one
	remark   string
	size     int64 // under --du, with all beneath it
	children []*treeEntry
}

// treeLister is a run of tree.
type treeLister struct {
	*tool.Call
	ignored, wanted  tool.Globs
	lines            [4]string // before an entry, before the last, and beneath each of those
	dirs, files, all int
	used             int64
}

func runTree(c *tool.Call) (err error) {
	t := &treeLister{Call: c, lines: [4]string{"├── ", "└── ", "│\u00a0\u00a0 ", "    "}}
	switch charset := strings.ToLower(c.Value("charset", "")); {
	case c.Has("i"):
		t.lines = [4]string{}
	case charset == "" && c.Bytes, charset != "" && charset != "utf-8" && charset != "utf8":
		t.lines = [4]string{"|-- ", "`-- ", "|   ", "    "}
	}
	if c.Int("L", 1) == 0 {
		return errors.New("the level must be greater than 0")
	}
	t.ignored, err = t.alternatives("I")
	if err != nil {
		return err
	}
	t.wanted, err = t.alternatives("P")
	if err != nil {
		return err
	}
	err = c.Each(c.OperandsOr("."), t.showRoot)
	if !c.Has("noreport") {
		c.Print("\n")
		if c.Has("du") && c.Has("h") {
			c.Printf(" %4s used in ", roundedSize(t.used))
		} else if c.Has("du") {
			c.Printf(" %11d bytes used in ", t.used)
		}
		c.Print(counted(t.dirs, "directory", "directories"))
		if !c.Has("d") {
			c.Print(", " + counted(t.files, "file", "files"))
		}
		c.Print("\n")
	}
	return err
}

func counted(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return strconv.Itoa(n) + " " + many
}

func (t *treeLister) alternatives(option string) (tool.Globs, error) {
	return t.CompileGlobs(strings.FieldsFunc(strings.Join(t.Values(option), "|"), func(r rune) bool { return r == '|' }))
}

func (t *treeLister) showRoot(name string) error {
	n, err := t.Stat(name, true)
	if err != nil {
		t.Print(t.shown(name) + "  [error opening dir]\n")
		return tool.About(name, err)
	}
	root := &treeEntry{Node: *n, isDir: n.Mode.IsDir(), size: n.Size()}
	if t.Has("f") {
		root.Name = cmp.Or(strings.TrimRight(root.Name, "/"), "/")
	}
	if root.isDir {
		t.fill(root, nil)
	} else {
		root.remark = "  [error opening dir]"
		t.files++
	}
	if len(root.children) > 0 {
		t.dirs++
	}
	t.used += root.size
	t.show(root, "", "")
	return nil
}

// fill finds what is to be shown beneath a directory.
func (t *treeLister) fill(dir *treeEntry, rules ignore.Rules) {
	isLast := dir.Depth == t.Int("L", -1)
	if isLast && !t.Has("du") || t.Stopped() {
		return
	}
	entries, err := t.Children(&dir.Node)
	t.Report(err)
	if file := tool.Join(dir.Path, ".gitignore"); t.Has("gitignore") && t.Exists(file) {
		text, err := t.ReadAll(file, posixre.MaxPatternBytes)
		t.Report(err)
		rules = rules.WithFile(path.Clean("."+dir.Path), text)
	}
	for _, entry := range entries {
		name := path.Base(entry.Path)
		child := &treeEntry{Node: tool.Node{Entry: entry, Name: tool.Join(dir.Name, name), Depth: dir.Depth + 1}, size: entry.Size()}
		child.isDir = child.Mode.IsDir() || child.IsSymlink() && t.IsDir(child.Path)
		if t.keeps(child, name) && !rules.Match(child.Path[1:], child.isDir) {
			dir.children = append(dir.children, child)
		}
	}
	if limit := t.Int("filelimit", 0); limit > 0 && len(dir.children) > limit {
		dir.remark = fmt.Sprintf("  [%d entries exceeds filelimit, not opening dir]", len(dir.children))
		dir.children = nil
	}
	t.all += len(dir.children)
	t.Reserve(t.all * 4 * tool.LineOverhead)
	for _, child := range dir.children {
		if child.Mode.IsDir() {
			t.fill(child, rules)
		}
	}
	if t.Has("prune") {
		dir.children = slices.DeleteFunc(dir.children, func(e *treeEntry) bool { return e.isDir && len(e.children) == 0 })
	}
	for i := 0; i < len(dir.children) && t.Has("du"); i++ {
		dir.size += dir.children[i].size
	}
	if isLast {
		dir.children = nil
	}
	slices.SortFunc(dir.children, t.compare)
}

func (t *treeLister) keeps(e *treeEntry, name string) bool {
	switch {
	case name[0] == '.' && !t.Has("a"), t.ignored.Match(name), t.ignored.MatchTail(e.Name) && !t.ignored.Match(e.Name):
		return false
	case e.Mode.IsDir():
		return !t.ignored.Match(name + "/")
	}
	return (e.isDir || !t.Has("d")) && (len(t.wanted) == 0 || t.wanted.Match(name))
}

func (t *treeLister) compare(a, b *treeEntry) (order int) {
	if a.isDir != b.isDir && t.Has("dirsfirst") {
		return tool.ReverseIf(a.isDir, 1)
	}
	switch t.Last("t", "v").Name {
	case "t":
		order = cmp.Compare(a.Mtime, b.Mtime)
	case "v":
		order = sort.CompareVersions(a.Name, b.Name)
	}
	return tool.ReverseIf(t.Has("r"), cmp.Or(order, strings.Compare(a.Name, b.Name)))
}

// show prints an entry behind branch, and its children behind indent.
func (t *treeLister) show(e *treeEntry, branch, indent string) {
	t.Print(branch)
	var facts []string
	if t.Has("p") {
		facts = append(facts, tool.ModeString(e.Mode))
	}
	if t.Has("h") {
		facts = append(facts, fmt.Sprintf("%4s", roundedSize(e.size)))
	} else if t.Has("s", "du") {
		facts = append(facts, fmt.Sprintf("%11d", e.size))
	}
	if facts != nil {
		t.Print("[" + strings.Join(facts, " ") + "]  ")
	}
	name, mode := e.Name, e.Mode
	if e.Depth > 0 && !t.Has("f") {
		name = path.Base(name)
	}
	if e.IsSymlink() {
		name += " -> " + e.Target
		target, _ := t.Stat(e.Path, true) // one that is missing has no mark
		mode = target.Mode
	}
	t.Print(t.shown(name))
	switch {
	case !t.Has("F"):
	case mode.IsDir() && !t.Has("d"):
		t.Print("/")
	case mode.IsRegular() && mode&0o111 != 0:
		t.Print("*")
	}
	t.Print(e.remark + "\n")
	for i, child := range e.children {
		if child.isDir {
			t.dirs++
		} else {
			t.files++
		}
		if i < len(e.children)-1 {
			t.show(child, indent+t.lines[0], indent+t.lines[2])
		} else {
			t.show(child, indent+t.lines[1], indent+t.lines[3])
		}
	}
}

func (t *treeLister) shown(name string) string {
	if t.Has("N") {
		return name
	}
	var text strings.Builder
	for char, printable := range t.Chars(name) {
		for i := 0; !printable && i < len(char); i++ {
			fmt.Fprintf(&text, `\%03o`, char[i])
		}
		if printable {
			text.WriteString(char)
		}
	}
	return text.String()
}

// roundedSize is the size that tree -h shows, which unlike that of ls is rounded to the nearest.
func roundedSize(bytes int64) string {
	if bytes < 1024 {
		return strconv.FormatInt(bytes, 10)
	}
	size, units := float64(bytes)/1024, "KMGTPE"
	for size >= 1024 {
		size, units = size/1024, units[1:]
	}
	if size < 10 {
		return fmt.Sprintf("%.1f%c", size, units[0])
	}
	return fmt.Sprintf("%.0f%c", size, units[0])
}
