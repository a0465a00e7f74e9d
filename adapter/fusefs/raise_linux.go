package fusefs

import (
	"errors"
	"io/fs"

	"golang.org/x/sys/unix"
)

// raise repeats a change through the mount, so that the kernel tells those who watch.
func (r *replayer) raise(e event) {
	switch e.op {
	case opCreate:
		r.retry(e, r.create)
	case opDelete:
		r.retry(e, r.delete)
	case opMove:
		if !r.retry(e, r.move) {
			deleted, created := e.halves()
			r.retry(deleted, r.delete)
			r.retry(created, r.create)
		}
		if e.mode.IsDir() {
			r.kernel.EntryNotify(e.from.parent, e.from.base) // in case the move failed
		}
	case opModify, opAttrib:
		r.retry(e, r.touch)
	case opLocate:
	}
	if e.op == opLocate || e.mode.IsDir() && e.disturbs() {
		r.locate(e.ino)
	}
}

// retry makes the system calls for an event, and reports whether they succeeded.
func (r *replayer) retry(e event, calls func(event) error) bool {
	for range attempts {
		err := r.do(func() error { return calls(e) })
		r.dropHidden()
		switch {
		case err == nil:
			return true
		case errors.Is(err, errCached):
			r.kernel.EntryNotify(e.at.parent, e.at.base)
			r.kernel.EntryNotify(e.from.parent, e.from.base)
		case !errors.Is(err, unix.ESTALE):
			return false
		}
	}
	return false
}

// errCached says that the kernel went by a name in its cache, and not by the script.
var errCached = errors.New("the name is cached")

// scripted marks the errors that a cached name gives in place of what the script has.
func scripted(err error) error {
	if err != nil {
		return errors.Join(errCached, err)
	}
	return nil
}

// locate looks up the path of a directory, which gives it that path in the kernel.
func (r *replayer) locate(ino uint64) {
	n := r.node(ino)
	if n == nil {
		return
	}
	entry, err := n.dir.Lookup(".")
	if err != nil || entry.Links == 0 {
		return
	}
	for range attempts {
		err := r.do(func() error {
			return r.inDir(location{name: name{parent: ino}, dir: entry.Path}, func(int) error { return nil })
		})
		if err == nil {
			return
		}
	}
	now, _ := n.dir.Lookup(".")
	if now.Path != entry.Path {
		r.notifier.locate(ino)
		return
	}
	r.setName(ino, nameOf(&entry)) // the path is out of reach, but lookups must find it all the same
}

func (r *replayer) create(e event) error {
	return r.inDir(e.at, func(dir int) error {
		r.script.set(map[name]*scriptedEntry{e.at.name: {}}, nil)
		switch e.mode.Type() {
		case fs.ModeDir:
			return scripted(unix.Mkdirat(dir, e.at.base, 0))
		case fs.ModeSymlink:
			return scripted(unix.Symlinkat(".", dir, e.at.base))
		}
		fd, err := unix.Openat(dir, e.at.base, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, 0)
		if err != nil {
			return scripted(err)
		}
		if e.filled {
			_ = unix.Ftruncate(fd, 0) // counts as a write
		}
		return unix.Close(fd)
	})
}

// lost is the entry for an inode that the call takes a name from. It is the inode itself if that
// was its last name, so that those who watch it hear of its end, and a stand-in otherwise.
func (r *replayer) lost(ino uint64, mode fs.FileMode) *scriptedEntry {
	if n := r.node(ino); n == nil || n.file.Inode().Links > 0 {
		ino = firstStandIn
	}
	return &scriptedEntry{ino: ino, mode: mode, unlinked: true}
}

func (r *replayer) delete(e event) error {
	flags := 0
	if e.mode.IsDir() {
		flags = unix.AT_REMOVEDIR
	}
	return r.inDir(e.at, func(dir int) error {
		r.script.set(map[name]*scriptedEntry{e.at.name: r.lost(e.ino, e.mode)}, nil)
		return scripted(unix.Unlinkat(dir, e.at.base, flags))
	})
}

func (r *replayer) move(e event) error {
	// If the kernel forgot a directory meanwhile, a lookup would find it anew, wherever it is by now.
	n := r.retain(e.ino)
	if n != nil {
		defer r.Forget(e.ino, 1)
	}
	return r.inDir(e.from, func(oldDir int) error {
		return r.inDir(e.at, func(newDir int) error {
			source, target := &scriptedEntry{ino: e.ino, mode: e.mode}, &scriptedEntry{}
			if e.replaced != 0 {
				target = r.lost(e.replaced, e.mode)
			}
			if e.mode.IsDir() {
				source = r.movedDir(e, n, oldDir)
			}
			r.script.set(map[name]*scriptedEntry{e.from.name: source, e.at.name: target}, nil)
			if err := unix.Renameat(oldDir, e.from.base, newDir, e.at.base); err != nil {
				return scripted(err) // a directory is located afterwards
			}
			r.setName(source.ino, e.at.name)
			return nil
		})
	})
}

// movedDir is the entry for a directory that the call moves. That has one name in the kernel, so it
// can be the directory itself only if the kernel has it at the old one.
func (r *replayer) movedDir(e event, n *node, oldDir int) *scriptedEntry {
	if n == nil || r.nameOf(n) != e.from.name {
		return &scriptedEntry{ino: firstStandIn, mode: e.mode}
	}
	r.script.set(map[name]*scriptedEntry{e.from.name: {ino: e.ino, mode: e.mode}}, nil)
	fd, err := r.openAt(oldDir, e.from.base, e.ino)
	if err == nil {
		unix.Close(fd)
	}
	r.beginTransit(n)
	return &scriptedEntry{ino: e.ino, mode: e.mode, used: err == nil}
}

// touch tells of a change to an inode. If the name has gone since, a later event tells of that.
func (r *replayer) touch(e event) error {
	now, omit := unix.Timespec{Nsec: unix.UTIME_NOW}, unix.Timespec{Nsec: unix.UTIME_OMIT}
	if e.at.parent == 0 {
		return unix.UtimesNanoAt(r.root, ".", []unix.Timespec{now, now}, 0)
	}
	return r.inDir(e.at, func(dir int) error {
		if e.op == opAttrib {
			return unix.UtimesNanoAt(dir, e.at.base, []unix.Timespec{now, now}, unix.AT_SYMLINK_NOFOLLOW)
		}
		// Setting the mtime alone counts as a write.
		if err := unix.UtimesNanoAt(dir, e.at.base, []unix.Timespec{omit, now}, unix.AT_SYMLINK_NOFOLLOW); err != nil {
			return err
		}
		fd, err := unix.Openat(dir, e.at.base, unix.O_WRONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
		if err != nil {
			return err
		}
		return unix.Close(fd)
	})
}
