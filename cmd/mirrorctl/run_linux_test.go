package main_test

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/testing/testenv"
	"github.com/vfsmirror/vfsmirror/mirror"
	"github.com/vfsmirror/vfsmirror/mirror/live"
	"github.com/vfsmirror/vfsmirror/mirror/livenative"
	"github.com/vfsmirror/vfsmirror/mirror/livesync"
	"github.com/vfsmirror/vfsmirror/sandbox/native"
)

func TestRun(t *testing.T) {
	testenv.Need(t, native.Check() == nil, "FUSE, bubblewrap and Landlock")
	for name, test := range map[string]func(desk){
		"confines": runConfines, "flags": runOpensWhatItIsToldTo, "bad input": runRefusesBadInput,
		"signals": runPassesSignalsOn, "snapshot": runTakesASnapshot, "beside others": runBesideOthers,
		"killed": killedRuns, "owners": runAsksTheOwner, "on a mount": runSharesAMount, "shell": shellRunsNativePrograms,
		"beside a sync": runBesideAWatchingSync,
	} {
		t.Run(name, func(t *testing.T) {
			d := desk{t, t.TempDir()}
			require.NoError(t, os.Mkdir(filepath.Join(d.dir, "mnt"), 0o755))
			test(d)
			d.until(`test -z "$(ls -d vfsmirror-run-* s.db-sock)"`)
		})
	}
}

func (d desk) until(condition string) {
	d.Helper()
	d.sh("for i in $(seq 6000); do if " + condition + "; then exit; fi; sleep 0.01; done; exit 1")
}

// serving is a run that lasts until the file /stop exists.
const serving = `mirrorctl run s.db --wait 1m -- sh -c 'exec 3>lock; flock 3; echo ready; until test -e stop; do sleep 0.01; done'`

func runConfines(d desk) {
	d.fails("echo text | mirrorctl run s.db -- sh -c 'cat >top; mkdir app; exit 7'", 7, "")
	assert.Equal(d, "/app\n", d.sh("mirrorctl run s.db --workspace app -- sh -c 'cp ../top copy; pwd; echo kept >~/f'"))
	d.fails("mirrorctl run s.db --workspace /app -- chmod 0 ../top", 1, "Read-only file system")
	d.fails("mirrorctl run s.db --mode read-only -- rm top", 1, "cannot remove")
	d.fails("mirrorctl run s.db --mode danger-full-access -- cat "+d.dir+"/s.db", 1, "No such file")
	assert.Equal(d, "mnt\ns.db\ns.db-vfsmirror-home\ntext\nkept\n", d.sh("ls; mirrorctl run s.db -- sh -c 'cat app/copy ~/f'"))
}

func runOpensWhatItIsToldTo(d desk) {
	assert.Equal(d, "in a=b given\n", d.sh(`mkdir in out; printf in >in/f
		SECRET=x GIVEN=given mirrorctl run s.db --ro in --rw=./out --env GIVEN --env PAIR=a=b -- \
			sh -c 'echo $(cat "$1/in/f") $PAIR $GIVEN $SECRET >"$1/out/f"' sh "$PWD"; cat out/f`))
	assert.Regexp(d, `^mirrorctl: port 80 is at 127\.0\.0\.1:\d+\n$`, d.sh("mirrorctl run s.db --port 0:80 -- true"))
	const namespace = "readlink /proc/self/ns/net"
	assert.Equal(d, d.sh(namespace), d.sh("mirrorctl run s.db --net -- "+namespace))
	assert.NotEqual(d, d.sh(namespace), d.sh("mirrorctl run s.db -- "+namespace))
}

func runRefusesBadInput(d desk) {
	d.fails("mirrorctl run s.db true", 2, "followed by --")
	d.fails("mirrorctl run s.db --mode wrong -- true", 2, "unknown mode")
	d.fails("mirrorctl run s.db --port 70000 -- true", 2, "from 1 to 65535")
	d.fails("mirrorctl run s.db --ro '' -- true", 2, "the path is empty")
	d.fails("mirrorctl run s.db --env NOT_SET -- true", 2, "it is not set")
	d.fails("mirrorctl sh s.db --net -c true", 2, "need --native")
	d.fails("mirrorctl run s.db --workspace /app -- true", 1, "s.db: no such file")
	d.fails("mirrorctl run s.db --ro typo -- true", 125, "typo: no such file")
	d.fails(`ln -s "$(command -v fusermount3)" "$(command -v mirrorctl)" mnt; PATH=$PWD/mnt mirrorctl run s.db -- /bin/true`,
		125, "install the package bubblewrap; nothing was run")
	assert.Equal(d, "mnt\n", d.sh("ls"), "no store was made")

	d.fails("mirrorctl mkdir s.db /app; mirrorctl run s.db --workspace /typo -- true", 125, "/typo: no such file")
	d.fails("echo text >text; mirrorctl run text -- true", 1, "text")
}

