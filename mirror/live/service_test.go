package live

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/protocol"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/mirror"
	"github.com/vfsmirror/vfsmirror/sandbox"
)

// plain is a client that knows only HTTP.
type plain struct {
	*testing.T
	*httptest.Server
}

func servePlain(t *testing.T, m *mirror.Mirror, opts *Options) plain {
	s := NewService(m, opts)
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	t.Cleanup(s.Close)
	return plain{t, server}
}

func (p plain) open(line, body string, header ...string) *http.Response {
	method, target, _ := strings.Cut(line, " ")
	r, err := http.NewRequestWithContext(p.Context(), method, p.URL+target, strings.NewReader(body))
	require.NoError(p, err)
	for i := 0; i < len(header); i += 2 {
		r.Header.Set(header[i], header[i+1])
	}
	response, err := p.Client().Do(r)
	require.NoError(p, err)
	p.Cleanup(func() { response.Body.Close() })
	return response
}

// ask returns the body and header of a response that must have this status.
func (p plain) ask(status int, line, body string, header ...string) (string, http.Header) {
	p.Helper()
	response := p.open(line, body, header...)
	data, err := io.ReadAll(response.Body)
	require.NoError(p, err)
	require.Equal(p, status, response.StatusCode, "%s: %s", line, data)
	return string(data), response.Header
}

func TestEveryRouteHasAnAnswer(t *testing.T) {
	require.Len(t, answers, len(protocol.Routes))
	for _, route := range protocol.Routes {
		require.Contains(t, answers, route.Method+" "+route.Name)
		for _, name := range route.Params {
			require.Contains(t, protocol.Params, name)
		}
	}
}

func TestFilesOverPlainHTTP(t *testing.T) {
	m := open(t, nil)
	p := servePlain(t, m, nil)
	_, made := p.ask(200, "PUT /files/d/+a%20b.html?parents&mode=600", "one two", "If-None-Match", "*")
	const file = " /files/d/+a%20b.html"
	p.ask(412, "PUT"+file, "again", "If-None-Match", "*")
	require.NoError(t, m.FS().Flush(t.Context()))
	body, read := p.ask(206, "GET"+file, "", "Range", "bytes=4-")
	require.Equal(t, []string{"two", made.Get("ETag"), protocol.Bytes, "attachment", "nosniff"},
		[]string{body, read.Get("ETag"), read.Get("Content-Type"), read.Get("Content-Disposition"), read.Get("X-Content-Type-Options")})
	p.ask(304, "GET"+file, "", "If-None-Match", made.Get("ETag"))

	_, appended := p.ask(200, "POST"+file, " one", "If-Match", made.Get("ETag"))
	for _, method := range []string{"PUT", "POST", "PATCH", "DELETE"} {
		p.ask(412, method+file, `{"old":"two","new":"2"}`, "If-Match", made.Get("ETag"))
	}
	p.ask(400, "PATCH"+file, `{"old":"one","new":"1"}`)
	p.ask(200, "PATCH"+file, `{"old":"one","new":"1","all":true}`, "If-Match", appended.Get("ETag"))
	require.Equal(t, "1 two 1", contentOf(t, m, "/d/+a b.html"))

	archive, _ := p.ask(200, "GET /archive/d?gzip", "")
	p.ask(204, "PUT /archive/copy", archive)
	p.ask(412, "POST /changes/d", `{"changes":[{"op":"file","path":"n"}],"expect":{"+a b.html":""}}`)
	p.ask(204, "POST /changes/d", `{"changes":[{"op":"file","path":"+a b.html","data":"new"},{"op":"symlink","path":"l","target":"x"}],"expect":{"l":""}}`)
	body, _ = p.ask(200, "GET /list?depth=-1", "")
	require.Regexp(t, `"path":"/copy/\+a b.html","size":7.*"mode":"0600",[^}]*"path":"/d/\+a b.html","size":3.*"target":"x"`, body)
	_, stat := p.ask(200, "GET /stat/d", "")
	p.ask(409, "DELETE /files/d", "", "If-Match", stat.Get("ETag"))
	p.ask(204, "DELETE /files/d?recursive", "", "If-Match", stat.Get("ETag"))
	requireMissing(t, m, "/d")
}

