package server

import (
	"context"
	"errors"
	"sync"
	"syscall"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/protocol"
	"github.com/vfsmirror/vfsmirror/mirror"
	"github.com/vfsmirror/vfsmirror/mirror/live"
	"github.com/vfsmirror/vfsmirror/mirror/liveshell"
	"github.com/vfsmirror/vfsmirror/sandbox"
	"github.com/vfsmirror/vfsmirror/sandbox/native"
)

// A session is a name that the pool holds. It opens, is used, and closes.
type session struct {
	name   string
	opened chan struct{} // closed once err, or else the next six, are set
	closed chan struct{} // closed once it has left the pool
	err    error

	id      string // which a later session of this name will not have
	mirror  *mirror.Mirror
	service *live.Service
	runner  *native.Runner  // nil unless native programs are allowed
	life    context.Context // ends when it starts to close
	end     context.CancelFunc

	using sync.WaitGroup // counts users

	// These are guarded by pool.mu.
	users    int
	lastUsed time.Time
	closing  bool
	charged  int64 // the memory that its requests and commands hold
}

func (s *session) isOpen() bool {
	select {
	case <-s.opened:
		return s.mirror != nil
	default:
		return false
	}
}

// start serves m.
func (p *pool) start(s *session, m *mirror.Mirror) {
	charge := func(bytes int64) error { return p.charge(s, bytes) }
	shell := sandbox.Options{MaxBuffered: p.opts.Memory / workShare, Charge: charge}
	if p.opts.Native != nil {
		s.runner = native.New(m.FS(), &native.Options{Store: m.Path()})
		fallback := *p.opts.Native
		fallback.TrimPath = true
		shell.Fallback = s.runner.Fallback(&fallback)
	}
	opts := liveshell.Options(&shell)
	opts.StallLimit, opts.Barrier = p.opts.StallLimit, p.stores.barrier(s.name, m)
	opts.Charge, opts.Conceal = charge, func(err error) error { return p.stores.conceal(s.name, err) }
	if s.runner != nil {
		opts.Refresh = s.runner.Refresh
	}
	for name, handler := range opts.Handlers {
		opts.Handlers[name] = p.limited(s, handler)
	}
	s.id, s.mirror, s.service = m.Info().SessionID, m, live.NewService(m, opts)
	s.life, s.end = context.WithCancel(context.Background())
}

// limited bounds a command's time, and keeps the session open for the jobs that it leaves running.
func (p *pool) limited(s *session, handler live.Handler) live.Handler {
	tooLong := protocol.Errorf(syscall.ETIMEDOUT, "the command was killed at the server's limit of %v", p.opts.CommandLimit)
	return func(ctx context.Context, call *live.Call) (int, error) {
		deadline := time.Now().Add(p.opts.CommandLimit)
		ctx, cancel := context.WithDeadlineCause(ctx, deadline, tooLong)
		defer cancel()
		background := call.Go
		call.Go = func(work func(context.Context)) {
			p.retain(s)
			background(func(ctx context.Context) {
				defer p.release(s)
				ctx, cancel := context.WithDeadline(ctx, deadline)
				defer cancel()
				work(ctx)
			})
		}
		return handler(ctx, call)
	}
}

// stop ends all use of an open session, pushes it and closes it.
func (s *session) stop() error {
	s.end()
	s.service.Close()
	s.using.Wait()
	var runnerErr error
	if s.runner != nil {
		runnerErr = s.runner.Close()
	}
	return errors.Join(runnerErr, s.mirror.Close())
}
