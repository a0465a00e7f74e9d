// Package patch is GNU patch, for unified, context and normal diffs and for git's headers.
//
// It has no terminal, so it takes the default answer to each question, and prints both.
package patch

import (
	"fmt"
	"io"
	"strings"

	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
)

// Utility is the command.
var Utility = tool.Utility{Run: run, Usage: "[FILE [PATCH]]", Trouble: 2,
	Flags: "p|strip# i|input= d|directory= o|output= r|reject-file= R|reverse N|forward f|force t|batch s|silent|quiet verbose " +
		"F|fuzz# l|ignore-whitespace E|remove-empty-files b|backup z|suffix= backup-if-mismatch no-backup-if-mismatch " +
		"dry-run binary u|unified c|context n|normal"}

const (
	statusRejected = 1
	defaultFuzz    = 2
)

type patcher struct {
	*tool.Call
	messages io.Writer
	held     int // bytes, besides those of the current file

	// The diffs of one git commit all refer to the files as they were before it, which matters for
	// the sources of copies and renames. Among those files, some were displaced by another.
	sources, renamed  map[string]bool
	before, displaced map[string]*file

	saved  map[string]bool   // the backups that were made
	reject map[string]string // the reject files that were written
	output strings.Builder   // for -o
}

func run(c *tool.Call) error {
	if err := c.Expect(0, 2); err != nil {
		return err
	}
	if err := c.RefuseVariables("SIMPLE_BACKUP_SUFFIX", "VERSION_CONTROL", "PATCH_VERSION_CONTROL"); err != nil {
		return err
	}
	if c.Has("d") {
		if err := c.Chdir(c.Value("d", "")); err != nil {
			return tool.While(err, "cannot change to directory %s", c.Value("d", ""))
		}
	}
	if suffix := c.Value("z", ".orig"); suffix == "" || strings.Contains(suffix, "/") {
		return tool.Problem("invalid suffix %s", suffix)
	}
	p := &patcher{Call: c, messages: c.Out, sources: map[string]bool{}, renamed: map[string]bool{},
		before: map[string]*file{}, displaced: map[string]*file{}, saved: map[string]bool{}, reject: map[string]string{}}
	if c.Value("o", "") == "-" {
		p.messages = c.Stderr
	}
	diffs, err := p.readPatch()
	if err != nil {
		return err
	}
	for _, d := range diffs {
		if c.Has("R") {
			d.reverse()
		}
		source := p.strip(d.old.name)
		p.sources[source] = p.sources[source] || d.renames || d.copies
		p.renamed[source] = p.renamed[source] || d.renames
	}
	for _, d := range diffs {
		if err := p.apply(d); err != nil {
			return err
		}
	}
	if rejects := p.reject[p.Value("r", "-")]; rejects != "" {
		err = p.writeNamed("r", rejects)
	}
	if err == nil && c.Has("o") {
		err = p.writeNamed("o", p.output.String())
	}
	return err
}

func (p *patcher) readPatch() ([]*diff, error) {
	name := p.Value("i", "-")
	if len(p.Operands) == 2 {
		name = p.Operands[1]
	}
	var content strings.Builder
	if err := p.ReadInto(&content, name, maxText); err != nil {
		return nil, err
	}
	text := strings.TrimPrefix(content.String(), "\uFEFF")
	if strings.HasPrefix(text, "\xff\xfe") || strings.HasPrefix(text, "\xfe\xff") {
		return nil, tool.Problem("the patch is in UTF-16; save it as UTF-8")
	}
	if strings.Contains(text, "\r") && !strings.Contains(text, "\n") {
		return nil, tool.Problem("the lines of the patch end in CR alone; save it with LF or CRLF")
	}
	if first, _, _ := strings.Cut(text, "\n"); text != "" && !strings.HasSuffix(text, "\n") {
		text += first[len(strings.TrimSuffix(first, "\r")):] + "\n"
	}
	lines, size, err := p.split(text)
	if err != nil {
		return nil, err
	}
	p.held = size
	return parse(lines, p.Has("binary"))
}

// writeNamed writes the file that an option names.
func (p *patcher) writeNamed(option, text string) error {
	if p.Has("dry-run") {
		return nil
	}
	return p.ToFile(p.Value(option, ""), func() error {
		p.Print(text)
		return nil
	})
}

// complain prints a message even under -s.
func (p *patcher) complain(format string, args ...any) { fmt.Fprintf(p.messages, format, args...) }

func (p *patcher) say(format string, args ...any) {
	if !p.Has("s") {
		p.complain(format, args...)
	}
}

func plural(count int) string {
	if count == 1 {
		return ""
	}
	return "s"
}

// show quotes a name only if a shell would need that.
func (p *patcher) show(name string) string {
	if quoted := p.Quote(name); quoted != "'"+name+"'" || strings.ContainsAny(name, " !\"$&()*;<=>?[\\^`|") {
		return quoted
	}
	return name
}
