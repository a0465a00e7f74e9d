//go:build !js

package boltstore

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"go.etcd.io/bbolt"

	"github.com/vfsmirror/vfsmirror/internal/host/homedir"
	"github.com/vfsmirror/vfsmirror/internal/store/logfiles"
	"github.com/vfsmirror/vfsmirror/internal/store/schema"
)

// prepareDirectory runs once the writer's lock is held. It creates the store if it is missing.
func (db *database) prepareDirectory() error {
	if err := removeIfPresent(db.path + newSuffix); err != nil {
		return err
	}
	if _, err := os.Lstat(db.path); !errors.Is(err, fs.ErrNotExist) || db.opts.MustExist {
		return err
	}
	if err := homedir.Remove(db.path + homedir.Suffix); err != nil { // of an earlier store of this name
		return err
	}
	db.created, db.named = true, true
	start := func(bolt *bbolt.DB, file *os.File) error { return db.commit(bolt, file, schema.Grow, schema.Init) }
	if db.opts.temporary {
		return writeBolt(db.path, start)
	}
	return db.build(start, placeNew)
}

// placeNew gives a file a name that must be free. Unlike a rename, a link cannot replace a file that
// has appeared meanwhile. Where there are no links, as on exFAT, the writer's lock keeps other stores away.
func placeNew(from, to string) error {
	err := os.Link(from, to)
	if err == nil {
		return nil
	}
	if _, statErr := os.Lstat(to); !errors.Is(statErr, fs.ErrNotExist) {
		return err
	}
	return os.Rename(from, to)
}

// publish writes a file under a temporary name and then puts it at path, so that a crash leaves
// either the whole file or what was there before.
func publish(device device, path string, write func(temporary string) error, place func(from, to string) error) error {
	temporary := path + newSuffix
	err := write(temporary)
	if err == nil {
		err = device.do("place", path, func() error { return place(temporary, path) })
	}
	removeErr := removeIfPresent(temporary)
	if err != nil {
		return err
	}
	if removeErr != nil {
		return removeErr
	}
	return syncDir(device, path)
}

// build publishes a new bbolt file in the store's place.
func (db *database) build(fill func(*bbolt.DB, *os.File) error, place func(from, to string) error) error {
	return publish(db.opts.device, db.path, func(temporary string) error { return writeBolt(temporary, fill) }, place)
}

func writeBolt(path string, fill func(*bbolt.DB, *os.File) error) error {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	overwriteInPlace(file)
	bolt, err := openBolt(path)
	if err == nil {
		err = guarded(func() error { return fill(bolt, file) })
		err = closeAfter(err, bolt)
	}
	return closeAfter(err, file)
}

func syncFile(device device, path string) error {
	return device.do("sync", path, func() error {
		file, err := os.OpenFile(path, os.O_RDWR, 0)
		if err != nil {
			return err
		}
		return closeAfter(file.Sync(), file)
	})
}

// checkNewName refuses a name under which the next writer of another store would delete this one.
func checkNewName(path string) error {
	for _, suffix := range []string{journalSuffix, lockSuffix, SocketSuffix, newSuffix, homedir.Suffix, logfiles.SpareSuffix} {
		if strings.HasSuffix(path, suffix) {
			return fmt.Errorf("names that end in %s are kept for the files beside a store: %w", suffix, syscall.EINVAL)
		}
	}
	return nil
}

// Create makes a store at path, which must not exist, from what fill writes to it. The store gets
// its name only once it is whole, and is durable when Create returns nil. An error leaves nothing.
func Create(ctx context.Context, path string, fill func(*Store) error) error {
	return create(ctx, path, nil, fill)
}

func create(ctx context.Context, path string, device device, fill func(*Store) error) error {
	final, err := resolve(path)
	if _, statErr := os.Lstat(path); statErr == nil {
		err = syscall.EEXIST
	}
	if err == nil {
		err = checkNewName(final)
	}
	var lock *writerLock
	if err == nil {
		lock, err = tryLock(final)
	}
	if err != nil {
		return pathError("create", path, err)
	}
	defer lock.release() //nolint:errcheck // the store is whole by then

	placed := false
	err = publish(device, final, func(temporary string) error {
		if err := removeIfPresent(temporary); err != nil {
			return err
		}
		if err := homedir.Remove(final + homedir.Suffix); err != nil { // of an earlier store of this name
			return err
		}
		s, err := Open(ctx, temporary, &Options{device: device, temporary: true})
		if err != nil {
			return err
		}
		err = fill(s)
		err = closeAfter(err, s)
		err = errors.Join(err, removeIfPresent(temporary+journalSuffix))
		if err != nil {
			return err
		}
		return syncFile(device, temporary)
	}, func(from, to string) error {
		err := placeNew(from, to)
		placed = err == nil
		return pathError("create", path, err)
	})
	if err != nil && placed { // it may not be durable, and would be in the way of the next try
		_ = os.Remove(final)
	}
	return err
}
