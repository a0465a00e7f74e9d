package commands

import (
	"bytes"
	"cmp"
	"fmt"
	"image"
	"image/gif"
	"image/jpeg"
	"image/png"
	"io"
	"io/fs"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/gabriel-vasile/mimetype"
	utf16 "golang.org/x/text/encoding/unicode"

	"github.com/vfsmirror/vfsmirror/internal/lazy"
	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
	"github.com/vfsmirror/vfsmirror/sandbox/internal/message"
)

var fileUtility = tool.Utility{Run: runFile, Usage: "FILE...",
	Flags: "b|brief h|no-dereference i|mime L|dereference N|no-pad mime-encoding mime-type"}

// sniffedBytes is how much of a file decides what it is.
const sniffedBytes = 64 << 10

// A fileType is what file says of one, in its three ways.
type fileType struct{ description, mime, encoding string }

func runFile(c *tool.Call) error {
	widest := 0
	for i := 0; i < len(c.Operands) && !c.Has("N"); i++ {
		widest = max(widest, c.Width(fileLabel(c, c.Operands[i])))
	}
	return c.Each(c.Operands, func(name string) error {
		kind, err := identify(c, name)
		if tool.IsMissing(err) {
			text := "cannot open `" + name + "' (" + message.Describe(err) + ")"
			kind = fileType{text, text, text}
		} else if err != nil {
			return tool.About(name, err)
		}
		if label := fileLabel(c, name); !c.Has("b") {
			c.Print(label + ": " + strings.Repeat(" ", max(widest-c.Width(label), 0)))
		}
		switch withType, withEncoding := c.Has("i", "mime-type"), c.Has("i", "mime-encoding"); {
		case withType && withEncoding && err == nil && kind.encoding != "":
			c.PrintLine(kind.mime + "; charset=" + kind.encoding)
		case withType:
			c.PrintLine(kind.mime)
		case withEncoding:
			c.PrintLine(cmp.Or(kind.encoding, "binary"))
		default:
			c.PrintLine(kind.description)
		}
		return nil
	})
}

func fileLabel(c *tool.Call, name string) string {
	if name == "-" {
		return "/dev/stdin"
	}
	return c.Escape(name, "")
}

func identify(c *tool.Call, name string) (fileType, error) {
	if name != "-" {
		switch n, err := c.Stat(name, c.Last("h", "L").Name == "L"); {
		case err != nil:
			return fileType{}, err
		case n.Mode.IsDir():
			return fileType{"directory", "inode/directory", "binary"}, nil
		case n.IsSymlink():
			description := "symbolic link to " + c.Escape(n.Target, "")
			if _, err := c.Stat(name, true); tool.IsMissing(err) {
				description = "broken " + description
			}
			return fileType{description, "inode/symlink", ""}, nil
		case n.Mode&fs.ModeDevice != 0:
			return fileType{"character special", "inode/chardevice", "binary"}, nil
		}
	}
	var start bytes.Buffer
	err := c.WithInput(name, func(in *tool.Input) error { return tool.CopyStream(&start, io.LimitReader(in, sniffedBytes)) })
	return sniff(start.Bytes()), err
}

// formatNames describe the commonest formats. Any other goes by its MIME type.
var formatNames = map[string]string{
	"application/gzip": "gzip compressed data", "application/json": "JSON text data",
	"application/octet-stream": "data", "application/pdf": "PDF document", "application/vnd.sqlite3": "SQLite 3.x database",
	"application/wasm": "WebAssembly (wasm) binary module", "application/x-bzip2": "bzip2 compressed data",
	"application/x-executable": "ELF executable", "application/x-sharedlib": "ELF shared object",
	"application/x-tar": "POSIX tar archive", "application/x-xz": "XZ compressed data",
	"application/zip": "Zip archive data", "application/zstd": "Zstandard compressed data",
	"image/gif": "GIF image data", "image/jpeg": "JPEG image data", "image/png": "PNG image data",
	"image/svg+xml": "SVG Scalable Vector Graphics image", "image/webp": "Web/P image",
}

// scripts are the kinds of script, by their interpreters.
var scripts = map[string]fileType{
	"sh":     {description: "POSIX shell", mime: "text/x-shellscript"},
	"bash":   {description: "Bourne-Again shell", mime: "text/x-shellscript"},
	"node":   {description: "Node.js", mime: "application/javascript"},
	"perl":   {description: "Perl", mime: "text/x-perl"},
	"python": {description: "Python", mime: "text/x-script.python"},
}

