package shell

import (
	"context"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/vfsmirror/vfsmirror/sandbox"
	"github.com/vfsmirror/vfsmirror/sandbox/internal/job"
	"github.com/vfsmirror/vfsmirror/sandbox/internal/message"
	"github.com/vfsmirror/vfsmirror/sandbox/internal/stream"
	"github.com/vfsmirror/vfsmirror/sandbox/shell/internal/syntax"
)

// inheritance is what a shell hands to the shells that it starts as programs.
type inheritance struct {
	memory  *job.Account
	nesting int
	fds     map[int]*openFile
	// inbox is that of a job that is nothing but the program in child. A shell that is in turn that
	// program takes it over, so that $! names the shell.
	inbox *job.Inbox
	child *sandbox.Process
}

// passesInbox also looks through programs such as env, which run the rest of their arguments.
func (from inheritance) passesInbox(p *sandbox.Process, writable []string) bool {
	if from.inbox == nil || !slices.Equal(from.inbox.Writable, writable) {
		return false
	}
	extra := len(from.child.Args) - len(p.Args)
	return extra >= 0 && slices.Equal(from.child.Args[extra:], p.Args)
}

type inheritanceKey struct{}

// start runs body in a new shell. It returns once no job of that shell can write to the streams of p.
func start(ctx context.Context, p *sandbox.Process, body func(*shell)) (status int) {
	from, ok := ctx.Value(inheritanceKey{}).(inheritance)
	if !ok {
		from.memory = job.Of(ctx).NewAccount()
	}
	sh := &shell{
		family: &family{root: ctx, job: job.Of(ctx), memory: from.memory, inbox: from.inbox},
		proc:   p.Child(p.Args...), nesting: from.nesting, options: defaultOptions, started: time.Now(),
		scopes: []scope{{vars: maps.Clone(startVariables)}}, functions: map[string]*function{},
	}
	writable := p.FS.Grants().ReadWrite
	if !from.passesInbox(p, writable) {
		sh.family.inbox, sh.root = sh.job.Table.Open(ctx, writable)
		defer sh.family.inbox.Close()
	}
	sh.ctx, sh.inbox, sh.name = sh.root, sh.family.inbox, p.Args[0]
	sh.background, sh.killJobs = context.WithCancel(sh.job.Context)
	defer context.AfterFunc(ctx, func() {
		if sh.family.inbox != from.inbox || from.inbox.Fatal() == 0 { // a signal is for the shell alone
			sh.killJobs()
		}
	})()

	var borrowed sync.WaitGroup
	defer func() {
		borrowed.Wait()
		sh.letGo()
	}()
	sh.inheritStreams(p, from.fds, &borrowed)
	defer sh.release()
	return sh.live(func() {
		sh.importEnvironment()
		body(sh)
	})
}

// letGo frees the context of the jobs, at once if the shell was killed and else after the last.
func (sh *shell) letGo() {
	if !sh.hasJobs.Load() || sh.root.Err() != nil && sh.inbox.Fatal() == 0 {
		sh.killJobs()
		sh.running.Wait()
		return
	}
	go func() {
		sh.running.Wait()
		sh.killJobs()
	}()
}

// inheritStreams opens the descriptors of p. One that a parent shell has open is shared with it, and
// so can outlast p. Any other is counted in borrowed for as long as something may write to it.
func (sh *shell) inheritStreams(p *sandbox.Process, parent map[int]*openFile, borrowed *sync.WaitGroup) {
	files := map[int]any{0: p.Stdin, 1: p.Stdout, 2: p.Stderr}
	maps.Copy(files, p.Files)
	sh.fds = make(map[int]*openFile, len(files))
	for fd, file := range files {
		switch open := parent[fd]; {
		case open != nil && stream.Same(open.file, file):
			sh.fds[fd] = open.hold()
		case fd == 0:
			sh.fds[fd] = newStream(file, nil)
		default:
			borrowed.Add(1)
			sh.fds[fd] = newStream(file, borrowed.Done)
		}
	}
}

// The name of an exported function stands between these in the environment.
const functionPrefix, functionSuffix = "BASH_FUNC_", "%%"

// startVariables are those that each shell begins with. It copies one before it changes it.
var startVariables = func() map[string]*variable {
	vars := map[string]*variable{"OLDPWD": {attrs: exported, size: 2 * cost("OLDPWD")}}
	for name, value := range map[string]string{
		"IFS": " \t\n", "OPTIND": "1", "OPTERR": "1", "PS4": "+ ", "PATH": sandbox.DefaultPath,
		"BASH": "/usr/bin/bash", "BASH_VERSION": "5.2.0(1)-release", "SHELL": "/bin/bash", "HOSTNAME": "sandbox",
		"OSTYPE": "linux-gnu", "HOSTTYPE": "x86_64", "MACHTYPE": "x86_64-pc-linux-gnu",
	} {
		vars[name] = &variable{isSet: true, value: value, size: 2*cost(name) + cost(value)}
	}
	return vars
}()

