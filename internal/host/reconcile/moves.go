package reconcile

import (
	"errors"
	"io/fs"
	"reflect"
	"slices"
	"syscall"

	"github.com/vfsmirror/vfsmirror/internal/host/hostdir"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// A mover repeats the tree's renames on the host and in the agreed state, so that they copy
// nothing and the host's edits go along. One that it cannot make becomes a copy and a delete.
type mover struct {
	*pass
	left    map[uint64][]*item // by inode: paths that it no longer has
	arrived map[uint64][]*item // and paths that are new to it
	tried   map[*item]bool
	any     bool
}

// move reports whether it changed the host.
func (p *pass) move() bool {
	m := mover{pass: p, left: make(map[uint64][]*item), arrived: make(map[uint64][]*item), tried: make(map[*item]bool)}
	for _, it := range p.items {
		if it.err == nil && it.path != "." && it.base != nil && (it.tree == nil || it.tree.Ino != it.base.version.Ino) &&
			it.host != nil && it.host.Mode.Type() == it.base.tree.mode.Type() && !it.hostKeeps && !it.onceIgnored && !it.holdsOnceIgnored {
			m.left[it.base.version.Ino] = append(m.left[it.base.version.Ino], it)
		}
	}
	arrivals := p.those(func(it *item) bool {
		return it.tree != nil && m.left[it.tree.Ino] != nil && it.path != "." && (it.base == nil || it.base.version.Ino != it.tree.Ino)
	})
	for _, it := range arrivals {
		m.arrived[it.tree.Ino] = append(m.arrived[it.tree.Ino], it)
	}
	for _, it := range arrivals {
		m.bring(it)
	}
	return m.any
}

// bring moves to its path the entry that the tree now has there, if that was elsewhere.
func (m *mover) bring(to *item) {
	ino := to.tree.Ino
	if m.tried[to] || len(m.left[ino]) == 0 {
		return
	}
	m.tried[to] = true
	if !m.prepare(to.parent) {
		return
	}
	m.vacate(to.path)
	sources := m.left[ino]
	i := slices.IndexFunc(sources, func(it *item) bool { return it.base.path() == to.path }) // its directory took it along
	if i < 0 {
		i = len(sources) - 1
		if i < 0 || m.agreed.find(sources[i].base.path()) != sources[i].base || !m.rename(sources[i].base, to.path) {
			return
		}
	}
	sources[i].moved, to.moved = sources[i].base, sources[i].base
	m.left[ino] = slices.Delete(sources, i, i+1)
}

// vacate first makes the rename that takes away what was at a path.
func (m *mover) vacate(name string) {
	if r := m.agreed.find(name); r != nil {
		for _, it := range m.arrived[r.version.Ino] {
			m.bring(it)
		}
	}
}

// prepare reports whether the host has the directory, which it moves there or makes if need be.
func (m *mover) prepare(dir *item) bool {
	if r := m.agreed.find(dir.path); r.isDir() && r.version.Ino == dir.tree.Ino || dir.parent == nil {
		return r.isDir()
	}
	m.bring(dir)
	if !m.prepare(dir.parent) {
		return false
	}
	m.vacate(dir.path)
	if r := m.agreed.find(dir.path); r != nil {
		return r.isDir()
	}
	if m.gitGuard() != nil && m.guard.CheckWrite(dir.path, dir.tree) != "" {
		return false
	}
	st := hostdir.Stat{Mode: m.newMode(dir.tree.Mode)}
	if !m.cfg.DryRun {
		err := m.alterAt(dir.path, func(parent *hostdir.Dir, base string) (err error) {
			err = makeDir(parent, base, st.Mode)
			if err == nil {
				st, err = parent.Lstat(base)
			}
			return err
		})
		if err != nil {
			return false
		}
		m.any = true
		m.report(Event{Kind: Added, Side: Directory, Path: dir.path})
	}
	// With the host's attributes on both sides, the tree's count as a change that is still to cross.
	made := facts{tree: stampOf(&st).attrs, version: memvfs.Version{Ino: dir.tree.Ino}, host: stampOf(&st), ceiling: m.newCeiling()}
	m.agreed.put(dir.path, made, memvfs.Content{})
	return true
}

func (m *mover) rename(r *record, to string) bool {
	from, replaced := r.path(), m.agreed.find(to)
	if replaced != nil && (replaced.isDir() || r.isDir() || len(m.arrived[replaced.version.Ino]) > 0) || hostdir.Below(to, from) {
		return false
	}
	if !m.mayRename(r, from, to) {
		return false
	}
	if !m.cfg.DryRun && m.renameOnHost(r, from, to, replaced) != nil {
		return false
	}
	if r.isDir() && m.guard != nil {
		m.guard.Moved()
	}
	m.agreed.move(r, to)
	m.any = true
	m.report(Event{Kind: Moved, Side: Directory, Path: to, From: from})
	return true
}

// errNeedsCopy refuses a rename onto a file whose owner or mode only a copy can take over.
var errNeedsCopy = errors.New("the rename would change who has access")

func (m *mover) renameOnHost(r *record, from, to string, replaced *record) error {
	defer m.at.Close()
	return m.at.Between(from, to, func(fromDir *hostdir.Dir, fromBase string, toDir *hostdir.Dir, toBase string) error {
		before, err := fromDir.Lstat(fromBase)
		if err != nil {
			return err
		}
		var old *hostdir.Stat
		if replaced != nil {
			st, err := toDir.Lstat(toBase)
			old = &st
			if err != nil || !replaced.matchesHost(old) {
				return errRaced
			}
			widens := m.modes.Over(before.Mode, st.Mode|replaced.ceiling).Perm() != before.Mode.Perm()
			if widens || !reflect.DeepEqual(fromDir.Ownership(fromBase), toDir.Ownership(toBase)) {
				return errNeedsCopy
			}
		}
		dirs := []*hostdir.Dir{fromDir, toDir}
		if before.Mode.IsDir() { // its entry ".." changes
			self, err := fromDir.Sub(fromBase)
			if err != nil {
				return err
			}
			defer self.Close()
			dirs = append(dirs, self)
		}
		if err := alter(func() error { return m.swapIn(fromDir, fromBase, toDir, to, old) }, dirs...); err != nil {
			return err
		}
		if r.matchesHost(&before) {
			r.host = restamp(toDir, toBase, &before)
		}
		noteUnsynced(m.unsynced, from, nil)
		noteUnsynced(m.unsynced, to, nil)
		return nil
	})
}

// separate moves one version of each clash aside, and reports whether it changed the host.
func (p *pass) separate() (changed bool) {
	for _, it := range p.those(func(it *item) bool { return it.act == clash }) {
		event := Event{Kind: Conflict, Side: Directory, Path: it.path, Aside: asideName(it.path, p.isFree)}
		// An old copy of the store must not displace what is newer, and what is left alone cannot move.
		if p.pair.outdated || it.hostKeeps {
			event.Side = Session
		}
		switch {
		case p.cfg.DryRun:
			it.leaveBeneath()
		case event.Side == Session:
			it.err = p.setAsideInTree(it, event.Aside)
		default:
			_, aside := hostdir.Split(event.Aside)
			it.err = p.alterAt(it.path, func(dir *hostdir.Dir, base string) error { return dir.RenameNew(base, dir, aside) })
			changed = changed || it.err == nil
			if errors.Is(it.err, syscall.EXDEV) { // overlayfs renames no directory of a lower layer
				event.Side, it.err = Session, p.setAsideInTree(it, event.Aside)
			}
		}
		if it.err == nil {
			p.report(event)
			p.agreed.remove(it.path)
			p.Touch(event.Aside, true)
			p.again = !p.cfg.DryRun
		}
	}
	return changed
}

func (p *pass) isFree(name string) (free bool) {
	p.fsys.Inspect(func(tree memvfs.Locked) { free = tree.Lookup(p.inTree(name)).Ino == 0 })
	_, err := p.at.Lstat(name)
	return free && err != nil
}

func (p *pass) setAsideInTree(it *item, aside string) error {
	from, to, raced := p.inTree(it.path), p.inTree(aside), false
	err := p.fsys.Update(func(tree memvfs.Locked) memvfs.Plan {
		raced = tree.Lookup(from).Ino != it.tree.Ino || tree.Lookup(to).Ino != 0
		if raced {
			return memvfs.Plan{}
		}
		return memvfs.Plan{Changes: []memvfs.Change{{Op: memvfs.Move, Path: to, Target: from}}}
	}, func(memvfs.Locked) {})
	if raced {
		return errRaced
	}
	return err
}

// leaveBeneath drops what was decided for all beneath an item that goes no further.
func (it *item) leaveBeneath() {
	for _, kid := range it.kids {
		kid.err = errParent
		kid.leaveBeneath()
	}
}

// makeDir makes a directory with this mode, whatever the umask.
func makeDir(parent *hostdir.Dir, base string, mode fs.FileMode) error {
	if err := parent.Mkdir(base, mode); err != nil {
		return parent.ExplainTaken(base, err)
	}
	return parent.Chmod(base, mode)
}
