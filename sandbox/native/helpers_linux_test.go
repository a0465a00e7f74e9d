package native_test

import (
	"bufio"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/host/homedir"
	"github.com/vfsmirror/vfsmirror/internal/testing/testenv"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/sandbox/native"
)

// A rig is a runner on a tree with a workspace and a file outside it. Its host has a home
// directory, a directory of stores and a TMPDIR that are all made for the test.
type rig struct {
	*testing.T
	*native.Runner
	fsys              *memvfs.FS
	home, store, temp string
}

func newRig(t *testing.T) *rig {
	testenv.Need(t, native.Check() == nil, "FUSE, bubblewrap and Landlock")
	host := t.TempDir()
	r := &rig{T: t, fsys: memvfs.New(nil), home: host + "/home", store: host + "/stores/s.db", temp: host + "/temp"}
	r.hostFile(r.store, "the store")
	require.NoError(t, errors.Join(os.Mkdir(r.home, 0o700), os.Mkdir(r.temp, 0o700)))
	t.Setenv("HOME", r.home)
	t.Setenv("TMPDIR", r.temp)
	t.Setenv("PATH", "/usr/local/bin:/usr/bin:/bin")
	t.Setenv("LC_ALL", "C")
	require.NoError(t, errors.Join(r.fsys.Mkdir("/work", 0o755), r.fsys.WriteFile("/outside", []byte("kept"), 0o644)))
	r.Runner = native.New(r.fsys, &native.Options{Store: r.store})
	t.Cleanup(func() {
		assert.NoError(t, errors.Join(r.Close(), homedir.Remove(r.store+homedir.Suffix)))
		left, err := os.ReadDir(r.temp)
		assert.NoError(t, err)
		assert.Empty(t, left)
	})
	return r
}

// hostFile makes a file on the host, with its parents, and returns its name.
func (r *rig) hostFile(name, text string) string {
	require.NoError(r, os.MkdirAll(filepath.Dir(name), 0o755))
	require.NoError(r, os.WriteFile(name, []byte(text), 0o755))
	return name
}

// sh prepares a script that runs in the workspace.
func (r *rig) sh(script string, args ...string) *native.Cmd {
	cmd := r.Command(r.Context(), append([]string{"sh", "-ec", script, "sh"}, args...)...)
	cmd.Workspace = "/work"
	return cmd
}

// ok runs a command that must succeed, and returns its output.
func (r *rig) ok(cmd *native.Cmd) string {
	r.Helper()
	out, err := cmd.CombinedOutput()
	require.NoError(r, err, "%s\n%s", cmd.Args, out)
	return string(out)
}

// fails runs a command that must start and then fail, and returns its output.
func (r *rig) fails(cmd *native.Cmd) string {
	r.Helper()
	out, _ := cmd.CombinedOutput()
	require.NotContains(r, []int{0, 125, 126, 127}, cmd.ExitCode(), "%s\n%s", cmd.Args, out)
	return string(out)
}

// start runs a command until it has printed a line, and returns the rest of its output.
func (r *rig) start(cmd *native.Cmd) io.Reader {
	r.Helper()
	stdout, err := cmd.StdoutPipe()
	require.NoError(r, err)
	r.Cleanup(func() { stdout.Close() })
	require.NoError(r, cmd.Start())
	rest := bufio.NewReader(stdout)
	_, err = rest.ReadString('\n')
	require.NoError(r, err)
	return rest
}

func (r *rig) read(name string) string {
	r.Helper()
	data, err := r.fsys.ReadFile(name)
	require.NoError(r, err)
	return string(data)
}
