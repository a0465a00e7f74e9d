package live

import (
	"bytes"
	"strings"
	"syscall"

	"github.com/vfsmirror/vfsmirror/internal/protocol"
)

var errTooLargeToEdit = protocol.Errorf(syscall.EFBIG, "text is replaced only in files of up to %d MiB", protocol.MaxEdited>>20)

var lf, crlf = []byte("\n"), []byte("\r\n")

// replaceIn returns data with the replacement made.
func (r Replacement) replaceIn(data []byte) ([]byte, error) {
	old, searched := []byte(r.Old), data
	isText := bytes.IndexByte(data, 0) < 0
	foldsEndings := isText && !strings.Contains(r.Old, "\r") && bytes.Contains(data, crlf)
	if foldsEndings {
		searched = bytes.ReplaceAll(data, crlf, lf)
	}
	first := bytes.Index(searched, old)
	switch {
	case first < 0 && (bytes.HasPrefix(data, []byte("\xff\xfe")) || bytes.HasPrefix(data, []byte("\xfe\xff"))):
		return nil, protocol.Invalid("the file is UTF-16, in which text cannot be replaced; write the whole of it")
	case first < 0:
		return nil, protocol.Invalid("the old text is not in the file")
	case !r.All && bytes.Contains(searched[first+1:], old):
		line := 1 + bytes.Count(searched[:first], lf)
		return nil, protocol.Invalid("the old text is in the file more than once, first on line %d; give more of what is around it, or replace all", line)
	case int64(len(data))+int64(bytes.Count(searched, old))*int64(len(r.New)-len(r.Old)) > protocol.MaxEdited:
		return nil, errTooLargeToEdit
	case foldsEndings:
		return replaceKeepingEndings(data, searched, old, r.New), nil
	}
	return bytes.ReplaceAll(data, old, []byte(r.New)), nil
}

// replaceKeepingEndings looks for old in folded, which is data with LF for each CRLF. The new text
// gets the ending of the line on which the old one starts, and all else stays as it is.
func replaceKeepingEndings(data, folded, old []byte, text string) []byte {
	withCRLF := strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\n", "\r\n")
	out := make([]byte, 0, len(data)+len(withCRLF))
	lastEnding := bytes.LastIndexByte(data, '\n') // stands for that of a last line which has none
	at, ending := 0, -1
	for {
		before, after, found := bytes.Cut(folded, old)
		if !found {
			return append(out, data[at:]...)
		}
		start := skipFolded(data, at, len(before))
		if ending < start {
			from := min(start, lastEnding)
			ending = from + bytes.IndexByte(data[from:], '\n')
		}
		out = append(out, data[at:start]...)
		if ending > 0 && data[ending-1] == '\r' {
			out = append(out, withCRLF...)
		} else {
			out = append(out, text...)
		}
		at, folded = skipFolded(data, start, len(old)), after
	}
}

// skipFolded returns the index that is n bytes after at, where a CRLF counts as one.
func skipFolded(data []byte, at, n int) int {
	for range n {
		if bytes.HasPrefix(data[at:], crlf) {
			at++
		}
		at++
	}
	return at
}
