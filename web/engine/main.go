//go:build js

// Command engine is the WebAssembly half of the npm package. One instance holds one session. The
// build tag "full" adds the shell and the tools for damaged stores. For "noslog", see internal/plumbing/logs.
//
// JavaScript has two ways in. The exports of fs.go and file.go take nanoseconds, but must never
// wait, and the goroutines that they start run only once a method is called. Methods take
// microseconds, and return once every goroutine is idle. Any goroutine may get a turn during
// either, so none calls the user's JavaScript: they emit or ask, and the host delivers later.
// A goroutine keeps the one thread until it waits, so the globals here need no lock.
//
// A panic ends the instance, as it would a process. The host turns that into a thrown error.
package main

import (
	"errors"
	"syscall/js"
	"time"
)

// host is the object that src/engine.ts provides.
var host = js.Global().Get("host")

// A method gets the arguments that JavaScript gave, and returns what js.ValueOf takes.
type method func(args js.Value) (any, error)

var methods = map[string]method{
	"run":  func(js.Value) (any, error) { return nil, nil },
	"fire": fire,
}

func main() {
	host.Set("call", js.FuncOf(func(_ js.Value, in []js.Value) any {
		return outcome(methods[in[0].String()](in[1]))
	}))
	// start is call for a method that waits. Its outcome is emitted to the listener in[2].
	host.Set("start", js.FuncOf(func(_ js.Value, in []js.Value) any {
		go func() { emit(in[2], outcome(methods[in[0].String()](in[1]))) }()
		return nil
	}))
	select {}
}

type object = map[string]any

func outcome(value any, err error) object {
	if failed, ok := errors.AsType[hostError](err); ok {
		return object{"message": err.Error(), "thrown": failed.thrown}
	}
	if err != nil {
		return object{"errno": int(errnoOf(err)), "kind": kindOf(err), "message": err.Error()}
	}
	return object{"value": value}
}

// emit queues a value for one of the host's listeners.
func emit(listener js.Value, value any) { host.Call("emit", listener, value) }

// timers are those of the sink. The host runs them, so that they also start from an export.
var (
	timers    = make(map[int]func())
	lastTimer int
)

//go:wasmimport host after
func hostAfter(timer int32, ms float64)

func after(wait time.Duration, f func()) {
	lastTimer++
	timers[lastTimer] = f
	hostAfter(int32(lastTimer), float64(wait.Milliseconds()))
}

func fire(timer js.Value) (any, error) {
	f := timers[timer.Int()]
	delete(timers, timer.Int())
	f()
	return nil, nil
}
