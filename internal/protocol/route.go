package protocol

// A Route is one thing that can be asked of a session, at /NAME or /NAME/OPERAND beneath its URL.
type Route struct {
	Method, Name string
	Operand      string // what the rest of the URL's path is, if anything
	Summary      string
	Writes       bool     // it is refused to a caller that may only read
	Params       []string // keys of [Params], besides [CommonParams]
	// Request and Result are each nil, a media type, or a value of the type of their JSON.
	Request, Result any
	// Stream is the type of each line, if the result can be had as [Lines].
	Stream any
}

// Routes are all that a session has.
var Routes = []Route{
	{Method: "GET", Name: "info", Summary: "Describe the session", Result: Info{}},
	{Method: "GET", Name: "stat", Operand: "path", Summary: "Describe an entry", Params: []string{"follow", "at"}, Result: Entry{}},
	{Method: "GET", Name: "list", Operand: "path", Summary: "List an entry and those beneath it", Params: []string{"depth", "follow", "at", "content"}, Result: Listing{}},
	{Method: "GET", Name: "files", Operand: "path", Summary: "Read a file, or a Range of it", Params: []string{"at"}, Result: Bytes},
	{Method: "PUT", Name: "files", Operand: "path", Summary: "Write a file, with If-Match or If-None-Match: * if need be", Writes: true, Params: []string{"mode", "parents"}, Request: Bytes, Result: Written{}},
	{Method: "POST", Name: "files", Operand: "path", Summary: "Append to a file, with If-Match if need be", Writes: true, Params: []string{"mode", "parents"}, Request: Bytes, Result: Written{}},
	{Method: "PATCH", Name: "files", Operand: "path", Summary: "Replace text in a file, with If-Match if need be", Writes: true, Request: Replacement{}, Result: Written{}},
	{Method: "DELETE", Name: "files", Operand: "path", Summary: "Remove an entry, with If-Match if need be", Writes: true, Params: []string{"recursive"}},
	{Method: "POST", Name: "edits", Summary: "Make directories, remove, rename, link, copy, truncate, and set modes and times", Writes: true, Request: Edits{}, Result: Edited{}},
	{Method: "POST", Name: "changes", Operand: "path", Summary: "Make many changes beneath a directory as one commit", Writes: true, Request: ChangeSet{}},
	{Method: "POST", Name: "flush", Summary: "Wait until all earlier changes are durable", Writes: true},
	{Method: "GET", Name: "archive", Operand: "path", Summary: "Export a tar archive", Params: []string{"at", "exact_modes", "gzip"}, Result: Bytes},
	{Method: "PUT", Name: "archive", Operand: "path", Summary: "Import a tar archive, plain or gzip, as one commit", Writes: true, Params: []string{"exclude"}, Request: Bytes},
	{Method: "PUT", Name: "imported", Operand: "path", Summary: "Keep the state of an imported directory, for mirrorctl sync", Writes: true, Request: Bytes},
	{Method: "GET", Name: "events", Operand: "path", Summary: "Stream changes", Params: []string{"after", "recursive", "wait", "existing", "exclude", "settle", "max_commits", "max_bytes", "once"}, Stream: Event{}},
	{Method: "GET", Name: "follow", Operand: "path", Summary: "Stream a file and what is added to it, as tail -F does", Params: []string{"offset", "inode"}, Result: Bytes},
	{Method: "POST", Name: "exec", Summary: "Run a command in the shell", Request: Exec{}, Result: Output{}, Stream: Output{}},
	{Method: "POST", Name: "run", Operand: "handler", Summary: "Call one of the owner's handlers", Request: Run{}, Result: Frames},
	{Method: "GET", Name: "calls", Operand: "call", Summary: "Read the content of a listing that is held", Params: []string{"block"}, Result: Frames},
	{Method: "POST", Name: "calls", Operand: "call", Summary: "Give a handler the input that it asked for", Params: []string{"end", "error"}, Request: Bytes},
	{Method: "DELETE", Name: "calls", Operand: "call", Summary: "Cancel a command, and let it finish its answer"},
	{Method: "GET", Name: "snapshots", Summary: "List the snapshots", Result: Snapshots{}},
	{Method: "POST", Name: "snapshots", Summary: "Take a snapshot", Writes: true, Request: SnapshotName{}, Result: Snapshot{}},
	{Method: "DELETE", Name: "snapshots", Operand: "snapshot", Summary: "Delete a snapshot", Writes: true},
	{Method: "POST", Name: "restore", Operand: "snapshot", Summary: "Make the session, or some paths, as in a snapshot", Writes: true, Params: []string{"path", "exclude", "dry_run"}, Result: Differences{}},
	{Method: "GET", Name: "diff", Summary: "Compare a snapshot with the session, or with another", Params: []string{"from", "to", "path", "exclude"}, Result: Differences{}},
	{Method: "GET", Name: "patch", Summary: "Get a diff as a patch that git apply accepts", Params: []string{"from", "to", "path", "exclude"}, Result: Bytes},
	{Method: "POST", Name: "verify", Summary: "Check every checksum and reference of the store", Writes: true, Result: Report{}},
	{Method: "POST", Name: "compact", Summary: "Shrink the store's file", Writes: true, Result: Compacted{}},
}

