package server

import (
	"errors"
	"io"
	"net/http"
	"os"
	"sync"
	"time"
)

// A response notes its status, and fails once its client has stalled. Only the time spent waiting for the
// client counts, so a command or a stream may be silent for as long as it likes.
//
// A session that closes sets deadlines too, from another goroutine. No progress puts those off.
type response struct {
	http.ResponseWriter
	control *http.ResponseController // without deadlines, as for a recorder, there is no client to wait for
	limit   time.Duration
	status  int
	failure []byte // the start of the body, if the fault is the server's

	mu        sync.Mutex
	reading   bool // the request has a body that has not ended
	cutOff    bool // and which is to be read no further
	lastWrite time.Time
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

// SetWriteDeadline is for [http.ResponseController].
func (r *response) SetWriteDeadline(t time.Time) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lastWrite = t
	return r.control.SetWriteDeadline(t)
}

// SetReadDeadline applies only to a body. After that, net/http reads on to notice a hang-up. It would
// take a deadline for one, and cancel every later request on the connection.
func (r *response) SetReadDeadline(t time.Time) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.reading {
		return nil
	}
	r.cutOff = r.cutOff || !t.IsZero() && !t.After(time.Now())
	return r.control.SetReadDeadline(t)
}

func (r *response) setWriteStall(t time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.lastWrite.IsZero() {
		_ = r.control.SetWriteDeadline(t)
	}
}

func (r *response) Write(data []byte) (int, error) {
	if r.status == http.StatusInternalServerError && r.failure == nil {
		r.failure = append(r.failure, data[:min(len(data), 1<<10)]...)
	}
	r.setWriteStall(time.Now().Add(r.limit))
	defer r.setWriteStall(time.Time{})
	return r.ResponseWriter.Write(data)
}

func (r *response) FlushError() error {
	r.setWriteStall(time.Now().Add(r.limit))
	defer r.setWriteStall(time.Time{})
	return r.control.Flush()
}

func (r *response) Flush() { _ = r.FlushError() } // the next write fails too

// finish bounds what net/http sends after the handler. The session no longer waits for that.
func (r *response) finish() { _ = r.control.SetWriteDeadline(time.Now().Add(r.limit)) }

func (r *response) watchBody(body io.ReadCloser) io.ReadCloser {
	if body == nil || body == http.NoBody {
		return body
	}
	r.reading = true
	r.awaitBody() // for net/http, which drains a body that nobody reads
	return &watchedBody{ReadCloser: body, response: r}
}

// awaitBody gives the client its time for the next part of the body.
func (r *response) awaitBody() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.reading && !r.cutOff {
		_ = r.control.SetReadDeadline(time.Now().Add(r.limit))
	}
}

// endBody fails if the body was cut off just as it ended, so that the connection is not used again.
func (r *response) endBody() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.cutOff {
		return os.ErrDeadlineExceeded
	}
	if r.reading {
		r.reading = false
		_ = r.control.SetReadDeadline(time.Time{})
	}
	return io.EOF
}

type watchedBody struct {
	io.ReadCloser
	response *response
}

func (b *watchedBody) Read(buf []byte) (int, error) {
	b.response.awaitBody()
	n, err := b.ReadCloser.Read(buf)
	if errors.Is(err, io.EOF) {
		err = b.response.endBody()
	}
	return n, err
}
