package sandbox_test

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/sandbox"
)

func TestNoEscape(t *testing.T) {
	for _, script := range []string{
		"echo x > ../outside/f", "echo x > sub/../../outside/new", "echo x > /../outside/f", "cd ..; echo x > outside/f",
		"echo x > out/f", "echo x >> outfile", "echo x > dangling", "cd out; echo x > f", "echo x > out/../workspace/f",
		"ln -s /outside/f l; echo x > l", "ln -s / top; mkdir top/new", "ln -s l2 l1; ln -s /outside l2; rm l1/f",
		"ln /outside/f mine", "ln out/f mine", "ln f /outside/new", "cp -l /outside/f mine",
		"echo x > /workspace/f", "mkdir /work2", "echo x > /work.bak", "rm -r /workspace",
		"echo x > /tmp/../new", "echo x > /tmp/../../outside/f", "echo x > /tmpfile", "mkdir /dsh/tmp2", "ln -s /outside /tmp/l; echo x > /tmp/l/f",
		"rmdir /tmp", "mv /tmp /work/t", "mv /work /tmp/w", "mv /outside/f mine", "mv f /outside/f", "mv /outside mine",
		"chmod 777 outfile", "chmod -R 700 out/", "touch outfile", "sed -i s/o/x/ out/f", "echo x | tee outfile", "cp f outfile", "cp -r sub out/",
		"tar cf /tmp/a.tar sub; tar xf /tmp/a.tar -C out", "find out/ -name f -delete", "rm -r out/empty", "sort -o outfile f", "mktemp -p /outside",
		"echo x > /dev/new || mkdir /dev", "echo x > /dev/zero",
		"echo /outside/f | xargs rm", "env -C /outside rm f", "bash -c 'rm /outside/f'", "(rm /outside/f) & wait $!",
		"landlock-run --rw / -- rm /outside/f", "landlock-run --rw /outside -- bash -c 'echo x > /outside/f'",
	} {
		w := newWorld(t, nil)
		before := w.versions("/outside", "/workspace")
		got := w.inWork("test -d /tmp; " + script)
		assert.Equal(t, sandbox.Denied, got.verdict(), "%s: %+v", script, got)
		assert.Equal(t, before, w.versions("/outside", "/workspace"), script)
		assert.Equal(t, "dsh\noutside\nwork\nworkspace\ntmp\n", w.run("sh", "-c", "ls /; ls /dsh").stdout, script)
	}
}

func TestReadOnlyDescriptorStaysReadOnly(t *testing.T) {
	w := newWorld(t, nil)
	before := w.versions("/outside")
	for _, write := range []string{"echo x >&3", "echo x > /dev/fd/3", "echo x | tee /dev/fd/3", "cp f /dev/stdin <&3"} {
		assert.NotZero(t, w.inWork("exec 3< /outside/f; "+write).status, write)
	}
	assert.Equal(t, before, w.versions("/outside"))
}

func TestRenameCannotRaceTheCheck(t *testing.T) {
	w := newWorld(t, nil)
	before := w.versions("/outside")
	ctx, stop := context.WithCancel(t.Context())
	var swapper sync.WaitGroup
	swapper.Go(func() {
		for ctx.Err() == nil {
			for _, name := range []string{"/work/sub", "/work/out"} {
				assert.NoError(t, w.fsys.Rename(name, "/work/door"))
				time.Sleep(time.Microsecond)
				assert.NoError(t, w.fsys.Rename("/work/door", name))
			}
		}
	})
	// It goes on until both sides of the race have been seen often.
	got := w.inWork(`while ((allowed < 100 || denied < 100)); do
		case $({ echo x > door/f && chmod 600 door/f && cp f door/new; } 2>&1) in "") ((++allowed));; *EACCES*) ((++denied));; esac
	done`)
	stop()
	swapper.Wait()
	assert.Equal(t, result{}, got)
	assert.Equal(t, before, w.versions("/outside"))
}

func TestEachOfManyProcessesHasItsOwnGrants(t *testing.T) {
	const count = 64
	w := newWorld(t, nil)
	require.Zero(t, w.run("sh", "-c", fmt.Sprintf("mkdir /p{1..%d}", count)).status)
	script := `echo ready; read; for dir in /p*; do echo $0 2>/dev/null >> $dir/log && echo $dir; done; true`
	cmds, gates, outputs := make([]*sandbox.Cmd, count), make([]io.Closer, count), make([]io.Reader, count)
	for i := range cmds {
		dir := fmt.Sprint("/p", i+1)
		cmds[i] = w.box.Command(t.Context(), sandbox.WorkspaceWrite.Wrap(dir, "sh", "-c", script, dir)...)
		gates[i], outputs[i] = cmds[i].StdinPipe(), cmds[i].StdoutPipe()
		require.NoError(t, cmds[i].Start())
		_, err := io.ReadFull(outputs[i], make([]byte, len("ready\n")))
		require.NoError(t, err)
	}
	for _, gate := range gates {
		require.NoError(t, gate.Close())
	}
	for _, cmd := range cmds {
		require.NoError(t, cmd.Wait())
	}
	for i, output := range outputs {
		dir := fmt.Sprint("/p", i+1)
		written, err := io.ReadAll(output)
		require.NoError(t, err)
		assert.Equal(t, dir+"\n", string(written))
		assert.Equal(t, dir+"\n", w.run("cat", dir+"/log").stdout)
	}
}

