package jq

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/itchyny/gojq"

	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/meter"
	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
)

const maxSource = 4 << 20

// A module is a parsed file, or the program on the command line.
type module struct {
	*gojq.Query
	name, source string
}

const topLevel = "<top-level>"

func parse(name, source string) *module {
	source = strings.TrimPrefix(source, byteOrderMark)
	q, err := gojq.Parse(source)
	if failure, ok := errors.AsType[*gojq.ParseError](err); ok {
		before := source[:min(max(failure.Offset-len(failure.Token), 0), len(source))]
		line, column := strings.Count(before, "\n")+1, len(before)-strings.LastIndexByte(before, '\n')
		failCompile("syntax error: %.200v at %s, line %d, column %d", err, name, line, column)
	}
	meter.Check(err)
	return &module{q, name, source}
}

func (m *machine) load(name string) *module {
	source, err := m.call.ReadAll(name, maxSource)
	meter.Check(err)
	return parse(name, m.String(string(source)))
}

func (m *machine) compileProgram() *closure {
	c := &compiler{machine: m, scope: new(scope)}
	if personal := m.call.Getenv("HOME") + "/.jq"; m.isFile(personal) {
		c.include(m.load(personal), "")
	}
	switch source := m.call.OperandsOr(".")[0]; {
	case m.call.Has("f"):
		c.module = m.load(source)
	case len(source) > maxSource:
		meter.Halt(tool.TooLarge("the program", maxSource))
	default:
		c.module = parse(topLevel, source)
	}
	c.importAll()
	program := new(closure)
	program.filter, program.levels = c.measured(c.module.Query)
	return program
}

func (m *machine) isFile(name string) bool {
	info, err := m.call.FS.Stat(name)
	return err == nil && info.Mode().IsRegular()
}

func (c *compiler) importAll() {
	for _, i := range c.module.Imports {
		switch {
		case isVariable(i.ImportAlias):
			data, err := c.slurpFile(c.locate(i.ImportPath, ".json", i.Meta))
			meter.Check(err)
			c.declareConstant(i.ImportAlias, data)
			c.declareConstant(i.ImportAlias+"::"+i.ImportAlias[1:], data)
		case i.ImportAlias != "":
			c.include(c.load(c.locate(i.ImportPath, ".jq", i.Meta)), i.ImportAlias+"::")
		default:
			c.include(c.load(c.locate(i.IncludePath, ".jq", i.Meta)), "")
		}
	}
}

// include compiles a library on its own, and then declares its functions with a prefix.
func (c *compiler) include(library *module, prefix string) {
	if library.Term != nil || library.Left != nil {
		failCompile("%s may hold only definitions of functions", library.name)
	}
	if slices.Contains(c.importing, library.name) {
		failCompile("%s imports itself", library.name)
	}
	importer, ascend := c.module, c.descend()
	c.module, c.scope, c.importing = library, new(scope), append(c.importing, library.name)
	c.importAll()
	var defined []*scope
	for _, definition := range library.FuncDefs {
		c.define(definition)
		defined = append(defined, c.scope)
	}
	c.module, c.importing = importer, c.importing[:len(c.importing)-1]
	ascend()
	for _, function := range defined {
		c.declare(prefix+function.name, 0, function.use)
	}
}

// locate finds the file of a module.
func (c *compiler) locate(name, extension string, meta *gojq.ConstObject) string {
	if slices.Contains(strings.Split(name, "/"), "..") {
		failCompile("the path of a module may not lead to a parent directory: %s", name)
	}
	dirs := []any{"."}
	switch search := c.constObject(meta).get(c.machine, "search").(type) {
	case string:
		dirs = []any{search}
	case *array:
		dirs = search.all(c.machine)
	}
	var candidates []string
	for _, dir := range dirs {
		text := c.toText(dir)
		if text != "." && !strings.HasPrefix(text, "/") && !strings.HasPrefix(text, "~/") {
			text = tool.Join(tool.Dirname(c.module.name), text)
		}
		candidates = append(candidates, text)
	}
	base := name[strings.LastIndexByte(name, '/')+1:]
	for _, dir := range append(candidates, c.searchList()...) {
		if rest, ok := strings.CutPrefix(dir, "~/"); ok {
			dir = c.call.Getenv("HOME") + "/" + rest
		}
		for _, file := range []string{name, name + "/jq/main", name + "/" + base} {
			if found := tool.Join(dir, file+extension); c.isFile(found) {
				return found
			}
		}
	}
	failCompile("module not found: %s", name)
	return ""
}

func (m *machine) searchList() []string {
	if m.call.Has("L") {
		return m.call.Values("L")
	}
	return []string{"~/.jq"}
}

func (c *compiler) constObject(o *gojq.ConstObject) *object {
	var members []member
	if o != nil {
		for _, entry := range o.KeyVals {
			members = append(members, member{validText(entry.Key + entry.KeyString), c.constTerm(entry.Val)})
		}
	}
	return c.objectOf(members...)
}

func (c *compiler) constTerm(t *gojq.ConstTerm) any {
	defer c.descend()()
	switch {
	case t.Object != nil:
		return c.constObject(t.Object)
	case t.Array != nil:
		return arrayFrom(c.machine, t.Array.Elems, c.constTerm)
	case t.Number != "":
		return c.number(t.Number)
	case t.Null:
		return nil
	case t.True || t.False:
		return t.True
	}
	return validText(t.Str)
}

// moduleMeta is the builtin modulemeta.
func (c *compiler) moduleMeta(_ *env, v any) (any, error) {
	name, ok := v.(string)
	if !ok {
		return nil, throw("modulemeta input module name must be a string")
	}
	m, library := c.machine, c.load(c.locate(name, ".jq", nil))
	deps := arrayFrom(m, library.Imports, func(i *gojq.Import) any {
		dep := c.constObject(i.Meta)
		if i.ImportAlias != "" {
			dep = m.withMember(dep, "as", strings.TrimPrefix(i.ImportAlias, "$"))
		}
		dep = m.withMember(dep, "is_data", isVariable(i.ImportAlias))
		return m.withMember(dep, "relpath", validText(i.ImportPath+i.IncludePath))
	})
	defs := arrayFrom(m, library.FuncDefs, func(d *gojq.FuncDef) any { return fmt.Sprintf("%s/%d", d.Name, len(d.Args)) })
	return m.withMember(m.withMember(c.constObject(library.Meta), "deps", deps), "defs", defs), nil
}

// location is $__loc__. The parser keeps no positions, so the line must be the only one that has the name.
func (c *compiler) location() *object {
	const name = "$__loc__"
	source := c.module.source
	first, last := strings.Index(source, name), strings.LastIndex(source, name)
	if strings.Contains(source[first:last], "\n") {
		failCompile("%s is not supported on more than one line of a program", name)
	}
	return c.objectOf(member{"file", validText(c.module.name)}, member{"line", float64(strings.Count(source[:first], "\n") + 1)})
}
