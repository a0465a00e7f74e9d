//go:build !js

package boltstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"go.etcd.io/bbolt"

	"github.com/vfsmirror/vfsmirror/internal/schema"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// compactBytes is how much one transaction of a compaction copies.
const compactBytes = 8 << 20

// prepareDirectory runs once the writer's lock is held. It creates the store if it is missing.
func (db *database) prepareDirectory() error {
	if err := removeIfPresent(db.path + newSuffix); err != nil {
		return err
	}
	if _, err := os.Lstat(db.path); !errors.Is(err, fs.ErrNotExist) || db.opts.MustExist {
		return err
	}
	db.created, db.named = true, true
	return db.build(
		func(bolt *bbolt.DB, file *os.File) error { return db.commit(bolt, file, schema.Grow, schema.Init) },
		os.Link) // unlike a rename, it cannot replace a file that has appeared meanwhile
}

// build fills a new file under a temporary name and then puts it in the store's place, so that a
// crash leaves either a whole store or what was there before.
func (db *database) build(fill func(*bbolt.DB, *os.File) error, place func(from, to string) error) error {
	temporary := db.path + newSuffix
	file, err := os.OpenFile(temporary, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	bolt, err := openBolt(temporary)
	if err == nil {
		err = guarded(func() error { return fill(bolt, file) })
		err = cmp.Or(err, bolt.Close())
	}
	if err = cmp.Or(err, file.Close()); err == nil {
		err = db.opts.device.do("place", db.path, func() error { return place(temporary, db.path) })
	}
	if err = cmp.Or(err, removeIfPresent(temporary)); err != nil {
		return err
	}
	return syncDir(db.opts.device, db.path)
}

// checkNewName refuses a name under which the next writer of another store would delete this one.
func checkNewName(path string) error {
	for _, suffix := range []string{journalSuffix, lockSuffix, SocketSuffix} {
		if strings.HasSuffix(path, suffix) {
			return fmt.Errorf("names that end in %s are kept for the files beside a store: %w", suffix, syscall.EINVAL)
		}
	}
	return nil
}

// Create makes a store at path, which must not exist, from what fill writes to it. The store gets
// its name only once it is whole.
func Create(ctx context.Context, path string, fill func(*Store) error) error {
	final, err := resolve(path)
	if _, statErr := os.Lstat(path); statErr == nil {
		err = syscall.EEXIST
	}
	err = cmp.Or(err, checkNewName(final))
	var lock *writerLock
	if err == nil {
		lock, err = tryLock(final)
	}
	if err != nil {
		return pathError("create", path, err)
	}
	defer lock.release() //nolint:errcheck // the store is whole by then
	temporary := final + newSuffix
	if err := removeIfPresent(temporary); err != nil {
		return err
	}
	s, err := Open(ctx, temporary, nil)
	if err != nil {
		return err
	}
	if err = cmp.Or(fill(s), s.Close()); err == nil {
		err = pathError("create", path, os.Link(temporary, final))
	}
	return cmp.Or(err, removeIfPresent(temporary+journalSuffix), removeIfPresent(temporary), syncDir(nil, final))
}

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
	if err = s.Load(memvfs.NewBuilder(nil)); err == nil {
		err = s.Finish()
	}
	if err == nil {
		err = s.db.compact(ctx)
	}
	if err = cmp.Or(err, s.Close()); err != nil {
		return 0, 0, pathError("compact", path, err)
	}
	return before, s.db.Size(), nil
}

func (db *database) compact(ctx context.Context) error {
	if err := db.checkForWriting(); err != nil {
		return err
	}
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
					if bytes += len(key) + len(value) + elementSize; bytes > compactBytes && len(value) < bytes/2 {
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
