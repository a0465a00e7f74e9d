package live

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"runtime/debug"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/protocol"
	"github.com/vfsmirror/vfsmirror/mirror"
)

const (
	// maxCalls bounds what clients can make the owner hold. One more is refused.
	maxCalls          = 256
	defaultStallLimit = 5 * time.Minute
	// farewell is how long a client has to take the last word of a call that was cut short.
	farewell = time.Second
)

// A Service answers the requests for one session. It takes a URL's path as relative to the session's,
// and asks for no token: whoever mounts it decides who may call, and passes that on with [WithAccess].
type Service struct {
	session *local
	slots   chan struct{}
	calls   sync.Map // each *heldCall by its id
	feeds   feeds
	// closesConnections says that they are closed as soon as Close returns, so an answer cannot be left to net/http.
	closesConnections bool

	ctx     context.Context
	cancel  context.CancelCauseFunc
	mu      sync.Mutex // orders the end of ctx and additions to running
	running sync.WaitGroup
}

// NewService returns the service of m. Close it before the mirror. Nil options are the defaults.
func NewService(m *mirror.Mirror, opts *Options) *Service {
	s := &Service{session: newLocal(m, opts), slots: make(chan struct{}, maxCalls)}
	s.session.opts.StallLimit = cmp.Or(s.session.opts.StallLimit, defaultStallLimit)
	s.session.background = s.background
	s.ctx, s.cancel = context.WithCancelCause(context.Background())
	return s
}

func (s *Service) background(work func(context.Context)) {
	leave, err := s.enter(false)
	if err != nil { // the context has ended, so the work only cleans up
		work(s.ctx)
		return
	}
	go func() {
		defer leave()
		work(s.ctx)
	}()
}

// Session is the session that the service serves, for callers in this process. Their calls must have
// returned before Close.
func (s *Service) Session() Session { return s.session }

// Close cancels the calls under way and waits for them. Closing twice is fine.
func (s *Service) Close() {
	s.mu.Lock()
	s.cancel(ErrDisconnected)
	s.mu.Unlock()
	s.running.Wait()
}

// answers has a function for each of protocol.Routes.
var answers = map[string]func(*request) error{
	"GET info": (*request).info, "GET stat": (*request).stat, "GET list": (*request).list,
	"GET files": (*request).read, "PUT files": (*request).put, "POST files": (*request).put,
	"PATCH files": (*request).replace, "DELETE files": (*request).remove,
	"POST edits": (*request).edit, "POST changes": (*request).apply, "POST flush": (*request).flush,
	"GET archive": (*request).exportTar, "PUT archive": (*request).importTar, "PUT imported": (*request).recordImport,
	"GET events": (*request).events, "GET follow": (*request).follow,
	"POST exec": (*request).exec, "POST run": (*request).run,
	"GET calls": (*request).readBlocks, "POST calls": (*request).giveInput, "DELETE calls": (*request).cancelCall,
	"GET snapshots": (*request).snapshots, "POST snapshots": (*request).createSnapshot, "DELETE snapshots": (*request).deleteSnapshot,
	"POST restore": (*request).restore, "GET diff": (*request).diff, "GET patch": (*request).patch,
	"POST verify": (*request).verify, "POST compact": (*request).compact,
}

// ServeHTTP implements [http.Handler].
func (s *Service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set(protocol.VersionHeader, protocol.Version)
	header.Set("Cache-Control", "no-store")
	header.Set("X-Content-Type-Options", "nosniff")
	route, operand, err := findRoute(r.Method, r.URL)
	if theirs := r.Header.Get(protocol.VersionHeader); theirs != "" && theirs != protocol.Version {
		err = protocol.Errorf(ErrVersion, "the owner speaks version %s of the protocol, not %s", protocol.Version, theirs)
	}
	if err != nil {
		protocol.WriteError(w, r, err)
		return
	}
	s.serve(w, r, route, operand, answers[route.Method+" "+route.Name])
}