func TestMistakesGetAnErrnoAndChangeNothing(t *testing.T) {
	m := open(t, nil)
	p := servePlain(t, m, nil)
	p.ask(200, "PUT /files/f", "aaa")
	for _, c := range []struct {
		line, body, code string
		status           int
		header           []string
	}{
		{"GET /files/none", "", "ENOENT", 404, nil},
		{"GET /files/", "", "EISDIR", 409, nil},
		{"GET /files/f", "", "ERANGE", 416, []string{"Range", "bytes=9-"}},
		{"GET /nothing", "", "ENOSYS", 501, nil},
		{"PUT /files/g?apend", "", "EINVAL", 400, nil},
		{"PUT /files/g?mode=rw", "", "EINVAL", 400, nil},
		{"PUT /files/g?durability=none", "", "EINVAL", 400, nil},
		{"PUT /files/g?read_only", "", "EROFS", 403, nil},
		{"PUT /files/g?workspace=/w", "", "EACCES", 403, nil},
		{"PUT /files/g", "", "EINVAL", 400, []string{"If-Match", "W/1"}},
		{"PUT /files/g", "", "EINVAL", 400, []string{protocol.VersionHeader, "3"}},
		{"PATCH /files/f", `{"old":"aa","new":""}`, "EINVAL", 400, nil},
		{"PATCH /files/f", `{"old":"aaa","neu":"b"}`, "EINVAL", 400, nil},
		{"POST /changes", `{"changes":[{"op":"file","path":"g"},{"op":"file","path":"../h"}]}`, "EXDEV", 400, nil},
		{"POST /edits", strings.Repeat(" ", protocol.MaxJSON+1), "E2BIG", 413, nil},
		{"PUT /archive", "no archive", "EINVAL", 400, nil},
		{"POST /exec", `{"command":"ls"}`, "ENOSYS", 501, nil},
		{"POST /restore/none", "", "ENOENT", 404, nil},
		{"GET /events?after=gone.1", "", "ESTALE", 410, nil},
	} {
		body, _ := p.ask(c.status, c.line, c.body, c.header...)
		require.Contains(t, body, `{"error":{"code":"`+c.code, c.line)
	}
	require.EqualValues(t, 1, m.FS().Usage().Entries)
	require.Equal(t, "aaa", contentOf(t, m, "/f"))
}

func TestCompareAndSwapLosesNoUpdate(t *testing.T) {
	both(t, nil, nil, func(t *testing.T, m *mirror.Mirror, s Session) {
		ctx := t.Context()
		require.NoError(t, errors.Join(m.FS().WriteFile("/f", []byte("$"), 0o644), m.FS().Link("/f", "/link")))
		var writers sync.WaitGroup
		for range 4 {
			writers.Go(func() {
				for done := 0; done < 10; {
					e, _ := m.FS().Lookup("/f")
					data, _ := m.FS().ReadFile("/f")
					err := s.Put(ctx, "/f", strings.NewReader("a"+string(data)), 0, &PutOptions{If: new(versionOf(&e))})
					if !errors.Is(err, memvfs.ErrChanged) {
						assert.NoError(t, err)
						_, err = s.Replace(ctx, "/f", Replacement{Old: "$", New: "$b"})
						assert.NoError(t, err)
						done++
					}
				}
			})
		}
		writers.Wait()
		require.Equal(t, strings.Repeat("a", 40)+"$"+strings.Repeat("b", 40), contentOf(t, m, "/link"))
	})
}

