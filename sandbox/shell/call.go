package shell

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"

	"mvdan.cc/sh/v3/syntax"

	"github.com/vfsmirror/vfsmirror/sandbox"
)

// simple runs a simple command. Its words are expanded before redirect is called.
func (sh *shell) simple(cmd *syntax.CallExpr, redirect func() bool) {
	sh.substitution = 0
	argv := sh.fields(cmd.Args...)
	if len(argv) > 0 && len(cmd.Assigns) > 0 {
		sh.pushScope(false)
		defer sh.popScope()
	}
	for _, node := range cmd.Assigns {
		a := sh.expandAssignment(node)
		if len(argv) > 0 {
			old := sh.get(a.name)
			sh.declareIn(len(sh.scopes)-1, a.name).attrs |= exported
			sh.set(a.name, old)
		}
		sh.trace(a.String)
		sh.assign(a)
	}
	if len(argv) > 0 {
		sh.trace(func() string { return strings.Join(mapped(argv, quoteIfNeeded), " ") })
	}
	switch {
	case !redirect():
		sh.status = 1
	case len(argv) == 0:
		sh.status = sh.substitution
	case sh.functions[argv[0]] != nil:
		sh.callFunction(argv[0], argv[1:])
	default:
		sh.status = sh.callCommand(argv)
	}
	if len(argv) > 0 {
		sh.lastWord = argv[len(argv)-1]
	}
}

func (sh *shell) trace(text func() string) {
	if sh.options&xTrace != 0 {
		fmt.Fprintf(sh.writer(2), "%s%s\n", sh.get("PS4"), text())
	}
}

func (sh *shell) callFunction(name string, args []string) {
	defer sh.useParams(args)()
	loops, offset := sh.loops, sh.lineOffset
	sh.loops, sh.calls, sh.lineOffset = 0, append(sh.calls, name), 0
	sh.pushScope(true)
	defer func() {
		sh.popScope()
		sh.loops, sh.calls, sh.lineOffset = loops, sh.calls[:len(sh.calls)-1], offset
	}()
	sh.catch(jumpReturn, func() { sh.stmt(sh.functions[name].Body) })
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

// callCommand runs a builtin or a program.
func (sh *shell) callCommand(argv []string) int {
	if builtins[argv[0]] != nil {
		return sh.callBuiltin(argv[0], argv[1:])
	}
	return sh.callProgram(argv)
}

func (sh *shell) callBuiltin(name string, args []string) int {
	return sh.as(name, func() int { return builtins[name](sh, args) })
}

// as runs body with builtin as the name in its messages. An error inside a builtin only fails it.
func (sh *shell) as(builtin string, body func() int) (status int) {
	defer func(outer string) { sh.builtin = outer }(sh.builtin)
	sh.builtin = builtin
	if sh.catch(jumpDiscard, func() { status = body() }) != 0 {
		return sh.status
	}
	return status
}

const notFoundAdvice = "`compgen -c` lists the commands here; any other program needs a host that allows native ones (mirrorctl sh --native, with --ro for one outside /usr)"

func (sh *shell) callProgram(argv []string) int {
	from := inheritance{memory: sh.memory, nesting: sh.nesting, functions: map[string]*syntax.FuncDecl{}}
	for _, name := range sh.exports {
		if f := sh.functions[name]; f != nil {
			from.functions[name] = f
		}
	}
	status, err := sh.child(argv...).Run(context.WithValue(sh.ctx, inheritanceKey{}, from))
	switch {
	case err == nil:
		sh.step()
	case errors.Is(err, syscall.ENOENT) && !strings.Contains(argv[0], "/"):
		sh.errorf("%s: command not found", argv[0])
		sh.reporter(sh.name).Errorf("%s", notFoundAdvice)
	case sh.unaryTest("-d", argv[0]):
		sh.fail(syscall.EISDIR, argv[0])
	default:
		sh.fail(err, argv[0])
	}
	return status
}

func (sh *shell) child(argv ...string) *sandbox.Process {
	child := sh.process().Child(argv...)
	child.Env = nil
	for _, name := range sh.names(exported) {
		if v := sh.find(name); v.isSet && !v.isArray() {
			sh.reserve(cost(v.value))
			child.Env = append(child.Env, name+"="+v.value)
		}
	}
	return child
}

// lookPath finds a program by the shell's PATH, which need not be exported.
func (sh *shell) lookPath(name string) (string, error) {
	p := sh.proc.Child()
	p.Env = []string{"PATH=" + sh.get("PATH")}
	return p.LookPath(name)
}

func mapped[T any](list []T, convert func(T) string) []string {
	out := slices.Grow([]string(nil), len(list))
	for _, item := range list {
		out = append(out, convert(item))
	}
	return out
}
