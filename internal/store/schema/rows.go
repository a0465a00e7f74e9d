package schema

import (
	"encoding/binary"
	"io/fs"
	"math"

	"github.com/vfsmirror/vfsmirror/internal/content"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/sink"
)

// Keys. Numbers are big-endian, so a file's references follow its inode, and all inodes come
// before all entries, which is the order that Load needs.
//
//	h                    header
//	i ino(8)             inode
//	i ino(8) offset(8)   extent reference
//	n parent(8) name     entry
//	o key                note
//	s name               snapshot
//	x id(8)              extent
const (
	headerPrefix   = 'h'
	inodePrefix    = 'i'
	entryPrefix    = 'n'
	notePrefix     = 'o'
	snapshotPrefix = 's'
	extentPrefix   = 'x'

	inodeKeySize = 9
	refKeySize   = 17

	sourceSelf = 0 // a reference to an extent of this store
)

// TableOf is the table that a key belongs to.
func TableOf(key []byte) Table {
	switch {
	case len(key) > 0 && key[0] == extentPrefix:
		return Extents
	case len(key) > 0 && (key[0] == notePrefix || key[0] == snapshotPrefix):
		return Notes
	default:
		return Tree
	}
}

func numberKey(prefix byte, n uint64, spare int) []byte {
	return binary.BigEndian.AppendUint64(append(make([]byte, 0, 9+spare), prefix), n)
}

func inodeKey(ino uint64) []byte { return numberKey(inodePrefix, ino, 0) }
func extentKey(id uint64) []byte { return numberKey(extentPrefix, id, 0) }
func noteKey(key string) []byte  { return append([]byte{notePrefix}, key...) }

func refKey(ino uint64, off int64) []byte {
	return binary.BigEndian.AppendUint64(numberKey(inodePrefix, ino, 8), uint64(off))
}

func entryKey(name sink.Name) []byte {
	return append(numberKey(entryPrefix, name.Parent, len(name.Name)), name.Name...)
}

// numberOf is the inode number or extent id in a key.
func numberOf(key []byte) uint64 { return binary.BigEndian.Uint64(key[1:]) }

// inodeRow is an inode without its content.
type inodeRow struct {
	memvfs.Inode
	size      int64
	allocated int64 // tells a lost reference from a hole
}

func (e *encoder) inode(n *memvfs.Inode) {
	e.uint(uint64(n.Mode))
	e.int(n.Mtime)
	e.int(n.Ctime - n.Mtime) // mostly 0
	e.size(n.Content.Size())
	e.size(n.Content.Size() - n.Content.Allocated())
	e.string(n.Target)
}

func (d *decoder) inode(ino uint64) (row inodeRow) {
	row.Ino, row.Links = ino, 1
	row.Mode = fs.FileMode(d.size(math.MaxUint32))
	row.Mtime = d.int()
	row.Ctime = row.Mtime + d.int()
	row.size = d.size(memvfs.MaxFileSize)
	row.allocated = row.size - d.size(row.size)
	row.Target = d.string()
	return row
}

// ref places part of an extent in a file.
type ref struct {
	extent     uint64
	extentSize int32
	start, len int32
}

func (e *encoder) ref(r ref) {
	e.uint(sourceSelf)
	e.uint(r.extent)
	e.size(int64(r.extentSize))
	e.size(int64(r.start))
	e.size(int64(r.len))
}

func (d *decoder) ref() (r ref) {
	d.size(sourceSelf)
	r.extent = d.uint()
	r.extentSize = int32(d.size(content.BlockSize))
	r.start = int32(d.size(int64(r.extentSize)))
	r.len = int32(d.size(int64(r.extentSize - r.start)))
	if r.len == 0 || r.extent == 0 {
		d.fail()
	}
	return r
}