// notImported are the variables that an environment cannot set.
var notImported = []string{"", "IFS", "OPTIND", "OPTERR", "BASH", "BASH_VERSION"}

func (sh *shell) importEnvironment() {
	for _, pair := range sh.proc.Env {
		name, value, ok := strings.Cut(pair, "=")
		switch {
		case !ok || slices.Contains(notImported, name):
		case strings.HasPrefix(name, functionPrefix) && strings.HasSuffix(name, functionSuffix):
			sh.importFunction(name[len(functionPrefix):len(name)-len(functionSuffix)], value)
		case name == "SHELLOPTS" || name == "BASHOPTS":
			sh.importOptions(name, value)
		case sh.computed(name) == nil:
			sh.export(name, value)
		}
	}
	sh.dir = sh.proc.Dir
	if pwd := sh.get("PWD"); path.IsAbs(pwd) {
		resolved, _ := sh.proc.FS.Resolve(pwd)
		if resolved == sh.dir {
			sh.dir = path.Clean(pwd)
		}
	}
	sh.export("PWD", sh.dir)
}

func (sh *shell) export(name, value string) {
	sh.set(name, value)
	sh.writable(name).attrs |= exported
}

// importFunction takes only a definition, so that an environment never runs anything.
func (sh *shell) importFunction(name, body string) {
	src := &source{sh: sh, text: name + " " + body}
	parser := syntax.NewParser(host{sh}, 1, src.nextLine)
	list, _, err := parser.Next()
	if err == nil && len(list) == 1 {
		if f, ok := list[0].(*syntax.Function); ok && f.Name == name {
			sh.define(f)
			sh.functions[name].attrs = exported
			return
		}
	}
	sh.errorf("error importing function definition for `%s'", name)
}

// main is bash itself.
func (sh *shell) main(args []string) {
	level, _ := strconv.Atoi(sh.get("SHLVL"))
	sh.export("SHLVL", strconv.Itoa(max(level+1, 0)))
	sh.lastWord = sh.name
	args, _, own := sh.parseOptions(sh.longOptions(args), "cilsO")
	sh.options[loginShell] = sh.options[loginShell] || strings.Contains(own, "l")
	sh.options[interactive] = strings.Contains(own, "i")
	sh.options[expandAliases] = sh.options[expandAliases] || sh.options[interactive]
	if !sh.options[interactive] {
		sh.startFile = ""
	}
	if !sh.options[interactive] && !sh.options[posixMode] {
		sh.startFile = sh.document(sh.get("BASH_ENV"))
	}
	switch {
	case strings.Contains(own, "c") && len(args) == 0:
		sh.status = sh.usage("-c: option requires an argument")
	case strings.Contains(own, "c"):
		if len(args) > 1 {
			sh.name, sh.params = args[1], args[2:]
		}
		sh.invokedAs = "c"
		sh.set("BASH_EXECUTION_STRING", args[0])
		sh.runMain(&source{text: args[0], isFile: true})
	case len(args) > 0 && !strings.Contains(own, "s"):
		sh.runFile(args[0], args[1:])
	case sh.options[interactive]:
		sh.params, sh.invokedAs = args, "s"
		sh.interact()
	default:
		sh.params, sh.invokedAs = args, "s"
		sh.runMain(&source{r: sh.reader(0), isFile: true})
	}
}

// longOptions reads those that come before the short ones. No profile is ever read.
func (sh *shell) longOptions(args []string) []string {
	for ; len(args) > 0; args = args[1:] {
		switch args[0] {
		case "--noprofile", "--norc", "--noediting":
		case "--rcfile", "--init-file":
			args = args[min(1, len(args)-1):]
			sh.startFile = args[0]
		case "--login":
			sh.options[loginShell] = true
		case "--posix":
			sh.setOption(posixMode, true)
		case "--verbose":
			sh.options[verbose] = true
		case "--help":
			sh.leave(jumpExit, sh.print("Usage: bash [OPTION]... [-c SCRIPT | FILE] [ARGUMENT]...\nThe options are -i, -l, -s, -O and those of set.\n"))
		case "--version":
			sh.leave(jumpExit, sh.print("vfsmirror's bash, version "+sh.get("BASH_VERSION")+"\n"))
		default:
			return args
		}
	}
	return nil
}

func (sh *shell) runFile(name string, params []string) {
	file, err := sh.openScript(name, !sh.unaryTest("-e", name))
	if err != nil {
		sh.fail(err, name)
		sh.status = message.StatusOf(err)
		return
	}
	defer file.Close()
	sh.name, sh.params = name, params
	sh.frames = []frame{{name: "main", file: name}}
	sh.runMain(&source{r: file, isFile: true})
}

// runMain runs the shell's own script.
func (sh *shell) runMain(src *source) {
	sh.runStartFile()
	sh.runSource(src, 1)
}

func (sh *shell) runStartFile() {
	if sh.startFile != "" && sh.fileTest("-f", sh.startFile) {
		sh.attempt(func() { sh.sourceFile(sh.startFile, false) })
	}
}
