package fusefs_test

import (
	"errors"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/adapter/fusefs"
	"github.com/vfsmirror/vfsmirror/internal/host/mountpoint"
	"github.com/vfsmirror/vfsmirror/internal/testing/testenv"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// must is for the steps of a test that are not what it tests.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type mounted struct {
	*fusefs.Mount
	t    *testing.T
	tree *memvfs.FS
}

func needFUSE(t *testing.T) {
	_, err := mountpoint.Check(t.TempDir())
	testenv.Need(t, !errors.Is(err, fusefs.ErrNoFUSE), "FUSE")
}

func mount(t *testing.T, tree *memvfs.FS) mounted {
	t.Helper()
	needFUSE(t)
	m, err := fusefs.New(tree, t.TempDir())
	testenv.Need(t, !errors.Is(err, fusefs.ErrNoFUSE), "the right to mount")
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, m.Close()) })
	return mounted{m, t, tree}
}

func (m mounted) path(name string) string { return m.Dir() + "/" + name }

func (m mounted) read(name string) string { return string(must(os.ReadFile(m.path(name)))) }

// changed takes the results of changes to the tree, and waits until the kernel knows of them.
func (m mounted) changed(errs ...error) {
	m.t.Helper()
	require.NoError(m.t, errors.Join(append(errs, m.Refresh(m.t.Context()))...))
}

// sh runs a script in the mount. The shell changes directory, since this process must not wait for that.
func (m mounted) sh(script string) string {
	m.t.Helper()
	out, err := exec.Command("sh", "-ec", `cd "$0"; `+script, m.Dir()).CombinedOutput()
	require.NoError(m.t, err, string(out))
	return string(out)
}
