// Mirrorctl inspects, edits and maintains vfsmirror stores, closed or in use. See docs/cli.md.
//
// Each file registers its own commands. One reaches a store through [app.read], [app.session] or
// [app.share], prints with a [printer], and returns an error that [app.exitCode] maps.
package main

import (
	"context"
	"io"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/vfsmirror/vfsmirror/internal/client/follow"
	"github.com/vfsmirror/vfsmirror/internal/client/spool"
	"github.com/vfsmirror/vfsmirror/sandbox/native"
)

// signalEcho is how long after the first signal another is taken for a copy of it. GNU timeout sends
// each to both its child and its group, and wrappers such as npm pass on a Ctrl-C that we got too.
const signalEcho = 500 * time.Millisecond

// An app is one run of mirrorctl.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	// results is stdout for what is not spooled. After a signal, it gives up on a reader that has stalled.
	results io.Writer
	// signals ends the command's context. A command that handles some itself can Stop it.
	signals chan os.Signal

	json                    bool
	snapshot                string                  // to take before running something
	at                      string                  // the snapshot that a reading command looks at
	fallback                *native.FallbackOptions // of a shell that may run native programs
	leavesJobs              bool                    // a script's jobs go on after it, until the command ends
	wait                    time.Duration
	maxBytes, maxEntries    int64
	keyFile, passphraseFile string
}

// The groups under which help lists commands. Any other title makes a new group.
const (
	groupTransfer = "Import and export"
	groupInspect  = "Inspect"
	groupEdit     = "Edit"
	groupFollow   = "Follow"
	groupRepo     = "Templates and other machines"
	groupMaintain = "Maintain"
)

// commands holds the makers of commands by the title of their group.
var commands = make(map[string][]func(*app) *cobra.Command)

// register adds commands. Call it from init.
func register(group string, makers ...func(*app) *cobra.Command) {
	commands[group] = append(commands[group], makers...)
}

func main() {
	delayFirstCollection()
	a := &app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr, signals: make(chan os.Signal, 2)}
	if follow.IsProbe() {
		if err := follow.AnswerProbe(a.options(reading), a.warnf); err != nil {
			os.Exit(exitFailed) // nobody is listening
		}
		os.Exit(exitDone)
	}
	signal.Notify(a.signals, endingSignals()...)
	// A closed pipe must fail the write, not kill a process that has yet to flush.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		awaitSecondSignal(a.signals, cancel)
		// stderr may be what blocks.
		time.AfterFunc(100*time.Millisecond, func() { os.Exit(exitInterrupted) })
		a.warnf("gave up; changes that were not yet durable are lost")
		os.Exit(exitInterrupted)
	}()
	os.Exit(a.run(ctx, os.Args[1:]))
}

// delayFirstCollection lets the heap reach 64 MiB, instead of 4, before it is first collected. Most
// commands load a tree, keep all of it and exit, and collecting meanwhile took a fifth of their time.
func delayFirstCollection() {
	usual := debug.SetGCPercent(1600)
	runtime.AddCleanup(new([64]byte), func(percent int) { debug.SetGCPercent(percent) }, usual)
}

// awaitSecondSignal calls stop at the first signal, and returns at the next one that is no echo.
func awaitSecondSignal(signals <-chan os.Signal, stop func()) {
	<-signals
	first := time.Now()
	stop()
	for {
		<-signals
		if time.Since(first) >= signalEcho {
			return
		}
	}
}

// endingSignals are those that stop a command.
func endingSignals() []os.Signal {
	if signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		return []os.Signal{os.Interrupt, syscall.SIGTERM}
	}
	return []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP}
}

func (a *app) run(ctx context.Context, args []string) int {
	a.results = spool.Impatient(ctx, a.stdout)
	root := a.rootCommand()
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	return a.exitCode(cmd, err)
}
