package protocol

import (
	"path"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/posix"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/mirror"
)

// An Entry is a file, directory or symlink.
type Entry struct {
	Allocated    int64     `json:"allocated" doc:"Bytes that are not in holes"`
	Ctime        time.Time `json:"ctime"`
	Inode        uint64    `json:"inode"`
	Links        uint32    `json:"links"`
	Mode         string    `json:"mode" example:"0644"`
	Mtime        time.Time `json:"mtime"`
	Name         string    `json:"name"`
	NameBase64   []byte    `json:"name_base64,omitempty"`
	Path         string    `json:"path" doc:"Absolute, with symlinks resolved"`
	PathBase64   []byte    `json:"path_base64,omitempty"`
	Size         int64     `json:"size"`
	Target       string    `json:"target,omitempty"`
	TargetBase64 []byte    `json:"target_base64,omitempty"`
	Type         string    `json:"type" enum:"file,directory,symlink"`
	Version      string    `json:"version" doc:"Changes whenever the entry does; for If-Match"`
}

// NewEntry describes e.
func NewEntry(e *memvfs.Entry) Entry {
	name := path.Base(e.Path)
	return Entry{
		Path: e.Path, PathBase64: Exact(e.Path), Name: name, NameBase64: Exact(name), Target: e.Target, TargetBase64: Exact(e.Target),
		Type: TypeName(e.Mode), Mode: posix.ModeOctal(e.Mode), Size: e.Size(), Allocated: e.Content.Allocated(),
		Inode: e.Ino, Links: e.Links, Mtime: Time(e.Mtime), Ctime: Time(e.Ctime), Version: Tag(memvfs.Version{Ino: e.Ino, Ctime: e.Ctime}),
	}
}

// A Listing is an entry and those beneath it, sorted and parents first.
type Listing struct {
	Entries []Entry `json:"entries"`
}

// Written is the result of a write to one file.
type Written struct {
	Version string `json:"version"`
}

// Edited is the result of [Edits].
type Edited struct {
	Refused []*Error `json:"refused" doc:"One for each edit that failed"`
}

// An Event is one change to one name.
type Event struct {
	Cursor       string       `json:"cursor,omitempty" doc:"Pass it as after to get the events that follow this one"`
	Kind         string       `json:"kind" enum:"added,removed,changed,appended,moved,chmod,overflow,ready,alive" doc:"After overflow, events were dropped. ready ends the listing that existing asks for. alive comes first, and whenever nothing has happened for a while"`
	Path         string       `json:"path,omitempty"`
	PathBase64   []byte       `json:"path_base64,omitempty"`
	From         string       `json:"from,omitempty"`
	FromBase64   []byte       `json:"from_base64,omitempty"`
	Target       string       `json:"target,omitempty"`
	TargetBase64 []byte       `json:"target_base64,omitempty"`
	Type         string       `json:"type,omitempty" enum:"file,directory,symlink"`
	Inode        uint64       `json:"inode,omitempty"`
	Mode         string       `json:"mode,omitempty"`
	Size         *int64       `json:"size,omitempty"`
	Mtime        time.Time    `json:"mtime,omitzero"`
	Offset       *int64       `json:"offset,omitempty" doc:"Where what was appended starts"`
	Detail       *EventDetail `json:"detail,omitempty"`
	Error        *Error       `json:"error,omitempty" doc:"Stands alone on the last line of a stream that failed"`
}

// KindAlive is the kind of an [Event] that only carries a cursor.
const KindAlive = "alive"

// EventDetail is the rest of a live.Event.
type EventDetail struct {
	Event        string `json:"event" doc:"rename or change, as in Node's fs.watch"`
	Name         string `json:"name" doc:"Relative to the watched directory"`
	NameBase64   []byte `json:"name_base64,omitempty"`
	Record       uint8  `json:"record" doc:"The memvfs.Kind"`
	Version      string `json:"version"`
	Existing     bool   `json:"existing,omitempty"`
	EntryChanged bool   `json:"entry_changed,omitempty"`
	Moved        bool   `json:"moved,omitempty"`
	Carried      bool   `json:"carried,omitempty"`
	Offset       int64  `json:"offset,omitempty" doc:"Of the bytes that changed"`
	Length       int64  `json:"length,omitempty"`
}

