package main_test

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/host/mountpoint"
	"github.com/vfsmirror/vfsmirror/internal/testing/testenv"
)

// A desk is a directory with an empty mnt, in which scripts run.
type desk struct {
	*testing.T
	dir string
}

func (d desk) command(script string) *exec.Cmd {
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = d.dir
	cmd.Env = append(os.Environ(), "TMPDIR="+d.dir, "GOFLAGS=-buildvcs=false",
		"GIT_CONFIG_GLOBAL="+os.DevNull, "npm_config_cache="+d.dir+"/npm", "npm_config_offline=true", "npm_config_update_notifier=false")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // away from the terminal
	return cmd
}

func (d desk) sh(script string) string {
	d.Helper()
	out, err := d.command(script).CombinedOutput()
	require.NoError(d, err, "%s\n%s", script, out)
	return string(out)
}

func (d desk) fails(script string, status int, message string) {
	d.Helper()
	cmd := d.command(script)
	out, _ := cmd.CombinedOutput()
	assert.Equal(d, status, cmd.ProcessState.ExitCode(), "%s\n%s", script, out)
	assert.Contains(d, string(out), message)
}

// start runs a command until it has printed a line.
func (d desk) start(command string) *exec.Cmd {
	d.Helper()
	cmd := d.command("exec " + command)
	stdout, err := cmd.StdoutPipe()
	require.NoError(d, err)
	require.NoError(d, cmd.Start())
	d.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		_ = d.command("fusermount3 -uz mnt").Run()
	})
	_, err = bufio.NewReader(stdout).ReadString('\n')
	require.NoError(d, err, command)
	return cmd
}

func TestMount(t *testing.T) {
	_, err := mountpoint.Check(t.TempDir())
	testenv.Need(t, err == nil, "FUSE")

	tests := map[string]func(desk){
		"bad mounts": badMounts, "edits reach the mount": editsReachTheMount, "signals unmount": signalsUnmount,
	}
	for name, w := range mountWorkloads {
		tests[name+" survives a kill"] = w.surviveAKill
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			d := desk{t, t.TempDir()}
			require.NoError(t, os.Mkdir(filepath.Join(d.dir, "mnt"), 0o755))
			test(d)
		})
	}
}

type mountWorkload struct{ program, work, check string }

var mountWorkloads = map[string]mountWorkload{
	"git": {"git", `
		git init -q ../origin; cp -R "$(go env GOROOT)/src/io" ../origin; chmod -R u+w ../origin
		ln -s io/io.go ../origin/link; git -C ../origin add .
		git -C ../origin -c user.name=test -c user.email=test@example.com commit -qm Add
		git clone -q --no-local ../origin repo; git -C repo gc -q`,
		`git -C repo fsck --strict; test -z "$(git -C repo status --porcelain)"; diff -r -x .git ../origin repo`},
	"npm": {"npm", `
		mkdir ../package; echo '{"name": "hello", "version": "1.0.0", "bin": "hello.js"}' >../package/package.json
		printf '#!/usr/bin/env node\nconsole.log("hello")\n' >../package/hello.js; tar -czf ../hello.tgz -C .. package
		echo '{}' >package.json; npm install --no-audit --no-fund ../hello.tgz`,
		`test "$(node_modules/.bin/hello)" = hello`},
	"go": {"go", `
		echo 'module hello' >go.mod; echo 'package main; func main() { println("hello") }' >main.go
		mkdir tmp; GOTMPDIR=$PWD/tmp go build`,
		`test "$(./hello 2>&1)" = hello`},
	"sqlite": {"sqlite3", `
		sqlite3 db 'pragma journal_mode=wal; create table t(n, data)'
		insert() {
			seq 100 | sed 's/.*/insert into t values(&, randomblob(3000));/' |
				sqlite3 -bail -cmd '.timeout 60000' -cmd '.dbconfig no_ckpt_on_close on' db
		}
		insert & insert; wait $!; test -s db-wal`,
		`test "$(sqlite3 db 'pragma integrity_check; select sum(n) from t' | xargs)" = "ok 10100"`},
	"fio": {"fio", `
		printf '[global]\nsize=4m\nrw=randwrite\nverify=crc32c\n[plain]\nbsrange=1k-64k\n[mapped]\nioengine=mmap\n[direct]\ndirect=1\n' >job
		fio job`,
		`fio --verify_only job`},
}

func (w mountWorkload) surviveAKill(d desk) {
	testenv.NeedPrograms(d, w.program)
	mount := d.start("mirrorctl mount s.db mnt")
	d.sh("cd mnt;" + w.work)
	if w.program != "sqlite3" { // which has synced by itself, and whose check would fold its log
		d.sh("cd mnt;" + w.check + "; sync .")
	}
	require.NoError(d, mount.Process.Kill())
	require.Error(d, mount.Wait())

	d.sh("mirrorctl verify s.db")
	d.start("mirrorctl mount s.db mnt") // which clears the dead mount
	d.sh("cd mnt;" + w.check)
}

func badMounts(d desk) {
	const withoutFUSE = `PATH=$(dirname "$(command -v mirrorctl)") `
	d.sh("mkdir -p full/entry synced/.vfsmirror synced/mnt; ln -s mnt link")
	d.fails("mirrorctl mount s.db full", 1, "mount full: directory not empty")
	d.fails("mirrorctl mount s.db missing", 1, "mount missing: no such file or directory")
	d.fails("mirrorctl mount link/s.db mnt", 1, "inside its mount point")
	d.fails("mirrorctl mount s.db synced/mnt", 1, "inside the synced directory")
	d.fails("mirrorctl mount --read-only s.db mnt", 1, "s.db")
	d.fails(withoutFUSE+"mirrorctl mount s.db mnt", 1, "install the package fuse3")
	d.fails(withoutFUSE+"mirrorctl run s.db --mode danger-full-access -- /bin/true", 125, "install the package fuse3")
	assert.Equal(d, "full\nlink\nmnt\nsynced\n", d.sh("ls; ls -A mnt"))
}

func editsReachTheMount(d desk) {
	mount := d.start("mirrorctl mount s.db mnt")
	assert.Equal(d, "one\n", d.sh("echo one >mnt/f; cat mnt/f >/dev/null; test ! -e mnt/g; mirrorctl cat s.db /f"))
	d.sh("echo two | mirrorctl put s.db /f; mirrorctl mv s.db /f /g")
	d.sh(`timeout 60 sh -c 'until test "$(ls mnt; cat mnt/g)" = "$(printf "g\ntwo")"; do sleep 0.01; done'`)
	inode := d.sh("stat -c %i mnt/g")
	d.sh("fusermount3 -u mnt")
	require.NoError(d, mount.Wait())

	d.start("mirrorctl mount --read-only s.db mnt")
	assert.Equal(d, inode, d.sh("stat -c %i mnt/g"))
	d.fails("touch mnt/h", 1, "Read-only file system")
}

func signalsUnmount(d desk) {
	for _, signal := range []os.Signal{syscall.SIGINT, syscall.SIGTERM} {
		mount := d.start("mirrorctl mount s.db mnt")
		busy, err := os.Create(filepath.Join(d.dir, "mnt/f"))
		require.NoError(d, err)
		_, err = io.WriteString(busy, signal.String())
		require.NoError(d, err)
		require.NoError(d, mount.Process.Signal(signal))
		require.NoError(d, mount.Wait())
		busy.Close()
		assert.Equal(d, signal.String(), d.sh("ls mnt; mirrorctl cat s.db /f"))
	}
}
