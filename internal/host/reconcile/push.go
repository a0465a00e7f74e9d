package reconcile

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"

	"github.com/vfsmirror/vfsmirror/internal/host/hostdir"
	"github.com/vfsmirror/vfsmirror/internal/transfer/filecopy"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// push changes the host. New content is durable before it gets its name, and a new directory gets
// its name whole, so that a crash leaves nothing half made that could pass for an edit.
func (p *pass) push() error {
	for _, it := range p.items {
		if it.act == conflict {
			it.skipChildren()
		}
	}
	if p.stateDir == nil {
		return nil
	}
	p.keepHeld()
	made := p.filter(func(it *item) bool { return it.act == push && it.tree != nil })
	if len(made) > 0 {
		defer func() { _ = p.stateDir.sweep(false) }() // what it misses, the next start gets
		if err := p.stage(made); err != nil {
			return err
		}
		if err := p.verify(); err != nil {
			return err
		}
	}
	if err := p.announce(); err != nil {
		return err
	}
	for _, it := range made {
		if !it.hostIsDir() {
			p.install(it)
		}
	}
	for _, it := range slices.Backward(p.items) {
		if it.does(push) && it.host != nil && (it.tree == nil || it.hostIsDir()) {
			it.err = p.remove(it)
			if it.tree != nil {
				p.install(it)
			}
		}
	}
	for _, it := range slices.Backward(p.items) {
		if it.err == nil && it.act != conflict {
			it.err = p.setHostAttrs(it)
		}
	}
	return nil
}

// announce stores which of the host's entries are about to be replaced or removed. After a crash that
// looks like the host's doing, which would be pulled over a file that the tree has renamed or got back.
func (p *pass) announce() error {
	doomed := p.filter(func(it *item) bool {
		return it.act == push && it.base != nil && it.host != nil && (it.tree == nil || it.staged != "")
	})
	if len(doomed) == 0 || p.cfg.Store == nil {
		return nil
	}
	if err := flush(p.top, p.unsynced); err != nil { // the renames, which the agreed state has already
		return err
	}
	for _, it := range doomed {
		f := it.base.metadata
		f.version = noVersion
		p.agreed.put(it.path, f, memvfs.Content{})
	}
	p.cfg.Store.SetNotes(p.pair.takeNotes(p.agreed, true))
	return p.fsys.Flush(p.ctx)
}

// stage builds the items in tmp, or changes them in place.
func (p *pass) stage(items []*item) error {
	tmp, flusher := p.stateDir.tmp.Cursor(), hostdir.NewFlusher(len(items))
	defer tmp.Close()
	defer flusher.Close()
	var files, dirs, followers []*item
	for _, it := range items {
		_, base := hostdir.Split(it.path)
		switch {
		case it.parent.staged != "" && it.parent.err != nil:
			it.staged, it.err = it.parent.staged, errParent
			continue
		case it.parent.staged != "":
			it.staged = it.parent.staged + "/" + base
		case !p.inPlace(it):
			it.staged = p.stateDir.tempName()
		}
		switch {
		case it.treeIsDir():
			dirs = append(dirs, it)
			it.err = tmp.In(it.staged, func(dir *hostdir.Dir, base string) error {
				return makeDir(dir, base, it.hostWant.mode|hostdir.OwnerAll)
			})
		case it.leader != nil:
			followers = append(followers, it)
		case it.staged == "":
			it.err = p.writeInPlace(it)
		default:
			it.replaces = p.ownership(it)
			files = append(files, it)
		}
	}
	p.each(p.stateDir.tmp, files, func(c *hostdir.Cursor, it *item) error { return p.create(c, it, flusher.EachFile()) })
	for _, it := range followers {
		it.err = p.link(tmp, it, flusher.EachFile())
	}
	if err := p.ctx.Err(); err != nil {
		return err
	}
	if !flusher.EachFile() {
		if err := flusher.Dir(p.stateDir.tmp, nil); err != nil {
			return err
		}
		return flusher.Wait()
	}
	for _, it := range dirs {
		if it.err == nil {
			var dir *hostdir.Dir
			dir, it.err = tmp.Dir(it.staged)
			if it.err == nil {
				it.err = dir.Sync()
			}
		}
	}
	return nil
}

