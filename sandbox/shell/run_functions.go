package shell

import (
	"slices"
	"strconv"
	"strings"

	"github.com/vfsmirror/vfsmirror/sandbox/shell/internal/syntax"
)

// A function never changes once it is defined, so subshells share it.
type function struct {
	*syntax.Function
	file  string
	attrs attribute
}

func (f *function) cost() int64 {
	if f == nil {
		return 0
	}
	return cost(f.Name) + int64(f.Size)*treeBytes
}

func (sh *shell) define(definition *syntax.Function) int {
	f := &function{Function: definition, file: sh.file()}
	old := sh.functions[f.Name]
	switch {
	case strings.ContainsAny(f.Name, "$`'\"\\"):
		return sh.errorf("`%s': not a valid identifier", f.Name)
	case sh.options[posixMode] && slices.Contains(specialBuiltins, f.Name):
		sh.leave(jumpExit, sh.usage("`%s': is a special builtin", f.Name))
	case old != nil && old.attrs&readOnly != 0:
		return sh.errorf("%s: readonly function", f.Name)
	case old != nil:
		f.attrs = old.attrs
	}
	if sh.options[allExport] {
		f.attrs |= exported
	}
	sh.keep(f.cost() - old.cost())
	sh.functions[f.Name] = f
	return 0
}

// functionNames lists, sorted, the functions that have some attributes.
func (sh *shell) functionNames(with attribute) (names []string) {
	for name, f := range sh.functions {
		if f.attrs&with == with {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func (sh *shell) callFunction(name string, args []string) {
	f := sh.functions[name]
	sh.checkFunctionNesting(name)
	defer sh.useParams(args)()
	defer sh.enter(frame{name: name, file: f.file, isFunction: true})()
	defer sh.hideTrap(onError)()
	if f.attrs&traceable == 0 {
		defer sh.hideTrap(onDebug)()
		defer sh.hideTrap(onReturn)()
	}
	loops := sh.loops
	sh.loops = 0
	sh.pushScope(scope{function: true})
	defer func() {
		sh.popScope()
		sh.loops = loops
	}()
	sh.begin(sh.current, f.Line)
	sh.catch(jumpReturn, func() { sh.command(f.Body) })
	sh.runTrap(onReturn)
}

func (sh *shell) checkFunctionNesting(name string) {
	v := sh.scopes[sh.scopeOf("FUNCNEST")].vars["FUNCNEST"]
	if v == nil {
		return
	}
	limit, _ := strconv.Atoi(v.value)
	if limit > 0 && sh.calls() >= limit {
		sh.discard("%s: maximum function nesting level exceeded (%d)", name, limit)
	}
}

// calls counts the functions in progress.
func (sh *shell) calls() (count int) {
	for _, f := range sh.frames {
		if f.isFunction {
			count++
		}
	}
	return count
}

// enter adds a frame until leave is called.
func (sh *shell) enter(f frame) (leave func()) {
	f.callLine, f.canReturn = sh.line, true
	sh.frames = append(sh.frames, f)
	return func() {
		sh.frames = sh.frames[:len(sh.frames)-1]
		sh.line = f.callLine
	}
}

// file names the script whose text is running.
func (sh *shell) file() string {
	if len(sh.frames) == 0 {
		return sh.mainFile()
	}
	return sh.frames[len(sh.frames)-1].file
}

// mainFile is bash's name for a script that is no file.
func (sh *shell) mainFile() string {
	if sh.invokedAs == "c" {
		return "environment"
	}
	return "main"
}

// useParams makes args the positional parameters until restore is called.
func (sh *shell) useParams(args []string) (restore func()) {
	params, size := sh.params, sh.paramsSize
	sh.params, sh.paramsSize = args, 0
	return func() {
		sh.keep(-sh.paramsSize)
		sh.params, sh.paramsSize = params, size
	}
}
