package jq

import "slices"

var controls = map[string]control{
	"empty/0":      func(m *machine, _ []filter) filter { return m.comma(nil) },
	"inputs/0":     func(m *machine, _ []filter) filter { return filter{many: m.eachInput} },
	"range/3":      (*machine).count,
	"limit/2":      (*machine).limit,
	"skip/2":       (*machine).skip,
	"last/1":       (*machine).lastOf,
	"repeat/1":     (*machine).repeat,
	"recurse/0":    (*machine).descendants,
	"path/1":       (*machine).paths,
	"getpath/1":    (*machine).follow,
	"tostream/0":   (*machine).toStream,
	"fromstream/1": (*machine).fromStream,
	"sub/3":        (*machine).substitute,
}

// count is range.
func (m *machine) count(args []filter) filter {
	return filter{many: func(e *env, v any, p *path, yield emit) error {
		return m.combinations(args, e, v, func(values []any) (err error) {
			at, end, step := values[0], values[1], values[2]
			direction := m.compare(step, 0.0)
			for err == nil && m.compare(at, end)*direction < 0 {
				m.Step()
				err = yield(at, p)
				if err == nil {
					at, err = m.add(at, step)
				}
			}
			return err
		})
	}}
}

// counted runs use with each result of count, which must not be negative.
func (m *machine) counted(name string, count filter, use func(n float64, e *env, v any, p *path, yield emit) error) filter {
	return filter{many: func(e *env, v any, p *path, yield emit) error {
		return m.run(count, e, v, nil, func(result any, _ *path) error {
			if m.compare(result, 0.0) < 0 {
				return throw("%s doesn't support negative count", name)
			}
			n, ok := toNumber(result)
			if !ok {
				return m.typeError(result, "number required")
			}
			return use(n, e, v, p, yield)
		})
	}}
}

func (m *machine) limit(args []filter) filter {
	return m.counted("limit", args[0], func(left float64, e *env, v any, p *path, yield emit) error {
		if left == 0 {
			return nil
		}
		done := new(stop)
		return done.caught(m.run(args[1], e, v, p, func(v any, p *path) error {
			left--
			if err := yield(v, p); err != nil || left > 0 {
				return err
			}
			return done
		}))
	})
}

func (m *machine) skip(args []filter) filter {
	return m.counted("skip", args[0], func(left float64, e *env, v any, p *path, yield emit) error {
		return m.run(args[1], e, v, p, func(v any, p *path) error {
			left--
			if left >= 0 {
				return nil
			}
			return yield(v, p)
		})
	})
}

// A held is a result that is passed on later, if there is one.
type held struct {
	value any
	path  *path
	found bool
}

func (m *machine) lastOf(args []filter) filter {
	return filter{many: func(e *env, v any, p *path, yield emit) error {
		var last held
		err := m.run(args[0], e, v, p, func(v any, p *path) error {
			last = held{v, p, true}
			return nil
		})
		if err != nil || !last.found {
			return err
		}
		return yield(last.value, last.path)
	}}
}

func (m *machine) repeat(args []filter) filter {
	return filter{many: func(e *env, v any, p *path, yield emit) (err error) {
		for err == nil {
			m.Step()
			err = m.run(args[0], e, v, p, yield)
		}
		return err
	}}
}

// An expansion passes on some values as results, and gives others to be expanded again.
type expansion func(e *env, v any, p *path, yield, again emit) error

// unfold expands a value, depth first. It holds back each value that is to be expanded again until
// it knows whether more follows, so that the last takes no stack, and a loop can be of any length.
func (m *machine) unfold(expand expansion, levels int, e *env, v any, p *path, yield emit) error {
	m.Enter(levels)
	defer m.Leave(levels)
	var next held
	release := func() error {
		if !next.found {
			return nil
		}
		next.found = false
		return m.unfold(expand, levels, e, next.value, next.path, yield)
	}
	result := func(v any, p *path) error {
		if err := release(); err != nil {
			return err
		}
		return yield(v, p)
	}
	again := func(v any, p *path) error {
		err := release()
		next = held{v, p, err == nil}
		return err
	}
	for {
		m.Step()
		if err := expand(e, v, p, result, again); err != nil {
			if earlier := release(); earlier != nil {
				return earlier
			}
			return err
		}
		if !next.found {
			return nil
		}
		v, p, next.found = next.value, next.path, false
	}
}

