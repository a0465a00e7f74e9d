package server

import (
	"cmp"
	"context"
	"crypto/rand"
	"net/http"
	"strings"
	"syscall"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/vfsmirror/vfsmirror/internal/protocol"
	"github.com/vfsmirror/vfsmirror/mirror"
	"github.com/vfsmirror/vfsmirror/mirror/live"
	"github.com/vfsmirror/vfsmirror/repo"
	"github.com/vfsmirror/vfsmirror/sandbox"
)

type (
	named struct {
		Session string `path:"session"`
	}
	newSession struct {
		Name     string `json:"name,omitempty" doc:"The default is a random one"`
		Template string `json:"template,omitempty" doc:"Without one, the session is empty"`
	}
	newFork struct {
		Name string `json:"name,omitempty" doc:"The default is a random one"`
		At   string `json:"at,omitempty" doc:"Copy this snapshot, not the session as it is"`
	}
	newToken struct {
		Mode       sandbox.Mode `json:"mode" enum:"read-only,workspace-write,danger-full-access"`
		Workspace  string       `json:"workspace,omitempty" doc:"For workspace-write"`
		TTLSeconds int64        `json:"ttl_seconds,omitempty" minimum:"1" maximum:"2592000" doc:"The default is an hour"`
	}
	createInput struct{ Body *newSession }
	forkInput   struct {
		Session string `path:"session"`
		Body    *newFork
	}
	tokenInput struct {
		Session string `path:"session"`
		Body    newToken
	}

	sessionInfo struct {
		Name     string    `json:"name"`
		Template string    `json:"template,omitempty"`
		Pushed   time.Time `json:"pushed,omitzero" required:"false"`
		Server   string    `json:"server,omitempty" doc:"The URL of the server that has it open"`
		Damaged  bool      `json:"damaged,omitempty"`
	}
	sessionList struct {
		Sessions  []sessionInfo `json:"sessions"`
		Templates []string      `json:"templates"`
	}
	mintedToken struct {
		Token   string    `json:"token"`
		Expires time.Time `json:"expires"`
	}
	result[T any] struct{ Body T }
)

// newAPI returns the handler of all that is not a session's own.
func (s *Server) newAPI() http.Handler {
	mux := http.NewServeMux()
	api := humago.New(mux, newConfig())
	register(s, api, "GET /health", http.StatusNoContent, "Check that the server takes requests", s.health)
	register(s, api, "GET /sessions", http.StatusOK, "List the sessions and templates", s.list)
	register(s, api, "POST /sessions", http.StatusCreated, "Create a session", s.create)
	register(s, api, "GET /sessions/{session}", http.StatusOK, "Describe a session without opening it", s.describe)
	register(s, api, "DELETE /sessions/{session}", http.StatusNoContent, "Delete a session", s.delete)
	register(s, api, "POST /sessions/{session}/fork", http.StatusCreated, "Copy a session to a new one", s.fork)
	register(s, api, "POST /sessions/{session}/tokens", http.StatusCreated, "Mint a token for a session", s.mint)
	describeSessionRoutes(api.OpenAPI())
	mux.Handle("GET /metrics", s.metrics)
	mux.HandleFunc("GET "+openAPIPath, func(w http.ResponseWriter, _ *http.Request) { protocol.WriteJSON(w, http.StatusOK, api.OpenAPI()) })
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		protocol.WriteError(w, r, protocol.Errorf(syscall.ENOSYS, "there is no route %s %s; see %s", r.Method, r.URL.Path, openAPIPath))
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Header.Set("Content-Type", protocol.JSON) // whatever curl -d calls it
		mux.ServeHTTP(w, r)
	})
}

func register[In, Out any](s *Server, api huma.API, line string, status int, summary string, handle func(context.Context, *In) (*Out, error)) {
	method, path, _ := strings.Cut(line, " ")
	op := huma.Operation{OperationID: huma.GenerateOperationID(method, path, new(Out)), Method: method, Path: path, DefaultStatus: status, Summary: summary}
	huma.Register(api, op, func(ctx context.Context, in *In) (*Out, error) {
		out, err := handle(ctx, in)
		if err != nil {
			return nil, s.failure(ctx, err)
		}
		return out, nil
	})
}

