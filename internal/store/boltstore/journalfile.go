//go:build !js

package boltstore

import (
	"errors"
	"io"
	"os"
	"strings"
	"unsafe"

	"github.com/vfsmirror/vfsmirror/internal/store/journal"
)

// journalFile is STORE-wal. It implements schema.JournalFile.
type journalFile struct {
	path     string
	readOnly bool
	cached   bool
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
	err = fill(file)
	if err == nil {
		err = syncDir(j.device, j.path)
	}
	if err != nil {
		return closeAfter(err, file)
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
	if flag&os.O_CREATE != 0 {
		overwriteInPlace(file)
	}
	opened := openJournal{File: file, device: j.device}
	if flag&os.O_CREATE != 0 && directFlag != 0 && !j.cached {
		if direct, err := os.OpenFile(j.path, os.O_WRONLY|directFlag|noFollow, 0); err == nil {
			opened.direct = &directFile{File: direct}
		}
	}
	return opened, nil
}

func (j journalFile) Remove() error {
	return j.device.do("remove", j.path, func() error { return removeIfPresent(j.path) })
}

type openJournal struct {
	*os.File
	device device
	direct *directFile // nil where the system cannot bypass its cache
}

func (f openJournal) WriteAt(data []byte, off int64) (n int, err error) {
	var to io.WriterAt = f.File
	if f.direct != nil {
		to = f.direct
	}
	err = f.device.do("write", f.Name(), func() (err error) {
		n, err = to.WriteAt(data, off)
		return err
	})
	return n, err
}

func (f openJournal) Close() error {
	if f.direct != nil {
		return errors.Join(f.direct.Close(), f.File.Close())
	}
	return f.File.Close()
}

// directFile writes whole blocks past the page cache, which takes a tenth off each flush.
type directFile struct {
	*os.File
	buf []byte
}

func (f *directFile) WriteAt(data []byte, off int64) (int, error) {
	buf := f.buf
	if len(buf) < len(data) {
		buf = make([]byte, len(data)+journal.BlockSize)
		buf = buf[-uintptr(unsafe.Pointer(&buf[0]))%journal.BlockSize:] // the device needs it aligned
		if off > 0 {                                                    // not the whole file, which is written once
			f.buf = buf
		}
	}
	return f.File.WriteAt(buf[:copy(buf, data)], off)
}

func (f openJournal) Sync() error {
	return f.device.do("sync", f.Name(), func() error { return datasync(f.File) })
}
