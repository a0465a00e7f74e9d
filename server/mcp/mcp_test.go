package mcp

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/mirror"
	"github.com/vfsmirror/vfsmirror/mirror/live"
	"github.com/vfsmirror/vfsmirror/mirror/liveshell"
	"github.com/vfsmirror/vfsmirror/sandbox"
)

type args = map[string]any

type model struct {
	*testing.T
	m      *mirror.Mirror
	client *sdk.ClientSession
}

var inApp = Options{Mode: sandbox.WorkspaceWrite, Workspace: "/app"}

// both runs a test on stdio with a session of this process, and over HTTP with a client of its owner.
func both(t *testing.T, opts Options, files map[string]string, test func(model)) {
	for name, connect := range map[string]func(*testing.T, *mirror.Mirror, Options) sdk.Transport{"stdio": overStdio, "http": overHTTP} {
		t.Run(name, func(t *testing.T) {
			m, err := mirror.Open(t.Context(), filepath.Join(t.TempDir(), "s.db"), nil)
			require.NoError(t, err)
			t.Cleanup(func() { require.NoError(t, m.Close()) })
			require.NoError(t, m.FS().Mkdir("/app", 0o755))
			for name, data := range files {
				require.NoError(t, m.FS().MkdirAll(path.Dir(name), 0o755))
				require.NoError(t, m.FS().WriteFile(name, []byte(data), 0o644))
			}
			client, err := sdk.NewClient(&sdk.Implementation{Name: "test"}, nil).Connect(t.Context(), connect(t, m, opts), nil)
			require.NoError(t, err)
			defer client.Close()
			test(model{t, m, client})
		})
	}
}

func overStdio(t *testing.T, m *mirror.Mirror, opts Options) sdk.Transport {
	in, toServer := io.Pipe()
	fromServer, out := io.Pipe()
	done := make(chan error)
	go func() { done <- Serve(t.Context(), Fixed(live.Local(m, liveshell.Options(nil))), opts, in, out) }()
	t.Cleanup(func() { require.NoError(t, <-done) })
	return &sdk.IOTransport{Reader: fromServer, Writer: toServer}
}

func overHTTP(t *testing.T, m *mirror.Mirror, opts Options) sdk.Transport {
	owner, err := live.Serve(m, liveshell.Options(nil))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, owner.Close()) })
	session, err := live.Dial(t.Context(), m.Path())
	require.NoError(t, err)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { ServeHTTP(w, r, Fixed(session), opts) }))
	t.Cleanup(server.Close)
	return &sdk.StreamableClientTransport{Endpoint: server.URL}
}

func (m model) call(tool string, a args, wantError bool) sdk.Content {
	m.Helper()
	result, err := m.client.CallTool(m.Context(), &sdk.CallToolParams{Name: tool, Arguments: a})
	require.NoError(m, err)
	require.Equal(m, wantError, result.IsError, "%s %v: %+v", tool, a, result.Content[0])
	return result.Content[0]
}

func (m model) use(tool string, a args) string {
	m.Helper()
	return m.call(tool, a, false).(*sdk.TextContent).Text
}

func (m model) refused(tool string, a args, why string) {
	m.Helper()
	assert.Contains(m, m.call(tool, a, true).(*sdk.TextContent).Text, why)
}

func (m model) file(name string) string {
	data, err := m.m.FS().ReadFile(name)
	require.NoError(m, err)
	return string(data)
}

func versionIn(answer string) string {
	return regexp.MustCompile(`version (\S+)\]$`).FindStringSubmatch(answer)[1]
}

