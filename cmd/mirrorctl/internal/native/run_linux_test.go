package native_test

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"runtime"
	"syscall"
	"testing"
	"unsafe"

	kernel "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/vfsmirror/vfsmirror/adapter/fusefs"
	"github.com/vfsmirror/vfsmirror/cmd/mirrorctl/internal/native"
	"github.com/vfsmirror/vfsmirror/internal/testing/testenv"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/sandbox"
)

// newTree returns a tree with a workspace and a file outside it. Each run must leave TMPDIR empty.
func newTree(t *testing.T) *memvfs.FS {
	temp := t.TempDir()
	_, err := fusefs.Check(temp)
	testenv.Need(t, err == nil, "FUSE")
	version, _ := kernel.LandlockGetABIVersion()
	testenv.Need(t, version >= 3, "Landlock 3")
	t.Setenv("TMPDIR", temp)
	t.Cleanup(func() {
		left, err := os.ReadDir(temp)
		assert.NoError(t, err)
		assert.Empty(t, left)
	})
	fsys := memvfs.New(nil)
	require.NoError(t, errors.Join(fsys.Mkdir("/work", 0o755), fsys.Mkdir("/tmp", 0o755), fsys.WriteFile("/outside", []byte("kept"), 0o644)))
	return fsys
}

func run(t *testing.T, fsys *memvfs.FS, mode sandbox.Mode, args ...string) (status int, output string) {
	t.Helper()
	var out bytes.Buffer
	status, err := native.Run(fsys, native.Cmd{Args: args, Mode: mode, Workspace: "/work", Stdout: &out, Stderr: &out})
	require.NoError(t, err)
	return status, out.String()
}

func TestModes(t *testing.T) {
	const readOnly, workspace, full = 0, 1, 2 // the weakest mode that allows a script
	for script, needs := range map[string]int{
		`cat ../outside "$0" >/dev/null; ls / ..`:                  readOnly,
		`echo text >/dev/stderr`:                                   readOnly,
		`mkdir a b; echo text >a/f; mv a/f b; ln b/f g; chmod 0 g`: workspace,
		`chmod 700 .`: workspace,
		`d=$(mktemp -d); mkfifo $d/p; touch $d/f; chmod 500 $d`: workspace,
		`echo text >>../outside`:                                full,
		`ln -s ../outside l; echo text >l`:                      full,
		`ln ../outside l`:                                       full,
		`mv ../outside .`:                                       full,
		`chmod 777 ../outside`:                                  full,
		`touch -c -d 2001-01-01 ../outside`:                     full,
		`chmod 777 ../tmp`:                                      full,
		`rmdir ../work`:                                         full,
		`echo text >>"$0"`:                                      full,
		`perl -e 'truncate $ARGV[0], 0 or die $!' "$0"`:         full,
		`rm "$0"`:        full,
		`touch "$0-wal"`: full,
		`touch "$TMPDIR/../beside"; rm "$TMPDIR/../beside"`: full,
	} {
		for level, mode := range []sandbox.Mode{sandbox.ReadOnly, sandbox.WorkspaceWrite, sandbox.FullAccess} {
			t.Run(string(mode)+" "+script, func(t *testing.T) {
				testenv.NeedPrograms(t, "perl")
				store := t.TempDir() + "/session.db"
				require.NoError(t, os.WriteFile(store, []byte("kept"), 0o600))
				fsys := newTree(t)
				before, _ := fsys.Lookup("/outside")
				status, output := run(t, fsys, mode, "sh", "-ec", script, store)
				if level >= needs {
					assert.Zero(t, status, output)
					return
				}
				assert.Equal(t, sandbox.Denied, sandbox.Classify(status, bytes.ReplaceAll([]byte(output),
					[]byte("Invalid cross-device link"), []byte("Permission denied"))), output) // Landlock's word for a link
				after, _ := fsys.Lookup("/outside")
				assert.Equal(t, before, after)
				data, _ := os.ReadFile(store)
				assert.Equal(t, "kept", string(data))
			})
		}
	}
}

func TestRootCannotMakeADevice(t *testing.T) {
	testenv.Need(t, os.Getuid() == 0, "root")
	status, output := run(t, newTree(t), sandbox.WorkspaceWrite, "sh", "-c", `mknod "$TMPDIR/null" c 1 3`)
	assert.Equal(t, sandbox.Denied, sandbox.Classify(status, []byte(output)), output)
}

func TestOutputFileCanBeReopened(t *testing.T) {
	out, err := os.Create(t.TempDir() + "/out")
	require.NoError(t, err)
	defer out.Close()
	status, err := native.Run(newTree(t), native.Cmd{
		Args: []string{"sh", "-c", "ls -l /proc/self/fd/ >/dev/stdout"}, Mode: sandbox.ReadOnly, Workspace: "/", Stdout: out,
	})
	require.NoError(t, err)
	assert.Zero(t, status)
	listing, _ := os.ReadFile(out.Name())
	assert.Contains(t, string(listing), out.Name())
	assert.NotContains(t, string(listing), "/dev/fuse")
}

func TestStatus(t *testing.T) {
	fsys := newTree(t)
	require.NoError(t, fsys.WriteFile("/work/script", []byte("#!/bin/sh\nexit $1\n"), 0o755))
	for want, args := range map[int][]string{
		42: {"./script", "42"}, 126: {"../outside"}, 127: {"no-such-program"}, 143: {"sh", "-c", "kill $$"},
	} {
		status, output := run(t, fsys, sandbox.WorkspaceWrite, args...)
		assert.Equal(t, want, status, output)
	}
	for workspace, want := range map[string]error{"/missing": fs.ErrNotExist, "/outside": syscall.ENOTDIR} {
		status, err := native.Run(fsys, native.Cmd{Args: []string{"true"}, Mode: sandbox.ReadOnly, Workspace: workspace})
		assert.Equal(t, 125, status)
		assert.ErrorIs(t, err, want)
		assert.ErrorIs(t, err, native.ErrNotRun)
	}
}

// withoutSyscall runs step on a thread that, like its children, has a kernel without one call.
func withoutSyscall(t *testing.T, number uint32, step func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread() // for good, so that the thread ends with the goroutine
		filter := []unix.SockFilter{
			{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS},
			{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: number, Jf: 1},
			{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)},
			{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
		}
		program := &unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
		if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(program))); assert.Zero(t, errno) {
			step()
		}
	}()
	<-done
}

func TestNothingRunsWithoutLandlock(t *testing.T) {
	testenv.Need(t, os.Getuid() == 0, "root")
	fsys := newTree(t)
	for _, missing := range []uint32{unix.SYS_LANDLOCK_CREATE_RULESET, unix.SYS_LANDLOCK_RESTRICT_SELF} {
		withoutSyscall(t, missing, func() {
			var out bytes.Buffer
			cmd := native.Cmd{Args: []string{"echo", "it ran"}, Mode: sandbox.WorkspaceWrite, Workspace: "/", Stdout: &out}
			status, _ := native.Run(fsys, cmd)
			assert.Equal(t, []any{125, ""}, []any{status, out.String()})

			cmd.Mode = sandbox.FullAccess
			status, _ = native.Run(fsys, cmd)
			assert.Equal(t, []any{0, "it ran\n"}, []any{status, out.String()})
		})
	}
}
