package memvfs

import (
	"io/fs"
	"math"
	"time"
)

// modeBits are the bits of a mode that Chmod sets.
const modeBits = fs.ModePerm | fs.ModeSetuid | fs.ModeSetgid | fs.ModeSticky

// Inode is a file, directory or symlink at one moment.
type Inode struct {
	Ino     uint64
	Mode    fs.FileMode
	Links   uint32  // as st_nlink; 0 once the last name is gone
	Mtime   int64   // nanoseconds since 1970
	Ctime   int64   // the Time of the last commit that changed the inode
	Content Content // of a regular file
	Target  string  // of a symlink
}

// Size is the length of a file's content or a symlink's target; 0 for a directory.
func (n *Inode) Size() int64 { return n.Content.Size() + int64(len(n.Target)) }

// Meta returns the inode's metadata as hydration takes it.
func (n *Inode) Meta() Meta {
	m := NewMeta(n.Mode, time.Unix(0, n.Mtime))
	m.Ctime, m.Ino = n.Ctime, n.Ino
	return m
}

// Meta is the metadata of an entry that is hydrated or imported. Mode 0 and time 0 are values.
type Meta struct {
	Mode       fs.FileMode
	MtimeMs    int64  // whole milliseconds since 1970
	MtimeSubNs int32  // the rest, in nanoseconds
	Ctime      int64  // nanoseconds since 1970; for [Builder.Add] only
	Ino        uint64 // for [Builder.Add] only
}

// NewMeta returns the Meta for a mode and a modification time.
func NewMeta(mode fs.FileMode, mtime time.Time) Meta {
	return Meta{Mode: mode, MtimeMs: mtime.UnixMilli(), MtimeSubNs: int32(mtime.Nanosecond() % 1e6)}
}

// mtime is in nanoseconds, clamped to the years 1678 to 2262 that those can express.
func (m Meta) mtime() int64 {
	const limit = math.MaxInt64/1_000_000 - 1
	return max(-limit, min(m.MtimeMs, limit))*1e6 + int64(m.MtimeSubNs)
}

// Stat is what the Sys method of a FileInfo returns, as a *Stat.
type Stat struct {
	Ino       uint64
	Ctime     int64 // nanoseconds since 1970
	Allocated int64 // bytes that are not in holes
	Links     uint32
}

// SameFile reports whether two FileInfo values from one tree describe the same file.
func SameFile(a, b fs.FileInfo) bool {
	x, okX := a.Sys().(*Stat)
	y, okY := b.Sys().(*Stat)
	return okX && okY && x.Ino == y.Ino
}

// Info describes the inode under a name.
func (n *Inode) Info(name string) fs.FileInfo { return new(info).describe(n, name) }

// info is both an fs.FileInfo and an fs.DirEntry.
type info struct {
	name                          string
	size, allocated, mtime, ctime int64
	ino                           uint64
	mode                          fs.FileMode
	links                         uint32
}

// describe fills i field by field, which is markedly faster than building a value and copying it.
func (i *info) describe(n *Inode, name string) *info {
	i.name, i.size, i.allocated = name, n.Size(), n.Content.Allocated()
	i.mtime, i.ctime, i.ino, i.mode, i.links = n.Mtime, n.Ctime, n.Ino, n.Mode, n.Links
	return i
}

func (i *info) Name() string               { return i.name }
func (i *info) Size() int64                { return i.size }
func (i *info) Mode() fs.FileMode          { return i.mode }
func (i *info) ModTime() time.Time         { return time.Unix(0, i.mtime) }
func (i *info) IsDir() bool                { return i.mode.IsDir() }
func (i *info) Type() fs.FileMode          { return i.mode.Type() }
func (i *info) Info() (fs.FileInfo, error) { return i, nil }
func (i *info) String() string             { return fs.FormatFileInfo(i) }

func (i *info) Sys() any {
	return &Stat{Ino: i.ino, Ctime: i.ctime, Allocated: i.allocated, Links: i.links}
}