func TestTurn(t *testing.T) {
	both(t, inApp, map[string]string{"/app/a.txt": "one\ntwo\n"}, func(m model) {
		m.use("snapshot", args{"name": "before"})
		assert.Regexp(m, `^1\tone\n2\ttwo\n\[8 bytes, version \S+\]$`, m.use("read", args{"path": "a.txt"}))
		m.use("edit", args{"path": "a.txt", "old_text": "two", "new_text": "2"})
		assert.Zero(m, m.m.Status().PendingBytes)
		m.use("write", args{"path": "src/b.txt", "content": "new"})
		assert.Zero(m, m.m.Status().PendingBytes)
		assert.Equal(m, "one\n2\nnew\n[exit status 3]", m.use("bash", args{"command": "cat a.txt src/b.txt | tee /tmp/x; exit 3"}))
		assert.Contains(m, m.use("diff", args{"snapshot": "before"}), " one\n-two\n+2\n")
		assert.Equal(m, "changed /app/a.txt\nadded /app/src/\nadded /app/src/b.txt\n", m.use("diff", args{"snapshot": "before", "names_only": true}))
		assert.Contains(m, m.use("read", args{"path": "a.txt", "snapshot": "before"}), "two")
		m.refused("diff", args{"snapshot": "befor"}, `["before"]`)
		m.refused("restore", args{"snapshot": "before", "paths": []string{}}, "paths is empty")

		answer := strings.Fields(m.use("restore", args{"snapshot": "before"}))
		assert.Equal(m, "a.txt\n[the directory /app]", m.use("read", args{"path": "."}))
		backup := answer[len(answer)-1]
		assert.Regexp(m, "^"+regexp.QuoteMeta(backup)+"\t.*\nbefore\t", m.use("snapshot", args{"list": true}))
		m.use("restore", args{"snapshot": backup, "paths": []string{"src"}})
		assert.Equal(m, "one\ntwo\nnew", m.file("/app/a.txt")+m.file("/app/src/b.txt"))
	})
}

func TestRefusedEditsChangeNothing(t *testing.T) {
	both(t, inApp, map[string]string{"/app/a": "x\naaa\ny\ny\n"}, func(m model) {
		m.refused("edit", args{"path": "a", "old_text": "y", "new_text": "z"}, "more than once, first on line 3")
		m.refused("edit", args{"path": "a", "old_text": "aa", "new_text": "z"}, "more than once")
		m.refused("edit", args{"path": "a", "old_text": "q", "new_text": "z"}, "not in the file")
		m.refused("edit", args{"path": "a", "old_text": "", "new_text": "z"}, "empty")
		m.refused("edit", args{"path": "a", "old_text": "x"}, "new_text")
		m.refused("edit", args{"path": "a", "old_text": "x", "new_text": "z", "all": true}, "all")
		m.refused("write", args{"path": "a"}, "content")

		version := versionIn(m.use("read", args{"path": "a"}))
		require.NoError(m, m.m.FS().AppendFile("/app/a", []byte("theirs\n"), 0))
		m.refused("edit", args{"path": "a", "old_text": "x", "new_text": "z", "version": version}, "read it again")
		m.refused("write", args{"path": "a", "content": "z", "version": version}, "read it again")
		assert.Equal(m, "x\naaa\ny\ny\ntheirs\n", m.file("/app/a"))

		version = versionIn(m.use("read", args{"path": "a"}))
		version = versionIn(m.use("edit", args{"path": "a", "old_text": "y", "new_text": "z", "replace_all": true, "version": version}))
		assert.Equal(m, "x\naaa\nz\nz\ntheirs\n", m.file("/app/a"))
		m.use("write", args{"path": "a", "content": "", "version": version})
		assert.Contains(m, m.use("read", args{"path": "a"}), "[The file is empty.]")
	})
}

