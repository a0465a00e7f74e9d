package live

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"runtime/debug"
	"sync"
	"time"

	"github.com/vfsmirror/vfsmirror/mirror"
)

const (
	// maxCalls bounds what clients can make the owner hold. One more is refused.
	maxCalls          = 256
	defaultStallLimit = 5 * time.Minute
	// farewell is how long a client has to take the last word of a call that was cut short.
	farewell = time.Second
)

// A Server serves one mirror.
type Server struct {
	session  *local
	socket   string
	listener *net.UnixListener
	slots    chan struct{}
	ctx      context.Context
	cancel   context.CancelCauseFunc
	running  sync.WaitGroup
	close    func() error
}

// Serve lets clients work on m, which must come from [mirror.Open], until Close. Close the server
// before the mirror. Nil options are the defaults.
func Serve(m *mirror.Mirror, opts *Options) (*Server, error) {
	if m.Path() == "" {
		return nil, errors.New("serve: the mirror has no store file to put a socket beside")
	}
	listener, err := listen(m.Path())
	if err != nil {
		return nil, fmt.Errorf("serve: %w", err)
	}
	s := &Server{session: newLocal(m, opts), socket: socketPath(m.Path()), listener: listener, slots: make(chan struct{}, maxCalls)}
	s.session.opts.StallLimit = cmp.Or(s.session.opts.StallLimit, defaultStallLimit)
	s.ctx, s.cancel = context.WithCancelCause(context.Background())
	s.close = sync.OnceValue(s.stop)
	s.running.Go(s.accept)
	return s, nil
}

func (s *Server) background(work func(context.Context)) {
	s.running.Go(func() { work(s.ctx) })
}

// Close removes the socket, cancels the calls under way and waits for them. Closing twice is fine.
func (s *Server) Close() error { return s.close() }

func (s *Server) stop() error {
	err := os.Remove(s.socket) // while it still answers, so that it cannot be another server's
	if errors.Is(err, os.ErrNotExist) {
		err = nil
	}
	s.cancel(ErrDisconnected)
	s.listener.Close()
	s.running.Wait()
	return err
}

func (s *Server) accept() {
	for {
		raw, err := s.listener.AcceptUnix()
		if err != nil { // closed, or out of descriptors for now
			select {
			case <-s.ctx.Done():
				return
			case <-time.After(50 * time.Millisecond):
				continue
			}
		}
		select {
		case s.slots <- struct{}{}:
			s.running.Go(func() {
				defer func() { <-s.slots }()
				s.serve(raw)
			})
		default:
			raw.Close()
		}
	}
}

func (s *Server) serve(raw *net.UnixConn) {
	ctx, cancel := context.WithCancelCause(s.ctx)
	defer cancel(nil)
	defer raw.Close()
	_ = raw.SetReadDeadline(time.Now().Add(greetingLimit))
	context.AfterFunc(ctx, func() {
		_ = raw.CloseRead()
		_ = raw.SetWriteDeadline(time.Now().Add(farewell))
	})
	c, err := greet(raw)
	var first message
	if err != nil || c.decoder.Decode(&first) != nil || first.Request == nil {
		return
	}
	_ = raw.SetReadDeadline(time.Time{})

	call := &served{conn: c, local: s.session, background: s.background, request: *first.Request, ctx: ctx, inbox: make(chan *message)}
	s.running.Go(func() {
		call.listen()
		cancel(nil)
	})
	status, err := call.answerSafely()
	if errors.Is(err, context.Canceled) && s.ctx.Err() != nil {
		err = ErrDisconnected
	}
	_ = raw.SetWriteDeadline(time.Now().Add(defaultStallLimit))
	if ctx.Err() != nil {
		_ = raw.SetWriteDeadline(time.Now().Add(farewell))
	}
	_ = c.send(message{Done: true, Status: status, Failed: toWire(err)}) // nobody else could be told
}

// served is the owner's end of a call.
type served struct {
	*conn
	request
	local      *local
	ctx        context.Context // ends when the client closes its side or the server closes
	inbox      chan *message
	background func(work func(context.Context)) // for [Call.Go]
}

// listen reads on its own goroutine, so that a call notices a vanished client whatever it is doing.
func (c *served) listen() {
	for {
		m := new(message)
		if c.decoder.Decode(m) != nil {
			return
		}
		select {
		case c.inbox <- m:
		case <-c.ctx.Done():
			return
		}
	}
}

func (c *served) receive() (*message, error) {
	select {
	case m := <-c.inbox:
		return m, nil
	case <-c.ctx.Done():
		return nil, c.ctx.Err()
	}
}

// answerSafely keeps a faulty handler from taking the owner down.
func (c *served) answerSafely() (status int, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			slog.Error("live: call panicked", "call", c.Call, "name", c.Name, "panic", cause, "stack", string(debug.Stack()))
			err = fmt.Errorf("%s panicked in the store's owner: %v", c.Name, cause)
		}
	}()
	return c.answer()
}
