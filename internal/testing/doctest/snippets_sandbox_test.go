package doctest

import (
	"context"
	"fmt"
	"io/fs"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/mirror/live"
	"github.com/vfsmirror/vfsmirror/mirror/liveshell"
	"github.com/vfsmirror/vfsmirror/sandbox"
	"github.com/vfsmirror/vfsmirror/sandbox/commands"
	"github.com/vfsmirror/vfsmirror/sandbox/shell"
)

func TestConfinedScript(t *testing.T) {
	ctx, m, _ := session(t, "/work/main.go")
	script := "cp main.go /"
	box := shell.New(m.FS(), nil) // the launcher, the shell and all utilities
	cmd := box.Command(ctx, sandbox.WorkspaceWrite.Wrap("/work", "bash", "-c", script)...)
	cmd.Dir = "/work"
	out, err := cmd.CombinedOutput()
	require.Error(t, err)
	if sandbox.Classify(cmd.ExitCode(), out) == sandbox.Denied {
		// ask the user for more
		assert.Contains(t, string(out), "EACCES")
	}
	require.Equal(t, sandbox.Denied, sandbox.Classify(cmd.ExitCode(), out))
}

func TestServeTheShell(t *testing.T) {
	ctx, m, fsys := session(t)
	server, err := live.Serve(m, liveshell.Options(nil))
	require.NoError(t, err)
	defer server.Close()
	client, err := live.Dial(ctx, "session.db")
	require.NoError(t, err)
	_, err = liveshell.Run(ctx, client, "/", []string{"bash", "-c", "echo hello > f"}, live.Stdio{})
	require.NoError(t, err)
	require.Equal(t, "hello\n", text(t, fsys, "/f"))
}

func TestOwnCommand(t *testing.T) {
	ctx, _, fsys := session(t)
	size := func(ctx context.Context, p *sandbox.Process) int {
		info, err := p.FS.Stat(p.Args[len(p.Args)-1])
		if err != nil {
			return p.Fail(err, "cannot stat")
		}
		fmt.Fprintln(p.Stdout, info.Size())
		return 0
	}
	box := shell.New(fsys, &sandbox.Options{Commands: sandbox.Table{"size": size}})
	out, err := box.Command(ctx, "bash", "-c", "echo hello > f; size f; /usr/bin/size f").Output()
	require.NoError(t, err)
	require.Equal(t, "6\n6\n", string(out))
}

func TestConfine(t *testing.T) {
	_, _, fsys := session(t, "/work/main.go")
	view, err := sandbox.Confine(fsys, sandbox.Grants{ReadWrite: []string{"/work"}})
	require.NoError(t, err)
	require.NoError(t, view.WriteFile("/work/f", nil, 0o644))
	require.ErrorIs(t, view.WriteFile("/f", nil, 0o644), fs.ErrPermission)
}

func TestCommandsWithNoShell(t *testing.T) {
	ctx, _, fsys := session(t, "/src/main.go")
	box := sandbox.New(fsys, &sandbox.Options{Commands: commands.Table()})
	out, err := box.Command(ctx, "grep", "-rn", "TODO", "/src").Output()
	require.NoError(t, err)
	require.Equal(t, "/src/main.go:1:"+mainGo, string(out))
}
