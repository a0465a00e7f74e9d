package client

import (
	"context"
	"errors"
	"sync"

	"github.com/vfsmirror/vfsmirror/mirror/live"
)

// A Keeper holds a store's session for a command that makes many calls over a long time. When the
// store's owner goes away, the next call reaches it anew, and so may make this process the owner.
type Keeper struct {
	// Reach calls use with the session, as the function of that name does.
	Reach func(use func(live.Session) error) error

	mu   sync.Mutex
	held *heldSession
}

type heldSession struct {
	session live.Session
	release chan struct{}
	ended   chan error // gets what Reach returns
}

// Use calls use with the session. It calls it again if an owner was gone before it took the call.
func (k *Keeper) Use(_ context.Context, use func(live.Session) error) error {
	for again := true; ; again = false {
		held, err := k.hold()
		if err != nil {
			return err
		}
		err = use(held.session)
		if OwnerGone(err) {
			_ = k.drop(held) // a client has nothing to lose
		}
		if !again || !errors.Is(err, live.ErrNotServing) {
			return err
		}
	}
}

func (k *Keeper) hold() (*heldSession, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.held != nil {
		return k.held, nil
	}
	held := &heldSession{release: make(chan struct{}), ended: make(chan error, 1)}
	reached := make(chan live.Session)
	go func() {
		held.ended <- k.Reach(func(s live.Session) error {
			reached <- s
			<-held.release
			return nil
		})
	}()
	select {
	case err := <-held.ended:
		return nil, err
	case held.session = <-reached:
		k.held = held
		return held, nil
	}
}

func (k *Keeper) drop(held *heldSession) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	if held == nil || held != k.held {
		return nil
	}
	k.held = nil
	close(held.release)
	return <-held.ended
}

// Close lets go of the session. Every Use must have returned.
func (k *Keeper) Close() error { return k.drop(k.held) }
