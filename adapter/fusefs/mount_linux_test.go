package fusefs_test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/adapter/fusefs"
	"github.com/vfsmirror/vfsmirror/internal/host/mountpoint"
	"github.com/vfsmirror/vfsmirror/internal/testing/testenv"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

func TestBadMountPoints(t *testing.T) {
	busy := mount(t, memvfs.New(nil))
	full := t.TempDir()
	require.NoError(t, os.WriteFile(full+"/.hidden", nil, 0o644))
	for dir, want := range map[string]error{
		full: syscall.ENOTEMPTY, full + "/.hidden": syscall.ENOTDIR, full + "/missing": syscall.ENOENT, "": syscall.ENOENT, busy.Dir(): syscall.EBUSY,
	} {
		_, err := fusefs.New(memvfs.New(nil), dir)
		require.ErrorIs(t, err, want)
		assert.ErrorContains(t, err, "mount "+dir+": ")
	}
}

func TestWithoutFusermount(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	_, err := fusefs.New(memvfs.New(nil), t.TempDir())
	require.ErrorIs(t, err, fusefs.ErrNoFUSE)
	assert.ErrorContains(t, err, "install the package fuse3")
}

func TestMountPointBehindASymlink(t *testing.T) {
	needFUSE(t)
	dir, link := must(filepath.EvalSymlinks(t.TempDir())), t.TempDir()+"/-link, odd"
	require.NoError(t, os.Symlink(dir, link))
	assert.Equal(t, dir, must(mountpoint.Check(link)))
}

func TestOnlyTheOwnerHasAccess(t *testing.T) {
	m := mount(t, memvfs.New(nil))
	options := m.sh("grep -F ' " + m.Dir() + " ' /proc/self/mounts")
	assert.Contains(t, options, "nosuid,nodev")
	assert.NotContains(t, options, "allow_other")
}

func TestCloseDetachesABusyMount(t *testing.T) {
	m := mount(t, memvfs.New(nil))
	f := must(os.Create(m.path("f")))
	must(f.WriteString("kept"))
	require.NoError(t, m.Close())
	assert.Empty(t, must(os.ReadDir(m.Dir())))
	_, err := f.WriteString(" too late")
	require.ErrorIs(t, err, syscall.ENOTCONN)
	require.NoError(t, f.Close())
	<-m.Done()
	assert.Equal(t, "kept", string(must(m.tree.ReadFile("/f"))))
	require.NoError(t, m.tree.Remove("/f"))
	assert.Zero(t, m.tree.Usage().Bytes, "a handle was left open")
}

func TestUnmountFromOutside(t *testing.T) {
	m := mount(t, memvfs.New(nil))
	require.NoError(t, exec.Command("fusermount3", "-u", m.Dir()).Run())
	<-m.Done()
	assert.NoError(t, m.Refresh(t.Context()))
}

func TestCloseLeavesALaterMountAlone(t *testing.T) {
	first := mount(t, memvfs.New(nil))
	busy := must(os.Create(first.path("f")))
	defer busy.Close()
	require.NoError(t, exec.Command("fusermount3", "-uz", first.Dir()).Run())
	tree := memvfs.New(nil)
	second := must(fusefs.New(tree, first.Dir()))
	defer second.Close()
	require.NoError(t, first.Close())
	first.sh("mkdir d")
	assert.Len(t, must(tree.ReadDir("/")), 1)
}

func TestMappedPagesAreWrittenBeforeUnmounting(t *testing.T) {
	testenv.NeedPrograms(t, "python3")
	const size = 16 << 20 // so much that writing it back takes longer than unmounting
	const script = `import mmap, sys; f = open(sys.argv[1], "r+b"); m = mmap.mmap(f.fileno(), 0); m[:] = b"x" * len(m); print(flush=True); input()`
	for _, detached := range []bool{false, true} {
		m := mount(t, memvfs.New(nil))
		m.sh(fmt.Sprint("truncate -s ", size, " f"))
		writer := exec.Command("python3", "-c", script, m.path("f"))
		stdin, stdout := must(writer.StdinPipe()), must(writer.StdoutPipe())
		require.NoError(t, writer.Start())
		must(stdout.Read(make([]byte, 1)))
		if detached {
			require.NoError(t, exec.Command("fusermount3", "-uz", m.Dir()).Run())
		}
		require.NoError(t, m.Close())
		assert.Equal(t, size, bytes.Count(must(m.tree.ReadFile("/f")), []byte("x")), "detached: %v", detached)
		stdin.Close()
		_ = writer.Wait()
	}
}

// GNU timeout signals a program and then its group, which must not end the unmounting.
func TestFusermountIsOutsideOurProcessGroup(t *testing.T) {
	m, bin := mount(t, memvfs.New(nil)), t.TempDir()
	script := `#!/bin/sh
read -r pid _ _ _ group _ </proc/$$/stat; echo $((pid == group)) >"$0.leads"; exec ` + must(exec.LookPath("fusermount3")) + ` "$@"`
	write := exec.Command("sh", "-c", `echo "$1" >"$0"; chmod +x "$0"`, bin+"/fusermount3", script) // here, a fork could keep it open
	require.NoError(t, write.Run())
	t.Setenv("PATH", bin)
	require.NoError(t, m.Close())
	assert.Equal(t, "1\n", string(must(os.ReadFile(bin+"/fusermount3.leads"))))
}
