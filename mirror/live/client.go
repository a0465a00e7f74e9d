package live

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/vfsmirror/vfsmirror/internal/protocol"
	"github.com/vfsmirror/vfsmirror/sandbox"
)

const maxRedirects = 4

// A call is a request before it has a URL.
type call struct {
	method, route, operand string
	query                  url.Values
	header                 http.Header
	json                   any       // the body, or else
	data                   []byte    // this, or else
	stream                 io.Reader // this, which cannot be sent twice
}

// flags returns a query that has the names which are true.
func flags(set map[string]bool) url.Values {
	query := url.Values{}
	for name, on := range set {
		if on {
			query.Set(name, "true")
		}
	}
	return query
}

func itoa(n int64) []string { return []string{strconv.FormatInt(n, 10)} }

func acceptFrames() http.Header { return http.Header{"Accept": {protocol.Frames}} }

// do returns a response that is a success. The caller closes its body.
func (c *Client) do(ctx context.Context, k call) (_ *http.Response, err error) {
	if k.json != nil {
		k.data, err = json.Marshal(k.json)
		if err != nil {
			return nil, err
		}
	}
	for left := maxRedirects; ; left-- {
		base := c.moved.Load()
		response, err := c.tryAt(ctx, cmp.Or(base, c.home), k)
		// Nothing was done, and the session may have moved.
		elsewhere := errors.Is(err, ErrNotServing) && c.moved.Load() != base
		if !elsewhere || k.stream != nil || left == 0 {
			return response, err
		}
	}
}

// tryAt makes one attempt, and notes where to make the next.
func (c *Client) tryAt(ctx context.Context, base *url.URL, k call) (*http.Response, error) {
	response, err := c.send(ctx, base, k)
	switch {
	case err != nil:
		err = c.explain(ctx, err)
	case response.StatusCode == http.StatusTemporaryRedirect:
		response.Body.Close()
		to, err := response.Location()
		if err != nil {
			return nil, errProtocol
		}
		c.moved.Store(&url.URL{Scheme: to.Scheme, Host: to.Host, Path: strings.TrimSuffix(to.Path, k.path())})
		return nil, fmt.Errorf("%w: it has moved to %s", ErrNotServing, to.Host)
	default:
		err = check(response)
	}
	if errors.Is(err, ErrNotServing) || errors.Is(err, ErrDisconnected) {
		c.moved.CompareAndSwap(base, nil)
	}
	return response, err
}

func (k call) path() string {
	if k.operand == "" {
		return "/" + k.route
	}
	return "/" + k.route + "/" + k.operand
}

func (c *Client) send(ctx context.Context, base *url.URL, k call) (*http.Response, error) {
	target := base.String() + "/" + k.route
	if k.operand != "" { // as one segment, which nothing on the way will clean
		target += "/" + strings.ReplaceAll(url.PathEscape(k.operand), ".", "%2E")
	}
	query := url.Values{}
	maps.Copy(query, k.query)
	maps.Copy(query, c.limits)
	if len(query) > 0 {
		target += "?" + query.Encode()
	}
	body := k.stream
	if body == nil {
		body = bytes.NewReader(k.data)
	}
	r, err := http.NewRequestWithContext(ctx, k.method, target, body)
	if err != nil {
		return nil, dialError{err}
	}
	maps.Copy(r.Header, k.header)
	r.Header.Set(protocol.VersionHeader, protocol.Version)
	if c.token != "" {
		r.Header.Set("Authorization", "Bearer "+c.token)
	}
	return c.transport.RoundTrip(r)
}

// explain returns the error of a request that got no response.
func (c *Client) explain(ctx context.Context, err error) error {
	dialErr, refused := errors.AsType[dialError](err)
	opErr, _ := errors.AsType[*net.OpError](err)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case c.outdated.Load():
		return versionError("1")
	case refused:
		return dialErr.error
	case errors.As(err, new(*tls.CertificateVerificationError)) || errors.As(err, new(tls.RecordHeaderError)):
		return err
	case opErr != nil && opErr.Op == "dial":
		return fmt.Errorf("%w: %v", ErrNotServing, err) //nolint:errorlint // its errno is no file's
	}
	return ErrDisconnected
}

func versionError(theirs string) error {
	return fmt.Errorf("%w: it has %s and this program %s", ErrVersion, theirs, protocol.Version)
}

// check returns the error that a response stands for, and then closes it.
func check(response *http.Response) error {
	theirs := response.Header.Get(protocol.VersionHeader)
	if theirs == protocol.Version && response.StatusCode < http.StatusMultipleChoices {
		return nil
	}
	defer response.Body.Close()
	if theirs != "" && theirs != protocol.Version {
		return versionError(theirs)
	}
	var failure protocol.Failure
	if json.NewDecoder(io.LimitReader(response.Body, protocol.MaxJSON)).Decode(&failure) == nil && failure.Problem != nil {
		return failure.Problem
	}
	if response.StatusCode >= http.StatusInternalServerError { // a proxy's, which may have passed the request on
		return fmt.Errorf("%w: %s", ErrDisconnected, response.Status)
	}
	return protocol.Invalid("%s answered %q, and not as a session does", response.Request.URL.Host, response.Status)
}

// lost is the error of a response that broke off.
func lost(ctx context.Context, err error) error {
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, errProtocol) || errors.As(err, new(*json.SyntaxError)) || errors.As(err, new(*json.UnmarshalTypeError)):
		return errProtocol
	}
	return ErrDisconnected
}

// ask makes a call and decodes its result, unless that is nil.
func (c *Client) ask(ctx context.Context, k call, result any) error {
	response, err := c.do(ctx, k)
	if err != nil {
		return err
	}
	return decodeResult(ctx, response, result)
}

func decodeResult(ctx context.Context, response *http.Response, result any) error {
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if err == nil && result != nil {
		err = json.Unmarshal(data, result)
	}
	if err != nil {
		return lost(ctx, err)
	}
	return nil
}

// Info implements [Session].
func (c *Client) Info(ctx context.Context) (Info, error) { return c.info(ctx, func() {}) }

func (c *Client) info(ctx context.Context, stirred func()) (Info, error) {
	response, err := c.do(ctx, call{method: http.MethodGet, route: "info"})
	if err != nil {
		return Info{}, err
	}
	stirred()
	var info protocol.Info
	if err := decodeResult(ctx, response, &info); err != nil {
		return Info{}, err
	}
	return decodeInfo(&info), nil
}

// Confine implements [Session].
func (c *Client) Confine(access Access) (Session, error) {
	if err := access.Check(); err != nil {
		return nil, err
	}
	narrow := *c
	narrow.limits = url.Values{}
	maps.Copy(narrow.limits, c.limits)
	switch access.Mode {
	case sandbox.ReadOnly:
		narrow.limits.Set("read_only", "true")
		narrow.Owner.ReadOnly = true
	case sandbox.WorkspaceWrite:
		narrow.limits["workspace"] = append(slices.Clip(c.limits["workspace"]), access.Workspace)
		narrow.Owner.Workspace = access.Workspace
	case sandbox.FullAccess:
	}
	return &narrow, nil
}
