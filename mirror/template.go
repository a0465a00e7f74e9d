//go:build !js

package mirror

import (
	"cmp"
	"context"

	"github.com/vfsmirror/vfsmirror/internal/repo/replica"
	"github.com/vfsmirror/vfsmirror/internal/repo/repository"
	"github.com/vfsmirror/vfsmirror/repo"
)

// PublishOptions configure [Mirror.Publish]. The zero value publishes the tree as it is at one moment.
type PublishOptions struct {
	// At names a snapshot to publish instead.
	At string
	// Progress is told how many bytes have been read so far.
	Progress func(bytes int64)
}

// Publish makes the tree, or a snapshot, the newest version of a template, and returns that version's
// number. Existing clones keep theirs. The version appears whole or not at all. Nil options are the defaults.
func (m *Mirror) Publish(ctx context.Context, r *repo.Repo, name string, opts *PublishOptions) (version uint64, err error) {
	opts = cmp.Or(opts, &PublishOptions{})
	entries, unpin, err := m.listPinned(ctx, opts.At)
	if err != nil {
		return 0, err
	}
	defer unpin()
	published, err := replica.Publish(ctx, inner(r), name, entries, m.roots, opts.Progress)
	if err != nil {
		return 0, err
	}
	return published.Number, nil
}

// Clone makes a store at path, which must not exist, on the newest version of a template, and opens
// it. It copies nothing: the store holds only its own changes, and needs the repository from then on.
// It is durable when Clone returns. [Remove] tells the template when it is gone. Nil options are the defaults.
func Clone(ctx context.Context, r *repo.Repo, template, path string, opts *Options) (*Mirror, error) {
	opts = opts.in(r)
	if _, err := replica.Clone(ctx, inner(r), template, path); err != nil {
		return nil, err
	}
	m, err := Open(ctx, path, opts)
	if err != nil {
		_ = Remove(context.WithoutCancel(ctx), path, opts) // if it stays, it is a whole clone
	}
	return m, err
}

// Relink points the closed store at path at its repository, which has moved to where r is.
func Relink(ctx context.Context, r *repo.Repo, path string, opts *Options) error {
	opts = opts.in(r)
	return replica.Relink(ctx, opts.connection(), path, opts.LockWait)
}

func inner(r *repo.Repo) *repository.Repository { return (*repository.Repository)(r) }

// in returns the options for a store of r that exists.
func (o *Options) in(r *repo.Repo) *Options {
	opts := *cmp.Or(o, &Options{})
	opts.Repo, opts.MustExist = r, true
	return &opts
}

// connection says how a store with these options reaches its repository.
func (o *Options) connection() replica.Config {
	o = cmp.Or(o, &Options{})
	base := *cmp.Or(o.RepoOptions, &repo.Options{})
	open := func(ctx context.Context, location, id string) (*repository.Repository, error) {
		opts := base
		opts.ID = id
		r, err := repo.Open(ctx, location, &opts)
		return inner(r), err
	}
	return replica.Config{Repo: inner(o.Repo), Open: open, Cache: o.Cache, Preload: o.Preload}
}
