package schema

import (
	"bytes"

	"github.com/vfsmirror/vfsmirror/internal/content"
	"github.com/vfsmirror/vfsmirror/internal/store/layer"
)

// A snapshot and a push both need to know how the rows differ from those of an earlier moment. So
// the transaction that first changes a row after that moment keeps the row's former value, under
// the same key with a prefix. A row that changes back loses it again. Rows of inodes that are younger
// than the moment need none, so a new node_modules costs nothing here.

// remember keeps what the newest snapshot and the pushes need of a row that goes from old to new.
func (tx *txn) remember(key, old, new []byte) error {
	h := &tx.header
	inTree := sectionOf(key) == treeRows
	if inTree && numberOf(key) < h.snapshotIno {
		if err := tx.keepFormer(undoPrefix, key, old, new); err != nil {
			return err
		}
	}
	if h.sentIno == 0 && tx.sending == nil || !travels(key) {
		return nil
	}
	h.unsent = true
	if tx.sending != nil && existedBelow(tx.sending.header.nextIno, key) {
		tx.overtaken = append(tx.overtaken, layer.Row{Key: key, Value: former(old)})
	}
	if h.sentIno == 0 || !existedBelow(h.sentIno, key) {
		return nil
	}
	return tx.keepFormer(unsentPrefix, key, old, new)
}

// travels reports whether a repository gets the row. A sync's notes are about this host alone.
func travels(key []byte) bool {
	s := sectionOf(key)
	return s == treeRows || s == undoRows || s == chunkRows || key[0] == snapshotPrefix
}

// existedBelow reports whether the row can have existed when the next inode was nextIno.
func existedBelow(nextIno uint64, key []byte) bool {
	return sectionOf(key) != treeRows || len(key) >= inodeKeySize && numberOf(key) < nextIno
}

func (tx *txn) keepFormer(prefix byte, key, old, new []byte) error {
	at := prefixed(prefix, key)
	kept, err := readRow(tx, at)
	switch {
	case err != nil:
		return err
	case kept == nil:
		if prefix == undoPrefix {
			tx.holds = addExtent(tx.holds, layer.Row{Key: key, Value: old})
		}
		return tx.set(at, nil, former(old))
	case bytes.Equal(kept, former(new)):
		return tx.set(at, kept, nil)
	}
	return nil
}

func prefixed(prefix byte, key []byte) []byte {
	return append(append(make([]byte, 0, 1+len(key)), prefix), key...)
}

// former encodes a row's value, or with nil that there was no such row.
func former(body []byte) []byte {
	if body == nil {
		return []byte{0}
	}
	return append(append(make([]byte, 0, 1+len(body)+checksumSize), 1), body...)
}

// formerRows turns the rows of the undo or the unsent section into the layer that they stand for.
func formerRows(kept layer.Layer) layer.Layer {
	rows := make(layer.Layer, 0, len(kept))
	for _, r := range kept {
		if len(r.Key) < 2 || len(r.Value) == 0 {
			continue
		}
		row := layer.Row{Key: r.Key[1:]}
		if r.Value[0] != 0 {
			row.Value = r.Value[1:]
		}
		rows = append(rows, row)
	}
	return rows
}

// refOf returns the reference that a row of the tree is, if it is one.
func refOf(r layer.Row) (_ ref, ok bool) {
	if len(r.Key) != refKeySize || r.Key[0] != inodePrefix {
		return ref{}, false
	}
	d := decoder{rest: r.Value}
	found := d.ref()
	return found, d.done()
}

// addExtent adds the extent that a row refers to, if any. The result may be out of order.
func addExtent(ids content.IDSet, r layer.Row) content.IDSet {
	if found, ok := refOf(r); ok {
		return ids.Add(found.extent)
	}
	return ids
}

// extentsOf returns the extents that rows of the tree refer to.
func extentsOf(rows layer.Layer) (ids content.IDSet) {
	for _, r := range rows {
		ids = addExtent(ids, r)
	}
	return content.Union(ids)
}
