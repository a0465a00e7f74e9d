// Package grep is GNU grep.
package grep

import (
	"cmp"
	"io/fs"
	"math"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/search"
	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
	"github.com/vfsmirror/vfsmirror/sandbox/internal/posixre"
)

// Utility is the command grep.
var Utility = tool.Utility{Run: grep, Usage: "PATTERN [FILE]...", Trouble: 2, Number: "C",
	Flags: "a|text A|after-context# b|byte-offset B|before-context# c|count C|context# d|directories= e|regexp= " +
		"E|extended-regexp f|file= F|fixed-strings G|basic-regexp h|no-filename H|with-filename " +
		"i|y|ignore-case I l|files-with-matches L|files-without-match m|max-count# n|line-number " +
		"o|only-matching P|perl-regexp q|quiet|silent r|recursive R|dereference-recursive s|no-messages " +
		"v|invert-match w|word-regexp x|line-regexp z|null-data Z|null binary-files= color|colour? " +
		"U|binary no-ignore-case exclude= exclude-from= exclude-dir= include= label= line-buffered group-separator= no-group-separator"}

// grepper is a run of grep.
type grepper struct {
	search.Searcher
	summary string // q, l, L or c, if one of them replaces the lines
	output  fs.FileInfo
	gnuPrinter

	found bool
}

func grep(c *tool.Call) error {
	g := &grepper{output: tool.RegularFile(c.Stdout), summary: cmp.Or(c.Last("q").Name, c.Last("l", "L").Name, c.Last("c").Name)}
	g.Searcher = search.Searcher{
		Call: c, Before: c.Int("B", c.Int("C", 0)), After: c.Int("A", c.Int("C", 0)), MaxCount: c.Int("m", math.MaxInt),
		Invert: c.Has("v"), Numbered: c.Has("n"), End: c.LineEnd(),
	}
	if g.summary == "" {
		g.Show = g.printLine
	}
	if g.summary != "" && g.summary != "c" {
		g.MaxCount = min(g.MaxCount, 1)
	}
	if err := g.configure(); err != nil {
		return err
	}
	patterns, err := g.compile()
	if err != nil {
		return err
	}
	if selectsNone := g.MaxCount == 0 || len(patterns) == 0 && !g.Invert; !selectsNone || g.summary == "L" {
		err = g.searchOperands()
	}
	if g.found && g.summary == "q" {
		c.Status = 0
	} else if !g.found {
		c.Status = max(c.Status, 1)
	}
	return err
}

func (g *grepper) configure() (err error) {
	switch given := g.Last("a", "I", "binary-files"); {
	case given.Name == "" || given.Value == "binary":
		g.OnBinary = search.Withhold
	case given.Name == "a" || given.Value == "text":
		g.OnBinary = search.AsText
	case given.Name == "I" || given.Value == "without-match":
		g.OnBinary = search.Quit
	default:
		return tool.Problem("unknown binary-files type %s", given.Value)
	}
	if action := g.Value("d", "read"); !slices.Contains([]string{"read", "recurse", "skip"}, action) {
		return tool.Problem("invalid argument %s for --directories", action)
	}
	g.only, g.offsets, g.nullAfterNames = g.Has("o"), g.Has("b"), g.Has("Z")
	g.separated = g.Has("A", "B", "C") && !g.Has("no-group-separator")
	g.colored, err = g.Colored()
	if g.colored {
		return g.RefuseVariables("GREP_COLORS", "GREP_COLOR")
	}
	return err
}

