package reconcile

import (
	"context"
	"errors"
	"path"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/host/hostdir"
	"github.com/vfsmirror/vfsmirror/internal/plumbing"
	"github.com/vfsmirror/vfsmirror/internal/store/writeback"
	"github.com/vfsmirror/vfsmirror/internal/transfer/filecopy"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// A Source is a directory that is imported. Nothing is written to it.
type Source struct {
	dir      string
	found    *state
	unsynced map[string]bool
}

// NewSource returns the source for one import of dir.
func NewSource(dir string) *Source {
	return &Source{dir: dir, found: newState(), unsynced: make(map[string]bool)}
}

// Read is [hostdir.Read], and remembers the state in which it finds each entry.
func (s *Source) Read(ctx context.Context, opts filecopy.Options) filecopy.Changes {
	started := time.Now()
	return hostdir.Observe(ctx, s.dir, opts, func(name string, got *hostdir.File) {
		f := metadata{tree: stampOf(&got.Stat).attrs, host: stampAt(&got.Stat, started)}
		if got.Mode.IsDir() {
			f.host.ctime = 0
		} else {
			f.size, f.sum = got.Size, got.Sum
		}
		s.found.put(name, f, memvfs.Content{})
		noteUnsynced(s.unsynced, name, &got.Stat)
	})
}

// State returns what Read found, for [Record]. It first makes that durable on the host.
func (s *Source) State() ([]byte, error) {
	top, err := hostdir.Open(s.dir)
	if err != nil {
		return nil, err
	}
	defer top.Close()
	var source pair
	source.place, err = placeOf(top, hostdir.Resolve(s.dir))
	if err != nil {
		return nil, err
	}
	_ = flush(top, s.unsynced) // a source on a medium that cannot be flushed is still a source
	b := appendText(nil, string(source.encode()))
	for page := range s.found.changed {
		b = appendText(appendText(b, page.key()), string(s.found.encode(page)))
	}
	return b, nil
}

// Record makes the state of an import, whose changes were just applied at the path root, the
// agreed one of its directory. It becomes durable with the next flush. A store that keeps no notes
// cannot be synced, and is left as it is.
func Record(ctx context.Context, fsys *memvfs.FS, root string, encoded []byte) error {
	d, pages := decoder{rest: encoded}, make(map[string][]byte)
	source, err := decodePair("", d.bytes())
	if err != nil {
		return err
	}
	for len(d.rest) > 0 && !d.bad {
		key := d.text()
		pages[key] = d.bytes()
	}
	if err := d.err(); err != nil {
		return err
	}
	var found record
	err = found.decodeChildren("", func(page pageID) []byte { return pages[page.key()] })
	if err != nil {
		return err
	}
	root, err = fsys.Resolve(root)
	if err != nil {
		return err
	}
	store := writeback.Of(fsys)
	notes, err := store.Notes(ctx, notePrefix)
	if errors.Is(err, errors.ErrUnsupported) {
		return nil
	} else if err != nil {
		return err
	}
	// So that imports do not pile up, one that was never synced goes when its files do.
	p, agreed, err := findPair(notes, root, source.place, func(old pair) bool {
		_, err := fsys.Lstat(old.path)
		return old.synced == 0 && (old.path == root || err != nil)
	})
	if err != nil {
		return err
	}
	var adopt func(tree plumbing.Locked, name string, r *record)
	adopt = func(tree plumbing.Locked, name string, r *record) {
		// If the tree's entry has changed already, it gets no ctime, and a sync compares its content.
		n := tree.Lookup(path.Join(root, name))
		r.version.Ino = n.Ino
		if n.Size() == r.size && r.tree == (attrs{n.Mode, n.Mtime}) {
			r.version.Ctime = n.Ctime
		}
		agreed.put(name, r.metadata, memvfs.Content{})
		for base, child := range r.children {
			adopt(tree, hostdir.Join(name, base), child)
		}
	}
	if top := found.child("."); top != nil {
		plumbing.Of(fsys).Inspect(func(tree plumbing.Locked) { adopt(tree, ".", top) })
	}
	store.SetNotes(p.takeNotes(agreed, false))
	return nil
}
