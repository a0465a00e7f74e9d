// Package find is GNU find.
package find

import (
	"math"
	"slices"
	"strings"
	"time"

	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
	"github.com/vfsmirror/vfsmirror/sandbox/internal/posixre"
)

// Utility is the command find. Its arguments are an expression, not options.
var Utility = tool.Utility{Run: find, Usage: "[-H|-L|-P] [PATH]... [EXPRESSION]", Ordered: true,
	IsOperand: func(arg string) bool { return arg != "--help" }}

// A predicate is a test or an action.
type predicate func(*tool.Node) bool

// finder is a run of find.
type finder struct {
	tool.Walker
	args    []string // yet to be parsed
	nesting int
	now     time.Time
	syntax  posixre.Syntax

	minDepth, maxDepth int
	depthFirst, prunes bool
	acts               bool // so there is no implied -print
	batches            []*batch

	root   string
	pruned bool
}

func find(c *tool.Call) error {
	f := &finder{Walker: tool.Walker{Call: c}, args: c.Operands, now: time.Now(), syntax: posixre.Emacs, maxDepth: math.MaxInt}
	roots, expression, err := f.parse()
	if err != nil {
		return err
	}
	evaluate := func(n *tool.Node) {
		if n.Depth >= f.minDepth && expression(n) && !f.acts && !f.Quit {
			c.Print(n.Name)
			c.PrintByte('\n')
		}
	}
	f.Enter = func(n *tool.Node) bool {
		f.pruned = false
		if !f.depthFirst {
			evaluate(n)
		}
		return !f.pruned && n.Depth < f.maxDepth
	}
	if f.depthFirst {
		f.Leave = evaluate
	}
	for _, f.root = range roots {
		if !f.Quit && !c.Stopped() {
			c.Report(f.Walk(f.root))
		}
	}
	for _, b := range f.batches {
		f.runBatch(b)
	}
	return nil
}

func (f *finder) parse() (roots []string, expression predicate, err error) {
	for f.at("-H", "-L", "-P") {
		f.Follow, f.args = tool.Following(f.args[0][1:]), f.args[1:]
	}
	for len(f.args) > 0 && !f.at("!", "(") && (!strings.HasPrefix(f.args[0], "-") || f.at("-")) {
		roots, f.args = append(roots, f.args[0]), f.args[1:]
	}
	if roots == nil {
		roots = []string{"."}
	}
	if len(f.args) == 0 {
		return roots, always, nil
	}
	explicitDepth := slices.Contains(f.args, "-depth")
	expression, err = f.alternatives()
	switch {
	case err != nil:
	case len(f.args) > 0:
		err = tool.Problem("unexpected %s", f.args[0])
	case f.prunes && f.depthFirst && !explicitDepth:
		err = tool.Problem("-delete turns on -depth, under which -prune does nothing; give -depth to go on anyway")
	}
	return roots, expression, err
}

func always(*tool.Node) bool { return true }

func (f *finder) at(words ...string) bool {
	return len(f.args) > 0 && slices.Contains(words, f.args[0])
}

func (f *finder) take(words ...string) bool {
	found := f.at(words...)
	if found {
		f.args = f.args[1:]
	}
	return found
}

func (f *finder) alternatives() (predicate, error) {
	return f.chain(f.conjunction, true, func() bool { return f.take("-o", "-or") })
}

func (f *finder) conjunction() (predicate, error) {
	return f.chain(f.operand, false, func() bool { return f.take("-a", "-and") || len(f.args) > 0 && !f.at("-o", "-or", ")") })
}

// chain parses terms while there are more, and returns a predicate that stops at the first whose
// result is decisive.
func (f *finder) chain(term func() (predicate, error), decisive bool, more func() bool) (predicate, error) {
	var terms []predicate
	for len(terms) == 0 || more() {
		p, err := term()
		if err != nil {
			return nil, err
		}
		terms = append(terms, p)
	}
	return func(n *tool.Node) bool {
		for _, p := range terms {
			if f.Quit || p(n) == decisive {
				return decisive
			}
		}
		return !decisive
	}, nil
}

const maxNesting = 1000

func (f *finder) operand() (predicate, error) {
	f.nesting++
	defer func() { f.nesting-- }()
	switch {
	case f.nesting > maxNesting:
		return nil, tool.Problem("the expression is nested too deeply")
	case len(f.args) == 0 || f.at(")", "-o", "-or", "-a", "-and"):
		return nil, tool.Problem("invalid expression: an operator lacks its operand")
	case f.take("!", "-not"):
		p, err := f.operand()
		return func(n *tool.Node) bool { return !p(n) }, err
	case f.take("("):
		p, err := f.alternatives()
		if err == nil && !f.take(")") {
			err = tool.Problem("missing %s", ")")
		}
		return p, err
	}
	name := f.args[0]
	f.args = f.args[1:]
	if !strings.HasPrefix(name, "-") {
		return nil, tool.Problem("paths must precede the expression: %s; is a pattern unquoted?", name)
	}
	if name == "-exec" || name == "-execdir" {
		return f.exec(name)
	}
	if p := f.plain(name); p != nil {
		return p, nil
	}
	build := f.withArgument(name)
	if build == nil {
		return nil, tool.Problem("unsupported predicate %s", name)
	}
	if len(f.args) == 0 {
		return nil, tool.Problem("missing argument to %s", name)
	}
	arg := f.args[0]
	f.args = f.args[1:]
	p, err := build(arg)
	return p, tool.About(name, err)
}
