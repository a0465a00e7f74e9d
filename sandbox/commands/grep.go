package commands

import (
	"cmp"
	"errors"
	"io/fs"
	"math"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
	"github.com/vfsmirror/vfsmirror/sandbox/internal/posixre"
)

var grepUtility = tool.Utility{Run: grep, Usage: "PATTERN [FILE]...", Trouble: 2, Number: "C",
	Flags: "a|text A|after-context= b|byte-offset B|before-context= c|count C|context= e|regexp= " +
		"E|extended-regexp f|file= F|fixed-strings G|basic-regexp h|no-filename H|with-filename " +
		"i|ignore-case I l|files-with-matches L|files-without-match m|max-count= n|line-number " +
		"o|only-matching P|perl-regexp q|quiet|silent r|recursive R|dereference-recursive s|no-messages " +
		"v|invert-match w|word-regexp x|line-regexp z|null-data Z|null binary-files= color|colour? " +
		"exclude= exclude-dir= include= label= line-buffered group-separator= no-group-separator"}

func grepWith(option string) *tool.Utility {
	u := grepUtility
	u.Rewrite = func(args []string) []string { return slices.Insert(args, 0, option) }
	return &u
}

// grepper is a run of grep.
type grepper struct {
	*tool.Call
	re                               *posixre.Regexp
	summary                          string // q, l, L or c, if one of them replaces the lines
	binary                           string // the value of --binary-files
	before, after, maxCount          int
	invert, only, numbered, offsets  bool
	named, separated, nullAfterNames bool
	end                              byte
	output                           fs.FileInfo

	found, printed bool
}

func grep(c *tool.Call) error {
	g := &grepper{
		Call: c, maxCount: math.MaxInt, end: c.LineEnd(), output: tool.RegularFile(c.Stdout),
		invert: c.Has("v"), only: c.Has("o"), numbered: c.Has("n"), offsets: c.Has("b"), nullAfterNames: c.Has("Z"),
		separated: c.Has("A", "B", "C") && !c.Has("no-group-separator"),
		summary:   cmp.Or(c.Last("q").Name, c.Last("l", "L").Name, c.Last("c").Name),
	}
	binary := c.Last("a", "I", "binary-files")
	g.binary = cmp.Or(binary.Value, map[string]string{"a": "text", "I": "without-match"}[binary.Name], "binary")
	if !slices.Contains([]string{"binary", "text", "without-match"}, g.binary) {
		return tool.Problem("unknown binary-files type %s", g.binary)
	}
	err := cmp.Or(c.NoColor(), c.Count("C", &g.before), c.Count("C", &g.after), c.Count("B", &g.before),
		c.Count("A", &g.after), c.Count("m", &g.maxCount), g.compile())
	if err == nil {
		err = g.searchOperands()
	}
	if g.found && g.summary == "q" {
		c.Status = 0
	} else if !g.found {
		c.Status = max(c.Status, 1)
	}
	return err
}

func (g *grepper) compile() (err error) {
	texts := g.Values("e")
	for _, name := range g.Values("f") {
		text, err := g.ReadAll(name, posixre.MaxPatternBytes)
		if err != nil {
			return err
		}
		if len(text) > 0 {
			texts = append(texts, string(tool.WithoutEnd(text, '\n')))
		}
	}
	if !g.Has("e", "f") {
		if len(g.Operands) == 0 {
			return errors.New("missing pattern")
		}
		texts, g.Operands = g.Operands[:1], g.Operands[1:]
	}
	var patterns []string
	for _, text := range texts {
		patterns = append(patterns, strings.Split(text, "\n")...)
	}
	syntax := map[string]posixre.Syntax{"E": posixre.Extended, "F": posixre.Fixed, "P": posixre.Perl}[g.Last("E", "F", "G", "P").Name]
	g.re, err = g.Regexp(posixre.Options{Syntax: syntax, IgnoreCase: g.Has("i"), Word: g.Has("w"), Whole: g.Has("x")}, patterns...)
	return err
}

