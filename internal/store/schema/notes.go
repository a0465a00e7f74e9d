package schema

import (
	"bytes"
	"io/fs"
	"strings"
)

// Notes returns the written notes whose keys start with prefix.
func (s *Store) Notes(prefix string) (map[string][]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.loaded {
		return nil, fs.ErrClosed
	}
	rows, err := s.readSection(noteRows)
	if err != nil {
		return nil, err
	}
	notes := make(map[string][]byte)
	for _, r := range rows.Under(noteKey(prefix)) {
		notes[string(r.Key[1:])] = r.Value
	}
	for key, value := range s.pending.Notes {
		delete(notes, key)
		if value != nil && strings.HasPrefix(key, prefix) {
			notes[key] = bytes.Clone(value)
		}
	}
	return notes, nil
}
