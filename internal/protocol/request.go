package protocol

import "time"

// A Replacement changes some text in a file.
type Replacement struct {
	Old       string `json:"old" doc:"Must occur exactly once, unless all is set"`
	OldBase64 []byte `json:"old_base64,omitempty"`
	New       string `json:"new"`
	NewBase64 []byte `json:"new_base64,omitempty"`
	All       bool   `json:"all,omitempty"`
}

// Edits are made in order, each as a commit of its own. One that fails does not stop the rest.
type Edits struct {
	Edits []Edit `json:"edits"`
}

// An Edit is a live.Edit.
type Edit struct {
	Op         string    `json:"op" enum:"mkdir,mkdir-all,remove,remove-all,rename,chmod,unlink,rmdir,symlink,link,truncate,chtimes,lchtimes,copy,copy-new"`
	Path       string    `json:"path"`
	PathBase64 []byte    `json:"path_base64,omitempty"`
	To         string    `json:"to,omitempty" doc:"The new name for rename, link and the copies, or where a symlink leads"`
	ToBase64   []byte    `json:"to_base64,omitempty"`
	Mode       string    `json:"mode,omitempty" doc:"In octal. The default for a directory is 0755"`
	Size       *int64    `json:"size,omitempty" doc:"For truncate"`
	Mtime      time.Time `json:"mtime,omitzero" doc:"For chtimes and lchtimes"`
}

// A ChangeSet is one commit: all of it is made, or none.
type ChangeSet struct {
	Changes []Change          `json:"changes"`
	Expect  map[string]string `json:"expect,omitempty" doc:"The version that each of these paths must have; empty for one that must not exist"`
}

// A Change is a memvfs.Change. What it puts replaces what is in the way, and makes missing parents.
type Change struct {
	Op           string    `json:"op" enum:"file,directory,symlink,link,meta,move,delete"`
	Path         string    `json:"path" doc:"Relative to the root of the set"`
	PathBase64   []byte    `json:"path_base64,omitempty"`
	Data         string    `json:"data,omitempty" doc:"A file's content"`
	DataBase64   []byte    `json:"data_base64,omitempty"`
	Target       string    `json:"target,omitempty" doc:"Of a symlink or hard link, or where a move comes from"`
	TargetBase64 []byte    `json:"target_base64,omitempty"`
	Mode         string    `json:"mode,omitempty" doc:"In octal. The default is that of the entry that is there, or else 0644 or 0755"`
	Mtime        time.Time `json:"mtime,omitzero" doc:"The default is now, and for meta that of the entry"`
}

// An Exec is a command for the shell.
type Exec struct {
	Command     string            `json:"command,omitempty" doc:"A script for bash"`
	Argv        []string          `json:"argv,omitempty" doc:"A command and its arguments, in place of a script"`
	Dir         string            `json:"dir,omitempty" doc:"The default is the workspace"`
	Env         map[string]string `json:"env,omitempty"`
	Stdin       string            `json:"stdin,omitempty"`
	StdinBase64 []byte            `json:"stdin_base64,omitempty"`
	TimeoutMs   int64             `json:"timeout_ms,omitempty" doc:"After this, the command is killed and its status is 124"`
}

// A Run calls a handler.
type Run struct {
	Args       []string `json:"args,omitempty"`
	ArgsBase64 [][]byte `json:"args_base64,omitempty"`
	Device     bool     `json:"device,omitempty" doc:"The input is a terminal or nothing, so rg does not search it unasked"`
}

// A SnapshotName names the snapshot to take.
type SnapshotName struct {
	Name       string `json:"name,omitempty" doc:"The default is the time in UTC"`
	NameBase64 []byte `json:"name_base64,omitempty"`
}
