// Package fstesting drives trees with random operations and compares what comes of them.
//
//	runner := fstesting.NewRunner(fsys)
//	defer runner.Close()
//	for _, op := range fstesting.Generate(seed, 500, nil) {
//		runner.Do(op) // at most one commit; many fail on purpose
//	}
//	tree, err := fstesting.Dump(fsys)
package fstesting

import (
	"fmt"
	"io/fs"
	"time"

	"github.com/vfsmirror/vfsmirror/memvfs"
)

// Kind names the call that an Op makes.
type Kind string

// Calls on a path.
const (
	Open       Kind = "Open"
	WriteFile  Kind = "WriteFile"
	AppendFile Kind = "AppendFile"
	ReadFile   Kind = "ReadFile"
	Truncate   Kind = "Truncate"
	Mkdir      Kind = "Mkdir"
	MkdirAll   Kind = "MkdirAll"
	ReadDir    Kind = "ReadDir"
	Stat       Kind = "Stat"
	Lstat      Kind = "Lstat"
	Rename     Kind = "Rename"
	Remove     Kind = "Remove"
	RemoveAll  Kind = "RemoveAll"
	Link       Kind = "Link"
	Symlink    Kind = "Symlink"
	Readlink   Kind = "Readlink"
	Chmod      Kind = "Chmod"
	Chtimes    Kind = "Chtimes"
	Apply      Kind = "Apply"
)

// Calls on a handle.
const (
	Close     Kind = "Close"
	Read      Kind = "Read"
	ReadAt    Kind = "ReadAt"
	Write     Kind = "Write"
	WriteAt   Kind = "WriteAt"
	Seek      Kind = "Seek"
	Ftruncate Kind = "Ftruncate"
	Fstat     Kind = "Fstat"
	Fchmod    Kind = "Fchmod"
)

// slots is the number of handles that a Runner keeps.
const slots = 6

// An Op is one call with its arguments.
type Op struct {
	Kind   Kind
	Path   string
	Source string // the old name of Rename and Link; the target of Symlink
	Slot   int    // of the handle that is opened or used
	At     bool   // relative paths start at the directory in Slot
	Flag   int    // of Open; the whence of Seek
	Mode   fs.FileMode
	Mtime  time.Time
	Off    int64  // an offset, or the size to truncate to
	Data   []byte // to write; of a read, only its length counts

	// Set is for Apply. A PutFile with a Target takes its content from the file at that path.
	Set memvfs.ChangeSet
}

func (op Op) String() string {
	s := fmt.Sprintf("%s path=%.300q source=%.300q slot=%d at=%t flag=%#x mode=%v off=%d len=%d",
		op.Kind, op.Path, op.Source, op.Slot, op.At, op.Flag, op.Mode, op.Off, len(op.Data))
	for _, c := range op.Set.Changes {
		s += fmt.Sprintf("\n\tin %q: op %d path=%.300q target=%.300q size=%d", op.Set.Root, c.Op, c.Path, c.Target, c.Content.Size())
	}
	return s
}