// fileFilter returns the test that --include and --exclude make of a name: the last that matches
// decides, and if none does, the first says what is meant for the rest.
func (g *grepper) fileFilter() (func(name string) bool, error) {
	rules := slices.DeleteFunc(slices.Clone(g.Given), func(o tool.Option) bool { return o.Name != "include" && o.Name != "exclude" })
	var patterns []string
	for _, rule := range rules {
		patterns = append(patterns, rule.Value)
	}
	compiled, err := g.CompileGlobs(patterns)
	return func(name string) bool {
		for i, rule := range slices.Backward(rules) {
			if compiled[i : i+1].MatchTail(name) {
				return rule.Name == "include"
			}
		}
		return len(rules) == 0 || rules[0].Name == "exclude"
	}, err
}

func (g *grepper) searchOperands() error {
	wanted, err := g.fileFilter()
	dirs := g.Values("exclude-dir")
	for i := range dirs {
		dirs[i] = strings.TrimRight(dirs[i], "/")
	}
	skipped, dirErr := g.CompileGlobs(dirs)
	err = cmp.Or(err, dirErr)
	if err != nil {
		return err
	}
	recursive, naming := g.Has("r", "R"), g.Last("h", "H").Name
	w := &tool.Walker{Call: g.Call, Follow: tool.FollowOperands}
	if g.Has("R") {
		w.Follow = tool.FollowAll
	}
	w.Enter = func(n *tool.Node) bool {
		tested := n.Name
		if n.Depth > 0 {
			tested = path.Base(n.Name)
		}
		g.named = naming == "H" || naming == "" && (len(g.Operands) > 1 || n.Depth > 0)
		switch {
		case n.Mode.IsDir() && recursive:
			return n.Name == "" || !skipped.MatchTail(tested)
		case n.Mode.IsDir():
			g.complain(tool.About(n.Name, syscall.EISDIR))
		case n.Depth == 0 && (n.Name == "-" || wanted(tested)):
			g.complain(g.WithInput(n.Name, g.search))
		case n.Mode.IsRegular() && wanted(tested):
			g.complain(tool.About(n.Name, g.searchListed(n)))
		}
		w.Quit = g.found && g.summary == "q"
		return false
	}
	fallback := "-"
	if recursive {
		fallback = "."
	}
	for _, name := range g.OperandsOr(fallback) {
		n := &tool.Node{Name: name}
		if name != "-" {
			n, err = g.Stat(name, true)
		}
		if len(g.Operands) == 0 && recursive {
			n.Name = "" // so that names do not start with "./"
		}
		g.complain(tool.About(name, err))
		if err == nil {
			w.Visit(n)
		}
		err = nil
		if w.Quit || g.Stopped() {
			break
		}
	}
	return nil
}

func (g *grepper) complain(err error) { g.Report(g.UnlessQuiet(g.Has("s"), err)) }

func (g *grepper) searchListed(n *tool.Node) error {
	file, err := g.FS.FS.Open(n.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	return g.search(&tool.Input{Call: g.Call, Name: n.Name, Reader: file, File: file})
}

// search searches one file and prints its summary.
func (g *grepper) search(in *tool.Input) error {
	if g.summary == "" && in.SameFile(g.output) {
		return tool.ErrIsOutput
	}
	s := &fileSearch{grepper: g, in: in, name: in.Name, lastShown: -1}
	if in.Name == "-" && in.Reader == g.Stdin {
		s.name = g.Value("label", "(standard input)")
	}
	if err := s.run(); err != nil {
		return err
	}
	g.found = g.found || s.count > 0
	switch {
	case g.summary == "c":
		if g.named {
			s.printName(':')
		}
		g.Printf("%d\n", s.count)
	case g.summary == "l" && s.count > 0, g.summary == "L" && s.count == 0:
		s.printName('\n')
	}
	return nil
}
