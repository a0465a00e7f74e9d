//go:build js && full

package main

import (
	"context"
	"io"
	"strings"
	"syscall"
	"syscall/js"

	"github.com/vfsmirror/vfsmirror/sandbox"
)

// running has the processes whose work a function of the host does, by the numbers of their trees.
var running = make(map[int]*sandbox.Process)

func init() {
	methods["commandRead"] = commandRead
	methods["commandWrite"] = commandWrite
}

// hostCommands makes a command of each name in "names", which asks "listener" to do its work.
func hostCommands(commands js.Value) sandbox.Table {
	table := make(sandbox.Table)
	if !commands.Truthy() {
		return table
	}
	for _, name := range stringsFrom(commands.Get("names")) {
		table[name] = func(ctx context.Context, p *sandbox.Process) int { return runInHost(ctx, commands, name, p) }
	}
	return table
}

// runInHost cannot stop the function when ctx ends. It takes its tree and streams away, and tells "ended".
func runInHost(ctx context.Context, commands js.Value, name string, p *sandbox.Process) int {
	number := addTree(&tree{FS: p.FS.FS, prepare: func(path string) {
		if strings.HasPrefix(path, "/tmp") {
			_, _ = p.FS.Lookup(path) // which makes /tmp on first use
		}
	}})
	running[number] = p
	status, err := ask(ctx, commands.Get("listener"), object{
		"name": name, "tree": number, "args": stringsTo(p.Args[1:]), "env": stringsTo(p.Env), "cwd": p.Dir, "umask": uint32(p.Umask),
	})
	delete(running, number)
	_ = closeTree(number) // it has nothing to release
	emit(commands.Get("ended"), number)
	if err != nil {
		return p.Fail(err, "")
	}
	return status.Int()
}

// commandRead returns null at the end.
func commandRead(args js.Value) (any, error) {
	p := running[args.Get("tree").Int()]
	if p == nil {
		return nil, nil
	}
	return readPiece(p.Stdin)
}

func commandWrite(args js.Value) (any, error) {
	p := running[args.Get("tree").Int()]
	if p == nil {
		return nil, syscall.EPIPE
	}
	w := p.Stdout
	if args.Get("fd").Int() == 2 {
		w = p.Stderr
	}
	_, err := io.Copy(w, readerOf(args.Get("data")))
	return nil, err
}
