package server

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/testing/fstesting"
	"github.com/vfsmirror/vfsmirror/internal/testing/s3test"
	"github.com/vfsmirror/vfsmirror/mirror"
)

// tellsNothing makes every kind of request that meets the storage, and returns all that the session's user hears.
func (h host) tellsNothing(secrets ...string) string {
	const s = " /sessions/s"
	const script = `cat f; rg x f; awk 1 f; sed p f; jq . f; tar cf - f; diff f g; read x <f; . ./f; ./f; cp f h; sort f; gzip <f; echo >g; sync`
	var all strings.Builder
	for _, r := range [][2]string{
		{"GET" + s + "/files/f"}, {"PATCH" + s + "/files/f", `{"old":"a","new":"b"}`}, {"GET" + s + "/archive/"}, {"GET" + s + "/follow/f"},
		{"PUT" + s + "/files/large", string(fstesting.Noise[byte](1, 6<<20))}, {"POST" + s + "/edits", `{"edits":[{"op":"truncate","path":"/f","size":1}]}`},
		{"POST" + s + "/flush"}, {"POST" + s + "/snapshots"}, {"GET" + s + "/patch?from=first"}, {"POST" + s + "/restore/first"},
		{"POST" + s + "/verify"}, {"POST" + s + "/compact"}, {"GET" + s + "/info"},
		{"POST" + s + "/exec?read_only", fmt.Sprintf(`{"command":%q}`, script)}, {"POST" + s + "/run/shell", fmt.Sprintf(`{"args":["","/","bash","-c",%q]}`, script)},
		{"POST" + s + "/mcp", toolCall(`"read","arguments":{"path":"/f"}`)}, {"POST" + s + "/mcp", toolCall(`"snapshot","arguments":{}`)},
		{"POST" + s + "/mcp", toolCall(fmt.Sprintf(`"bash","arguments":{"command":%q}`, script))},
	} {
		response := h.send(r[0], r[1], append([]string{"TE", "trailers"}, mcpHeader...)...)
		var body []byte
		if response.StatusCode != http.StatusOK || !strings.Contains(r[0], "follow") { // which would never end
			body, _ = io.ReadAll(response.Body) // it may break off
		}
		response.Body.Close()
		heard := fmt.Sprint(response.Header, string(body), response.Trailer)
		for _, secret := range append(secrets, h.stores.repo.ID(), filepath.Base(filepath.Dir(h.opts.Dir))) {
			assert.False(h, strings.Contains(heard, secret), "%s tells of %s: %.2000q", r[0], secret, heard)
		}
		all.WriteString(heard)
	}
	return all.String()
}

// startWithClone has the session s, whose file /f has yet to be fetched. The result has a token for it.
func startWithClone(t *testing.T, location string, opts Options) host {
	h := start(t, location, opts)
	m, err := mirror.Open(t.Context(), t.TempDir()+"/s.db", nil)
	require.NoError(t, err)
	defer m.Close()
	require.NoError(t, m.FS().WriteFile("/f", fstesting.Noise[byte](2, 1000), 0o755))
	_, err = m.Publish(t.Context(), h.stores.repo, "app", nil)
	require.NoError(t, err)
	h.ask(201, "POST /sessions", `{"name":"s","template":"app"}`)
	h.ask(200, "POST /sessions/s/snapshots", `{"name":"first"}`)
	return h.as(h.mintToken("s", `{"mode":"danger-full-access"}`))
}

func TestATokenLearnsNothingOfTheHost(t *testing.T) {
	t.Run("damaged directory, full quota", func(t *testing.T) {
		h := startWithClone(t, "", Options{Quota: 2 << 20})
		require.NoError(t, os.RemoveAll(h.stores.repo.Location()+"/packs/app"))
		heard := h.tellsNothing()
		require.Contains(t, heard, "cat: 'f': Input/output error: store is damaged")
		require.Contains(t, heard, "no space left on device")
		require.Contains(t, h.ask(404, "GET /sessions/s/files/none", ""), "none", "what is about the tree stays")

		_ = h.pool.retire(h.pool.all()[0]) // its quota may be full
		require.NoError(t, os.Truncate(h.stores.path("s"), 5000))
		require.Contains(t, h.tellsNothing(), "store is damaged")
		h.as(operator).ask(204, "DELETE /sessions/s", "")
		require.Contains(t, h.tellsNothing(), "there is no session s")
	})
	t.Run("refusing bucket", func(t *testing.T) {
		var refusing atomic.Bool
		bucket := s3test.Handler()
		endpoint := s3test.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if refusing.Load() {
				w.WriteHeader(http.StatusForbidden)
				return
			}
			bucket.ServeHTTP(w, r)
		}))
		s3test.Setenv(t, endpoint)
		h := startWithClone(t, s3test.Location(), Options{})
		refusing.Store(true)
		defer refusing.Store(false)
		require.Contains(t, h.tellsNothing("s3://", "127.0.0.1", "packs/", "heads/"), "not yet in the repository")
	})
}
