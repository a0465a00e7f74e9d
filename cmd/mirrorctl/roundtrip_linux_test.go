package main

import (
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/testing/testenv"
	"github.com/vfsmirror/vfsmirror/mirror/live"
)

// hostManifest describes all that an export must keep of each entry of a directory.
func hostManifest(t *testing.T, dir string) (lines []string) {
	firstName := make(map[uint64]string)
	require.NoError(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		name, ino := path[len(dir):], info.Sys().(*syscall.Stat_t).Ino
		if firstName[ino] == "" {
			firstName[ino] = name
		}
		var data []byte
		var target string
		if info.Mode().IsRegular() {
			data, err = os.ReadFile(path)
		} else if !info.IsDir() {
			target, err = os.Readlink(path)
		}
		lines = append(lines, fmt.Sprintf("%q %v %d %x %q %q", name, info.Mode(), info.ModTime().UnixNano(), sha256.Sum256(data), target, firstName[ino]))
		return err
	}))
	return lines
}

func requireManifest(t *testing.T, want []string, dir string) {
	got := hostManifest(t, dir)
	for i := range min(len(want), len(got)) {
		require.Equal(t, want[i], got[i])
	}
	require.Equal(t, len(want), len(got))
}

// mustRun runs a program in dir.
func mustRun(t *testing.T, dir, program string, args ...string) string {
	cmd := exec.Command(program, args...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s %v: %s", program, args, out)
	return strings.TrimSpace(string(out))
}

func TestGoSourceRoundTrip(t *testing.T) {
	program, dir := buildProgram(t, "cmd/mirrorctl"), t.TempDir()
	src, err := filepath.EvalSymlinks(filepath.Join(mustRun(t, "", "go", "env", "GOROOT"), "src"))
	require.NoError(t, err)
	// A toolchain in the module cache is read-only, and so would be its copy.
	t.Cleanup(func() { mustRun(t, dir, "chmod", "-R", "u+w", ".") })
	mustRun(t, dir, program, "import", "s.db", src)
	mustRun(t, dir, program, "export", "s.db", "out")
	requireManifest(t, hostManifest(t, src), filepath.Join(dir, "out"))
}

func TestNpmCheckoutRoundTrip(t *testing.T) {
	testenv.NeedPrograms(t, "npm", "git", "tar")
	t.Parallel()
	dir := t.TempDir()
	// The packages are those that npm itself is made of, so no registry is asked.
	mustRun(t, dir, "sh", "-ec", `
		export HOME=$PWD
		npm=$(dirname "$(dirname "$(readlink -f "$(command -v npm)")")")
		for name in mkdirp isexe which; do
			from=$(cd "$npm" && node -p "path.dirname(fs.realpathSync(require.resolve('$name/package.json')))" 2>/dev/null) || continue
			mkdir -p packs/$name && cp -RL "$from" packs/$name/package
			(cd packs/$name/package && node -e "
				const p = require('./package.json'); delete p.dependencies; delete p.scripts
				fs.writeFileSync('package.json', JSON.stringify(p))")
			tar -C packs/$name -czf packs/$name.tgz package
		done
		mkdir src && cd src && git init -q && echo {} > package.json
		npm install --offline --no-audit --no-fund --no-update-notifier ../packs/*.tgz
		ls node_modules/.bin/*
		mkdir -p empty/inner && ln package.json hard.json
		git add . && git -c user.name=test -c user.email=test@example.com -c gc.auto=0 -c maintenance.auto=false commit -qm start`)
	src, store := filepath.Join(dir, "src"), filepath.Join(dir, "s.db")
	want := hostManifest(t, src)
	require.Regexp(t, `"/node_modules/\.bin/\S+" Lrwx`, strings.Join(want, "\n"))

	ctl(t, "", "import", store, src, "/closed")
	ctl(t, "", "export", store, dir+"/closed", "/closed")
	requireManifest(t, want, dir+"/closed")
	mustRun(t, dir+"/closed", "git", "fsck", "--strict")

	server, err := live.Serve(hold(t, store), nil)
	require.NoError(t, err)
	defer server.Close()
	ctl(t, "", "import", store, src, "/served")
	ctl(t, "", "export", store, dir+"/served", "/served")
	requireManifest(t, want, dir+"/served")

	ctl(t, "", "export", store, dir+"/a.tgz", "/served")
	mustRun(t, dir, "sh", "-ec", "mkdir untarred; tar -C untarred -xpf a.tgz")
	requireManifest(t, want, dir+"/untarred")
}

func TestSpecialFilesAreNamedAndSetuidIsDropped(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	mustRun(t, dir, "sh", "-ec", "mkdir src; mkfifo src/pipe; touch src/tool; chmod 6755 src/tool")
	require.Contains(t, mustRun(t, dir, "mirrorctl", "import", "s.db", "src"), "mirrorctl: skipped pipe: a FIFO\n")
	require.Contains(t, mustRun(t, dir, "mirrorctl", "ls", "-l", "s.db"), "-rwsr-sr-x")
	mustRun(t, dir, "mirrorctl", "export", "s.db", "out")
	require.Equal(t, "755 out/tool", mustRun(t, dir, "sh", "-c", "stat -c '%a %n' out/*"))
}

// TestHeapStaysBounded reads the heap's size at the end of each collection, which is its peak.
func TestHeapStaysBounded(t *testing.T) {
	const limitMiB = 512
	program, dir := buildProgram(t, "cmd/mirrorctl"), t.TempDir()
	sizeMiB := testenv.Size(640, 4096)
	largeMiB := max(sizeMiB/2, limitMiB+64)
	random, buf := rand.NewChaCha8([32]byte{}), make([]byte, 1<<20)
	noise := func(size int) []byte { // bytes that repeat would be stored once
		_, _ = random.Read(buf[:size])
		return buf[:size]
	}
	require.NoError(t, os.Mkdir(dir+"/src", 0o755))
	large, err := os.Create(dir + "/src/large")
	require.NoError(t, err)
	defer large.Close()
	for range largeMiB {
		_, err := large.Write(noise(1 << 20))
		require.NoError(t, err)
	}
	for i := range (sizeMiB - largeMiB) * 8 {
		require.NoError(t, os.WriteFile(fmt.Sprint(dir, "/src/", i), noise(128<<10), 0o644))
	}

	// measure returns the number of bytes on stdout.
	measure := func(stdin io.Reader, command string) int64 {
		cmd, out := exec.Command(program, strings.Fields(command)...), new(progress)
		cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stdout = dir, []string{"GODEBUG=gctrace=1"}, stdin, out
		p := launch(t, cmd)
		require.Equal(t, 0, p.wait(), "%s", &p.stderr)
		peak := 4 // a heap that was never collected
		for _, sizes := range regexp.MustCompile(`->(\d+)->\d+ MB`).FindAllStringSubmatch(p.stderr.String(), -1) {
			size, _ := strconv.Atoi(sizes[1])
			peak = max(peak, size)
		}
		t.Logf("%s, of %d MiB: the heap peaks at %d MiB", command, sizeMiB, peak)
		require.Less(t, peak, limitMiB, command)
		if strings.HasPrefix(command, "import") {
			require.Greater(t, peak, 4, "the collector's trace was not understood")
		}
		return out.bytes.Load()
	}
	measure(nil, "import s.db src")
	require.NoError(t, os.RemoveAll(dir+"/src"))
	measure(nil, "verify s.db")
	require.EqualValues(t, largeMiB<<20, measure(nil, "cat s.db /large"))
	require.Greater(t, measure(nil, "export s.db -"), int64(sizeMiB)<<20)
	measure(nil, "export s.db out")
	require.NoError(t, os.RemoveAll(dir+"/out"))
	measure(io.NewSectionReader(large, 0, int64(largeMiB)<<20), "put s.db /copy")
}
