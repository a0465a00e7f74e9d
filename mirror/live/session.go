// Package live lets other processes, such as mirrorctl, work on a session while its owner runs.
//
// The owner calls [Serve]. A client calls [Dial] and gets a [Session]; [Local] gives the same
// interface on a mirror of one's own, so a tool is written once for both.
//
// The protocol is HTTP, which a [Service] answers. Serve puts one on a Unix socket beside the store that
// only the store's owner can use, and package server puts many on TCP, for [DialURL]. The owner
// opens no host path on a client's behalf, but in handlers that call [Call.CheckHostAccess] first.
package live

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"maps"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/heldcall"
	"github.com/vfsmirror/vfsmirror/internal/protocol"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/mirror"
	"github.com/vfsmirror/vfsmirror/watch"
)

// Errors that match with [errors.Is]. So do a [syscall.Errno] and the errors of packages mirror
// and memvfs, wherever the session is.
var (
	ErrNotServing   = protocol.ErrNotServing
	ErrNoAnswer     = fmt.Errorf("%w: its owner does not answer", ErrNotServing)
	ErrDisconnected = heldcall.ErrEnded
	ErrVersion      = protocol.ErrVersion
	ErrNoHandler    = protocol.ErrNoHandler
	ErrNotDurable   = protocol.ErrNotDurable
)

// A Session is an open mirror, in this process or another. It is safe for concurrent use, and nil
// options are the defaults. Only this package implements it, so it may gain methods.
//
// Edit, Put, Replace, Apply and ImportDir return nil only once their change is durable, so they refuse a path
// outside the durable roots with [ErrNotDurable]. On a read-only session they fail with EROFS.
type Session interface {
	// Info describes the session.
	Info(ctx context.Context) (Info, error)
	// List returns entries as they are at one moment. The caller must close the listing.
	List(ctx context.Context, name string, q Query) (*Listing, error)
	// Edit makes each edit as a commit of its own. One that fails is in refused and does not stop
	// the rest; err says that none can be relied on.
	Edit(ctx context.Context, edits ...Edit) (refused []error, err error)
	// Put writes all of r to a file as one commit, or nothing. r may be larger than memory. perm
	// is the mode of a new file.
	Put(ctx context.Context, name string, r io.Reader, perm fs.FileMode, opts *PutOptions) error
	// Replace changes some text in a file of up to 16 MiB, and returns the file's new version. Text
	// that is missing or ambiguous is EINVAL.
	Replace(ctx context.Context, name string, r Replacement) (memvfs.Version, error)
	// Apply makes the changes that read yields, beneath root, as one commit, or none of them.
	Apply(ctx context.Context, root string, read ChangeReader) error
	// ImportDir is [mirror.Mirror.ImportDir]. The calling process reads the directory.
	ImportDir(ctx context.Context, dir, path string, opts *mirror.ImportOptions) error
	// Watch is [watch.Events]. It also ends with [ErrDisconnected].
	Watch(ctx context.Context, name string, opts *watch.Options) iter.Seq2[Event, error]
	// Follow is [watch.Follow]. It also ends with [ErrDisconnected].
	Follow(ctx context.Context, name string, from watch.Position) iter.Seq2[Chunk, error]
	// Run calls one of the owner's [Options.Handlers] and returns its exit status, once what it
	// changed is durable. The end of ctx cancels the handler.
	Run(ctx context.Context, name string, args []string, stdio Stdio) (status int, err error)
	// Confine returns the session for a caller that may do no more than access allows, nor than this one may.
	Confine(access Access) (Session, error)

	// These are the methods of [mirror.Mirror]. To read a snapshot, see [Query].

	CreateSnapshot(ctx context.Context, name string) (mirror.Snapshot, error)
	DeleteSnapshot(ctx context.Context, name string) error
	Snapshots(ctx context.Context) ([]mirror.Snapshot, error)
	Diff(ctx context.Context, from, to string, selection *mirror.Selection) ([]Difference, error)
	// WritePatch is [mirror.WritePatch] of what Diff finds.
	WritePatch(ctx context.Context, w io.Writer, from, to string, selection *mirror.Selection) error
	// Restore gives no result with an error. If only its last flush failed, the error names the backup.
	Restore(ctx context.Context, name string, opts *mirror.RestoreOptions) (*Restored, error)
	Verify(ctx context.Context) (*mirror.Report, error)
	Compact(ctx context.Context) (before, after int64, err error)
	// Fork writes the new store in the calling process. A shared one is written by the owner, for a
	// client that passes [Call.CheckHostAccess].
	Fork(ctx context.Context, newPath string, opts *mirror.ForkOptions) error
}

