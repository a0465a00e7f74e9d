package main

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/mirror"
	"github.com/vfsmirror/vfsmirror/mirror/live"
	"github.com/vfsmirror/vfsmirror/mirror/liveshell"
)

func servedStore(t *testing.T, opts *live.Options) string {
	m, err := mirror.Open(t.Context(), filepath.Join(t.TempDir(), "s.db"), nil)
	require.NoError(t, err)
	server, err := live.Serve(m, opts)
	require.NoError(t, err)
	t.Cleanup(func() {
		assert.NoError(t, server.Close())
		assert.NoError(t, m.Close())
	})
	return m.Path()
}

// withShellStores runs test on a store that does not exist yet, and on one whose owner allows the shell.
func withShellStores(t *testing.T, test func(t *testing.T, store string)) {
	t.Run("direct", func(t *testing.T) { test(t, filepath.Join(t.TempDir(), "s.db")) })
	t.Run("live", func(t *testing.T) { test(t, servedStore(t, liveshell.Options(nil))) })
}

// shellOutcome is "STATUS|STDOUT|STDERR".
func shellOutcome(t *testing.T, stdin string, args ...string) string {
	cmd := patiently(args...)
	cmd.Stdin = strings.NewReader(stdin)
	p := launch(t, cmd)
	return fmt.Sprintf("%d|%s|%s", p.wait(), &p.stdout, &p.stderr)
}

func TestShellCommands(t *testing.T) {
	withShellStores(t, func(t *testing.T, store string) {
		for _, step := range []struct {
			stdin string
			args  []string
			want  string
		}{
			{"piped\n", []string{"sh", "-c", "mkdir /w; cat > /w/f; echo out; echo err >&2; exit 3"}, "3|out\n|err\n"},
			{"", []string{"cat", "/w/f"}, "0|piped\n|"},
			{"pwd\nread x\nline\necho $x > g; cat g", []string{"sh", "--workspace", "/w"}, "0|/w\nline\n|"},
			{"", []string{"sh", "--workspace", "w", "-c", "touch /tmp/t /x"}, "1||touch: EACCES: permission denied, open '/x'\n"},
			{"", []string{"sh", "--mode", "read-only", "--workspace", "/w", "-c", "cat f; : > f"}, "1|piped\n|bash: EACCES: permission denied, open 'f'\n"},
			{"from a pipe\n", []string{"sh", "--workspace", "/w", "-c", "rg pipe"}, "0|from a pipe\n|"},
			{"echo unread", []string{"sh", "-c", ""}, "0||"},
			{"", []string{"sh", "-c", "f() { f; }; f"}, "137||sandbox: limit exceeded: commands or expressions nested more than 4000 deep\n"},
			{"", []string{"landlock-run", "--probe"}, "0|landlock: fully enforced\n|"},
			{"", []string{"landlock-run", "--help"}, "125||landlock-run: usage error: unknown argument: --help\n"},
			{"", []string{"landlock-run", "--", "true"}, "0||"},
			{"", []string{"landlock-run"}, "125||landlock-run: usage error: missing `-- <argv>...` command\n"},
			{"", []string{"landlock-run", "--ro", "", "--", "true"}, "125||landlock-run: cannot open rule path: : No such file or directory\n"},
			{"new\n", []string{"landlock-run", "--rw", "/w", "--", "tee", "-a", "/w/f"}, "0|new\n|"},
			{"", []string{"cat", "/w/f"}, "0|piped\nnew\n|"},
		} {
			args := append([]string{step.args[0], store}, step.args[1:]...)
			assert.Equal(t, step.want, shellOutcome(t, step.stdin, args...), args)
		}
		noInput := launch(t, patiently("sh", store, "--workspace", "/w", "-c", "rg pipe"))
		assert.Zero(t, noInput.wait())
		assert.Equal(t, "f:piped\n", noInput.stdout.String())
		assert.Regexp(t, `^2\|\|.*needs a workspace`, shellOutcome(t, "", "sh", store, "--mode", "workspace-write"))
		assert.Regexp(t, `^1\|\|.*/none: no such file`, shellOutcome(t, "", "sh", store, "--workspace", "/none"))
	})
}

func TestShellNeedsItsOwnersLeave(t *testing.T) {
	assert.Regexp(t, `^1\|\|.*liveshell\.Options`, shellOutcome(t, "", "sh", servedStore(t, nil), "-c", "true"))
}

func TestReadOnlyShellMakesNoStore(t *testing.T) {
	store := filepath.Join(t.TempDir(), "s.db")
	assert.Regexp(t, `^1\|`, shellOutcome(t, "", "sh", store, "--mode", "read-only", "-c", "true"))
	assert.NoFileExists(t, store)
}
