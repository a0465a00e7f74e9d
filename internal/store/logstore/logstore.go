// Package logstore keeps a tree in an append-only log, over two files that it never has to create,
// rename or delete. That is all that a browser's OPFS offers a program that cannot wait.
//
// The first file is the log's home. The second holds room in reserve, and takes the log while the
// first is compacted or full. Whichever has the log is called active, and the other the spare.
// The caller opens both and keeps other writers out.
package logstore

import (
	"cmp"
	"errors"
	"io"

	"github.com/vfsmirror/vfsmirror/internal/store/schema"
)

// File is one of a store's two files. When space runs out, its errors must match syscall.ENOSPC.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Size() (int64, error)
	// Truncate is only asked to shorten the file.
	Truncate(size int64) error
	// Sync returns once all that was written is on the device.
	Sync() error
}

// Options configure Open. The zero value of each field is its default.
type Options struct {
	// MustExist makes empty files fs.ErrNotExist instead of a new store.
	MustExist bool
	// ReadOnly opens a store that must exist, and changes neither file.
	ReadOnly bool

	minWaste int64 // lets tests compact small stores
}

// Store is an open log store. It implements sink.Store.
type Store struct {
	*schema.Store
	log *log
}

// Open opens the store in two files, which must always come in the same order, or creates it if
// they are empty. It reads no content, but for that of the last write before a crash. The files
// are closed with the store, or if Open fails. Nil options are the defaults.
func Open(first, second File, opts *Options) (*Store, error) {
	return open(&log{files: [2]File{first, second}, opts: *cmp.Or(opts, &Options{})})
}

// OpenDamaged opens a store read-only for storecopy.Verify and storecopy.Salvage, however
// damaged it is.
func OpenDamaged(first, second File) (*Store, error) {
	return open(&log{files: [2]File{first, second}, opts: Options{ReadOnly: true}, tolerant: true})
}

func open(l *log) (*Store, error) {
	l.rows = new(index)
	l.opts.minWaste = cmp.Or(l.opts.minWaste, defaultMinWaste)
	if err := l.load(); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return &Store{log: l, Store: schema.New(l, schema.Options{ReadOnly: l.opts.ReadOnly, Recovery: l.recovery})}, nil
}

// Survey is [schema.Store.Survey]. If a whole transaction is lost, nothing tells which files it
// changed, so all of them go under /lost+found: no path may get bytes that are out of date. Nor
// may a name get a snapshot that was deleted, so they start with lost+found too.
func (s *Store) Survey() (*schema.Survey, error) {
	survey, err := s.Store.Survey()
	if err != nil || !s.log.holed {
		return survey, err
	}
	survey.Quarantine()
	for i := range survey.Snapshots {
		survey.Snapshots[i].Name = schema.LostName(i+1, survey.Snapshots[i].Name)
	}
	return survey, nil
}

// Faults lists what [OpenDamaged] found wrong with the log.
func (s *Store) Faults() []error { return s.log.faults }