func (g *grepper) compile() (patterns []string, err error) {
	texts, err := search.ReadPatterns(g.Call)
	if err != nil {
		return nil, err
	}
	if len(texts) > 0 {
		patterns = strings.Split(strings.Join(texts, "\n"), "\n")
	}
	opts := posixre.Options{IgnoreCase: g.Last("i", "no-ignore-case").Name == "i", Word: g.Has("w"), Whole: g.Has("x")}
	switch g.Last("E", "F", "G", "P").Name {
	case "E":
		opts.Syntax = posixre.Extended
	case "F":
		opts.Syntax = posixre.Fixed
	case "P":
		opts.Syntax = posixre.Perl
	}
	several := len(patterns) > 1
	// GNU has a matcher of its own for fixed strings.
	fixed := opts.Syntax != posixre.Perl && posixre.AreTexts(patterns, opts.Syntax) && (several || opts.Syntax == posixre.Fixed && !g.Bytes)
	g.restarts = fixed && opts.Word && !opts.Whole
	g.endsTwice = !fixed && opts.Word && opts.Whole && opts.Syntax != posixre.Perl
	g.Re, err = g.Regexp(opts, patterns...)
	return patterns, err
}

// fileFilter returns the test that --include and --exclude make of a name: the last that matches
// decides, and if none does, the first says what is meant for the rest.
func (g *grepper) fileFilter() (func(name string) bool, error) {
	rules := slices.DeleteFunc(slices.Clone(g.Given), func(o tool.Option) bool { return o.Name != "include" && o.Name != "exclude" })
	listed, err := g.ReadPatterns("exclude-from")
	if err != nil {
		return nil, err
	}
	for _, pattern := range listed {
		rules = append(rules, tool.Option{Name: "exclude", Value: pattern})
	}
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
	if err != nil {
		return err
	}
	dirs := g.Values("exclude-dir")
	for i := range dirs {
		dirs[i] = strings.TrimRight(dirs[i], "/")
	}
	skipped, err := g.CompileGlobs(dirs)
	if err != nil {
		return err
	}
	recursive, naming := g.Has("r", "R") || g.Value("d", "") == "recurse", g.Last("h", "H").Name
	if recursive {
		defer g.FS.Pin()() // for the content of the entries that the walk lists
	}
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
		case n.Mode.IsDir() && g.Value("d", "") == "skip":
		case n.Mode.IsDir():
			g.complain(tool.About(n.Name, syscall.EISDIR))
		case n.Depth == 0 && (n.Name == "-" || wanted(tested)):
			g.complain(g.WithInput(n.Name, g.searchInput))
		case n.Mode.IsRegular() && wanted(tested):
			g.complain(tool.About(n.Name, g.searchListed(n)))
		case n.IsSymlink() && g.Has("R") && wanted(tested): // it could not be followed
			_, err := g.FS.Lookup(n.Path)
			g.complain(tool.About(n.Name, err))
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
			n, err = g.Stat(tool.OneSlash(name), true)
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
	if g.summary == "" && g.output != nil && memvfs.SameFile(n.Info(n.Name), g.output) {
		return tool.ErrIsOutput
	}
	g.name, g.invalid = n.Name, false
	if err := g.Content(n.Content); err != nil {
		return err
	}
	g.summarize()
	return nil
}

func (g *grepper) searchInput(in *tool.Input) error {
	if g.summary == "" && in.SameFile(g.output) {
		return tool.ErrIsOutput
	}
	g.name, g.invalid = in.Name, false
	if in.Name == "-" {
		g.name = g.Value("label", "(standard input)")
	}
	if err := g.Stream(in); err != nil {
		return err
	}
	g.summarize()
	return nil
}

// summarize prints what follows the lines of a file, or stands for them.
func (g *grepper) summarize() {
	if g.FirstNUL >= 0 && g.OnBinary == search.Quit {
		g.Count = 0
	}
	g.found = g.found || g.Count > 0
	switch {
	case g.summary == "c":
		if g.named {
			g.printName(":")
		}
		g.Printf("%d\n", g.Count)
	case g.summary == "l" && g.Count > 0, g.summary == "L" && g.Count == 0:
		g.printName("\n")
	case (g.Withheld || g.invalid) && g.OnBinary == search.Withhold:
		g.Note("%s: binary file matches", g.name)
	}
}
