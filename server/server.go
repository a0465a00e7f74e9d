// Package server hosts the sessions of a repository behind HTTP. See docs/hosting.md.
//
//	s, err := server.New(r, &server.Options{Dir: dir, Token: token})
//	defer s.Close()
//	err = http.ListenAndServe("127.0.0.1:7420", s)
//
// A request passes the guard (guard.go) and shows its token (token.go). One for the server itself goes
// to huma (api.go). One for a session has the pool open that (pool.go), and goes to its live.Service.
// Servers share nothing but the repository, whose leases say who holds a session.
package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/protocol"
	"github.com/vfsmirror/vfsmirror/mirror/live"
	"github.com/vfsmirror/vfsmirror/repo"
	"github.com/vfsmirror/vfsmirror/sandbox/native"
	"github.com/vfsmirror/vfsmirror/server/mcp"
)

// Options configure a server. Dir and Token are required; the zero value of any other is its default.
type Options struct {
	// Dir holds the sessions' stores. Each server needs its own.
	Dir string
	// Token is the operator's, of at least 32 characters; see [LoadToken]. The servers of one repository share it.
	Token string

	// URL is where clients reach this very server, such as https://a.example.com. Others redirect to it.
	URL string
	// Hosts are the names that a request's Host may have, besides that of URL and those of the loopback interface.
	Hosts []string
	// Origins are those of the pages that may call, such as https://app.example.com.
	Origins []string
	// BehindProxy says that a proxy provides TLS. Without it, plain HTTP is refused on any address but loopback.
	BehindProxy bool

	// Memory is the budget of all sessions together. Default 1 GiB.
	Memory int64
	// MaxOpen bounds the sessions that are open, and with them the descriptors. Default 512.
	MaxOpen int
	// Idle is how long an unused session stays open. Default 5 minutes.
	Idle time.Duration
	// Quota bounds the disk of each session, its snapshots included and its template not. Default 4 GiB.
	Quota int64
	// MaxBytes and MaxEntries cap each tree, its template included. Default 16 GiB and a million.
	MaxBytes, MaxEntries int64
	// CommandLimit is how long a command may run, with its background jobs. Default 10 minutes.
	CommandLimit time.Duration
	// StallLimit is how long a client may pause in sending or taking a body. Default 1 minute.
	StallLimit time.Duration
	// Lease is how long the sessions of a dead server wait before another takes them. Default 30 s.
	Lease time.Duration

	// Native, if not nil, has the shell run the commands that it lacks as native programs.
	Native *native.FallbackOptions
	// Logger is told of failures and, at the debug level, of each request. Default slog.Default().
	Logger *slog.Logger
}

func (o Options) withDefaults() (_ Options, err error) {
	switch {
	case o.Dir == "":
		return o, errors.New("a server needs a directory for its stores")
	case len(o.Token) < minTokenLength:
		return o, fmt.Errorf("the operator's token must have at least %d characters", minTokenLength)
	case min(o.Memory, int64(o.MaxOpen), o.Quota, o.MaxBytes, o.MaxEntries) < 0 || min(o.Idle, o.CommandLimit, o.StallLimit, o.Lease) < 0:
		return o, errors.New("a server's limits cannot be negative")
	}
	o.URL = strings.TrimRight(o.URL, "/")
	o.Memory, o.MaxOpen, o.Idle = cmp.Or(o.Memory, 1<<30), cmp.Or(o.MaxOpen, 512), cmp.Or(o.Idle, 5*time.Minute)
	o.Quota, o.MaxEntries = cmp.Or(o.Quota, 4<<30), cmp.Or(o.MaxEntries, 1_000_000)
	o.CommandLimit, o.StallLimit = cmp.Or(o.CommandLimit, 10*time.Minute), cmp.Or(o.StallLimit, time.Minute)
	o.Logger = cmp.Or(o.Logger, slog.Default())
	o.Dir, err = filepath.Abs(o.Dir)
	return o, err
}

// A Server is the [http.Handler] of a repository's sessions.
type Server struct {
	opts    Options
	guard   *guard
	tokens  tokens
	stores  *stores
	pool    *pool
	metrics *metrics
	api     http.Handler
}

