package jq

import (
	"errors"
	"slices"

	"github.com/itchyny/gojq"
)

// binding compiles "SOURCE as PATTERNS | BODY".
func (c *compiler) binding(q *gojq.Query) filter {
	m, source := c.machine, c.query(q.Left)
	bind := c.patterns(q.Patterns)
	body := c.query(q.Right)
	if isPlainName(q.Patterns) {
		return m.bindOne(source, body)
	}
	return filter{many: func(e *env, v any, p *path, yield emit) error {
		return m.run(source, e, v, nil, func(item any, _ *path) error {
			return bind(e, item, func(e *env) error { return m.run(body, e, v, p, yield) })
		})
	}}
}

func isPlainName(patterns []*gojq.Pattern) bool { return len(patterns) == 1 && patterns[0].Name != "" }

// bindOne runs body for each result of source, which it finds in the next env.
func (m *machine) bindOne(source, body filter) (f filter) {
	f.many = func(e *env, v any, p *path, yield emit) error {
		return m.run(source, e, v, nil, func(item any, _ *path) error { return m.run(body, &env{e, item}, v, p, yield) })
	}
	if allSingle(source, body) {
		f.one = func(e *env, v any) (any, error) {
			item, err := source.one(e, v)
			if err != nil {
				return nil, err
			}
			return body.one(&env{e, item}, v)
		}
	}
	return f
}

// A binder takes a value apart, and calls body with an env that has the parts.
type binder func(e *env, v any, body func(*env) error) error

// A matcher stores the parts of a value in the slots of their variables, and then calls next.
type matcher func(e *env, v any, slots []any, next func() error) error

// patterns compiles the alternatives of ?//, and declares all their variables.
func (c *compiler) patterns(alternatives []*gojq.Pattern) binder {
	if isPlainName(alternatives) {
		c.declareVariable(alternatives[0].Name)
		return func(e *env, v any, body func(*env) error) error { return body(&env{e, v}) }
	}
	var names []string
	var matchers []matcher
	for _, pattern := range alternatives {
		matchers = append(matchers, c.pattern(pattern, &names))
	}
	for _, name := range names {
		c.declareVariable(name)
	}
	return func(e *env, v any, body func(*env) error) (err error) {
		for _, match := range matchers {
			slots := make([]any, len(names))
			err = match(e, v, slots, func() error {
				inner := e
				for _, part := range slots {
					inner = &env{inner, part}
				}
				return body(inner)
			})
			if _, failed := errors.AsType[*thrown](err); !failed {
				break
			}
		}
		return err
	}
}

func (c *compiler) pattern(pattern *gojq.Pattern, names *[]string) matcher {
	defer c.descend()()
	if pattern.Name != "" {
		slot := slices.Index(*names, pattern.Name)
		if slot < 0 {
			slot, *names = len(*names), append(*names, pattern.Name)
		}
		return func(_ *env, v any, slots []any, next func() error) error {
			slots[slot] = v
			return next()
		}
	}
	var keys []filter
	var parts []matcher
	add := func(key filter, part *gojq.Pattern) {
		keys, parts = append(keys, key), append(parts, c.pattern(part, names))
		c.deepen(2)
	}
	for i, item := range pattern.Array {
		add(constant(float64(i)), item)
	}
	for _, entry := range pattern.Object {
		var key filter
		if isVariable(entry.Key) {
			key = constant(entry.Key[1:])
			add(key, &gojq.Pattern{Name: entry.Key})
		} else {
			key = c.objectKey(entry.Key, entry.KeyString, entry.KeyQuery)
		}
		if entry.Val != nil {
			add(key, entry.Val)
		}
	}
	return c.matchChildren(keys, parts)
}

func (m *machine) matchChildren(keys []filter, parts []matcher) matcher {
	return func(e *env, v any, slots []any, next func() error) error {
		var from func(i int) error
		from = func(i int) error {
			if i == len(keys) {
				return next()
			}
			return m.run(keys[i], e, v, nil, func(key any, _ *path) error {
				child, err := m.index(v, key)
				if err != nil {
					return err
				}
				return parts[i](e, child, slots, func() error { return from(i + 1) })
			})
		}
		return from(0)
	}
}

// A fold is what reduce and foreach share. It calls each with every state that follows from start,
// and returns the last.
type fold func(e *env, v, start any, p *path, each func(*env, any, *path) error) (any, error)

func (c *compiler) fold(source *gojq.Query, patterns []*gojq.Pattern, update *gojq.Query) fold {
	c.deepen(4)
	m, items := c.machine, c.query(source)
	bind := c.patterns(patterns)
	next := c.query(update)
	return func(e *env, v, state any, p *path, each func(*env, any, *path) error) (any, error) {
		err := m.run(items, e, v, p, func(item any, p *path) error {
			return bind(e, item, func(e *env) (err error) {
				old := state
				if next.one != nil && each == nil {
					state, err = next.one(e, old)
					return err
				}
				state = nil
				return m.run(next, e, old, nil, func(result any, _ *path) error {
					state = result
					if each == nil {
						return nil
					}
					return each(e, result, p)
				})
			})
		})
		return state, err
	}
}

func (c *compiler) reduce(r *gojq.Reduce) filter {
	defer c.descend()()
	m, start := c.machine, c.query(r.Start)
	run := c.fold(r.Query, r.Patterns, r.Update)
	return m.bindOne(start, single(func(e *env, v any) (any, error) { return run(e.up, v, e.value, nil, nil) }))
}

func (c *compiler) foreach(f *gojq.Foreach) filter {
	defer c.descend()()
	m, start := c.machine, c.query(f.Start)
	run := c.fold(f.Query, f.Patterns, f.Update)
	extract := c.queryOr(f.Extract, identity())
	return m.bindOne(start, filter{many: func(e *env, v any, p *path, yield emit) error {
		_, err := run(e.up, v, e.value, p, func(e *env, state any, p *path) error { return m.run(extract, e, state, p, yield) })
		return err
	}})
}
