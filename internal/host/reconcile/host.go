package reconcile

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/host/hostdir"
)

// writtenBack is an age by which any host has put a change on its disk unasked.
const writtenBack = 5 * time.Minute

// alter runs op, which changes the entries of dirs, even if they are read-only. It leaves their
// modes and mtimes as they were, so that the change is not taken for one of the host's own.
func alter(op func() error, dirs ...*hostdir.Dir) error {
	before := make([]hostdir.Stat, len(dirs))
	for i, dir := range dirs {
		var err error
		before[i], err = dir.Lstat(".")
		if err != nil {
			return err
		}
	}
	// Only a directory's owner can do these, and op may well succeed for another.
	for i, dir := range dirs {
		mode := before[i].Mode
		if mode&hostdir.OwnerAll == hostdir.OwnerAll {
			continue
		}
		err := dir.Chmod(".", mode|hostdir.OwnerAll)
		if err == nil {
			defer func() { _ = dir.Chmod(".", mode) }()
		}
	}
	err := op()
	for i, dir := range dirs {
		if now, statErr := dir.Lstat("."); statErr == nil && now.Mtime != before[i].Mtime {
			_ = dir.SetMtime(".", before[i].Mtime)
		}
	}
	return err
}

// alterAt runs op, which adds, removes or replaces the host's entry at a path.
func (p *pass) alterAt(name string, op func(dir *hostdir.Dir, base string) error) error {
	parent, _ := hostdir.Split(name)
	p.unsynced[parent] = true
	return p.at.In(name, func(dir *hostdir.Dir, base string) error {
		return alter(func() error { return op(dir, base) }, dir)
	})
}

// sameFile is true unless the content may differ. Renames and links change the ctime, so that is left out.
func sameFile(a, b *hostdir.Stat) bool {
	return a.Ino == b.Ino && a.Size == b.Size && a.Mtime == b.Mtime && a.Mode.Type() == b.Mode.Type()
}

// expect fails unless a file is still as it was seen.
func expect(dir *hostdir.Dir, base string, seen *hostdir.Stat) error {
	now, err := dir.Lstat(base)
	if err == nil && (!sameFile(&now, seen) || now.Ctime != seen.Ctime && seen.Links == 1 && now.Links == 1) {
		return errRaced
	}
	return err
}

// restamp returns the stamp of a file that was as seen before we renamed or linked it.
func restamp(dir *hostdir.Dir, base string, seen *hostdir.Stat) stamp {
	s := stampOf(seen)
	if now, err := dir.Lstat(base); err == nil && sameFile(&now, seen) {
		s.ctime = now.Ctime
	} else {
		s.ctime = racyCtime
	}
	return s
}

// swapIn moves an entry to the path name, in place of old, which is nil for nothing.
func (p *pass) swapIn(from *hostdir.Dir, fromBase string, dir *hostdir.Dir, name string, old *hostdir.Stat) error {
	_, base := hostdir.Split(name)
	if old == nil {
		return dir.ExplainTaken(base, from.RenameNew(fromBase, dir, base))
	}
	if err := expect(dir, base, old); err != nil {
		return err
	}
	err := from.Exchange(fromBase, dir, base)
	if errors.Is(err, errors.ErrUnsupported) {
		return p.swapInSteps(from, fromBase, dir, name, old)
	}
	if err != nil {
		return err
	}
	if got, err := from.Lstat(fromBase); err == nil && !sameFile(&got, old) { // saved since the check
		// Whichever version is left in tmp goes to the trash, above all if the exchange cannot be undone.
		undoErr := from.Exchange(fromBase, dir, base)
		trashErr := p.trashIfFile(from, fromBase, name)
		if undoErr != nil || trashErr != nil {
			return errors.Join(undoErr, trashErr)
		}
		return errRaced
	}
	_, _, err = p.stateDir.trash.take(from, fromBase, name)
	return err
}

