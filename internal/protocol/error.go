package protocol

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"net/http"
	"path"
	"slices"
	"strconv"
	"syscall"

	"github.com/vfsmirror/vfsmirror/internal/heldcall"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/mirror"
	"github.com/vfsmirror/vfsmirror/mirror/dirsync"
)

// The errors of package live, and those of a server.
var (
	ErrNotServing   = errors.New("nobody serves the store")
	ErrVersion      = errors.New("the store's owner speaks another version of the protocol")
	ErrNoHandler    = errors.New("the store's owner does not offer it")
	ErrNotDurable   = errors.New("outside the store's durable roots")
	ErrUnauthorized = errors.New("no valid token")
	ErrCannotResume = errors.New("the events since then are no longer kept")
	ErrMoved        = errors.New("another server holds the session")
)

// A Failure is the body of every response that is an error.
type Failure struct {
	Problem *Error `json:"error"`
}

func (f *Failure) Error() string { return f.Problem.Error() }

// GetStatus is the HTTP status.
func (f *Failure) GetStatus() int { return f.Problem.Status() }

// An Error keeps an error's text and what it matches.
type Error struct {
	Code          string   `json:"code" doc:"The errno, by its name on Linux" example:"ENOENT"`
	Message       string   `json:"message"`
	MessageBase64 []byte   `json:"message_base64,omitempty"`
	Causes        []string `json:"causes,omitempty" doc:"What the errno alone does not tell, such as changed or damaged"`
}

// causes are the errors that keep their identity. The first that matches gives the errno to an error
// that has none, and the status unless that is 0.
var causes = []struct {
	name   string
	err    error
	errno  syscall.Errno
	status int
}{
	{"unauthorized", ErrUnauthorized, syscall.EACCES, http.StatusUnauthorized},
	{"moved", ErrMoved, syscall.EAGAIN, http.StatusMisdirectedRequest},
	{"not-serving", ErrNotServing, syscall.EAGAIN, http.StatusServiceUnavailable},
	{"disconnected", heldcall.ErrEnded, syscall.ECONNRESET, http.StatusServiceUnavailable},
	{"version", ErrVersion, syscall.EINVAL, 0},
	{"no-handler", ErrNoHandler, syscall.ENOSYS, 0},
	{"not-durable", ErrNotDurable, syscall.EXDEV, 0},
	{"cannot-resume", ErrCannotResume, syscall.ESTALE, http.StatusGone},
	{"changed", memvfs.ErrChanged, syscall.ESTALE, http.StatusPreconditionFailed},
	{"escapes", memvfs.ErrEscapes, syscall.EXDEV, 0},
	{"damaged", mirror.ErrDamaged, syscall.EIO, 0},
	{"in-use", mirror.ErrInUse, syscall.EBUSY, 0},
	{"newer-format", mirror.ErrNewerFormat, syscall.ENOTSUP, 0},
	{"not-store", mirror.ErrNotStore, syscall.EINVAL, 0},
	{"bad-pattern", path.ErrBadPattern, syscall.EINVAL, 0},
	{"vanished", dirsync.ErrVanished, syscall.EIO, 0},
	{"closed", fs.ErrClosed, syscall.EBADF, 0},
	{"canceled", context.Canceled, syscall.ECANCELED, 0},
	{"deadline", context.DeadlineExceeded, syscall.ETIMEDOUT, 0},
	{"invalid", fs.ErrInvalid, syscall.EINVAL, 0},
	{"unsupported", errors.ErrUnsupported, syscall.ENOTSUP, 0},
	{"not-exist", fs.ErrNotExist, syscall.ENOENT, 0},
	{"exist", fs.ErrExist, syscall.EEXIST, 0},
	{"permission", fs.ErrPermission, syscall.EACCES, 0},
}

type code struct {
	name   string
	errno  syscall.Errno
	status int
}

