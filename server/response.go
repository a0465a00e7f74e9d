package server

import (
	"io"
	"net/http"
	"time"
)

// A response notes its status, and fails once its client has stalled. Only the time spent waiting for the
// client counts, so a command or a stream may be silent for as long as it likes.
type response struct {
	http.ResponseWriter
	control *http.ResponseController
	limit   time.Duration
	status  int
	failure []byte // the start of the body, if the fault is the server's
}

func newResponse(w http.ResponseWriter, limit time.Duration) *response {
	return &response{ResponseWriter: w, control: http.NewResponseController(w), limit: limit, status: http.StatusOK}
}

func (r *response) Unwrap() http.ResponseWriter { return r.ResponseWriter }

func (r *response) WriteHeader(status int) {
	if status == http.StatusUnprocessableEntity { // huma's word for what is EINVAL everywhere else
		status = http.StatusBadRequest
	}
	r.status = status
	r.ResponseWriter.WriteHeader(status)
}

// A writer that has no deadlines, such as a recorder, has no client to wait for either.
func (r *response) setWriteDeadline(t time.Time) { _ = r.control.SetWriteDeadline(t) }

func (r *response) Write(data []byte) (int, error) {
	if r.status == http.StatusInternalServerError && r.failure == nil {
		r.failure = append(r.failure, data[:min(len(data), 1<<10)]...)
	}
	r.setWriteDeadline(time.Now().Add(r.limit))
	defer r.setWriteDeadline(time.Time{})
	return r.ResponseWriter.Write(data)
}

func (r *response) FlushError() error {
	r.setWriteDeadline(time.Now().Add(r.limit))
	defer r.setWriteDeadline(time.Time{})
	return r.control.Flush()
}

func (r *response) Flush() { _ = r.FlushError() } // the next write fails too

// finish bounds what net/http sends after the handler.
func (r *response) finish() { r.setWriteDeadline(time.Now().Add(r.limit)) }

func (r *response) watchBody(body io.ReadCloser) io.ReadCloser {
	if body == nil || body == http.NoBody {
		return body
	}
	_ = r.control.SetReadDeadline(time.Now().Add(r.limit)) // for net/http, which drains a body that nobody reads
	return &watchedBody{ReadCloser: body, response: r}
}

type watchedBody struct {
	io.ReadCloser
	response *response
	ended    bool
}

func (b *watchedBody) Read(buf []byte) (int, error) {
	if b.ended {
		return 0, io.EOF
	}
	_ = b.response.control.SetReadDeadline(time.Now().Add(b.response.limit))
	n, err := b.ReadCloser.Read(buf)
	if err == io.EOF { // net/http now reads on to notice a hang-up, and would take a deadline for one
		b.ended = true
		_ = b.response.control.SetReadDeadline(time.Time{})
	}
	return n, err
}