// Info describes a session at one moment.
type Info struct {
	mirror.Info
	Usage        memvfs.Usage
	PendingBytes int64
	Lag          time.Duration
	LastError    string // of the store; empty if there is none
	PushLag      time.Duration
	PushError    string // likewise, of the repository
	PID          int    // of the owner
	ReadOnly     bool
	Workspace    string // the only directory that the caller may change; empty if there is no such limit
	Handlers     []string
}

// A Query says how much to list.
type Query struct {
	Depth  int    // as for [memvfs.FS.List]
	Follow bool   // if the name is a symlink, list what it leads to
	At     string // list this snapshot, not the tree
	// NoContent saves work for a caller that reads no content. Only its Size and Allocated are then of use.
	NoContent bool
}

// A Listing is entries, sorted and parents first, whose content can be read until Close.
type Listing struct {
	Entries []memvfs.Entry
	close   func()
}

// Close lets go of the content. Closing twice is fine.
func (l *Listing) Close() {
	if l.close != nil {
		l.close()
	}
}

// EditOp names the method of [memvfs.FS] that an [Edit] calls.
type EditOp uint8

// The edits.
const (
	Mkdir EditOp = iota + 1
	MkdirAll
	Remove
	RemoveAll
	Rename
	Chmod
	Unlink
	Rmdir
	Symlink // at Path, which leads to To
	Link    // makes To another name of Path
	Truncate
	Chtimes
	Lchtimes
	Copy    // gives To the content and mode of the file at Path
	CopyNew // likewise, but fails with EEXIST if To exists
)

// An Edit is one small change.
type Edit struct {
	Op    EditOp
	Path  string
	To    string      // for Rename, the links and the copies
	Mode  fs.FileMode // for Mkdir, MkdirAll and Chmod
	Size  int64       // for Truncate
	Mtime time.Time   // for Chtimes and Lchtimes
}

// PutOptions configure [Session.Put].
type PutOptions struct {
	Append  bool // add to the end of the file
	Parents bool // make missing directories, with mode 0755
	// If fails the write with memvfs.ErrChanged unless the file has this version, which is its entry's
	// Ino and Ctime. The zero version is that of a missing file.
	If *memvfs.Version
	// Written, if not nil, is set to the version that the write made.
	Written *memvfs.Version
}

// A Replacement is the argument of [Session.Replace]. Unless Old has a CR or the file a NUL, an LF
// also stands for a CRLF, and the file keeps its line endings.
type Replacement struct {
	Old, New string
	All      bool            // Old may occur more than once
	If       *memvfs.Version // as in [PutOptions]
}

// Stage hands content to the session ahead of the change that uses it, and returns what to put
// in that change instead. The result can be placed whole, as by Splice, but not read or cut.
type Stage = func(memvfs.Content) (memvfs.Content, error)

// A ChangeReader yields changes; an error ends them. What it stages need not fit in memory.
type ChangeReader = func(stage Stage) iter.Seq2[memvfs.Change, error]

// An Event is a [watch.Event] without the content.
type Event struct {
	Type                                             watch.Type
	Kind                                             memvfs.Kind
	Name, Path, From, Target                         string
	Existing, EntryChanged, Moved, Carried, Appended bool
	Changed                                          memvfs.Range
	Version                                          memvfs.Version
	Mode                                             fs.FileMode
	Size, Mtime                                      int64
}

