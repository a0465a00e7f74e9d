package memvfs

import (
	"context"
	"io/fs"
)

// A VfsMutationSink receives every commit and makes it durable.
type VfsMutationSink interface {
	// Record is called under the tree's lock, once per operation and in order. It must not wait
	// or call the tree. It may keep the commit but not change it.
	Record(Commit)
	// Flush returns nil once all that was recorded before the call is durable.
	Flush(context.Context) error
}

// A Throttle is a sink that can hold writers back.
type Throttle interface {
	// Admit is called outside the tree's lock before each change but a removal. It may wait.
	// Its error fails the change.
	Admit() error
}

// A Borrower is a sink that is done with a commit's Records slice when Record returns, though it
// may keep copies of the records. That spares most commits an allocation.
type Borrower interface {
	BorrowsRecords()
}

// A Commit is what one operation changed.
type Commit struct {
	Seq     uint64 // counts from 1 each time the tree is built
	Time    int64  // nanoseconds since 1970; later than any earlier commit's
	Origin  any    // see [FS.WithOrigin]
	Records []Record

	// Overflow, for subscribers only, marks a commit with no records that stands for all those
	// dropped because the subscriber fell behind.
	Overflow bool
}

// Kind says what a record did.
type Kind uint8

// The kinds of record.
const (
	KindWrite   Kind = iota + 1 // a file's content changed, or the file got this name
	KindMkdir                   // a directory got this name
	KindRemove                  // the name, with all beneath it, is gone
	KindChmod                   // the mode or the times changed
	KindSymlink                 // a symlink got this name
)

func (k Kind) String() string {
	return [...]string{"", "write", "mkdir", "remove", "chmod", "symlink"}[k]
}

// A Range is Len bytes at offset Off.
type Range struct{ Off, Len int64 }

// End is the offset just past the range.
func (r Range) End() int64 { return r.Off + r.Len }

// An Entry is an inode under one of its names.
type Entry struct {
	Path   string // clean and absolute, with symlinks resolved
	Parent uint64 // the inode number of the directory that holds the name; 0 for "/"
	Inode
}

// A Record is one change to one name. Its Inode is the state after the change, with the
// complete content.
//
// A call that fails or changes nothing has no records. The others have these:
//
//   - Creating a file, or a hard link: one KindWrite with EntryChanged.
//   - Writing or truncating: one KindWrite. Changed is the range, and a write at the end is Appended.
//   - Chmod and Chtimes: one KindChmod.
//   - Symlink: one KindSymlink.
//   - Mkdir and MkdirAll: one KindMkdir for each new level, from the top.
//   - Remove and RemoveAll: one KindRemove, whose Unlinked lists what was beneath.
//   - Rename: a KindRemove, and then a record with From for the new name. For a directory, one Carried
//     record follows for each entry beneath, parents first. A rename onto any name of the same file has none.
//
// A write or a chmod has a record for each name of its file, and so none once the last name is gone.
type Record struct {
	Entry
	Kind Kind

	// EntryChanged says that the name was added, replaced or removed.
	EntryChanged bool
	// Appended says that only a tail was added, at Changed.Off.
	Appended bool
	// Moved marks all records of a rename. Those at the destination have From.
	Moved bool
	// Carried marks an entry that moved only because a directory above it did.
	Carried bool
	// Volatile marks a path outside the tree's roots, which no store keeps.
	Volatile bool

	// ParentMode and ParentMtime are the parent's state after an entry changed. Unless the entry
	// was Carried, the parent's ctime is the commit's time.
	ParentMode  fs.FileMode
	ParentMtime int64

	// Changed covers the bytes that were written or cut off. It is empty for a move or a link.
	// What is left of a piece that the range cut into may have moved to a new block.
	Changed Range
	From    string

	// Unlinked lists the other names that went with this change: all those beneath a removed
	// directory, children first, or the one that a rename replaced.
	Unlinked []Entry
}

// AppendOffset returns the file's earlier size if only a tail was added.
func (r *Record) AppendOffset() (offset int64, ok bool) {
	if !r.Appended {
		return 0, false
	}
	return r.Changed.Off, true
}

// kindOf is the kind of record that gives an inode of this mode a name.
func kindOf(mode fs.FileMode) Kind {
	switch mode.Type() {
	case fs.ModeDir:
		return KindMkdir
	case fs.ModeSymlink:
		return KindSymlink
	default:
		return KindWrite
	}
}
