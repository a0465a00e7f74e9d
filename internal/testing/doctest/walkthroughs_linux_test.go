package doctest

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/adapter/fusefs"
	"github.com/vfsmirror/vfsmirror/internal/testing/testenv"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/mirror"
	"github.com/vfsmirror/vfsmirror/mirror/live"
)

// walkthroughs follow each page from top to bottom: they set up what it takes for granted, run its
// blocks, and check that each did what the page says.
var walkthroughs = map[string]func(*desk){
	"README.md": func(d *desk) {
		require.NoError(d, os.CopyFS(filepath.Join(d.dir, "docs"), os.DirFS(filepath.Join(clone, "docs"))))
		require.Contains(d, d.run("mirrorctl import"), "removed /workspace/docs/adapters.md")
		d.sh("mirrorctl export alice.db out /workspace; diff -r docs out/docs")

		require.Contains(d, d.run("go run ./examples/session"), "created session.db")
		require.Contains(d, d.sh("go run ./examples/session"), "resumed session.db")
	},

	"docs/adapters.md": func(d *desk) {
		needFUSE(d.T)
		testenv.NeedPrograms(d.T, "git", "mountpoint")

		d.Cleanup(func() { d.start("fusermount3 -uz mnt").wait() })
		d.sh("cd project; git init; git add .; git -c user.name=test -c user.email=test@example.com commit -m Add")
		require.Contains(d, d.run("mirrorctl mount"), "main.go\n")
		d.sh("rmdir mnt; mirrorctl cat session.db /project/main.go | cmp project/main.go")
	},

	"docs/cli.md": func(d *desk) { d.replay("--json") },

	"docs/commands.md": func(d *desk) {
		d.run("mirrorctl sh")
		require.Equal(d, "package main // DONE\n", d.sh("mirrorctl cat session.db /src/main.go"))
	},

	"docs/directories.md": func(d *desk) {
		d.run("mirrorctl import")
		d.sh("diff -r -x node_modules project out; tar -xOzf backup.tar.gz --wildcards '*workspace/main.go' | cmp project/main.go")

		d.sh("echo edited | mirrorctl put session.db /workspace/main.go")
		sync := d.start(d.take("mirrorctl sync"))
		d.until("grep edited project/main.go && test -S session.db-sock")
		d.sh("echo new > project/new")
		d.until("mirrorctl cat session.db /workspace/new")
		require.Equal(d, 0, sync.stop(syscall.SIGINT))

		trashed := strings.TrimSpace(d.run("trash"))
		require.Equal(d, mainGo, readText(d.T, d.dir, "project/.vfsmirror/trash", trashed))
	},

	"docs/durability.md": func(d *desk) {
		d.sh("mirrorctl import session.db project")
		d.run("mirrorctl salvage")
		require.Equal(d, mainGo, d.sh("mirrorctl cat rescued.db /main.go"))
		require.Contains(d, d.run("go test"), "TestTortureCrashStates\n")
	},

	"docs/live.md": func(d *desk) {
		example := d.start(d.take("-follow"))
		example.await("appending until Ctrl-C")
		other := d.start(d.take("mirrorctl tail -f"))
		example.await(`watcher: write "/workspace/hello.txt"`)
		other.await(`{"line":2,`)
		require.Equal(d, 0, other.stop(syscall.SIGINT))
		example.stop(syscall.SIGINT)
		require.Contains(d, example.String(), "is durable")
	},

	"docs/repositories.md": func(d *desk) {
		d.sh("mirrorctl import app.db project")
		require.Contains(d, d.run("PASSPHRASE"), "cloned app")
		require.NotZero(d, d.start("mirrorctl cat dave.db /main.go").wait(), "without the passphrase")
	},

	"docs/sandbox.md": func(d *desk) { d.replay("mirrorctl sh") },

	"docs/snapshots.md": func(d *desk) {
		d.sh(`echo one | mirrorctl put -p session.db /src/main.txt; mirrorctl put session.db /run.sh
			mirrorctl sh session.db --snapshot=good -c 'mv src lib; echo two > lib/main.txt; touch notes.md; chmod +x run.sh'`)
		d.replay("mirrorctl diff")
	},

	"docs/watching.md": watchAnOwner,

	"docs/guides/agents.md":    followAgents,
	"docs/guides/previews.md":  followPreviews,
	"docs/guides/sessions.md":  followSessions,
	"docs/guides/templates.md": followTemplates,
}

// watchAnOwner makes the changes that the page shows, the last of them while nobody serves the store.
func watchAnOwner(d *desk) {
	command, shown, _ := strings.Cut(strings.TrimPrefix(d.take("mirrorctl watch"), "$ "), "\n")
	m, err := mirror.Open(d.Context(), filepath.Join(d.dir, "session.db"), nil)
	require.NoError(d, err)
	defer m.Close()
	fsys := m.FS()
	require.NoError(d, errors.Join(fsys.Mkdir("/workspace", 0o755),
		fsys.WriteFile("/log.jsonl", []byte("\n"), 0o644), fsys.WriteFile("/workspace/last-run.txt", nil, 0o644)))
	server, err := live.Serve(m, nil)
	require.NoError(d, err)
	defer server.Close()

	watch := d.start(command + " 2>stderr")
	d.until("grep watching stderr")
	require.NoError(d, errors.Join(fsys.AppendFile("/log.jsonl", make([]byte, 41), 0),
		fsys.WriteFile("/workspace/hello.txt", nil, 0o644), fsys.Rename("/workspace/hello.txt", "/workspace/hi.txt")))
	watch.await("move")
	require.NoError(d, errors.Join(server.Close(), fsys.WriteFile("/workspace/last-run.txt", []byte("now"), 0), m.Close()))
	watch.await("(missed)")
	watch.stop(syscall.SIGINT)
	require.Equal(d, shown, watch.String())
}

func needFUSE(t *testing.T) {
	mount, err := fusefs.New(memvfs.New(nil), t.TempDir())
	testenv.Need(t, !errors.Is(err, fusefs.ErrNoFUSE), "FUSE")
	require.NoError(t, err)
	require.NoError(t, mount.Close())
}