// ownership is that of the host's entry, if the item replaces it by another of its kind.
func (p *pass) ownership(it *item) *hostdir.Ownership {
	if it.host == nil || it.host.Mode.Type() != it.tree.Mode.Type() {
		return nil
	}
	parent, base := hostdir.Split(it.path)
	dir, err := p.at.Dir(parent)
	if err != nil {
		return nil // installing it fails too
	}
	return dir.Ownership(base)
}

func (p *pass) create(tmp *hostdir.Cursor, it *item, sync bool) error {
	n := *it.tree
	n.Mode, n.Mtime = it.hostWant.mode, it.hostWant.mtime
	return tmp.In(it.staged, func(dir *hostdir.Dir, base string) (err error) {
		it.sum, err = dir.Create(base, &n, hostdir.CreateOptions{Meter: p.meter, Sync: sync, Replaces: it.replaces})
		if err != nil {
			return dir.ExplainTaken(base, err)
		}
		it.found.Stat, err = dir.Lstat(base)
		if err != nil {
			return err
		}
		it.stamp = stampOf(&it.found.Stat)
		return p.meter.Add(1, 0)
	})
}

// link gives a further name to the file of the item's leader. If it cannot, the name gets a copy.
func (p *pass) link(tmp *hostdir.Cursor, it *item, sync bool) error {
	leader := it.leader
	if it.staged == "" && leader.staged == "" && leader.act == push && leader.host.ID() == it.host.ID() { // written in place
		it.sum, it.stamp = leader.sum, leader.stamp
		return leader.err
	}
	if it.staged == "" {
		it.staged = p.stateDir.tempName()
	}
	if leader.err != nil || leader.onceIgnored { // whose edits would come in under the new name
		return p.create(tmp, it, sync)
	}
	source, name := p.top.Cursor(), leader.path
	if leader.staged != "" {
		source, name = p.stateDir.tmp.Cursor(), leader.staged
	}
	defer source.Close()
	err := tmp.In(it.staged, func(dir *hostdir.Dir, base string) error {
		return source.In(name, func(from *hostdir.Dir, first string) error { return from.Link(first, dir, base) })
	})
	if err != nil {
		return p.create(tmp, it, sync)
	}
	it.sum, it.stamp, it.ceiling = leader.sum, leader.stamp, leader.ceiling
	it.stamp.ctime = racyCtime
	if leader.staged == "" {
		p.unsynced[leader.path] = false // for its count of links
	}
	return nil
}

// inPlace reports whether the host's file is written to rather than replaced: it has several
// names, or the tree's has only grown.
func (p *pass) inPlace(it *item) bool {
	return it.host != nil && it.host.Mode.IsRegular() && it.host.Mode&0o200 != 0 && it.treeEdited && !it.hostEdited &&
		it.tree.Ino == it.base.version.Ino && p.groups.ownsHost(it) && (it.host.Links > 1 || it.appended())
}

// appended reports whether the tree's file is the agreed one and a tail with no holes.
func (it *item) appended() bool {
	size := it.base.size
	tail := []memvfs.Range{{Off: size, Len: it.tree.Size() - size}}
	return it.treeGrew && slices.Equal(filecopy.DataRanges(it.tree.Content, size, 0), tail)
}

func (p *pass) writeInPlace(it *item) error {
	return p.at.In(it.path, func(dir *hostdir.Dir, base string) error {
		flag, write := os.O_RDWR, p.rewrite
		if it.appended() {
			flag, write = os.O_WRONLY|os.O_APPEND, p.append
		}
		f, err := dir.OpenFile(base, flag, 0)
		if err != nil {
			return err
		}
		defer f.Close()
		st, err := dir.Fstat(f)
		if err != nil {
			return err
		}
		if stampOf(&st) != stampOf(it.host) || st.Size != it.host.Size {
			return errRaced
		}
		if err := write(f, it); err != nil {
			return err
		}
		if it.hostWant.mode != it.host.Mode {
			err = dir.ChmodFile(f, it.hostWant.mode)
		}
		if err == nil {
			err = dir.SetMtime(base, it.hostWant.mtime)
		}
		if err == nil {
			err = f.Sync()
		}
		if err != nil {
			// What was written may be lost though it can be read. Whatever is there now counts as
			// agreed, so that the next pass replaces it rather than pulls it.
			p.markOverwritten(it)
			return err
		}
		st, err = dir.Fstat(f)
		it.stamp = stampOf(&st)
		if st.Size != it.tree.Size() { // someone else wrote too
			it.stamp.ctime = racyCtime
		}
		return err
	})
}

