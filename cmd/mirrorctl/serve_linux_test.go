package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/testing/s3test"
	"github.com/vfsmirror/vfsmirror/internal/testing/testenv"
)

// A hosting is one run of mirrorctl serve.
type hosting struct {
	*process
	URL string
}

func startServing(t *testing.T, args ...string) *hosting {
	h := &hosting{process: launch(t, exec.Command("mirrorctl", append([]string{"serve", "--json"}, args...)...))}
	h.stdout.await(t, `"url":.*\n`)
	require.NoError(t, json.Unmarshal([]byte(h.stdout.String()), &struct{ URL *string }{&h.URL}))
	return h
}

func (h *hosting) peakMemory(t *testing.T) int {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", h.Process.Pid))
	require.NoError(t, err)
	kib, err := strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]))
	require.NoError(t, err)
	return kib << 10
}

// call returns status 0 if there was no whole answer.
func call(ctx context.Context, token, method, url, body string) (status int, answer string) {
	r, _ := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	r.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(r) // which takes the token along to another port
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if err != nil {
		return 0, err.Error()
	}
	return response.StatusCode, string(data)
}

func readToken(t *testing.T, path string) string {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return strings.TrimSpace(string(data))
}

func TestCommandsTakeASessionsURL(t *testing.T) {
	repo := filepath.Join(t.TempDir(), "repo")
	require.Equal(t, exitUsage, launch(t, exec.Command("mirrorctl", "serve", repo, "--listen", ":0")).wait())
	h := startServing(t, repo, "--listen", "127.0.0.1:0")
	status, _ := call(t.Context(), readToken(t, repo+".serve/token"), "POST", h.URL+"/sessions", `{"name":"s"}`)
	require.Equal(t, http.StatusCreated, status)
	s := h.URL + "/sessions/s"
	refused := launch(t, patiently("ls", s))
	require.Equal(t, exitFailed, refused.wait())
	require.Contains(t, refused.stderr.String(), "VFSMIRROR_TOKEN")

	t.Setenv("VFSMIRROR_TOKEN_FILE", repo+".serve/token")
	ctl(t, "one\n", "put", s, "/log")
	tail := launch(t, patiently("tail", "-f", s, "/log"))
	tail.stdout.await(t, "^one$")
	ctl(t, "echo two >> log", "sh", s)
	tail.stdout.await(t, "^two$")
	ctl(t, "", "compact", s)
	require.Contains(t, ctl(t, "", "verify", s), "checked")

	require.NoError(t, h.Process.Signal(syscall.SIGTERM))
	require.Equal(t, exitDone, h.wait(), h.stderr.String())
	startServing(t, repo, "--listen", strings.TrimPrefix(h.URL, "http://"))
	ctl(t, "three\n", "put", "--append", s, "/log")
	tail.stdout.await(t, `\Aone\ntwo\nthree\n\z`)
}

