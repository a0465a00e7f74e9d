package livenative

import (
	"context"
	"net/url"
	"strconv"
	"syscall"

	"github.com/vfsmirror/vfsmirror/mirror/live"
	"github.com/vfsmirror/vfsmirror/mirror/liveshell"
	"github.com/vfsmirror/vfsmirror/sandbox/native"
)

const (
	plainShell   = "shell"        // of package liveshell
	shellHandler = "native-shell" // takes native.FallbackOptions as a URL's query, and then what plainShell takes
)

// Shell returns s as a session on which the shell of package liveshell runs the commands that it
// lacks as native programs. These start in the owner's process, so paths in opts should be absolute,
// and the owner refuses a client that fails [live.Call.CheckHostAccess].
func Shell(s live.Session, opts native.FallbackOptions) live.Session { return nativeShell{s, opts} }

type nativeShell struct {
	live.Session
	opts native.FallbackOptions
}

func (s nativeShell) Run(ctx context.Context, name string, args []string, stdio live.Stdio) (int, error) {
	if name != plainShell {
		return s.Session.Run(ctx, name, args, stdio)
	}
	opts := url.Values{"env": s.opts.Env, "ro": s.opts.Host.ReadOnly, "rw": s.opts.Host.ReadWrite}
	opts.Set("network", strconv.FormatBool(s.opts.Host.Network))
	return s.Session.Run(ctx, shellHandler, append([]string{opts.Encode()}, args...), stdio)
}

func (o *owner) runShell(ctx context.Context, call *live.Call) (status int, err error) {
	if len(call.Args) == 0 {
		return 0, syscall.EINVAL
	}
	sent, err := url.ParseQuery(call.Args[0])
	if err != nil {
		return 0, syscall.EINVAL
	}
	opts := native.FallbackOptions{Env: sent["env"], Host: native.Host{ReadOnly: sent["ro"], ReadWrite: sent["rw"], Network: sent.Get("network") == "true"}}
	call.Args = call.Args[1:]
	if err := call.CheckHostAccess(); err != nil {
		return 0, err
	}
	err = o.withRunner(call, func(runner *native.Runner) (err error) {
		shell := o.shell
		shell.Fallback = runner.Fallback(&opts)
		status, err = liveshell.Options(&shell).Handlers[plainShell](ctx, call)
		return err
	})
	return status, err
}
