package fusefs_test

import (
	"net"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/vfsmirror/vfsmirror/memvfs"
)

func TestFIFOsBehaveAsOnADisk(t *testing.T) {
	const script = `
		show() { find . -mindepth 1 -not -type d -printf '%p %y %m %n %s\n' | sort; echo; }
		mkdir d e; mkfifo -m 640 d/p; echo text >f; show
		echo through >d/p & cat d/p; wait
		mkfifo d/p 2>&1 || mkdir d/p 2>&1 || rmdir d 2>&1 || mv -T e d 2>&1 || true
		ln d/p q; chmod 600 q; mv d moved; show
		mv q f; show
		echo text >g; mv g moved/p; show
		rm f moved/p; mkfifo e/p; rm -r e moved; show`
	m := mount(t, memvfs.New(nil))
	want := must(exec.Command("sh", "-ec", `cd "$0"; `+script, t.TempDir()).CombinedOutput())
	assert.Equal(t, string(want), m.sh(script))
	assert.Empty(t, must(m.tree.ReadDir("/")))
}

func TestSocketsWorkAndAreNotStored(t *testing.T) {
	m := mount(t, memvfs.New(nil))
	m.sh("mkdir d")
	listener := must(net.Listen("unix", m.path("d/s")))
	defer listener.Close()
	assert.Empty(t, must(m.tree.ReadDir("/d")))

	m.changed(m.tree.Rename("/d", "/e"))
	assert.Equal(t, os.ModeSocket, must(os.ReadDir(m.path("e")))[0].Type())
	require.NoError(t, must(net.Dial("unix", m.path("e/s"))).Close())

	m.changed(m.tree.WriteFile("/e/s", []byte("file"), 0o644))
	assert.Equal(t, "s\nfile", m.sh("ls e; cat e/s"))
	m.changed(m.tree.Remove("/e/s"))
	assert.Empty(t, m.sh("ls e"))
}

func TestGuardHoldsForFIFOs(t *testing.T) {
	m := mount(t, memvfs.New(nil).WithGuard(refuseWrites))
	assert.ErrorIs(t, unix.Mkfifo(m.path("p"), 0o644), unix.EROFS)
}
