package jq

import (
	"errors"
	"runtime"
	"slices"
)

// A filter is a compiled expression.
type filter struct {
	// many passes each result for the input v to yield, and stops at the first error of either. Unless
	// p is nil, it is the path to v, and each result comes with its own.
	many func(e *env, v any, p *path, yield emit) error
	// one is a faster way, which a filter may have if it always gives exactly one result.
	one func(e *env, v any) (any, error)
	// route is a faster way to the path of a filter such as .a[$i].b: the filters of its keys.
	route *[]filter
}

type emit func(v any, p *path) error

// env holds what is bound at run time, from the innermost: variables, labels and the arguments of
// functions. The compiler knows how far up each lies.
type env struct {
	up    *env
	value any // for an argument, a *closure
}

type closure struct {
	filter
	env    *env
	levels int
}

func (e *env) above(count int) *env {
	for range count {
		e = e.up
	}
	return e
}

// run is the usual way to call a filter.
func (m *machine) run(f filter, e *env, v any, p *path, yield emit) error {
	if runtime.GOOS == "js" {
		// A result may pass through as many continuations as there are calls, and the host's stack
		// unwinds only at a step.
		next := yield
		yield = func(v any, p *path) error {
			m.Step()
			return next(v, p)
		}
		m.Step()
	}
	if f.one == nil || p != nil {
		return f.many(e, v, p, yield)
	}
	result, err := f.one(e, v)
	if err != nil {
		return err
	}
	return yield(result, nil)
}

// single makes a filter that has one result, and follows no key.
func single(one func(e *env, v any) (any, error)) filter {
	return filter{one: one, many: func(e *env, v any, p *path, yield emit) error {
		result, err := one(e, v)
		if err != nil {
			return err
		}
		return yield(result, p)
	}}
}

func constant(v any) filter { return single(func(*env, any) (any, error) { return v, nil }) }

func identity() filter {
	f := single(func(_ *env, v any) (any, error) { return v, nil })
	f.route = new([]filter)
	return f
}

func allSingle(filters ...filter) bool {
	return !slices.ContainsFunc(filters, func(f filter) bool { return f.one == nil })
}

func (m *machine) pipe(left, right filter) (f filter) {
	f.many = func(e *env, v any, p *path, yield emit) error {
		if left.one == nil || p != nil {
			return m.run(left, e, v, p, func(v any, p *path) error { return m.run(right, e, v, p, yield) })
		}
		v, err := left.one(e, v)
		if err != nil {
			return err
		}
		return m.run(right, e, v, nil, yield)
	}
	if allSingle(left, right) {
		f.one = func(e *env, v any) (any, error) {
			v, err := left.one(e, v)
			if err != nil {
				return nil, err
			}
			return right.one(e, v)
		}
	}
	return f
}

func (m *machine) comma(parts []filter) filter {
	return filter{many: func(e *env, v any, p *path, yield emit) error {
		for _, part := range parts {
			m.Step()
			if err := m.run(part, e, v, p, yield); err != nil {
				return err
			}
		}
		return nil
	}}
}

func (m *machine) choice(test, then, otherwise filter) (f filter) {
	branch := func(outcome any) *filter {
		if isTrue(outcome) {
			return &then
		}
		return &otherwise
	}
	f.many = func(e *env, v any, p *path, yield emit) error {
		if test.one == nil {
			return m.run(test, e, v, nil, func(outcome any, _ *path) error { return m.run(*branch(outcome), e, v, p, yield) })
		}
		outcome, err := test.one(e, v)
		if err != nil {
			return err
		}
		return m.run(*branch(outcome), e, v, p, yield)
	}
	if allSingle(test, then, otherwise) {
		f.one = func(e *env, v any) (any, error) {
			outcome, err := test.one(e, v)
			if err != nil {
				return nil, err
			}
			return branch(outcome).one(e, v)
		}
	}
	return f
}

// alternative is the operator //.
func (m *machine) alternative(left, right filter) (f filter) {
	f.many = func(e *env, v any, p *path, yield emit) error {
		found := false
		err := m.run(left, e, v, p, func(v any, p *path) error {
			if !isTrue(v) {
				return nil
			}
			found = true
			return yield(v, p)
		})
		if err != nil || found {
			return err
		}
		return m.run(right, e, v, p, yield)
	}
	if allSingle(left, right) {
		f.one = func(e *env, v any) (any, error) {
			result, err := left.one(e, v)
			if err != nil || isTrue(result) {
				return result, err
			}
			return right.one(e, v)
		}
	}
	return f
}

// try catches the errors of body, but not those of whoever takes its results.
func (m *machine) try(body, handler filter) (f filter) {
	if allSingle(body, handler) {
		f.one = func(e *env, v any) (any, error) {
			result, err := body.one(e, v)
			if caught, ok := errors.AsType[*thrown](err); ok {
				return handler.one(e, caught.value)
			}
			return result, err
		}
	}
	f.many = func(e *env, v any, p *path, yield emit) error {
		var downstream error
		err := m.run(body, e, v, p, func(v any, p *path) error {
			downstream = yield(v, p)
			return downstream
		})
		if caught, ok := errors.AsType[*thrown](err); ok && downstream == nil {
			return m.run(handler, e, caught.value, p, yield)
		}
		return err
	}
	return f
}

