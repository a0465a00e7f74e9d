// Package protocol is what a session says over HTTP: its routes, the JSON of their requests and
// results, and the one shape of an error. Package live speaks it, package server makes its OpenAPI
// document from it, and mirrorctl prints the same results under --json.
//
// JSON cannot hold a string that is not UTF-8, so the exact bytes of such a KEY stand beside it, in KEY_base64.
package protocol

import (
	"fmt"
	"io/fs"
	"strconv"
	"strings"
	"syscall"
	"time"
	"unicode/utf8"

	"github.com/vfsmirror/vfsmirror/internal/posix"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// Version is what both sides put in [VersionHeader]. A request may leave it out.
const Version = "2"

// Headers.
const (
	VersionHeader = "Vfsmirror-Protocol"
	CallHeader    = "Vfsmirror-Call"  // names a call that is under way, for the routes under /calls
	ErrorTrailer  = "Vfsmirror-Error" // a [Failure], percent-encoded, for a client that sent "TE: trailers"
)

// Media types.
const (
	JSON   = "application/json"
	Lines  = "application/x-ndjson"
	Bytes  = "application/octet-stream"
	Frames = "application/vnd.vfsmirror.frames" // laid out in mirror/live/wire.go
)

// ShellHandler is the handler that /exec calls. It takes a terminal's id or "", a directory and a command line.
const ShellHandler = "shell"

// Limits.
const (
	MaxJSON       = 16 << 20 // bytes in a request
	MaxValues     = 500_000  // in its JSON, since each takes far more memory than bytes
	MaxListed     = 100_000  // entries in a listing that is JSON
	MaxEdited     = 16 << 20 // bytes in a file in which text is replaced
	MaxExecOutput = 4 << 20  // bytes kept of each stream, unless they are streamed
)

// Exact returns the KEY_base64 of a string, which is nil if JSON can hold it.
func Exact(text string) []byte {
	if utf8.ValidString(text) {
		return nil
	}
	return []byte(text)
}

// Text is the inverse of [Exact].
func Text(text string, exact []byte) string {
	if exact != nil {
		return string(exact)
	}
	return text
}

// ExactAll is [Exact] for a list.
func ExactAll(texts []string) (exact [][]byte) {
	if utf8.ValidString(strings.Join(texts, " ")) {
		return nil
	}
	for _, text := range texts {
		exact = append(exact, []byte(text))
	}
	return exact
}

// TextAll is [Text] for a list.
func TextAll(texts []string, exact [][]byte) []string {
	if exact == nil {
		return texts
	}
	texts = make([]string, len(exact))
	for i := range exact {
		texts[i] = string(exact[i])
	}
	return texts
}

// Time keeps the nanoseconds, which a JSON number would lose in most readers.
func Time(ns int64) time.Time { return time.Unix(0, ns).UTC() }

// TypeName is "file", "directory" or "symlink".
func TypeName(mode fs.FileMode) string {
	switch mode.Type() {
	case fs.ModeDir:
		return "directory"
	case fs.ModeSymlink:
		return "symlink"
	}
	return "file"
}

// ParseMode is the inverse of [TypeName] and posix.ModeOctal. An empty octal is otherwise.
func ParseMode(typeName, octal string, otherwise fs.FileMode) (fs.FileMode, error) {
	mode := otherwise
	if octal != "" {
		bits, err := strconv.ParseUint(octal, 8, 12)
		if err != nil {
			return 0, Invalid("the mode %q is not an octal number such as 0644", octal)
		}
		mode = posix.ModeFromBits(uint32(bits))
	}
	switch typeName {
	case "directory":
		mode |= fs.ModeDir
	case "symlink":
		mode |= fs.ModeSymlink
	}
	return mode, nil
}

// Tag is a version as it stands in JSON, and between the quotes of an ETag. That of a missing entry is empty.
func Tag(v memvfs.Version) string {
	if v == (memvfs.Version{}) {
		return ""
	}
	return strconv.FormatUint(v.Ino, 16) + "-" + strconv.FormatUint(uint64(v.Ctime), 16)
}

// ParseTag is the inverse of [Tag], with or without the quotes.
func ParseTag(tag string) (memvfs.Version, error) {
	if tag == "" {
		return memvfs.Version{}, nil
	}
	first, second, _ := strings.Cut(strings.Trim(tag, `"`), "-")
	ino, inoErr := strconv.ParseUint(first, 16, 64)
	ctime, ctimeErr := strconv.ParseUint(second, 16, 64)
	if inoErr != nil || ctimeErr != nil {
		return memvfs.Version{}, Invalid("%q is not one version as the session gave it", tag)
	}
	return memvfs.Version{Ino: ino, Ctime: int64(ctime)}, nil
}

// Invalid is EINVAL with an explanation.
func Invalid(format string, args ...any) error { return Errorf(syscall.EINVAL, format, args...) }

// Errorf returns an error that matches cause, and whose text is only the explanation.
func Errorf(cause error, format string, args ...any) error {
	return explained{cause, fmt.Sprintf(format, args...)}
}

type explained struct {
	cause error
	text  string
}

func (e explained) Error() string { return e.text }
func (e explained) Unwrap() error { return e.cause }
