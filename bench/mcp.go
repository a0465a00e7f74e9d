package main

import (
	"path/filepath"
	"strings"

	"github.com/stretchr/testify/require"
)

type object = map[string]any

// Ours answers a change once it is on the device, and the reference server once it is in the page cache.
func init() {
	for _, work := range []string{"read", "write", "edit"} {
		register(Row{Name: "mcp/" + work, Ops: httpCalls, Target: Faster(2), Sides: []Side{
			{Name: ours + ", on the device", Run: func(r *Round) { timeService(r, overMCP(r), work) }},
			{Name: "MCP filesystem, no fsync", Run: func(r *Round) { timeService(r, referenceService(r), work) }},
		}})
	}
}

func overMCP(r *Round) fileService {
	call := mcpClient(r, r.Mirrorctl(), "mcp", filepath.Join(r.DiskDir(), "s.db"))
	return fileService{
		read:  func(name string) string { return withoutLineNumbers(call("read", object{"path": name})) },
		write: func(name, text string) { call("write", object{"path": name, "content": text}) },
		edit:  func(name, old, new string) { call("edit", object{"path": name, "old_text": old, "new_text": new}) },
	}
}

func withoutLineNumbers(answer string) string {
	var text strings.Builder
	for line := range strings.Lines(answer) {
		_, rest, _ := strings.Cut(line, "\t")
		text.WriteString(rest)
	}
	return text.String()
}

// mcpClient starts a server on stdio, and returns a function that calls its tools.
func mcpClient(r *Round, program string, args ...string) func(tool string, args object) string {
	in, out := talkTo(r, program, args...)
	id := 0
	ask := func(method string, params object) string {
		id++
		r.Check(in.Encode(object{"jsonrpc": "2.0", "id": id, "method": method, "params": params}))
		var answer struct {
			Error  any
			Result struct {
				IsError bool
				Content []struct{ Text string }
			}
		}
		r.Check(out.Decode(&answer))
		require.True(r, answer.Error == nil && !answer.Result.IsError, "%v", answer)
		if len(answer.Result.Content) == 0 {
			return ""
		}
		return answer.Result.Content[0].Text
	}
	ask("initialize", object{"protocolVersion": "2025-06-18", "capabilities": object{}, "clientInfo": object{"name": "bench", "version": "1"}})
	r.Check(in.Encode(object{"jsonrpc": "2.0", "method": "notifications/initialized"}))
	return func(tool string, args object) string {
		return ask("tools/call", object{"name": tool, "arguments": args})
	}
}
