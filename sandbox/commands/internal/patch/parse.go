package patch

import (
	"errors"
	"fmt"
	"path"
	"strconv"
	"strings"
	"time"
)

// A diff is the part of a patch that is about one file.
type diff struct {
	old, new side
	index    string // the name on an Index: line
	hunks    []*hunk

	git, renames, copies, binary bool
	startsCommit                 bool // a header of git log or format-patch precedes it
	crlf                         bool // the patch itself was saved with CRLF

	leadIn []string // the text before the first hunk
	line   int      // of that hunk
}

// A side is what a diff says of the file before it, or after it.
type side struct {
	name, stamp string
	mode        uint64 // as git writes it, or 0
	absent      bool
}

const (
	devNull     = "/dev/null"
	typeBits    = 0o170000
	symlinkType = 0o120000
	regularType = 0o100000
)

func (d *diff) reverse() {
	d.old, d.new = d.new, d.old
	for _, h := range d.hunks {
		h.reverse()
	}
}

// A parser reads a whole patch before anything is applied, so a malformed one changes nothing.
type parser struct {
	lines  []string
	next   int
	binary bool // a CR is part of its line

	// How the current diff is wrapped.
	indent string
	crlf   bool
}

var errGarbage = errors.New("only garbage was found in the patch input")

func parse(lines []string, binary bool) (diffs []*diff, err error) {
	p := &parser{lines: lines, binary: binary}
	for p.next < len(lines) {
		d, err := p.diff()
		if err != nil {
			return nil, err
		}
		if d.git || d.binary || d.hunks != nil {
			diffs = append(diffs, d)
		}
	}
	if len(diffs) == 0 && len(lines) > 0 {
		return nil, errGarbage
	}
	return diffs, nil
}

// peek returns a line that lies ahead, with its newline, or "" past the end.
func (p *parser) peek(ahead int) string {
	if p.next+ahead >= len(p.lines) {
		return ""
	}
	text := strings.TrimPrefix(p.lines[p.next+ahead], p.indent)
	if p.crlf && strings.HasSuffix(text, "\r\n") {
		return text[:len(text)-2] + "\n"
	}
	return text
}

func (p *parser) malformed(reason string) error {
	return fmt.Errorf("malformed patch at line %d: %s", min(p.next+1, len(p.lines)), reason)
}

// diff reads up to the end of the next diff. It passes over any other text.
func (p *parser) diff() (*diff, error) {
	d, first := new(diff), p.next
	for ; p.next < len(p.lines); p.next++ {
		raw := p.lines[p.next]
		text := strings.TrimLeft(raw, " \t")
		p.indent = raw[:len(raw)-len(text)]
		read, err := p.format(d)
		if err != nil {
			return nil, err
		}
		if read != nil {
			d.leadIn, d.line = p.lines[first:p.next], p.next+1
			return d, p.hunks(d, read)
		}
		text = strings.TrimRight(text, "\r\n")
		if d.git && (strings.HasPrefix(text, "diff ") || startsCommit(raw)) {
			break
		}
		d.startsCommit = d.startsCommit || startsCommit(raw)
		if d.header(text) {
			d.crlf = strings.HasSuffix(raw, "\r\n") && !p.binary
		}
		if d.binary {
			p.next++
			break
		}
	}
	d.leadIn, d.line = p.lines[first:p.next], p.next
	return d, nil
}

func startsCommit(text string) bool {
	return strings.HasPrefix(text, "From ") || strings.HasPrefix(text, "commit ")
}

// format returns the reader of the hunk that starts at the current line, if one does.
func (p *parser) format(d *diff) (func() (*hunk, error), error) {
	p.crlf = d.crlf
	text, named := p.peek(0), d.old.name+d.new.name != ""
	switch {
	case strings.HasPrefix(text, "@@") && (named || strings.HasPrefix(text, "@@ -")):
		return p.unified, nil
	case strings.HasPrefix(text, contextRule) && strings.HasPrefix(p.peek(1), "*** "):
		return p.context, nil
	case p.atNormal():
		d.crlf = strings.HasSuffix(text, "\r\n") && !p.binary || d.crlf
		p.crlf = d.crlf
		return p.normal, nil
	case strings.HasPrefix(text, "*** Begin Patch"):
		return nil, errors.New(`the format of "*** Begin Patch" is not supported; write a unified diff`)
	}
	return nil, nil
}

