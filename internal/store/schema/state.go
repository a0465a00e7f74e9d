package schema

import (
	"cmp"
	"encoding/binary"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/vfsmirror/vfsmirror/internal/content"
	"github.com/vfsmirror/vfsmirror/internal/store/layer"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/sink"
)

// A state reads the tree as it is in the rows, or as it was in a snapshot.
type state struct {
	*Store
	reader  Reader
	over    layer.Layer // where the store's own rows were others then
	all     layer.Layer // the own rows as they were then, if they have been read whole
	nextIno uint64
	roots   map[string]uint64
	time    int64
	above   map[uint64][]child // the directories that lead to the roots, under numbers of their own
	top     uint64
	// tolerate, if not nil, is told of an entry that cannot be read, which is then left out.
	tolerate func(path string, err error)
}

type child struct {
	name string
	ino  uint64
}

// newState returns the state of a snapshot, or with nil that of the rows. over is from readOver.
func (s *Store) newState(r Reader, row *snapshot, over layer.Layer) *state {
	t := &state{Store: s, reader: r, over: over, nextIno: s.header.nextIno, roots: s.header.roots}
	if row != nil {
		t.nextIno, t.roots, t.time = row.nextIno, row.roots, row.Time.UnixNano()
	}
	t.top, t.above = 1, make(map[uint64][]child)
	numbers := map[string]uint64{"/": t.top}
	for i, way := range waysTo(t.roots) {
		numbers[way] = cmp.Or(t.roots[way], t.nextIno+1+uint64(i))
		parent := numbers[path.Dir(way)]
		t.above[parent] = append(t.above[parent], child{path.Base(way), numbers[way]})
	}
	return t
}

// waysTo returns the roots and the directories above them, but for "/", in order.
func waysTo(roots map[string]uint64) (ways []string) {
	for root := range roots {
		for way := path.Clean("/" + root); way != "/"; way = path.Dir(way) {
			ways = append(ways, way)
		}
	}
	slices.Sort(ways)
	return slices.Compact(ways)
}

// readLayers returns the layers of row and of all later snapshots, the newest first. With an error
// it still returns what can be read.
func (s *Store) readLayers(row *snapshot) (layers []layer.Layer, failure error) {
	for _, later := range slices.Backward(s.catalog.layered[slices.Index(s.catalog.layered, row):]) {
		rows, err := s.readLayer(later)
		if err != nil {
			failure = err
		}
		layers = append(layers, rows)
	}
	return layers, failure
}

// ownRows returns the rows that the store had of its own in a snapshot. With an error they are what
// can be found, and some may be missing or of another time.
func (s *Store) ownRows(row *snapshot) (layer.Layer, error) {
	layers, layerErr := s.readLayers(row)
	now, treeErr := s.readSection(treeRows)
	rows := rowsBelow(row.nextIno, layer.Merge(now, layer.Merge(layers...)).Present())
	var sum uint64
	for _, r := range rows {
		sum += uint64(checksum(r.Key, r.Value))
	}
	switch {
	case sum == row.treeSum:
		return rows, nil
	case layerErr != nil:
		return rows, layerErr
	case treeErr != nil:
		return rows, treeErr
	}
	return rows, sink.Damaged("rows of snapshot %q are missing or out of date", row.Name)
}

// listSnapshot lists a snapshot whole. If tolerate is not nil, it is told of damage and the listing
// goes on. An empty path then says that any entry may be missing or of another time.
func (s *Store) listSnapshot(row *snapshot, tolerate func(path string, err error)) ([]memvfs.Entry, error) {
	if row.hasManifest() {
		manifest, err := s.readBody(row)
		if err != nil {
			return nil, err
		}
		return s.decodeManifest(manifest)
	}
	rows, err := s.ownRows(row)
	if tolerate != nil && errors.Is(err, sink.ErrDamaged) {
		tolerate("", err)
	} else if err != nil {
		return nil, err
	}
	t := s.newState(nil, row, nil)
	t.all, t.tolerate = rows, tolerate
	listings, err := list([]*state{t}, nil)
	if err != nil {
		return nil, err
	}
	return listings[0], nil
}

// own returns the store's own rows of one inode, or of one directory's entries.
func (t *state) own(prefix byte, number uint64) (layer.Layer, error) {
	key := numberKey(prefix, number, 0)
	if t.reader == nil || number >= t.nextIno {
		return t.all.Under(key), nil
	}
	rows, err := readRange(t.reader, key, numberKey(prefix, number+1, 0))
	return layer.Merge(rows, t.over.Under(key)).Present(), err
}

// inode returns an inode with its content, but not its links.
func (t *state) inode(ino uint64) (memvfs.Inode, error) {
	if t.above[ino] != nil {
		return memvfs.Inode{Ino: ino, Mode: fs.ModeDir | 0o755, Mtime: t.time, Ctime: t.time}, nil
	}
	rows, err := t.own(inodePrefix, ino)
	if err != nil {
		return memvfs.Inode{}, err
	}
	if len(rows) == 0 {
		rows = t.template.under(inodeKey(ino))
	}
	row, err := decodeInode(t.keeper, ino, rows)
	return row.Inode, err
}

// decodeInode reads an inode from its row and those of its references.
func decodeInode(keeper *content.Keeper, ino uint64, rows layer.Layer) (inodeRow, error) {
	if len(rows) == 0 || len(rows[0].Key) != inodeKeySize {
		return inodeRow{}, sink.Damaged("inode %d is lost", ino)
	}
	d := decoder{rest: rows[0].Value}
	n := d.inode(ino)
	if !d.done() {
		return inodeRow{}, sink.Damaged("inode %d cannot be read", ino)
	}
	for _, row := range rows[1:] {
		r, ok := refOf(row)
		if !ok {
			return inodeRow{}, sink.Damaged("a reference of inode %d cannot be read", ino)
		}
		if err := n.addRef(keeper, binary.BigEndian.Uint64(row.Key[inodeKeySize:]), r); err != nil {
			return inodeRow{}, err
		}
	}
	n.Content = n.Content.Resize(n.size)
	return n, n.checkWhole()
}

// children returns a directory's entries by name.
func (t *state) children(dir uint64) ([]child, error) {
	if above := t.above[dir]; above != nil {
		return slices.SortedFunc(slices.Values(above), func(a, b child) int { return strings.Compare(a.name, b.name) }), nil
	}
	own, err := t.own(entryPrefix, dir)
	if err != nil {
		return nil, err
	}
	rows := layer.Merge(t.template.under(numberKey(entryPrefix, dir, 0)), own)
	children := make([]child, 0, len(rows))
	for _, r := range rows {
		if ino := entryIno(r.Value); ino != 0 {
			children = append(children, child{string(r.Key[inodeKeySize:]), ino})
		}
	}
	return children, nil
}
