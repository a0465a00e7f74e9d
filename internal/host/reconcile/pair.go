package reconcile

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/host/hostdir"
)

// A pair is a path in a store's tree and the directory that it is synced with.
//
// Once a generation of the agreed state is durable in the store, it is also written to the pair's
// marker in the directory. So a marker that is ahead shows that the store is an older copy.
type pair struct {
	id         string
	generation uint64
	synced     uint64 // the last generation that a sync made, rather than an import
	place
	path string

	marked   uint64            // the generation in the marker; 0 if there is none
	outdated bool              // the store is an older copy
	obsolete map[string][]byte // nil for each note of the pairs that this one replaces
}

// A place identifies a directory. An inode number alone does not, as ext4 reuses one at once.
type place struct {
	dir   string
	ino   uint64
	birth int64
	// merged says that overlayfs may have changed the birth. Such a directory has the inode number of
	// its lower part, which no later one gets. It is not stored.
	merged bool
}

func placeOf(top *hostdir.Dir, dir string) (place, error) {
	st, err := top.Lstat(".")
	return place{dir: dir, ino: st.Ino, birth: top.Birth(), merged: top.IsMerged()}, err
}

// is reports whether the directory that was at p is the one at now. It may have been moved.
func (p place) is(now place) bool {
	switch {
	case p.ino != now.ino:
		return false
	case p.birth == now.birth:
		return p.birth != 0 || p.dir == now.dir
	}
	return now.merged && p.dir == now.dir
}

func (p *pair) key(page pageID) string { return notePrefix + p.id + "/" + page.key() }

// pairsIn lists the pairs that a store has notes of.
func pairsIn(notes map[string][]byte) (pairs []pair, _ error) {
	for key, note := range notes {
		if id := key[len(notePrefix):]; !strings.Contains(id, "/") {
			p, err := decodePair(id, note)
			if err != nil {
				return nil, err
			}
			pairs = append(pairs, p)
		}
	}
	return pairs, nil
}

// findPair returns the pair of path and the directory at here, with its agreed state, or a new one.
// It replaces those of the others that pass a test, and any with the same two paths.
func findPair(notes map[string][]byte, path string, here place, replaces func(pair) bool) (found pair, _ *state, _ error) {
	pairs, err := pairsIn(notes)
	if err != nil {
		return found, nil, err
	}
	found.id = rand.Text()
	replaced, agreed := make(map[string]bool), newState()
	for _, p := range pairs {
		if p.path == path && p.is(here) {
			found = p
		} else if p.path == path && p.dir == here.dir || replaces(p) {
			replaced[p.id] = true
		}
	}
	if found.dir != here.dir || found.birth != here.birth {
		agreed.changed[pageID{}] = true
	}
	found.place, found.path, found.obsolete = here, path, make(map[string][]byte)
	for key := range notes {
		if id, _, _ := strings.Cut(key[len(notePrefix):], "/"); replaced[id] {
			found.obsolete[key] = nil
		}
	}
	return found, agreed, agreed.above.decodeChildren("", func(page pageID) []byte { return notes[found.key(page)] })
}

func none(pair) bool { return false }

// takeNotes returns the next generation of the agreed state, or nil if nothing changed.
func (p *pair) takeNotes(agreed *state, bySync bool) map[string][]byte {
	if len(agreed.changed) == 0 {
		return nil
	}
	p.generation = max(p.generation, p.marked) + 1
	if bySync {
		p.synced = p.generation
	}
	notes := make(map[string][]byte, len(agreed.changed)+1)
	maps.Copy(notes, p.obsolete)
	notes[notePrefix+p.id] = p.encode()
	for page := range agreed.changed {
		notes[p.key(page)] = agreed.encode(page)
	}
	p.obsolete, agreed.changed = nil, make(map[pageID]bool)
	return notes
}

// resume loads the agreed state, if it is about the directory that is there now.
func (e *Engine) resume(ctx context.Context) (err error) {
	here := place{dir: e.dir}
	if !e.made {
		here, err = placeOf(e.top, e.dir)
		if err != nil {
			return err
		}
	}
	var notes map[string][]byte
	if e.cfg.Store != nil {
		notes, err = e.cfg.Store.Notes(ctx, notePrefix)
		if err != nil {
			return err
		}
	}
	e.pair, e.agreed, err = findPair(notes, e.cfg.Path, here, none)
	if err != nil {
		return err
	}
	if !e.made {
		e.pair.marked = readMarker(e.top, e.pair.id)
	}
	p := &e.pair
	// With no birth time, only the marker tells a directory from a later one with its inode
	// number, which macOS never gives out.
	unknown := p.birth == 0 && p.synced > 0 && p.marked == 0 && runtime.GOOS != "darwin"
	switch {
	case e.cfg.Reset:
		e.agreed.remove(".")
		return nil
	case e.made && (p.generation > 0 || len(p.obsolete) > 0):
		return e.vanished("is missing")
	case p.generation == 0 && len(p.obsolete) > 0 || unknown:
		return e.vanished("is not the directory that was synced before")
	}
	p.outdated = p.marked > p.generation
	return e.checkNotEmptied()
}

func (e *Engine) vanished(how string) error {
	return fmt.Errorf("%w: %q %s, and that is not taken as deleting its files", ErrVanished, e.dir, how)
}

// emptied reports whether the directory that was opened has none of the agreed entries left.
func (e *Engine) emptied() bool {
	names, err := e.top.Names()
	return errors.Is(err, fs.ErrNotExist) ||
		err == nil && !slices.ContainsFunc(names, func(name string) bool { return e.agreed.top().child(name) != nil })
}

// checkNotEmptied refuses a directory that has lost both its marker and all its entries.
func (e *Engine) checkNotEmptied() error {
	top, unmarked := e.agreed.top(), e.removed || e.pair.marked == 0 && e.pair.generation > 0
	if unmarked && top != nil && len(top.children)+len(e.undoLog) > 0 && e.emptied() {
		return e.vanished("has been emptied")
	}
	return nil
}

// verify checks that the directory is still the one that was opened.
func (e *Engine) verify() error {
	if e.top == nil {
		return nil
	}
	now, err := hostdir.Open(e.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return e.vanished("is missing")
	} else if err != nil {
		return err
	}
	defer now.Close()
	here, err := placeOf(now, e.dir)
	if err != nil {
		return err
	}
	if !e.pair.is(here) {
		return e.vanished("was replaced by another directory")
	}
	return e.checkNotEmptied()
}

// checkStateDir notices if the state directory was removed, and verifies the rest.
func (e *Engine) checkStateDir() error {
	if e.stateDir != nil && e.lostAt.IsZero() && !e.stateDir.intact(e.top) {
		e.noteStateDirLost()
	}
	return e.verify()
}

func (e *Engine) noteStateDirLost() { e.removed, e.lostAt, e.pair.marked = true, time.Now(), 0 }

// remakeStateDir makes the state directory again if it was removed, as by `git clean -x`. That may
// also be the work of `rm -r DIR`, which would fail if it came back, so it waits until it is needed.
func (p *pass) remakeStateDir() error {
	if p.lostAt.IsZero() {
		return nil
	}
	needed := p.scope != nil && p.unsaved(".")
	if !needed && (time.Since(p.lostAt) < remakeAfter || len(p.pendingDeletes.paths) > 0) {
		return nil
	}
	p.stateDir.unlock()
	stateDir, err := lockStateDir(p.ctx, p.top, &p.cfg)
	if err == nil {
		p.stateDir.close()
		p.stateDir, p.lostAt = stateDir, time.Time{}
	}
	return err
}
