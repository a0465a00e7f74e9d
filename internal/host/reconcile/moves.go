package reconcile

import (
	"errors"
	"reflect"
	"slices"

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
	changed bool // the host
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
	arrivals := p.filter(func(it *item) bool {
		return it.tree != nil && m.left[it.tree.Ino] != nil && it.path != "." && (it.base == nil || it.base.version.Ino != it.tree.Ino)
	})
	for _, it := range arrivals {
		m.arrived[it.tree.Ino] = append(m.arrived[it.tree.Ino], it)
	}
	for _, it := range arrivals {
		m.moveTo(it)
	}
	return m.changed
}

// moveTo moves to its path the entry that the tree now has there, if that was elsewhere.
func (m *mover) moveTo(to *item) {
	ino := to.tree.Ino
	if m.tried[to] || len(m.left[ino]) == 0 {
		return
	}
	m.tried[to] = true
	hasParent := m.ensureDir(to.parent)
	if !hasParent {
		return
	}
	m.vacate(to.path)
	sources := m.left[ino]
	i := slices.IndexFunc(sources, func(it *item) bool { return it.base.path() == to.path }) // its directory took it along
	if i < 0 {
		i = len(sources) - 1
		if i < 0 || m.agreed.find(sources[i].base.path()) != sources[i].base {
			return
		}
		renamed := m.rename(sources[i].base, to.path)
		if !renamed {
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
			m.moveTo(it)
		}
	}
}

// ensureDir reports whether the host has the directory, which it moves there or makes if need be.
func (m *mover) ensureDir(dir *item) bool {
	if r := m.agreed.find(dir.path); r.isDir() && r.version.Ino == dir.tree.Ino || dir.parent == nil {
		return r.isDir()
	}
	m.moveTo(dir)
	hasParent := m.ensureDir(dir.parent)
	if !hasParent {
		return false
	}
	m.vacate(dir.path)
	if r := m.agreed.find(dir.path); r != nil {
		return r.isDir()
	}
	guard := m.gitGuard()
	if guard != nil && guard.CheckWrite(dir.path, dir.tree) != "" {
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
		m.changed = true
		m.report(Event{Kind: Added, Side: Directory, Path: dir.path})
	}
	// With the host's attributes on both sides, the tree's count as a change that is still to cross.
	made := metadata{tree: stampOf(&st).attrs, version: memvfs.Version{Ino: dir.tree.Ino}, host: stampOf(&st), ceiling: m.newCeiling()}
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
	if !m.cfg.DryRun {
		if err := m.renameOnHost(r, from, to, replaced); err != nil {
			return false
		}
	}
	if r.isDir() && m.guard != nil {
		m.guard.Moved()
	}
	m.agreed.move(r, to)
	m.changed = true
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
