package live

import (
	"encoding/json"
	"io/fs"
	"math"
	"slices"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/posix"
	"github.com/vfsmirror/vfsmirror/internal/protocol"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/mirror"
	"github.com/vfsmirror/vfsmirror/mirror/dirsync"
	"github.com/vfsmirror/vfsmirror/watch"
)

// MarshalJSON gives the event as the protocol does.
func (e Event) MarshalJSON() ([]byte, error) { return json.Marshal(encodeEvent(e)) }

// MarshalJSON gives the difference as the protocol does.
func (d Difference) MarshalJSON() ([]byte, error) { return json.Marshal(encodeDifference(d)) }

// Summary names what happened in the words of diff and sync: added, removed, changed, appended,
// moved or chmod. It may also be overflow or ready.
func (e Event) Summary() string {
	switch {
	case e.Type == watch.Overflow || e.Type == watch.Ready:
		return string(e.Type)
	case e.Kind == memvfs.KindRemove:
		return string(mirror.Removed)
	case e.Kind == memvfs.KindChmod:
		return string(dirsync.Chmod)
	case e.From != "":
		return string(mirror.Moved)
	case e.EntryChanged:
		return string(mirror.Added)
	case e.Appended:
		return "appended"
	}
	return string(mirror.Changed)
}

func encodeEvent(e Event) protocol.Event {
	if e.Type == watch.Overflow || e.Type == watch.Ready {
		return protocol.Event{Kind: e.Summary()}
	}
	w := protocol.Event{
		Kind: e.Summary(), Type: protocol.TypeName(e.Mode), Path: e.Path, From: e.From, Target: e.Target,
		PathBase64: protocol.Exact(e.Path), FromBase64: protocol.Exact(e.From), TargetBase64: protocol.Exact(e.Target),
		Inode: e.Version.Ino, Mode: posix.ModeOctal(e.Mode), Size: &e.Size, Mtime: protocol.Time(e.Mtime),
		Detail: &protocol.EventDetail{
			Event: string(e.Type), Name: e.Name, NameBase64: protocol.Exact(e.Name), Record: uint8(e.Kind), Version: protocol.Tag(e.Version),
			Existing: e.Existing, EntryChanged: e.EntryChanged, Moved: e.Moved, Carried: e.Carried, Offset: e.Changed.Off, Length: e.Changed.Len,
		},
	}
	if e.Appended {
		w.Offset = &e.Changed.Off
	}
	return w
}

func decodeEvent(w *protocol.Event) (Event, error) {
	d := w.Detail
	if d == nil || w.Size == nil {
		return Event{Type: watch.Type(w.Kind)}, nil
	}
	mode, err := protocol.ParseMode(w.Type, w.Mode, 0)
	if err != nil {
		return Event{}, err
	}
	version, err := protocol.ParseTag(d.Version)
	return Event{
		Type: watch.Type(d.Event), Kind: memvfs.Kind(d.Record), Name: protocol.Text(d.Name, d.NameBase64),
		Path: protocol.Text(w.Path, w.PathBase64), From: protocol.Text(w.From, w.FromBase64), Target: protocol.Text(w.Target, w.TargetBase64),
		Existing: d.Existing, EntryChanged: d.EntryChanged, Moved: d.Moved, Carried: d.Carried, Appended: w.Offset != nil,
		Changed: memvfs.Range{Off: d.Offset, Len: d.Length}, Version: version, Mode: mode, Size: *w.Size, Mtime: w.Mtime.UnixNano(),
	}, err
}

func encodeDifference(d Difference) protocol.Difference {
	w := protocol.Difference{
		Kind: string(d.Kind), Type: protocol.TypeName(d.Mode), Mode: posix.ModeOctal(d.Mode), ContentChanged: d.ContentChanged,
		Path: d.Path, PathBase64: protocol.Exact(d.Path), From: d.From, FromBase64: protocol.Exact(d.From),
	}
	if old := protocol.TypeName(d.OldMode); old != w.Type {
		w.OldType = old
	}
	if old := posix.ModeOctal(d.OldMode); old != w.Mode {
		w.OldMode = old
	}
	return w
}

func encodeDifferences(differences []Difference, backup string) protocol.Differences {
	w := protocol.Differences{Differences: make([]protocol.Difference, len(differences)), Backup: backup}
	for i, d := range differences {
		w.Differences[i] = encodeDifference(d)
	}
	return w
}

func decodeDifferences(list []protocol.Difference) ([]Difference, error) {
	differences := make([]Difference, len(list))
	for i, w := range list {
		mode, err := protocol.ParseMode(w.Type, w.Mode, 0)
		if err != nil {
			return nil, err
		}
		if w.OldType == "" {
			w.OldType = w.Type
		}
		old, err := protocol.ParseMode(w.OldType, w.OldMode, mode&^fs.ModeType)
		if err != nil {
			return nil, err
		}
		differences[i] = Difference{
			Kind: mirror.DiffKind(w.Kind), Path: protocol.Text(w.Path, w.PathBase64), From: protocol.Text(w.From, w.FromBase64),
			Mode: mode, OldMode: old, ContentChanged: w.ContentChanged,
		}
	}
	return differences, nil
}

func milliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }
func duration(ms float64) time.Duration    { return time.Duration(math.Round(ms*1000)) * time.Microsecond }

