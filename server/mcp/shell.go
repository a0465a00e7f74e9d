package mcp

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/vfsmirror/vfsmirror/mirror/live"
	"github.com/vfsmirror/vfsmirror/mirror/liveshell"
)

const (
	usualTimeout = 2 * time.Minute
	maxTimeout   = 10 * time.Minute
	usualResults = 200 // lines of a search
)

var errTimedOut = errors.New("timed out")

const bashHelp = `Run a bash script on the session's files, with the usual utilities: ls, cp, mv, rm, find, sed, awk, jq, rg, diff, patch, tar and more.
Other programs, such as git and node, exist only if command -v finds them. Each call starts afresh in the workspace, with no input.
The answer has stdout and stderr together: of long output, the start and the end.`

type bashArgs struct {
	Command string `json:"command"`
	Timeout int    `json:"timeout_seconds,omitempty" jsonschema:"After this long the script is killed. The default is 120, and the most 600"`
}

func (c *call) bash(args bashArgs) ([]sdk.Content, error) {
	if args.Timeout < 0 || args.Timeout > int(maxTimeout.Seconds()) {
		return nil, fmt.Errorf("timeout_seconds is from 1 to %.0f, not %d", maxTimeout.Seconds(), args.Timeout)
	}
	timeout := time.Duration(args.Timeout) * time.Second
	if timeout == 0 {
		timeout = usualTimeout
	}
	ctx, cancel := context.WithTimeoutCause(c.ctx, timeout, errTimedOut)
	defer cancel()
	session, argv := c.session, []string{"bash", "-c", "--", args.Command}
	if c.Shell != nil { // an owner lets no confined caller reach the host, so here only the launcher confines
		session, argv = c.Shell(c.unconfined), c.Mode.Wrap(c.Workspace, argv...)
	}
	var out ends
	status, err := liveshell.Run(ctx, session, c.Workspace, argv, live.Stdio{Stdout: &out, Stderr: &out})
	output := out.String()
	if output != "" && !strings.HasSuffix(output, "\n") {
		output += "\n"
	}
	switch {
	case err != nil && errors.Is(context.Cause(ctx), errTimedOut):
		return nil, fmt.Errorf("%s[Killed after %v. What it changed until then stays changed.]", output, timeout)
	case err != nil:
		return nil, fmt.Errorf("%s%w", output, err)
	}
	return text("%s[exit status %d]", output, status), nil
}

const globHelp = `Find files by name, sorted. A pattern without a slash, such as *.go, matches at any depth; one with a slash, such as src/**/*.{ts,tsx}, matches from the directory searched.`

// A scope is the arguments that choose the files of a search.
type scope struct {
	Path           string `json:"path,omitempty" jsonschema:"Where to search. The default is the workspace"`
	IncludeIgnored bool   `json:"include_ignored,omitempty" jsonschema:"Also search .git, and what .gitignore lists"`
}

type globArgs struct {
	Pattern string `json:"pattern"`
	scope
	window
}

func (c *call) glob(args globArgs) ([]sdk.Content, error) {
	p, err := args.page(usualResults)
	if err != nil {
		return nil, err
	}
	if args.Pattern == "" || !doublestar.ValidatePattern(args.Pattern) {
		return nil, fmt.Errorf("%q is not a glob pattern", args.Pattern)
	}
	base, pattern := doublestar.SplitPattern(args.Pattern)
	if !strings.Contains(args.Pattern, "/") {
		pattern = "**/" + pattern
	}
	if !path.IsAbs(base) {
		base = path.Join(c.absolute(args.Path), base)
	}
	args.Path = base
	prefix := strings.TrimSuffix(base, "/") + "/"
	matches := &names{each: func(name string) (err error) {
		if doublestar.MatchUnvalidated(pattern, strings.TrimPrefix(name, prefix)) {
			_, err = fmt.Fprintln(p, shown(name))
		}
		return err
	}}
	return c.search(args.scope, p, matches, "--files", "--null")
}

