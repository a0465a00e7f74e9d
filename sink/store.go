package sink

import (
	"github.com/vfsmirror/vfsmirror/internal/store/batch"
	"github.com/vfsmirror/vfsmirror/internal/store/schema"
	"github.com/vfsmirror/vfsmirror/internal/store/storeerr"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// Errors of opening and reading a store. They match with [errors.Is].
var (
	ErrInUse       = storeerr.ErrInUse
	ErrDamaged     = storeerr.ErrDamaged
	ErrNewerFormat = storeerr.ErrNewerFormat
	ErrNotStore    = storeerr.ErrNotStore
)

// A Store keeps a tree. Load is called once, then Write by one goroutine at a time, then Close.
type Store interface {
	// Load adds the stored tree to b and grafts its roots. It gives the exact tree or an error.
	Load(b *memvfs.Builder) error
	// Info describes the store, once it is loaded. It may be called at any time.
	Info() Info
	// Write returns nil once the batch is on the device. After an error, the next batch includes
	// this one. The store may keep the batch's inodes but must not change the batch.
	Write(*Batch) error
	// Close lets go of the store, even if it returns an error.
	Close() error
}

// A Stager is a store that reads content on demand, and so gains from [Batch.Staged].
type Stager interface {
	// Claim is [memvfs.Backing.Claim] for the store's backing.
	Claim(memvfs.Content) (memvfs.Content, error)
}

// A NoteKeeper is a store that keeps [Batch.Notes].
type NoteKeeper interface {
	// Notes returns the written notes whose keys start with prefix.
	Notes(prefix string) (map[string][]byte, error)
}

// A Noter is the origin of a commit that carries notes: they become durable with that commit or
// not at all. See [memvfs.FS.WithOrigin].
type Noter interface {
	// Notes maps keys to new values; nil deletes. It is called under the tree's lock.
	Notes() map[string][]byte
}

type (
	// A Batch is the net effect of consecutive commits.
	Batch = batch.Batch
	// An Inode is the latest state of an inode in a batch.
	Inode = batch.Inode
	// A Name is an entry of a directory in a batch.
	Name = batch.Name
	// Info describes a store.
	Info = schema.Info
)
