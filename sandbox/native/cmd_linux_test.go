package native_test

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/vfsmirror/vfsmirror/internal/testing/testenv"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/sandbox"
	"github.com/vfsmirror/vfsmirror/sandbox/native"
)

func TestModes(t *testing.T) {
	const readOnly, workspace, full = 0, 1, 2 // the weakest mode that allows a script
	for script, needs := range map[string]int{
		`cat ../outside /outside /session/outside >/dev/null; ls / ..`: readOnly,
		`echo text >/dev/stderr`:                                   readOnly,
		`d=$(mktemp -d); mkfifo $d/p; touch $d/f /dev/shm/f`:       readOnly,
		`mkdir a b; echo text >a/f; mv a/f b; ln b/f g; chmod 0 g`: workspace,
		`chmod 700 .; touch /session/work/f`:                       workspace,
		`touch ~/f`:                                                workspace,
		`echo text >>../outside`:                                   full,
		`ln -s ../outside l; echo text >l`:                         full,
		`cd /session; ln outside work/l`:                           full,
		`cd /session; mv outside moved`:                            full,
		`chmod 777 ../outside`:                                     full,
		`touch -c -d 2001-01-01 /outside`:                          full,
		`mkdir /session/new`:                                       full,
	} {
		for level, mode := range []sandbox.Mode{sandbox.ReadOnly, sandbox.WorkspaceWrite, sandbox.FullAccess} {
			t.Run(string(mode)+" "+script, func(t *testing.T) {
				r := newRig(t)
				before, _ := r.fsys.Lookup("/outside")
				cmd := r.sh(script)
				cmd.Mode = mode
				if level >= needs {
					r.ok(cmd)
					return
				}
				out := r.fails(cmd)
				assert.Equal(t, sandbox.Denied, native.Classify(cmd.ExitCode(), []byte(out)), out)
				after, _ := r.fsys.Lookup("/outside")
				assert.Equal(t, before, after)
			})
		}
	}
}

func TestPaths(t *testing.T) {
	r := newRig(t)
	for _, dir := range []string{"/srv/site/src", "/srv/data", "/usr/src/app", "/tmp/x", "/session/x", "/work/my dir"} {
		require.NoError(t, r.fsys.MkdirAll(dir, 0o755))
	}
	require.NoError(t, errors.Join(r.fsys.Symlink("/srv/site", "/link"), r.fsys.Symlink("../../../../..", "/work/up")))
	for workspace, want := range map[string]string{
		"": "/session", "/": "/session", "work": "/work", "/work/my dir": "/work/my dir", "/srv/site": "/srv/site", "/link": "/srv/site",
		"/work/up": "/session", "/usr/src/app": "/session/usr/src/app", "/tmp/x": "/session/tmp/x", "/session/x": "/session/session/x",
	} {
		cmd := r.sh(`echo "$PWD $(pwd -P)"; ls -d /outside /srv/data/ /srv/site/src/ >/dev/null; touch made`)
		cmd.Workspace = workspace
		assert.Equal(t, want+" "+want+"\n", r.ok(cmd))
	}
	r.read("/usr/src/app/made")

	cmd := r.sh("pwd")
	cmd.Workspace, cmd.Dir = "/srv/site", "src"
	assert.Equal(t, "/srv/site/src\n", r.ok(cmd))

	// A workspace that is a symlink to a path of the host is a path of the tree.
	require.NoError(t, r.fsys.Symlink(r.home, "/to-host"))
	cmd = r.sh("true")
	cmd.Workspace = "/to-host"
	assert.ErrorIs(t, cmd.Run(), fs.ErrNotExist)
}

func TestGrants(t *testing.T) {
	r := newRig(t)
	require.NoError(t, errors.Join(r.fsys.MkdirAll("/work/out", 0o755), r.fsys.MkdirAll("/shell/tmp", 0o755), r.fsys.WriteFile("/log", nil, 0o644)))
	sh := func(script string) *native.Cmd {
		cmd := r.sh(script)
		cmd.Grants = &sandbox.Grants{ReadOnly: []string{"/work"}, ReadWrite: []string{"/work/out", "/log", "/shell/tmp", sandbox.DevNull}}
		cmd.TempDir = "/shell/tmp"
		return cmd
	}
	r.ok(sh(`echo a >out/f; echo b >>/session/work/out/f; echo c >/log; echo d >/tmp/f`))
	assert.Equal(t, "a\nb\nc\nd\n", r.read("/work/out/f")+r.read("/log")+r.read("/shell/tmp/f"))
	r.fails(sh(`touch f`))
	assert.NotContains(t, r.fails(sh(`ls / /session; cat /outside /session/outside 2>/dev/null`)), "outside")

	elsewhere := sh("true")
	elsewhere.Dir = "/"
	assert.ErrorIs(t, elsewhere.Run(), fs.ErrPermission)
}

