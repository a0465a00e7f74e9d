package powercut_test

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/testing/hosttest"
	"github.com/vfsmirror/vfsmirror/internal/testing/powercut"
)

func TestCutLosesOnlyWhatWasNotSynced(t *testing.T) {
	disk := powercut.New(t, 16<<20)
	name := filepath.Join(disk.Dir, "f")
	f, err := os.Create(name)
	require.NoError(t, err)
	_, err = f.WriteString("synced")
	require.NoError(t, errors.Join(err, f.Sync()))
	_, err = f.WriteAt([]byte("UNSYNC"), 0)
	require.NoError(t, err)

	disk.Cut()
	require.Error(t, f.Sync())
	require.NoError(t, f.Close())
	disk.Reboot()

	data, err := os.ReadFile(name)
	require.NoError(t, err)
	require.Equal(t, "synced", string(data))
}

func TestFill(t *testing.T) {
	disk := powercut.New(t, 16<<20)
	write := func(name string, size int) error {
		return os.WriteFile(filepath.Join(disk.Dir, name), make([]byte, size), 0o644)
	}
	free := disk.Fill(1 << 20)
	require.NoError(t, write("fits", 1<<19))
	require.ErrorIs(t, write("too large", 1<<20), syscall.ENOSPC)
	free()
	require.NoError(t, write("too large", 1<<20))
}

func TestNothingIsLeft(t *testing.T) {
	var dir string
	var open *os.File
	t.Run("with a file left open", func(t *testing.T) {
		dir = powercut.New(t, 8<<20).Dir
		var err error
		open, err = os.Open(dir)
		require.NoError(t, err)
	})
	if open == nil {
		t.Skip("no disk was made")
	}
	require.NoError(t, open.Close())
	_, err := os.Stat(filepath.Dir(dir))
	require.ErrorIs(t, err, fs.ErrNotExist)
}

func TestRebootWhileASandboxHoldsACopyOfTheMount(t *testing.T) {
	disk := powercut.New(t, 16<<20)
	file := filepath.Join(disk.Dir, "f")
	require.NoError(t, os.WriteFile(file, []byte("kept"), 0o644))
	disk.Reboot()

	sandbox := exec.Command("cat")
	sandbox.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	stdin, err := sandbox.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, sandbox.Start())
	defer func() { require.NoError(t, errors.Join(stdin.Close(), sandbox.Wait())) }()

	require.NoError(t, os.WriteFile(file+"2", []byte("synced by the reboot"), 0o644))
	disk.Reboot()
	disk.Cut()
	disk.Reboot()
	require.Equal(t, map[string]string{"f": "kept", "f2": "synced by the reboot"}, hosttest.Texts(t, disk.Dir))
}
