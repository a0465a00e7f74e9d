package schema

import (
	"bytes"
	"io/fs"
	"strings"

	"github.com/vfsmirror/vfsmirror/sink"
)

// Notes returns the written notes whose keys start with prefix.
func (s *Store) Notes(prefix string) (map[string][]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.loaded {
		return nil, fs.ErrClosed
	}
	notes := make(map[string][]byte)
	err := s.scanNotes(noteKey(prefix), func(key string, body []byte) { notes[key] = append([]byte{}, body...) })
	if err != nil {
		return nil, err
	}
	for key, value := range s.pending.Notes {
		delete(notes, key)
		if value != nil && strings.HasPrefix(key, prefix) {
			notes[key] = bytes.Clone(value)
		}
	}
	return notes, nil
}

// scanNotes visits the intact rows of the Notes table that start with prefix, by their keys
// without the first byte. It reads the whole table, since only that shows that no row is missing.
func (s *Store) scanNotes(prefix []byte, visit func(key string, body []byte)) error {
	return s.kv.View(func(r Reader) error {
		h, headerErr := readHeader(r) // a salvage wants the rows even without it
		var sum uint64
		scanErr := r.Scan(Notes, nil, func(key, value []byte) bool {
			if body, intact := unseal(key, value); intact {
				sum += uint64(sumOf(value))
				if bytes.HasPrefix(key, prefix) {
					visit(string(key[1:]), body)
				}
			}
			return true
		})
		if headerErr != nil {
			return headerErr
		}
		if scanErr != nil || sum == h.sums[Notes] {
			return scanErr
		}
		return sink.Damaged("snapshots or notes that are kept beside its tree are missing or fail their checksum")
	})
}