func TestStatus(t *testing.T) {
	r := newRig(t)
	require.NoError(t, r.fsys.WriteFile("/work/script", []byte("#!/bin/sh\nexit $1\n"), 0o755))
	for want, args := range map[int][]string{
		42: {"./script", "42"}, 126: {"../outside"}, 127: {"no-such-program"}, 143: {"sh", "-c", "kill $$"},
	} {
		cmd := r.Command(t.Context(), args...)
		cmd.Workspace = "/work"
		out, err := cmd.CombinedOutput()
		assert.Error(t, err)
		assert.Equal(t, want, cmd.ExitCode(), "%s", out)
		assert.NotEqual(t, sandbox.LauncherFailure, native.Classify(want, out))
	}
	_, err := r.sh("echo out; echo err >&2; exit 3").Output()
	assert.Equal(t, &sandbox.ExitError{Status: 3, Stderr: []byte("err\n")}, err)
	_, err = r.sh("cat /dev/zero").Output()
	assert.ErrorIs(t, err, sandbox.ErrLimit)
}

// refused runs a command that must not start.
func refused(t *testing.T, cmd *native.Cmd, want string) error {
	t.Helper()
	out, err := cmd.CombinedOutput()
	assert.ErrorContains(t, err, want)
	assert.Equal(t, sandbox.LauncherFailure, native.Classify(cmd.ExitCode(), out), "%s", out)
	assert.NotContains(t, string(out), "it ran")
	return err
}

func TestBadCommands(t *testing.T) {
	r := newRig(t)
	busy, _ := server(t, "tcp", "127.0.0.1:0")
	for want, spoil := range map[string]func(*native.Cmd){
		"workspace /typo: no such file":       func(c *native.Cmd) { c.Workspace = "/typo" },
		"workspace /outside: not a directory": func(c *native.Cmd) { c.Workspace = "/outside" },
		"chdir /work/typo: no such file":      func(c *native.Cmd) { c.Dir = "typo" },
		`unknown mode "wrong"`:                func(c *native.Cmd) { c.Mode = "wrong" },
		"grant /typo: no such file":           func(c *native.Cmd) { c.Grants = &sandbox.Grants{ReadOnly: []string{"/typo"}} },
		"not of the form NAME=value":          func(c *native.Cmd) { c.Env = []string{"NAME"} },
		"no program":                          func(c *native.Cmd) { c.Args = nil },
		"typo: no such file":                  func(c *native.Cmd) { c.Host.ReadOnly = []string{r.home + "/typo"} },
		"is empty":                            func(c *native.Cmd) { c.Host.ReadWrite = []string{""} },
		"have their own /proc":                func(c *native.Cmd) { c.Host.ReadOnly = []string{"/"} },
		"out of range":                        func(c *native.Cmd) { c.Ports = []native.Port{{Program: 70000}} },
		"address already in use":              func(c *native.Cmd) { c.Ports = []native.Port{{busy.(*net.TCPAddr).Port, 80}} },
	} {
		cmd := r.sh("echo it ran")
		spoil(cmd)
		_ = refused(t, cmd, want)
	}
	require.NoError(t, r.Close())
	assert.ErrorIs(t, refused(t, r.sh("echo it ran"), "closed"), fs.ErrClosed)
}

// withoutSyscall runs step on a thread that, like its children, has a kernel that fails one call.
func withoutSyscall(t *testing.T, number uint32, step func()) {
	var running sync.WaitGroup
	running.Go(func() {
		runtime.LockOSThread() // for good, so that the thread ends with the goroutine
		filter := []unix.SockFilter{
			{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS},
			{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: number, Jf: 1},
			{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)},
			{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
		}
		program := &unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
		_, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(program)))
		if assert.Zero(t, errno) {
			step()
		}
	})
	running.Wait()
}

