package client

import (
	"context"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/repo/replica"
	"github.com/vfsmirror/vfsmirror/internal/repo/repository"
	"github.com/vfsmirror/vfsmirror/mirror/live"
	"github.com/vfsmirror/vfsmirror/repo"
)

// Publish is the Publish of a mirror, for any session. The calling process writes to the repository.
func Publish(ctx context.Context, s live.Session, r *repo.Repo, name string, progress func(bytes int64)) (repository.Version, error) {
	info, err := s.Info(ctx)
	if err != nil {
		return repository.Version{}, err
	}
	listing, err := s.List(ctx, "/", live.Query{Depth: -1})
	if err != nil {
		return repository.Version{}, err
	}
	defer listing.Close()
	return replica.Publish(ctx, (*repository.Repository)(r), name, listing.Entries, info.Roots, progress)
}

// Clone is mirror.Clone, but leaves the store closed, and so never reads the template.
func Clone(ctx context.Context, r *repo.Repo, template, path string) (version uint64, err error) {
	return replica.Clone(ctx, (*repository.Repository)(r), template, path)
}

// Resume is mirror.Resume, but leaves the store closed and takes no lease.
func Resume(ctx context.Context, r *repo.Repo, name, path string, lockWait time.Duration, force bool) error {
	return replica.Resume(ctx, replica.Config{Repo: (*repository.Repository)(r)}, name, path, lockWait, repository.Lease{}, force)
}
