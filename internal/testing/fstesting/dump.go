package fstesting

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io/fs"
	"maps"
	"slices"

	"github.com/vfsmirror/vfsmirror/internal/content"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// A Tree is every entry of a file system by its path. Compare two with maps.Equal or require.Equal.
type Tree map[string]Node

// A Node is all that can be seen of an entry.
type Node struct {
	Ino          uint64
	Mode         fs.FileMode
	Links        uint32
	Mtime, Ctime int64
	Size         int64
	Target       string
	Hash         uint32 // of the bytes, whichever pieces and holes they are kept in
}

// Dump describes a tree at one moment. It reads all content, but no hole.
func Dump(fsys *memvfs.FS) (Tree, error) {
	defer fsys.Pin()()
	entries, err := fsys.List("/", -1)
	if err != nil {
		return nil, err
	}
	return dump(entries)
}

func dump(entries []memvfs.Entry) (Tree, error) {
	tree := make(Tree, len(entries))
	for _, e := range entries {
		hash, err := hashContent(e.Content)
		if err != nil {
			return nil, &fs.PathError{Op: "dump", Path: e.Path, Err: err}
		}
		tree[e.Path] = Node{
			Ino: e.Ino, Mode: e.Mode, Links: e.Links, Mtime: e.Mtime, Ctime: e.Ctime, Size: e.Size(), Target: e.Target, Hash: hash,
		}
	}
	return tree, nil
}

// Under returns the part of the tree at and beneath the given directories.
func (t Tree) Under(dirs ...string) Tree {
	part := maps.Clone(t)
	maps.DeleteFunc(part, func(path string, _ Node) bool {
		return !slices.ContainsFunc(dirs, func(dir string) bool { return memvfs.Within(path, dir) })
	})
	return part
}

// hashContent sums the pages that are not all zeros, each with its offset.
func hashContent(c memvfs.Content) (hash uint32, err error) {
	const pageSize = 32 << 10
	var buf []byte
	var off int64
	for p := range content.Rope(c).Pieces(0, c.Size()) {
		// All its pages at once: with no cache, each read fetches the whole block.
		off = max(off, p.Off-p.Off%pageSize)
		size := int(min((p.End()+pageSize-1)/pageSize*pageSize, c.Size()) - off)
		if size <= 0 {
			continue
		}
		buf = slices.Grow(buf[:0], size)[:size]
		if _, err := c.ReadAt(buf, off); err != nil {
			return 0, err
		}
		for page := range slices.Chunk(buf, pageSize) {
			if bytes.Count(page, []byte{0}) < len(page) {
				hash = crc32.Update(hash, crc32.IEEETable, binary.AppendVarint(nil, off))
				hash = crc32.Update(hash, crc32.IEEETable, page)
			}
			off += pageSize
		}
	}
	return hash, nil
}
