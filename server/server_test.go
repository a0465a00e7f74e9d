package server

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/testing/s3test"
	"github.com/vfsmirror/vfsmirror/internal/testing/testenv"
	"github.com/vfsmirror/vfsmirror/mirror"
	"github.com/vfsmirror/vfsmirror/mirror/live"
	"github.com/vfsmirror/vfsmirror/mirror/liveshell"
	_ "github.com/vfsmirror/vfsmirror/repo/s3"
	"github.com/vfsmirror/vfsmirror/sandbox/native"
)

func (h host) awaitOpen(count int) {
	h.Helper()
	require.Eventually(h, func() bool { return len(h.pool.all()) == count }, time.Minute, 5*time.Millisecond)
}

func TestSessionsComeAndGo(t *testing.T) {
	h := start(t, "", Options{MaxOpen: 2})
	m, err := mirror.Open(t.Context(), t.TempDir()+"/s.db", nil)
	require.NoError(t, err)
	defer m.Close()
	require.NoError(t, m.FS().WriteFile("/f", []byte("template"), 0o644))
	_, err = m.Publish(t.Context(), h.stores.repo, "app", nil)
	require.NoError(t, err)

	h.ask(201, "POST /sessions", `{"name":"a","template":"app"}`)
	h.ask(200, "POST /sessions/a/files/f", ", a")
	h.ask(201, "POST /sessions/a/fork", `{"name":"b"}`)
	h.ask(200, "POST /sessions/b/files/f", ", b")
	h.create("A", "empty")
	h.ask(201, "POST /sessions/empty/fork", `{"name":"empty2"}`)
	require.Equal(t, "template, a", h.ask(200, "GET /sessions/a/files/f", ""))
	require.Equal(t, "template, a, b", h.ask(200, "GET /sessions/b/files/f", ""))
	require.Len(t, h.pool.all(), 2)
	require.Regexp(t, `"name":"b","template":"app".*"templates":\["app"\]`, h.ask(200, "GET /sessions", ""))

	for _, name := range []string{"a", "A", "app"} {
		h.ask(409, "POST /sessions", `{"name":"`+name+`"}`)
	}
	for _, body := range []string{`{"name":"../x"}`, `{"name":"a/b"}`, `{"name":"."}`, `{"nam":"x"}`, `{`} {
		require.Contains(t, h.ask(400, "POST /sessions", body), `{"error":{"code":"EINVAL"`)
	}
	h.ask(400, "GET /sessions/%2E%2E/files/f", "")
	h.ask(404, "POST /sessions", `{"name":"c","template":"none"}`)
	h.ask(404, "GET /sessions/c/info", "")
	h.ask(400, "DELETE /sessions/app", "")
	h.ask(400, "GET /sessions/app/info", "")

	h.ask(204, "DELETE /sessions/a", "")
	h.ask(404, "GET /sessions/a/files/f", "")
	h.create("a")
	h.ask(404, "GET /sessions/a/files/f", "")
	require.Equal(t, "template, a, b", h.ask(200, "GET /sessions/b/files/f", ""))

	h.send("GET /sessions/a/events", "")
	h.send("GET /sessions/b/events", "")
	h.ask(503, "GET /sessions/empty/info", "")
	h.ask(204, "DELETE /sessions/a", "")
	h.ask(200, "GET /sessions/empty/info", "")
}

func TestIdleSessionsCloseUnlessAJobRuns(t *testing.T) {
	h := start(t, "", Options{Idle: 20 * time.Millisecond})
	h.create("idle", "busy")
	h.ask(200, "POST /sessions/busy/exec", `{"command":"sleep 600 >/dev/null 2>&1 &"}`)
	h.awaitOpen(1)
	require.Equal(t, "busy", h.pool.all()[0].name)
	require.NotContains(t, h.ask(200, "GET /sessions/idle", ""), "server", "its lease has gone")
}

func TestRequestsMustComeTheRightWay(t *testing.T) {
	h := start(t, "", Options{Hosts: []string{"Files.example"}, Origins: []string{"https://app.example:443/"}})
	h.ask(403, "GET /sessions", "", "Host", "other.example")
	h.ask(200, "GET /sessions", "", "Host", "files.example:8000")
	h.ask(403, "GET /sessions", "", "Origin", "https://other.example")
	h.ask(403, "GET /sessions", "", "Origin", "null")
	preflight := h.as("").send("OPTIONS /sessions/s/files/f", "", "Origin", "https://app.example")
	require.Equal(t, "https://app.example", preflight.Header.Get("Access-Control-Allow-Origin"))

	for url, status := range map[string]int{"http://localhost/sessions": 403, "https://localhost/sessions": 200} {
		public := context.WithValue(t.Context(), http.LocalAddrContextKey, &net.TCPAddr{IP: net.IPv4(192, 0, 2, 1)})
		r, w := httptest.NewRequestWithContext(public, "GET", url, nil), httptest.NewRecorder()
		r.Header.Set("Authorization", "Bearer "+operator)
		h.ServeHTTP(w, r)
		require.Equal(t, status, w.Code, url)
	}
}

