package mcp

import (
	"bytes"
	"io"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/vfsmirror/vfsmirror/memvfs"
)

// headBytes is how much of a file tells its format.
const headBytes = 8000

// A format is how a text file is saved. A model sees and sends plain UTF-8 with LF.
type format struct {
	mark *byteOrderMark // nil if there is none
	crlf bool           // every line ends so
}

type byteOrderMark struct {
	bytes, name string
	encoding    encoding.Encoding
}

const utf8Mark = "\ufeff"

var marks = []byteOrderMark{
	{utf8Mark, "UTF-8 with a BOM", unicode.UTF8BOM},
	{"\xff\xfe", "UTF-16", unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)},
	{"\xfe\xff", "UTF-16", unicode.UTF16(unicode.BigEndian, unicode.UseBOM)},
}

func headOf(content memvfs.Content) ([]byte, error) {
	head := make([]byte, min(content.Size(), headBytes))
	_, err := io.ReadFull(io.NewSectionReader(content, 0, content.Size()), head)
	return head, err
}

// formatOf takes a file with a NUL in its head for binary, as git does.
func formatOf(head []byte) (f format, isText bool) {
	for i, mark := range marks {
		if bytes.HasPrefix(head, []byte(mark.bytes)) {
			f.mark = &marks[i]
		}
	}
	if f.mark != nil {
		head, _ = f.mark.encoding.NewDecoder().Bytes(head) // it replaces what it cannot read
	}
	if bytes.IndexByte(head, 0) >= 0 {
		return format{}, false
	}
	lines := bytes.Count(head, []byte("\n"))
	f.crlf = lines > 0 && bytes.Count(head, []byte("\r\n")) == lines
	return f, true
}

func (f format) decode(r io.Reader) io.Reader {
	if f.mark == nil {
		return r
	}
	return f.mark.encoding.NewDecoder().Reader(r)
}

// encode leaves the line endings of a text that has a CR of its own.
func (f format) encode(text string) (string, error) {
	if f.crlf && !strings.Contains(text, "\r") {
		text = strings.ReplaceAll(text, "\n", "\r\n")
	}
	if f.mark == nil {
		return text, nil
	}
	return f.mark.encoding.NewEncoder().String(strings.TrimPrefix(text, utf8Mark))
}

// notes are to follow other facts about the file.
func (f format) notes() (notes string) {
	if f.mark != nil {
		notes += ", " + f.mark.name
	}
	if f.crlf {
		notes += ", CRLF"
	}
	return notes
}
