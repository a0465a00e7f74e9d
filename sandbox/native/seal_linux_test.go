package native_test

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/creack/pty"
	landlock "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/adapter/fusefs"
	"github.com/vfsmirror/vfsmirror/internal/testing/testenv"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/sandbox"
	"github.com/vfsmirror/vfsmirror/sandbox/native"
)

// inEveryMode runs a test with a function that prepares scripts in each mode.
func inEveryMode(t *testing.T, test func(r *rig, sh func(string, ...string) *native.Cmd)) {
	for _, mode := range []sandbox.Mode{sandbox.ReadOnly, sandbox.WorkspaceWrite, sandbox.FullAccess} {
		t.Run(string(mode), func(t *testing.T) {
			r := newRig(t)
			test(r, func(script string, args ...string) *native.Cmd {
				cmd := r.sh(script, args...)
				cmd.Mode = mode
				return cmd
			})
		})
	}
}

func TestSealHidesTheHomeDirectory(t *testing.T) {
	inEveryMode(t, func(r *rig, sh func(string, ...string) *native.Cmd) {
		key := r.hostFile(r.home+"/.ssh/key", "made-up key")
		require.NoError(r, r.fsys.Symlink(key, "/work/link"))
		assert.NotContains(r, r.fails(sh(`cat "$1" ~/.ssh/key link "/proc/1/root$1"`, key)), "made-up")

		opened := sh(`cat "$1"`, key)
		opened.Host.ReadOnly = []string{r.home + "/.ssh"}
		assert.Equal(r, "made-up key", r.ok(opened))
	})
}

func TestSealHidesTheEnvironment(t *testing.T) {
	inEveryMode(t, func(r *rig, sh func(string, ...string) *native.Cmd) {
		r.Setenv("API_TOKEN", "made-up token")
		r.Setenv("HTTPS_PROXY", "http://name:made-up@127.0.0.1:1")
		r.Setenv("NO_PROXY", "direct")
		cmd := sh(`env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline || true`)
		cmd.Env, cmd.Host.Network = []string{"GIVEN=a=b"}, true
		out := r.ok(cmd)
		assert.NotContains(r, out, "made-up")
		assert.Contains(r, out, "GIVEN=a=b\n")
		assert.Contains(r, out, "NO_PROXY=direct\n")
		assert.NotContains(r, r.ok(sh("env")), "PROXY")
	})
}

// server listens until the test ends, and counts its connections.
func server(t *testing.T, network, address string) (net.Addr, *atomic.Int32) {
	listener, err := net.Listen(network, address)
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	count := new(atomic.Int32)
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			count.Add(1)
			fmt.Fprint(conn, "reached")
			conn.Close()
		}
	}()
	return listener.Addr(), count
}

const (
	dialTCP  = `perl -MIO::Socket -e '$s = IO::Socket::INET->new($ARGV[0]) or die "$!\n"; print <$s>' "$1"`
	dialUnix = `perl -MIO::Socket -e '$s = IO::Socket::UNIX->new($ARGV[0] =~ s/^@/\0/r) or die "$!\n"; print <$s>' "$1"`
)

func needLandlock(t *testing.T, version int) {
	if has, _ := landlock.LandlockGetABIVersion(); has < version {
		t.Skipf("the kernel has Landlock %d, which cannot deny this", has)
	}
}

func TestSealCutsTheNetwork(t *testing.T) {
	testenv.NeedPrograms(t, "perl")
	inEveryMode(t, func(r *rig, sh func(string, ...string) *native.Cmd) {
		address, count := server(r.T, "tcp", "127.0.0.1:0")
		r.fails(sh(dialTCP, address.String()))
		withPort := sh(dialTCP, address.String())
		withPort.Ports = []native.Port{{Program: address.(*net.TCPAddr).Port}}
		r.fails(withPort)
		assert.Zero(r, count.Load())

		opened := sh(dialTCP, address.String())
		opened.Host.Network = true
		assert.Equal(r, "reached", r.ok(opened))
	})
}

func TestSealCutsUnixSockets(t *testing.T) {
	testenv.NeedPrograms(t, "perl")
	r := newRig(t)
	abstract, abstractCount := server(t, "unix", fmt.Sprint("@vfsmirror-test-", os.Getpid()))
	named, namedCount := server(t, "unix", r.home+"/s")
	dial := func(address net.Addr, host native.Host) *native.Cmd {
		cmd := r.sh(dialUnix, address.String())
		cmd.Host = host
		return cmd
	}
	r.fails(dial(abstract, native.Host{}))
	r.fails(dial(named, native.Host{Network: true}))
	t.Run("an abstract one with the network", func(t *testing.T) {
		needLandlock(t, 6)
		r.fails(dial(abstract, native.Host{Network: true}))
	})
	t.Run("one in a read-only directory", func(t *testing.T) {
		needLandlock(t, 9)
		r.fails(dial(named, native.Host{ReadOnly: []string{r.home}}))
	})
	assert.Zero(t, abstractCount.Load()+namedCount.Load())
	assert.Equal(t, "reached", r.ok(dial(named, native.Host{ReadWrite: []string{r.home}})))
}

