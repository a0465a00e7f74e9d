package client

import (
	"context"
	"errors"
	"os"
	"runtime"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/host/homedir"
	"github.com/vfsmirror/vfsmirror/mirror"
	"github.com/vfsmirror/vfsmirror/mirror/live"
)

// serveAfter is how long a write runs before it lets others read.
const serveAfter = 300 * time.Millisecond

// ServeForReading lets others read a store that is being written, from serveAfter on and until stop
// is called. They may not write: if the command fails, a new store is removed.
func ServeForReading(m *mirror.Mirror, opts *live.Options) (stop func()) {
	if m.ReadOnly() {
		return func() {}
	}
	readOnly := *opts
	readOnly.ReadOnly = true
	started := make(chan *live.Server, 1)
	timer := time.AfterFunc(serveAfter, func() {
		server, _ := live.Serve(m, &readOnly) // a courtesy: without it, others hear that the store is in use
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

// Close closes m after a command that ended with err. A failed last flush outranks err. With
// discard, a store that the command has just made is removed.
func Close(m *mirror.Mirror, err error, discard bool) error {
	if !discard || !m.Created() {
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
