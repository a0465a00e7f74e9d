package live

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/vfsmirror/vfsmirror/internal/protocol"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/sandbox"
)

// A request is the owner's end of a call.
type request struct {
	*http.Request
	service *Service
	route   *protocol.Route
	operand string
	query   url.Values
	session *local          // as the caller may use it
	ctx     context.Context // ends when the client hangs up or the service closes

	w       http.ResponseWriter
	control *http.ResponseController
	mu      sync.Mutex // guards w and what follows, for a call that writes from several goroutines
	started bool       // the status has been chosen
	ended   bool
}

// parse checks all but the body, so that nothing is done for a request with a mistake in it.
func (q *request) parse() (err error) {
	q.query, err = url.ParseQuery(q.URL.RawQuery)
	if err != nil {
		return protocol.Invalid("the query: %v", err)
	}
	for name, values := range q.query {
		if err := q.checkParam(name, values); err != nil {
			return err
		}
	}
	conditional := q.Header.Get("If-Match") != "" || q.Header.Get("If-None-Match") != ""
	if conditional && q.route.Writes && q.route.Name != "files" {
		return protocol.Invalid("only the routes under /files take If-Match and If-None-Match")
	}
	return q.confine()
}

func (q *request) checkParam(name string, values []string) (err error) {
	if !slices.Contains(q.route.Params, name) && !slices.Contains(protocol.CommonParams, name) {
		return protocol.Invalid("%s /%s takes no parameter %q", q.route.Method, q.route.Name, name)
	}
	param := protocol.Params[name]
	switch {
	case len(values) > 1 && !param.Repeated:
		return protocol.Invalid("the parameter %s is given more than once", name)
	case param.Type == "integer":
		_, err = strconv.ParseInt(values[0], 10, 64)
	case param.Type == "boolean" && values[0] != "":
		_, err = strconv.ParseBool(values[0])
	}
	if err != nil {
		return protocol.Invalid("the parameter %s is %q, which is no %s", name, values[0], param.Type)
	}
	return nil
}

// confine sets the session, as the mounter and the query narrow it.
func (q *request) confine() (err error) {
	var limits []Access
	if access, ok := q.Context().Value(accessKey{}).(Access); ok {
		limits = append(limits, access)
	}
	for _, workspace := range q.query["workspace"] {
		limits = append(limits, Access{Mode: sandbox.WorkspaceWrite, Workspace: workspace})
	}
	if q.flag("read_only") {
		limits = append(limits, Access{Mode: sandbox.ReadOnly})
	}
	q.session = new(*q.service.session)
	q.session.durability = durability(q.query.Get("durability"))
	if !slices.Contains([]durability{fully, inMemory, onDevice}, q.session.durability) {
		return protocol.Invalid("durability is %s or %s, not %q", inMemory, onDevice, q.session.durability)
	}
	for _, limit := range limits {
		q.session, err = q.session.confine(limit)
		if err != nil {
			return err
		}
	}
	if q.route.Writes && !q.flag("dry_run") {
		return q.session.writable()
	}
	return nil
}

// flag is true for a name that stands alone, too.
func (q *request) flag(name string) bool {
	value, _ := strconv.ParseBool(q.query.Get(name)) // parse has checked it
	return value || q.query.Has(name) && q.query.Get(name) == ""
}

func (q *request) number(name string) int64 {
	n, _ := strconv.ParseInt(q.query.Get(name), 10, 64) // parse has checked it
	return n
}

func (q *request) accepts(mediaType string) bool {
	return strings.Contains(q.Header.Get("Accept"), mediaType)
}

// expected returns the version that the request's conditions ask for, or nil.
func (q *request) expected() (*memvfs.Version, error) {
	match, noneMatch := q.Header["If-Match"], q.Header["If-None-Match"]
	switch {
	case match == nil && noneMatch == nil:
		return nil, nil
	case match == nil && slices.Equal(noneMatch, []string{"*"}):
		return new(memvfs.Version), nil
	case noneMatch != nil || len(match) != 1 || match[0] == "":
		return nil, protocol.Invalid("a write takes If-Match with one version, or If-None-Match: *")
	}
	version, err := protocol.ParseTag(match[0])
	return &version, err
}

// Read reads the body.
func (q *request) Read(buf []byte) (int, error) {
	if err := q.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := q.Body.Read(buf)
	return n, protocol.BodyError(err)
}

// readAll refuses a body of more than limit bytes.
func (q *request) readAll(limit int64) ([]byte, error) {
	return protocol.ReadAll(q.Body, q.ContentLength, limit)
}

// decode reads the body as JSON, whatever its Content-Type. An empty one is {}.
func (q *request) decode(into any) error {
	data, err := q.readAll(protocol.MaxJSON)
	if err != nil || len(data) == 0 {
		return err
	}
	return protocol.Unmarshal(data, into)
}

func (q *request) reply(result any) error {
	q.started = true
	protocol.WriteJSON(q.w, http.StatusOK, result)
	return nil
}

// willSend sets the type of a body. None is one that a browser would show as a page.
func (q *request) willSend(mediaType string) {
	q.w.Header().Set("Content-Type", mediaType)
	if mediaType == protocol.Bytes {
		q.w.Header().Set("Content-Disposition", "attachment")
		q.w.Header().Set("Content-Security-Policy", "sandbox; default-src 'none'")
	}
}

// Write writes the body, until the request's context ends, as it does with its token.
func (q *request) Write(data []byte) (int, error) {
	if err := q.ctx.Err(); err != nil {
		return 0, err
	}
	q.started = true
	return q.w.Write(data)
}

// send has write add to the body, and sends that at once. Any goroutine may call it.
func (q *request) send(write func() error) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.ended {
		return io.ErrClosedPipe
	}
	q.started = true
	if err := write(); err != nil {
		return err
	}
	return q.control.Flush()
}

func (q *request) sendHeader() error { return q.send(func() error { return nil }) }

func (q *request) sendFrame(kind frameKind, parts ...[]byte) error {
	return q.send(func() error { return writeFrame(q.w, kind, parts...) })
}

func (q *request) sendLine(value any) error {
	return q.send(func() error { return json.NewEncoder(q.w).Encode(value) })
}

// finish ends the answer. A body that err has cut short never looks whole.
func (q *request) finish(err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.ended = true
	err = q.explain(err)
	switch {
	case err == nil && !q.started && q.w.Header().Get("Content-Type") == "":
		q.w.WriteHeader(http.StatusNoContent)
	case err == nil:
	case !q.started:
		q.w.Header().Del("Content-Disposition")
		protocol.WriteError(q.w, q.Request, err)
	case q.Header.Get("TE") == "trailers" && q.w.Header().Get("Content-Length") == "":
		_ = q.control.Flush() // a body that is sent in one piece has no trailers
		failure, _ := json.Marshal(protocol.Failure{Problem: protocol.NewError(err)})
		q.w.Header().Set(http.TrailerPrefix+protocol.ErrorTrailer, url.QueryEscape(string(failure)))
	default:
		panic(http.ErrAbortHandler)
	}
	if q.service.closesConnections {
		_ = q.control.Flush() // nobody else could be told
	}
}
