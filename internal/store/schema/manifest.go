package schema

import (
	"math"
	"strings"

	"github.com/vfsmirror/vfsmirror/internal/content"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/sink"
)

// A manifest is a listing of a whole tree, "/" first and parents first. It is stored as extents.
//
//	manifest = count entry...
//	entry    = depth name ino links row count (gap reference)...

// encodeManifest returns the manifest of entries, whose blocks are all stored, and the extents that it names.
func encodeManifest(entries []memvfs.Entry) ([]byte, content.IDSet) {
	e := make(encoder, 0, 64*len(entries))
	var named content.IDSet
	var pieces []content.Piece
	e.count(len(entries))
	for i := range entries {
		n := &entries[i]
		e.count(strings.Count(strings.TrimSuffix(n.Path, "/"), "/"))
		e.string(n.Path[strings.LastIndexByte(n.Path, '/')+1:])
		e.uint(n.Ino)
		e.uint(uint64(n.Links))
		e.inode(&n.Inode)
		pieces = pieces[:0]
		for p := range content.Rope(n.Content).All() {
			pieces = append(pieces, p)
		}
		e.count(len(pieces))
		var at int64
		for _, p := range pieces {
			id := p.Block.ID()
			e.size(p.Off - at)
			e.ref(ref{extent: id, extentSize: p.Block.Size(), start: p.Start, len: p.Len})
			at = p.End()
			named = named.Add(id)
		}
	}
	return e, content.Union(named)
}

func (s *Store) decodeManifest(manifest []byte) ([]memvfs.Entry, error) {
	d := decoder{rest: manifest}
	entries := make([]memvfs.Entry, min(d.count(), len(manifest)/10))
	var above []*memvfs.Entry // the directories that lead to the entry, by depth
	for i := range entries {
		n := &entries[i]
		depth, name := d.size(int64(len(above))), d.bytes()
		above = above[:depth]
		switch {
		case depth == 0 && i == 0:
			n.Path = "/"
		case depth == 0 || !above[depth-1].Mode.IsDir() || len(above[depth-1].Path) > memvfs.MaxPathLen:
			d.fail()
		default:
			n.Path, n.Parent = strings.TrimSuffix(above[depth-1].Path, "/")+"/"+string(name), above[depth-1].Ino
		}
		above = append(above, n)
		ino, links := d.uint(), d.size(math.MaxUint32)
		row := d.inode(ino)
		for range d.count() {
			off := row.Content.Size() + d.size(row.size-row.Content.Size())
			r := d.ref()
			if off+int64(r.len) > row.size || d.failed {
				d.fail()
				break
			}
			piece, err := s.pieceOf(r, off)
			if err != nil {
				return nil, err
			}
			row.Content = memvfs.Content(content.Rope(row.Content).WithPiece(piece))
		}
		row.Content, row.Links = row.Content.Resize(row.size), uint32(links)
		n.Inode = row.Inode
		if d.failed {
			break
		}
	}
	if !d.done() || len(entries) == 0 {
		return nil, sink.Damaged("the manifest of a snapshot cannot be read")
	}
	return entries, nil
}

func (e *encoder) idSet(s content.IDSet) {
	e.count(len(s))
	var at uint64
	for _, r := range s {
		e.uint(r.First - at)
		e.uint(r.End - r.First)
		at = r.End
	}
}

// idSet reads a set whose ids are all below limit.
func (d *decoder) idSet(limit uint64) content.IDSet {
	s := make(content.IDSet, d.count())
	var at uint64
	limit = min(limit, math.MaxInt64)
	for i := range s {
		first := at + uint64(d.size(int64(limit-at)))
		at = first + uint64(d.size(int64(limit-first)))
		s[i] = content.IDRun{First: first, End: at}
	}
	return s
}
