//go:build !js

// Package boltstore keeps a tree in one bbolt file, with a journal beside it while it is open.
//
// bbolt trusts its file: it follows any page number, and overwrites any page that the freelist
// names. So the file is read by a reader of our own, which checks each step, and bbolt is
// let near a page only after that page has been checked.
//
//   - Opening checks both meta pages, the file's length, the freelist, every page and row of the tree
//     table, and the root page, which each commit stamps with its transaction id.
//   - Reading content checks the pages on the way to the extent, and its checksum.
//   - The first write checks every other page but the leaves that hold content: each has one use, and
//     keys are in order. It also checks the length of each such leaf that a free page follows.
//   - Adding or deleting an extent checks its leaf and both neighbours, which bbolt may merge with it.
//   - Verifying and compacting check every page, and that each is either used or free.
//
// On Linux the file ends in a reserve of allocated blocks, which only a transaction that deletes
// something may use. Without it, a full disk could not be emptied from inside the session. On a disk
// that is too full for STORE-lock, as XFS can be, the writer locks the first byte of the store instead.
package boltstore

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/host/homedir"
	"github.com/vfsmirror/vfsmirror/internal/store/logfiles"
	"github.com/vfsmirror/vfsmirror/internal/store/schema"
)

// SocketSuffix names the socket on which a store's owner may serve it.
const SocketSuffix = "-sock"

const (
	journalSuffix = "-wal"
	lockSuffix    = "-lock"
	newSuffix     = "-vfsmirror-tmp" // a store in the making; deleted on sight
)

// Options configure Open. The zero value of each field is its default.
type Options struct {
	// MustExist makes a missing store an error instead of creating it.
	MustExist bool
	// ReadOnly opens a store that must exist, and changes no file. Readers can share a store.
	ReadOnly bool
	// LockWait is how long to wait for a store that is in use. Default 1 s; negative, not at all.
	LockWait time.Duration
	// MaxBytes, if not 0, is the size of the file at which the disk counts as full.
	MaxBytes int64
	// Connect follows the link of the store at a path to its repository.
	Connect func(path string, link schema.Link) (schema.Remote, error)

	journalBlocks int
	temporary     bool // a store in the making, under a name that no other may have
	cachedJournal bool // written through the page cache, as where that cannot be bypassed
	device        device
}

// device stands around each call that changes the disk, so that tests can fail it or crash in it.
type device func(call, path string, do func() error) error

func (d device) do(call, path string, do func() error) error {
	if d == nil {
		return asOnLinux(do())
	}
	return d(call, path, do)
}

// Store is an open bbolt store. It implements sink.Store.
type Store struct {
	*schema.Store
	db *database
}

// Open opens the store at path, creating it if it is missing. Nil options are the defaults.
func Open(ctx context.Context, path string, opts *Options) (*Store, error) {
	return open(ctx, path, *cmp.Or(opts, &Options{}), (*database).load)
}

// OpenDamaged opens a store read-only for [Store.Survey], however damaged it is.
func OpenDamaged(ctx context.Context, path string, opts *Options) (*Store, error) {
	o := *cmp.Or(opts, &Options{})
	o.ReadOnly = true
	return open(ctx, path, o, (*database).loadDamaged)
}

func open(ctx context.Context, path string, opts Options, load func(*database) error) (*Store, error) {
	db, err := openDatabase(ctx, path, opts)
	if err == nil {
		err = load(db)
		if err == nil && !opts.ReadOnly { // now, since a flush with nothing to write also promises the tree
			err = db.settleName()
		}
		if err != nil {
			err = errors.Join(err, db.Close())
		}
	}
	if err != nil {
		return nil, pathError("open", path, err)
	}
	return newStore(db), nil
}

func newStore(db *database) *Store {
	opts := &db.opts
	s := &Store{db: db, Store: schema.New(db, schema.Options{
		ReadOnly:      opts.ReadOnly,
		Journal:       journalFile{path: db.path + journalSuffix, readOnly: opts.ReadOnly, cached: opts.cachedJournal, device: opts.device},
		JournalBlocks: opts.journalBlocks,
		Codec:         lz4Codec{},
		Recovery:      db.recovery,
	})}
	if opts.Connect != nil {
		s.Connect(func(link schema.Link) (schema.Remote, error) { return opts.Connect(db.path, link) })
	}
	return s
}

// Path is the store's absolute path, with symlinks resolved.
func (s *Store) Path() string { return s.db.path }

// Created reports whether Open made the file.
func (s *Store) Created() bool { return s.db.created }

// Faults lists what [OpenDamaged] found wrong with the file's pages.
func (s *Store) Faults() []error { return s.db.faults }

// Files returns the paths of the store and of the files that may lie beside it.
func Files(path string) []string {
	if resolved, err := resolve(path); err == nil {
		path = resolved
	}
	return []string{path, path + journalSuffix, path + lockSuffix, path + newSuffix, path + SocketSuffix, path + homedir.Suffix, path + logfiles.SpareSuffix}
}

// Remove deletes a store that is not in use, with its journal and its programs' home. It refuses a file that is not a store.
func Remove(ctx context.Context, path string, opts *Options) error {
	db, err := openDatabase(ctx, path, Options{MustExist: true, LockWait: cmp.Or(opts, &Options{}).LockWait})
	if err != nil {
		return pathError("remove", path, err)
	}
	err = db.remove()
	return pathError("remove", path, errors.Join(err, db.Close()))
}

// resolve gives each store one name, so that all who open it find the same journal and lock.
func resolve(path string) (string, error) {
	if path == "" {
		return "", fs.ErrNotExist
	}
	resolved, err := filepath.EvalSymlinks(path)
	if _, lstatErr := os.Lstat(path); errors.Is(err, fs.ErrNotExist) && lstatErr != nil {
		dir, name := filepath.Split(path)
		resolved, err = filepath.EvalSymlinks(dir + ".")
		resolved = filepath.Join(resolved, name)
	}
	if err != nil {
		return "", err
	}
	return filepath.Abs(resolved)
}

// pathError names the store once, as the caller wrote it.
func pathError(op, path string, err error) error {
	if err == nil {
		return nil
	}
	if inner, ok := err.(*fs.PathError); ok { //nolint:errorlint // only a bare one repeats the path
		err = inner.Err
	}
	return &fs.PathError{Op: op, Path: path, Err: asOnLinux(err)}
}

func removeIfPresent(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// closeAfter closes c whatever err is, and returns the earlier error.
func closeAfter(err error, c io.Closer) error {
	closeErr := c.Close()
	if err != nil {
		return err
	}
	return closeErr
}