// trashIfFile keeps what came back from an exchange that was undone: for a moment it had the name.
func (p *pass) trashIfFile(from *hostdir.Dir, base, name string) error {
	st, err := from.Lstat(base)
	if err != nil || st.Mode.IsDir() {
		return err
	}
	kept := p.stateDir.trash.name(name)
	if err := from.Link(base, p.stateDir.trash.dir, kept); err != nil {
		return err
	}
	_, err = p.stateDir.trash.add(kept)
	return err
}

// swapInSteps is swapIn on a host that cannot exchange two entries.
func (p *pass) swapInSteps(from *hostdir.Dir, fromBase string, dir *hostdir.Dir, name string, old *hostdir.Stat) error {
	_, base := hostdir.Split(name)
	if st, err := from.Lstat(fromBase); err == nil && !st.Mode.IsDir() {
		err := p.trashIfFile(dir, base, name) // by a hard link, which not every host has
		if err == nil {
			return from.Rename(fromBase, dir, base)
		}
	}
	if err := p.discard(dir, name, old); err != nil {
		return err
	}
	return from.RenameNew(fromBase, dir, base)
}

// discard moves the file old to the trash.
func (p *pass) discard(dir *hostdir.Dir, name string, old *hostdir.Stat) error {
	_, base := hostdir.Split(name)
	if err := expect(dir, base, old); err != nil {
		return err
	}
	kept, got, err := p.stateDir.trash.take(dir, base, name)
	if err != nil || sameFile(&got, old) {
		return err
	}
	if err := p.stateDir.trash.dir.RenameNew(kept, dir, base); err != nil { // it was saved since the check
		return err
	}
	return errRaced
}

// noteUnsynced has an entry that the host changed made durable before it counts as agreed.
// Otherwise a power cut could undo the change, which would then look like a new one.
func noteUnsynced(unsynced map[string]bool, name string, st *hostdir.Stat) {
	if st != nil && time.Since(time.Unix(0, cmp.Or(st.Ctime, st.Mtime))) > writtenBack {
		return
	}
	parent, _ := hostdir.Split(name)
	unsynced[parent] = true
	if st != nil && st.Mode.Type() != fs.ModeSymlink {
		unsynced[name] = st.Mode.IsDir()
	}
}

// flushHost makes durable all that is about to be agreed.
func (p *pass) flushHost() error {
	if p.stateDir == nil {
		return nil
	}
	for _, it := range p.filter(func(it *item) bool { return it.act != push && !it.delayed }) {
		if it.act != keep || it.base == nil || it.base.host.attrs != it.stamp.attrs || it.hostEdited {
			noteUnsynced(p.unsynced, it.path, it.host)
		}
	}
	if err := flush(p.top, p.unsynced); err != nil {
		return err
	}
	p.unsynced = make(map[string]bool)
	return nil
}

// flush makes entries durable, those of them that are still there. True marks a directory.
func flush(top *hostdir.Dir, entries map[string]bool) error {
	c, flusher := top.Cursor(), hostdir.NewFlusher(len(entries))
	defer c.Close()
	defer flusher.Close()
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		var err error
		if entries[name] {
			var dir *hostdir.Dir
			dir, err = c.Dir(name)
			if err == nil {
				err = flusher.Dir(dir, nil)
			}
		} else if flusher.EachFile() {
			err = c.In(name, (*hostdir.Dir).SyncFile)
		}
		if err != nil && !transient(err) && !errors.Is(err, fs.ErrPermission) && !hostdir.IsLocked(err) {
			return err
		}
	}
	return flusher.Wait()
}

// makeDir makes a directory with this mode, whatever the umask.
func makeDir(parent *hostdir.Dir, base string, mode fs.FileMode) error {
	if err := parent.Mkdir(base, mode); err != nil {
		return parent.ExplainTaken(base, err)
	}
	return parent.Chmod(base, mode)
}