func TestAFullQuotaCountsSnapshotsAndHeals(t *testing.T) {
	const quota = 8 << 20
	h := start(t, "", Options{Quota: quota})
	h.create("full", "other")
	data := make([]byte, 1<<20)
	taken := 0
	for ; ; taken++ {
		_, _ = rand.Read(data)
		if status := h.send("PUT /sessions/full/files/f", string(data)).StatusCode; status != 200 {
			require.Equal(t, 507, status)
			break
		}
		if status := h.send("POST /sessions/full/snapshots", fmt.Sprintf(`{"name":"s%d"}`, taken)).StatusCode; status != 200 {
			require.Equal(t, 507, status)
			break
		}
		require.Less(t, taken, 12, "the quota is never reached")
	}
	require.Greater(t, taken, 2)
	info, err := os.Stat(h.stores.path("full"))
	require.NoError(t, err)
	require.LessOrEqual(t, info.Size(), int64(quota))
	h.ask(200, "PUT /sessions/other/files/f", string(data))
	for i := range taken {
		h.ask(204, fmt.Sprint("DELETE /sessions/full/snapshots/s", i), "")
	}
	h.ask(200, "PUT /sessions/full/files/g", "room again")
}

func TestDamageAndRunawaysStayInTheirSession(t *testing.T) {
	h := start(t, "", Options{MaxOpen: 1, CommandLimit: 200 * time.Millisecond, StallLimit: 200 * time.Millisecond})
	h.create("damaged", "s")
	require.NoError(t, os.Truncate(h.stores.path("damaged"), 5000))
	require.Contains(t, h.ask(500, "GET /sessions/damaged/info", ""), `"damaged"]`)
	h.ask(204, "DELETE /sessions/damaged", "")

	require.Contains(t, h.ask(408, "POST /sessions/s/exec", `{"command":"while :; do :; done"}`), "limit of 200ms")
	require.Contains(t, h.ask(200, "POST /sessions/s/exec", `{"command":"sleep 60","timeout_ms":1}`), `"status":124`)

	h.ask(200, "POST /sessions/s/exec", `{"command":"truncate -s 1G large"}`)
	for _, request := range []string{"PUT /sessions/s/files/half HTTP/1.1\r\nContent-Length: 9\r\n", "GET /sessions/s/files/large HTTP/1.1\r\n"} {
		conn, err := net.Dial("tcp", strings.TrimPrefix(h.url, "http://"))
		require.NoError(t, err)
		defer conn.Close()
		fmt.Fprintf(conn, "%sHost: localhost\r\nAuthorization: Bearer %s\r\n\r\n", request, operator)
		_, err = io.ReadFull(conn, make([]byte, 1))
		require.NoError(t, err)
		require.Eventually(t, func() bool { return !h.pool.inUse(h.pool.all()[0]) }, time.Minute, 5*time.Millisecond)
	}
	h.ask(404, "GET /sessions/s/files/half", "")
}

func TestServersShareABucket(t *testing.T) {
	var refusing atomic.Bool
	bucket := s3test.Handler()
	s3test.Setenv(t, s3test.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if refusing.Load() {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		bucket.ServeHTTP(w, r)
	})))
	location := s3test.Location()
	a, b := start(t, location, Options{}), start(t, location, Options{})
	a.create("s", "reused")
	b.ask(409, "POST /sessions", `{"name":"s"}`)
	for _, line := range []string{"PUT /sessions/s/files/%2Fa%20b?parents", "POST /sessions/s/fork", "DELETE /sessions/s"} {
		response := b.send(line, "")
		require.Equal(t, []any{307, a.url + strings.Fields(line)[1]}, []any{response.StatusCode, response.Header.Get("Location")})
	}
	require.Contains(t, b.ask(421, "GET /sessions/s/info", "", redirectHeader, "manual"), `"moved"`)

	client, err := live.DialURL(t.Context(), b.url+"/sessions/s", &live.URLOptions{Token: a.mintToken("s", `{"mode":"danger-full-access"}`)})
	require.NoError(t, err)
	large := strings.Repeat("x", 1<<20)
	require.NoError(t, client.Put(t.Context(), "/large", strings.NewReader(large), 0o644, nil))

	refusing.Store(true)
	require.Contains(t, a.ask(500, "PUT /sessions/s/files/f", "1"), "not yet in the repository")
	a.ask(200, "PUT /sessions/s/files/f?durability=device", "2")
	refusing.Store(false)

	// A store that is left of a deleted session never passes for the next of that name.
	a.ask(200, "PUT /sessions/reused/files/old", "")
	open, err := a.pool.acquire(t.Context(), "reused")
	require.NoError(t, err)
	a.pool.release(open)
	require.NoError(t, a.pool.retire(open))
	b.ask(204, "DELETE /sessions/reused", "")
	b.create("reused")
	require.NoError(t, b.pool.retire(b.pool.all()[0]))
	a.ask(200, "GET /sessions/reused/info", "")
	a.ask(404, "GET /sessions/reused/files/old", "")

	require.NoError(t, a.Close())
	a.ask(503, "GET /health", "")
	a.ask(503, "GET /sessions/s/info", "")
	require.Equal(t, "2", b.ask(200, "GET /sessions/s/files/f", ""))
	listing, err := client.List(t.Context(), "/large", live.Query{})
	require.NoError(t, err)
	defer listing.Close()
	data, err := listing.Entries[0].Content.Bytes()
	require.NoError(t, err)
	require.True(t, large == string(data))
}

