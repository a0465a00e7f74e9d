package reconcile

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/hostdir"
)

// A pair is a path in a store's tree and the directory that it is synced with.
//
// Once a generation of the agreed state is durable in the store, it is also written to the pair's
// marker in the directory. So a marker that is ahead shows that the store is an older copy.
type pair struct {
	id         string
	generation uint64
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
}

func placeOf(top *hostdir.Dir, dir string) (place, error) {
	st, err := top.Lstat(".")
	return place{dir: dir, ino: st.Ino, birth: top.Birth()}, err
}

// is reports whether two places are one directory, which may have been moved.
func (p place) is(other place) bool {
	return p.ino == other.ino && p.birth == other.birth && (p.birth != 0 || p.dir == other.dir)
}

func (p *pair) key(dir string) string { return notePrefix + p.id + "/" + dir }

// findPair returns the pair of path and the directory at here, with its agreed state, or a new
// one. swapped says that the new one replaces a pair with another directory at the same host path.
func findPair(notes map[string][]byte, path string, here place, reset bool) (_ pair, _ *state, swapped bool, _ error) {
	found, agreed := pair{id: rand.Text()}, newState()
	obsolete := make(map[string][]byte)
	for key, note := range notes {
		id := key[len(notePrefix):]
		if strings.Contains(id, "/") {
			continue
		}
		switch p, err := decodePair(id, note); {
		case err != nil:
			return p, nil, false, err
		case p.path != path:
		case p.is(here) && !reset:
			found = p
		case p.is(here) || p.dir == here.dir:
			for other := range notes {
				if other == key || strings.HasPrefix(other, p.key("")) {
					obsolete[other] = nil
				}
			}
		}
	}
	if found.place != here {
		agreed.changed[""] = struct{}{}
	}
	found.place, found.path, found.obsolete = here, path, obsolete
	err := agreed.above.decodeKids("", func(dir string) []byte { return notes[found.key(dir)] })
	return found, agreed, len(obsolete) > 0 && found.generation == 0 && !reset, err
}

// takeNotes returns the next generation of the agreed state, or nil if nothing changed.
func (p *pair) takeNotes(agreed *state) map[string][]byte {
	if len(agreed.changed) == 0 {
		return nil
	}
	p.generation = max(p.generation, p.marked) + 1
	notes := make(map[string][]byte, len(agreed.changed)+1)
	maps.Copy(notes, p.obsolete)
	notes[notePrefix+p.id] = p.encode()
	for dir := range agreed.changed {
		notes[p.key(dir)] = agreed.find(dir).encodeKids()
	}
	p.obsolete, agreed.changed = nil, make(map[string]struct{})
	return notes
}

// resume loads the agreed state, if it is about the directory that is there now.
func (e *Engine) resume(ctx context.Context) (err error) {
	here := place{dir: e.dir}
	if !e.made {
		if here, err = placeOf(e.top, e.dir); err != nil {
			return err
		}
	}
	var notes map[string][]byte
	if e.cfg.Keeper != nil {
		if notes, err = e.cfg.Keeper.Notes(ctx, notePrefix); err != nil {
			return err
		}
	}
	var swapped bool
	switch e.pair, e.agreed, swapped, err = findPair(notes, e.cfg.Path, here, e.cfg.Reset); {
	case err != nil:
		return err
	case e.made && (swapped || e.pair.generation > 0):
		return e.vanished("is missing")
	case swapped:
		return e.vanished("is not the directory that was synced before")
	case e.made:
		return nil
	}
	e.pair.marked = readMarker(e.top, e.pair.id)
	e.pair.outdated = e.pair.marked > e.pair.generation
	return e.checkNotEmptied()
}

func (e *Engine) vanished(how string) error {
	return fmt.Errorf("%w: %q %s, and that is not taken as deleting its files", ErrVanished, e.dir, how)
}

// checkNotEmptied refuses a directory that has lost both its marker and all its entries.
func (e *Engine) checkNotEmptied() error {
	top := e.agreed.top()
	if !e.removed && (e.pair.marked > 0 || e.pair.generation == 0) || top == nil || len(top.kids) == 0 {
		return nil
	}
	names, err := e.top.Names()
	if err != nil || slices.ContainsFunc(names, func(name string) bool { return top.kid(name) != nil }) {
		return err
	}
	return e.vanished("has been emptied")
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
	if here, err := placeOf(now, e.dir); err != nil {
		return err
	} else if here != e.pair.place {
		return e.vanished("was replaced by another directory")
	}
	return e.checkNotEmptied()
}

// reclaim makes the engine's own directory again if it was removed, as `git clean -x` does. So
// does `rm -r` on its way to removing everything, which therefore gets a moment to show itself.
func (e *Engine) reclaim(ctx context.Context) error {
	if err := e.verify(); err != nil || e.own == nil || e.own.intact(e.top) {
		return err
	}
	e.removed, e.pair.marked = true, 0
	time.Sleep(holdDeletes)
	if err := e.verify(); err != nil {
		return err
	}
	e.own.unlock()
	own, err := claim(ctx, e.top, &e.cfg)
	if err == nil {
		e.own.close()
		e.own = own
	}
	return err
}
