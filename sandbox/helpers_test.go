package sandbox_test

import (
	"bytes"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/sandbox"
	"github.com/vfsmirror/vfsmirror/sandbox/shell"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// layout makes a workspace, a sibling whose name starts the same, and links between them and outside.
const layout = `mkdir -p work/empty work/sub workspace/empty outside/empty
for dir in work work/sub workspace outside; do echo original > $dir/f; done
ln -s ../outside work/out; ln -s ../outside/f work/outfile; ln -s ../outside/new work/dangling
ln -s ../work outside/in; echo shared > outside/hard; ln outside/hard work/hard`

type world struct {
	*testing.T
	fsys *memvfs.FS
	box  *sandbox.Sandbox
}

func newWorld(t *testing.T, opts *sandbox.Options) world {
	fsys := memvfs.New(nil)
	w := world{t, fsys, shell.New(fsys, opts)}
	require.Equal(t, result{}, w.run("sh", "-ec", layout))
	return w
}

type result struct {
	status         int
	stdout, stderr string
}

func (r result) verdict() sandbox.Verdict { return sandbox.Classify(r.status, []byte(r.stderr)) }

func (w world) run(argv ...string) result {
	var stdout, stderr bytes.Buffer
	cmd := w.box.Command(w.Context(), argv...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil && !errors.As(err, new(*sandbox.ExitError)) {
		w.Errorf("%q: %v", argv, err)
	}
	return result{cmd.ExitCode(), stdout.String(), stderr.String()}
}

// inWork runs a script in workspace-write mode.
func (w world) inWork(script string) result {
	return w.run(sandbox.WorkspaceWrite.Wrap("/work", "bash", "-c", "cd /work; "+script)...)
}

// versions changes whenever anything at or beneath one of dirs does.
func (w world) versions(dirs ...string) map[string]memvfs.Version {
	all := map[string]memvfs.Version{}
	for _, dir := range dirs {
		entries, err := w.fsys.List(dir, -1)
		require.NoError(w, err)
		for _, e := range entries {
			all[e.Path] = memvfs.Version{Ino: e.Ino, Ctime: e.Ctime}
		}
	}
	return all
}