// A Param is a parameter in a URL's query.
type Param struct {
	Type     string // "string", "integer" or "boolean"
	Repeated bool
	Doc      string
}

// CommonParams are those that every route takes.
var CommonParams = []string{"durability", "workspace", "read_only"}

// Params are by name.
var Params = map[string]Param{
	"durability":  {"string", false, "Answer a change sooner: once it is in memory, or on the owner's device"},
	"workspace":   {"string", true, "Refuse changes outside this directory, whatever else the caller may do"},
	"read_only":   {"boolean", false, "Refuse every change, whatever else the caller may do"},
	"after":       {"string", false, "The cursor of the last event that was seen. The stream goes on with the options that it had"},
	"at":          {"string", false, "Read this snapshot"},
	"block":       {"integer", false, "The first block that is wanted"},
	"content":     {"boolean", false, "With frames, hold the content so that it can be read"},
	"depth":       {"integer", false, "How many levels to list: 1 by default, and -1 for all"},
	"dry_run":     {"boolean", false, "Only report what would change"},
	"end":         {"boolean", false, "The input ends after this"},
	"error":       {"string", false, "Reading the input failed, as this JSON of an error says"},
	"exact_modes": {"boolean", false, "Keep the session's modes, even where that lets other users write"},
	"exclude":     {"string", true, "Leave out what this pattern of .gitignore syntax matches"},
	"existing":    {"boolean", false, "Start with an event for each entry that exists"},
	"follow":      {"boolean", false, "Follow a symlink"},
	"from":        {"string", false, "The snapshot to compare"},
	"gzip":        {"boolean", false, "Compress the archive"},
	"inode":       {"integer", false, "Start again from 0 unless the file is this one"},
	"max_bytes":   {"integer", false, "How many bytes may wait for a slow reader before an overflow"},
	"max_commits": {"integer", false, "How many commits may wait for a slow reader before an overflow"},
	"mode":        {"string", false, "Of a new file, in octal; 0644 by default"},
	"offset":      {"integer", false, "Where to start"},
	"once":        {"boolean", false, "The stream will not be resumed"},
	"parents":     {"boolean", false, "Make missing directories"},
	"path":        {"string", true, "Take only this subtree"},
	"recursive":   {"boolean", false, "Include all that is beneath"},
	"settle":      {"string", false, "Hold back a file's events until it has not changed for this long, such as 50ms"},
	"to":          {"string", false, "The snapshot to compare with; by default, the session"},
	"wait":        {"boolean", false, "Accept a path that does not exist yet"},
}