func runTakesASnapshot(d desk) {
	d.sh("echo precious | mirrorctl put s.db /f")
	d.fails("mirrorctl run s.db --snapshot=safe --workspace /typo -- true", 125, "/typo") // which must not use up the name
	assert.Contains(d, d.sh("mirrorctl run s.db --snapshot=safe -- rm f"), "took snapshot safe")
	d.fails("mirrorctl run s.db --snapshot=safe -- touch ran", 125, "nothing was run")
	assert.Equal(d, "precious\n", d.sh("mirrorctl cat --at safe s.db /f; mirrorctl ls s.db"))
	assert.Regexp(d, `took snapshot \d{8}-\d{6}\n.*Read-only`, d.sh("! mirrorctl run s.db --snapshot --mode read-only -- touch g"))
}

func runPassesSignalsOn(d desk) {
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT} {
		run := d.start(`mirrorctl run s.db -- sh -c 'trap "echo saved >>f; exit 9" TERM INT; echo ready; while :; do sleep 0.01; done'`)
		require.NoError(d, run.Process.Signal(signal))
		require.Error(d, run.Wait())
		assert.Equal(d, 9, run.ProcessState.ExitCode())
	}
	assert.Equal(d, "saved\nsaved\n", d.sh("mirrorctl cat s.db /f"))
}

func runBesideOthers(d desk) {
	first := d.start(`mirrorctl run s.db -- sh -c 'echo ready; until test -e go; do sleep 0.01; done'`)
	second := d.start(serving)
	d.sh("mirrorctl mkdir s.db /go")
	require.NoError(d, first.Wait(), "the first to come is the first to go")
	d.fails("mirrorctl run s.db -- flock --nonblock lock true", 1, "")
	assert.Equal(d, "put\nsh\n", d.sh("echo put | mirrorctl put s.db /f; mirrorctl sh s.db -c 'echo sh >>f'; mirrorctl run s.db -- cat f"))

	assert.Equal(d, "put\nsh\nhost\n", d.sh("mkdir dir; echo host >dir/g; mirrorctl sync s.db dir >/dev/null; cat dir/f; mirrorctl run s.db -- cat g"))

	mount := d.start("mirrorctl mount s.db mnt")
	d.sh("test ! -e mnt/h; mirrorctl mv s.db /g /h; test -e mnt/h; touch mnt/stop")
	require.NoError(d, second.Wait())
	d.sh("echo mount >>mnt/f; fusermount3 -u mnt")
	require.NoError(d, mount.Wait())
	assert.Equal(d, "put\nsh\nmount\n", d.sh(verifyClosed+"mirrorctl cat s.db /f"))

	assert.Equal(d, "16\n", d.sh(`for i in $(seq 8); do
		mirrorctl run --wait 1m s.db -- sh -c 'echo >>count' & echo | mirrorctl put --wait 1m --append s.db /count &
	done; wait; mirrorctl cat --wait 1m s.db /count | wc -l`))
}

// startWithOutput is start, and returns output that ends once the command and its program are gone.
func (d desk) startWithOutput(command string) (*exec.Cmd, io.Reader) {
	output, w, err := os.Pipe()
	require.NoError(d, err)
	d.Cleanup(func() { output.Close() })
	cmd := d.command("exec " + command)
	cmd.Stdout, cmd.Stderr = w, w
	require.NoError(d, errors.Join(cmd.Start(), w.Close()))
	_, err = io.ReadFull(output, make([]byte, len("ready\n")))
	require.NoError(d, err)
	return cmd, output
}

func killedRuns(d desk) {
	run, output := d.startWithOutput(serving)
	require.NoError(d, run.Process.Kill())
	_, err := io.ReadAll(output)
	require.NoError(d, err)
	require.Error(d, run.Wait())
	assert.Equal(d, "lock\n", d.sh(verifyClosed+"mirrorctl ls s.db"))

	run, output = d.startWithOutput(serving)
	client, err := live.Dial(d.Context(), d.dir+"/s.db")
	require.NoError(d, err)
	require.NoError(d, syscall.Kill(client.Owner.PID, syscall.SIGKILL))
	said, err := io.ReadAll(output)
	require.NoError(d, err)
	require.Error(d, run.Wait())
	assert.Regexp(d, "mirrorctl: the store's owner", string(said))
	d.sh("ls -d vfsmirror-run-*; mirrorctl run s.db -- true")
}

