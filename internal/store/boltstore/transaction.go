//go:build !js

package boltstore

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"syscall"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/vfsmirror/vfsmirror/internal/store/schema"
)

// transaction implements schema.Writer on bbolt.
type transaction struct {
	tx      *bbolt.Tx
	buckets [schema.Tables]*bbolt.Bucket
	bytes   int64 // that were put

	// bbolt splits a page only at the commit, so keys that are put out of order take quadratic time.
	// Those of Notes come in several interleaved runs, and wait here to be sorted. Nil deletes.
	notes map[string][]byte

	checker *checker  // nil if the file has no unread leaves
	checked *keyRange // around the last extent
}

// fill is how full pages are left when they split. Extents are only ever added at the end.
var fill = [schema.Tables]float64{schema.Tree: 0.9, schema.Notes: 0.9, schema.Extents: 1}

func (t *transaction) bucket(table schema.Table) *bbolt.Bucket {
	if t.buckets[table] == nil {
		t.buckets[table] = t.tx.Bucket(bucketNames[table])
		t.buckets[table].FillPercent = fill[table]
	}
	return t.buckets[table]
}

// approach must come before bbolt is given the key of a row.
func (t *transaction) approach(table schema.Table, key []byte) error {
	if table != schema.Extents || t.checker == nil || t.checked.has(key) {
		return nil
	}
	now, err := committed(t.tx)
	if err == nil {
		t.checked, err = t.checker.checkAround(now, key)
	}
	return err
}

func (t *transaction) Get(table schema.Table, key []byte) ([]byte, error) {
	if value, waiting := t.notes[string(key)]; waiting && table == schema.Notes {
		return value, nil
	}
	return t.bucket(table).Get(key), nil
}

func (t *transaction) Scan(table schema.Table, from []byte, visit func(key, value []byte) bool) error {
	if table == schema.Notes {
		if err := t.writeNotes(); err != nil {
			return err
		}
	}
	cursor := t.bucket(table).Cursor()
	for key, value := cursor.Seek(from); key != nil && visit(key, value); {
		key, value = cursor.Next()
	}
	return nil
}

func (t *transaction) Put(table schema.Table, key, value []byte) error {
	if err := t.approach(table, key); err != nil {
		return err
	}
	t.bytes += int64(elementSize + len(key) + len(value))
	if table == schema.Notes {
		t.notes[string(key)] = value
		return nil
	}
	return t.bucket(table).Put(key, value)
}

func (t *transaction) Delete(table schema.Table, key []byte) error {
	if err := t.approach(table, key); err != nil {
		return err
	}
	if table == schema.Notes {
		t.notes[string(key)] = nil
		return nil
	}
	return t.bucket(table).Delete(key)
}

func (t *transaction) writeNotes() (err error) {
	for _, key := range slices.Sorted(maps.Keys(t.notes)) {
		if value := t.notes[key]; value == nil {
			err = t.bucket(schema.Notes).Delete([]byte(key))
		} else {
			err = t.bucket(schema.Notes).Put([]byte(key), value)
		}
		if err != nil {
			return err
		}
	}
	clear(t.notes)
	return nil
}

// writeBehindBytes is the size from which a transaction gains from writeBehind.
const writeBehindBytes = 1 << 20

// commit runs one transaction on the store or on the file that is to become it.
func (db *database) commit(bolt *bbolt.DB, file *os.File, purpose schema.Purpose, change func(schema.Writer) error) error {
	tx, err := bolt.Begin(true)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it only ever says that the transaction was committed
	t := &transaction{tx: tx, notes: make(map[string][]byte), checker: db.leaves}
	for _, name := range bucketNames {
		if _, err := tx.CreateBucketIfNotExists(name); err != nil {
			return err
		}
	}
	if err := change(t); err != nil {
		return err
	}
	if err := t.writeNotes(); err != nil {
		return err
	}
	// The stamp ties the root page to its meta page, so that a stale one cannot pass for it.
	if err := t.bucket(schema.Tree).SetSequence(uint64(tx.ID())); err != nil {
		return err
	}
	bolt.MaxSize, err = db.makeRoom(file, tx.Size(), t.bytes, purpose)
	if err != nil {
		return err
	}
	if t.bytes > writeBehindBytes {
		defer writeBehind(file)()
	}
	call := "commit"
	if db.opts.temporary { // nothing counts until the whole file is synced and gets its name
		bolt.NoSync, bolt.NoGrowSync, call = true, true, "draft"
	}
	err = db.opts.device.do(call, file.Name(), tx.Commit)
	if errors.Is(err, bolterrors.ErrMaxSizeReached) {
		return fmt.Errorf("write %s: %w", db.path, syscall.ENOSPC)
	}
	return err
}
