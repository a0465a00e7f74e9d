package main

import (
	"context"
	"errors"
	"os"
	"runtime"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/host/homedir"
	"github.com/vfsmirror/vfsmirror/mirror"
	"github.com/vfsmirror/vfsmirror/mirror/live"
	"github.com/vfsmirror/vfsmirror/mirror/livenative"
	"github.com/vfsmirror/vfsmirror/mirror/liveshell"
	"github.com/vfsmirror/vfsmirror/mirror/livesync"
	"github.com/vfsmirror/vfsmirror/sandbox/native"
)

// offer returns all that mirrorctl offers as an owner. Native programs run on mount, or if that is
// nil on a private one.
func offer(m *mirror.Mirror, mount native.Mount) (*live.Options, *native.Runner) {
	runner := native.New(m.FS(), &native.Options{Store: m.Path(), Mount: mount})
	return livesync.Offer(livenative.Options(runner, nil)), runner
}

// serve serves m while do runs on it, and then closes it.
func (a *app) serve(m *mirror.Mirror, mount native.Mount, do func(live.Session) error) error {
	opts, runner := offer(m, mount)
	server, err := live.Serve(m, opts)
	if err != nil {
		a.warnf("other commands cannot reach the store meanwhile: %v", err)
	}
	err = do(live.Local(m, opts))
	if server != nil {
		server.Close()
	}
	return a.closeServed(m, runner, err)
}

func (a *app) closeServed(m *mirror.Mirror, runner *native.Runner, err error) error {
	if err := runner.Close(); err != nil {
		a.warnf("%v", err)
	}
	return closeKeepingWork(m, err)
}

// closeKeepingWork is closeAfter, but never removes a store that has something in it.
func closeKeepingWork(m *mirror.Mirror, err error) error {
	if m.FS().Usage().Entries == 0 {
		return closeAfter(m, err)
	}
	if err := m.Close(); err != nil {
		return err
	}
	return err
}

// closeAfter closes m after a command that ended with err. A failed last flush outranks err. If the
// command failed on a store that it had just made, the store is removed.
func closeAfter(m *mirror.Mirror, err error) error {
	if err == nil || !m.Created() || errors.As(err, new(exitStatus)) {
		if err := m.Close(); err != nil {
			return err
		}
		return err
	}
	if runtime.GOOS == "windows" { // which keeps an open file
		_ = m.Close()
		return errors.Join(err, mirror.Remove(context.Background(), m.Path(), nil))
	}
	// Under the lock: once that is gone, the store may hold the work of a command that was waiting.
	removeErr := errors.Join(os.Remove(m.Path()), homedir.Remove(m.Path()+homedir.Suffix))
	_ = m.Close() // it has nothing left to lose
	return errors.Join(err, removeErr)
}

// serveForReading lets others read a store that is being written, from serveAfter on and until stop
// is called. They may not write: if the command fails, a new store is removed.
func serveForReading(m *mirror.Mirror) (stop func()) {
	if m.ReadOnly() {
		return func() {}
	}
	opts := liveshell.Options(nil)
	opts.ReadOnly = true
	started := make(chan *live.Server, 1)
	timer := time.AfterFunc(serveAfter, func() {
		server, _ := live.Serve(m, opts) // a courtesy: without it, others hear that the store is in use
		started <- server
	})
	return func() {
		if timer.Stop() {
			return
		}
		if server := <-started; server != nil {
			server.Close()
		}
	}
}
