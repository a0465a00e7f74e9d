package server

import (
	"context"
	"errors"
	"net/http"

	"github.com/vfsmirror/vfsmirror/internal/protocol"
	"github.com/vfsmirror/vfsmirror/repo"
)

// redirectHeader, set to "manual", asks for 421 in place of 307. A page's fetch neither shows where a
// redirect leads nor takes the token there.
const redirectHeader = "Vfsmirror-Redirect"

// A failure is an error as huma takes it.
type failure struct {
	*protocol.Failure
	status int
	header http.Header
}

func (f *failure) GetStatus() int          { return f.status }
func (f *failure) GetHeaders() http.Header { return f.header }

// failure returns the answer to the request of ctx, which is a redirect if another server holds the session.
func (s *Server) failure(ctx context.Context, err error) *failure {
	r := ctx.Value(requestKey{}).(*http.Request)
	header := http.Header{}
	held, isHeld := errors.AsType[*repo.HeldError](err)
	switch {
	case isHeld && held.Address != "" && held.Address != s.opts.URL:
		header.Set("Location", held.Address+r.URL.RequestURI())
		err = protocol.Errorf(protocol.ErrMoved, "the session %s is at %s", held.Name, held.Address)
	case isHeld || errors.Is(err, repo.ErrUnavailable):
		err = protocol.Errorf(protocol.ErrNotServing, "%v", err)
	}
	f := &failure{Failure: &protocol.Failure{Problem: protocol.NewError(err)}, header: header}
	f.status = f.Problem.Status()
	if f.status == http.StatusMisdirectedRequest && r.Header.Get(redirectHeader) != "manual" {
		f.status = http.StatusTemporaryRedirect
	}
	return f
}

func (f *failure) write(w http.ResponseWriter, r *http.Request) {
	if to := f.header.Get("Location"); to != "" {
		w.Header().Set("Location", to)
		protocol.WriteJSON(w, f.status, f.Failure)
		return
	}
	protocol.WriteError(w, r, f.Problem)
}
