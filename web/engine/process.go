//go:build js && full

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"sync"
	"syscall"
	"syscall/js"
	"time"

	"github.com/vfsmirror/vfsmirror/sandbox"
	"github.com/vfsmirror/vfsmirror/sandbox/commands"
	"github.com/vfsmirror/vfsmirror/sandbox/shell"
)

type process struct {
	*sandbox.Cmd
	kill    context.CancelFunc
	stdin   io.WriteCloser
	outputs [3]io.ReadCloser // by descriptor
}

var (
	processes = make(map[int]*process)
	lastPID   = 1
	box       = sync.OnceValue(func() *sandbox.Sandbox {
		return shell.New(current.fsys, &sandbox.Options{Commands: hostCommands(current.commands), Yield: yield})
	})
)

func init() {
	methods["spawn"] = spawn
	methods["spawnSync"] = spawnSync
	methods["resume"] = resume
	for name, do := range map[string]func(*process, js.Value) (any, error){
		"wait": (*process).wait, "readOutput": (*process).readOutput, "writeInput": (*process).writeInput, "closePipe": (*process).closePipe,
		"kill": func(p *process, _ js.Value) (any, error) { p.kill(); return nil, nil },
		"forget": func(_ *process, args js.Value) (any, error) {
			delete(processes, args.Get("pid").Int())
			return nil, nil
		},
	} {
		methods[name] = func(args js.Value) (any, error) {
			if p := processes[args.Get("pid").Int()]; p != nil {
				return do(p, args)
			}
			return nil, nil // it has ended
		}
	}
}

func command(ctx context.Context, s *sandbox.Sandbox, args js.Value) *sandbox.Cmd {
	cmd := s.Command(ctx, stringsFrom(args.Get("argv"))...)
	cmd.Dir = args.Get("cwd").String()
	cmd.Env = stringsFrom(args.Get("env"))
	return cmd
}

func spawn(args js.Value) (any, error) {
	ctx, kill := context.WithCancel(current.ctx)
	p := &process{Cmd: command(ctx, box(), args), kill: kill}
	piped := args.Get("piped")
	if piped.Index(0).Bool() {
		p.stdin = p.StdinPipe()
	}
	if piped.Index(1).Bool() {
		p.outputs[1] = p.StdoutPipe()
	}
	if piped.Index(2).Bool() {
		p.outputs[2] = p.StderrPipe()
	}
	if err := p.Start(); err != nil {
		kill()
		return nil, err
	}
	lastPID++
	processes[lastPID] = p
	return lastPID, nil
}

// wait returns the exit status, and whether kill or a limit ended the process.
func (p *process) wait(js.Value) (any, error) {
	go func() { // what it left in the background goes on
		defer p.kill()
		_ = p.WaitJobs()
	}()
	err := p.Wait()
	result := object{"status": p.ExitCode(), "killed": errors.Is(err, context.Canceled)}
	if errors.Is(err, sandbox.ErrLimit) {
		result["limit"] = err.Error()
	}
	return result, nil
}

func (p *process) readOutput(args js.Value) (any, error) {
	return readPiece(p.outputs[args.Get("fd").Int()])
}

// readPiece returns null at the end.
func readPiece(r io.Reader) (any, error) {
	buf := make([]byte, 64<<10)
	n, err := io.ReadAtLeast(r, buf, 1)
	if n > 0 {
		return bytesTo(buf[:n]), nil
	}
	if errors.Is(err, io.EOF) {
		return nil, nil
	}
	return nil, err
}

func (p *process) writeInput(args js.Value) (any, error) {
	_, err := p.stdin.Write(bytesFrom(args.Get("data")))
	return nil, err
}

func (p *process) closePipe(args js.Value) (any, error) {
	if fd := args.Get("fd").Int(); fd > 0 {
		return nil, p.outputs[fd].Close()
	}
	return nil, p.stdin.Close()
}

// spawnSync runs the launcher for as long as it runs nothing else, which might have to wait.
func spawnSync(args js.Value) (any, error) {
	var refusal error
	table := commands.Table()
	maps.Copy(table, shell.Table())
	maps.Copy(table, hostCommands(current.commands))
	for name := range table {
		table[name] = func(context.Context, *sandbox.Process) int {
			refusal = fmt.Errorf("spawnSync runs only the launcher's probe and failures; use spawn: %w", syscall.EOPNOTSUPP)
			return 1
		}
	}
	var stdout, stderr bytes.Buffer
	cmd := command(current.ctx, sandbox.New(current.fsys, &sandbox.Options{Commands: table}), args)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	if _, exited := errors.AsType[*sandbox.ExitError](err); err != nil && !exited {
		return nil, err
	}
	return object{"status": cmd.ExitCode(), "stdout": bytesTo(stdout.Bytes()), "stderr": bytesTo(stderr.Bytes())}, refusal
}

// WebAssembly has no preemption, and control returns to JavaScript only once every goroutine is
// idle. So after each time slice all processes park, until the host's next task.
const (
	timeSlice      = 4 * time.Millisecond
	yieldsPerClock = 8
)

var (
	sliceStart time.Time
	yields     int
	nextSlice  chan struct{} // nil unless processes are parked
)

func yield() {
	if nextSlice == nil {
		yields++
		if yields%yieldsPerClock != 0 || time.Since(sliceStart) < timeSlice {
			return
		}
		nextSlice = make(chan struct{})
		host.Call("yield")
	}
	<-nextSlice
}

func resume(js.Value) (any, error) {
	close(nextSlice)
	nextSlice, sliceStart = nil, time.Now()
	return nil, nil
}