func (p *parser) hunks(d *diff, read func() (*hunk, error)) error {
	for {
		h, err := read()
		if err != nil || h == nil {
			return err
		}
		d.hunks = append(d.hunks, h)
	}
}

// header takes in a line that precedes the hunks, and reports whether it named a file.
func (d *diff) header(text string) bool {
	word, rest, _ := strings.Cut(text, " ")
	switch {
	case word == "***", word == "+++":
		d.setName(word == "+++", rest)
	case word == "---": // the new file of a context diff, and the old one of a unified diff
		d.setName(d.old.name != "" && d.new.name == "" && !d.git, rest)
	case word == "Index:":
		d.index = strings.TrimSpace(rest)
	case strings.HasPrefix(text, "diff --git "):
		*d = diff{git: true, startsCommit: d.startsCommit}
		d.old.name, d.new.name = splitNames(strings.TrimPrefix(text, "diff --git "))
	case word == "diff":
		*d = diff{startsCommit: d.startsCommit}
		return false
	default:
		if d.git {
			d.gitHeader(text)
		}
		return false
	}
	return true
}

func (d *diff) gitHeader(text string) {
	last := strings.LastIndexByte(text, ' ')
	mode, _ := strconv.ParseUint(text[last+1:], 8, 32)
	switch key := text[:max(last, 0)]; {
	case key == "old mode":
		d.old.mode = mode
	case key == "new mode":
		d.new.mode = mode
	case key == "deleted file mode":
		d.old.mode, d.new.absent = mode, true
	case key == "new file mode":
		d.new.mode, d.old.absent = mode, true
	case strings.HasPrefix(key, "index "):
		d.old.mode, d.new.mode = mode, mode
	case strings.HasPrefix(text, "rename to "):
		d.renames = true
	case strings.HasPrefix(text, "copy to "):
		d.copies = true
	case text == "GIT binary patch", strings.HasPrefix(text, "Binary files "):
		d.binary = true
	}
}

// setName reads a name and a time. diff -N gives a missing file the time 0.
func (d *diff) setName(isNew bool, text string) {
	s := &d.old
	if isNew {
		s = &d.new
	}
	name, stamp := cutName(strings.TrimLeft(text, " "))
	when, err := time.ParseInLocation("2006-01-02 15:04:05 -0700", strings.TrimSpace(stamp), time.UTC)
	if err != nil {
		when, err = time.ParseInLocation(time.ANSIC, strings.TrimSpace(stamp), time.UTC)
	}
	s.absent = name == devNull || err == nil && when.Unix() == 0
	s.name, s.stamp = name, stamp
}

// cutName takes a name that is quoted, or that ends at a tab or else at a space.
func cutName(text string) (name, rest string) {
	if quoted, err := strconv.QuotedPrefix(text); err == nil && text[0] == '"' {
		name, _ = strconv.Unquote(quoted)
		return name, text[len(quoted):]
	}
	end := strings.IndexByte(text, '\t')
	if end < 0 {
		end = strings.IndexByte(text+" ", ' ')
	}
	return strings.TrimRight(text[:end], " "), text[end:]
}

// splitNames reads the two names behind "diff --git", in which git does not quote spaces.
func splitNames(text string) (old, new string) {
	old, rest := cutName(text)
	middle := len(text) / 2
	switch second := max(strings.Index(text, ` "`), strings.Index(text, " b/")); {
	case strings.HasPrefix(text, `"`):
	case middle > 0 && text[middle] == ' ' && path.Base(text[:middle]) == path.Base(text[middle+1:]):
		old, rest = text[:middle], text[middle:]
	case second >= 0:
		old, rest = text[:second], text[second:]
	}
	new, _ = cutName(strings.TrimLeft(rest, " ") + "\t")
	return old, new
}