// markOverwritten records a file that we failed to write as the agreed one, which the tree's differs from.
func (p *pass) markOverwritten(it *item) {
	st, err := p.at.Lstat(it.path)
	if err != nil {
		return
	}
	names := p.groups.onHost[st.ID()]
	for _, name := range append(names, it) {
		if name.base != nil {
			f := metadata{size: st.Size, sum: ^name.base.sum, tree: name.base.tree, version: noVersion, host: stampOf(&st)}
			p.agreed.put(name.path, f, memvfs.Content{})
		}
	}
}

func (p *pass) append(f *os.File, it *item) error {
	content, size := it.tree.Content, it.base.size
	before, err := hostdir.SumOf(content.Resize(size), size)
	if err != nil {
		return err
	}
	after, err := hostdir.SumOf(content, size)
	if err != nil {
		return err
	}
	it.sum += after - before
	err = filecopy.WriteRange(unmetered, f, content, memvfs.Range{Off: size, Len: content.Size() - size})
	if err != nil {
		p.markOverwritten(it)
	}
	return err
}

// rewrite puts a durable copy of the file in the trash, and then gives it the tree's content.
func (p *pass) rewrite(f *os.File, it *item) error {
	name := p.stateDir.trash.name(it.path)
	kept, err := p.stateDir.trash.dir.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, it.host.Mode)
	if err != nil {
		return err
	}
	_, copyErr := io.Copy(kept, f)
	_, err = p.stateDir.trash.add(name)
	err = errors.Join(copyErr, err, kept.Sync(), kept.Close(), p.stateDir.trash.dir.Sync())
	if err != nil {
		return err
	}
	err = f.Truncate(0)
	if err == nil {
		it.sum, err = hostdir.Fill(f, it.tree.Content, unmetered)
	}
	if err != nil {
		p.markOverwritten(it)
	}
	return err
}

// install gives a staged entry its name, unless it is inside a staged directory.
func (p *pass) install(it *item) {
	if it.staged == "" || it.parent.staged != "" {
		return
	}
	if it.err == nil {
		it.err = p.alterAt(it.path, func(dir *hostdir.Dir, base string) error {
			old := it.host
			if it.hostIsDir() {
				old = nil // removed already
			}
			err := p.swapIn(p.stateDir.tmp, it.staged, dir, it.path, old)
			if err == nil && it.stamp.ctime != racyCtime && !it.treeIsDir() {
				it.stamp = restamp(dir, base, &it.found.Stat)
			}
			return err
		})
	}
	if it.err != nil {
		it.skipChildren()
	}
}

func (p *pass) remove(it *item) error {
	return p.alterAt(it.path, func(dir *hostdir.Dir, base string) error {
		if it.hostIsDir() {
			return dir.Rmdir(base)
		}
		return p.discard(dir, it.path, it.host)
	})
}

// setHostAttrs gives their attributes to new directories, and to entries whose content stays.
func (p *pass) setHostAttrs(it *item) error {
	fresh := it.act == push && it.treeIsDir()
	if !fresh && (it.act == push || it.host == nil || it.hostWant == it.stamp.attrs) {
		return nil
	}
	return p.at.In(it.path, func(dir *hostdir.Dir, base string) (err error) {
		had := attrs{mode: it.hostWant.mode | hostdir.OwnerAll, mtime: ^it.hostWant.mtime}
		if !fresh {
			had = it.stamp.attrs
		}
		if !had.mode.IsDir() {
			err = expect(dir, base, it.host)
		}
		if err == nil && had.mode != it.hostWant.mode {
			err = dir.Chmod(base, it.hostWant.mode)
		}
		if err == nil && had.mtime != it.hostWant.mtime {
			err = dir.SetMtime(base, it.hostWant.mtime)
			if had.mode.IsDir() && errors.Is(err, fs.ErrPermission) {
				err = nil // it is somebody else's
			}
		}
		if err != nil {
			return err
		}
		st, err := dir.Lstat(base)
		noteUnsynced(p.unsynced, it.path, &st)
		it.stamp = stampOf(&st)
		if had.mode == it.hostWant.mode {
			it.stamp.mode = had.mode // so that a chmod just now still shows
		}
		it.stamp.ctime = racyCtime
		return err
	})
}
