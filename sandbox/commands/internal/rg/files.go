package rg

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/vfsmirror/vfsmirror/internal/transfer/ignore"
	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
)

// A lister finds the files to search.
type lister struct {
	*tool.Call
	globs      globs
	types      globs
	ignores    *ignores
	hidden     bool
	maxDepth   int
	maxSize    int64
	order      func(a, b tool.Node) int // nil for that of the walk
	workingDir string                   // with a slash at its end
}

func newLister(c *tool.Call) (l *lister, err error) {
	l = &lister{Call: c, maxDepth: c.Int("d", -1), workingDir: tool.Join(c.Dir, "")}
	l.hidden = c.Last(".", "no-hidden").Name == "." || len(c.Values("u")) > 1
	l.maxSize, err = tool.ParseSize(c.Value("max-filesize", "1000000T"))
	if err != nil {
		return nil, err
	}
	l.order, err = orderOf(c.Last("sort", "sortr"))
	if err != nil {
		return nil, err
	}
	l.globs, err = newGlobs(c)
	if err != nil {
		return nil, err
	}
	l.types, err = newTypeFilter(c)
	if err != nil {
		return nil, err
	}
	l.ignores, err = newIgnores(c)
	return l, err
}

func orderOf(given tool.Option) (func(a, b tool.Node) int, error) {
	reverse := given.Name == "sortr"
	switch given.Value {
	case "", "none":
	case "path":
		if reverse {
			return func(a, b tool.Node) int {
				return slices.Compare(strings.Split(b.Name, "/"), strings.Split(a.Name, "/"))
			}, nil
		}
	case "modified", "accessed":
		return func(a, b tool.Node) int { return tool.ReverseIf(reverse, cmp.Compare(a.Mtime, b.Mtime)) }, nil
	default:
		return nil, tool.Problem("cannot sort by %s", given.Value)
	}
	return nil, nil
}

// each passes on the files at and beneath some paths, while use returns true.
func (l *lister) each(paths []string, use func(*tool.Node) bool) {
	if l.order == nil {
		l.walk(paths, use)
		return
	}
	var all []tool.Node
	l.walk(paths, func(n *tool.Node) bool {
		all = append(all, *n)
		l.Reserve(len(all) * 4 * tool.LineOverhead)
		return true
	})
	slices.SortStableFunc(all, l.order)
	for i := range all {
		if !use(&all[i]) || l.Stopped() {
			return
		}
	}
}

func (l *lister) walk(paths []string, use func(*tool.Node) bool) {
	w := &tool.Walker{Call: l.Call}
	if l.Has("L") {
		w.Follow = tool.FollowAll
	}
	w.Enter = func(n *tool.Node) bool {
		switch {
		case n.Depth > 0 && !l.keeps(n):
		case n.IsSymlink() && w.Follow == tool.FollowAll: // it leads nowhere
			l.Report(l.UnlessQuiet(l.Has("no-messages"), tool.About(n.Name, syscall.ENOENT)))
		case n.Mode.IsDir():
			return n.Depth != l.maxDepth
		case n.Depth == 0 || n.Mode.IsRegular() && n.Size() <= l.maxSize:
			w.Quit = !use(n)
		}
		return false
	}
	w.Listed = l.ignores.enter
	if len(paths) == 0 {
		paths = []string{""} // the working directory, with no "./" before the names
	}
	for i := 0; i < len(paths) && !w.Quit && !l.Stopped(); i++ {
		n, err := l.operand(paths[i], len(l.Operands) == 0)
		if err == nil {
			w.Visit(n)
		}
		l.Report(l.UnlessQuiet(l.Has("no-messages"), tool.About(paths[i], err)))
	}
}

func (l *lister) operand(name string, implied bool) (*tool.Node, error) {
	switch {
	case name == "-":
		return &tool.Node{Name: name}, nil
	case !implied:
		return l.Stat(name, true)
	}
	n, err := l.Stat(".", true)
	n.Name = ""
	return n, err
}

// keeps applies the filters to an entry that the walk found. The first that speaks of it decides.
func (l *lister) keeps(n *tool.Node) bool {
	name := strings.TrimPrefix(strings.TrimPrefix(n.Name, "./"), l.workingDir)
	isDir, base := n.Mode.IsDir(), path.Base(name)
	if wanted, decided := l.globs.decide(name, isDir); decided {
		return wanted
	}
	ignored, excepted := l.ignores.decide(n, name)
	if ignored {
		return false
	}
	if !isDir {
		if wanted, decided := l.types.decide(base, false); decided {
			return wanted
		}
	}
	return excepted || l.hidden || base[0] != '.'
}

// globs are those of -g: ignore rules that say the opposite.
type globs struct {
	each      []glob
	selective bool // only the files that one of them wants are searched
}

type glob struct {
	rule     ignore.Rules
	foldCase bool
}

func newGlobs(c *tool.Call) (g globs, err error) {
	for _, option := range []string{"g", "iglob"} {
		for _, pattern := range c.Values(option) {
			if err := g.add(pattern, option == "iglob" || c.Has("glob-case-insensitive")); err != nil {
				return g, err
			}
		}
	}
	return g, nil
}

func (g *globs) add(pattern string, foldCase bool) error {
	if foldCase {
		pattern = strings.ToLower(pattern)
	}
	rule, err := ignore.Parse([]string{pattern})
	if err != nil {
		return tool.Problem("invalid glob %s", pattern)
	}
	g.each = append(g.each, glob{rule, foldCase})
	g.selective = g.selective || !strings.HasPrefix(pattern, "!")
	return nil
}

func (g *globs) decide(name string, isDir bool) (wanted, decided bool) {
	for _, glob := range slices.Backward(g.each) {
		subject := name
		if glob.foldCase {
			subject = strings.ToLower(name)
		}
		if wanted, decided := glob.rule.Decide(subject, isDir); decided {
			return wanted, true
		}
	}
	return false, g.selective && !isDir
}