// A Difference is an entry that is not the same on both sides.
type Difference struct {
	ContentChanged bool   `json:"content_changed"`
	From           string `json:"from,omitempty"`
	FromBase64     []byte `json:"from_base64,omitempty"`
	Kind           string `json:"kind" enum:"added,removed,changed,moved"`
	Mode           string `json:"mode"`
	OldMode        string `json:"old_mode,omitempty"`
	OldType        string `json:"old_type,omitempty"`
	Path           string `json:"path"`
	PathBase64     []byte `json:"path_base64,omitempty"`
	Type           string `json:"type" enum:"file,directory,symlink"`
}

// Differences is the result of a diff or a restore.
type Differences struct {
	Differences []Difference `json:"differences"`
	Backup      string       `json:"backup,omitempty" doc:"The snapshot that keeps what a restore replaced"`
}

// A Snapshot is a mirror.Snapshot.
type Snapshot struct {
	Bytes      int64     `json:"bytes"`
	Entries    int64     `json:"entries"`
	Name       string    `json:"name"`
	NameBase64 []byte    `json:"name_base64,omitempty"`
	OwnBytes   int64     `json:"own_bytes" doc:"What deleting it would free"`
	Time       time.Time `json:"time"`
}

// NewSnapshot describes s.
func NewSnapshot(s mirror.Snapshot) Snapshot {
	return Snapshot{Name: s.Name, NameBase64: Exact(s.Name), Time: s.Time.UTC(), Entries: s.Entries, Bytes: s.Bytes, OwnBytes: s.OwnBytes}
}

// Decode is the inverse of [NewSnapshot].
func (s Snapshot) Decode() mirror.Snapshot {
	return mirror.Snapshot{Name: Text(s.Name, s.NameBase64), Time: s.Time.Local(), Entries: s.Entries, Bytes: s.Bytes, OwnBytes: s.OwnBytes}
}

// Snapshots are oldest first.
type Snapshots struct {
	Snapshots []Snapshot `json:"snapshots"`
}

// Info is a live.Info.
type Info struct {
	ID           string   `json:"id"`
	Format       int      `json:"format"`
	Generation   uint64   `json:"generation"`
	Roots        []string `json:"roots"`
	RootsBase64  [][]byte `json:"roots_base64,omitempty"`
	Entries      int64    `json:"entries"`
	MaxEntries   int64    `json:"max_entries"`
	Bytes        int64    `json:"bytes"`
	MaxBytes     int64    `json:"max_bytes"`
	StoreBytes   int64    `json:"store_bytes"`
	Recovery     string   `json:"recovery"`
	PID          int      `json:"pid"`
	ReadOnly     bool     `json:"read_only"`
	Workspace    string   `json:"workspace,omitempty" doc:"The only directory that the caller may change"`
	Handlers     []string `json:"handlers"`
	PendingBytes int64    `json:"pending_bytes"`
	LagMs        float64  `json:"lag_ms"`
	LastError    string   `json:"last_error"`

	Repo            string    `json:"repo,omitempty"`
	Template        string    `json:"template,omitempty"`
	TemplateVersion uint64    `json:"template_version,omitempty"`
	Session         string    `json:"session,omitempty"`
	SessionID       string    `json:"session_id,omitempty"`
	Pushed          time.Time `json:"pushed,omitzero"`
	Unpushed        bool      `json:"unpushed,omitempty"`
	PushLagMs       float64   `json:"push_lag_ms,omitempty"`
	PushError       string    `json:"push_error,omitempty"`
}

// Output is the result of a command. In a stream, each line has one stream's next part, and the last
// has the status or an error.
type Output struct {
	Stdout       string `json:"stdout,omitempty"`
	StdoutBase64 []byte `json:"stdout_base64,omitempty"`
	Stderr       string `json:"stderr,omitempty"`
	StderrBase64 []byte `json:"stderr_base64,omitempty"`
	Truncated    bool   `json:"truncated,omitempty" doc:"There was more than 4 MiB; ask for a stream to get it all"`
	Status       *int   `json:"status,omitempty"`
	Error        *Error `json:"error,omitempty"`
}

// A Report is a mirror.Report.
type Report struct {
	Entries  int64    `json:"entries"`
	Bytes    int64    `json:"bytes"`
	Recovery string   `json:"recovery"`
	Damage   []Damage `json:"damage"`
	Error    *Error   `json:"error,omitempty" doc:"Set if there is damage"`
}

// Damage is one fault of a [Report].
type Damage struct {
	Path       string `json:"path"`
	PathBase64 []byte `json:"path_base64,omitempty"`
	Problem    string `json:"problem"`
	Snapshot   string `json:"snapshot"`
}

// Compacted has the sizes of a store's file.
type Compacted struct {
	OldStoreBytes int64 `json:"old_store_bytes"`
	StoreBytes    int64 `json:"store_bytes"`
}