func TestFilesKeepTheirFormat(t *testing.T) {
	cases := map[string]struct{ saved, edited, written string }{
		"crlf":    {"a\r\nb\r\nc\r\n", "A\r\n-\r\nB\r\nc\r\n", "x\r\n"},
		"bom":     {"\ufeffa\nb\nc", "\ufeffA\n-\nB\nc", "\ufeffx\n"},
		"both":    {"\ufeffa\r\nb\r\nc", "\ufeffA\r\n-\r\nB\r\nc", "\ufeffx\r\n"},
		"mixed":   {"a\r\nb\nc\r\n", "A\r\n-\r\nB\nc\r\n", "x\n"},
		"latin-1": {"a\nb\nc\n\xe9", "A\n-\nB\nc\n\xe9", "x\n"},
		"utf-16":  {"\xff\xfea\x00\r\x00\n\x00b\x00\r\x00\n\x00c\x00", "", "\xff\xfex\x00\r\x00\n\x00"},
	}
	both(t, inApp, nil, func(m model) {
		for name, c := range cases {
			require.NoError(m, m.m.FS().WriteFile("/app/"+name, []byte(c.saved), 0o644))
			assert.Regexp(m, "^1\ta\n2\tb\n3\tc\n", m.use("read", args{"path": name}), name)
			edit := args{"path": name, "old_text": "a\nb", "new_text": "A\n-\nB"}
			if c.edited == "" {
				m.refused("edit", edit, "UTF-16")
			} else {
				assert.Equal(m, "/app/"+name+"\n", m.use("grep", args{"pattern": "^a$", "path": name, "names_only": true}))
				m.use("edit", edit)
				assert.Equal(m, c.edited, m.file("/app/"+name), name)
			}
			m.use("write", args{"path": name, "content": "x\n"})
			assert.Equal(m, c.written, m.file("/app/"+name), name)
		}
	})
}

func TestModes(t *testing.T) {
	files := map[string]string{"/etc/conf": "kept", "/app/a": "a"}
	both(t, inApp, files, func(m model) {
		m.use("snapshot", args{"name": "s"})
		m.use("bash", args{"command": "ln -s /etc out; echo shell >/tmp/note"})
		for _, name := range []string{"/etc/conf", "../etc/conf", "out/conf", "/tmp/../../etc/conf"} {
			m.refused("write", args{"path": name, "content": "lost"}, "only /app and /tmp")
			m.refused("edit", args{"path": name, "old_text": "kept", "new_text": "lost"}, "only /app and /tmp")
			assert.Contains(m, m.use("bash", args{"command": "echo lost >" + name}), "[exit status 1]")
		}
		m.refused("restore", args{"snapshot": "s", "paths": []string{"/etc"}}, "only /app")
		assert.Equal(m, "kept", m.file("/etc/conf"))

		assert.Contains(m, m.use("read", args{"path": "/tmp/note"}), "1\tshell\n")
		m.use("write", args{"path": "/tmp/note", "content": "tool"})
		assert.Equal(m, "tool\n[exit status 0]", m.use("bash", args{"command": "cat /tmp/note"}))
	})
	both(t, Options{Mode: sandbox.ReadOnly, Workspace: "/app"}, files, func(m model) {
		var offered []string
		for tool, err := range m.client.Tools(m.Context(), nil) {
			require.NoError(m, err)
			assert.True(m, tool.Annotations.ReadOnlyHint)
			offered = append(offered, tool.Name)
		}
		assert.ElementsMatch(m, []string{"read", "glob", "grep", "bash", "diff"}, offered)
		_, err := m.client.CallTool(m.Context(), &sdk.CallToolParams{Name: "write", Arguments: args{"path": "a", "content": ""}})
		require.Error(m, err)
		assert.Contains(m, m.use("bash", args{"command": "rm a"}), "[exit status 1]")
		assert.Equal(m, "/app/a:1:a\n", m.use("grep", args{"pattern": "a"}))
	})
}