func TestNothingRunsWithLess(t *testing.T) {
	testenv.Need(t, os.Getuid() == 0, "root")
	r := newRig(t)
	bwrap, err := exec.LookPath("bwrap")
	require.NoError(t, err)
	unavailable := func(fix string) {
		assert.ErrorIs(t, refused(t, r.sh("echo it ran"), fix), native.ErrUnavailable)
	}
	withoutSyscall(t, unix.SYS_LANDLOCK_CREATE_RULESET, func() { unavailable("Linux 6.2") })
	t.Setenv("PATH", r.home)
	unavailable("install the package bubblewrap")
	require.NoError(t, os.Symlink(bwrap, r.home+"/bwrap"))
	unavailable("install the package fuse3")

	// The real bubblewrap, inside a user namespace that may have no others.
	t.Setenv("PATH", r.home+"/bin:/usr/bin:/bin")
	r.hostFile(r.home+"/bin/bwrap", "#!/bin/sh\nexec "+bwrap+" --unshare-user --disable-userns --dev-bind / / "+bwrap+` "$@"`)
	unavailable("user namespaces are not allowed")

	t.Setenv("PATH", "/usr/bin:/bin")
	withoutSyscall(t, unix.SYS_LANDLOCK_RESTRICT_SELF, func() { _ = refused(t, r.sh("echo it ran"), "cannot seal") })
}

func TestAHiddenProgramIsNamedWithItsFlag(t *testing.T) {
	r := newRig(t)
	r.hostFile(r.home+"/my tools/bin/tool", "#!/bin/sh\necho tool\n")
	r.hostFile(r.home+"/my tools/bin/true", "#!/bin/sh\n")
	r.hostFile(r.home+"/bin/other", "")
	cargo := r.hostFile(r.home+"/.cargo/bin/cargo", "")
	require.NoError(t, os.Symlink("../my tools/bin/tool", r.home+"/bin/linked"))
	t.Setenv("PATH", r.home+"/my tools/bin:"+r.home+"/bin:/usr/bin:/bin")
	tools := "--ro '" + r.home + "/my tools'\n"
	for program, flags := range map[string]string{
		"tool": tools, r.home + "/my tools/bin/tool": tools, "other": "--ro " + r.home + "/bin\n", "linked": "--ro " + r.home + "/bin " + tools,
		cargo: "--ro " + r.home + "/.cargo/bin\n",
	} {
		cmd := r.Command(t.Context(), program)
		out, err := cmd.CombinedOutput()
		assert.ErrorIs(t, err, fs.ErrNotExist)
		assert.Equal(t, 127, cmd.ExitCode())
		assert.Contains(t, string(out), "is hidden; to use it, add "+flags)
	}
	assert.Contains(t, r.ok(r.Command(t.Context(), "true")), "running /usr/bin/true, as the host's "+r.home+"/my tools/bin/true is hidden")
	out, _ := r.sh("tool").CombinedOutput()
	assert.Contains(t, string(out), "add --ro for it; these directories of PATH are hidden: "+r.home+"/my tools/bin, ")

	cmd := r.Command(t.Context(), "linked")
	cmd.Host.ReadOnly = []string{r.home + "/bin", r.home + "/my tools"}
	assert.Equal(t, "tool\n", r.ok(cmd))
}

func TestAHostPathKeepsBothItsNames(t *testing.T) {
	r := newRig(t)
	r.hostFile(r.home+"/v1/lib/f", "text")
	require.NoError(t, os.Symlink("v1", r.home+"/current"))
	cmd := r.sh(`cat "$1/current/lib/f" "$1/v1/lib/f"`, r.home)
	cmd.Host.ReadOnly = []string{r.home + "/current/lib", r.home + "/current"}
	assert.Equal(t, "texttext", r.ok(cmd))
}

func TestStreams(t *testing.T) {
	r := newRig(t)
	var stdout, stderr bytes.Buffer
	input := strings.Repeat("line\xff\n", 1<<18)
	cmd := r.sh(`cat; printf %s "$1" >&2`, "not UTF-8: \xff")
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(input), &stdout, &stderr
	require.NoError(t, cmd.Run())
	assert.True(t, input == stdout.String())
	assert.Equal(t, "not UTF-8: \xff", stderr.String())

	silent, _ := io.Pipe()
	defer silent.Close()
	cmd = r.sh("echo 1; echo 2 >&2; echo 3 >/dev/stdout")
	cmd.Stdin = silent
	assert.Equal(t, "1\n2\n3\n", r.ok(cmd))

	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	require.NoError(t, err)
	defer full.Close()
	cmd = r.sh("echo lost")
	cmd.Stdout = full
	assert.ErrorIs(t, cmd.Run(), syscall.ENOSPC)
}