func encodeInfo(i Info) protocol.Info {
	return protocol.Info{
		ID: i.ID, Format: i.Format, Generation: i.Generation, Roots: i.Roots, RootsBase64: protocol.ExactAll(i.Roots),
		StoreBytes: i.StoreBytes, Recovery: i.Recovery,
		Entries: i.Usage.Entries, MaxEntries: i.Usage.MaxEntries, Bytes: i.Usage.Bytes, MaxBytes: i.Usage.MaxBytes,
		PID: i.PID, ReadOnly: i.ReadOnly, Workspace: i.Workspace, Handlers: append([]string{}, i.Handlers...),
		PendingBytes: i.PendingBytes, LagMs: milliseconds(i.Lag), LastError: i.LastError,
		Repo: i.Repo, Template: i.Template, TemplateVersion: i.TemplateVersion, Session: i.Session, Pushed: i.Pushed, Unpushed: i.Unpushed,
		PushLagMs: milliseconds(i.PushLag), PushError: i.PushError, SessionID: i.SessionID,
	}
}

func decodeInfo(w *protocol.Info) Info {
	return Info{
		Info: mirror.Info{
			ID: w.ID, Format: w.Format, Generation: w.Generation, Roots: protocol.TextAll(w.Roots, w.RootsBase64),
			StoreBytes: w.StoreBytes, Recovery: w.Recovery,
			Repo: w.Repo, Template: w.Template, TemplateVersion: w.TemplateVersion, Session: w.Session, Pushed: w.Pushed, Unpushed: w.Unpushed,
			SessionID: w.SessionID,
		},
		Usage: memvfs.Usage{Entries: w.Entries, MaxEntries: w.MaxEntries, Bytes: w.Bytes, MaxBytes: w.MaxBytes},
		PID:   w.PID, ReadOnly: w.ReadOnly, Workspace: w.Workspace, Handlers: w.Handlers,
		PendingBytes: w.PendingBytes, Lag: duration(w.LagMs), LastError: w.LastError, PushLag: duration(w.PushLagMs), PushError: w.PushError,
	}
}

// The names of the operations, by their values.
var (
	editOps = []string{
		Mkdir: "mkdir", MkdirAll: "mkdir-all", Remove: "remove", RemoveAll: "remove-all", Rename: "rename", Chmod: "chmod", Unlink: "unlink",
		Rmdir: "rmdir", Symlink: "symlink", Link: "link", Truncate: "truncate", Chtimes: "chtimes", Lchtimes: "lchtimes", Copy: "copy", CopyNew: "copy-new",
	}
	changeOps = []string{
		memvfs.PutFile: "file", memvfs.PutDir: "directory", memvfs.PutSymlink: "symlink", memvfs.PutLink: "link",
		memvfs.SetMeta: "meta", memvfs.Move: "move", memvfs.Delete: "delete",
	}
)

func encodeEdit(e Edit) protocol.Edit {
	w := protocol.Edit{Path: e.Path, PathBase64: protocol.Exact(e.Path), To: e.To, ToBase64: protocol.Exact(e.To), Mode: posix.ModeOctal(e.Mode)}
	w.Size, w.Mtime = &e.Size, e.Mtime
	if int(e.Op) < len(editOps) {
		w.Op = editOps[e.Op]
	}
	return w
}

func decodeEdit(w protocol.Edit) (Edit, error) {
	op := slices.Index(editOps, w.Op)
	switch {
	case op < 0:
		return Edit{}, protocol.Invalid("there is no edit %q; there are %q", w.Op, editOps[1:])
	case EditOp(op) == Chmod && w.Mode == "":
		return Edit{}, protocol.Invalid("chmod needs a mode")
	case EditOp(op) == Truncate && w.Size == nil:
		return Edit{}, protocol.Invalid("truncate needs a size")
	}
	mode, err := protocol.ParseMode("", w.Mode, 0o755)
	e := Edit{Op: EditOp(op), Path: protocol.Text(w.Path, w.PathBase64), To: protocol.Text(w.To, w.ToBase64), Mode: mode, Mtime: w.Mtime}
	if w.Size != nil {
		e.Size = *w.Size
	}
	return e, err
}

// decodeChange takes what w leaves out from the entry that is there, which may be nil.
func decodeChange(w *protocol.Change, old fs.FileInfo) (memvfs.Change, error) {
	op := slices.Index(changeOps, w.Op)
	if op <= 0 {
		return memvfs.Change{}, protocol.Invalid("there is no change %q; there are %q", w.Op, changeOps[1:])
	}
	c := memvfs.Change{
		Op: memvfs.Op(op), Path: protocol.Text(w.Path, w.PathBase64), Target: protocol.Text(w.Target, w.TargetBase64),
		Content: memvfs.NewContent([]byte(protocol.Text(w.Data, w.DataBase64))),
	}
	mode, mtime := fs.FileMode(0o644), time.Now()
	switch {
	case old != nil && c.Op == memvfs.SetMeta:
		mode, mtime = old.Mode(), old.ModTime()
	case old != nil && protocol.TypeName(old.Mode()) == w.Op:
		mode = old.Mode()
	case c.Op == memvfs.PutDir:
		mode = 0o755
	}
	if !w.Mtime.IsZero() {
		mtime = w.Mtime
	}
	mode, err := protocol.ParseMode("", w.Mode, mode&^fs.ModeType)
	c.Meta = memvfs.NewMeta(mode, mtime)
	return c, err
}
