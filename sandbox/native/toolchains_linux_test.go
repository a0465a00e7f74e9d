package native_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/host/homedir"
	"github.com/vfsmirror/vfsmirror/internal/testing/testenv"
	"github.com/vfsmirror/vfsmirror/sandbox"
	"github.com/vfsmirror/vfsmirror/sandbox/native"
)

// A toolchain is a rig whose scripts can use one program, wherever it is installed.
type toolchain struct {
	*rig
	bin string
}

func (c toolchain) sh(script string, args ...string) *native.Cmd {
	cmd := c.rig.sh(script, args...)
	if !strings.HasPrefix(c.bin, "/usr/") {
		cmd.Host.ReadOnly = []string{filepath.Dir(c.bin)}
	}
	cmd.Env = []string{"PATH=" + c.bin + ":/usr/bin:/bin"}
	return cmd
}

func TestToolchains(t *testing.T) {
	for name, test := range map[string]struct {
		program string
		run     func(toolchain)
	}{
		"npm": {"node", npmInstalls}, "go": {"go", goTestIsWarm}, "git": {"git", gitCommits}, "python": {"/usr/bin/python3", pythonWorks},
		"pty": {"script", scriptHasAPty}, "sockets": {"perl", socketsWork}, "home": {"getent", homeLasts},
		"tar": {"tar", tarUnpacksAnothersFiles},
	} {
		t.Run(name, func(t *testing.T) {
			testenv.NeedPrograms(t, test.program)
			program, _ := exec.LookPath(test.program)
			program, err := filepath.EvalSymlinks(program)
			require.NoError(t, err)
			test.run(toolchain{newRig(t), filepath.Dir(program)})
		})
	}
}

func tarUnpacksAnothersFiles(c toolchain) {
	assert.Equal(c, "text\n", c.ok(c.sh(`echo text >f; tar -cf f.tar --owner 1234 --group 1234 f; rm f; tar -xf f.tar; cat f`)))
}

func npmInstalls(c toolchain) {
	var tarball bytes.Buffer
	zipped := gzip.NewWriter(&tarball)
	archive := tar.NewWriter(zipped)
	require.NoError(c, errors.Join(archive.AddFS(fstest.MapFS{
		"package/package.json": {Mode: 0o644, Data: []byte(`{"name": "hello", "version": "1.0.0", "bin": "hello.js"}`)},
		"package/hello.js":     {Mode: 0o755, Data: []byte("#!/usr/bin/env node\nconsole.log('hello')\n")},
	}), archive.Close(), zipped.Close()))
	registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(tarball.Bytes()) }))
	defer registry.Close()

	install := c.sh(`echo '{}' >package.json; npm install --no-audit --no-fund --no-update-notifier "$1/hello.tgz"`, registry.URL)
	install.Host.Network = true
	c.ok(install)
	assert.Contains(c, c.ok(c.sh(`rm -r node_modules; npm ci --offline --no-audit; npx --offline hello`)), "\nhello\n", "from the cache in HOME")
}

func goTestIsWarm(c toolchain) {
	require.NoError(c, errors.Join(c.fsys.WriteFile("/work/go.mod", []byte("module m\n"), 0o644),
		c.fsys.WriteFile("/work/m.go", []byte("package m\n"), 0o644)))
	// A test would have Go compile much of its library, so only the full run has one.
	if testenv.Size(0, 1) == 0 {
		assert.Equal(c, "m\n", c.ok(c.sh("go build -v")))
		assert.Empty(c, c.ok(c.sh("go build -v")))
		return
	}
	require.NoError(c, c.fsys.WriteFile("/work/m_test.go", []byte("package m\nimport \"testing\"\nfunc TestM(*testing.T) {}\n"), 0o644))
	assert.NotContains(c, c.ok(c.sh("go test .")), "(cached)")
	assert.Contains(c, c.ok(c.sh("go test .")), "(cached)")
}

func gitCommits(c toolchain) {
	c.ok(c.sh(`git config --global user.name Test; git config --global user.email test@example.com; git init -q; touch f; git add f`))
	assert.Equal(c, "Test\n", c.ok(c.sh(`git commit -qm Add; git log --format=%an`)))
}

func pythonWorks(c toolchain) {
	c.ok(c.sh(`python3 -m venv --without-pip .venv; printf '#!%s\nimport sys; print(sys.prefix)\n' "$PWD/.venv/bin/python" >tool; chmod +x tool`))
	require.NoError(c, c.Close()) // the next run is on another mount
	c.Runner = native.New(c.fsys, &native.Options{Store: c.store})
	assert.Equal(c, "/work/.venv\n[1, 2]\n", c.ok(c.sh(`./tool; . .venv/bin/activate; python -c '
import multiprocessing
with multiprocessing.Pool(2) as pool: print(pool.map(abs, [-1, -2]))'`)))
}

func scriptHasAPty(c toolchain) {
	assert.Contains(c, c.ok(c.sh(`script -qec tty /dev/null`)), "/dev/pts/0")
}

func socketsWork(c toolchain) {
	for _, dir := range []string{"/tmp", "/work"} {
		assert.Equal(c, "sent", c.ok(c.sh(`perl -MIO::Socket -e '
			$l = IO::Socket::UNIX->new(Local => $ARGV[0], Listen => 1) or die $!;
			$c = IO::Socket::UNIX->new($ARGV[0]) or die $!; print $c "sent"; close $c; print $l->accept->getline' "$1/s"`, dir)))
		assert.Equal(c, "piped\n", c.ok(c.sh(`mkfifo "$1/p"; echo piped >"$1/p" & cat "$1/p"`, dir)))
	}
}

func homeLasts(c toolchain) {
	assert.Equal(c, "/run/home\n", c.ok(c.sh(`echo kept >~/f; touch /tmp/gone; getent passwd "$(id -u)" | cut -d: -f6`)))
	readOnly := c.sh(`cat ~/f; ls /tmp; mkdir -p "$XDG_CACHE_HOME"`)
	readOnly.Mode = sandbox.ReadOnly
	assert.Equal(c, "kept\n", c.ok(readOnly))
	assert.FileExists(c, c.store+homedir.Suffix+"/f")

	require.NoError(c, errors.Join(homedir.Remove(c.store+homedir.Suffix), os.Symlink(c.home, c.store+homedir.Suffix)))
	_ = refused(c.T, c.sh("echo it ran"), "not a directory")
}
