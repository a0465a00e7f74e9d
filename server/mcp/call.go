package mcp

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"path"
	"runtime/debug"
	"strings"
	"syscall"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/mirror/live"
	"github.com/vfsmirror/vfsmirror/mirror/liveshell"
	"github.com/vfsmirror/vfsmirror/sandbox"
)

// A caller is a connection, or one HTTP request. It travels in the context, so that all can share a server.
type caller struct {
	source Source
	opts   Options
	// life is kept apart, since the SDK passes on a context's values but not its end.
	life context.Context
}

type callerKey struct{}

func withCaller(ctx context.Context, source Source, opts Options) context.Context {
	opts.Workspace = path.Join("/", opts.Workspace)
	return context.WithValue(ctx, callerKey{}, &caller{source, opts, ctx})
}

func callerOf(ctx context.Context) *caller { return ctx.Value(callerKey{}).(*caller) }

// A call is one use of a tool.
type call struct {
	Options
	ctx        context.Context
	session    live.Session // confined to the mode
	unconfined live.Session
}

// An effect is what a tool does to a session. Clients go by it when they ask their user for approval.
type effect int

const (
	looks effect = iota
	adds
	changes
)

func addTool[Args any](s *sdk.Server, name, help string, does effect, run func(*call, Args) ([]sdk.Content, error)) {
	hints := &sdk.ToolAnnotations{ReadOnlyHint: does == looks, DestructiveHint: new(does == changes), OpenWorldHint: new(name == "bash")}
	schema, decode := argumentsOf[Args]()
	tool := &sdk.Tool{Name: name, Description: help, Annotations: hints, InputSchema: schema}
	s.AddTool(tool, func(ctx context.Context, request *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		result := new(sdk.CallToolResult)
		args, err := decode(request.Params.Arguments)
		if err == nil {
			err = callerOf(ctx).do(ctx, func(c *call) (err error) {
				result.Content, err = run(c, args)
				return err
			})
		}
		if err != nil {
			result.Content = nil
			result.SetError(err)
		}
		return result, nil
	})
}

func (who *caller) do(ctx context.Context, run func(*call) error) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(who.life, cancel)()
	defer func() { // the SDK's goroutine would take every other session down
		if cause := recover(); cause != nil {
			slog.Error("mcp: tool panicked", "panic", cause, "stack", string(debug.Stack()))
			err = fmt.Errorf("the tool panicked: %v", cause)
		}
	}()
	return who.source(ctx, func(s live.Session) error {
		confined, err := s.Confine(who.opts.access())
		if err != nil {
			return err
		}
		c := &call{Options: who.opts, ctx: ctx, session: confined, unconfined: s}
		return c.explain(run(c))
	})
}

// explain adds what a model can do about an error.
func (c *call) explain(err error) error {
	switch {
	case errors.Is(err, memvfs.ErrChanged):
		return fmt.Errorf("%w; the file is no longer that version, so read it again", err)
	case errors.Is(err, syscall.EACCES) && c.Mode == sandbox.WorkspaceWrite:
		return fmt.Errorf("%w; only %s and /tmp can be changed", err, c.Workspace)
	}
	return err
}

func text(format string, args ...any) []sdk.Content {
	return []sdk.Content{&sdk.TextContent{Text: fmt.Sprintf(format, args...)}}
}

// absolute does not clean the name, since "link/.." is not ".".
func (c *call) absolute(name string) string {
	switch {
	case path.IsAbs(name):
		return name
	case name == "" || name == ".":
		return c.Workspace
	}
	return strings.TrimSuffix(c.Workspace, "/") + "/" + strings.TrimPrefix(name, "./")
}

// locate returns where in the tree the shell would find a name. It differs from absolute only in /tmp.
func (c *call) locate(name string) (string, error) {
	if name == "" {
		return "", fmt.Errorf("the path is empty: %w", fs.ErrInvalid)
	}
	name = c.absolute(name)
	if !memvfs.Within(name, "/tmp") {
		return name, nil
	}
	var dir strings.Builder
	status, err := liveshell.Run(c.ctx, c.session, "/", []string{"realpath", "/tmp"}, live.Stdio{Stdout: &dir})
	if errors.Is(err, live.ErrNoHandler) || status != 0 {
		return name, nil
	}
	return strings.TrimSuffix(dir.String(), "\n") + strings.TrimPrefix(name, "/tmp"), err
}