var interpreterLine = lazy.Regexp(`^#! ?\S*/(?:env +)?([a-z]+)`)

func sniff(data []byte) fileType {
	switch len(data) {
	case 0:
		return fileType{"empty", "inode/x-empty", "binary"}
	case 1:
		return fileType{"very short file (no magic)", "application/octet-stream", "binary"}
	}
	mime, _, _ := strings.Cut(mimetype.Detect(data).String(), ";")
	text, charset, encoding := decodeText(data)
	if encoding == "" || mime == "application/pdf" {
		if strings.HasPrefix(mime, "text/") {
			mime = "application/octet-stream"
		}
		return fileType{cmp.Or(formatNames[mime], mime) + imageSize(data), mime, "binary"}
	}
	if mime == "application/json" || mime == "image/svg+xml" {
		return fileType{formatNames[mime], mime, encoding}
	}
	kind := fileType{charset + " text", "text/plain", encoding}
	if m := interpreterLine().FindStringSubmatch(text); m != nil && scripts[m[1]].mime != "" {
		kind.description = scripts[m[1]].description + " script, " + kind.description + " executable"
		kind.mime = scripts[m[1]].mime
	} else if mime == "text/html" {
		kind.description, kind.mime = "HTML document, "+kind.description, mime
	}
	kind.description += lineRemarks(text)
	return kind
}

// imageSize returns the width and height of a PNG, GIF or JPEG image, to follow its description.
func imageSize(data []byte) string {
	for _, decode := range []func(io.Reader) (image.Config, error){png.DecodeConfig, gif.DecodeConfig, jpeg.DecodeConfig} {
		if config, err := decode(bytes.NewReader(data)); err == nil {
			return fmt.Sprintf(", %d x %d", config.Width, config.Height)
		}
	}
	return ""
}

// decodeText returns data as text, and the two names of its encoding, which are empty if it is not text.
func decodeText(data []byte) (text, charset, encoding string) {
	for i := 1; i < utf8.UTFMax && len(data) > sniffedBytes-utf8.UTFMax && !utf8.Valid(data); i++ {
		data = data[:len(data)-1] // a character may have been cut
	}
	text = string(data)
	switch {
	case strings.HasPrefix(text, "\xff\xfe"):
		text, _ = utf16.UTF16(utf16.LittleEndian, utf16.UseBOM).NewDecoder().String(text) // it replaces what is wrong
		return text, "Unicode text, UTF-16, little-endian", "utf-16le"
	case strings.HasPrefix(text, "\xfe\xff"):
		text, _ = utf16.UTF16(utf16.BigEndian, utf16.UseBOM).NewDecoder().String(text)
		return text, "Unicode text, UTF-16, big-endian", "utf-16be"
	case strings.ContainsFunc(text, func(r rune) bool { return r < '\a' || r > '\r' && r < ' ' && r != '\x1b' || r == '\x7f' }):
		return "", "", ""
	case !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf }):
		return text, "ASCII", "us-ascii"
	case strings.HasPrefix(text, "\ufeff") && utf8.ValidString(text):
		return text[len("\ufeff"):], "Unicode text, UTF-8 (with BOM)", "utf-8"
	case utf8.ValidString(text):
		return text, "Unicode text, UTF-8", "utf-8"
	case slices.ContainsFunc(data, func(b byte) bool { return 0x80 <= b && b < 0xa0 && b != 0x85 }):
		return text, "Non-ISO extended-ASCII", "unknown-8bit"
	}
	return text, "ISO-8859", "iso-8859-1"
}

// lineRemarks points out long lines, line ends other than LF, and escape sequences.
func lineRemarks(text string) (remarks string) {
	const longLine = 300
	longest := 0
	for line := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '\r' || r == '\n' }) {
		longest = max(longest, utf8.RuneCountInString(line))
	}
	if longest > longLine {
		remarks = fmt.Sprintf(", with very long lines (%d)", longest)
	}
	var ends []string
	crlf := strings.Count(text, "\r\n")
	if crlf > 0 {
		ends = append(ends, "CRLF")
	}
	if strings.Count(text[:len(text)-min(len(text), 1)], "\r") > crlf {
		ends = append(ends, "CR")
	}
	if strings.Count(text, "\n") > crlf {
		ends = append(ends, "LF")
	}
	if list := cmp.Or(strings.Join(ends, ", "), "no"); list != "LF" {
		remarks += ", with " + list + " line terminators"
	}
	if strings.Contains(text, "\x1b") {
		remarks += ", with escape sequences"
	}
	return remarks
}
