package jq

import (
	"fmt"

	"github.com/itchyny/gojq"

	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/meter"
)

// A scope is the names that the compiler knows, from the innermost.
type scope struct {
	outer *scope
	name  string // of a variable with its $, or of a function with its number of arguments
	depth int    // of the env in which it is defined
	// use compiles a use of the name, whose env lies this far up.
	use func(up int, args []*gojq.Query) filter
}

func signature(name string, arity int) string {
	if isVariable(name) {
		return name
	}
	return fmt.Sprintf("%s/%d", name, arity)
}

// declare adds a name, and if it has a slot, an env for it.
func (c *compiler) declare(name string, slots int, use func(up int, args []*gojq.Query) filter) {
	c.scope = &scope{c.scope, name, c.scope.depth + slots, use}
}

func (c *compiler) declareConstant(name string, v any) {
	c.declare(name, 0, func(int, []*gojq.Query) filter { return constant(v) })
}

// declareVariable adds a name for the next env.
func (c *compiler) declareVariable(name string) {
	c.declare(name, 1, func(up int, _ []*gojq.Query) filter {
		return single(func(e *env, _ any) (any, error) { return e.above(up).value, nil })
	})
}

func (c *compiler) find(name string) *scope {
	s := c.scope
	for s != nil && s.name != name {
		s = s.outer
	}
	return s
}

func (c *compiler) reference(name string, args []*gojq.Query) filter {
	if s := c.find(signature(name, len(args))); s != nil {
		return s.use(c.scope.depth-s.depth, args)
	}
	return c.builtin(name, args)
}

// body compiles the body of a function, in which each parameter $x is the result of a parameter x.
func (c *compiler) body(definition *gojq.FuncDef) (filter, int) {
	q := definition.Body
	for i := len(definition.Args) - 1; i >= 0; i-- {
		if name := definition.Args[i]; isVariable(name) {
			source := &gojq.Query{Term: &gojq.Term{Type: gojq.TermTypeFunc, Func: &gojq.Func{Name: name[1:]}}}
			q = &gojq.Query{Left: source, Op: gojq.OpPipe, Patterns: []*gojq.Pattern{{Name: name}}, Right: q}
		}
	}
	return c.measured(q)
}

func parameterName(name string) string {
	if isVariable(name) {
		name = name[1:]
	}
	return signature(name, 0)
}

// A function is compiled twice. The special version holds when each argument has exactly one result,
// and exists if the function then has too. It returns that result, where the general version would
// keep every call of a recursion on the stack until the last had ended.
type function struct {
	general, special closure
	isSingle, called bool
}

// define compiles a function, and adds it to the scope.
func (c *compiler) define(definition *gojq.FuncDef) {
	f := &function{isSingle: true} // assumed for the calls in its own body, which makes a proof by induction
	c.declare(signature(definition.Name, len(definition.Args)), 0, func(up int, args []*gojq.Query) filter {
		f.called = true
		return c.invocation(f, up, args)
	})
	f.special = c.version(definition, true)
	f.general, f.isSingle = f.special, f.special.one != nil
	if len(definition.Args) > 0 || f.called && !f.isSingle {
		f.general = c.version(definition, false)
	}
}

func (c *compiler) version(definition *gojq.FuncDef, singleArguments bool) (body closure) {
	defer c.descend()()
	m := c.machine
	for _, name := range definition.Args {
		c.declare(parameterName(name), 1, func(up int, _ []*gojq.Query) (f filter) {
			f.many = func(e *env, v any, p *path, yield emit) error {
				argument := e.above(up).value.(*closure)
				return m.enter(argument, argument.env, v, p, yield)
			}
			if singleArguments {
				f.one = func(e *env, v any) (any, error) {
					argument := e.above(up).value.(*closure)
					return m.enterSingle(argument, argument.env, v)
				}
			}
			return f
		})
	}
	body.filter, body.levels = c.body(definition)
	return body
}

func (m *machine) enterSingle(f *closure, e *env, v any) (any, error) {
	m.Enter(f.levels)
	result, err := f.one(e, v)
	m.Leave(f.levels)
	return result, err
}

func (m *machine) enter(f *closure, e *env, v any, p *path, yield emit) error {
	m.Enter(f.levels)
	err := m.run(f.filter, e, v, p, yield)
	m.Leave(f.levels)
	return err
}

// invocation compiles a call of a function, whose body is still missing if the call lies in it.
func (c *compiler) invocation(callee *function, up int, args []*gojq.Query) (f filter) {
	m, arguments, isSingle := c.machine, make([]closure, len(args)), callee.isSingle
	for i, arg := range args {
		arguments[i].filter, arguments[i].levels = c.measured(arg)
		isSingle = isSingle && arguments[i].one != nil
	}
	bind := func(caller *env) *env {
		e := caller.above(up)
		for _, argument := range arguments {
			e = meter.Allocated(&m.Meter, &env{e, &closure{argument.filter, caller, argument.levels}}, 64)
		}
		return e
	}
	f.many = func(e *env, v any, p *path, yield emit) error { return m.enter(&callee.general, bind(e), v, p, yield) }
	if isSingle {
		f.one = func(e *env, v any) (any, error) { return m.enterSingle(&callee.special, bind(e), v) }
	}
	return f
}

// inline compiles a call of a function of the prelude as its body, with the arguments put in. So
// map(.a) costs no more than [.[] | .a].
func (c *compiler) inline(definition *gojq.FuncDef, args []*gojq.Query) filter {
	defer c.descend()()
	arguments := make([]closure, len(args))
	for i, arg := range args {
		arguments[i].filter, arguments[i].levels = c.measured(arg)
	}
	c.scope = &scope{depth: c.scope.depth} // the prelude sees nothing of the program
	for i, argument := range arguments {
		c.declare(parameterName(definition.Args[i]), 0, func(up int, _ []*gojq.Query) filter {
			c.deepen(argument.levels)
			return lifted(argument.filter, up)
		})
	}
	f, levels := c.body(definition)
	c.deepen(levels)
	return f
}

// lifted runs f in an env that lies further up.
func lifted(f filter, up int) (result filter) {
	if up == 0 {
		return f
	}
	result.many = func(e *env, v any, p *path, yield emit) error { return f.many(e.above(up), v, p, yield) }
	if f.one != nil {
		result.one = func(e *env, v any) (any, error) { return f.one(e.above(up), v) }
	}
	return result
}

func (c *compiler) label(l *gojq.Label) filter {
	defer c.descend()()
	c.declareVariable("label " + l.Ident)
	m, body := c.machine, c.query(l.Body)
	return filter{many: func(e *env, v any, p *path, yield emit) error {
		done := new(stop)
		return done.caught(m.run(body, &env{e, done}, v, p, yield))
	}}
}

func (c *compiler) breakOut(label string) filter {
	s := c.find("label " + label)
	if s == nil {
		failCompile("the label %s is not defined", label)
	}
	up := c.scope.depth - s.depth
	return filter{many: func(e *env, _ any, _ *path, _ emit) error { return e.above(up).value.(*stop) }}
}