func runAsksTheOwner(d desk) {
	m, err := mirror.Open(d.Context(), d.dir+"/s.db", nil)
	require.NoError(d, err)
	defer m.Close()
	runner := native.New(m.FS(), &native.Options{Store: m.Path()})
	defer runner.Close()
	serve := func(opts *live.Options, test func(*live.Server)) {
		server, err := live.Serve(m, opts)
		require.NoError(d, err)
		defer server.Close()
		test(server)
	}
	serve(nil, func(*live.Server) {
		d.fails("mirrorctl run s.db -- true", 4, "livenative.Options")
		d.fails("mirrorctl mount s.db mnt", 4, "livenative.Options")
	})
	readOnly := livenative.Options(runner, nil)
	readOnly.ReadOnly = true
	serve(readOnly, func(*live.Server) {
		d.fails("mirrorctl run s.db -- true", 4, "served read-only")
		d.sh("mirrorctl run --wait 1m s.db --mode read-only -- true")
	})
	serve(livesync.Offer(livenative.Options(runner, nil)), func(server *live.Server) {
		d.sh("mirrorctl run --wait 1m s.db -- touch made")
		require.Zero(d, m.Status().PendingBytes)
		_, err := m.FS().Stat("/made")
		require.NoError(d, err)

		// A client that is given the socket, but could not open the directory itself.
		for _, command := range []string{"mount s.db mnt", "sync s.db mnt", "sh s.db --native -c true"} {
			d.fails("setpriv --no-new-privs mirrorctl --wait 1m "+command, 1, "for this client, as the client runs with fewer rights")
			d.fails(`bwrap --dev-bind / / --tmpfs "$PWD/mnt" mirrorctl --wait 1m `+command, 1, "another container or sandbox")
		}
		mount := d.start("mirrorctl mount --wait 1m --read-only s.db mnt")
		d.fails("ls mnt/made; touch mnt/f", 1, "Read-only file system")
		require.NoError(d, errors.Join(mount.Process.Signal(syscall.SIGTERM), mount.Wait()))
		assert.Empty(d, d.sh("ls mnt"))

		run, output := d.startWithOutput(serving)
		require.NoError(d, server.Close())
		said, _ := io.ReadAll(output)
		require.Error(d, run.Wait())
		assert.Regexp(d, regexp.QuoteMeta("owner went away, so the program was killed"), string(said))
	})
}

func runSharesAMount(d desk) {
	mount := d.start("mirrorctl mount s.db mnt")
	run := d.start(serving)
	d.fails("flock --nonblock mnt/lock true", 1, "")
	d.fails("mirrorctl sync s.db mnt/not/yet", 1, "could copy the session into itself")
	d.sh("touch mnt/stop")
	require.NoError(d, errors.Join(run.Wait(), mount.Process.Signal(syscall.SIGTERM), mount.Wait()))
}

// Whichever of the two comes first owns the store, or has a daemon own it.
func runBesideAWatchingSync(d desk) {
	const watching = `sh -c 'echo ready; exec mirrorctl sync --wait 1m s.db dir --watch >/dev/null'`
	d.sh("mkdir dir; touch dir/first")
	for _, syncOwns := range []bool{true, false} {
		var run, sync *exec.Cmd
		if syncOwns {
			sync = d.start(watching)
			d.until("test -S s.db-sock")
			run = d.start(serving)
		} else {
			run = d.start(serving)
			sync = d.start(watching)
		}
		d.sh("mirrorctl run --wait 1m s.db -- touch made")
		d.until("test -e dir/made")
		d.sh("touch dir/stop")
		require.NoError(d, run.Wait())
		d.sh("rm dir/made dir/stop")
		require.NoError(d, errors.Join(sync.Process.Signal(syscall.SIGTERM), sync.Wait()))
		assert.Equal(d, "first\nlock\n", d.sh(verifyClosed+"mirrorctl ls s.db"))
	}
}

// verifyClosed waits for the store's owner to leave.
const verifyClosed = "while test -S s.db-sock; do sleep 0.05; done; mirrorctl verify --wait 1m s.db >/dev/null; "

func shellRunsNativePrograms(d desk) {
	testenv.NeedPrograms(d, "git")
	d.fails("mirrorctl sh s.db -c 'mkdir /app; git --version'", 127, "--native")
	const script = `mirrorctl sh s.db --native --workspace /app -c 'git init -q; echo text >f; git add f; git status --short | cat'`
	assert.Equal(d, "A  f\n", d.sh(script))
	run := d.start(serving)
	assert.Equal(d, "A  f\n", d.sh(script), "in the owner")
	d.sh("mirrorctl mkdir s.db /stop")
	require.NoError(d, run.Wait())
}
