//go:build !js

package schema

import (
	"context"
	"crypto/sha256"
	"io/fs"
	"path"
	"slices"

	"github.com/vfsmirror/vfsmirror/internal/content"
	"github.com/vfsmirror/vfsmirror/internal/plumbing"
	"github.com/vfsmirror/vfsmirror/internal/store/layer"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/sink"
)

// WriteTemplate turns a listing of "/" into the rows of a template. It cuts files at multiples of
// 128 KiB, in tree order, and hands each distinct part to put, which must not keep the slice. The
// rows lack only the chunks. start is what a new store adopts to become a clone.
func WriteTemplate(ctx context.Context, entries []memvfs.Entry, roots []string, put func(extent uint64, data []byte) error) (rows, start layer.Layer, err error) {
	w := templateWriter{
		header:  header{nextIno: 2, nextExtent: 1, roots: make(map[string]uint64)},
		put:     put,
		extents: make(map[[sha256.Size]byte]uint64),
		buf:     make([]byte, content.BlockSize),
	}
	written := make(map[uint64]bool)
	for i := range entries {
		e := &entries[i]
		if !plumbing.WithinAny(e.Path, roots) {
			continue
		}
		w.addName(e, roots)
		if written[e.Ino] {
			continue
		}
		written[e.Ino] = true
		if err := w.addInode(ctx, &e.Inode); err != nil {
			return nil, nil, &fs.PathError{Op: "read", Path: e.Path, Err: err}
		}
	}
	start = layer.Layer{w.header.sharedRow()}
	return layer.Sorted(append(w.rows, start...)), start, nil
}

type templateWriter struct {
	header  header
	put     func(extent uint64, data []byte) error
	rows    []layer.Row
	extents map[[sha256.Size]byte]uint64
	buf     []byte
}

func (w *templateWriter) add(key []byte, encode func(*encoder)) {
	var e encoder
	encode(&e)
	w.rows = append(w.rows, layer.Row{Key: key, Value: e})
}

func (w *templateWriter) addName(e *memvfs.Entry, roots []string) {
	if slices.Contains(roots, e.Path) {
		w.header.roots[e.Path] = e.Ino
		return
	}
	w.add(entryKey(sink.Name{Parent: e.Parent, Name: path.Base(e.Path)}), func(value *encoder) { value.uint(e.Ino) })
}

func (w *templateWriter) addInode(ctx context.Context, n *memvfs.Inode) error {
	w.header.nextIno = max(w.header.nextIno, n.Ino+1)
	w.add(inodeKey(n.Ino), func(e *encoder) { e.inode(n) })
	for _, r := range chunkRanges(n.Content) {
		if err := ctx.Err(); err != nil {
			return err
		}
		data := w.buf[:r.Len]
		if _, err := n.Content.ReadAt(data, r.Off); err != nil {
			return err
		}
		extent, err := w.extentOf(data)
		if err != nil {
			return err
		}
		size := int32(r.Len)
		w.add(refKey(n.Ino, r.Off), func(e *encoder) { e.ref(ref{extent: extent, extentSize: size, len: size}) })
	}
	return nil
}

func (w *templateWriter) extentOf(data []byte) (uint64, error) {
	hash := sha256.Sum256(data)
	if extent := w.extents[hash]; extent != 0 {
		return extent, nil
	}
	extent := w.header.nextExtent
	w.header.nextExtent++
	w.extents[hash] = extent
	return extent, w.put(extent, data)
}

// chunkRanges covers all of c but its holes with ranges that cross no multiple of the block size.
func chunkRanges(c memvfs.Content) (ranges []memvfs.Range) {
	for p := range content.Rope(c).All() {
		for off := p.Off; off < p.End(); {
			end := min(p.End(), (off/content.BlockSize+1)*content.BlockSize)
			if last := len(ranges) - 1; last >= 0 && ranges[last].End() == off && off%content.BlockSize > 0 {
				ranges[last].Len += end - off
			} else {
				ranges = append(ranges, memvfs.Range{Off: off, Len: end - off})
			}
			off = end
		}
	}
	return ranges
}
