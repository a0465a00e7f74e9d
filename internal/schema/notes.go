package schema

import (
	"bytes"
	"cmp"
	"strings"

	"github.com/vfsmirror/vfsmirror/internal/storeerr"
)

// readNotes reads the whole table, since only that shows that no row is missing.
func (s *Store) readNotes(prefix string) (map[string][]byte, error) {
	notes := make(map[string][]byte)
	err := s.kv.View(func(r Reader) error {
		h, headerErr := readHeader(r)
		sum, intact := uint64(0), true
		scanErr := r.Scan(Notes, nil, func(key, value []byte) bool {
			var body []byte
			if body, intact = unseal(key, value); intact && bytes.HasPrefix(key, noteKey(prefix)) {
				notes[string(key[1:])] = append([]byte{}, body...)
			}
			sum += uint64(sumOf(value))
			return intact
		})
		if err := cmp.Or(headerErr, scanErr); err != nil || intact && sum == h.sums[Notes] {
			return err
		}
		return storeerr.Damaged("notes that are kept beside its tree are missing or fail their checksum")
	})
	if err != nil {
		return nil, err
	}
	for key, value := range s.pending.Notes {
		if delete(notes, key); value != nil && strings.HasPrefix(key, prefix) {
			notes[key] = bytes.Clone(value)
		}
	}
	return notes, nil
}
