// Package filecopy holds what reading and writing tar archives and host directories have in common.
//
// A reader yields [memvfs.Change] values with paths relative to its top, which is ".". A writer
// takes the result of [memvfs.FS.List]. Neither needs the tree itself, so both work on a session
// in another process.
package filecopy

import (
	"errors"
	"io/fs"
	"iter"
	"path"
	"strings"

	"github.com/vfsmirror/vfsmirror/internal/host/gitguard"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// Changes is what a reader yields. An error ends it.
type Changes = iter.Seq2[memvfs.Change, error]

// A Stage may replace content that was just read by the same bytes kept elsewhere.
type Stage = func(memvfs.Content) (memvfs.Content, error)

// Options configure a reader or a writer. No two of the callbacks run at once.
type Options struct {
	// Exclude has patterns in the syntax of .gitignore. Readers leave out what they match.
	Exclude []string
	// StoreFiles are host paths that a reader skips and a writer refuses to replace.
	StoreFiles []string
	// Force lets a writer use a destination that is not empty.
	Force bool
	// IncludeGit has a writer hold back nothing that git would run.
	IncludeGit bool
	// ExactModes has a writer ignore the umask, and the modes that the host has.
	ExactModes bool
	// Gzip compresses an archive that is written.
	Gzip bool

	// Skipped is told of each entry that is not carried, and what it is.
	Skipped func(path, what string)
	// Progress is told the totals so far, after each entry and each chunk of a large file.
	Progress func(entries, bytes int64)
	// Stage, if it is set, gets at most ChunkSize bytes at a time, holes aside.
	Stage Stage
}

// Skip calls Skipped, if it is set.
func (o *Options) Skip(path, what string) {
	if o.Skipped != nil {
		o.Skipped(path, what)
	}
}

// Hold reports an entry that is kept under an inert name.
func (o *Options) Hold(path, keptAs, what string) {
	o.Skip(path, what+"; kept as "+keptAs)
}

// Disarm returns a listing that is written whole in the form in which git runs nothing of it.
func (o *Options) Disarm(entries []memvfs.Entry) ([]memvfs.Entry, error) {
	if o.IncludeGit {
		return entries, nil
	}
	disarmed, held, err := gitguard.Disarm(entries)
	for _, h := range held {
		o.Hold(Relative(&entries[0], h.Path), Relative(&entries[0], h.KeptAs), h.Why)
	}
	return disarmed, err
}

// Special names a type of file that a tree cannot hold, and is empty for the others.
func Special(mode fs.FileMode) string {
	switch {
	case mode.IsRegular() || mode.IsDir() || mode.Type() == fs.ModeSymlink:
		return ""
	case mode&fs.ModeSocket != 0:
		return "a socket"
	case mode&fs.ModeNamedPipe != 0:
		return "a FIFO"
	case mode&fs.ModeDevice != 0:
		return "a device"
	}
	return "not a file, directory or symlink"
}

// SafeMode is the part of a mode that may leave a session: never setuid or setgid.
func SafeMode(mode fs.FileMode) fs.FileMode { return mode & (fs.ModePerm | fs.ModeSticky) }

// SharedWrite is the bits of a mode that let other users write.
const SharedWrite fs.FileMode = 0o022

// Mask returns the bits that a new entry loses on its way out of a session, which has no umask:
// the write access that this process's denies to other users, or none if modes are to be exact.
func Mask(exact bool) fs.FileMode {
	if exact {
		return 0
	}
	return umask() & SharedWrite
}

// Relative is the name for a path of the tree in an export whose first entry is top. A file alone keeps its name.
func Relative(top *memvfs.Entry, name string) string {
	switch {
	case !top.Mode.IsDir():
		return path.Base(name)
	case name == top.Path:
		return "."
	}
	return strings.TrimPrefix(name[len(top.Path):], "/")
}

// FirstNames remembers the first name of each file that has several.
type FirstNames map[uint64]string

// Earlier returns the name under which e's inode came before, or notes name and returns "".
func (seen FirstNames) Earlier(e *memvfs.Entry, name string) string {
	if e.Links < 2 || e.Mode.IsDir() {
		return ""
	}
	first := seen[e.Ino]
	if first == "" {
		seen[e.Ino] = name
	}
	return first
}

var errStopped = errors.New("the consumer stopped")

// Generate turns a function that emits changes into a sequence. It must return emit's error.
func Generate(read func(emit func(memvfs.Change) error) error) Changes {
	return func(yield func(memvfs.Change, error) bool) {
		err := read(func(c memvfs.Change) error {
			if !yield(c, nil) {
				return errStopped
			}
			return nil
		})
		if err != nil && !errors.Is(err, errStopped) {
			yield(memvfs.Change{}, err)
		}
	}
}

// Collect gathers all the changes, or returns the error that ended them.
func Collect(changes Changes) ([]memvfs.Change, error) {
	var all []memvfs.Change
	for c, err := range changes {
		if err != nil {
			return nil, err
		}
		all = append(all, c)
	}
	return all, nil
}