func TestDenialWording(t *testing.T) {
	w := newWorld(t, nil)
	for script, want := range map[string]string{
		"echo x > /outside/f":   "bash: EACCES: permission denied, open '/outside/f'\n",
		"mkdir ../new":          "mkdir: EACCES: permission denied, mkdir '../new'\n",
		"echo x > $'/a\\e[2Jb'": `bash: EACCES: permission denied, open '/a\x1b[2Jb'` + "\n",
	} {
		assert.Equal(t, result{status: 1, stderr: want}, w.inWork(script))
	}
}

func TestDenialHidesWhatExists(t *testing.T) {
	w := newWorld(t, nil)
	run := func(script, name string) result {
		r := w.run("landlock-run", "--rw", "/work", "--", "sh", "-c", script, "sh", name)
		r.stdout, r.stderr = strings.ReplaceAll(r.stdout, name, "NAME"), strings.ReplaceAll(r.stderr, name, "NAME")
		return r
	}
	for _, script := range []string{
		"cat $1", "ls $1", "stat $1/x", "cat $1/../../work/f", "echo > $1", "mkdir $1", "mkdir -p $1/x", "rm -f $1", "rmdir $1", "cd $1", "[ -e $1 ]", "echo $1*/*",
		"mv $1 /work/x", "cp /work/f $1", "ln $1 /work/x", "readlink -f $1", "realpath $1", "$1", "source $1", "landlock-run --ro $1 -- true", "cat $1/../../dev/null",
	} {
		missing := run(script, "/outside/none")
		for _, name := range []string{"/outside/f", "/outside/empty"} {
			assert.Equal(t, missing, run(script, name), "%s on %s", script, name)
		}
	}
}

func TestNestedLauncherOnlyNarrows(t *testing.T) {
	w := newWorld(t, nil)
	assert.Equal(t, result{}, w.inWork("landlock-run --ro / --rw sub -- touch sub/a; touch b"))
	assert.Equal(t, sandbox.Denied, w.inWork("/opt/any/landlock-run --ro / --rw sub -- touch c").verdict())
	assert.Equal(t, sandbox.StatusNotFound, w.inWork("bwrap true").status)
}

func TestGrantsBindAtLaunch(t *testing.T) {
	w := newWorld(t, nil)
	got := w.run("landlock-run", "--ro", "/", "--rw", "/work", "--rw", "/work/out", "--", "sh", "-c",
		"rm /work/out; ln -s /workspace /work/out; touch /outside/new && echo kept; touch /work/out/new")
	assert.Equal(t, "kept\n", got.stdout)
	assert.Equal(t, sandbox.Denied, got.verdict())
}

func TestTempDir(t *testing.T) {
	for _, script := range []string{"ls /tmp", "cd /tmp", "echo > /tmp/f", "mkdir -p /tmp/a/b", "mktemp", "cp -r /work/sub /tmp", "find /tmp", "[ -d /tmp ]"} {
		w := newWorld(t, &sandbox.Options{TempDir: "/var/scratch"})
		assert.Zero(t, w.run("sh", "-c", script).status, script)
		assert.Equal(t, result{stdout: "outside\nvar\nwork\nworkspace\nscratch\n"}, w.run("sh", "-c", "ls /; ls /var"), script)
	}
	w := newWorld(t, nil)
	before := w.versions("/")
	assert.Equal(t, result{stdout: "original\n"}, w.inWork("cat f"))
	assert.Equal(t, before, w.versions("/"), "a grant alone is no use")
	assert.Equal(t, result{stdout: "x\n"}, w.inWork("echo x > /tmp/f; cat /dsh/tmp/f"))
	assert.Equal(t, sandbox.Denied, w.run(sandbox.ReadOnly.Wrap("", "rm", "/tmp/f")...).verdict())
}

func TestTreesOwnTmp(t *testing.T) {
	for _, launcher := range [][]string{nil, sandbox.WorkspaceWrite.Wrap("/")} {
		w := newWorld(t, nil)
		sh := func(script string) result { return w.run(append(launcher, "sh", "-c", "cd /; "+script)...) }
		assert.Equal(t, result{}, sh("[ -d tmp ] || mkdir tmp; echo old > tmp/f"))
		assert.Equal(t, result{stdout: "old\nold\n"}, sh("cat tmp/f /tmp/f; echo new > tmp/g; cd tmp; mv g h"))
		data, err := w.fsys.ReadFile("/tmp/h")
		require.NoError(t, err)
		assert.Equal(t, "new\n", string(data))
		_, err = w.fsys.Lookup("/dsh")
		assert.ErrorIs(t, err, fs.ErrNotExist)

		before := w.versions("/tmp")
		assert.Equal(t, result{stdout: "x\n"}, w.inWork("rm -f /tmp/*; echo x > /tmp/f; cat /dsh/tmp/f"))
		assert.Equal(t, before, w.versions("/tmp"), "a confined process keeps out of it")
	}
}

