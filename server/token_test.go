package server

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/mirror/live"
	"github.com/vfsmirror/vfsmirror/sandbox"
)

// A level is the least that a request needs.
type level int

const (
	anyone level = iota
	anyToken
	reader
	workspaceWriter
	fullAccess
	onlyOperator
)

var mcpHeader = []string{"Accept", "application/json, text/event-stream", "Content-Type", "application/json"}

func toolCall(call string) string {
	return `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":` + call + `}}`
}

func TestEveryRouteWithEveryKindOfToken(t *testing.T) {
	h := start(t, "", Options{})
	h.create("s")
	ofEarlier := h.mintToken("s", `{"mode":"danger-full-access"}`)
	h.ask(204, "DELETE /sessions/s", "")
	h.create("s", "other", "doomed")
	h.ask(204, "POST /sessions/s/changes", `{"changes":[{"op":"file","path":"w/f","data":"x"},{"op":"file","path":"out/f","data":"x"}]}`)
	h.ask(200, "POST /sessions/s/snapshots", `{"name":"first"}`)
	h.ask(200, "POST /sessions/s/snapshots", `{"name":"spare"}`)
	archive := h.ask(200, "GET /sessions/s/archive/w", "")

	full := caller{"s", "", live.Access{Mode: sandbox.FullAccess}, time.Now().Add(time.Hour)}
	foreign, err := tokens{operator + "2"}.mint(full)
	require.NoError(t, err)
	full.expires = time.Now().Add(-time.Second)
	expired, err := h.tokens.mint(full)
	require.NoError(t, err)
	kinds := []struct {
		name, token string
		level       level
	}{
		{"none", "", anyone}, {"wrong", operator + "x", anyone}, {"expired", expired, anyone}, {"another server's", foreign, anyone},
		{"another session's", h.mintToken("other", `{"mode":"danger-full-access"}`), anyToken},
		{"an earlier session's of this name", ofEarlier, anyToken},
		{"read-only", h.mintToken("s", `{"mode":"read-only"}`), reader},
		{"workspace", h.mintToken("s", `{"mode":"workspace-write","workspace":"/w"}`), workspaceWriter},
		{"full", h.mintToken("s", `{"mode":"danger-full-access"}`), fullAccess},
		{"operator", operator, onlyOperator},
	}

	const s = " /sessions/s"
	requests := []struct {
		line, body string
		needs      level
	}{
		{"GET /health", "", anyone}, {"GET /openapi.json", "", anyToken}, {"GET /metrics", "", onlyOperator},
		{"GET /sessions", "", onlyOperator}, {"POST /sessions", "", onlyOperator}, {"GET" + s, "", onlyOperator}, {"DELETE /sessions/doomed", "", onlyOperator},
		{"POST" + s + "/fork", "", onlyOperator}, {"POST" + s + "/tokens", `{"mode":"read-only"}`, onlyOperator},

		{"GET" + s + "/info", "", reader}, {"GET" + s + "/stat/out", "", reader}, {"GET" + s + "/list/", "", reader}, {"GET" + s + "/files/out/f", "", reader},
		{"GET" + s + "/archive/", "", reader}, {"GET" + s + "/events/?once", "", reader}, {"GET" + s + "/follow/out/f", "", reader},
		{"GET" + s + "/snapshots", "", reader}, {"GET" + s + "/diff?from=first", "", reader}, {"GET" + s + "/patch?from=first", "", reader},
		{"POST" + s + "/exec", `{"command":"ls"}`, reader}, {"POST" + s + "/run/shell", `{"args":["","/","true"]}`, reader},
		{"GET" + s + "/calls/x", "", reader}, {"POST" + s + "/calls/x", "", reader}, {"DELETE" + s + "/calls/x", "", reader},
		{"POST" + s + "/restore/first?dry_run", "", reader}, {"POST" + s + "/mcp", toolCall(`"read","arguments":{"path":"/"}`), reader},

		{"PUT" + s + "/files/w/f", "x", workspaceWriter}, {"PUT" + s + "/files/out/f", "x", fullAccess},
		{"POST" + s + "/files/w/f", "y", workspaceWriter}, {"POST" + s + "/files/out/f", "y", fullAccess},
		{"PATCH" + s + "/files/w/f", `{"old":"x","new":"x"}`, workspaceWriter}, {"PATCH" + s + "/files/out/f", `{"old":"x","new":"x"}`, fullAccess},
		{"DELETE" + s + "/files/w/f?recursive", "", workspaceWriter}, {"DELETE" + s + "/files/out/f?recursive", "", fullAccess},
		{"POST" + s + "/edits", `{"edits":[]}`, workspaceWriter}, {"POST" + s + "/flush", "", workspaceWriter},
		{"POST" + s + "/changes/w", `{"changes":[{"op":"file","path":"g"}]}`, workspaceWriter}, {"POST" + s + "/changes/out", `{"changes":[{"op":"file","path":"g"}]}`, fullAccess},
		{"PUT" + s + "/archive/w", archive, workspaceWriter}, {"PUT" + s + "/archive/out", archive, fullAccess}, {"PUT" + s + "/imported/w", "", fullAccess},
		{"POST" + s + "/snapshots", "", workspaceWriter}, {"DELETE" + s + "/snapshots/spare", "", fullAccess},
		{"POST" + s + "/restore/first", "", workspaceWriter}, {"POST" + s + "/restore/first?path=/out", "", fullAccess},
		{"POST" + s + "/verify", "", fullAccess}, {"POST" + s + "/compact", "", fullAccess},
	}
	// These are let through, and then fail for their own reasons.
	mayFail := func(line string) bool {
		return strings.Contains(line, "/calls/") || strings.Contains(line, "/imported/") || strings.HasSuffix(line, "/spare")
	}
	for _, r := range requests {
		for _, kind := range kinds {
			response := h.as(kind.token).send(r.line, r.body, mcpHeader...)
			response.Body.Close()
			status := response.StatusCode
			switch {
			case kind.level < r.needs && kind.level == anyone:
				assert.Equal(t, 401, status, "%s with %s", r.line, kind.name)
			case kind.level < r.needs:
				assert.Equal(t, 403, status, "%s with %s", r.line, kind.name)
			default:
				assert.True(t, status < 300 || mayFail(r.line) && status > 403, "%s with %s: %d", r.line, kind.name, status)
			}
		}
	}

	var doc struct{ Paths map[string]map[string]any }
	require.NoError(t, json.Unmarshal([]byte(h.ask(200, "GET /openapi.json", "")), &doc))
	require.Greater(t, len(doc.Paths), 20)
	for path, methods := range doc.Paths {
		prefix, _, _ := strings.Cut(strings.Replace(path, "{session}", "s", 1), "{")
		for method := range maps.Keys(methods) {
			tried := false
			for _, r := range requests {
				tried = tried || strings.HasPrefix(strings.Replace(r.line, "doomed", "s", 1), strings.ToUpper(method)+" "+prefix)
			}
			assert.True(t, tried, "the table lacks %s %s", method, path)
		}
	}

	// Commands and edits answer 200 and say inside what they were refused.
	for _, kind := range slices.Delete(kinds, 0, 6) {
		for dir, needs := range map[string]level{"/w": workspaceWriter, "/tmp": workspaceWriter, "/out": fullAccess} {
			answer := h.as(kind.token).ask(200, "POST"+s+"/exec", `{"command":"echo $A > `+dir+`/made && cat `+dir+`/made","env":{"A":"b"}}`)
			assert.Equal(t, kind.level >= needs, answer == `{"stdout":"b\n","status":0}`+"\n", "%s in %s: %s", kind.name, dir, answer)
			answer = h.as(kind.token).ask(200, "POST"+s+"/mcp", toolCall(`"bash","arguments":{"command":"touch `+dir+`/made"}`), mcpHeader...)
			assert.Equal(t, kind.level >= needs, strings.Contains(answer, "[exit status 0]"), "%s in %s: %s", kind.name, dir, answer)
			answer = h.as(kind.token).ask(200, "POST"+s+"/mcp", toolCall(`"write","arguments":{"content":"","path":"`+dir+`/`+kind.name+`/made"}`), mcpHeader...)
			assert.Equal(t, kind.level >= needs, strings.Contains(answer, "Wrote"), "%s in %s: %s", kind.name, dir, answer)
		}
		if kind.level > reader {
			answer := h.as(kind.token).ask(200, "POST"+s+"/edits", `{"edits":[{"op":"chmod","path":"/out","mode":"700"}]}`)
			assert.Equal(t, kind.level < fullAccess, strings.Contains(answer, "EACCES"), kind.name)
		}
	}
}

