package schema

import (
	"math"
	"strings"

	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/sink"
)

// A manifest is the body of a snapshot of format 1: a listing of a whole tree, "/" first and parents first.
//
//	manifest = count entry...
//	entry    = depth name ino links row count (gap reference)...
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
			if d.failed {
				break
			}
			if err := row.addRef(s.keeper, uint64(off), r); err != nil {
				return nil, err
			}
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
