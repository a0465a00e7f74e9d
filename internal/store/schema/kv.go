// Package schema keeps a tree in an ordered key-value store, with a journal in front of it for
// small flushes. docs/format.md describes the rows.
package schema

import "github.com/vfsmirror/vfsmirror/internal/store/journal"

// A Table is one key space. No key occurs in two of them.
type Table uint8

// The tables.
const (
	Tree    Table = iota // the header, inodes, extent references and entries: all that Load reads
	Notes                // all else but content: snapshots, notes of a sync, and what pushes need
	Extents              // content
	Tables               // their number
)

func (t Table) String() string { return [...]string{"tree", "notes", "extents"}[t] }

// A Reader sees one state of the store. Its slices last until the transaction ends.
type Reader interface {
	// Get returns nil for a missing key.
	Get(t Table, key []byte) ([]byte, error)
	// Size is the length of the value that Get would return, without reading it.
	Size(t Table, key []byte) (int, error)
	// Scan visits the rows from a key on, in order, until visit returns false. For Extents it may
	// leave the values out.
	Scan(t Table, from []byte, visit func(key, value []byte) bool) error
}

// A Writer changes the store. It may keep the slices that it is given until the transaction ends.
type Writer interface {
	// Get and Scan are those of a Reader, but not for Extents.
	Get(t Table, key []byte) ([]byte, error)
	Scan(t Table, from []byte, visit func(key, value []byte) bool) error
	Put(t Table, key, value []byte) error
	Delete(t Table, key []byte) error
}

// Purpose tells a store that is short of space whether a transaction may use its last reserve.
type Purpose bool

// The purposes.
const (
	Grow Purpose = false
	Free Purpose = true
)

// KV is an ordered key-value store.
type KV interface {
	// View may be called from any goroutine at any time, also after Close, but not from inside
	// View or Update.
	View(func(Reader) error) error
	// Update is atomic, and returns nil once it is on the device. After an error it may have
	// happened or not.
	Update(Purpose, func(Writer) error) error
	// Settle makes the state that View sees durable. It follows a crash or a failed Update.
	Settle() error
	// Size is the number of bytes that the store takes.
	Size() int64
	Close() error
}

// JournalFile is the place of a store's journal.
type JournalFile interface {
	// Create makes an empty file, calls fill, and then makes the file's name durable.
	Create(fill func(journal.File) error) error
	// Open returns an error that matches fs.ErrNotExist if there is no journal.
	Open() (journal.File, error)
	// Remove does nothing if there is no journal.
	Remove() error
}
