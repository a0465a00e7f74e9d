package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/stretchr/testify/require"
)

const httpCalls = 300

// A fileService reads, writes and edits files for a client in another process.
type fileService struct {
	read  func(name string) string
	write func(name, text string)
	edit  func(name, old, new string)
}

func init() {
	for _, work := range []string{"read", "write", "edit"} {
		sides := []Side{
			{Name: ours + ", in memory", Run: func(r *Round) { timeService(r, overHTTP(r, "?durability=memory"), work) }},
			{Name: "MCP filesystem, no fsync", Run: func(r *Round) { timeService(r, referenceService(r), work) }},
		}
		if work != "read" {
			sides = append(sides, Side{Name: ours + ", on the device", Aside: true, Run: func(r *Round) { timeService(r, overHTTP(r, ""), work) }})
		}
		register(Row{Name: "http/" + work, Ops: httpCalls, Target: Faster(2), Sides: sides})
	}
}

// timeService works on files of 4 KiB, one call at a time.
func timeService(r *Round, s fileService, work string) {
	name := func(i int) string { return fmt.Sprintf("f%d.ts", i) }
	text := func(i int, state string) string {
		return strings.Repeat(fmt.Sprintf("export const value%03d = compute();\n", i), 120) + state + "\n"
	}
	for i := range httpCalls {
		s.write(name(i), text(i, "before"))
	}
	want := "after"
	step := func(i int) { s.write(name(i), text(i, want)) }
	switch work {
	case "read":
		want = "before"
		step = func(i int) { require.True(r, s.read(name(i)) == text(i, want)) }
	case "edit":
		step = func(i int) { s.edit(name(i), "before", want) }
	}
	r.Time(func() {
		for i := range httpCalls {
			step(i)
		}
	})
	for i := range httpCalls {
		require.Equal(r, text(i, want), s.read(name(i)))
	}
}

// talkTo starts a program for the rest of the round.
func talkTo(r *Round, program string, args ...string) (*json.Encoder, *json.Decoder) {
	cmd := exec.Command(program, args...)
	in, err := cmd.StdinPipe()
	r.Check(err)
	out, err := cmd.StdoutPipe()
	r.Check(err)
	r.Check(cmd.Start())
	r.Cleanup(func() {
		_ = cmd.Process.Kill() // its data goes with the round
		_ = cmd.Wait()
	})
	return json.NewEncoder(in), json.NewDecoder(out)
}

func overHTTP(r *Round, query string) fileService {
	_, out := talkTo(r, r.Mirrorctl(), "serve", filepath.Join(r.DiskDir(), "repo"), "--listen", "127.0.0.1:0", "--json")
	var started struct {
		URL       string
		TokenFile string `json:"token_file"`
	}
	r.Check(out.Decode(&started))
	token, err := os.ReadFile(started.TokenFile)
	r.Check(err)
	call := func(method, path, body string) string {
		request, err := http.NewRequestWithContext(r.Context(), method, started.URL+path, strings.NewReader(body))
		r.Check(err)
		request.Header.Set("Authorization", "Bearer "+strings.TrimSpace(string(token)))
		response, err := http.DefaultClient.Do(request)
		r.Check(err)
		defer response.Body.Close()
		answer, err := io.ReadAll(response.Body)
		r.Check(err)
		require.True(r, response.StatusCode < http.StatusMultipleChoices, "%s", answer)
		return string(answer)
	}
	call(http.MethodPost, "/sessions", `{"name":"s"}`)
	const files = "/sessions/s/files/"
	return fileService{
		read:  func(name string) string { return call(http.MethodGet, files+name, "") },
		write: func(name, text string) { call(http.MethodPut, files+name+query, text) },
		edit: func(name, old, new string) {
			call(http.MethodPatch, files+name+query, fmt.Sprintf(`{"old":%q,"new":%q}`, old, new))
		},
	}
}

// referenceService is the reference MCP filesystem server, on stdio.
func referenceService(r *Round) fileService {
	const pkg = "@modelcontextprotocol/server-filesystem"
	installed := filepath.Join(scratch, "mcp-filesystem")
	program := filepath.Join(installed, "node_modules", pkg, "dist", "index.js")
	if _, err := os.Stat(program); err != nil {
		r.Command("", "npm", "install", "--ignore-scripts", "--prefix", installed, pkg+"@2026.8.31")
	}
	dir := r.DiskDir()
	call := mcpClient(r, "node", program, dir)
	tool := func(tool, name string, args object) string {
		args["path"] = filepath.Join(dir, name)
		return call(tool, args)
	}
	return fileService{
		read:  func(name string) string { return tool("read_text_file", name, object{}) },
		write: func(name, text string) { tool("write_file", name, object{"content": text}) },
		edit: func(name, old, new string) {
			tool("edit_file", name, object{"edits": []object{{"oldText": old, "newText": new}}})
		},
	}
}
