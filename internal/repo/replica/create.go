//go:build !js

package replica

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/plumbing"
	"github.com/vfsmirror/vfsmirror/internal/repo/repository"
	"github.com/vfsmirror/vfsmirror/internal/store/boltstore"
	"github.com/vfsmirror/vfsmirror/internal/store/layer"
	"github.com/vfsmirror/vfsmirror/internal/store/schema"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// Publish makes what a listing of "/" has in roots a new version of a template. progress may be nil.
func Publish(ctx context.Context, r *repository.Repository, name string, entries []memvfs.Entry, roots []string, progress func(bytes int64)) (repository.Version, error) {
	var tree repository.Tree
	counted := make(map[uint64]bool)
	for i := range entries {
		e := &entries[i]
		if !plumbing.WithinAny(e.Path, roots) || slices.Contains(roots, e.Path) {
			continue
		}
		tree.Entries++
		if !counted[e.Ino] {
			tree.Bytes += e.Content.Allocated()
		}
		if e.Links > 1 {
			counted[e.Ino] = true
		}
	}
	tree.Write = func(put func(uint64, []byte) error) (rows, start layer.Layer, err error) {
		var total int64
		var putErr error
		rows, start, err = schema.WriteTemplate(ctx, entries, roots, func(extent uint64, data []byte) error {
			total += int64(len(data))
			if progress != nil {
				progress(total)
			}
			putErr = put(extent, data)
			return putErr
		})
		if putErr != nil { // which is not the fault of the file that was being read
			return nil, nil, putErr
		}
		return rows, start, err
	}
	return r.Publish(ctx, name, tree)
}

// resolved is the path that a store will have once it is open.
func resolved(path string) string { return boltstore.Files(path)[0] }

// Clone makes a store at path on the newest version of a template, and returns that version's number.
func Clone(ctx context.Context, r *repository.Repository, name, path string) (uint64, error) {
	var ref repository.TemplateRef
	err := boltstore.Create(ctx, path, func(fresh *boltstore.Store) error {
		final := resolved(path)
		recorded, start, err := r.Clone(ctx, name, whereIs(final))
		if err != nil {
			return err
		}
		ref = recorded
		return fresh.Adopt(start, link{repo: addressOf(r, final), template: &ref}.encode())
	})
	if err != nil {
		_ = r.Unrecord(context.WithoutCancel(ctx), ref) // err says more
	}
	return ref.Version, err
}

// Share records a new store at path as one more clone of the template of a connected store, and
// returns its link. If that store is not made after all, the caller calls [Connection.Forget].
func (c *Connection) Share(ctx context.Context, stored schema.Link, path string) (schema.Link, error) {
	l, err := decodeLink(stored)
	if err != nil || l.template == nil {
		return schema.Link{}, err
	}
	r, err := c.open(ctx, l.repo)
	if err != nil {
		return schema.Link{}, err
	}
	path = resolved(path)
	ref, err := r.Record(ctx, *l.template, whereIs(path))
	return link{repo: addressOf(r, path), template: &ref}.encode(), err
}

// Forget takes away the record of a clone that was at path. A repository that is gone needs nothing.
func (c *Connection) Forget(ctx context.Context, stored schema.Link, path string) error {
	l, err := decodeLink(stored)
	if err != nil || l.template == nil || l.template.Record == "" {
		return nil
	}
	if c.storePath == "" {
		c.storePath = resolved(path)
	}
	r, err := c.open(ctx, l.repo)
	if err == nil {
		err = r.Unrecord(ctx, *l.template)
	}
	if err != nil && !errors.Is(err, repository.ErrNoRepository) {
		return fmt.Errorf("the store is gone, but the template %s still counts it as a clone: %w", l.template.Name, err)
	}
	return nil
}

// Resume makes the store at path the owner of a session of config.Repo. The store is new, or an older
// copy of that session.
func Resume(ctx context.Context, config Config, name, path string, lockWait time.Duration, lease repository.Lease, force bool) error {
	if lease.Owner == "" {
		lease.Owner = whereIs(resolved(path))
	}
	adopt := func(store *boltstore.Store) error {
		rows, state, err := config.Repo.TakeOver(ctx, name, lease, force)
		if err != nil {
			return err
		}
		l := link{repo: addressOf(config.Repo, resolved(path)), state: state}
		if template := state.Head.Template; template != nil {
			l.template = &repository.TemplateRef{Name: template.Name, Version: template.Version, Layer: template.Layer} // the record is the session's
		}
		return store.Adopt(rows, l.encode())
	}
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return boltstore.Create(ctx, path, adopt)
	}

	conn := NewConnection(ctx, config)
	defer conn.Close()
	opts := &boltstore.Options{MustExist: true, LockWait: lockWait, Connect: conn.Connect}
	store, err := boltstore.Open(ctx, path, opts)
	if err != nil {
		return err
	}
	owns, err := reclaim(ctx, linked{store, conn}, name, lease, force)
	if err := errors.Join(err, store.Close()); err != nil || owns {
		return err
	}
	store, err = boltstore.Open(ctx, path, opts) // it has lost its session, so it has taken no writes meanwhile
	if err != nil {
		return err
	}
	return errors.Join(adopt(store), store.Close())
}

// reclaim reports whether a store still owns a session. If not, nothing is lost by overwriting it.
func reclaim(ctx context.Context, store linked, name string, lease repository.Lease, force bool) (owns bool, _ error) {
	r := store.conn.config.Repo
	stored, err := store.ReadLink()
	if err != nil {
		return false, err
	}
	l, err := decodeLink(stored)
	if err != nil {
		return false, err
	}
	if l.repo.ID != r.ID() || !l.state.Knows(name) {
		return false, fmt.Errorf("%s is no copy of the session %s in %s: %w", store.Path(), name, r.Location(), fs.ErrExist)
	}
	if err := store.Load(memvfs.NewBuilder(nil)); err != nil {
		return false, err
	}
	if err := store.relink(r); err != nil {
		return false, err
	}
	session := r.Session(store, lease.Holder)
	session.SetLease(lease)
	return session.Reclaim(ctx, name, force)
}

// relink records where the store's repository is now.
func (s linked) relink(r *repository.Repository) error {
	l := s.link()
	now := addressOf(r, s.Path())
	if l.repo == now {
		return nil
	}
	l.repo = now
	return s.SetLink(l.encode())
}

// Relink points the store at path at config.Repo, which must be its own repository in a new place.
func Relink(ctx context.Context, config Config, path string, lockWait time.Duration) error {
	conn := NewConnection(ctx, config)
	defer conn.Close()
	opened, err := boltstore.Open(ctx, path, &boltstore.Options{MustExist: true, LockWait: lockWait, Connect: conn.Connect})
	if err != nil {
		return err
	}
	store := linked{opened, conn}
	err = store.Load(memvfs.NewBuilder(nil))
	switch old := store.link().repo; {
	case err != nil:
	case old.ID == "":
		err = fmt.Errorf("%s has no repository: %w", path, fs.ErrInvalid)
	case old.ID != config.Repo.ID():
		err = foreign(old, config.Repo)
	default:
		err = store.relink(config.Repo)
	}
	return errors.Join(err, store.Close())
}
