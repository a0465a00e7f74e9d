package jq

import (
	"fmt"
	"slices"

	"github.com/itchyny/gojq"

	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/meter"
)

// compiler turns gojq's syntax tree into filters. It halts at the first error.
type compiler struct {
	*machine
	module    *module
	importing []string // the modules that are being compiled
	scope     *scope
	nesting   int
	terms     int // compiled so far
	// levels bounds how deep on the stack the current function can go, but for the calls that it makes.
	levels int
}

const maxTerms = 1 << 20

type compileError struct{ message string }

func (e *compileError) Error() string { return e.message }

func failCompile(format string, args ...any) { meter.Halt(&compileError{fmt.Sprintf(format, args...)}) }

// descend is called by all that compiles the parts of something. It returns what undoes it, and
// forgets the names that were defined meanwhile.
func (c *compiler) descend() func() {
	c.nesting++
	c.terms++
	c.deepen(1)
	if c.nesting > meter.MaxNesting {
		failCompile("the program is nested more than %d deep", meter.MaxNesting)
	} else if c.terms > maxTerms {
		failCompile("the program exceeds the limit of %d terms", maxTerms)
	}
	c.Enter(4)
	outer := c.scope
	return func() {
		c.nesting--
		c.scope = outer
		c.Leave(4)
	}
}

func (c *compiler) deepen(levels int) { c.levels = min(c.levels+levels, 1<<28) }

// measured compiles a query on its own, and also returns its levels.
func (c *compiler) measured(q *gojq.Query) (filter, int) {
	outer := c.levels
	c.levels = 0
	f, levels := c.query(q), c.levels
	c.levels = outer
	return f, levels
}

func (c *compiler) query(q *gojq.Query) filter {
	defer c.descend()()
	for _, definition := range q.FuncDefs {
		c.define(definition)
	}
	switch {
	case q.Term != nil:
		return c.term(q.Term)
	case q.Left == nil:
		return identity()
	case q.Patterns != nil:
		return c.binding(q)
	case q.Op == gojq.OpComma:
		return c.list(q)
	}
	m, left, right := c.machine, c.query(q.Left), c.query(q.Right)
	switch q.Op {
	case gojq.OpPipe:
		return m.pipe(left, right)
	case gojq.OpAlt:
		return m.alternative(left, right)
	case gojq.OpAnd:
		return m.choice(left, m.choice(right, constant(true), constant(false)), constant(false))
	case gojq.OpOr:
		return m.choice(left, constant(true), m.choice(right, constant(true), constant(false)))
	case gojq.OpModify:
		return single(func(e *env, v any) (any, error) {
			return m.update(left, e, v, func(old any) (any, bool, error) { return m.first(right, e, old) })
		})
	}
	if operate := updates[q.Op]; operate != nil {
		c.deepen(2)
		return m.assignment(operate, left, right)
	}
	return m.binary(operations[q.Op], left, right)
}

func (m *machine) assignment(operate operation, target, source filter) filter {
	assign := single(func(e *env, v any) (any, error) {
		return m.update(target, e.up, v, func(old any) (any, bool, error) {
			changed, err := operate(m, old, e.value)
			return changed, true, err
		})
	})
	return m.bindOne(source, assign)
}

// list compiles a chain of commas, which may be long, without recursion.
func (c *compiler) list(q *gojq.Query) filter {
	items := []*gojq.Query{q.Right}
	for q = q.Left; q.Op == gojq.OpComma && q.FuncDefs == nil; q = q.Left {
		items = append(items, q.Right)
	}
	var parts []filter
	most := 0
	for _, item := range slices.Backward(append(items, q)) {
		part, levels := c.measured(item)
		parts, most = append(parts, part), max(most, levels)
	}
	c.deepen(most)
	return c.comma(parts)
}

// term compiles a term with its suffixes. A question mark behind a key or [] covers only that step.
func (c *compiler) term(t *gojq.Term) filter {
	m, f, suffixes := c.machine, identity(), t.SuffixList
	if t.Type == gojq.TermTypeIndex {
		suffixes = append([]*gojq.Suffix{{Index: t.Index}}, suffixes...)
	} else {
		f = c.primary(t)
	}
	if len(suffixes) > meter.MaxNesting {
		failCompile("the program is nested more than %d deep", meter.MaxNesting)
	}
	for i := 0; i < len(suffixes); i++ {
		suffix := suffixes[i]
		optional := i+1 < len(suffixes) && suffixes[i+1].Optional
		if optional {
			i++
		}
		c.deepen(2)
		switch {
		case suffix.Optional:
			f = m.try(f, m.comma(nil))
		case suffix.Iter:
			f = m.pipe(f, m.iterate(optional))
		default:
			f = m.lookup(f, c.key(suffix.Index), optional)
		}
	}
	return f
}

func (c *compiler) key(index *gojq.Index) filter {
	switch {
	case index.Str != nil:
		return c.text(index.Str, "text")
	case index.IsSlice:
		m, bounds := c.machine, []filter{c.queryOr(index.Start, constant(nil)), c.queryOr(index.End, constant(nil))}
		return m.combine(bounds, func(_ any, values []any) (any, error) {
			return m.objectOf(member{"start", values[0]}, member{"end", values[1]}), nil
		})
	}
	return c.queryOr(index.Start, constant(index.Name))
}

