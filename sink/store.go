// Package sink says what a store must do to keep a tree.
//
// mirror.OpenStore takes any [Store]. It folds the tree's commits into batches and writes them
// behind the tree's back, with retries, backpressure and a flush barrier. Package sinktest checks
// a store, and examples/store is a whole one.
package sink

import (
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/vfsmirror/vfsmirror/memvfs"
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

// A NoteKeeper is a store that keeps [Batch.Notes]. A directory sync needs one.
type NoteKeeper interface {
	// Notes returns the written notes whose keys start with prefix.
	Notes(prefix string) (map[string][]byte, error)
}

// Info describes a store.
type Info struct {
	ID         string   // random, and the same for the store's whole life
	Format     int      // the version of its format
	Generation uint64   // grows with each write
	Roots      []string // the durable subtrees, sorted; none in a new store
	StoreBytes int64    // its size on disk, without a journal
	Recovery   string   // what opening it had to recover from; empty after a clean close

	// Package mirror sets these for a store that has a repository.
	Repo            string    // where that is
	Template        string    // the name of the template that the store is a clone of
	TemplateVersion uint64    // its version
	Session         string    // the name that the store is pushed under
	SessionID       string    // unlike the name, never that of another session; empty before the first push
	Pushed          time.Time // when it last was pushed
	Unpushed        bool      // it has changed since
}

// Status says how far the store is behind the tree.
type Status struct {
	PendingBytes int64         // about how much is not yet durable
	Lag          time.Duration // the age of the oldest change that is not yet durable
	LastError    error         // why the last write failed; nil once one has succeeded

	// These say the same of the repository, for a session that is pushed.
	PushLag   time.Duration
	PushError error
}

// Errors of opening and reading a store. They match with [errors.Is].
var (
	ErrInUse       = errors.New("store is in use")
	ErrDamaged     = errors.New("store is damaged")
	ErrNewerFormat = errors.New("store has a newer format")
	ErrNotStore    = errors.New("not a vfsmirror store")
)

// Damaged returns the error by which a store reports damage. It matches ErrDamaged and, for callers
// of the tree, EIO.
func Damaged(format string, args ...any) error { return damage(fmt.Sprintf(format, args...)) }

type damage string

func (d damage) Error() string   { return ErrDamaged.Error() + ": " + string(d) }
func (d damage) Unwrap() []error { return []error{ErrDamaged, syscall.EIO} }