func TestSealStopsSignals(t *testing.T) {
	inEveryMode(t, func(r *rig, sh func(string, ...string) *native.Cmd) {
		outside := exec.Command("cat")
		stdin, err := outside.StdinPipe()
		require.NoError(r, err)
		require.NoError(r, outside.Start())
		r.fails(sh(`kill -9 "$1"`, strconv.Itoa(outside.Process.Pid)))
		assert.Equal(r, "/proc/1\n", r.ok(sh(`for p in /proc/[0-9]*; do [ $p = /proc/$$ ] || echo $p; done`)))
		require.NoError(r, stdin.Close())
		assert.NoError(r, outside.Wait())
	})
}

func TestSealHidesStoresAndOtherSessions(t *testing.T) {
	inEveryMode(t, func(r *rig, sh func(string, ...string) *native.Cmd) {
		otherTree := memvfs.New(nil)
		require.NoError(r, otherTree.WriteFile("/f", []byte("the other's"), 0o666))
		other := native.New(otherTree, nil)
		defer other.Close()
		otherMount, err := other.Dir(r.Context())
		require.NoError(r, err)
		ownMount, err := r.Dir(r.Context())
		require.NoError(r, err)
		otherStore := r.hostFile(filepath.Dir(r.store)+"/other.db", "the other's")
		require.NoError(r, os.Mkdir(r.home+"/mnt", 0o755))
		usersMount, err := fusefs.New(otherTree, r.home+"/mnt")
		require.NoError(r, err)
		defer usersMount.Close()

		for _, host := range []native.Host{{}, {ReadWrite: []string{filepath.Dir(r.home)}}} {
			for _, name := range []string{r.store, otherStore, otherMount + "/f", usersMount.Dir() + "/f", ownMount + "/outside"} {
				before, err := os.ReadFile(name)
				require.NoError(r, err)
				cmd := sh(`cat "$1" || true; echo lost >>"$1"; cat "$1"`, name)
				cmd.Host = host
				out, _ := cmd.CombinedOutput()
				assert.Contains(r, string(out), "No such file")
				after, err := os.ReadFile(name)
				require.NoError(r, err)
				assert.Equal(r, before, after)
			}
		}
		cmd := sh("true")
		cmd.Host.ReadOnly = []string{filepath.Dir(r.store)}
		assert.ErrorContains(r, cmd.Run(), "sessions are kept there")
	})
}

func TestSealKeepsHostFilesAsTheyAre(t *testing.T) {
	testenv.NeedPrograms(t, "perl")
	inEveryMode(t, func(r *rig, sh func(string, ...string) *native.Cmd) {
		name := r.hostFile(r.home+"/f", "kept")
		before, err := os.Stat(name)
		require.NoError(r, err)
		for _, script := range []string{`chmod 777 "$1"`, `touch "$1"`, `echo >>"$1"`, `rm "$1"`, `ln "$1" /tmp/l`} {
			cmd := sh(script, name)
			cmd.Host.ReadOnly = []string{r.home}
			assert.Equal(r, sandbox.Denied, native.Classify(1, []byte(r.fails(cmd))), script)
		}

		file, err := os.Open(name)
		require.NoError(r, err)
		defer file.Close()
		redirected := sh(`perl -e 'chmod 0777, \*STDIN; print <STDIN>'`)
		redirected.Stdin = file
		assert.Equal(r, "kept", r.ok(redirected))

		after, err := os.Stat(name)
		require.NoError(r, err)
		assert.Equal(r, []any{before.Mode(), before.ModTime()}, []any{after.Mode(), after.ModTime()})

		opened := sh(`echo more >>"$1"`, name)
		opened.Host.ReadWrite = []string{name}
		r.ok(opened)
		data, _ := os.ReadFile(name)
		assert.Equal(r, "keptmore\n", string(data))
	})
}

