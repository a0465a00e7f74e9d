package schema

import (
	"bytes"
	"slices"

	"github.com/vfsmirror/vfsmirror/internal/content"
	"github.com/vfsmirror/vfsmirror/internal/store/layer"
)

// txn is one transaction of the KV, with what memory must do if it happens.
type txn struct {
	Writer
	header header
	after  []func()
	arena  encoder // holds the small values that were put

	template  *Template
	sending   *Outgoing     // the push under way, if any
	overtaken []layer.Row   // the former values of its rows that this changes
	holds     content.IDSet // the extents that the undo section has gained, out of order
}

// update runs one transaction, which also rewrites the header.
func (s *Store) update(purpose Purpose, change func(*txn) error) error {
	if err := s.resolve(); err != nil {
		return err
	}
	tx := &txn{header: s.header, template: s.template, sending: s.sending}
	tx.header.format = Format
	tx.header.serial++
	tx.header.open = true
	err := s.kv.Update(purpose, func(w Writer) error {
		tx.Writer = w
		if err := change(tx); err != nil {
			return err
		}
		tx.header.nextExtent = s.nextExtent
		return tx.header.put(w)
	})
	tx.Writer, tx.arena = nil, nil
	if err != nil {
		s.unsure, s.journalOK = tx, false
		return err
	}
	s.happened(tx)
	return nil
}

func (s *Store) happened(tx *txn) {
	s.header = tx.header
	if s.catalogRead && len(tx.holds) > 0 {
		s.catalog.undo = content.Unite(s.catalog.undo, content.Union(tx.holds))
		s.tellKeeper()
	}
	if tx.sending != nil {
		tx.sending.overtake(tx.overtaken)
	}
	for _, step := range tx.after {
		step()
	}
	s.publishInfo()
}

// resolve finds out whether a transaction that failed has happened after all.
func (s *Store) resolve() error {
	if s.unsure == nil {
		return nil
	}
	if err := s.kv.Settle(); err != nil {
		return err
	}
	var stored header
	err := s.kv.View(func(r Reader) (err error) {
		stored, err = readHeader(r)
		return err
	})
	if err != nil {
		return err
	}
	if stored.serial == s.unsure.header.serial {
		s.happened(s.unsure)
	}
	s.unsure = nil
	return nil
}

// value returns the body that encode appends, with room for its checksum.
func (tx *txn) value(encode func(*encoder)) []byte {
	if cap(tx.arena) < 64 {
		tx.arena = make(encoder, 0, 2048)
	}
	body := tx.arena
	encode(&body)
	body = slices.Grow(body, checksumSize)
	tx.arena = body[len(body)+checksumSize : len(body)+checksumSize]
	return body
}

// set replaces the row at key, whose body is old, and keeps all that follows the rows in step. Nil is no row.
func (tx *txn) set(key, old, body []byte) error {
	if (old == nil) == (body == nil) && bytes.Equal(old, body) {
		return nil
	}
	if sectionOf(key) == treeRows {
		tx.header.totals.change(tx.template, key, old, body)
	}
	if err := tx.remember(key, old, body); err != nil {
		return err
	}
	return tx.write(key, old, body)
}

// write is set for a change that no snapshot or push is to learn of. It appends to body.
func (tx *txn) write(key, old, body []byte) error {
	sum := &tx.header.sums[sectionOf(key)]
	if old != nil {
		*sum -= uint64(checksum(key, old))
	}
	if body == nil {
		return tx.Delete(TableOf(key), key)
	}
	value := seal(key, body)
	*sum += uint64(sumOf(value))
	return tx.Put(TableOf(key), key, value)
}

// writeRows is write for rows whose old values are not known.
func (tx *txn) writeRows(rows layer.Layer) error {
	for _, r := range rows {
		old, err := readRow(tx, r.Key)
		if err != nil {
			return err
		}
		if err := tx.write(r.Key, old, slices.Clip(r.Value)); err != nil {
			return err
		}
	}
	return nil
}

// replace is set for a row whose old value is not known.
func (tx *txn) replace(key, body []byte) error {
	old, err := readRow(tx, key)
	if err != nil {
		return err
	}
	return tx.set(key, old, body)
}
