package jq

import (
	_ "embed"
	"maps"
	"slices"
	"sync"

	"github.com/itchyny/gojq"
)

// A builtin is a native, a control, a loop, or a definition in the prelude.

// A native computes one result from its input and the values of its arguments.
type native func(m *machine, v any, args []any) (any, error)

// A control makes a filter of other filters.
type control func(m *machine, args []filter) filter

var natives = sync.OnceValue(func() map[string]native {
	all := mathBuiltins()
	for _, table := range []map[string]native{collectionBuiltins, textBuiltins, regexpBuiltins, timeBuiltins, inputBuiltins} {
		maps.Copy(all, table)
	}
	return all
})

//go:embed prelude.jq
var preludeSource string

var prelude = sync.OnceValue(func() map[string]*gojq.FuncDef {
	definitions := map[string]*gojq.FuncDef{}
	for _, definition := range parse("the prelude", preludeSource).FuncDefs {
		definitions[signature(definition.Name, len(definition.Args))] = definition
	}
	return definitions
})

// builtin compiles the use of a name that the program has not defined.
func (c *compiler) builtin(name string, args []*gojq.Query) filter {
	m, key := c.machine, signature(name, len(args))
	if v, ok := m.variables[key]; ok {
		return constant(v)
	}
	switch key {
	case "$ENV":
		return constant(m.environment())
	case "$__loc__":
		return constant(c.location())
	case "builtins/0":
		return constant(m.builtinNames())
	case "modulemeta/0":
		return single(c.moduleMeta)
	}
	if definition := prelude()[key]; definition != nil {
		return c.inline(definition, args)
	}
	parts, levels := make([]filter, len(args)), 4
	for i, arg := range args {
		part, own := c.measured(arg)
		parts[i], levels = part, levels+own
	}
	c.deepen(levels)
	if build := controls[key]; build != nil {
		return build(m, parts)
	}
	if build := loops[key]; build != nil {
		expand := build(m, parts)
		return filter{many: func(e *env, v any, p *path, yield emit) error { return m.unfold(expand, levels, e, v, p, yield) }}
	}
	f := natives()[key]
	if f == nil {
		failCompile("%s is not defined", key)
	}
	return m.apply(f, parts)
}

// apply calls a native for each combination of its arguments. As in jq, the first varies fastest.
func (m *machine) apply(f native, args []filter) filter {
	if len(args) == 0 {
		return single(func(_ *env, v any) (any, error) { return f(m, v, nil) })
	}
	slices.Reverse(args)
	return m.combine(args, func(v any, values []any) (any, error) {
		slices.Reverse(values)
		result, err := f(m, v, values)
		slices.Reverse(values)
		return result, err
	})
}

func (m *machine) builtinNames() *array {
	names := slices.Concat([]string{"builtins/0", "modulemeta/0"},
		slices.Collect(maps.Keys(natives())), slices.Collect(maps.Keys(controls)),
		slices.Collect(maps.Keys(loops)), slices.Collect(maps.Keys(prelude())))
	names = slices.DeleteFunc(names, func(name string) bool { return name[0] == '_' })
	slices.Sort(names)
	return arrayFrom(m, names, func(name string) any { return name })
}

// arrayFrom makes an array of what convert makes of each item.
func arrayFrom[T any](m *machine, items []T, convert func(T) any) *array {
	checkLength(len(items))
	converted := make([]any, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return m.arrayOf(converted...)
}

// simple makes a native of a function that takes no arguments and cannot fail.
func simple(f func(m *machine, v any) any) native {
	return func(m *machine, v any, _ []any) (any, error) { return f(m, v), nil }
}

// on makes a native that refuses an input of any type but T, and shows that in front of the complaint.
func on[T any](complaint string, f func(m *machine, v T, args []any) (any, error)) native {
	return func(m *machine, v any, args []any) (any, error) {
		typed, ok := v.(T)
		if !ok {
			return nil, m.typeError(v, complaint)
		}
		return f(m, typed, args)
	}
}

// only is on for the messages that do not show the input.
func only[T any](message string, f func(m *machine, v T, args []any) (any, error)) native {
	return func(m *machine, v any, args []any) (any, error) {
		typed, ok := v.(T)
		if !ok {
			return nil, &thrown{message}
		}
		return f(m, typed, args)
	}
}