func (s *Server) health(context.Context, *struct{}) (*struct{}, error) {
	if s.pool.ctx.Err() != nil {
		return nil, errClosing
	}
	return nil, nil
}

func infoOf(e repo.Entry) sessionInfo {
	info := sessionInfo{Name: e.Name, Template: e.Template, Pushed: e.Time, Damaged: e.Kind == repo.Damaged}
	if e.Held {
		info.Server = e.Address
	}
	return info
}

func (s *Server) list(ctx context.Context, _ *struct{}) (*result[sessionList], error) {
	entries, err := s.stores.repo.List(ctx)
	list := sessionList{Sessions: []sessionInfo{}, Templates: []string{}}
	for _, e := range entries {
		if e.Kind == repo.Template {
			list.Templates = append(list.Templates, e.Name)
		} else {
			list.Sessions = append(list.Sessions, infoOf(e))
		}
	}
	return &result[sessionList]{list}, err
}

func (s *Server) describe(ctx context.Context, in *named) (*result[sessionInfo], error) {
	entry, err := s.stores.stat(ctx, in.Session)
	return &result[sessionInfo]{infoOf(entry)}, err
}

func (s *Server) create(ctx context.Context, in *createInput) (*result[sessionInfo], error) {
	body := cmp.Or(in.Body, &newSession{})
	return s.add(ctx, body.Name, func(ctx context.Context, path string, opts *mirror.Options) (*mirror.Mirror, error) {
		if body.Template == "" {
			return mirror.Open(ctx, path, opts)
		}
		return mirror.Clone(ctx, s.stores.repo, body.Template, path, opts)
	})
}

func (s *Server) fork(ctx context.Context, in *forkInput) (*result[sessionInfo], error) {
	body := cmp.Or(in.Body, &newFork{})
	from, err := s.pool.acquire(ctx, in.Session)
	if err != nil {
		return nil, err
	}
	defer s.pool.release(from)
	// The fork ends if its source closes, which waits for it.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(from.life, cancel)()
	return s.add(ctx, body.Name, func(opening context.Context, path string, opts *mirror.Options) (*mirror.Mirror, error) {
		if err := from.mirror.Fork(ctx, path, &mirror.ForkOptions{At: body.At, Shared: from.mirror.Info().Template != ""}); err != nil {
			return nil, err
		}
		return mirror.Open(opening, path, opts)
	})
}

func (s *Server) add(ctx context.Context, name string, build builder) (*result[sessionInfo], error) {
	if name == "" {
		name = strings.ToLower(rand.Text())
	}
	info := sessionInfo{Name: name, Server: s.opts.URL}
	create := func(ctx context.Context) (*mirror.Mirror, error) {
		m, err := s.stores.create(ctx, name, build)
		if err == nil {
			info.Template, info.Pushed = m.Info().Template, m.Info().Pushed
		}
		return m, err
	}
	if err := s.pool.alone(ctx, name, create, func(*session) error { return errTaken(name) }); err != nil {
		return nil, err
	}
	s.opts.Logger.Info("server: created a session", "session", name, "template", info.Template)
	return &result[sessionInfo]{info}, nil
}

func (s *Server) delete(ctx context.Context, in *named) (*struct{}, error) {
	remove := func(ctx context.Context) (*mirror.Mirror, error) { return nil, s.stores.delete(ctx, in.Session) }
	err := s.pool.alone(ctx, in.Session, remove, func(open *session) error {
		_ = s.pool.retire(open) // what it could not keep is about to go anyway
		return nil
	})
	if err == nil {
		s.opts.Logger.Info("server: deleted a session", "session", in.Session)
	}
	return nil, err
}

func (s *Server) mint(ctx context.Context, in *tokenInput) (*result[mintedToken], error) {
	access := live.Access{Mode: in.Body.Mode, Workspace: in.Body.Workspace}
	if err := access.Check(); err != nil {
		return nil, err
	}
	entry, err := s.stores.stat(ctx, in.Session)
	if err != nil {
		return nil, err
	}
	ttl := cmp.Or(time.Duration(in.Body.TTLSeconds)*time.Second, time.Hour)
	expires := time.Now().Add(ttl + time.Second).Truncate(time.Second).UTC() // a token counts whole seconds
	token, err := s.tokens.mint(caller{in.Session, entry.ID, access, expires})
	return &result[mintedToken]{mintedToken{token, expires}}, err
}
