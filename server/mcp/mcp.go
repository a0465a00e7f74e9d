// Package mcp gives a session to a model as tools of the Model Context Protocol: read, write, edit,
// glob, grep, bash, snapshot, diff and restore.
//
// The tools keep no state between calls, and only call a [live.Session]. So it is the session that
// confines them, and that answers a change once it is durable. For glob, grep and bash, its owner
// must offer the shell of package liveshell.
package mcp

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"runtime/debug"
	"sync"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/vfsmirror/vfsmirror/internal/protocol"
	"github.com/vfsmirror/vfsmirror/mirror/live"
	"github.com/vfsmirror/vfsmirror/sandbox"
)

// Options say what a model may do.
type Options struct {
	// Mode must be given. In sandbox.ReadOnly, the tools that change a session are not offered.
	Mode sandbox.Mode
	// Workspace is where relative paths start, by default "/". In sandbox.WorkspaceWrite, only it
	// and /tmp can be changed.
	Workspace string
	// Shell, if not nil, returns the session on which bash runs, as livenative.Shell does.
	Shell func(live.Session) live.Session
}

// A Source calls use with the session, for one call of a tool. It need not be the same each time,
// so a connection can outlast a store's owner.
type Source func(ctx context.Context, use func(live.Session) error) error

// Fixed is the source that always gives s.
func Fixed(s live.Session) Source {
	return func(_ context.Context, use func(live.Session) error) error { return use(s) }
}

// Serve answers one client over the stdio transport, until in or ctx ends.
func Serve(ctx context.Context, source Source, opts Options, in io.Reader, out io.Writer) error {
	if err := opts.access().Check(); err != nil {
		return err
	}
	transport := &sdk.IOTransport{Reader: io.NopCloser(in), Writer: keptOpen{out}, MaxLineLength: protocol.MaxJSON}
	err := newServer(opts.readOnly()).Run(withCaller(ctx, source, opts), transport)
	if err == nil || ctx.Err() != nil || errors.Is(err, io.EOF) {
		return nil
	}
	return fmt.Errorf("talking to the MCP client: %w", err)
}

type keptOpen struct{ io.Writer }

func (keptOpen) Close() error { return nil }

// ServeHTTP answers one request of the Streamable HTTP transport. The caller must have checked its
// token, Host and Origin. When it returns, nothing uses the session any more.
func ServeHTTP(w http.ResponseWriter, r *http.Request, source Source, opts Options) {
	body, err := readBody(r)
	if err != nil {
		protocol.WriteError(w, r, err)
		return
	}
	var turn sync.Mutex // the calls of a batch, which the SDK starts all at once, count as one request
	inTurn := func(ctx context.Context, use func(live.Session) error) error {
		turn.Lock()
		defer turn.Unlock()
		return source(ctx, use)
	}
	r = r.WithContext(withCaller(r.Context(), inTurn, opts))
	r.Body = io.NopCloser(bytes.NewReader(body))
	httpHandler().ServeHTTP(w, r)
}

// maxValues is far more than the JSON of any call of a tool has.
const maxValues = 10_000

func readBody(r *http.Request) ([]byte, error) {
	body, err := protocol.ReadAll(r.Body, r.ContentLength, protocol.MaxJSON)
	if err != nil {
		return nil, err
	}
	return body, protocol.CheckValues(body, maxValues)
}

var httpHandler = sync.OnceValue(func() http.Handler {
	servers := map[bool]*sdk.Server{false: newServer(false), true: newServer(true)}
	choose := func(r *http.Request) *sdk.Server { return servers[callerOf(r.Context()).opts.readOnly()] }
	return sdk.NewStreamableHTTPHandler(choose, &sdk.StreamableHTTPOptions{
		Stateless: true, JSONResponse: true, MaxRequestBodyBytes: protocol.MaxJSON,
		DisableLocalhostProtection: true, // it would refuse a proxy on the same machine
	})
})

func (o Options) readOnly() bool { return o.Mode == sandbox.ReadOnly }

func (o Options) access() live.Access {
	if o.Mode == sandbox.WorkspaceWrite {
		return live.Access{Mode: o.Mode, Workspace: o.Workspace}
	}
	return live.Access{Mode: o.Mode}
}

const instructions = `These tools work on the files of one session, not on those of the machine that you run on.
Relative paths start at the workspace; read "." to see it. Every change is saved by the time it is answered.
Take a snapshot before risky work: diff then shows what you changed, and restore undoes it.`

func newServer(readOnly bool) *sdk.Server {
	s := sdk.NewServer(&sdk.Implementation{Name: "vfsmirror", Version: version()}, &sdk.ServerOptions{
		Instructions: instructions, Capabilities: &sdk.ServerCapabilities{Tools: &sdk.ToolCapabilities{}},
	})
	bashEffect := changes
	if readOnly {
		bashEffect = looks
	}
	addTool(s, "read", readHelp, looks, (*call).read)
	addTool(s, "glob", globHelp, looks, (*call).glob)
	addTool(s, "grep", grepHelp, looks, (*call).grep)
	addTool(s, "diff", diffHelp, looks, (*call).diff)
	addTool(s, "bash", bashHelp, bashEffect, (*call).bash)
	if !readOnly {
		addTool(s, "write", writeHelp, changes, (*call).write)
		addTool(s, "edit", editHelp, changes, (*call).edit)
		addTool(s, "snapshot", snapshotHelp, adds, (*call).snapshot)
		addTool(s, "restore", restoreHelp, changes, (*call).restore)
	}
	return s
}

func version() string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return "unknown"
	}
	return info.Main.Version
}