// combinations calls use with each way to take a result from every filter, the last filter varying
// fastest. The slice is valid during the call.
func (m *machine) combinations(filters []filter, e *env, v any, use func([]any) error) error {
	values := make([]any, len(filters))
	var from func(i int) error
	from = func(i int) (err error) {
		for ; i < len(filters) && filters[i].one != nil; i++ {
			values[i], err = filters[i].one(e, v)
			if err != nil {
				return err
			}
		}
		if i == len(filters) {
			return use(values)
		}
		return m.run(filters[i], e, v, nil, func(result any, _ *path) error {
			values[i] = result
			return from(i + 1)
		})
	}
	return from(0)
}

// combine makes a filter that builds a result from its input and each combination of the results of parts.
func (m *machine) combine(parts []filter, build func(v any, values []any) (any, error)) filter {
	if allSingle(parts...) {
		return single(func(e *env, v any) (any, error) {
			base := len(m.stack)
			defer func() {
				clear(m.stack[base:])
				m.stack = m.stack[:base]
			}()
			for _, part := range parts {
				result, err := part.one(e, v)
				if err != nil {
					return nil, err
				}
				m.stack = append(m.stack, result)
			}
			return build(v, m.stack[base:])
		})
	}
	return filter{many: func(e *env, v any, p *path, yield emit) error {
		return m.combinations(parts, e, v, func(values []any) error {
			result, err := build(v, values)
			if err != nil {
				return err
			}
			return yield(result, p)
		})
	}}
}

// binary is an operator. As in jq, its left side varies fastest.
func (m *machine) binary(operate operation, left, right filter) filter {
	if !allSingle(left, right) {
		return m.combine([]filter{right, left}, func(_ any, values []any) (any, error) { return operate(m, values[1], values[0]) })
	}
	return single(func(e *env, v any) (any, error) {
		b, err := right.one(e, v)
		if err != nil {
			return nil, err
		}
		a, err := left.one(e, v)
		if err != nil {
			return nil, err
		}
		return operate(m, a, b)
	})
}

// lookup is subject[key]. If it is optional, it gives nothing for a subject that cannot have the key.
func (m *machine) lookup(subject, key filter, optional bool) (f filter) {
	f.many = func(e *env, v any, p *path, yield emit) error {
		return m.run(key, e, v, nil, func(key any, _ *path) error {
			return m.run(subject, e, v, p, func(v any, p *path) error {
				child, err := m.index(v, key)
				if err != nil && optional {
					return nil
				}
				p, invalid := m.step(p, v, key, child)
				if invalid != nil {
					return invalid
				} else if err != nil {
					return err
				}
				return yield(child, p)
			})
		})
	}
	if allSingle(subject, key) && !optional {
		f.one = m.binary((*machine).index, subject, key).one
		if subject.route != nil {
			f.route = new(append(slices.Clip(*subject.route), key))
		}
	}
	return f
}

// iterate is .[] and, if optional, .[]?.
func (m *machine) iterate(optional bool) filter {
	return filter{many: func(_ *env, v any, p *path, yield emit) error {
		if optional && typeOf(v) < arrayType {
			return nil
		}
		return m.eachChild(v, p, yield)
	}}
}

func (m *machine) eachChild(v any, p *path, yield emit) (err error) {
	if p != nil && !p.leadsTo(v) {
		return throw("Invalid path expression near attempt to iterate through %s", m.excerpt(v))
	}
	switch v := v.(type) {
	case *array:
		items := v.all(m)
		for i := 0; i < len(items) && err == nil; i++ {
			m.Step()
			if p == nil {
				err = yield(items[i], nil)
			} else {
				err = yield(items[i], &path{p, float64(i), items[i]})
			}
		}
	case *object:
		members := v.all(m)
		for i := 0; i < len(members) && err == nil; i++ {
			m.Step()
			if p == nil {
				err = yield(members[i].value, nil)
			} else {
				err = yield(members[i].value, &path{p, members[i].key, members[i].value})
			}
		}
	default:
		err = throw("Cannot iterate over %s", m.describe(v))
	}
	return err
}

// results returns all the results of f.
func (m *machine) results(f filter, e *env, v any) (items []any, err error) {
	err = m.run(f, e, v, nil, func(v any, _ *path) error {
		items = grow(m, items, v)
		return nil
	})
	return items, err
}

// collect is [f].
func (m *machine) collect(f filter) filter {
	return single(func(e *env, v any) (any, error) {
		items, err := m.results(f, e, v)
		return m.newArray(items), err
	})
}

// A stop ends a filter early. Whoever made it takes it back.
type stop struct{ _ byte } // with a size, so that each has an address of its own

func (*stop) Error() string { return "break" }

func (s *stop) caught(err error) error {
	if err == s { //nolint:errorlint // never wrapped
		return nil
	}
	return err
}

// first returns the first result of f, if it has one.
func (m *machine) first(f filter, e *env, v any) (result any, found bool, err error) {
	if f.one != nil {
		result, err = f.one(e, v)
		return result, true, err
	}
	done := new(stop)
	err = f.many(e, v, nil, func(v any, _ *path) error {
		result, found = v, true
		return done
	})
	return result, found, done.caught(err)
}
