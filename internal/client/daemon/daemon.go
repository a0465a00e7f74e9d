// Package daemon keeps a store open in a process of its own for as long as any command uses it. A
// run that owned the store itself could not end before the others on its mount, and they may be servers.
//
// The command that starts a daemon counts as a user until it closes the daemon's standard input. Any
// other counts while one of its calls to a handler lasts.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/vfsmirror/vfsmirror/internal/heldcall"
	"github.com/vfsmirror/vfsmirror/mirror"
	"github.com/vfsmirror/vfsmirror/mirror/live"
)

// The lines that a daemon writes to its starter.
const (
	// Ready says that someone serves the store now.
	Ready = "ready\n"
	// Unable says that the store cannot be written, or cannot have a socket.
	Unable = "unable\n"
	// staying says that the starter has left, and others have not.
	staying = "staying\n"
)

const (
	unused   = "unused\n"  // what the starter writes if it did nothing with the store
	keepOpen = "keep-open" // the handler that only makes a client a user
)

var (
	// ErrUnable says that the store cannot be served.
	ErrUnable = errors.New("the store cannot be served")
	// ErrUnused says that the starter did nothing with the store, so that a new one may go.
	ErrUnused = errors.New("nothing was run")
)

// Serve serves m until its last user has left or ctx ends. in and out lead to the starter. Serve
// changes opts. The error is nil, [ErrUnused], or [ErrUnable] with nothing written to out.
func Serve(ctx context.Context, m *mirror.Mirror, opts *live.Options, in io.Reader, out io.Writer) error {
	users := &users{count: 1, none: make(chan struct{})}
	opts.Handlers[keepOpen] = holdOpen
	for name, handler := range opts.Handlers {
		opts.Handlers[name] = users.counting(handler)
	}
	server, err := live.Serve(m, opts)
	if err != nil {
		return ErrUnable
	}
	fmt.Fprint(out, Ready)

	result := make(chan error, 1)
	go func() {
		said, _ := io.ReadAll(in) // a failure is a hang-up too
		if string(said) == unused {
			result <- ErrUnused
		}
		othersRemain := users.leave()
		if othersRemain {
			fmt.Fprint(out, staying)
		}
	}()
	select {
	case <-users.none:
	case <-ctx.Done():
	}
	server.Close()
	select {
	case err := <-result:
		return err
	default:
		return nil
	}
}

func holdOpen(ctx context.Context, call *live.Call) (int, error) {
	if err := heldcall.Ready(call.Stdout, ""); err != nil {
		return 0, err
	}
	<-ctx.Done()
	return 0, nil
}

// KeepOpen calls do, and keeps an owner that is a daemon from leaving meanwhile. If that has left
// already, do is not called.
func KeepOpen(ctx context.Context, owner *live.Client, do func(live.Session) error) (called bool, err error) {
	if !slices.Contains(owner.Owner.Handlers, keepOpen) {
		return true, do(owner)
	}
	call := func(ctx context.Context, ready io.Writer) error {
		_, err := owner.Run(ctx, keepOpen, nil, live.Stdio{Stdout: ready})
		return err
	}
	callErr := heldcall.During(ctx, call, func(context.Context, string) error {
		called = true
		err = do(owner)
		return nil
	})
	if !called {
		return false, callErr
	}
	return true, err // do has answered for its own changes
}

// users counts those who need a daemon. Once the count has reached 0 it stays there.
type users struct {
	mu    sync.Mutex
	count int
	none  chan struct{}
}

func (u *users) counting(handler live.Handler) live.Handler {
	return func(ctx context.Context, call *live.Call) (int, error) {
		admitted := u.enter()
		if !admitted {
			return 0, live.ErrDisconnected
		}
		defer u.leave()
		background := call.Go
		call.Go = func(work func(context.Context)) { // a script's jobs are users too
			u.enter()
			background(func(ctx context.Context) {
				defer u.leave()
				work(ctx)
			})
		}
		return handler(ctx, call)
	}
}

func (u *users) enter() (admitted bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.count > 0 {
		u.count++
	}
	return u.count > 0
}

func (u *users) leave() (othersRemain bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.count--
	if u.count == 0 {
		close(u.none)
	}
	return u.count > 0
}
