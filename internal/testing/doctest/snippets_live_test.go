package doctest

import (
	"context"
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/mirror/live"
)

func TestServe(t *testing.T) {
	ctx, m, _ := session(t)
	require.NoError(t, func() error {
		server, err := live.Serve(m, nil)
		if err != nil {
			return err
		}
		defer server.Close() // before m.Close
		_, err = live.Dial(ctx, "session.db")
		return err
	}())
}

func TestHandlers(t *testing.T) {
	ctx, m, _ := session(t, "/a", "/b")
	out := stdout(t)
	server, err := live.Serve(m, &live.Options{Handlers: map[string]live.Handler{
		"count": func(ctx context.Context, call *live.Call) (int, error) {
			_, err := fmt.Fprintln(call.Stdout, call.FS.Usage().Entries)
			return 0, err
		},
	}})
	require.NoError(t, err)
	defer server.Close()
	client, err := live.Dial(ctx, "session.db")
	require.NoError(t, err)
	status, err := client.Run(ctx, "count", nil, live.Stdio{Stdout: os.Stdout})
	require.NoError(t, err)
	require.Zero(t, status)
	require.Equal(t, "2\n", out.String())
}
