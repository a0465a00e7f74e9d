package server

import (
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/repo"
)

const operator = "the-operators-token-in-these-tests"

// A host is a server, and a client of it that follows no redirect.
type host struct {
	*testing.T
	*Server
	url, token string
}

func start(t *testing.T, location string, opts Options) host {
	if location == "" {
		location = filepath.Join(t.TempDir(), "repo")
	}
	r, err := repo.Open(t.Context(), location, nil)
	require.NoError(t, err)
	web := httptest.NewUnstartedServer(nil)
	opts.Dir, opts.Token, opts.URL, opts.Logger = t.TempDir(), operator, "http://"+web.Listener.Addr().String(), slog.New(slog.DiscardHandler)
	s, err := New(r, &opts)
	require.NoError(t, err)
	web.Config.Handler = s
	web.Start()
	t.Cleanup(web.Close)
	t.Cleanup(func() { _ = s.Close() }) // the tests that care ask for its error
	return host{t, s, web.URL, operator}
}

func (h host) as(token string) host {
	h.token = token
	return h
}

func (h host) send(line, body string, header ...string) *http.Response {
	method, target, _ := strings.Cut(line, " ")
	r, err := http.NewRequestWithContext(h.Context(), method, h.url+target, strings.NewReader(body))
	require.NoError(h, err)
	if h.token != "" {
		r.Header.Set("Authorization", "Bearer "+h.token)
	}
	for i := 0; i < len(header); i += 2 {
		r.Header.Set(header[i], header[i+1])
	}
	r.Host = r.Header.Get("Host")
	response, err := http.DefaultTransport.RoundTrip(r)
	require.NoError(h, err)
	h.Cleanup(func() { response.Body.Close() })
	return response
}

// ask returns the body of a response that must have this status.
func (h host) ask(status int, line, body string, header ...string) string {
	h.Helper()
	response := h.send(line, body, header...)
	data, err := io.ReadAll(response.Body)
	require.NoError(h, err)
	require.Equal(h, status, response.StatusCode, "%s: %.300s", line, data)
	return string(data)
}

func (h host) create(names ...string) {
	h.Helper()
	for _, name := range names {
		h.ask(201, "POST /sessions", `{"name":"`+name+`"}`)
	}
}

func (h host) mintToken(session, request string) string {
	var minted mintedToken
	require.NoError(h, json.Unmarshal([]byte(h.ask(201, "POST /sessions/"+session+"/tokens", request)), &minted))
	return minted.Token
}