func TestTheOperatorsTokenIsMadeOnceAndKeptPrivate(t *testing.T) {
	path := filepath.Join(t.TempDir(), "dir", "token")
	made, err := LoadToken(path)
	require.NoError(t, err)
	require.GreaterOrEqual(t, len(made), minTokenLength)
	again, err := LoadToken(path)
	require.NoError(t, err)
	require.Equal(t, made, again)
	if runtime.GOOS != "windows" {
		require.NoError(t, os.Chmod(path, 0o640))
		_, err = LoadToken(path)
		require.ErrorContains(t, err, "0600")
	}
}

func TestAToolWritesTheFirstTemporaryFile(t *testing.T) {
	h := start(t, "", Options{})
	h.create("s")
	h.ask(200, "PUT /sessions/s/files/w/f?parents", "")
	h = h.as(h.mintToken("s", `{"mode":"workspace-write","workspace":"/w"}`))
	require.Contains(t, h.ask(200, "POST /sessions/s/mcp", toolCall(`"write","arguments":{"content":"x","path":"/tmp/f"}`), mcpHeader...), "Wrote")
	require.Contains(t, h.ask(200, "POST /sessions/s/exec", `{"command":"cat /tmp/f"}`), `"stdout":"x"`)
	h.ask(403, "DELETE /sessions/s/files/dsh/tmp?recursive", "")
}
