//go:build !js

package mirror

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/repo/replica"
	"github.com/vfsmirror/vfsmirror/internal/repo/repository"
	"github.com/vfsmirror/vfsmirror/repo"
)

const (
	defaultPushInterval = 500 * time.Millisecond
	defaultLease        = 30 * time.Second
)

// PushOptions configure [Mirror.Push]. The zero value pushes to where the store last did.
type PushOptions struct {
	// Name is the session's in the repository. The first push needs one, which must be free. Another
	// name starts another session there.
	Name string
	// Repo is where the first push goes. The default is [Options].Repo, or that of a clone's template.
	// A store has one repository for good.
	Repo *repo.Repo
	// All sends everything again, which repairs a damaged session from its store.
	All bool
	// Check asks whether the store still owns its session, even if nothing has changed.
	Check bool
	// Progress is told how many bytes of content have been read so far.
	Progress func(bytes int64)
}

// Push returns nil once the repository has every change made before the call, and the snapshots. It
// sends only what has changed, and makes no request if nothing has. Concurrent calls share their work.
// Nil options are the defaults.
//
// If another store has taken the session over, the error matches [repo.ErrTakenOver]. The tree then
// fails changes with EROFS, and what had not been pushed is kept as the session NAME.conflict-TIME.
func (m *Mirror) Push(ctx context.Context, opts *PushOptions) error {
	opts = cmp.Or(opts, &PushOptions{})
	r, err := m.attach(ctx, opts.Repo, opts.Name)
	if err != nil {
		return err
	}
	if opts.All || opts.Check || opts.Progress != nil {
		return r.PushAlone(ctx, repository.PushOptions{All: opts.All, Check: opts.Check, Progress: opts.Progress})
	}
	return r.Push(ctx)
}

// attach returns the session's replica, with a new name if one is given.
func (m *Mirror) attach(ctx context.Context, to *repo.Repo, name string) (*replica.Replica, error) {
	r, ok := m.remote.(*replica.Replica)
	if !ok {
		return nil, fmt.Errorf("this kind of store cannot be pushed: %w", errors.ErrUnsupported)
	}
	if to == nil && name == "" {
		return r, nil
	}
	name = cmp.Or(name, m.Info().Session)
	if name == "" {
		return nil, repo.ErrNoSession
	}
	return r, r.Attach(ctx, inner(to), name)
}

// Replicate pushes behind the session, as [Options].Replicate does, until ctx ends or the session is
// closed. Then it pushes what is left, lets the lease go, and returns the error of that push. It also
// returns if the session is taken over. Nil options are the defaults.
func (m *Mirror) Replicate(ctx context.Context, opts *Replication) error {
	follower, err := m.follow(ctx, cmp.Or(opts, &Replication{}))
	if err != nil {
		return err
	}
	select {
	case <-ctx.Done():
	case <-follower.Ended():
	}
	return follower.Stop()
}

func (m *Mirror) follow(ctx context.Context, opts *Replication) (*replica.Follower, error) {
	if opts.Interval < 0 {
		return nil, fmt.Errorf("an interval of %v: %w", opts.Interval, fs.ErrInvalid)
	}
	if opts.Lease != 0 && opts.Lease < time.Millisecond { // its renewals would never pause
		return nil, fmt.Errorf("a lease of %v: %w", opts.Lease, fs.ErrInvalid)
	}
	name := opts.Name
	if !m.Info().Pushed.IsZero() {
		name = ""
	}
	r, err := m.attach(ctx, nil, name)
	if err != nil {
		return nil, err
	}
	return r.Follow(replica.FollowOptions{
		Interval: cmp.Or(opts.Interval, defaultPushInterval), OnFlush: opts.OnFlush, Lease: opts.lease(), Hold: opts.HoldLease,
	})
}

// lease is none for a session that is not replicated.
func (o *Replication) lease() repository.Lease {
	if o == nil {
		return repository.Lease{}
	}
	return repository.Lease{Holder: repository.Holder{Owner: o.Owner, Address: o.Address}, Time: cmp.Or(o.Lease, defaultLease)}
}

// ResumeOptions configure [Resume]. The zero value of each field is its default.
type ResumeOptions struct {
	// Options are as for [Open]. With Replicate, the lease is taken in the same step as the session.
	Options
	// Force takes a session whose lease is live.
	Force bool
}

// Resume takes a pushed session over, and opens it in a store at path. It fetches metadata only;
// content comes on first use, or with [Mirror.Fetch]. While another holds the lease, the error is a
// [*repo.HeldError]. Nil options are the defaults.
//
// The store may exist, if it has had this session before. If it still owns it, it keeps its changes.
// Otherwise those that it never pushed become the session NAME.conflict-TIME, and it is brought up to date.
func Resume(ctx context.Context, r *repo.Repo, name, path string, opts *ResumeOptions) (*Mirror, error) {
	opts = cmp.Or(opts, &ResumeOptions{})
	open := opts.in(r)
	if err := replica.Resume(ctx, open.connection(), name, path, open.LockWait, open.Replicate.lease(), opts.Force); err != nil {
		return nil, err
	}
	return Open(ctx, path, open)
}
