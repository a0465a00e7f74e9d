//go:build !js

package boltstore

import (
	"cmp"
	"context"
	"io/fs"
	"os"
	"syscall"

	"go.etcd.io/bbolt"

	"github.com/vfsmirror/vfsmirror/internal/store/schema"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// compactBytes is how much one transaction of a compaction copies.
const compactBytes = 8 << 20

// Compact rewrites a store without its free pages and the dead parts of its extents, and returns
// its sizes before and after. It needs the store to itself, and room for the copy. A crash leaves
// the old file or the new.
func Compact(ctx context.Context, path string, opts *Options) (before, after int64, err error) {
	o := *cmp.Or(opts, &Options{})
	o.MustExist, o.ReadOnly = true, false
	s, err := Open(ctx, path, &o)
	if err != nil {
		return 0, 0, err
	}
	before = s.db.Size()
	err = s.compact(ctx)
	err = closeAfter(err, s)
	if err != nil {
		return 0, 0, pathError("compact", path, err)
	}
	return before, s.db.Size(), nil
}

func (s *Store) compact(ctx context.Context) error {
	if s.db.lock == nil { // only a lock file guards the moment at which the copy takes the store's place
		return syscall.ENOSPC
	}
	if err := s.Load(memvfs.NewBuilder(nil)); err != nil {
		return err
	}
	if err := s.db.checkForWriting((*checker).checkRest); err != nil { // the copy would lose what a salvage could still find
		return err
	}
	if err := s.Finish(); err != nil {
		return err
	}
	scrubber, err := s.Scrubber()
	if err != nil {
		return err
	}
	return s.db.rewrite(ctx, scrubber, func(from, to string) error {
		if err := s.db.closeFile(); err != nil { // Windows does not replace a file that is open
			return err
		}
		return os.Rename(from, to)
	})
}

// rewrite makes a copy of the store, and has place put it where the store is. scrubber may be nil.
func (db *database) rewrite(ctx context.Context, scrubber *schema.Scrubber, place func(from, to string) error) error {
	info, err := db.file.Stat()
	if err != nil {
		return err
	}
	return db.build(func(bolt *bbolt.DB, file *os.File) error {
		for table := range schema.Tables {
			if err := db.copyTable(ctx, bolt, file, table, scrubber); err != nil {
				return err
			}
		}
		// Both meta pages must lead to the whole copy.
		if err := db.commit(bolt, file, schema.Grow, func(schema.Writer) error { return nil }); err != nil {
			return err
		}
		trim(bolt, file)
		if err := keepOwnerAndMode(file, info); err != nil {
			return err
		}
		return file.Sync()
	}, place)
}

// keepOwnerAndMode changes only what differs, since a file system without owners or modes refuses.
func keepOwnerAndMode(file *os.File, old fs.FileInfo) error {
	if err := keepOwner(file, old); err != nil {
		return err
	}
	info, err := file.Stat()
	if err != nil || info.Mode() == old.Mode() {
		return err
	}
	return file.Chmod(old.Mode())
}

func (db *database) copyTable(ctx context.Context, bolt *bbolt.DB, file *os.File, table schema.Table, scrubber *schema.Scrubber) error {
	return db.View(func(r schema.Reader) error {
		next := []byte{0}
		for next != nil {
			if err := ctx.Err(); err != nil {
				return err
			}
			err := db.commit(bolt, file, schema.Grow, func(w schema.Writer) (err error) {
				next, err = copyRows(w, r, table, next, scrubber)
				return err
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// copyRows copies one transaction's worth of rows from a key on. It returns the next key, or nil at the end.
func copyRows(w schema.Writer, r schema.Reader, table schema.Table, from []byte, scrubber *schema.Scrubber) (next []byte, err error) {
	bytes := 0
	scanErr := r.Scan(table, from, func(key, value []byte) bool {
		bytes += len(key) + len(value) + elementSize
		if bytes > compactBytes && len(value) < bytes/2 {
			next = key
			return false
		}
		if table == schema.Extents && scrubber != nil {
			value = scrubber.Scrub(key, value)
		}
		err = w.Put(table, key, value)
		return err == nil
	})
	if err != nil {
		return nil, err
	}
	return next, scanErr
}
