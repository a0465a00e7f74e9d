//go:build !js

package boltstore

import (
	"cmp"
	"os"
	"strings"

	"github.com/vfsmirror/vfsmirror/internal/journal"
)

// journalFile is STORE-wal. It implements schema.JournalFile.
type journalFile struct {
	path     string
	readOnly bool
	device   device
}

func (j journalFile) Create(fill func(journal.File) error) error {
	if err := j.Remove(); err != nil {
		return err
	}
	file, err := j.open(os.O_RDWR | os.O_CREATE | os.O_EXCL)
	if err != nil {
		return err
	}
	if err = fill(file); err == nil {
		err = syncDir(j.device, j.path)
	}
	if err != nil {
		return cmp.Or(err, file.Close())
	}
	return nil
}

func (j journalFile) Open() (journal.File, error) {
	if j.readOnly {
		return j.open(os.O_RDONLY)
	}
	return j.open(os.O_RDWR)
}

func (j journalFile) open(flag int) (journal.File, error) {
	file, err := openBeside(strings.TrimSuffix(j.path, journalSuffix), journalSuffix, flag)
	if err != nil {
		return nil, err
	}
	return openJournal{file, j.device}, nil
}

func (j journalFile) Remove() error {
	return j.device.do("remove", j.path, func() error { return removeIfPresent(j.path) })
}

type openJournal struct {
	*os.File
	device device
}

func (f openJournal) WriteAt(data []byte, off int64) (n int, err error) {
	err = f.device.do("write", f.Name(), func() (err error) {
		step := len(data)
		if off == 0 {
			// Linux caches a file in units as large as its first write, and flushes large ones more slowly.
			step = journal.BlockSize
		}
		for n < len(data) && err == nil {
			var wrote int
			wrote, err = f.File.WriteAt(data[n:min(n+step, len(data))], off+int64(n))
			n += wrote
		}
		return err
	})
	return n, err
}

func (f openJournal) Sync() error {
	return f.device.do("sync", f.Name(), func() error { return datasync(f.File) })
}
