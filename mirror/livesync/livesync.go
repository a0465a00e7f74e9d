// Package livesync lets the clients of a live session sync it with a directory of the host.
//
//	server, err := live.Serve(m, livesync.Offer(nil))
//
// The sync runs in the owner's process, and only for a client that could open the directory itself.
package livesync

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/host/hostdir"
	"github.com/vfsmirror/vfsmirror/mirror/dirsync"
	"github.com/vfsmirror/vfsmirror/mirror/live"
)

// Handler is the name that [live.Info] lists if the owner offers syncing.
const Handler = "sync"

// ErrIncomplete stands for a *dirsync.IncompleteError in the owner's process.
var ErrIncomplete = errors.New("some entries were not synced")

// Offer returns a copy of opts, which may be nil, that also allows [Sync] and [Watch].
func Offer(opts *live.Options) *live.Options {
	var offered live.Options
	if opts != nil {
		offered = *opts
	}
	handlers := map[string]live.Handler{Handler: serve}
	maps.Copy(handlers, offered.Handlers)
	offered.Handlers = handlers
	return &offered
}

// Sync is dirsync.Open and one call of Sync, by the session's owner. Nil options are the defaults.
// The error is live.ErrNoHandler if the owner does not offer it; see also [live.Call.CheckHostAccess].
func Sync(ctx context.Context, s live.Session, dir string, opts *dirsync.Options) error {
	return call(ctx, s, request{Dir: dir}, opts)
}

// Watch is [Sync] for the Watch of a dirsync.Syncer.
func Watch(ctx context.Context, s live.Session, dir string, opts *dirsync.Options) error {
	return call(ctx, s, request{Dir: dir, Watch: true}, opts)
}

// The handler reads a request from its standard input, and writes reports to its standard output.
type (
	request struct {
		Dir     string
		Watch   bool
		Options dirsync.Options // whose functions gob leaves out
	}
	report struct {
		Event          *dirsync.Event // without its Err; nil for progress
		Err            string
		Entries, Bytes int64
	}
)

const (
	statusIncomplete = 1
	progressEvery    = 50 * time.Millisecond
)

func call(ctx context.Context, s live.Session, r request, opts *dirsync.Options) (err error) {
	if opts != nil {
		r.Options = *opts
	}
	r.Dir, err = filepath.Abs(r.Dir)
	if err != nil {
		return err
	}
	var stdin bytes.Buffer
	if err := gob.NewEncoder(&stdin).Encode(r); err != nil {
		return err
	}
	reports, stdout := io.Pipe()
	var passing sync.WaitGroup
	passing.Go(func() { reports.CloseWithError(passOn(reports, &r.Options)) })
	status, err := s.Run(ctx, Handler, nil, live.Stdio{Stdin: &stdin, Stdout: stdout})
	stdout.Close()
	passing.Wait()
	if status == statusIncomplete {
		return incomplete{err}
	}
	return err
}

type incomplete struct{ error }

func (e incomplete) Unwrap() []error { return []error{ErrIncomplete, e.error} }

// passOn gives each report to the functions of opts.
func passOn(reports io.Reader, opts *dirsync.Options) error {
	decoder := gob.NewDecoder(reports)
	for {
		var r report
		if err := decoder.Decode(&r); err != nil {
			return err
		}
		switch {
		case r.Event != nil && opts.Report != nil:
			if r.Err != "" {
				r.Event.Err = errors.New(r.Err)
			}
			opts.Report(*r.Event)
		case r.Event == nil && opts.Progress != nil:
			opts.Progress(r.Entries, r.Bytes)
		}
	}
}

func serve(ctx context.Context, call *live.Call) (int, error) {
	if err := call.CheckHostAccess(); err != nil {
		return 0, err
	}
	var r request
	if err := gob.NewDecoder(call.Stdin).Decode(&r); err != nil {
		return 0, err
	}
	if call.ReadOnly && !r.Options.DryRun {
		return 0, fmt.Errorf("the session is served read-only: %w", syscall.EROFS)
	}
	if !filepath.IsAbs(r.Dir) {
		return 0, syscall.EINVAL
	}
	if hostdir.OnSession(r.Dir) {
		return 0, fmt.Errorf("%s is in a mounted session, so a sync could copy the session into itself; sync with a directory elsewhere", r.Dir)
	}
	out := &reporter{encoder: gob.NewEncoder(call.Stdout)}
	r.Options.Report, r.Options.Progress = out.event, out.progress
	syncer, err := dirsync.Open(ctx, call.Mirror, r.Dir, &r.Options)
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

// A reporter writes reports. It ignores a failure, since the call's context ends with its client.
type reporter struct {
	mu           sync.Mutex
	encoder      *gob.Encoder
	lastProgress time.Time
}

func (r *reporter) event(e dirsync.Event) {
	sent := report{Event: &e}
	if e.Err != nil {
		sent.Err, e.Err = e.Err.Error(), nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	_ = r.encoder.Encode(sent)
}

func (r *reporter) progress(entries, bytes int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.lastProgress) >= progressEvery {
		r.lastProgress = time.Now()
		_ = r.encoder.Encode(report{Entries: entries, Bytes: bytes})
	}
}
