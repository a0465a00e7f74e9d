//go:build !js

package boltstore

import (
	"context"
	"errors"
	"os"
	"syscall"

	"github.com/edsrzf/mmap-go"
)

// Shrink is [Compact] for a store that is open for writing. Reads go on, and writes wait. It keeps
// the dead parts of extents, which a reader of the session may still be using.
func (s *Store) Shrink(ctx context.Context) error {
	if s.db.opts.ReadOnly {
		return pathError("compact", s.db.path, syscall.EROFS)
	}
	if s.db.lock == nil { // only a lock file guards the moment at which the copy takes the store's place
		return pathError("compact", s.db.path, syscall.ENOSPC)
	}
	return pathError("compact", s.db.path, s.Paused(func() error {
		if err := s.db.checkForWriting((*checker).checkRest); err != nil {
			return err
		}
		if err := s.db.checkUnreadLeaves(); err != nil {
			return err
		}
		return s.db.rewrite(ctx, nil, s.db.switchTo)
	}))
}

// checkUnreadLeaves ends the checks that the first write put off. A copy must not take rows from a
// damaged leaf, and what is known of this file's pages would be wrong for the copy's.
func (db *database) checkUnreadLeaves() error {
	if db.leaves == nil {
		return nil
	}
	view, err := db.secondView()
	if err != nil {
		return err
	}
	err = view.load()
	if err == nil {
		err = view.checkForWriting((*checker).checkRest)
	}
	if err == nil {
		db.leaves = nil
	}
	return closeAfter(err, view)
}

// secondView maps the file of a store that is paused.
func (db *database) secondView() (*database, error) {
	mapping, err := mmap.Map(db.file, mmap.RDONLY, 0)
	return &database{path: db.path, opts: Options{ReadOnly: true}, mapping: mapping}, err
}

// Examine calls look with a second view of an open store, as from [OpenDamaged]. Writes wait meanwhile.
func (s *Store) Examine(look func(*Store) error) error {
	return s.Paused(func() error {
		db, err := s.db.secondView()
		if err != nil {
			return err
		}
		if err := db.loadDamaged(); err != nil {
			return closeAfter(err, db)
		}
		view := newStore(db)
		view.Connect(s.Remote)
		return closeAfter(look(view), view)
	})
}

// switchTo puts a copy of the store in its place, and goes on with whichever file is then there.
func (db *database) switchTo(from, to string) error {
	db.mu.Lock()
	defer db.mu.Unlock()
	if err := errors.Join(db.letGo(), db.file.Close()); err != nil { // Windows does not replace a file that is open
		return err
	}
	renameErr := os.Rename(from, to)
	if renameErr == nil {
		db.named = false
	}
	var err error
	db.file, err = os.OpenFile(to, os.O_RDWR, 0)
	if err == nil {
		err = db.openBoltLocked()
	}
	return errors.Join(renameErr, err)
}

// regainFile opens the file if switchTo could not, as in a process that had no descriptor left.
func (db *database) regainFile() (err error) {
	if db.file != nil {
		return nil
	}
	db.mu.Lock()
	defer db.mu.Unlock()
	db.file, err = os.OpenFile(db.path, os.O_RDWR, 0)
	return err
}

// Unused returns the bytes of the file that hold nothing, or 0 if that is not known.
func (s *Store) Unused() (bytes int64) {
	_ = s.Paused(func() error {
		return guarded(func() (err error) {
			bytes, err = s.db.freeBytes()
			return err
		})
	})
	return bytes
}

func (db *database) freeBytes() (int64, error) {
	start := make([]byte, 2*pageSize)
	if _, err := db.file.ReadAt(start, 0); err != nil {
		return 0, err
	}
	m, _, err := readMeta(start)
	if err != nil {
		return 0, err
	}
	if _, err := db.file.ReadAt(start[:pageSize], int64(m.freelist)*pageSize); err != nil {
		return 0, err
	}
	_, count := page(start).freeList()
	return int64(count) * pageSize, nil
}
