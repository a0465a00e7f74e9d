//go:build !js

package boltstore

import (
	"cmp"
	"context"
	"os"

	"go.etcd.io/bbolt"

	"github.com/vfsmirror/vfsmirror/internal/store/schema"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// compactBytes is how much one transaction of a compaction copies.
const compactBytes = 8 << 20

// Compact rewrites a store without its free pages, and returns its sizes before and after. It
// needs the store to itself, and room for the copy. A crash leaves the old file or the new.
func Compact(ctx context.Context, path string, opts *Options) (before, after int64, err error) {
	o := *cmp.Or(opts, &Options{})
	o.MustExist, o.ReadOnly = true, false
	s, err := Open(ctx, path, &o)
	if err != nil {
		return 0, 0, err
	}
	before = s.db.Size()
	err = s.Load(memvfs.NewBuilder(nil))
	if err == nil {
		err = s.db.checkForWriting((*checker).checkRest) // the copy would lose what a salvage could still find
	}
	if err == nil {
		err = s.Finish()
	}
	if err == nil {
		err = s.db.compact(ctx)
	}
	err = cmp.Or(err, s.Close())
	if err != nil {
		return 0, 0, pathError("compact", path, err)
	}
	return before, s.db.Size(), nil
}

func (db *database) compact(ctx context.Context) error {
	info, err := db.file.Stat()
	if err != nil {
		return err
	}
	return db.build(func(bolt *bbolt.DB, file *os.File) error {
		for table := range schema.Tables {
			if err := db.copyTable(ctx, bolt, file, table); err != nil {
				return err
			}
		}
		// Both meta pages must lead to the whole copy.
		if err := db.commit(bolt, file, schema.Grow, func(schema.Writer) error { return nil }); err != nil {
			return err
		}
		trim(bolt, file)
		return cmp.Or(keepOwner(file, info), file.Chmod(info.Mode()), file.Sync())
	}, func(from, to string) error {
		return cmp.Or(db.closeFile(), os.Rename(from, to))
	})
}

func (db *database) copyTable(ctx context.Context, bolt *bbolt.DB, file *os.File, table schema.Table) error {
	return db.View(func(r schema.Reader) (err error) {
		for from := []byte{0}; from != nil && err == nil; {
			err = db.commit(bolt, file, schema.Grow, func(w schema.Writer) (err error) {
				start, bytes := from, 0
				from = nil
				scanErr := r.Scan(table, start, func(key, value []byte) bool {
					bytes += len(key) + len(value) + elementSize
					if bytes > compactBytes && len(value) < bytes/2 {
						from = key
						return false
					}
					err = w.Put(table, key, value)
					return err == nil
				})
				return cmp.Or(err, scanErr, ctx.Err())
			})
		}
		return err
	})
}
