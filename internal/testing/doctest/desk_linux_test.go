package doctest

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/testing/testenv"
)

// A desk is where a reader follows one page: a directory with a ./project, and mirrorctl installed.
type desk struct {
	*testing.T
	dir, bin string
	left     []block // not yet taken
}

func TestEveryCommandRuns(t *testing.T) {
	testenv.NeedPrograms(t, "bash", "make")
	bin := t.TempDir()
	(&desk{T: t, dir: bin, bin: bin}).sh("go install ./cmd/mirrorctl")
	for _, p := range manual(t) {
		t.Run(p.name, func(t *testing.T) {
			t.Parallel()
			d := &desk{T: t, dir: t.TempDir(), bin: bin}
			d.left = slices.DeleteFunc(p.blocks(), func(b block) bool { return b.language == "go" })
			writeProject(t, d.dir)
			if walkthrough := walkthroughs[p.name]; walkthrough != nil {
				walkthrough(d)
			}
			require.Empty(t, d.left, "no walkthrough in internal/testing/doctest runs these blocks")
			for _, args := range findAll("`make ([^`]+)`", p.text) {
				d.sh("make " + args)
			}
		})
	}
}

// take returns the next block, which must hold the given text.
func (d *desk) take(part string) string {
	d.Helper()
	require.NotEmpty(d, d.left, "the page has no block left for %q", part)
	next := d.left[0].text
	require.Contains(d, next, part, "the page's next block is not the one that its walkthrough runs")
	d.left = d.left[1:]
	return next
}

// run runs the next block, which must succeed, and returns its output.
func (d *desk) run(part string) string {
	d.Helper()
	return d.sh(d.take(part))
}

// replay runs the commands of the next block, which shows them with their output.
func (d *desk) replay(part string) {
	d.Helper()
	for _, step := range strings.Split("\n"+d.take(part), "\n$ ")[1:] {
		command, shown, _ := strings.Cut(step, "\n")
		j := d.start(command)
		j.wait()
		require.Equal(d, strings.TrimSpace(shown), strings.TrimSpace(j.String()), command)
	}
}

func (d *desk) sh(script string) string {
	d.Helper()
	j := d.start(script)
	require.Zero(d, j.wait(), "%s\n%s", script, j)
	return j.String()
}

func (d *desk) until(condition string) {
	d.Helper()
	d.sh("until " + condition + "; do sleep 0.05; done")
}

// A job is a script in a terminal of its own.
type job struct {
	screen
	cmd *exec.Cmd
}

func (d *desk) start(script string) *job {
	d.Helper()
	j := &job{screen: newScreen(d.T)}
	j.cmd = exec.Command("bash", "-c", readText(d.T, clone, "internal/testing/doctest/testdata/prelude.sh")+script)
	j.cmd.Dir, j.cmd.Stdout, j.cmd.Stderr = d.dir, j.file, j.file
	j.cmd.Env = append(j.cmd.Environ(), "CLONE="+clone, "GOBIN="+d.bin, "PATH="+d.bin+string(filepath.ListSeparator)+os.Getenv("PATH"),
		"GOFLAGS=-buildvcs=false", "GIT_CONFIG_GLOBAL="+os.DevNull, "npm_config_offline=true", "npm_config_update_notifier=false")
	j.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	_, err := j.cmd.StdinPipe() // see the prelude
	require.NoError(d, err)
	require.NoError(d, j.cmd.Start())
	d.Cleanup(func() {
		if j.cmd.ProcessState == nil {
			j.stop(syscall.SIGKILL)
		}
	})
	return j
}

// wait returns the script's status. One that hangs is killed, so that its output is shown.
func (j *job) wait() int {
	defer time.AfterFunc(patience, func() { j.signal(syscall.SIGKILL) }).Stop()
	_ = j.cmd.Wait()
	return j.cmd.ProcessState.ExitCode()
}

func (j *job) signal(sig syscall.Signal) { _ = syscall.Kill(-j.cmd.Process.Pid, sig) }

func (j *job) stop(sig syscall.Signal) int {
	j.signal(sig)
	return j.wait()
}