// loops are the builtins that apply a filter to its own results.
var loops = map[string]func(m *machine, args []filter) expansion{"recurse/1": (*machine).recurse, "until/2": (*machine).until}

func (m *machine) recurse(args []filter) expansion {
	return func(e *env, v any, p *path, yield, again emit) error {
		if err := yield(v, p); err != nil {
			return err
		}
		return m.run(args[0], e, v, p, again)
	}
}

func (m *machine) until(args []filter) expansion {
	return func(e *env, v any, p *path, yield, again emit) error {
		return m.run(args[0], e, v, nil, func(done any, _ *path) error {
			if isTrue(done) {
				return yield(v, p)
			}
			return m.run(args[1], e, v, p, again)
		})
	}
}

// descendants is "..".
func (m *machine) descendants([]filter) filter {
	return filter{many: func(_ *env, v any, p *path, yield emit) error {
		var visit emit
		visit = func(v any, p *path) error {
			if err := yield(v, p); err != nil || typeOf(v) < arrayType {
				return err
			}
			m.Enter(2)
			defer m.Leave(2)
			return m.eachChild(v, p, visit)
		}
		return visit(v, p)
	}}
}

// paths is path(f).
func (m *machine) paths(args []filter) filter {
	return filter{many: func(e *env, v any, p *path, yield emit) error {
		return m.eachPath(args[0], e, v, func(keys []any) error { return yield(m.newArray(keys), p) })
	}}
}

func (m *machine) keysOfPath(v any) ([]any, error) {
	keys, ok := v.(*array)
	if !ok {
		return nil, throw("Path must be specified as an array")
	}
	return keys.all(m), nil
}

// follow is getpath, which may be part of a path itself.
func (m *machine) follow(args []filter) filter {
	return filter{many: func(e *env, v any, p *path, yield emit) error {
		return m.run(args[0], e, v, nil, func(wanted any, _ *path) error {
			keys, err := m.keysOfPath(wanted)
			if err != nil {
				return err
			}
			v, p := v, p
			for _, key := range keys {
				child, err := m.index(v, key)
				if err == nil {
					p, err = m.step(p, v, key, child)
				}
				if err != nil {
					return err
				}
				v = child
			}
			return yield(v, p)
		})
	}}
}

func (m *machine) toStream([]filter) filter {
	return filter{many: func(_ *env, v any, outer *path, yield emit) error {
		var visit emit
		visit = func(v any, p *path) error {
			m.Enter(2)
			defer m.Leave(2)
			var last *path
			if typeOf(v) >= arrayType {
				err := m.eachChild(v, p, func(child any, p *path) error {
					last = p
					return visit(child, p)
				})
				if err != nil {
					return err
				}
			}
			if last == nil {
				return yield(m.arrayOf(m.newArray(p.keys(m)), v), outer)
			}
			return yield(m.arrayOf(m.newArray(last.keys(m))), outer)
		}
		return visit(v, &path{value: v})
	}}
}

func (m *machine) fromStream(args []filter) filter {
	return filter{many: func(e *env, v any, p *path, yield emit) error {
		var whole any
		return m.run(args[0], e, v, nil, func(v any, _ *path) error {
			event, ok := v.(*array)
			if !ok || !slices.Contains([]int{1, 2}, len(event.view(m))) {
				return m.typeError(v, "is not an event of a stream")
			}
			parts := event.all(m)
			keys, err := m.keysOfPath(parts[0])
			if err == nil && len(parts) == 2 {
				whole, err = m.setPath(whole, keys, parts[1])
			}
			if complete := len(keys)+len(parts) == 2; err != nil || !complete {
				return err
			}
			result := whole
			whole = nil
			return yield(result, p)
		})
	}}
}
