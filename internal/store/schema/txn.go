package schema

import (
	"bytes"
	"slices"
)

// txn is one transaction of the KV, with what memory must do if it happens.
type txn struct {
	Writer
	header header
	after  []func()
	arena  encoder // holds the small values that were put
}

// update runs one transaction, which also rewrites the header.
func (s *Store) update(purpose Purpose, change func(*txn) error) error {
	if err := s.resolve(); err != nil {
		return err
	}
	tx := &txn{header: s.header}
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

// set replaces the row at key, whose value is old, and keeps the table's sum. A nil body deletes.
func (tx *txn) set(t Table, key, old, body []byte) error {
	tx.header.sums[t] -= uint64(sumOf(old))
	if body == nil {
		if old == nil {
			return nil
		}
		return tx.Delete(t, key)
	}
	value := seal(key, body)
	tx.header.sums[t] += uint64(sumOf(value))
	if bytes.Equal(value, old) {
		return nil
	}
	return tx.Put(t, key, value)
}

// replace is set for a row whose old value is not known.
func (tx *txn) replace(t Table, key, body []byte) error {
	old, err := tx.Get(t, key)
	if err != nil {
		return err
	}
	return tx.set(t, key, old, body)
}