// codes travel by name, since their numbers differ between systems. Any other is the first.
var codes = []code{
	{"EIO", syscall.EIO, http.StatusInternalServerError},
	{"E2BIG", syscall.E2BIG, http.StatusRequestEntityTooLarge},
	{"EACCES", syscall.EACCES, http.StatusForbidden},
	{"EAGAIN", syscall.EAGAIN, http.StatusServiceUnavailable},
	{"EBADF", syscall.EBADF, http.StatusInternalServerError},
	{"EBUSY", syscall.EBUSY, http.StatusConflict},
	{"ECANCELED", syscall.ECANCELED, http.StatusRequestTimeout},
	{"ECONNRESET", syscall.ECONNRESET, http.StatusServiceUnavailable},
	{"EDQUOT", syscall.EDQUOT, http.StatusInsufficientStorage},
	{"EEXIST", syscall.EEXIST, http.StatusConflict},
	{"EFBIG", syscall.EFBIG, http.StatusRequestEntityTooLarge},
	{"EINVAL", syscall.EINVAL, http.StatusBadRequest},
	{"EISDIR", syscall.EISDIR, http.StatusConflict},
	{"ELOOP", syscall.ELOOP, http.StatusConflict},
	{"EMFILE", syscall.EMFILE, http.StatusServiceUnavailable},
	{"EMLINK", syscall.EMLINK, http.StatusConflict},
	{"ENAMETOOLONG", syscall.ENAMETOOLONG, http.StatusBadRequest},
	{"ENOENT", syscall.ENOENT, http.StatusNotFound},
	{"ENOMEM", syscall.ENOMEM, http.StatusServiceUnavailable},
	{"ENOSPC", syscall.ENOSPC, http.StatusInsufficientStorage},
	{"ENOSYS", syscall.ENOSYS, http.StatusNotImplemented},
	{"ENOTDIR", syscall.ENOTDIR, http.StatusConflict},
	{"ENOTEMPTY", syscall.ENOTEMPTY, http.StatusConflict},
	{"ENOTSUP", syscall.ENOTSUP, http.StatusNotImplemented},
	{"EPERM", syscall.EPERM, http.StatusForbidden},
	{"EPIPE", syscall.EPIPE, http.StatusInternalServerError},
	{"ERANGE", syscall.ERANGE, http.StatusRequestedRangeNotSatisfiable},
	{"EROFS", syscall.EROFS, http.StatusForbidden},
	{"ESTALE", syscall.ESTALE, http.StatusGone},
	{"ETIMEDOUT", syscall.ETIMEDOUT, http.StatusRequestTimeout},
	{"EXDEV", syscall.EXDEV, http.StatusBadRequest},
}

// NewError describes err. It returns nil for nil.
func NewError(err error) *Error {
	if err == nil {
		return nil
	}
	e := &Error{Code: codes[0].name, Message: err.Error(), MessageBase64: Exact(err.Error())}
	errno, _ := errors.AsType[syscall.Errno](err)
	for _, cause := range causes {
		if !errors.Is(err, cause.err) {
			continue
		}
		if errno == 0 {
			errno = cause.errno
		}
		if !errors.Is(errno, cause.err) {
			e.Causes = append(e.Causes, cause.name)
		}
	}
	if i := slices.IndexFunc(codes, func(c code) bool { return c.errno == errno }); i >= 0 {
		e.Code = codes[i].name
	}
	return e
}

func (e *Error) Error() string { return Text(e.Message, e.MessageBase64) }

// Is matches the causes.
func (e *Error) Is(target error) bool {
	for _, cause := range causes {
		if cause.err == target {
			return slices.Contains(e.Causes, cause.name)
		}
	}
	return false
}

// Unwrap returns the errno.
func (e *Error) Unwrap() error { return e.code().errno }

func (e *Error) code() code {
	return codes[max(0, slices.IndexFunc(codes, func(c code) bool { return c.name == e.Code }))]
}

// Status is the HTTP status.
func (e *Error) Status() int {
	for _, cause := range causes {
		if cause.status != 0 && slices.Contains(e.Causes, cause.name) {
			return cause.status
		}
	}
	return e.code().status
}

// WriteError answers a request with err.
func WriteError(w http.ResponseWriter, r *http.Request, err error) {
	failure := Failure{NewError(err)}
	switch failure.GetStatus() {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
	case http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "1")
	}
	if r.ContentLength != 0 && r.ProtoMajor == 1 {
		w.Header().Set("Connection", "close") // or else net/http first waits for the rest of the body
	}
	WriteJSON(w, failure.GetStatus(), &failure)
}

// WriteJSON answers a request with one of this package's types.
func WriteJSON(w http.ResponseWriter, status int, value any) {
	data, _ := json.Marshal(value) // each of them can be
	data = append(data, '\n')
	w.Header().Set("Content-Type", JSON)
	w.Header().Set("Content-Length", strconv.Itoa(len(data)))
	w.WriteHeader(status)
	_, _ = w.Write(data) // nobody else could be told
}