// ServeWith has handle answer a request of another protocol, such as MCP. Like any other, that is
// confined, counted among the calls under way, and cut off by Close. The session lasts until handle returns.
func (s *Service) ServeWith(w http.ResponseWriter, r *http.Request, handle func(http.ResponseWriter, *http.Request, Session)) {
	route := &protocol.Route{Method: r.Method, Name: strings.TrimPrefix(r.URL.Path, "/")}
	s.serve(w, r, route, "", func(q *request) error {
		q.started = true
		handle(w, r.WithContext(q.ctx), q.session)
		return nil
	})
}

func (s *Service) serve(w http.ResponseWriter, r *http.Request, route *protocol.Route, operand string, answer func(*request) error) {
	q := &request{Request: r, service: s, route: route, operand: operand, w: w, control: http.NewResponseController(w)}
	if err := q.parse(); err != nil {
		protocol.WriteError(w, r, err)
		return
	}
	leave, err := s.enter(q.route.Name != "calls") // or else a full service could not be emptied
	if err != nil {
		protocol.WriteError(w, r, err)
		return
	}
	defer leave()

	ctx, cancel := context.WithCancelCause(r.Context())
	defer cancel(nil)
	q.ctx = ctx
	interrupted := make(chan struct{})
	stop := context.AfterFunc(s.ctx, func() {
		defer close(interrupted)
		cancel(ErrDisconnected)
		_ = q.control.SetReadDeadline(time.Now())
		_ = q.control.SetWriteDeadline(time.Now().Add(farewell))
	})
	defer func() {
		if !stop() {
			<-interrupted // the controller is of no use after the handler
		}
	}()
	q.finish(q.safely(answer))
}

func (s *Service) enter(takeSlot bool) (leave func(), _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.ctx.Err() != nil:
		return nil, fmt.Errorf("%w: its owner is closing", ErrNotServing)
	case !takeSlot:
		s.running.Add(1)
		return s.running.Done, nil
	case len(s.slots) == cap(s.slots):
		return nil, fmt.Errorf("%w: its owner has too many clients", ErrNotServing)
	}
	s.slots <- struct{}{}
	s.running.Add(1)
	return func() {
		<-s.slots
		s.running.Done()
	}, nil
}

// findRoute splits a path itself, since a mux would clean the operand, and "link/.." is not ".".
func findRoute(method string, u *url.URL) (route *protocol.Route, operand string, _ error) {
	name, operand, _ := strings.Cut(strings.TrimPrefix(u.Path, "/"), "/")
	if method == http.MethodHead && name == "files" {
		method = http.MethodGet
	}
	for i := range protocol.Routes {
		route := &protocol.Routes[i]
		if route.Method != method || route.Name != name || route.Operand == "" && operand != "" {
			continue
		}
		if route.Operand == "path" && operand == "" {
			operand = "/"
		}
		return route, operand, nil
	}
	return nil, "", protocol.Errorf(syscall.ENOSYS, "a session has no route %s %s", method, u.Path)
}

// safely keeps a faulty handler from taking the owner down.
func (q *request) safely(answer func(*request) error) (err error) {
	defer q.recoverInto(&err)
	return answer(q)
}

func (q *request) recoverInto(err *error) {
	if cause := recover(); cause != nil {
		slog.Error("live: call panicked", "route", q.route.Name, "operand", q.operand, "panic", cause, "stack", string(debug.Stack()))
		*err = fmt.Errorf("%s panicked in the store's owner: %v", cmp.Or(q.operand, q.route.Name), cause)
	}
}

// explain returns an error, which may be nil, as it is sent. It tells if a call ended because the service did.
func (q *request) explain(err error) error {
	cutShort := errors.Is(err, context.Canceled) || errors.Is(err, syscall.ETIMEDOUT)
	if cutShort && q.service.ctx.Err() != nil {
		return ErrDisconnected
	}
	return q.session.conceal(err)
}