// New returns a server, which must be closed. It opens no session yet.
func New(r *repo.Repo, opts *Options) (*Server, error) {
	o, err := cmp.Or(opts, &Options{}).withDefaults()
	if err != nil {
		return nil, err
	}
	if o.Native != nil {
		if err := native.Check(); err != nil {
			return nil, err
		}
	}
	s := &Server{opts: o, tokens: tokens{o.Token}}
	s.guard, err = newGuard(&o)
	if err != nil {
		return nil, err
	}
	s.stores, err = newStores(r, &s.opts)
	if err != nil {
		return nil, err
	}
	s.pool = newPool(&s.opts, s.stores)
	s.metrics = newMetrics(s.pool)
	s.api = s.newAPI()
	return s, nil
}

// Close hands the sessions over: it refuses new requests, gives those under way two seconds, pushes
// every session and lets its lease go. Keep listening meanwhile, so that clients are told to try again.
func (s *Server) Close() error { return s.pool.close() }

// ServeHTTP implements [http.Handler].
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	start := time.Now()
	out := newResponse(w, s.opts.StallLimit)
	r = r.WithContext(context.WithValue(r.Context(), requestKey{}, r))
	r.Body = out.watchBody(r.Body)
	name, route := splitPath(r.URL)
	defer func() {
		out.finish()
		s.observe(r, name, route, out, time.Since(start))
	}()
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if err := s.route(out, r, name, route); err != nil {
		s.failure(r.Context(), err).write(out, r)
	}
}

// splitPath takes /sessions/NAME/ROUTE/... apart. Both are empty for any other path.
func splitPath(u *url.URL) (name, route string) {
	rest, ok := strings.CutPrefix(u.Path, "/sessions/")
	if !ok {
		return "", ""
	}
	name, rest, _ = strings.Cut(rest, "/")
	route, _, _ = strings.Cut(rest, "/")
	return name, route
}

func (s *Server) route(w http.ResponseWriter, r *http.Request, name, route string) error {
	if r.URL.Path == "/health" { // a probe has no token, and calls by any name
		s.api.ServeHTTP(w, r)
		return nil
	}
	answered, err := s.guard.check(w, r)
	if answered || err != nil {
		return err
	}
	caller, err := s.tokens.identify(r)
	if err != nil {
		return err
	}
	forSession := route != "" && route != "fork" && route != "tokens"
	switch {
	case caller.session == "" || r.URL.Path == openAPIPath:
	case !forSession:
		return protocol.Errorf(syscall.EACCES, "that needs the operator's token")
	case caller.session != name:
		return errOtherSession
	}
	if !forSession {
		s.api.ServeHTTP(w, r)
		return nil
	}
	if !caller.expires.IsZero() { // a stream ends with its token
		ctx, cancel := context.WithDeadline(r.Context(), caller.expires)
		defer cancel()
		r = r.WithContext(ctx)
	}
	return s.serveSession(w, r, name, route, caller)
}

var errOtherSession = protocol.Errorf(syscall.EACCES, "the token is for another session")

func (s *Server) serveSession(w http.ResponseWriter, r *http.Request, name, route string, who caller) error {
	open, err := s.pool.acquire(r.Context(), name)
	if err != nil && who.session != "" {
		return s.stores.concealOpening(name, err)
	}
	if err != nil {
		return err
	}
	defer s.pool.release(open)
	if who.session != "" && who.id != open.id {
		return errOtherSession
	}
	unreserve, err := s.pool.reserve(open, r, route)
	if err != nil {
		return err
	}
	defer unreserve()

	r = r.WithContext(live.WithAccess(r.Context(), who.access))
	r.URL = &url.URL{Path: strings.TrimPrefix(r.URL.Path, "/sessions/"+name), RawQuery: r.URL.RawQuery}
	if route != "mcp" {
		open.service.ServeHTTP(w, r)
		return nil
	}
	open.service.ServeWith(w, r, func(w http.ResponseWriter, r *http.Request, session live.Session) {
		source := func(_ context.Context, use func(live.Session) error) error {
			return s.stores.conceal(name, use(session))
		}
		mcp.ServeHTTP(w, r, source, mcp.Options{Mode: who.access.Mode, Workspace: who.access.Workspace})
	})
	return nil
}

type requestKey struct{}
