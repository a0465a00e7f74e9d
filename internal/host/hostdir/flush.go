package hostdir

import (
	"errors"
	"os"
	"runtime"
	"syscall"
)

// fewEntries is the most that are cheaper to flush one by one than with all of their file system,
// which also waits for what other programs wrote.
const fewEntries = 32

// A Flusher makes a number of changes durable in the cheapest way. It is for one goroutine.
type Flusher struct {
	whole   bool
	devices map[uint64]*Dir
}

// NewFlusher returns a flusher for about so many changed entries.
func NewFlusher(entries int) *Flusher {
	return &Flusher{whole: hasSyncFS && entries > fewEntries, devices: make(map[uint64]*Dir)}
}

// EachFile reports whether the caller must sync each file that it writes.
func (f *Flusher) EachFile() bool { return !f.whole }

// Dir adds a directory in which something changed. last, if not nil, is a final change to it,
// after which it may be impossible to open.
func (f *Flusher) Dir(dir *Dir, last func() error) error {
	var self *os.File
	if f.whole {
		st, err := dir.Lstat(".")
		if err == nil && f.devices[st.Dev] == nil {
			var kept *Dir
			kept, err = dir.Sub(".")
			if err == nil {
				f.devices[st.Dev] = kept
			}
		}
		if err != nil {
			return err
		}
	} else if runtime.GOOS != "windows" { // which cannot sync a directory
		var err error
		self, err = dir.OpenFile(".", os.O_RDONLY, 0)
		if err != nil {
			return err
		}
		defer self.Close()
	}
	if last != nil {
		if err := last(); err != nil {
			return err
		}
	}
	if self == nil {
		return nil
	}
	return self.Sync()
}

// Wait returns once the directories that were added, and the files in them, are durable.
func (f *Flusher) Wait() (err error) {
	for _, dir := range f.devices {
		err = errors.Join(err, dir.syncFS())
	}
	return err
}

// Close frees the flusher.
func (f *Flusher) Close() {
	for _, dir := range f.devices {
		dir.Close()
	}
}

// Sync makes the directory's entries durable.
func (d *Dir) Sync() error { return new(Flusher).Dir(d, nil) }

// SyncFile makes a file durable, whoever wrote it.
func (d *Dir) SyncFile(name string) error {
	flag := os.O_RDONLY
	if runtime.GOOS == "windows" { // which flushes only a handle that can write
		flag = os.O_WRONLY
	}
	f, err := d.OpenFile(name, flag, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	return f.Sync()
}

// IsLocked reports whether an error says that another program has a file open, and lets nobody write to it.
func IsLocked(err error) bool {
	const sharingViolation = syscall.Errno(32)
	return runtime.GOOS == "windows" && errors.Is(err, sharingViolation)
}