func TestAWorkspaceIsAllThatChanges(t *testing.T) {
	both(t, nil, nil, func(t *testing.T, m *mirror.Mirror, whole Session) {
		ctx, fsys := t.Context(), m.FS()
		require.NoError(t, errors.Join(fsys.Mkdir("/w", 0o755), fsys.WriteFile("/out", []byte("old"), 0o644), fsys.Symlink("/out", "/w/link")))
		s, err := whole.Confine(Access{Mode: sandbox.WorkspaceWrite, Workspace: "/w"})
		require.NoError(t, err)
		s, err = s.Confine(Access{Mode: sandbox.FullAccess})
		require.NoError(t, err)
		_, err = s.CreateSnapshot(ctx, "one")
		require.NoError(t, err)
		require.NoError(t, errors.Join(s.Put(ctx, "/w/f", strings.NewReader("x"), 0o644, nil), fsys.WriteFile("/out", []byte("new"), 0)))

		require.ErrorIs(t, s.Put(ctx, "/w/link", strings.NewReader("x"), 0o644, nil), syscall.EACCES)
		require.Error(t, s.Apply(ctx, "/", changes(memvfs.Change{Op: memvfs.PutLink, Path: "w/hard", Target: "out"})))
		require.ErrorIs(t, s.DeleteSnapshot(ctx, "one"), syscall.EACCES)
		_, err = s.Restore(ctx, "one", &mirror.RestoreOptions{Selection: mirror.Selection{Paths: []string{"/w/../out"}}})
		require.ErrorIs(t, err, syscall.EACCES)
		_, err = s.Restore(ctx, "one", nil)
		require.NoError(t, err)
		requireMissing(t, m, "/w/f")
		require.Equal(t, "new", contentOf(t, m, "/out"))
	})
}

func TestEveryChangeWaitsForTheBarrier(t *testing.T) {
	var passed atomic.Int64
	p := servePlain(t, open(t, nil), &Options{Barrier: func(context.Context) error {
		passed.Add(1)
		return syscall.EIO
	}})
	lines := []string{"PUT /files/f", "POST /snapshots", "POST /edits", "POST /changes", "POST /flush", "DELETE /files/f", "POST /restore/s", "DELETE /snapshots/s"}
	for _, line := range lines {
		p.ask(500, line, map[string]string{"POST /snapshots": `{"name":"s"}`}[line])
	}
	p.ask(200, "PUT /files/f?durability=device", "")
	p.ask(200, "PUT /files/f?durability=memory", "")
	require.EqualValues(t, len(lines), passed.Load())
}

func TestEventsResumeWithNoGap(t *testing.T) {
	m := open(t, nil)
	p := servePlain(t, m, nil)
	next := func(lines *json.Decoder) (e protocol.Event) {
		require.NoError(t, lines.Decode(&e))
		return e
	}
	first := p.open("GET /events", "")
	lines := json.NewDecoder(first.Body)
	start := next(lines)
	require.NoError(t, errors.Join(m.FS().Mkdir("/a", 0o755), m.FS().Mkdir("/b", 0o755)))
	seen := next(lines)
	next(lines) // as if it were lost on the way
	first.Body.Close()
	for i := range keptEvents {
		require.NoError(t, m.FS().Mkdir(fmt.Sprint("/", i), 0o755))
	}

	lines = json.NewDecoder(p.open("GET /events?after="+seen.Cursor, "").Body)
	require.Equal(t, []string{"/a", protocol.KindAlive, "/b"}, []string{seen.Path, next(lines).Kind, next(lines).Path})
	for i := range keptEvents {
		require.Equal(t, fmt.Sprint("/", i), next(lines).Path)
	}
	p.ask(410, "GET /events?after="+start.Cursor, "")
}

func TestOutputIsStreamedInWholeCharacters(t *testing.T) {
	p := servePlain(t, open(t, nil), &Options{Handlers: map[string]Handler{protocol.ShellHandler: func(_ context.Context, call *Call) (int, error) {
		for _, b := range []byte("é\xff") {
			_, _ = call.Stdout.Write([]byte{b})
		}
		return 3, nil
	}}})
	body, _ := p.ask(200, "POST /exec", `{"command":"x"}`, "Accept", protocol.Lines)
	require.Equal(t, `{"stdout":"é"}`+"\n"+`{"stdout":"\ufffd","stdout_base64":"/w=="}`+"\n"+`{"status":3}`+"\n", body)
}
