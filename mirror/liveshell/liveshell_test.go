package liveshell_test

import (
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/vfsmirror/vfsmirror/mirror"
	"github.com/vfsmirror/vfsmirror/mirror/live"
	"github.com/vfsmirror/vfsmirror/mirror/liveshell"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestBackgroundJobs(t *testing.T) {
	store := filepath.Join(t.TempDir(), "s.db")
	m, err := mirror.Open(t.Context(), store, nil)
	require.NoError(t, err)
	defer m.Close()
	run := func(s live.Session, script string) string {
		var out strings.Builder
		status, err := liveshell.Run(t.Context(), s, "/", []string{"bash", "-c", script}, live.Stdio{Stdout: &out, Stderr: &out})
		require.NoError(t, err)
		require.Zero(t, status, out.String())
		return out.String()
	}

	lone := live.Local(m, liveshell.Options(nil))
	run(lone, `{ sleep 0.05; echo done; } &>log &`)
	assert.Equal(t, "done\n", run(lone, "cat log"), "a lone shell waits")

	server, err := live.Serve(m, liveshell.Options(nil))
	require.NoError(t, err)
	defer server.Close() // which must end the job that is left
	client, err := live.Dial(t.Context(), store)
	require.NoError(t, err)
	run(client, `{ until [ -e go ]; do sleep 0.001; done; : > went; sleep 1d; } &>log & echo $! > pid; sleep 1d &>log &`)
	run(client, `: > go; until [ -e went ]; do sleep 0.001; done; kill $(<pid)`)
}

func TestRgSearchesItsInputOnlyIfThatIsData(t *testing.T) {
	store := filepath.Join(t.TempDir(), "s.db")
	m, err := mirror.Open(t.Context(), store, nil)
	require.NoError(t, err)
	defer m.Close()
	require.NoError(t, m.FS().WriteFile("/f", []byte("stored\n"), 0o644))
	server, err := live.Serve(m, liveshell.Options(nil))
	require.NoError(t, err)
	defer server.Close()
	client, err := live.Dial(t.Context(), store)
	require.NoError(t, err)

	for _, s := range []live.Session{live.Local(m, liveshell.Options(nil)), client} {
		run := func(stdin io.Reader, argv ...string) string {
			var out strings.Builder
			_, err := liveshell.Run(t.Context(), s, "/", argv, live.Stdio{Stdin: stdin, Stdout: &out})
			require.NoError(t, err)
			return out.String()
		}
		assert.Equal(t, "f:stored\n", run(nil, "rg", "ed"))
		assert.Equal(t, "piped\n", run(io.MultiReader(strings.NewReader("piped\n")), "rg", "ed"))
		assert.Equal(t, "f:stored\n", run(strings.NewReader("rg ed\n"), "bash", "-i"))
	}
}
