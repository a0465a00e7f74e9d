//go:build !js

package boltstore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"sync"
	"syscall"
	"time"

	"github.com/edsrzf/mmap-go"
	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/vfsmirror/vfsmirror/internal/host/filelock"
	"github.com/vfsmirror/vfsmirror/internal/host/homedir"
	"github.com/vfsmirror/vfsmirror/internal/store/schema"
	"github.com/vfsmirror/vfsmirror/sink"
)

// database is the bbolt file. It implements schema.KV.
//
// Until the first write, reads go through mapping. That write checks more pages and hands the
// file, with its lock, over to bbolt.
type database struct {
	path     string
	opts     Options
	lock     *writerLock // nil for a reader, and on a disk with no room for it
	file     *os.File
	recovery string
	faults   []error

	mu      sync.RWMutex // held for writing to replace what follows
	bolt    *bbolt.DB
	mapping mmap.MMap
	reader  schema.Reader // over mapping
	checker *checker      // what is left to check before writing
	closed  bool

	leaves  *checker // knows those that are still unread, once bbolt has the file
	created bool
	named   bool // the file's name is known to be durable
	written bool
}

// openDatabase takes the locks and maps the file, which it creates if it may.
func openDatabase(ctx context.Context, path string, opts Options) (_ *database, err error) {
	db := &database{opts: opts}
	db.path, err = resolve(path)
	if err != nil {
		return nil, err
	}
	if err := sniff(db.path, opts); err != nil {
		return nil, err
	}
	err = filelock.WhileInUse(ctx, opts.LockWait, db.acquire)
	if err == nil {
		db.mapping, err = mmap.Map(db.file, mmap.RDONLY, 0)
	}
	if err != nil {
		return nil, closeAfter(err, db)
	}
	return db, nil
}

// sniff refuses what is plainly no store, before any file is made or removed beside it.
func sniff(path string, opts Options) error {
	switch info, err := os.Stat(path); {
	case errors.Is(err, fs.ErrNotExist) && opts.temporary:
		return nil
	case errors.Is(err, fs.ErrNotExist) && !opts.ReadOnly && !opts.MustExist:
		return checkNewName(path)
	case err != nil:
		return err
	case info.IsDir():
		return fmt.Errorf("%w: it is a directory", sink.ErrNotStore)
	case !info.Mode().IsRegular():
		return fmt.Errorf("%w: it is not a regular file", sink.ErrNotStore)
	case info.Size() == 0:
		return fmt.Errorf("%w: the file is empty", sink.ErrNotStore)
	case opts.ReadOnly: // a reader touches nothing, and may find a store behind lost meta pages
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	start, err := io.ReadAll(io.LimitReader(file, 2*pageSize))
	if _, _, metaErr := readMeta(start); err == nil && errors.Is(metaErr, sink.ErrNotStore) {
		return metaErr
	}
	return err
}

// acquire tries once for the locks. A writer keeps its own while it waits for readers to leave.
func (db *database) acquire() error {
	flag, check := os.O_RDWR, db.lockForWriting
	if db.opts.ReadOnly {
		flag, check = os.O_RDONLY, func() error { return checkNoWriter(db.path) }
	}
	if err := check(); err != nil {
		return err
	}
	file, err := os.OpenFile(db.path, flag, 0)
	if err != nil {
		return err
	}
	if err := db.lockFile(file); err != nil {
		return closeAfter(err, file)
	}
	db.file = file
	return nil
}

// lockForWriting does without the lock file on a disk that is too full for one, or nothing in the
// store could be deleted there.
func (db *database) lockForWriting() (err error) {
	if db.lock != nil {
		return nil
	}
	db.lock, err = tryLock(db.path)
	if err == nil {
		return db.prepareDirectory()
	}
	if _, statErr := os.Lstat(db.path); statErr == nil && isFull(err) && canMarkWriter {
		return nil
	}
	return err
}

// lockFile takes the lock that bbolt takes. A writer that has no lock file also marks the store
// itself, to keep other writers out while bbolt is reopened.
func (db *database) lockFile(file *os.File) error {
	locked, err := filelock.Try(file, !db.opts.ReadOnly)
	switch {
	case err != nil:
		return err
	case !locked:
		return fmt.Errorf("%w by another process, which is probably reading it", sink.ErrInUse)
	case hasWriterMark(file):
		return fmt.Errorf("%w by another process", sink.ErrInUse)
	case db.lock == nil && !db.opts.ReadOnly:
		return markWriter(file)
	}
	return nil
}

// load checks the pages that the tree is loaded from.
func (db *database) load() error {
	return guarded(func() (err error) {
		f := &pages{file: db.mapping}
		var valid int
		f.meta, valid, err = readMeta(f.file)
		if err != nil {
			return err
		}
		if valid == 1 {
			db.recovery = "one of its two meta pages is damaged, which loses the last write unless it was closed"
		}
		db.reader, db.checker = f, newChecker(f)
		if err := f.readBuckets(); err != nil && uint64(len(f.file))/pageSize >= f.pages {
			return err
		}
		db.checker.checkTree()
		return db.checker.err()
	})
}

// guarded turns a fault in a mapping, as from a bad sector or a file cut while open, into an error.
func guarded(read func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case interface{ Addr() uintptr }:
			err = sink.Damaged("the device cannot read part of it, or it was cut short while open")
		default:
			err = sink.Damaged("reading it failed: %v", cause)
		}
	}()
	return read()
}