func TestPrometheusReadsTheMetrics(t *testing.T) {
	h := start(t, "", Options{})
	h.create("s")
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(h.ask(200, "GET /metrics", "")))
	require.NoError(t, err)
	require.EqualValues(t, 1, families["vfsmirror_sessions_open"].Metric[0].Gauge.GetValue())
	requests := families["vfsmirror_request_seconds"].Metric[0].Histogram
	require.EqualValues(t, 1, requests.GetSampleCount())
	require.Len(t, requests.Bucket, len(buckets)+1)
}

func TestAClientOverTLSAndHTTP2(t *testing.T) {
	h := start(t, "", Options{StallLimit: time.Second})
	h.create("s")
	web := httptest.NewUnstartedServer(h.Server)
	web.EnableHTTP2 = true
	web.StartTLS()
	defer web.Close()
	client, err := live.DialURL(t.Context(), web.URL+"/sessions/s", &live.URLOptions{Token: operator, Transport: web.Client().Transport})
	require.NoError(t, err)
	var out strings.Builder
	stdio := live.Stdio{Stdin: strings.NewReader(strings.Repeat("x", 1<<20)), Stdout: &out}
	_, err = liveshell.Run(t.Context(), client, "/", []string{"bash", "-c", "sleep 1.2; cat > f; wc -c < f"}, stdio)
	require.NoError(t, err)
	require.Equal(t, "1048576\n", out.String(), "silence is no stall")
}

func TestNativeProgramsKeepToTheirToken(t *testing.T) {
	testenv.Need(t, native.Check() == nil, "FUSE, bubblewrap and Landlock")
	testenv.NeedPrograms(t, "perl")
	const script = `{"argv":["perl","-e","print mkdir($_) ? 1 : 0 for qw(/w/made /out/made /session/out/made)"]}`
	plain := start(t, "", Options{})
	plain.create("s")
	require.Contains(t, plain.ask(200, "POST /sessions/s/exec", `{"command":"perl -v"}`), `"status":127`)

	private := t.TempDir()
	h := start(t, "", Options{Native: &native.FallbackOptions{Env: []string{"PATH=" + private + ":" + os.Getenv("PATH")}}})
	h.create("s")
	path := h.ask(200, "POST /sessions/s/exec", `{"argv":["perl","-e","print $ENV{PATH}; exit 127"]}`)
	require.Contains(t, path, "/bin")
	require.NotContains(t, path, private)
	h.ask(200, "POST /sessions/s/exec", `{"command":"mkdir w out"}`)
	require.Contains(t, h.as(h.mintToken("s", `{"mode":"read-only"}`)).ask(200, "POST /sessions/s/exec", script), `"stdout":"000"`)
	require.Contains(t, h.as(h.mintToken("s", `{"mode":"workspace-write","workspace":"/w"}`)).ask(200, "POST /sessions/s/exec", script), `"stdout":"100"`)
	h.ask(200, "GET /sessions/s/stat/w/made", "")
	require.NoError(t, h.Close())
}

func TestServersOfOneDirectoryPushBeforeTheyAnswer(t *testing.T) {
	a := start(t, "", Options{})
	_, err := New(a.stores.repo, &a.opts)
	require.ErrorContains(t, err, "a directory of its own")
	require.True(t, a.stores.peers.alone())

	b := start(t, a.stores.repo.Location(), Options{})
	for name, h := range map[string]host{"a": a, "b": b} {
		h.create(name)
		for range 3 {
			h.ask(200, "POST /sessions/"+name+"/files/f", "x")
			require.NotContains(t, h.ask(200, "GET /sessions/"+name+"/info", ""), "unpushed")
		}
	}
	require.NoError(t, b.Close())
	require.True(t, a.stores.peers.alone())
}
