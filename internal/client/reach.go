package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/client/daemon"
	"github.com/vfsmirror/vfsmirror/internal/protocol"
	"github.com/vfsmirror/vfsmirror/mirror"
	"github.com/vfsmirror/vfsmirror/mirror/live"
)

const (
	// lockTurn is how long to wait for the lock before looking again for an owner that serves.
	lockTurn = 50 * time.Millisecond
)

// A Feature is something that not every owner offers. The zero value is what all do.
type Feature struct {
	Handler string
	Name    string // for the user
	Offer   string // the Go expression of options for live.Serve that offer it
}

// Dial returns a client of an owner that offers the feature and, unless readOnly is set, takes writes.
func Dial(ctx context.Context, store string, readOnly bool, need Feature) (*live.Client, error) {
	owner, err := Connect(ctx, store)
	if err != nil {
		return nil, err
	}
	offered := need.Handler == "" || slices.Contains(owner.Owner.Handlers, need.Handler)
	switch {
	case owner.Owner.ReadOnly && !readOnly:
		return nil, protocol.Errorf(syscall.EROFS, "it is served read-only")
	case need.Handler != "" && IsURL(store):
		return nil, fmt.Errorf("for %s, the store must be on this machine", need.Name)
	case !offered && owner.Owner.ReadOnly: // as by a long write of mirrorctl's, whose options nobody can change
		return nil, fmt.Errorf("it is served read-only, without %s", need.Name)
	case !offered:
		return nil, fmt.Errorf("its owner does not allow %s; an owner that calls live.Serve(m, %s) does", need.Name, need.Offer)
	}
	return owner, nil
}

// Reach calls asClient with the session of an owner that offers the feature, or else asOwner with
// the store opened, for it to close. It waits for either for opts.LockWait.
func Reach(ctx context.Context, store string, opts *mirror.Options, need Feature,
	asClient func(live.Session) error, asOwner func(*mirror.Mirror) error,
) error {
	if IsURL(store) {
		return reachURL(ctx, store, opts.ReadOnly, opts.LockWait, need, asClient)
	}
	deadline := time.Now().Add(opts.LockWait)
	oneTurn := *opts
	oneTurn.LockWait = min(opts.LockWait, lockTurn)
	for {
		owner, dialErr := Dial(ctx, store, opts.ReadOnly, need)
		if errors.Is(dialErr, live.ErrVersion) {
			return fmt.Errorf("%s: %w", store, dialErr)
		}
		if dialErr == nil {
			called, err := daemon.KeepOpen(ctx, owner, asClient)
			if called || !OwnerGone(err) {
				return err
			}
			dialErr = err
		}
		m, err := mirror.Open(ctx, store, &oneTurn)
		switch {
		case err == nil:
			return asOwner(m)
		case !errors.Is(err, mirror.ErrInUse):
			return err
		case time.Now().After(deadline):
			return ExplainInUse(err, dialErr)
		}
	}
}
