package doctest

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/testing/testenv"
	"github.com/vfsmirror/vfsmirror/mirror/live"
	"github.com/vfsmirror/vfsmirror/mirror/livenative"
	"github.com/vfsmirror/vfsmirror/sandbox"
	"github.com/vfsmirror/vfsmirror/sandbox/native"
	"github.com/vfsmirror/vfsmirror/sandbox/shell"
)

func TestNativePrograms(t *testing.T) {
	testenv.Need(t, native.Check() == nil, "FUSE, bubblewrap and Landlock")
	testenv.NeedPrograms(t, "make")
	ctx, m, _ := session(t)
	printed := stdout(t)
	require.NoError(t, m.FS().Mkdir("/app", 0o755))
	require.NoError(t, m.FS().WriteFile("/app/Makefile", []byte("test:\n\t@touch made\n"), 0o644))

	runner := native.New(m.FS(), &native.Options{Store: m.Path()})
	defer runner.Close() // before m.Close

	cmd := runner.Command(ctx, "make", "test")
	cmd.Workspace, cmd.Mode = "/app", sandbox.ReadOnly
	out, err := cmd.CombinedOutput()
	if native.Classify(cmd.ExitCode(), out) == sandbox.Denied {
		fmt.Println("it needs to write")
	}
	require.Error(t, err)
	require.Equal(t, "it needs to write\n", printed.String())

	box := shell.New(m.FS(), &sandbox.Options{Fallback: runner.Fallback(nil)})
	server, err := live.Serve(m, livenative.Options(runner, nil))
	require.NoError(t, err)
	defer server.Close()
	require.NoError(t, box.Command(ctx, "bash", "-c", "cd /app; make; test -e made").Run())
	client, err := live.Dial(ctx, m.Path())
	require.NoError(t, err)
	require.NoError(t, livenative.With(ctx, client, func(ctx context.Context, runner *native.Runner) error {
		return runner.Command(ctx, "test", "-e", "/app/made").Run()
	}))
}