func newEvent(e watch.Event) Event {
	return Event{
		Type: e.Type, Kind: e.Kind, Name: e.Name, Path: e.Path, From: e.From, Target: e.Target,
		Existing: e.Existing, EntryChanged: e.EntryChanged, Moved: e.Moved, Carried: e.Carried, Appended: e.Appended,
		Changed: e.Changed, Version: memvfs.Version{Ino: e.Ino, Ctime: e.Ctime}, Mode: e.Mode, Size: e.Size(), Mtime: e.Mtime,
	}
}

// A Chunk is a [watch.Chunk] of bounded size. Data is valid until the loop goes on.
type Chunk struct {
	Data      []byte
	Restarted bool
	End       watch.Position
}

// Stdio connects a handler to its caller. A nil reader is empty, and a nil writer discards.
type Stdio struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// A Handler is a command that the owner offers. It runs in the owner's process, beside other
// calls, and must return soon after ctx ends. An error or a panic fails the call.
type Handler func(ctx context.Context, call *Call) (status int, err error)

// A Call is one run of a [Handler]. None of its streams is nil.
type Call struct {
	Stdio
	Args []string
	// FS is the session's tree. With ReadOnly, changing it fails with EROFS, and outside the caller's
	// workspace with EACCES.
	FS *memvfs.FS
	// Mirror has no such guard: a handler that changes anything through it must check ReadOnly
	// and Workspace.
	Mirror    *mirror.Mirror
	ReadOnly  bool
	Workspace string // as in [Info]
	// Go runs work that outlasts the call. Closing the server ends its context, and waits for it. Go is
	// nil in a [Local] session, which has no such end.
	Go func(work func(context.Context))

	limits    []Access
	checkPeer func() error // nil if the caller is this process
}

// CheckHostAccess returns nil if the client could itself open whatever path of the host the owner
// can: it runs as the same user, sees the same files and is no more confined. A handler must ask
// before it opens a path that the client names. The error matches fs.ErrPermission. Only Linux and
// macOS can tell; elsewhere every other process is refused.
func (c *Call) CheckHostAccess() error {
	var err error
	if c.Workspace != "" {
		err = errors.New("the client is confined to a workspace")
	} else if c.checkPeer != nil {
		err = c.checkPeer()
	}
	if err != nil {
		return fmt.Errorf("the store's owner opens no path of the host for this client, as %w: %w", err, fs.ErrPermission)
	}
	return nil
}

// Options configure a session. The zero value allows every edit and offers no handler.
type Options struct {
	// ReadOnly refuses every change.
	ReadOnly bool
	// Handlers are offered by name through [Session.Run].
	Handlers map[string]Handler
	// StallLimit is how long a silent client can keep the store from reusing space. After that its
	// upload fails, and so does its reading of content that has left the tree. Default 5 minutes.
	// [Local] has no limit.
	StallLimit time.Duration
	// Refresh is called after a client's change, before the client is answered, to bring the owner's
	// mounts up to date. Its context ends after a second, and its error is ignored.
	Refresh func(context.Context) error
	// Barrier is called once a client's change is on the device, to take it further before the client is
	// answered, as [mirror.Mirror.Push] does. Its error is the call's.
	Barrier func(context.Context) error

	// These two are for an owner whose clients are strangers.

	// Charge counts the memory that a large call is about to hold, and with a negative number takes it off
	// again. Its error refuses the call, which is then taken off too.
	Charge func(bytes int64) error
	// Conceal rewrites each error that is sent to a client. With it, [Info] names neither the repository nor
	// the details of a failure.
	Conceal func(error) error
}

// WithHandler returns a copy of o, which may be nil, that also offers handler. If o has a handler
// of that name, that one stays.
func (o *Options) WithHandler(name string, handler Handler) *Options {
	var offered Options
	if o != nil {
		offered = *o
	}
	handlers := map[string]Handler{name: handler}
	maps.Copy(handlers, offered.Handlers)
	offered.Handlers = handlers
	return &offered
}
