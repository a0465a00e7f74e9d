//go:build !js

package boltstore

import (
	"errors"
	"os"
	"runtime"
	"syscall"

	"go.etcd.io/bbolt"

	"github.com/vfsmirror/vfsmirror/internal/store/schema"
)

const baseReserve = 2 << 20

// reserveFor is the room kept at the end of a file whose pages take so many bytes. bbolt writes
// new pages even to delete, so without it a full disk could never be emptied from inside.
func reserveFor(used int64) int64 { return min(used, baseReserve) + used/128 }

// makeRoom allocates disk blocks for a transaction that puts so many bytes, and for the reserve.
// If the disk is full it returns the size that the transaction must stay within, and otherwise 0.
func (db *database) makeRoom(file *os.File, used, put int64, purpose schema.Purpose) (limit int, err error) {
	info, err := file.Stat()
	if err != nil {
		return 0, err
	}
	needed := used + put + put/4 + 8*pageSize
	needed += reserveFor(needed)
	if info.Size() >= needed {
		return 0, nil
	}
	overQuota := db.opts.MaxBytes > 0 && needed > db.opts.MaxBytes
	if overQuota {
		needed = db.opts.MaxBytes / pageSize * pageSize
	}
	if needed > info.Size() {
		err = db.opts.device.do("allocate", file.Name(), func() error { return allocate(file, info.Size(), needed) })
	}
	if !overQuota && !isFull(err) {
		return 0, nil // the write itself will tell
	}
	info, err = file.Stat()
	if err != nil {
		return 0, err
	}
	if purpose == schema.Free {
		return int(info.Size()), nil
	}
	return int(max(1, info.Size()-reserveFor(used))), nil
}

// Room is about how many bytes the file can still grow by, on its disk and within [Options].MaxBytes.
func (s *Store) Room() int64 {
	room, size := s.DiskRoom(), s.db.Size()
	if limit := s.db.opts.MaxBytes; limit > 0 {
		room = min(room, limit-size)
	}
	return room - baseReserve // which a small file has yet to set aside
}

// DiskRoom is the free space on the store's disk. Where that is not known, it has no limit.
func (s *Store) DiskRoom() int64 { return diskRoom(s.db.path) }

func isFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || errors.Is(err, syscall.EFBIG)
}

// trim gives back what makeRoom allocated in vain.
func trim(bolt *bbolt.DB, file *os.File) {
	if runtime.GOOS == "windows" { // a mapped file cannot shrink there
		return
	}
	_ = bolt.View(func(tx *bbolt.Tx) error { // a file that stays longer does no harm
		size := (tx.Size() + reserveFor(tx.Size())) / pageSize * pageSize
		if info, err := file.Stat(); err != nil || info.Size() <= size {
			return err
		}
		return file.Truncate(size)
	})
}
