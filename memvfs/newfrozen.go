package memvfs

// NewFrozen returns a read-only tree of entries, which are as List("/", -1) gives them. Its Close
// calls release.
func NewFrozen(entries []Entry, release func()) (*Frozen, error) {
	fsys, err := fromEntries(entries)
	if err != nil {
		release()
		return nil, err
	}
	return &Frozen{FS: fsys, unpin: release}, nil
}
