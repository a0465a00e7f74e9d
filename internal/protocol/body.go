package protocol

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"syscall"
	"unicode/utf8"
)

// ReadAll reads a request's body, of this Content-Length, unless it has more than limit bytes.
func ReadAll(body io.Reader, length, limit int64) ([]byte, error) {
	if length <= limit {
		data, err := io.ReadAll(io.LimitReader(body, limit+1))
		if int64(len(data)) <= limit {
			return data, BodyError(err)
		}
	}
	return nil, Errorf(syscall.E2BIG, "the request's body is over its limit of %d bytes", limit)
}

// BodyError words the error of reading a request's body.
func BodyError(err error) error {
	switch {
	case err == nil || err == io.EOF: //nolint:errorlint // a reader returns it bare
		return err
	case errors.Is(err, os.ErrDeadlineExceeded):
		return Errorf(syscall.ETIMEDOUT, "the request's body stalled")
	}
	// It must not match io.ErrUnexpectedEOF, which a reader of archives may take for the end.
	return Invalid("the request's body: %v", err)
}

// Unmarshal decodes a request. It refuses what a lenient decoder would drop or mangle.
func Unmarshal(data []byte, into any) error {
	if !utf8.Valid(data) {
		return Invalid("the request's JSON is not UTF-8; send such bytes as KEY_base64")
	}
	if err := CheckValues(data, MaxValues); err != nil {
		return err
	}
	decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(data, []byte("\ufeff"))))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		return Invalid("the request's JSON: %v", err)
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return Invalid("the request has more than one JSON value")
	}
	return nil
}

// CheckValues refuses JSON whose arrays and objects have more than about limit members in all.
func CheckValues(data []byte, limit int) error {
	if bytes.Count(data, []byte(",")) < limit {
		return nil
	}
	commas, inString := 0, false
	for i := 0; i < len(data); i++ {
		switch {
		case data[i] == '\\':
			i++
		case data[i] == '"':
			inString = !inString
		case data[i] == ',' && !inString:
			commas++
		}
	}
	if commas >= limit {
		return Errorf(syscall.E2BIG, "the request's JSON has more than %d values", limit)
	}
	return nil
}
