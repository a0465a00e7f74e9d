package live

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/protocol"
)

const (
	// dialLimit is how long an owner may take to stir, so that a suspended one is named within a second.
	dialLimit = 750 * time.Millisecond
	// idleLimit is short, so that a client needs no closing.
	idleLimit = time.Second
)

// A Client is the [Session] of a store that another process serves. There is nothing to close. A call
// fails with [ErrNotServing] if it found no owner, and with [ErrDisconnected] if it lost one; a change
// may then have been made or not.
type Client struct {
	*endpoint
	limits url.Values // what Confine has added
	// Owner is what Info returned when the client was made.
	Owner Info
}

var _ Session = (*Client)(nil)

// An endpoint is the way to an owner.
type endpoint struct {
	transport http.RoundTripper
	token     string
	store     string                  // if the owner is on its socket
	home      *url.URL                // of the session, as it was given
	moved     atomic.Pointer[url.URL] // where a redirect has led; nil for home
	outdated  atomic.Bool             // the owner has greeted as those of version 1 do
}

// Dial finds the owner of the store at path. It fails with [ErrNotServing] if there is no store, no
// owner or an owner that does not serve, and with [ErrVersion] if the two cannot talk. An owner
// that is silent for 750 ms, as a suspended one is, gives [ErrNoAnswer], a kind of ErrNotServing.
func Dial(ctx context.Context, path string) (*Client, error) {
	store, err := filepath.EvalSymlinks(path)
	if err == nil {
		store, err = filepath.Abs(store)
	}
	if err != nil {
		return nil, ErrNotServing
	}
	e := &endpoint{store: store, home: &url.URL{Scheme: "http", Host: "localhost"}}
	e.transport = &http.Transport{
		IdleConnTimeout: idleLimit, DisableCompression: true, MaxIdleConnsPerHost: 16,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			conn, err := connect(ctx, store)
			if err != nil {
				return nil, dialError{err}
			}
			return &socketConn{Conn: conn, outdated: &e.outdated}, nil
		},
	}
	c := &Client{endpoint: e}
	limited, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silent := time.AfterFunc(dialLimit, func() { cancel(ErrNoAnswer) })
	defer silent.Stop()
	c.Owner, err = c.info(limited, func() { silent.Reset(headerLimit) })
	switch {
	case err == nil:
		return c, nil
	case errors.Is(context.Cause(limited), ErrNoAnswer):
		return nil, ErrNoAnswer
	case errors.Is(err, ErrDisconnected):
		return nil, fmt.Errorf("%w: its owner is closing", ErrNotServing)
	}
	return nil, err
}

// A dialError says that nothing was sent.
type dialError struct{ error }

// A socketConn notices an owner that speaks version 1 of the protocol, which was not HTTP.
type socketConn struct {
	net.Conn
	outdated *atomic.Bool
	greeted  bool
}

func (c *socketConn) Read(buf []byte) (int, error) {
	n, err := c.Conn.Read(buf)
	if !c.greeted && bytes.HasPrefix(buf[:n], []byte("vfsmirror-live ")) {
		c.outdated.Store(true)
		return 0, net.ErrClosed
	}
	c.greeted = true
	return n, err
}

// URLOptions configure [DialURL].
type URLOptions struct {
	Token string
	// Transport sends the requests. The default is http.DefaultTransport.
	Transport http.RoundTripper
	// PlainHTTP allows http:// beyond the loopback interface, on a network that is trusted with the token.
	PlainHTTP bool
}

// DialURL returns the session at a URL such as https://HOST/sessions/NAME. The client follows redirects
// to the server that holds the session, and shows that its token. Nil options are the defaults.
func DialURL(ctx context.Context, sessionURL string, opts *URLOptions) (*Client, error) {
	if opts == nil {
		opts = &URLOptions{}
	}
	home, err := url.Parse(strings.TrimRight(sessionURL, "/"))
	if err != nil || home.Scheme != "http" && home.Scheme != "https" || home.Host == "" || home.RawQuery != "" || home.User != nil {
		return nil, protocol.Invalid("that is not a session's URL, such as https://HOST/sessions/NAME")
	}
	e := &endpoint{home: home, token: opts.Token, transport: opts.Transport}
	if e.transport == nil {
		e.transport = http.DefaultTransport
	}
	if !opts.PlainHTTP {
		e.transport = privateOnly{e.transport}
	}
	c := &Client{endpoint: e}
	c.Owner, err = c.Info(ctx)
	if err != nil {
		return nil, err
	}
	return c, nil
}

// privateOnly sends nothing that others on the network could read, wherever a redirect leads.
type privateOnly struct{ http.RoundTripper }

func (p privateOnly) RoundTrip(r *http.Request) (*http.Response, error) {
	address, _ := netip.ParseAddr(r.URL.Hostname()) // a name is no loopback address
	if r.URL.Scheme == "https" || address.IsLoopback() || r.URL.Hostname() == "localhost" {
		return p.RoundTripper.RoundTrip(r)
	}
	if r.Body != nil {
		r.Body.Close()
	}
	return nil, dialError{protocol.Invalid("the token would cross the network to %s in the clear; use https", r.URL.Host)}
}
