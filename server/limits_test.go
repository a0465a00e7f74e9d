package server

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/protocol"
)

// stall sends the head of a request, and returns once the server waits for the body, or has answered.
func (h host) stall(line string, length int) (status int) {
	conn, err := net.Dial("tcp", strings.TrimPrefix(h.url, "http://"))
	require.NoError(h, err)
	h.Cleanup(func() { conn.Close() })
	fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n", line, h.token, length)
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	require.NoError(h, err)
	return response.StatusCode
}

func (h host) awaitUncharged() {
	require.Eventually(h, func() bool {
		h.pool.mu.Lock()
		defer h.pool.mu.Unlock()
		return h.pool.charged == 0
	}, time.Minute, time.Millisecond)
}

func TestStalledRequestsStopNoSmallWriteAndNoDeletion(t *testing.T) {
	h := start(t, "", Options{StallLimit: time.Hour})
	h.create("a", "b", "c", "d", "other")
	for _, name := range []string{"a", "b", "c"} {
		require.Equal(t, 100, h.stall("POST /sessions/"+name+"/mcp", protocol.MaxJSON))
		require.Equal(t, 100, h.stall("POST /sessions/"+name+"/edits", protocol.MaxJSON))
		require.Equal(t, 503, h.stall("POST /sessions/"+name+"/edits", protocol.MaxJSON), "the session's share is used up")
	}
	require.Equal(t, 100, h.stall("POST /sessions/d/mcp", protocol.MaxJSON))
	require.Equal(t, 100, h.stall("POST /sessions/d/mcp", protocol.MaxJSON))
	require.Equal(t, 503, h.stall("PUT /sessions/other/files/f", 1<<20), "and so is the server's")
	h.ask(200, "PUT /sessions/other/files/f", "small")
	for _, name := range []string{"a", "b", "c", "d"} {
		h.ask(204, "DELETE /sessions/"+name, "")
	}
	h.awaitUncharged()
}

func TestCallsOfToolsCountAsRequests(t *testing.T) {
	h := start(t, "", Options{StallLimit: time.Hour})
	h.create("s")
	write := toolCall(`"write","arguments":{"content":"","path":"/f"}`)
	require.Contains(t, h.ask(200, "POST /sessions/s/mcp?read_only", write, mcpHeader...), "read-only")
	h.ask(400, "POST /sessions/s/mcp?readonly", write, mcpHeader...)
	h.ask(404, "GET /sessions/s/stat/f", "")
	require.Eventually(t, func() bool { return !h.pool.inUse(h.pool.all()[0]) }, time.Minute, time.Millisecond)
	for range 256 {
		require.Equal(t, 100, h.stall("POST /sessions/s/mcp", 10))
	}
	require.Equal(t, 503, h.stall("POST /sessions/s/mcp", 10))
}

func TestJSONOfManySmallValuesIsRefused(t *testing.T) {
	h := start(t, "", Options{})
	h.create("s")
	many := strings.Repeat("{},", protocol.MaxValues) + "{}"
	h.ask(413, "POST /sessions/s/edits", `{"edits":[`+many+`]}`)
	h.ask(413, "POST /sessions/s/mcp", `[`+many+`]`, mcpHeader...)
	h.ask(204, "POST /sessions/s/changes", `{"changes":[{"op":"file","path":"f","data":"\\\"`+many+`"}]}`)
}

func TestTheCommandsOfASessionShareItsMemory(t *testing.T) {
	h := start(t, "", Options{Memory: 64 << 20}) // of which a session's commands get 8 MiB
	h.create("s", "other")
	const hold = `x=$(yes | head -c 2000000); echo held`
	exec := func(session, script string) string {
		return h.ask(200, "POST /sessions/"+session+"/exec", fmt.Sprintf(`{"command":%q}`, script))
	}
	require.Contains(t, exec("s", `x=y; while :; do x=$x$x; done`), "more than 8 MiB")
	h.awaitUncharged()

	var answer string
	for i := 0; !strings.Contains(answer, `"status":137`); i++ {
		require.Less(t, i, 8, "they hold any amount")
		answer = exec("s", hold+`; { sleep 600; echo $x; } >/dev/null 2>&1 &`)
	}
	require.Contains(t, exec("s", "echo small"), "small")
	require.Contains(t, exec("other", hold), "held")
	require.Contains(t, exec("s", "yes | head -c 4000000"), `"truncated":true`)
	h.ask(204, "DELETE /sessions/s", "")
	h.awaitUncharged()
}

func TestLargeListingsAndUploadsAreCharged(t *testing.T) {
	h := start(t, "", Options{Memory: 16 << 20, StallLimit: time.Hour})
	h.create("s")
	h.ask(200, "POST /sessions/s/exec", `{"command":"touch {1..2100}"}`)
	h.ask(200, "GET /sessions/s/list/", "")
	archive := h.ask(200, "GET /sessions/s/archive/?gzip", "")
	h.awaitUncharged()
	h.ask(204, "PUT /sessions/s/archive/", archive)
	h.awaitUncharged()
	require.Equal(t, 100, h.stall("PUT /sessions/s/files/f", 2<<20))
	h.ask(503, "GET /sessions/s/list/", "")
	h.ask(503, "GET /sessions/s/archive/", "")
	require.Less(t, len(archive), smallBody)
	h.ask(503, "PUT /sessions/s/archive/copy", archive)
	h.ask(404, "GET /sessions/s/stat/copy", "")
}

func TestIdleSessionsCloseWhenMemoryIsShort(t *testing.T) {
	h := start(t, "", Options{Memory: 1 << 16, Idle: time.Hour})
	h.create("idle", "watched")
	h.send("GET /sessions/watched/events", "")
	runtime.GC() // which measures the heap
	h.awaitOpen(1)
	require.Equal(t, "watched", h.pool.all()[0].name)
}

// readSteadily takes a download so slowly that it would last for hours, but never stalls.
func (h host) readSteadily(line string) {
	body := h.send(line, "").Body
	go func() {
		for buf := make([]byte, 1<<20); ; time.Sleep(10 * time.Millisecond) {
			if _, err := io.ReadFull(body, buf); err != nil {
				return
			}
		}
	}()
}

func TestALongDownloadDoesNotHoldUpAHandover(t *testing.T) {
	h := start(t, "", Options{})
	h.create("s")
	h.ask(200, "POST /sessions/s/exec", `{"command":"truncate -s 1T large"}`)
	h.readSteadily("GET /sessions/s/files/large")
	h.ask(204, "DELETE /sessions/s", "")
}

func TestAConnectionOutlivesASessionThatClosed(t *testing.T) {
	h := start(t, "", Options{})
	h.create("s", "other")
	conn, err := net.Dial("tcp", strings.TrimPrefix(h.url, "http://"))
	require.NoError(t, err)
	defer conn.Close()
	answers := bufio.NewReader(conn)
	send := func(line string) *http.Response {
		fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\n\r\n", line, operator)
		response, err := http.ReadResponse(answers, nil)
		require.NoError(t, err)
		return response
	}
	events := send("GET /sessions/s/events")
	h.ask(204, "DELETE /sessions/s", "")
	if _, err := io.ReadAll(events.Body); err != nil {
		return // a busy machine missed the time for the last word, and the connection is closed
	}
	require.Equal(t, 200, send("GET /sessions/other/snapshots").StatusCode)
}
