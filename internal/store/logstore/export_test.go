package logstore

// Eager returns options with which a store compacts once it has this much waste.
func Eager(minWaste int64, readOnly bool) *Options {
	return &Options{ReadOnly: readOnly, minWaste: minWaste}
}

// Compact compacts the store now.
func (s *Store) Compact() error {
	s.log.mu.Lock()
	defer s.log.mu.Unlock()
	return s.log.compact()
}