func TestManyRunAtOnceOnOneMount(t *testing.T) {
	r := newRig(t)
	holder := r.sh(`flock lock sh -c 'echo locked; cat'`)
	release, err := holder.StdinPipe()
	require.NoError(t, err)
	r.start(holder)
	r.fails(r.sh("flock --nonblock lock true"))

	var running sync.WaitGroup
	for i := range 8 {
		running.Go(func() {
			name := fmt.Sprint("/work/", i)
			assert.NoError(t, r.fsys.WriteFile(name, []byte(name), 0o644))
			out, err := r.sh(`cat "$1"`, name).CombinedOutput()
			assert.NoError(t, err)
			assert.Equal(t, name, string(out))
		})
	}
	running.Wait()
	require.NoError(t, release.Close())
	assert.NoError(t, holder.Wait())
}

func TestPort(t *testing.T) {
	testenv.NeedPrograms(t, "perl")
	r := newRig(t)
	for _, address := range []string{"127.0.0.1", "::1"} {
		cmd := r.sh(`exec perl -MIO::Socket::IP -e '$| = 1; $l = IO::Socket::IP->new(LocalHost => $ARGV[0], LocalPort => 5173, Listen => 1) or die $!;
			print "ready\n"; $c = $l->accept; @all = <$c>; print $c "got ", @all; close $c; <STDIN>' "$1"`, address)
		cmd.Ports = []native.Port{{Program: 5173}}
		stop, err := cmd.StdinPipe()
		require.NoError(t, err)
		r.start(cmd)
		outer := fmt.Sprint("127.0.0.1:", cmd.Ports[0].Host)
		conn, err := net.Dial("tcp", outer)
		require.NoError(t, err)
		fmt.Fprint(conn, "request")
		require.NoError(t, conn.(*net.TCPConn).CloseWrite())
		answer, err := io.ReadAll(conn)
		require.NoError(t, errors.Join(err, conn.Close(), stop.Close(), cmd.Wait()))
		assert.Equal(t, "got request", string(answer))

		again, err := net.Listen("tcp", outer)
		require.NoError(t, err, "the port is free again")
		again.Close()
	}
}

// The output reaches its end only when every process that has it is gone.
func TestEndingARunEndsAllThatItStarted(t *testing.T) {
	const script = `setsid sh -c 'trap "" TERM HUP; exec sleep 1000' & trap 'exit 9' TERM; echo ready; `
	const loop = script + "while :; do sleep 0.01; done"
	r := newRig(t)
	ends := func(cmd *native.Cmd, status int, end func()) error {
		output := r.start(cmd)
		end()
		_, err := io.ReadAll(output)
		require.NoError(t, err)
		err = cmd.Wait()
		assert.Equal(t, status, cmd.ExitCode())
		assert.ErrorIs(t, cmd.Signal(syscall.SIGTERM), os.ErrProcessDone)
		return err
	}
	assert.NoError(t, ends(r.sh(script), 0, func() {}))
	cmd := r.sh(loop)
	assert.Error(t, ends(cmd, 9, func() { require.NoError(t, cmd.Signal(syscall.SIGTERM)) }))
	ctx, cancel := context.WithCancel(t.Context())
	assert.ErrorIs(t, ends(r.Command(ctx, "sh", "-c", loop), 137, cancel), context.Canceled)
	assert.ErrorIs(t, ends(r.sh(loop), 137, func() { require.NoError(t, r.Close()) }), fs.ErrClosed)
}

func TestAKilledOwnerLeavesNothing(t *testing.T) {
	if os.Getenv("BE_THE_OWNER") != "" {
		cmd := native.New(memvfs.New(nil), nil).Command(t.Context(), "sh", "-c", "setsid sleep 1000 & echo ready; wait")
		cmd.Stdout = os.Stdout
		t.Fatal(cmd.Run())
	}
	r := newRig(t)
	output, w, err := os.Pipe()
	require.NoError(t, err)
	defer output.Close()
	owner := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	owner.Env, owner.Stdout = append(os.Environ(), "BE_THE_OWNER=1"), w
	require.NoError(t, errors.Join(owner.Start(), w.Close()))
	line, _ := bufio.NewReader(output).ReadString('\n')
	require.Equal(t, "ready\n", line)
	abandoned, err := filepath.Glob(r.temp + "/*")
	require.NoError(t, err)
	require.Len(t, abandoned, 1)

	living := native.New(memvfs.New(nil), nil)
	r.ok(living.Command(t.Context(), "true"))
	require.NoError(t, living.Close())
	require.DirExists(t, abandoned[0])

	require.NoError(t, owner.Process.Kill())
	require.Error(t, owner.Wait())
	_, err = io.ReadAll(output)
	require.NoError(t, err)
	r.ok(r.sh("true"))
	assert.NoDirExists(t, abandoned[0])
}
