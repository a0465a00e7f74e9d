package doctest

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/adapter/fusefs"
	"github.com/vfsmirror/vfsmirror/internal/testing/testenv"
)

func TestMount(t *testing.T) {
	needFUSE(t)
	testenv.NeedPrograms(t, "make")
	ctx, m, _ := session(t)
	dir, rules := t.TempDir(), []byte("all:\n\t@echo made\n")
	mount, err := fusefs.New(m.FS(), dir)
	require.NoError(t, err)
	defer mount.Close() // unmounts; m.Close() flushes

	err = m.FS().WriteFile("/Makefile", rules, 0o644)
	require.NoError(t, err)
	err = mount.Refresh(ctx) // programs now see it for certain
	require.NoError(t, err)
	out, err := exec.Command("make", "-C", mount.Dir()).Output()
	require.NoError(t, err)
	require.Contains(t, string(out), "made\n")
}