func TestSearch(t *testing.T) {
	files := map[string]string{
		"/app/.gitignore": "node_modules\n", "/app/.git/config": "needle", "/app/node_modules/p/i.js": "needle",
		"/app/a.js": "-x\nNeedle(\n", "/app/src/b.ts": "needle\nnext\n", "/app/src/deep/c.js": "", "/app/two\nlines.md": "",
	}
	both(t, inApp, files, func(m model) {
		for pattern, want := range map[string]string{
			"*.js": "/app/a.js\n/app/src/deep/c.js\n", "./*.js": "/app/a.js\n", "src/**/*.{ts,js}": "/app/src/b.ts\n/app/src/deep/c.js\n",
			"/app/src/*": "/app/src/b.ts\n", "node_modules/p/*": "/app/node_modules/p/i.js\n", "*.md": `"/app/two\nlines.md"` + "\n",
		} {
			assert.Equal(m, want, m.use("glob", args{"pattern": pattern}), pattern)
		}
		assert.Contains(m, m.use("glob", args{"pattern": "i.js"}), "include_ignored")
		assert.Equal(m, "/app/node_modules/p/i.js\n", m.use("glob", args{"pattern": "i.js", "include_ignored": true}))
		m.refused("glob", args{"pattern": "[a"}, "not a glob")

		assert.Equal(m, "/app/src/b.ts:1:needle\n", m.use("grep", args{"pattern": "needle"}))
		assert.Equal(m, "/app/a.js:1:-x\n", m.use("grep", args{"pattern": "-x"}))
		assert.Equal(m, "/app/a.js:2:Needle(\n", m.use("grep", args{"pattern": "needle(", "literal": true, "ignore_case": true}))
		assert.Equal(m, "/app/src/b.ts:1:needle\n/app/src/b.ts-2-next\n", m.use("grep", args{"pattern": "dle", "glob": "src/*.ts", "context": 1}))
		assert.Equal(m, "/app/src/b.ts\n", m.use("grep", args{"pattern": `dle\nne`, "multiline": true, "names_only": true}))
		for _, glob := range []string{"**/*", "*.{ts,js}"} {
			assert.Equal(m, "/app/src/b.ts:1:needle\n", m.use("grep", args{"pattern": "needle", "glob": glob}))
		}
		m.refused("grep", args{"pattern": "("}, "rg: ")
		m.refused("grep", args{"pattern": "a", "path": "missing"}, "No such file")
	})
}

func TestOutputIsBounded(t *testing.T) {
	var long, picture bytes.Buffer
	for i := range 3000 {
		fmt.Fprintln(&long, "line", i+1, strings.Repeat("é", 10))
	}
	require.NoError(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 2, 2))))
	files := map[string]string{"/app/long": long.String(), "/app/wide": "x" + strings.Repeat("é", 50_000), "/app/p": picture.String(), "/app/bin": "\x00\x01"}
	both(t, inApp, files, func(m model) {
		more := regexp.MustCompile(`again with offset (\d+)`)
		for tool, a := range map[string]args{"read": {"path": "long"}, "grep": {"pattern": "^line", "limit": 5000}} {
			var all string
			for pages := 1; ; pages++ {
				answer := m.use(tool, a)
				assert.Less(m, len(answer), maxBytes+300)
				all += answer
				next := more.FindStringSubmatch(answer)
				if next == nil {
					assert.Greater(m, pages, 2)
					break
				}
				var offset int
				_, _ = fmt.Sscan(next[1], &offset)
				a["offset"] = offset
			}
			assert.Equal(m, long.String(), strings.Join(regexp.MustCompile(`line \d+ é+\n`).FindAllString(all, -1), ""), tool)
		}
		assert.Contains(m, m.use("read", args{"path": "long", "offset": 4000}), "the last line is 3000")
		assert.Contains(m, m.use("read", args{"path": "wide"}), "é [... 98002 more bytes]\n[Long lines are cut.")

		answer := m.use("bash", args{"command": "cat long long long; echo failed >&2"})
		assert.Less(m, len(answer), maxBytes+300)
		assert.Regexp(m, `(?s)^line 1 .*bytes are left out.*line 3000 é+\nfailed\n\[exit status 0\]$`, answer)
		assert.NotContains(m, answer, "\ufffd")
		m.refused("bash", args{"command": "sleep 100", "timeout_seconds": 1}, "Killed after 1s")

		assert.Equal(m, &sdk.ImageContent{Data: picture.Bytes(), MIMEType: "image/png"}, m.call("read", args{"path": "p"}, false))
		m.refused("read", args{"path": "bin"}, "is binary")
	})
}
