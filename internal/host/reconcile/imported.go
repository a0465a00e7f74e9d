package reconcile

import (
	"context"
	"errors"
	"fmt"
	"path"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/host/hostdir"
	"github.com/vfsmirror/vfsmirror/internal/transfer"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// ErrNotRecorded says that an import was made, but its state was not kept.
var ErrNotRecorded = errors.New("imported, but a later sync will merge as if it were the first")

// A Reader is [hostdir.Read] of one directory.
type Reader = func(transfer.Options) transfer.Changes

// Import has apply copy dir, to which it writes nothing. It then hands record the state in which it
// found each entry, for [Record], so that a later sync can tell which side has changed since.
func Import(ctx context.Context, dir string, apply func(Reader) error, record func(ctx context.Context, state []byte) error) error {
	im := &imported{dir: dir, found: newState(), unsynced: make(map[string]bool)}
	if err := apply(func(opts transfer.Options) transfer.Changes { return im.read(ctx, opts) }); err != nil {
		return err
	}
	state, err := im.encode()
	if err == nil {
		err = record(context.WithoutCancel(ctx), state) // the commit is made
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrNotRecorded, err)
	}
	return nil
}

type imported struct {
	dir      string
	found    *state
	unsynced map[string]bool
}

func (im *imported) read(ctx context.Context, opts transfer.Options) transfer.Changes {
	started := time.Now()
	return hostdir.Observe(ctx, im.dir, opts, func(name string, got *hostdir.File) {
		f := metadata{tree: stampOf(&got.Stat).attrs, host: stampAt(&got.Stat, started)}
		if got.Mode.IsDir() {
			f.host.ctime = 0
		} else {
			f.size, f.sum = got.Size, got.Sum
		}
		im.found.put(name, f, memvfs.Content{})
		noteUnsynced(im.unsynced, name, &got.Stat)
	})
}

// encode first makes what was found durable on the host.
func (im *imported) encode() ([]byte, error) {
	top, err := hostdir.Open(im.dir)
	if err != nil {
		return nil, err
	}
	defer top.Close()
	var source pair
	source.place, err = placeOf(top, hostdir.Resolve(im.dir))
	if err != nil {
		return nil, err
	}
	_ = flush(top, im.unsynced) // a source on a medium that cannot be flushed is still a source
	b := appendText(nil, string(source.encode()))
	for page := range im.found.changed {
		b = appendText(appendText(b, page.key()), string(im.found.encode(page)))
	}
	return b, nil
}

// Record makes the state of an import, whose changes were just applied at the path root, the
// agreed one of its directory. It becomes durable with the next flush. A store that keeps no notes
// cannot be synced, and is left as it is.
func Record(ctx context.Context, fsys *memvfs.FS, keeper Keeper, root string, encoded []byte) error {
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
	notes, err := keeper.Notes(ctx, notePrefix)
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
	var adopt func(tree memvfs.Locked, name string, r *record)
	adopt = func(tree memvfs.Locked, name string, r *record) {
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
		fsys.Inspect(func(tree memvfs.Locked) { adopt(tree, ".", top) })
	}
	keeper.SetNotes(p.takeNotes(agreed, false))
	return nil
}
