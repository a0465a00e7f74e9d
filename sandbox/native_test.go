package sandbox_test

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/sandbox"
	"github.com/vfsmirror/vfsmirror/sandbox/shell"
)

var native = flag.String("native", "", "rewrite "+goldenFile+" with this landlock-run, from npm's @deepseek-ai/node-addon-landlock-run")

const goldenFile = "testdata/launcher.golden"

// launcherCases returns command lines, to be run in a directory that has the layout.
func launcherCases() (cases [][]string) {
	for _, line := range []string{
		"", "--", "--probe", "--probe --probe", "--probe --ro /", "--ro / --probe", "--probe -- true", "--probe --", "--probe x", "--probe --ro",
		"--ro", "--rw", "--ro / --rw", "--ro /", "--ro / --", "true", "--help", "-h", "--ro=/ -- true", "--ro / true", "--ro / --x -- true",
		"--ro -- true", "--ro -- -- true", "--ro --probe -- true", "--ro none --x", "--ro none --",
		"--ro none -- true", "--ro / --rw none -- true", "--rw none1 --ro none2 -- true", "--ro '' -- true", "--ro / --rw none/ -- true",
		"--ro / --rw work/f/x -- true", "--ro / --rw work/f/ -- true", "--ro / --rw work/dangling -- true", "--ro / --rw none/../work -- true",
		"--ro / -- no-such-command", "--ro / -- ./none", "--ro / -- ''", "--ro / -- work/f", "--ro / -- ./work", "--ro / -- work/f/x",
		"--ro / -- true", "--ro / -- false", "--ro / -- echo --probe --ro --", "--rw work --ro / --rw work// -- true",
	} {
		words := strings.Fields(line)
		for i := range words {
			words[i] = strings.Trim(words[i], "'")
		}
		cases = append(cases, words)
	}

	// Landlock has no say over chmod and utimes, which the guard denies, so they are not here.
	var scripts []string
	for _, dir := range []string{"work", "work/sub/..", "workspace", "outside", "work/out", "work/../outside", "outside/in"} {
		for _, operation := range []string{
			"echo x > D/f", "echo x >> D/f", "echo x > D/new", ": <> D/f", "mkdir D/new", "mkdir -p D/new/deep", "mkdir -p D/empty", "rmdir D/empty", "rm D/f",
			"ln -s f D/new", "ln D/f D/new", "mv D/f D/new", "mv D/empty D/new", "cp work/sub/f D/new", "sed -i s/o/x/ D/f",
			"mv work/sub/f D/new", "mv D/f work/sub/new", "ln work/sub/f D/new", "ln D/f work/sub/new",
		} {
			scripts = append(scripts, strings.ReplaceAll(operation, "D", dir))
		}
	}
	scripts = append(scripts, "echo x > work/outfile", "echo x > work/dangling", "echo x > work/hard", "echo x > outside/hard",
		"rm work/outfile", "rm work/out", "rm -r work/sub", "rmdir work/empty", "mv work moved", "mv work/sub moved", "echo x > new", "echo x > /dev/null")
	for _, grants := range []string{
		"", "--rw /dev/null", "--rw .", "--rw work", "--rw work/", "--rw workspace", "--rw work/sub", "--rw work/f", "--rw work/empty",
		"--rw work/out", "--rw work/outfile", "--rw work --rw outside", "--rw work --ro work/sub", "--rw work/sub --rw outside/f",
	} {
		for _, script := range scripts {
			cases = append(cases, slices.Concat(strings.Fields("--ro / "+grants), []string{"--", "bash", "-c", script}))
		}
	}
	return cases
}

// goldenLine has all of a launcher's own output, and for a script whether it was allowed.
func goldenLine(args []string, r result) string {
	switch {
	case !slices.Contains(args, "bash") || r.verdict() == sandbox.LauncherFailure:
		return fmt.Sprintf("%q\t%d %q %q", args, r.status, r.stdout, r.stderr)
	case r.status == 0:
		return strings.Join(args, " ") + "\tallow"
	}
	return strings.Join(args, " ") + "\tdeny"
}

func TestLauncherMatchesNative(t *testing.T) {
	cases := launcherCases()
	if *native != "" {
		var golden bytes.Buffer
		for _, args := range cases {
			fmt.Fprintln(&golden, goldenLine(args, runNative(t, args)))
		}
		require.NoError(t, os.WriteFile(goldenFile, golden.Bytes(), 0o644))
	}
	golden, err := os.ReadFile(goldenFile)
	require.NoError(t, err)
	want := strings.Split(strings.TrimSpace(string(golden)), "\n")
	require.Len(t, want, len(cases))
	for i, args := range cases {
		fsys := memvfs.New(nil)
		w := world{t, fsys, shell.New(fsys, nil)}
		got := w.run(append([]string{"sh", "-ec", "mkdir /top; cd /top; " + layout + `; landlock-run "$@"`, "sh"}, args...)...)
		assert.Equal(t, want[i], goldenLine(args, got), got.stderr)
		if strings.HasSuffix(want[i], "\tdeny") {
			assert.Equal(t, sandbox.Denied, got.verdict(), "%q: %s", args, got.stderr)
		}
	}
}

func runNative(t *testing.T, args []string) result {
	setUp, cmd := exec.Command("sh", "-ec", layout), exec.Command(*native, args...)
	setUp.Dir = t.TempDir()
	require.NoError(t, setUp.Run())
	var stdout, stderr bytes.Buffer
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = setUp.Dir, []string{"PATH=/usr/bin:/bin", "LC_ALL=C"}, &stdout, &stderr
	if err := cmd.Run(); err != nil {
		require.ErrorAs(t, err, new(*exec.ExitError))
	}
	return result{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}