// names is a writer of names that each end in a NUL.
type names struct {
	each    func(name string) error
	pending []byte
}

func (n *names) Write(data []byte) (int, error) {
	n.pending = append(n.pending, data...)
	for {
		name, rest, ended := bytes.Cut(n.pending, []byte{0})
		if !ended {
			return len(data), nil
		}
		n.pending = rest
		if err := n.each(string(name)); err != nil {
			return 0, err
		}
	}
}

const grepHelp = `Search the content of files with ripgrep. Each match is shown as path:line:text. Binary files are skipped.`

type grepArgs struct {
	Pattern string `json:"pattern" jsonschema:"A regular expression, in ripgrep's syntax"`
	scope
	Glob       string `json:"glob,omitempty" jsonschema:"Search only the files that match this, such as *.ts"`
	Literal    bool   `json:"literal,omitempty" jsonschema:"The pattern is plain text"`
	IgnoreCase bool   `json:"ignore_case,omitempty"`
	Multiline  bool   `json:"multiline,omitempty" jsonschema:"A match may span lines"`
	Context    uint16 `json:"context,omitempty" jsonschema:"How many lines to show before and after each match"`
	NamesOnly  bool   `json:"names_only,omitempty" jsonschema:"Show only the paths of the files that match"`
	window
}

func (c *call) grep(args grepArgs) ([]sdk.Content, error) {
	p, err := args.page(usualResults)
	if err != nil {
		return nil, err
	}
	flags := []string{
		"--line-number", "--with-filename", "--crlf", "--max-columns=500", "--max-columns-preview",
		"--context=" + strconv.Itoa(int(args.Context)), "--regexp", args.Pattern,
	}
	for flag, wanted := range map[string]bool{
		"--fixed-strings": args.Literal, "--ignore-case": args.IgnoreCase,
		"--multiline": args.Multiline, "--files-with-matches": args.NamesOnly,
	} {
		if wanted {
			flags = append(flags, flag)
		}
	}
	return c.search(args.scope, p, p, append(flags, globFlags(args.Glob)...)...)
}

// globFlags makes a file type of a glob where it can, since one such as * would bring back all that is ignored.
func globFlags(glob string) []string {
	name := strings.TrimPrefix(glob, "**/")
	switch {
	case glob == "":
		return nil
	case strings.ContainsAny(name, "/:!"):
		return []string{"--glob=" + glob}
	}
	return []string{"--type-add=chosen:" + name, "--type=chosen"}
}

// search runs rg until it ends, or out has filled the page.
func (c *call) search(where scope, p *page, out io.Writer, flags ...string) ([]sdk.Content, error) {
	argv := append([]string{"rg", "--hidden", "--no-require-git"}, flags...)
	nothing := "[No matches.]"
	if where.IncludeIgnored {
		argv = append(argv, "--no-ignore")
	} else {
		argv = append(argv, "--glob=!.git")
		nothing = "[No matches. What .gitignore lists was not searched; include_ignored adds it.]"
	}
	argv = append(argv, "--", c.absolute(where.Path))

	ctx, cancel := context.WithTimeoutCause(c.ctx, usualTimeout, errTimedOut)
	defer cancel()
	var complaints ends
	status, err := liveshell.Run(ctx, c.session, c.Workspace, argv, live.Stdio{Stdout: cancelOnError{out, cancel}, Stderr: &complaints})
	const trouble = 2
	switch {
	case p.full:
	case err != nil:
		return nil, err
	case status >= trouble && p.seen == 0:
		return nil, errors.New(complaints.String())
	case status >= trouble:
		return text("%s%s", p.finish(nothing), &complaints), nil
	}
	return text("%s", p.finish(nothing)), nil
}

type cancelOnError struct {
	io.Writer
	cancel func()
}

func (w cancelOnError) Write(data []byte) (int, error) {
	n, err := w.Writer.Write(data)
	if err != nil {
		w.cancel()
	}
	return n, err
}
