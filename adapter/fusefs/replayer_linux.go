package fusefs

import (
	"fmt"
	"io/fs"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/vfsmirror/vfsmirror/memvfs"
)

// attempts bounds how often a system call is made again because a program got in between.
const attempts = 8

// hiddenName is where the replayer finds an inode by its number. It is too long for any tree.
var hiddenName = name{fuse.FUSE_ROOT_ID, strings.Repeat("_", memvfs.MaxNameLen+1)}

// A replayer makes system calls on the mount, for their effects in the kernel. It stands in front
// of the file system, and answers the requests that they cause from a script.
//
// Only the notifier's goroutine calls it. Its descriptors belong to its thread.
type replayer struct {
	*fileSystem
	thread   *thread
	script   script
	standIns atomic.Uint64

	dir    string
	device uint64
	root   int // -1 while there is nothing to do, as it keeps the mount busy
}

// do runs step on the thread, with the root open. It fails if the mount has left its directory.
func (r *replayer) do(step func() error) error {
	if r.root < 0 {
		if err := r.thread.do(r.openRoot); err != nil {
			return err
		}
		// Another mount can have the same device number, but only once this one is gone.
		if !r.drop(fuse.FUSE_ROOT_ID, memvfs.Range{}).Ok() {
			r.leave()
			return unix.ENOTCONN
		}
	}
	defer r.script.set(nil, nil)
	return r.thread.do(step)
}

func (r *replayer) openRoot() (err error) {
	r.root, err = r.openAt(unix.AT_FDCWD, r.dir, fuse.FUSE_ROOT_ID)
	return err
}

func (r *replayer) leave() {
	if root := r.root; root >= 0 {
		_ = r.thread.do(func() error { return unix.Close(root) }) // a thread that has ended has closed it
		r.root = -1
	}
}

// openAt opens a name as a place only, if it is on this mount and leads to ino.
func (r *replayer) openAt(dir int, base string, ino uint64) (int, error) {
	fd, found, err := r.openAny(dir, base)
	if err == nil && found != ino {
		unix.Close(fd)
		return -1, unix.ESTALE
	}
	return fd, err
}

// openChild opens whatever has a name in the directory dir, and notes that the kernel has it there.
func (r *replayer) openChild(dir int, at name) (fd int, ino uint64, err error) {
	if n := r.dirAt(at); n != nil && r.nameOf(n) != at {
		r.beginTransit(n)
	}
	fd, ino, err = r.openAny(dir, at.base)
	if err == nil {
		r.setName(ino, at)
	}
	return fd, ino, err
}

// dirAt returns the directory that has a name in the tree, if the kernel knows it.
func (r *replayer) dirAt(at name) *node {
	parent := r.node(at.parent)
	if parent == nil || parent.dir == nil {
		return nil
	}
	entry, err := parent.dir.Lookup(at.base)
	if err != nil || !entry.Mode.IsDir() {
		return nil
	}
	return r.node(entry.Ino)
}

// beginTransit comes before the kernel moves a directory. It waits for the lookups that have found
// it in its old place, since each would move it back.
func (r *replayer) beginTransit(dir *node) {
	old := r.nameOf(dir)
	if old == inTransit {
		return
	}
	r.setName(dir.ino, inTransit)
	// The notice takes the parent's lock. This thread cannot send it, having descriptors of its own.
	var notice sync.WaitGroup
	notice.Go(func() { r.kernel.EntryNotify(old.parent, hiddenName.base) })
	notice.Wait()
}

func (r *replayer) openAny(dir int, base string) (fd int, ino uint64, err error) {
	fd, err = unix.Openat(dir, base, unix.O_PATH|unix.O_NOFOLLOW, 0)
	if err != nil {
		return -1, 0, err
	}
	var stat unix.Statx_t
	err = unix.Statx(fd, "", unix.AT_EMPTY_PATH|unix.AT_STATX_DONT_SYNC, unix.STATX_INO, &stat)
	if err != nil || unix.Mkdev(stat.Dev_major, stat.Dev_minor) != r.device {
		unix.Close(fd)
		return -1, 0, unix.ESTALE
	}
	return fd, stat.Ino, nil
}

// openHidden opens an inode that the kernel knows, with or without a name. dropHidden undoes it.
func (r *replayer) openHidden(ino uint64) (int, error) {
	r.script.set(map[name]*scriptedEntry{hiddenName: {ino: ino}}, nil)
	return r.openAt(r.root, hiddenName.base, ino)
}

// dropHidden takes the hidden name from its inode, which it would keep in the kernel.
func (r *replayer) dropHidden() { r.kernel.EntryNotify(hiddenName.parent, hiddenName.base) }

// withInodeLocked runs step while the kernel has a file locked against writes, and then gives the
// kernel the file's attributes. It reports whether it could. Until it returns, link leads to the file.
func (r *replayer) withInodeLocked(ino uint64, step func(link string)) bool {
	defer r.dropHidden()
	var ran atomic.Bool
	_ = r.do(func() error {
		fd, err := r.openHidden(ino)
		if err != nil {
			return err
		}
		defer unix.Close(fd)
		r.script.set(nil, func() {
			step(fmt.Sprintf("/proc/self/task/%d/fd/%d", r.thread.id, fd))
			ran.Store(true)
		})
		return unix.Fchownat(fd, "", -1, -1, unix.AT_EMPTY_PATH) // changes nothing, and raises no event
	})
	return ran.Load()
}

// withFileOpen runs step with a file open for reading, in a directory that nobody can be watching.
func (r *replayer) withFileOpen(ino uint64, step func(fd int)) {
	defer r.dropHidden()
	_ = r.do(func() error {
		r.script.set(map[name]*scriptedEntry{hiddenName: {ino: firstStandIn, mode: fs.ModeDir}}, nil)
		dir, dirIno, err := r.openAny(r.root, hiddenName.base)
		if err != nil {
			return err
		}
		defer unix.Close(dir)
		at := name{dirIno, "file"}
		r.script.set(map[name]*scriptedEntry{at: {ino: ino}}, nil)
		fd, err := unix.Openat(dir, at.base, unix.O_RDONLY, 0)
		if err != nil {
			return err
		}
		step(fd)
		return unix.Close(fd)
	})
}

// openDir opens a directory wherever it is now. path is where it was, in case the kernel does not know it.
func (r *replayer) openDir(ino uint64, path string) (int, error) {
	if n := r.node(ino); n != nil {
		entry, err := n.dir.Lookup(".")
		if err != nil || entry.Links == 0 {
			return r.openHidden(ino)
		}
		path = entry.Path
	}
	fd, err := unix.Dup(r.root)
	reached := uint64(fuse.FUSE_ROOT_ID)
	for base := range strings.FieldsFuncSeq(path, func(c rune) bool { return c == '/' }) {
		if err != nil {
			return -1, err
		}
		parent := fd
		fd, reached, err = r.openChild(parent, name{reached, base})
		unix.Close(parent)
	}
	if err != nil {
		return -1, err
	}
	defer unix.Close(fd)
	return r.openAt(fd, ".", ino)
}

// inDir runs step with the directory of a location open.
func (r *replayer) inDir(at location, step func(dir int) error) error {
	dir, err := r.openDir(at.parent, at.dir)
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	return step(dir)
}
