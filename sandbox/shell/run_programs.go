package shell

import (
	"context"
	"errors"
	"strings"
	"syscall"

	"github.com/vfsmirror/vfsmirror/sandbox"
)

const notFoundAdvice = "`compgen -c` lists the commands here; any other program needs a host that allows native ones (mirrorctl sh --native, with --ro for one outside /usr; in Go, sandbox/native)"

// callProgram runs a program. With replaces, the shell has nothing else to do, so its signals are
// the program's.
func (sh *shell) callProgram(argv []string, replaces bool) int {
	return sh.runProgram(sh.child(argv...), replaces)
}

func (sh *shell) runProgram(child *sandbox.Process, replaces bool) int {
	argv := child.Args
	from := inheritance{memory: sh.memory, nesting: sh.nesting, fds: sh.fds}
	if replaces {
		from.inbox, from.child = sh.inbox, child
	}
	status, err := child.Run(context.WithValue(sh.ctx, inheritanceKey{}, from))
	missing := errors.Is(err, syscall.ENOENT) && !strings.Contains(argv[0], "/")
	switch {
	case err == nil:
		sh.step()
	case missing && sh.functions[notFoundHandler] != nil:
		sub := sh.fork(sh.ctx, false)
		return sub.run(func() { sub.callFunction(notFoundHandler, argv) })
	case missing:
		sh.errorf("%s: command not found", argv[0])
		sh.reporter(sh.name).Errorf("%s", notFoundAdvice)
	case sh.unaryTest("-d", argv[0]):
		sh.fail(syscall.EISDIR, argv[0])
	default:
		sh.fail(err, argv[0])
	}
	return status
}

const notFoundHandler = "command_not_found_handle"

func (sh *shell) child(argv ...string) *sandbox.Process {
	child := sh.process().Child(argv...)
	child.Env = sh.environment()
	if search := sh.find("PATH"); search != nil && search.attrs&exported == 0 && search.value != sandbox.DefaultPath {
		file, err := sh.lookPath(argv[0])
		if err == nil {
			child.Args = append([]string{file}, argv[1:]...)
		}
	}
	return child
}

func (sh *shell) environment() (env []string) {
	add := func(name, value string) {
		sh.reserve(cost(value))
		env = append(env, name+"="+value)
	}
	for _, name := range sh.names(exported) {
		if v := sh.find(name); v.isSet && !v.isArray() {
			add(name, v.value)
		}
	}
	for _, name := range sh.functionNames(exported) {
		add(functionPrefix+name+functionSuffix, strings.TrimPrefix(sh.sourceText(sh.functions[name].Function), name+" "))
	}
	return env
}

// lookPath finds a program by the shell's PATH, which need not be exported.
func (sh *shell) lookPath(name string) (string, error) { return sh.lookIn(sh.get("PATH"), name) }

func (sh *shell) lookIn(search, name string) (string, error) {
	p := sh.proc.Child()
	p.Env = []string{"PATH=" + search}
	return p.LookPath(name)
}
