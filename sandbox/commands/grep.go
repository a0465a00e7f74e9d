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

	"github.com/vfsmirror/vfsmirror/sandbox/internal/posixre"
)

var grepUtility = utility{run: grep, usage: "PATTERN [FILE]...", trouble: 2, number: "C",
	flags: "a|text A|after-context= b|byte-offset B|before-context= c|count C|context= e|regexp= " +
		"E|extended-regexp f|file= F|fixed-strings G|basic-regexp h|no-filename H|with-filename " +
		"i|ignore-case I l|files-with-matches L|files-without-match m|max-count= n|line-number " +
		"o|only-matching P|perl-regexp q|quiet|silent r|recursive R|dereference-recursive s|no-messages " +
		"v|invert-match w|word-regexp x|line-regexp z|null-data Z|null binary-files= color|colour? " +
		"exclude= exclude-dir= include= label= line-buffered group-separator= no-group-separator"}

func grepWith(option string) *utility {
	u := grepUtility
	u.rewrite = func(args []string) []string { return slices.Insert(args, 0, option) }
	return &u
}

// grepper is a run of grep.
type grepper struct {
	*call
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

func grep(c *call) error {
	g := &grepper{
		call: c, maxCount: math.MaxInt, end: c.lineEnd(), output: regularFile(c.Stdout),
		invert: c.has("v"), only: c.has("o"), numbered: c.has("n"), offsets: c.has("b"), nullAfterNames: c.has("Z"),
		separated: c.has("A", "B", "C") && !c.has("no-group-separator"),
		summary:   cmp.Or(c.last("q").name, c.last("l", "L").name, c.last("c").name),
	}
	binary := c.last("a", "I", "binary-files")
	g.binary = cmp.Or(binary.value, map[string]string{"a": "text", "I": "without-match"}[binary.name], "binary")
	if !slices.Contains([]string{"binary", "text", "without-match"}, g.binary) {
		return problem("unknown binary-files type %s", g.binary)
	}
	err := cmp.Or(c.noColor(), c.count("C", &g.before), c.count("C", &g.after), c.count("B", &g.before),
		c.count("A", &g.after), c.count("m", &g.maxCount), g.compile())
	if err == nil {
		err = g.searchOperands()
	}
	if g.found && g.summary == "q" {
		c.status = 0
	} else if !g.found {
		c.status = max(c.status, 1)
	}
	return err
}

func (g *grepper) compile() (err error) {
	texts := g.values("e")
	for _, name := range g.values("f") {
		text, err := g.readAll(name, posixre.MaxPatternBytes)
		if err != nil {
			return err
		}
		if len(text) > 0 {
			texts = append(texts, string(withoutEnd(text, '\n')))
		}
	}
	if !g.has("e", "f") {
		if len(g.operands) == 0 {
			return errors.New("missing pattern")
		}
		texts, g.operands = g.operands[:1], g.operands[1:]
	}
	var patterns []string
	for _, text := range texts {
		patterns = append(patterns, strings.Split(text, "\n")...)
	}
	syntax := map[string]posixre.Syntax{"E": posixre.Extended, "F": posixre.Fixed, "P": posixre.Perl}[g.last("E", "F", "G", "P").name]
	g.re, err = posixre.Compile(patterns, posixre.Options{Syntax: syntax, IgnoreCase: g.has("i"), Word: g.has("w"), Whole: g.has("x"), Budget: g.patterns})
	return err
}

// fileFilter returns the test that --include and --exclude make of a name: the last that matches
// decides, and if none does, the first says what is meant for the rest.
func (g *grepper) fileFilter() (func(name string) bool, error) {
	rules := slices.DeleteFunc(slices.Clone(g.given), func(o option) bool { return o.name != "include" && o.name != "exclude" })
	var patterns []string
	for _, rule := range rules {
		patterns = append(patterns, rule.value)
	}
	compiled, err := g.compileGlobs(patterns)
	return func(name string) bool {
		for i, rule := range slices.Backward(rules) {
			if compiled[i : i+1].matchTail(name) {
				return rule.name == "include"
			}
		}
		return len(rules) == 0 || rules[0].name == "exclude"
	}, err
}

func (g *grepper) searchOperands() error {
	wanted, err := g.fileFilter()
	dirs := g.values("exclude-dir")
	for i := range dirs {
		dirs[i] = strings.TrimRight(dirs[i], "/")
	}
	skipped, dirErr := g.compileGlobs(dirs)
	err = cmp.Or(err, dirErr)
	if err != nil {
		return err
	}
	recursive, naming := g.has("r", "R"), g.last("h", "H").name
	w := &walker{call: g.call, follow: followOperands}
	if g.has("R") {
		w.follow = followAll
	}
	w.enter = func(n *node) bool {
		tested := n.name
		if n.depth > 0 {
			tested = path.Base(n.name)
		}
		g.named = naming == "H" || naming == "" && (len(g.operands) > 1 || n.depth > 0)
		switch {
		case n.Mode.IsDir() && recursive:
			return n.name == "" || !skipped.matchTail(tested)
		case n.Mode.IsDir():
			g.complain(about(n.name, syscall.EISDIR))
		case n.depth == 0 && (n.name == "-" || wanted(tested)):
			g.complain(g.withInput(n.name, g.search))
		case n.Mode.IsRegular() && wanted(tested):
			g.complain(about(n.name, g.searchListed(n)))
		}
		w.quit = g.found && g.summary == "q"
		return false
	}
	fallback := "-"
	if recursive {
		fallback = "."
	}
	for _, name := range g.operandsOr(fallback) {
		n := &node{name: name}
		if name != "-" {
			n, err = g.stat(name, true)
		}
		if len(g.operands) == 0 && recursive {
			n.name = "" // so that names do not start with "./"
		}
		g.complain(about(name, err))
		if err == nil {
			w.visit(n)
		}
		err = nil
		if w.quit || g.stopped() {
			break
		}
	}
	return nil
}

func (g *grepper) complain(err error) { g.report(g.unlessQuiet(g.has("s"), err)) }

func (g *grepper) searchListed(n *node) error {
	file, err := g.FS.FS.Open(n.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	return g.search(&input{g.call, n.name, file, file})
}

// search searches one file and prints its summary.
func (g *grepper) search(in *input) error {
	if g.summary == "" && in.is(g.output) {
		return errIsOutput
	}
	s := &fileSearch{grepper: g, in: in, name: in.name, lastShown: -1}
	if in.name == "-" && in.reader == g.Stdin {
		s.name = g.value("label", "(standard input)")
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
		g.printf("%d\n", s.count)
	case g.summary == "l" && s.count > 0, g.summary == "L" && s.count == 0:
		s.printName('\n')
	}
	return nil
}