func TestSealLeavesNoPrivilege(t *testing.T) {
	r := newRig(t)
	for _, line := range strings.Split(strings.TrimSpace(r.ok(r.sh("grep ^Cap /proc/self/status"))), "\n") {
		assert.Regexp(t, `:\s0+$`, line)
	}
	r.fails(r.sh(`mknod /tmp/null c 1 3`))
	r.fails(r.sh(`stat -L /proc/1/fd/3 || stat -L /proc/1/exe`))
	assert.Equal(t, "ro\n", r.ok(r.sh(`awk '$2 == "/proc" { print substr($4, 1, 2) }' /proc/mounts`)))
	if os.Geteuid() == 0 { // who owns the host's devices
		assert.Equal(t, "ro\n", r.ok(r.sh(`echo >/dev/null; awk '$2 == "/dev/null" { print substr($4, 1, 2) }' /proc/mounts`)))
	}
}

func TestSealShowsOnlyWhatIsPublicInEtc(t *testing.T) {
	dir := t.TempDir()
	for name, mode := range map[string]os.FileMode{"public": 0o644, "key": 0o640, "open/a": 0o644, "mixed/a": 0o644, "mixed/key": 0o600, "closed/a": 0o644} {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), nil, mode))
	}
	require.NoError(t, os.Chmod(dir+"/closed", 0o700))
	assert.Equal(t, []string{dir + "/mixed/a", dir + "/open", dir + "/public"}, native.PublicPaths(dir))
}

func TestSealPassesNoOtherDescriptor(t *testing.T) {
	r := newRig(t)
	fd, err := syscall.Open(r.hostFile(r.home+"/f", ""), syscall.O_RDWR, 0) // which children inherit
	require.NoError(t, err)
	defer syscall.Close(fd)
	cmd := r.sh(`ls /proc/$$/fd; true`)
	cmd.Ports = []native.Port{{Program: 80}}
	assert.Equal(t, "0\n1\n2\n", r.ok(cmd))
}

func TestSealGivesATerminalOfItsOwn(t *testing.T) {
	r := newRig(t)
	screen, terminal, err := pty.Open()
	require.NoError(t, err)
	defer screen.Close()
	require.NoError(t, pty.Setsize(screen, &pty.Winsize{Rows: 30, Cols: 100}))
	before, err := terminal.Stat()
	require.NoError(t, err)

	cmd := r.sh(`trap 'echo interrupted >/dev/stderr; exit' INT; tty; stty size; read line </dev/tty; chmod 666 /dev/stdin; echo "got $line"; while :; do sleep 0.01; done`)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = terminal, terminal, terminal
	require.NoError(t, cmd.Start())
	var shown []byte
	await := func(text string) {
		for buf := make([]byte, 100); !strings.Contains(string(shown), text); {
			n, err := screen.Read(buf)
			require.NoError(t, err)
			shown = append(shown, buf[:n]...)
		}
	}
	await("/dev/console\r\n30 100\r\n")
	_, _ = io.WriteString(screen, "typed\r")
	await("got typed")
	_, _ = io.WriteString(screen, "\x03")
	await("interrupted")
	_ = cmd.Wait()

	after, err := terminal.Stat()
	require.NoError(t, err)
	assert.Equal(t, before.Mode(), after.Mode())
	_, _ = io.WriteString(screen, "for the shell\r")
	line := make([]byte, 100)
	n, err := terminal.Read(line)
	require.NoError(t, err)
	assert.Equal(t, "for the shell\n", string(line[:n]))
	require.NoError(t, terminal.Close())
}

// The tests of the seal run again as nobody. They get a mount namespace of their own, in which
// /dev/fuse is open to every user as it is on a desktop.
func TestAsAnOrdinaryUser(t *testing.T) {
	testenv.Need(t, os.Geteuid() == 0 && native.Check() == nil, "root, FUSE, bubblewrap and Landlock")
	testenv.NeedPrograms(t, "unshare", "setpriv")
	dir, err := os.MkdirTemp("/tmp", "nobody")
	require.NoError(t, err)
	defer os.Remove(dir)
	self, err := os.Executable()
	require.NoError(t, err)
	out, err := exec.Command("unshare", "--mount", "sh", "-ec", `
		umount --all --lazy --types fuse.vfsmirror || true # or other tests would wait for these copies
		mount -t tmpfs tmpfs "$1"; cd "$1"; cp "$2" test
		cp -a /dev/fuse fuse; chmod 666 fuse; mount --bind fuse /dev/fuse
		TMPDIR=$1 exec setpriv --reuid 65534 --regid 65534 --clear-groups ./test -test.v -test.run 'TestSeal|TestModes|TestToolchains/(pty|sockets|home)|TestPort|TestEnding|TestAKilled'
	`, "sh", dir, self).CombinedOutput()
	require.NoError(t, err, "%s", out)
	assert.Contains(t, string(out), "--- PASS: TestSealStopsSignals")
}