func (c *compiler) queryOr(q *gojq.Query, fallback filter) filter {
	if q == nil {
		return fallback
	}
	return c.query(q)
}

func (c *compiler) primary(t *gojq.Term) filter {
	switch m := c.machine; t.Type {
	case gojq.TermTypeRecurse:
		return c.builtin("recurse", nil)
	case gojq.TermTypeNull:
		return constant(nil)
	case gojq.TermTypeTrue, gojq.TermTypeFalse:
		return constant(t.Type == gojq.TermTypeTrue)
	case gojq.TermTypeNumber:
		return constant(c.number(t.Number))
	case gojq.TermTypeString:
		return c.text(t.Str, "text")
	case gojq.TermTypeFormat:
		if t.Str != nil {
			return c.text(t.Str, t.Format[1:])
		}
		return single(func(_ *env, v any) (any, error) { return m.format(t.Format[1:], v) })
	case gojq.TermTypeArray:
		return m.collect(c.queryOr(t.Array.Query, m.comma(nil)))
	case gojq.TermTypeObject:
		return c.object(t.Object)
	case gojq.TermTypeFunc:
		return c.reference(t.Func.Name, t.Func.Args)
	case gojq.TermTypeUnary:
		return c.unary(t.Unary)
	case gojq.TermTypeIf:
		return c.condition(t.If)
	case gojq.TermTypeTry:
		return m.try(c.query(t.Try.Body), c.queryOr(t.Try.Catch, m.comma(nil)))
	case gojq.TermTypeReduce:
		return c.reduce(t.Reduce)
	case gojq.TermTypeForeach:
		return c.foreach(t.Foreach)
	case gojq.TermTypeLabel:
		return c.label(t.Label)
	case gojq.TermTypeBreak:
		return c.breakOut(t.Break)
	case gojq.TermTypeQuery:
		return c.query(t.Query)
	}
	return identity()
}

func (m *machine) number(literal string) any {
	n, ok := m.parseNumber([]byte(literal))
	if !ok {
		failCompile("invalid number %s", literal)
	}
	return n
}

func (c *compiler) unary(u *gojq.Unary) filter {
	m, operand := c.machine, c.query(&gojq.Query{Term: u.Term})
	if u.Op == gojq.OpAdd {
		failCompile("syntax error: unexpected '+'")
	}
	return m.pipe(operand, single(func(_ *env, v any) (any, error) { return m.negate(v) }))
}

func (c *compiler) condition(i *gojq.If) filter {
	defer c.descend()()
	test, then := c.query(i.Cond), c.query(i.Then)
	if len(i.Elif) == 0 {
		return c.choice(test, then, c.queryOr(i.Else, identity()))
	}
	return c.choice(test, then, c.condition(&gojq.If{Cond: i.Elif[0].Cond, Then: i.Elif[0].Then, Elif: i.Elif[1:], Else: i.Else}))
}

// text compiles a string. Of the expressions in it, the first varies fastest.
func (c *compiler) text(s *gojq.String, format string) filter {
	if s.Queries == nil {
		return constant(validText(s.Str))
	}
	m := c.machine
	var parts []filter
	for _, q := range slices.Backward(s.Queries) {
		part := c.query(q)
		if q.Term.Type == gojq.TermTypeQuery {
			part = m.pipe(part, single(func(_ *env, v any) (any, error) { return m.format(format, v) }))
		}
		parts = append(parts, part)
	}
	return m.combine(parts, func(_ any, values []any) (any, error) {
		var out []byte
		for _, v := range slices.Backward(values) {
			out = append(out, v.(string)...)
			meter.Fit(len(out))
		}
		return m.String(string(out)), nil
	})
}

func (c *compiler) object(o *gojq.Object) filter {
	m := c.machine
	var parts []filter
	for _, entry := range o.KeyVals {
		key := c.objectKey(entry.Key, entry.KeyString, entry.KeyQuery)
		switch {
		case entry.Val != nil:
			parts = append(parts, key, c.query(entry.Val))
		case isVariable(entry.Key):
			parts = append(parts, constant(entry.Key[1:]), key)
		default:
			parts = append(parts, key, m.lookup(identity(), key, false))
		}
		c.deepen(2)
	}
	return m.combine(parts, func(_ any, values []any) (any, error) {
		members := make([]member, len(values)/2)
		for i := range members {
			key, ok := values[2*i].(string)
			if !ok {
				return nil, m.keyError(values[2*i])
			}
			members[i] = member{key, values[2*i+1]}
		}
		return m.objectOf(members...), nil
	})
}

func (m *machine) keyError(key any) error {
	return throw("Cannot use %s as object key", m.describe(key))
}

func isVariable(name string) bool { return name != "" && name[0] == '$' }

// objectKey compiles whichever form a key has.
func (c *compiler) objectKey(name string, s *gojq.String, q *gojq.Query) filter {
	switch {
	case s != nil:
		return c.text(s, "text")
	case isVariable(name):
		return c.reference(name, nil)
	}
	return c.queryOr(q, constant(name))
}
