// Package livesync lets the clients of a live session sync it with a directory of the host.
//
//	server, err := live.Serve(m, livesync.Offer(nil))
//
// The sync runs in the owner's process, and only for a client that could open the directory itself.
package livesync

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"syscall"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/client/relay"
	"github.com/vfsmirror/vfsmirror/internal/host/hostdir"
	"github.com/vfsmirror/vfsmirror/internal/protocol"
	"github.com/vfsmirror/vfsmirror/mirror/dirsync"
	"github.com/vfsmirror/vfsmirror/mirror/live"
)

// Handler is the name that [live.Info] lists if the owner offers syncing.
const Handler = "sync"

// ErrIncomplete stands for a *dirsync.IncompleteError in the owner's process.
var ErrIncomplete = errors.New("some entries were not synced")

// Offer returns a copy of opts, which may be nil, that also allows [Sync] and [Watch].
func Offer(opts *live.Options) *live.Options {
	return opts.WithHandler(Handler, serve)
}

// Sync is dirsync.Open and one call of Sync, by the session's owner. Nil options are the defaults.
// The error is live.ErrNoHandler if the owner does not offer it; see also [live.Call.CheckHostAccess].
func Sync(ctx context.Context, s live.Session, dir string, opts *dirsync.Options) error {
	return call(ctx, s, dir, false, opts)
}

// Watch is [Sync] for the Watch of a dirsync.Syncer.
func Watch(ctx context.Context, s live.Session, dir string, opts *dirsync.Options) error {
	return call(ctx, s, dir, true, opts)
}

// A request and its reports have names as bytes, since JSON keeps only UTF-8.
type (
	request struct {
		Dir, Path, TempDir                                      []byte
		Exclude                                                 [][]byte
		Watch, Gitignore, IncludeGit, ExactModes, DryRun, Reset bool
		TrashBytes                                              int64
		Poll, LockWait                                          time.Duration
	}
	report struct {
		Kind              dirsync.Kind // empty for progress
		Side              dirsync.Side
		Path, From, Aside []byte
		Err               *protocol.Error
		Entries, Bytes    int64
	}
)

const statusIncomplete = 1

func newRequest(dir string, watch bool, o *dirsync.Options) request {
	r := request{
		Dir: []byte(dir), Path: []byte(o.Path), TempDir: []byte(o.TempDir), Watch: watch, Gitignore: o.Gitignore, IncludeGit: o.IncludeGit,
		ExactModes: o.ExactModes, DryRun: o.DryRun, Reset: o.Reset, TrashBytes: o.TrashBytes, Poll: o.Poll, LockWait: o.LockWait,
	}
	for _, pattern := range o.Exclude {
		r.Exclude = append(r.Exclude, []byte(pattern))
	}
	return r
}

func (r *request) options() *dirsync.Options {
	return &dirsync.Options{Path: string(r.Path), DryRun: r.DryRun, Reset: r.Reset, LockWait: r.LockWait, Policy: dirsync.Policy{
		Exclude: protocol.TextAll(nil, r.Exclude), TempDir: string(r.TempDir), Gitignore: r.Gitignore, IncludeGit: r.IncludeGit,
		ExactModes: r.ExactModes, TrashBytes: r.TrashBytes, Poll: r.Poll,
	}}
}

func call(ctx context.Context, s live.Session, dir string, watch bool, opts *dirsync.Options) error {
	opts = cmp.Or(opts, &dirsync.Options{})
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	status, err := relay.Call(ctx, s, Handler, newRequest(dir, watch, opts), func(r report) { r.passOn(opts) })
	if status == statusIncomplete {
		return incomplete{err}
	}
	return err
}

type incomplete struct{ error }

func (e incomplete) Unwrap() []error { return []error{ErrIncomplete, e.error} }

// passOn gives a report to the functions of opts.
func (r *report) passOn(opts *dirsync.Options) {
	switch {
	case r.Kind != "" && opts.Report != nil:
		e := dirsync.Event{Kind: r.Kind, Side: r.Side, Path: string(r.Path), From: string(r.From), Aside: string(r.Aside)}
		if r.Err != nil {
			e.Err = r.Err
		}
		opts.Report(e)
	case r.Kind == "" && opts.Progress != nil:
		opts.Progress(r.Entries, r.Bytes)
	}
}

func serve(ctx context.Context, call *live.Call) (int, error) {
	var r request
	out, err := relay.Accept(call, &r)
	if err != nil {
		return 0, err
	}
	dir, opts := string(r.Dir), r.options()
	if call.ReadOnly && !r.DryRun {
		return 0, fmt.Errorf("the session is served read-only: %w", syscall.EROFS)
	}
	if !filepath.IsAbs(dir) {
		return 0, syscall.EINVAL
	}
	if hostdir.OnSession(dir) {
		return 0, fmt.Errorf("%s is in a mounted session, so a sync could copy the session into itself; sync with a directory elsewhere", dir)
	}
	opts.Report = func(e dirsync.Event) {
		out.Send(report{Kind: e.Kind, Side: e.Side, Path: []byte(e.Path), From: []byte(e.From), Aside: []byte(e.Aside), Err: protocol.NewError(e.Err)})
	}
	opts.Progress = func(entries, bytes int64) { out.Progress(report{Entries: entries, Bytes: bytes}) }
	syncer, err := dirsync.Open(ctx, call.Mirror, dir, opts)
	if err != nil {
		return 0, err
	}
	defer syncer.Close()
	if r.Watch {
		return 0, syncer.Watch(ctx)
	}
	err = syncer.Sync(ctx)
	if errors.As(err, new(*dirsync.IncompleteError)) {
		return statusIncomplete, err
	}
	return 0, err
}
