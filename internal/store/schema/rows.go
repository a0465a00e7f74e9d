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
//	u key                what the newest snapshot has for that key of the tree
//	v key                what the last push had for that key
//	w id(8)              where a repository has an extent
//	x id(8)              extent
//	y id(8)/32           fingerprints of extents
//
// In a clone, an inode or an entry with an empty value takes away the template's.
const (
	headerPrefix   = 'h'
	inodePrefix    = 'i'
	entryPrefix    = 'n'
	notePrefix     = 'o'
	snapshotPrefix = 's'
	undoPrefix     = 'u'
	unsentPrefix   = 'v'
	extentPrefix   = 'x'
	printPrefix    = 'y'

	inodeKeySize = 9
	refKeySize   = 17

	sourceSelf = 0 // the only source: a template's extents are told by their ids
)

// TableOf is the table that a key belongs to.
func TableOf(key []byte) Table {
	switch {
	case len(key) > 0 && key[0] == extentPrefix:
		return Extents
	case len(key) > 0 && notePrefix <= key[0] && key[0] <= printPrefix:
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

// isTreeKey reports whether key is that of an inode, a reference or an entry.
func isTreeKey(key []byte) bool {
	if len(key) > inodeKeySize && key[0] == entryPrefix {
		return true
	}
	return (len(key) == inodeKeySize || len(key) == refKeySize) && key[0] == inodePrefix
}

// entryIno is the inode that an entry's value names, or 0.
func entryIno(body []byte) uint64 {
	d := decoder{rest: body}
	return d.uint()
}

// totals are the size of a tree: its entries, and the bytes of its files.
type totals struct{ entries, bytes int64 }

// change accounts for a row of the tree that goes from old to new. Where either is nil, the template's counts.
func (t *totals) change(template *Template, key, old, new []byte) {
	t.add(template, key, old, -1)
	t.add(template, key, new, 1)
}

func (t *totals) add(template *Template, key, body []byte, sign int64) {
	if len(key) == refKeySize && key[0] == inodePrefix {
		return
	}
	if body == nil {
		body = template.get(key)
	}
	switch {
	case len(body) == 0:
	case key[0] == entryPrefix:
		t.entries += sign
	default:
		d := decoder{rest: body}
		t.bytes += sign * d.inode(0).allocated
	}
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

// addRef adds the next reference to an inode's content.
func (n *inodeRow) addRef(keeper *content.Keeper, off uint64, r ref) error {
	if off < uint64(n.Content.Size()) || off > uint64(n.size) || int64(off)+int64(r.len) > n.size {
		return sink.Damaged("a reference of inode %d has no place in it", n.Ino)
	}
	piece, err := r.piece(keeper, int64(off))
	if err != nil {
		return err
	}
	n.Content = memvfs.Content(content.Rope(n.Content).WithPiece(piece))
	return nil
}

func (n *inodeRow) checkWhole() error {
	if n.Content.Allocated() != n.allocated {
		return sink.Damaged("inode %d has lost part of its content", n.Ino)
	}
	return nil
}

// ref places part of an extent in a file.
type ref struct {
	extent     uint64
	extentSize int32
	start, len int32
}

// piece returns what the reference puts at an offset.
func (r ref) piece(keeper *content.Keeper, off int64) (content.Piece, error) {
	block := keeper.Block(r.extent, r.extentSize)
	if block.Size() != r.extentSize {
		return content.Piece{}, sink.Damaged("references disagree on the size of extent %d", r.extent)
	}
	return content.Piece{Off: off, Block: block, Start: r.start, Len: r.len}, nil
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