// View implements schema.KV.
func (db *database) View(read func(schema.Reader) error) error {
	db.mu.RLock()
	defer db.mu.RUnlock()
	switch {
	case db.closed:
		return fs.ErrClosed
	case db.reader != nil:
		return guarded(func() error { return read(db.reader) })
	case db.bolt == nil:
		return fmt.Errorf("the store could not be reopened: %w", syscall.EIO)
	}
	return guarded(func() error {
		return db.bolt.View(func(tx *bbolt.Tx) error {
			now, err := committed(tx)
			if err != nil {
				return err
			}
			r := &boltReader{pages: now, source: db.file}
			defer r.release()
			return read(r)
		})
	})
}

// Update implements schema.KV.
func (db *database) Update(purpose schema.Purpose, change func(schema.Writer) error) error {
	if db.bolt == nil {
		if err := db.startWriting(); err != nil {
			return err
		}
	}
	if err := db.settleName(); err != nil {
		return err
	}
	db.written = true
	return guarded(func() error { return db.commit(db.bolt, db.file, purpose, change) })
}

// Settle implements schema.KV. After a failed fsync the kernel may have marked pages clean that
// the device never got, so the meta pages are written again; all other pages were flushed before them.
func (db *database) Settle() error {
	if err := db.regainFile(); err != nil {
		return err
	}
	if !db.created || db.written {
		if err := db.opts.device.do("sync", db.path, db.rewriteMeta); err != nil {
			return err
		}
	}
	if err := db.settleName(); err != nil {
		return err
	}
	if db.reader != nil {
		return nil
	}
	return db.reopen()
}

// settleName makes the file's name durable. Whoever created or compacted it may not have got that far.
func (db *database) settleName() error {
	if db.named {
		return nil
	}
	err := syncDir(db.opts.device, db.path)
	db.named = err == nil
	return err
}

// startWriting hands the file to bbolt.
func (db *database) startWriting() error {
	if err := db.checkForWriting((*checker).checkOutline); err != nil {
		return err
	}
	if err := db.Settle(); err != nil || db.bolt != nil {
		return err
	}
	return db.reopen()
}

func (db *database) rewriteMeta() error {
	metas := make([]byte, 2*pageSize)
	if _, err := db.file.ReadAt(metas, 0); err != nil {
		return err
	}
	if _, err := db.file.WriteAt(metas, 0); err != nil {
		return err
	}
	return datasync(db.file)
}

// reopen gives the file to a new bbolt, which has no memory of any failure.
func (db *database) reopen() error {
	db.mu.Lock()
	defer db.mu.Unlock()
	if err := db.letGo(); err != nil {
		return err
	}
	if err := filelock.Unlock(db.file); err != nil {
		return err
	}
	return db.openBoltLocked()
}

func (db *database) openBoltLocked() error {
	return guarded(func() (err error) {
		db.bolt, err = openBolt(db.path)
		return err
	})
}

func openBolt(path string) (*bbolt.DB, error) {
	bolt, err := bbolt.Open(path, 0o600, &bbolt.Options{
		Timeout:      time.Second,
		PageSize:     pageSize,
		FreelistType: bbolt.FreelistMapType,
		NoStatistics: true,
		OpenFile: func(name string, flag int, perm os.FileMode) (*os.File, error) {
			return os.OpenFile(name, flag&^os.O_CREATE, perm) // a store that was deleted must not come back empty
		},
	})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, fmt.Errorf("%w by another process", sink.ErrInUse)
	} else if err != nil {
		return nil, err
	}
	bolt.AllocSize = 0 // the file grows by what is written, with no holes
	return bolt, nil
}

func (db *database) letGo() (err error) {
	if db.mapping != nil {
		err = db.mapping.Unmap()
	}
	if db.bolt != nil {
		err = errors.Join(err, db.bolt.Close())
	}
	db.mapping, db.reader, db.bolt = nil, nil, nil
	return err
}

// Size implements schema.KV.
func (db *database) Size() int64 {
	info, err := os.Stat(db.path)
	if err != nil {
		return 0
	}
	return info.Size()
}

// closeFile closes all but the writer's lock.
func (db *database) closeFile() error {
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.closed {
		return nil
	}
	db.closed = true
	if db.bolt != nil && db.written {
		trim(db.bolt, db.file)
	}
	err := db.letGo()
	if db.file != nil {
		err = errors.Join(err, db.file.Close())
	}
	return err
}

// Close implements schema.KV.
func (db *database) Close() error {
	err := db.closeFile()
	if db.lock != nil {
		err = errors.Join(err, db.lock.release())
		db.lock = nil
	}
	return err
}

func (db *database) remove() error {
	if err := db.load(); errors.Is(err, sink.ErrNotStore) {
		return err
	}
	if err := db.closeFile(); err != nil {
		return err
	}
	// The store goes first: a journal without it is a leftover, but it without its journal is damaged.
	if err := os.Remove(db.path); err != nil {
		return err
	}
	if info, err := os.Lstat(db.path + SocketSuffix); err == nil && info.Mode().Type() == fs.ModeSocket {
		_ = os.Remove(db.path + SocketSuffix) // a killed owner's, and harmless if it stays
	}
	if err := removeIfPresent(db.path + journalSuffix); err != nil {
		return err
	}
	if err := homedir.Remove(db.path + homedir.Suffix); err != nil {
		return err
	}
	return syncDir(db.opts.device, db.path)
}

// syncDir makes the names in the directory of path durable.
func syncDir(device device, path string) error {
	if runtime.GOOS == "windows" { // it cannot, and NTFS logs them
		return nil
	}
	return device.do("syncdir", path, func() error {
		dir, err := os.Open(filepath.Dir(path))
		if err != nil {
			return err
		}
		return errors.Join(dir.Sync(), dir.Close())
	})
}
