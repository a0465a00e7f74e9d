package mcp

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/vfsmirror/vfsmirror/internal/protocol"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/mirror/live"
)

// maxImageBytes is 5 MB in base64, which is the most that models take.
const maxImageBytes = 3_750_000

var imageTypes = []string{"image/png", "image/jpeg", "image/gif", "image/webp"}

const readHelp = `Read a text file, view a PNG, JPEG, GIF or WebP image, or list a directory.
Each line of a file comes behind its number and a tab, which are not part of it. The last line of the answer gives the file's version, for edit and write.`

type readArgs struct {
	Path string `json:"path" jsonschema:"Absolute, or relative to the workspace"`
	window
	Snapshot string `json:"snapshot,omitempty" jsonschema:"Read the file as it was in this snapshot"`
}

func (c *call) read(args readArgs) ([]sdk.Content, error) {
	p, err := args.page(maxLines)
	if err != nil {
		return nil, err
	}
	name, err := c.locate(args.Path)
	if err != nil {
		return nil, err
	}
	listing, err := c.session.List(c.ctx, name, live.Query{Follow: true, At: args.Snapshot})
	if err != nil {
		return nil, err
	}
	defer listing.Close()
	e := &listing.Entries[0]
	if e.Mode.IsDir() {
		return c.readDir(e.Path, args.Snapshot, p)
	}
	head, err := headOf(e.Content)
	if err != nil {
		return nil, err
	}
	f, isText := formatOf(head)
	if !isText {
		return readImage(e, http.DetectContentType(head))
	}
	p.numbered = true
	if err := c.copyText(p, f, e.Content); err != nil {
		return nil, err
	}
	lines, notes := p.finish("[The file is empty.]"), f.notes()
	if !utf8.ValidString(lines) {
		notes += ", not UTF-8: \ufffd stands for other bytes, which edit keeps and write would lose"
	}
	return text("%s[%d bytes%s, version %s]", lines, e.Size(), notes, protocol.Tag(memvfs.Version{Ino: e.Ino, Ctime: e.Ctime})), nil
}

// copyText heeds the context, since a file may be gigabytes without a newline.
func (c *call) copyText(p *page, f format, content memvfs.Content) error {
	from := f.decode(io.NewSectionReader(content, 0, content.Size()))
	for c.ctx.Err() == nil {
		_, err := io.CopyN(p, from, min(content.Size()+1, 1<<20))
		if errors.Is(err, io.EOF) || errors.Is(err, errPageFull) {
			return nil
		}
		if err != nil {
			return err
		}
	}
	return c.ctx.Err()
}

func readImage(e *memvfs.Entry, mediaType string) ([]sdk.Content, error) {
	switch {
	case !slices.Contains(imageTypes, mediaType):
		return nil, fmt.Errorf("%s is binary (%s, %d bytes); in bash, xxd shows its bytes", shown(e.Path), mediaType, e.Size())
	case e.Size() > maxImageBytes:
		return nil, fmt.Errorf("%s is an image of %d bytes, and only those of up to %d can be viewed", shown(e.Path), e.Size(), maxImageBytes)
	}
	data, err := e.Content.Bytes()
	return []sdk.Content{&sdk.ImageContent{Data: data, MIMEType: mediaType}}, err
}

func (c *call) readDir(dir, snapshot string, p *page) ([]sdk.Content, error) {
	listing, err := c.session.List(c.ctx, dir, live.Query{Depth: 1, At: snapshot, NoContent: true})
	if err != nil {
		return nil, err
	}
	defer listing.Close()
	for _, e := range listing.Entries[1:] {
		line := shown(path.Base(e.Path))
		if e.Mode.IsDir() {
			line += "/"
		} else if e.Target != "" {
			line += " -> " + shown(e.Target)
		}
		fmt.Fprintln(p, line)
	}
	return text("%s[the directory %s]", p.finish("[It is empty.]"), shown(dir)), nil
}

const writeHelp = `Write a whole text file, and make its directories. To change part of a file, use edit.
A file that exists keeps its mode, its encoding and its line endings.`

type writeArgs struct {
	Path    string `json:"path" jsonschema:"Absolute, or relative to the workspace"`
	Content string `json:"content"`
	Version string `json:"version,omitempty" jsonschema:"From your last read, write or edit of the file. Give it whenever you have one: the call is then refused if the file has changed since"`
}

func (c *call) write(args writeArgs) ([]sdk.Content, error) {
	name, expected, err := c.target(args.Path, args.Version)
	if err != nil {
		return nil, err
	}
	f, err := c.formatAt(name)
	if err != nil {
		return nil, err
	}
	data, err := f.encode(args.Content)
	if err != nil {
		return nil, err
	}
	opts := &live.PutOptions{Parents: true, If: expected, Written: new(memvfs.Version)}
	if err := c.session.Put(c.ctx, name, strings.NewReader(data), 0o644, opts); err != nil {
		return nil, err
	}
	return text("Wrote %s [%d bytes%s, version %s]", shown(c.absolute(args.Path)), len(data), f.notes(), protocol.Tag(*opts.Written)), nil
}

// target returns the file to change, and the version that it must have, if any.
func (c *call) target(name, version string) (string, *memvfs.Version, error) {
	name, err := c.locate(name)
	if err != nil || version == "" {
		return name, nil, err
	}
	expected, err := protocol.ParseTag(version)
	return name, &expected, err
}

// formatAt gives the plain format for a file that is missing or binary.
func (c *call) formatAt(name string) (format, error) {
	listing, err := c.session.List(c.ctx, name, live.Query{Follow: true})
	if errors.Is(err, fs.ErrNotExist) {
		return format{}, nil
	}
	if err != nil {
		return format{}, err
	}
	defer listing.Close()
	head, err := headOf(listing.Entries[0].Content)
	f, _ := formatOf(head)
	return f, err
}

const editHelp = `Replace exact text in a file. It is refused, and nothing changes, unless old_text occurs exactly once.
Copy old_text from what read showed, with its indentation and without the line numbers. Write line breaks as LF: the file keeps its own.`

type editArgs struct {
	Path       string `json:"path" jsonschema:"Absolute, or relative to the workspace"`
	OldText    string `json:"old_text"`
	NewText    string `json:"new_text"`
	ReplaceAll bool   `json:"replace_all,omitempty" jsonschema:"Replace every occurrence"`
	Version    string `json:"version,omitempty" jsonschema:"From your last read, write or edit of the file. Give it whenever you have one: the call is then refused if the file has changed since"`
}

func (c *call) edit(args editArgs) ([]sdk.Content, error) {
	if args.OldText == args.NewText {
		return nil, errors.New("old_text and new_text are the same")
	}
	name, expected, err := c.target(args.Path, args.Version)
	if err != nil {
		return nil, err
	}
	version, err := c.session.Replace(c.ctx, name, live.Replacement{Old: args.OldText, New: args.NewText, All: args.ReplaceAll, If: expected})
	if err != nil {
		return nil, err
	}
	return text("Edited %s [version %s]", shown(c.absolute(args.Path)), protocol.Tag(version)), nil
}
