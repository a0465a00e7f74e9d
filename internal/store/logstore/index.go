package logstore

import (
	"bytes"
	"encoding/binary"

	"github.com/vfsmirror/vfsmirror/internal/store/schema"
)

const (
	maxValue    = 1<<31 - 1
	rowOverhead = 4 // about what the index of a frame adds to a key and its value
)

// A row is a key with its value or, for an extent that is written, with the place of its value.
// With neither it stands for a deletion.
type row struct {
	key, value []byte
	at         int64
	size       int32
	file       uint8
}

func (r *row) op() byte {
	switch {
	case r.value == nil && r.size == 0:
		return opDelete
	case r.value == nil:
		return opPlace
	case schema.TableOf(r.key) == schema.Extents:
		return opExtent
	}
	return opRow
}

func (r *row) end() int64 { return r.at + int64(r.size) }

// index is the store's current rows.
type index struct {
	tables  [schema.Tables]table
	meta    int64 // about the bytes that the rows take in a frame's index and its echo
	content int64 // the bytes of the extents
}

func (x *index) live() int64 { return x.meta + x.content }

// set applies r and returns the row that undoes it.
func (x *index) set(r *row) (undo *row) {
	rows := &x.tables[schema.TableOf(r.key)]
	if r.op() == opDelete {
		undo = rows.delete(r.key)
	} else {
		undo = rows.put(r)
		x.count(r, 1)
	}
	if undo != nil {
		x.count(undo, -1)
	}
	return undo
}

func (x *index) count(r *row, sign int64) {
	x.meta += 2 * sign * int64(len(r.key)+rowOverhead)
	if schema.TableOf(r.key) == schema.Extents {
		x.meta += 2 * sign * (1 + binary.MaxVarintLen32)
		x.content += sign * max(int64(r.size), int64(len(r.value)))
	} else {
		x.meta += 2 * sign * int64(len(r.value))
	}
}

// txn reads the index and changes it in place, keeping what it takes to undo that. It implements
// schema.Writer.
type txn struct {
	log        *log
	rows, undo []*row
}

func (tx *txn) Get(t schema.Table, key []byte) ([]byte, error) {
	switch r := tx.log.rows.tables[t].get(key); {
	case r == nil:
		return nil, nil
	case r.value == nil:
		return tx.log.readExtent(r)
	default:
		return r.value, nil
	}
}

func (tx *txn) Size(t schema.Table, key []byte) (int, error) {
	if r := tx.log.rows.tables[t].get(key); r != nil {
		return max(int(r.size), len(r.value)), nil
	}
	return 0, nil
}

// Scan leaves out the values of extents, so that listing them reads no content.
func (tx *txn) Scan(t schema.Table, from []byte, visit func(key, value []byte) bool) error {
	for r := range tx.log.rows.tables[t].from(from) {
		if !visit(r.key, r.value) {
			break
		}
	}
	return nil
}

func (tx *txn) Put(t schema.Table, key, value []byte) error {
	if t == schema.Extents { // its value is dropped once it is written
		return tx.add(&row{key: bytes.Clone(key), value: value})
	}
	both := append(append(make([]byte, 0, len(key)+len(value)), key...), value...)
	return tx.add(&row{key: both[:len(key)], value: both[len(key):]})
}

func (tx *txn) Delete(_ schema.Table, key []byte) error { return tx.add(&row{key: key}) }

func (tx *txn) add(r *row) error {
	tx.rows, tx.undo = append(tx.rows, r), append(tx.undo, tx.log.rows.set(r))
	return nil
}

func (tx *txn) rollBack() {
	for i := len(tx.undo) - 1; i >= 0; i-- {
		if tx.undo[i] == nil {
			tx.undo[i] = &row{key: tx.rows[i].key}
		}
		tx.log.rows.set(tx.undo[i])
	}
	tx.undo = tx.undo[:0]
}

// aside runs do on the index as it was before the transaction.
func (tx *txn) aside(do func() error) error {
	tx.rollBack()
	err := do()
	for _, r := range tx.rows {
		tx.undo = append(tx.undo, tx.log.rows.set(r))
	}
	return err
}