func TestDevNull(t *testing.T) {
	w := newWorld(t, nil)
	before := w.versions("/")
	assert.Equal(t, result{}, w.run(sandbox.ReadOnly.Wrap("", "sh", "-c", "nosuch 2>/dev/null; echo x | tee /dev/null >/dev/null; cat /dev/null")...))
	assert.Equal(t, result{}, w.run("sh", "-c", "echo x > /dev/null; cp /work/f /dev/null; cat < /dev/../dev/null"))
	assert.Equal(t, before, w.versions("/"))
	assert.Equal(t, sandbox.Denied, w.run("landlock-run", "--ro", "/", "--", "sh", "-c", "echo > /dev/null").verdict())
	assert.Equal(t, sandbox.Denied, w.run("landlock-run", "--rw", "/work", "--", "cat", "/dev/null").verdict())
	assert.Equal(t, result{}, w.run("landlock-run", "--rw", "/dev/null", "--", "sh", "-c", "echo > /dev/null"))
}

func TestConfine(t *testing.T) {
	w := newWorld(t, nil)
	view, err := sandbox.Confine(w.fsys, sandbox.Grants{ReadOnly: []string{"/workspace"}, ReadWrite: []string{"/work"}})
	require.NoError(t, err)
	before := w.versions("/outside", "/workspace")

	file, err := view.Open("/workspace/f")
	require.NoError(t, err)
	defer file.Close()
	assert.ErrorIs(t, file.Chmod(0o777), fs.ErrPermission)
	dir, err := view.Open("/work")
	require.NoError(t, err)
	defer dir.Close()
	inside, err := dir.At()
	require.NoError(t, err)
	assert.ErrorIs(t, inside.WriteFile("../outside/f", nil, 0o644), syscall.EACCES)
	_, err = view.OpenFile("/workspace/f", os.O_RDONLY|os.O_TRUNC, 0)
	assert.ErrorIs(t, err, syscall.EACCES)
	assert.ErrorIs(t, view.Link("/workspace/f", "/work/mine"), syscall.EACCES)
	assert.ErrorIs(t, view.Apply(memvfs.ChangeSet{Root: "/workspace", Changes: []memvfs.Change{{Op: memvfs.Delete, Path: "f"}}}), syscall.EACCES)
	assert.Equal(t, before, w.versions("/outside", "/workspace"))

	_, err = view.Subscribe(func(memvfs.Commit) {}, &memvfs.SubscribeOptions{Path: "/work/out"})
	assert.ErrorIs(t, err, syscall.EACCES)
	paths := make(chan string, 8)
	sub, err := view.Subscribe(func(c memvfs.Commit) {
		for _, r := range c.Records {
			paths <- r.Path + "<" + r.From
		}
	}, &memvfs.SubscribeOptions{Path: "/work"})
	require.NoError(t, err)
	defer sub.Close()
	require.NoError(t, w.fsys.Rename("/outside/f", "/work/moved"))
	assert.Equal(t, "/work/moved<", <-paths)

	_, err = sandbox.Confine(w.fsys, sandbox.Grants{ReadWrite: []string{"/none"}})
	assert.ErrorIs(t, err, fs.ErrNotExist)

	view, err = w.box.Confine(sandbox.WorkspaceWrite.Grants("/work"))
	require.NoError(t, err)
	require.NoError(t, view.WriteFile("/tmp/f", []byte("x"), 0o644))
	assert.Equal(t, "x", w.run("cat", "/dsh/tmp/f").stdout)
}

func TestWrap(t *testing.T) {
	assert.Equal(t, "/usr/bin/landlock-run --ro / --rw /dev/null -- ls", strings.Join(sandbox.ReadOnly.Wrap("/w", "ls"), " "))
	assert.Equal(t, "/usr/bin/landlock-run --ro / --rw /dev/null --rw /tmp --rw /w -- ls", strings.Join(sandbox.WorkspaceWrite.Wrap("/w", "ls"), " "))
	assert.Equal(t, []string{"ls"}, sandbox.FullAccess.Wrap("/w", "ls"))
}

func TestClassify(t *testing.T) {
	for r, want := range map[result]sandbox.Verdict{
		{125, "", "landlock-run: exec failed: Permission denied\n"}: sandbox.LauncherFailure,
		{125, "", "warning\nlandlock-run: usage error\n"}:           sandbox.LauncherFailure,
		{125, "", "not landlock-run: x\n"}:                          sandbox.Neither,
		{1, "", "landlock-run: x\n"}:                                sandbox.Neither,
		{1, "", "touch: Permission denied\n"}:                       sandbox.Denied,
		{125, "", "ls: EACCES: permission denied, stat 'x'\n"}:      sandbox.Denied,
		{0, "", "permission denied\n"}:                              sandbox.Neither,
	} {
		assert.Equal(t, want, r.verdict(), r)
	}
}