// Each session has one client, which appends numbered lines to a log. Meanwhile one of two servers is
// killed, loses its disk and starts again. Every line that was acknowledged must be there ever after.
func TestTortureAKilledServerLosesNoAcknowledgedWrite(t *testing.T) {
	clients, sessions, seconds := testenv.Size(8, 64), testenv.Size(24, 2000), testenv.Size(6, 600)
	s3test.Setenv(t, s3test.NeedMinIO(t).Endpoint)
	dir, location := t.TempDir(), s3test.Location()
	ctl(t, "template\n", "put", dir+"/t.db", "/log")
	ctl(t, "", "publish", dir+"/t.db", location, "app")
	serve := func(name, address string) *hosting {
		t.Setenv("VFSMIRROR_CACHE_DIR", filepath.Join(dir, name, "cache"))
		return startServing(t, location, "--listen", address, "--dir", filepath.Join(dir, name), "--token-file", dir+"/token",
			"--memory", "512MiB", fmt.Sprint("--max-open=", testenv.Size(10, 512)), fmt.Sprintf("--lease=%ds", testenv.Size(3, 30)))
	}
	a, b := serve("a", "127.0.0.1:0"), serve("b", "127.0.0.1:0")
	token, urls := readToken(t, dir+"/token"), []string{a.URL, b.URL}

	// insist asks either server until one gives a final answer.
	insist := func(method, path, body string) (status int, answer string) {
		for deadline := time.Now().Add(3 * patience); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
			status, answer = call(t.Context(), token, method, urls[rand.N(2)]+path, body)
			if status != 0 && status != http.StatusServiceUnavailable {
				break
			}
		}
		return status, answer
	}
	acknowledged := make([][]string, sessions)
	check := func(i int) {
		status, log := insist("GET", fmt.Sprintf("/sessions/s%d/files/log", i), "")
		assert.Equal(t, http.StatusOK, status, log)
		for _, line := range append([]string{"template\n"}, acknowledged[i]...) {
			var found bool
			_, log, found = strings.Cut(log, line)
			assert.True(t, found, "s%d has lost %.20q", i, line)
		}
	}
	eachSession := func(do func(i int)) {
		var working sync.WaitGroup
		for client := range clients {
			working.Go(func() {
				for i := client; i < sessions; i += clients {
					do(i)
				}
			})
		}
		working.Wait()
	}
	eachSession(func(i int) {
		status, answer := insist("POST", "/sessions", fmt.Sprintf(`{"name":"s%d","template":"app"}`, i))
		assert.Contains(t, []int{http.StatusCreated, http.StatusConflict}, status, answer) // the first answer may be lost
	})

	var writes, unanswered atomic.Int64
	work, stop := context.WithCancel(t.Context())
	var working sync.WaitGroup
	defer working.Wait()
	defer stop()
	for client := range clients {
		working.Go(func() {
			random := rand.New(rand.NewPCG(1, uint64(client)))
			for n := 0; work.Err() == nil; n++ {
				i := client + clients*random.IntN((sessions-client+clients-1)/clients)
				for turn := range 4 {
					line := fmt.Sprintf("<%d.%d> %s\n", n, turn, strings.Repeat("x", random.IntN(2000)))
					status, answer := call(t.Context(), token, "POST", fmt.Sprintf("%s/sessions/s%d/files/log", urls[random.IntN(2)], i), line)
					if status == http.StatusOK {
						acknowledged[i] = append(acknowledged[i], line)
						writes.Add(1)
						continue
					}
					assert.Contains(t, []int{0, http.StatusServiceUnavailable}, status, answer)
					unanswered.Add(1)
					time.Sleep(50 * time.Millisecond)
				}
				if n%4 == 3 {
					check(i)
				}
			}
		})
	}
	pass := func() { // a third of the time, and some writes however busy the machine is
		before := writes.Load()
		time.Sleep(time.Duration(seconds) * time.Second / 3)
		require.Eventually(t, func() bool { return writes.Load() > before+int64(clients) }, 3*patience, 10*time.Millisecond)
	}
	pass()
	peakA := a.peakMemory(t)
	require.NoError(t, a.Process.Kill())
	a.wait()
	require.NoError(t, os.RemoveAll(dir+"/a"))
	pass()
	a = serve("a", strings.TrimPrefix(a.URL, "http://"))
	pass()
	stop()
	working.Wait()

	peakA = max(peakA, a.peakMemory(t))
	peakB := b.peakMemory(t)
	require.NoError(t, b.Process.Signal(syscall.SIGTERM))
	assert.Equal(t, exitDone, b.wait())
	eachSession(check)
	peakA = max(peakA, a.peakMemory(t))
	t.Logf("%d writes acknowledged, %d not; peak memory %d and %d MiB", writes.Load(), unanswered.Load(), peakA>>20, peakB>>20)
	require.Less(t, peakA+peakB, 1<<30)
}
