// Package livenative lets the clients of a live session run native programs on it, and mount it.
// It is apart from package live so that a program that serves without it does not link FUSE.
//
//	runner := native.New(m.FS(), &native.Options{Store: m.Path()})
//	defer runner.Close()
//	server, err := live.Serve(m, livenative.Options(runner, nil))
//
// For a run, the owner only says where its mount is. The client starts the program itself, so that
// the program has the client's terminal and can be given no more of the host than the client has.
package livenative

import (
	"context"
	"errors"
	"io"
	"strings"
	"sync"

	"github.com/vfsmirror/vfsmirror/internal/heldcall"
	"github.com/vfsmirror/vfsmirror/mirror/live"
	"github.com/vfsmirror/vfsmirror/mirror/liveshell"
	"github.com/vfsmirror/vfsmirror/sandbox"
	"github.com/vfsmirror/vfsmirror/sandbox/native"
)

// Handler is the name that [live.Info] lists if the owner has these options.
const Handler = "native"

// Options returns options for live.Serve that allow [With], [Mount] and [Shell], and all that
// liveshell.Options(shell) does. runner must be of the mirror that is served.
func Options(runner *native.Runner, shell *sandbox.Options) *live.Options {
	o := &owner{runner: runner}
	if shell != nil {
		o.shell = *shell
	}
	if o.shell.Jobs == nil {
		o.shell.Jobs = new(sandbox.Jobs)
	}
	opts := liveshell.Options(&o.shell)
	opts.Handlers[Handler] = o.shareMount
	opts.Handlers[mountHandler] = o.mount
	opts.Handlers[shellHandler] = o.runShell
	opts.Refresh = o.refresh
	return opts
}

type owner struct {
	runner *native.Runner
	shell  sandbox.Options
	mounts sync.Map // with each native.Mount of a client's as a key
}

func (o *owner) refresh(ctx context.Context) error {
	for mount := range o.mounts.Range {
		if err := mount.(native.Mount).Refresh(ctx); err != nil {
			return err
		}
	}
	return o.runner.Refresh(ctx)
}

// withRunner gives a session that is served read-only a mount of its own, which has its guard.
func (o *owner) withRunner(call *live.Call, use func(*native.Runner) error) error {
	if !call.ReadOnly || call.Mirror.ReadOnly() {
		return use(o.runner)
	}
	guarded := native.New(call.FS, &native.Options{Store: call.Mirror.Path()})
	err := use(guarded)
	return errors.Join(err, guarded.Close())
}

// shareMount names the mount and the store, and lasts while the client uses them.
func (o *owner) shareMount(ctx context.Context, call *live.Call) (int, error) {
	return 0, o.withRunner(call, func(runner *native.Runner) error {
		dir, err := runner.Dir(ctx)
		if err != nil {
			return err
		}
		if err := heldcall.Ready(call.Stdout, dir+separator+call.Mirror.Path()); err != nil {
			return err
		}
		<-ctx.Done()
		return nil
	})
}

// separator is in no clean path.
const separator = "//\n"

// With calls use with a runner on the owner's mount, whose programs see every change that was made
// before the call. When use returns, they are killed, and With returns once what they changed is
// durable. If the owner goes first, so do they, and the context ends with live.ErrDisconnected.
// The error is live.ErrNoHandler if the owner does not allow native programs.
func With(ctx context.Context, s live.Session, use func(context.Context, *native.Runner) error) error {
	return heldcall.During(ctx, calling(s, Handler), func(ctx context.Context, answer string) error {
		dir, store, _ := strings.Cut(answer, separator)
		runner := native.New(nil, &native.Options{Store: store, Mount: ownersMount(dir)})
		defer context.AfterFunc(ctx, func() { _ = runner.Close() })()
		err := use(ctx, runner)
		return errors.Join(err, runner.Close())
	})
}

func calling(s live.Session, handler string, args ...string) func(context.Context, io.Writer) error {
	return func(ctx context.Context, ready io.Writer) error {
		_, err := s.Run(ctx, handler, args, live.Stdio{Stdout: ready})
		return err
	}
}

type ownersMount string

func (m ownersMount) Dir() string                 { return string(m) }
func (ownersMount) Refresh(context.Context) error { return nil } // the owner has just done so
