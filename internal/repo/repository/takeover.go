package repository

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/repo/pack"
	"github.com/vfsmirror/vfsmirror/internal/store/layer"
	"github.com/vfsmirror/vfsmirror/sink"
)

// A Lease asks others to leave a session alone for a time. It is a courtesy: the head's commit is
// what keeps a former owner out.
type Lease struct {
	Holder
	Time time.Duration // 0 names the holder, and asks nothing
}

func (r *Repository) grant(head *Head, lease Lease) {
	head.Holder, head.Expires = lease.Holder, time.Time{}
	if lease.Time > 0 {
		head.Expires = r.now().Add(lease.Time).UTC()
	}
}

func (r *Repository) isHeld(head Head) bool { return r.now().Before(head.Expires) }

// A HeldError refuses a session whose lease is live. It matches [sink.ErrInUse].
type HeldError struct {
	Name    string    // of the session
	Owner   string    // who holds it
	Address string    // where the owner serves it; may be empty
	Expires time.Time // when the lease ends, unless it is renewed
}

func (e *HeldError) Error() string {
	owner := e.Owner
	if e.Address != "" {
		owner += " at " + e.Address
	}
	return fmt.Sprintf("the session %s is held by %s, until %s at least", e.Name, owner, e.Expires.Format(time.RFC3339))
}

func (e *HeldError) Unwrap() error { return sink.ErrInUse }

func held(name string, head Head) error {
	return &HeldError{Name: name, Owner: head.Holder.Owner, Address: head.Holder.Address, Expires: head.Expires}
}

// TakeOver makes a new store the owner of a session. It returns the rows that the store must hold,
// and the state that it must record with them.
func (r *Repository) TakeOver(ctx context.Context, name string, lease Lease, force bool) (layer.Layer, State, error) {
	packs, commit := r.Packs(name), rand.Text()
	var head Head
	var rows layer.Layer

	// The layers are read first, so that a session which cannot be read keeps its owner.
	err := again(name, func() (err error) {
		head, err = r.Head(ctx, name, SessionKind)
		if err != nil {
			return err
		}
		if !force && r.isHeld(head) {
			return held(name, head)
		}
		rows, err = r.readLayersAndProve(ctx, packs, head.Layers)
		return r.unlessMoved(ctx, name, head, err)
	})
	if err != nil {
		return nil, State{}, err
	}

	read := head
	err = again(name, func() error {
		if head.Commit == commit {
			return nil
		}
		if err := r.checkKind(name, head, SessionKind); err != nil {
			return err
		}
		if !force && r.isHeld(head) {
			return held(name, head)
		}
		next := head
		next.Seq, next.Commit, next.Base = head.Seq+1, commit, nil
		r.grant(&next, lease)
		head, err = r.swap(ctx, name, head, next)
		return err
	})
	if err == nil && head.Seq != read.Seq+1 { // the owner got a push in
		rows, err = r.readLayers(ctx, packs, head.Layers)
		err = r.unlessMoved(ctx, name, head, err)
	}
	if errors.Is(err, errChanged) {
		err = fmt.Errorf("%s: %w", name, errBusy)
	}
	return rows.Present(), State{Name: name, Head: head}, err
}

// readLayersAndProve does both at once, which saves a takeover a round trip.
func (r *Repository) readLayersAndProve(ctx context.Context, packs *pack.Packs, refs []pack.Ref) (rows layer.Layer, _ error) {
	err := r.each(ctx, 2, func(ctx context.Context, i int) (err error) {
		if i == 0 {
			return r.beforeWriting(ctx, ifWrongTag)
		}
		rows, err = r.readLayers(ctx, packs, refs)
		return err
	})
	return rows, err
}
