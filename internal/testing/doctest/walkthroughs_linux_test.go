package doctest

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/adapter/fusefs"
	"github.com/vfsmirror/vfsmirror/internal/testing/s3test"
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
		d.sh("diff -r docs out/docs")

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

	"docs/api.md": func(d *desk) {
		d.sh(`ln -s "$CLONE" vfsmirror; cp vfsmirror/examples/session/main.go project; cd project; go mod init app`)
		d.dir = filepath.Join(d.dir, "project")
		d.run("go work init")
		require.Contains(d, d.sh("go list -deps"), module+"/mirror/live\n")
	},

	"docs/cli.md": func(d *desk) {
		require.Contains(d, d.run("mirrorctl import"), "main.go\n")
		require.Equal(d, "hello.txt\nmain.go\npackage.json\n", d.sh("ls out"))
		d.run("go install")
		watchAnOwner(d)
		d.replay("--json")
	},

	"docs/commands.md": func(d *desk) {
		d.run("mirrorctl sh")
		require.Equal(d, "package main // DONE\n", d.sh("mirrorctl cat session.db /src/main.go"))

		inShell := func(setUp, part, then string) string {
			require.NoError(d, os.WriteFile(filepath.Join(d.dir, "script"), []byte("set -e; "+setUp+"\n"+d.take(part)+then), 0o644))
			return d.sh(`mirrorctl sh session.db -c "$(cat script)"`)
		}
		require.Contains(d, inShell(`printf 'useEffect(f)\ncatch (e) {\n}\n' > src/a.ts`, "rg -n", ""), "src/a.ts:1:useEffect(f)\n")
		require.Equal(d, "Oslo 5\n", inShell(`printf 'name,n,city\na,2,Oslo\nb,3,Oslo\n' > people.csv`, "awk", ""))
		require.Equal(d, "vitest\n", inShell("cd src", "jq", "jq -r .scripts.test package.json"))
		require.Contains(d, inShell(`echo old > f; printf '%s\n' '--- a/f' '+++ b/f' '@@ -1 +1 @@' -old +new > fix.diff`, "patch", "cat f"), "new\n")
	},

	// web/test/client.test.js runs the JavaScript.
	"docs/agents.md": func(d *desk) {
		d.run("mirrorctl import")
		d.sh("mirrorctl cat session.db /app/main.go | cmp project/main.go")
		for _, server := range []string{`"command"`, `"url"`} {
			require.True(d, json.Valid([]byte(d.take(server))))
		}
		d.left = slices.DeleteFunc(d.left, func(b block) bool { return b.language == "js" })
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
		require.Contains(d, d.run("go test"), "TestTortureCrashStates\n")
	},

	"docs/hosting.md": func(d *desk) {
		testenv.NeedPrograms(d.T, "curl", "jq")
		// The page's port may be taken here.
		server := d.start(strings.Replace(d.take("mirrorctl serve"), "mirrorctl serve repo", "exec mirrorctl serve repo --listen 127.0.0.1:0", 1))
		server.await("the token is in")
		turn := d.take("operator()") + d.take("agent()") + d.take("VFSMIRROR_TOKEN")
		out := d.sh(strings.Replace(turn, "http://127.0.0.1:7420", findAll(`at (http://[\d.:]+)`, server.String())[0], 1))
		require.Regexp(d, `(?s)"stdout":"2 notes.txt.*\+second draft\n.*"kind":"removed".*\nmain.go\n[^\n]*(node_modules\n)?package.json\n$`, out)
		require.Equal(d, 0, server.stop(syscall.SIGTERM))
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

	"docs/previews.md": followPreviews,

	"docs/repositories.md": func(d *desk) {
		d.run("mirrorctl publish")
		d.run("mirrorctl push")
		require.Equal(d, "hello\n"+mainGo, d.sh("mirrorctl cat there.db /hello.txt /main.go"))

		inS3 := "export VFSMIRROR_CACHE_DIR=cache " + strings.Join(s3test.Env(s3test.Serve(d.T, s3test.Handler())), " ") + "\n"
		require.Contains(d, d.sh(inS3+d.take("s3://")), "pushed carol")
		require.Contains(d, d.run("PASSPHRASE"), "cloned app")
		require.Contains(d, d.run("mirrorctl repo"), "2 clones")
	},

	"docs/sandbox.md": func(d *desk) { d.replay("mirrorctl sh") },

	"docs/snapshots.md": func(d *desk) {
		require.Contains(d, d.run("mirrorctl snapshot create"), "-one\n+two\none\n")
		require.Equal(d, "one\n", d.sh("mirrorctl cat backup.db /src/main.txt"))

		d.sh(`mirrorctl snapshot delete session.db good; mirrorctl put session.db /run.sh
			mirrorctl sh session.db --snapshot=good -c 'mv src lib; echo two > lib/main.txt; touch notes.md; chmod +x run.sh'`)
		d.replay("mirrorctl diff")
	},
}

// watchAnOwner makes the changes that cli.md shows, the last of them while nobody serves the store.
func watchAnOwner(d *desk) {
	command, shown, _ := strings.Cut(strings.TrimPrefix(d.take("mirrorctl watch"), "$ "), "\n")
	m, err := mirror.Open(d.Context(), filepath.Join(d.dir, "session.db"), nil)
	require.NoError(d, err)
	defer m.Close()
	fsys := m.FS()
	require.NoError(d, errors.Join(fsys.Remove("/workspace/hello.txt"),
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
