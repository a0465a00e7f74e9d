package live

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"time"

	"github.com/vfsmirror/vfsmirror/watch"
)

// A Client is the [Session] of a store that another process serves. Each call has a connection of
// its own, so there is nothing to close. A call fails with [ErrNotServing] if it found no owner,
// and with [ErrDisconnected] if it lost one; a change may then have been made or not.
type Client struct {
	store    string
	patience time.Duration // for the owner's greeting
	// Owner is what Info returned when the client was made.
	Owner Info
}

var _ Session = (*Client)(nil)

// Dial finds the owner of the store at path. It fails with [ErrNotServing] if there is no store, no
// owner or an owner that does not serve, and with [ErrVersion] if the two cannot talk. An owner
// that is silent for 750 ms, as a suspended one is, gives [ErrNoAnswer], a kind of ErrNotServing.
func Dial(ctx context.Context, path string) (*Client, error) {
	store, err := filepath.EvalSymlinks(path)
	if err == nil {
		store, err = filepath.Abs(store)
	}
	if err != nil {
		return nil, ErrNotServing
	}
	c := &Client{store: store, patience: dialLimit}
	limited, cancel := context.WithTimeout(ctx, greetingLimit) // it may be suspended just after its greeting
	defer cancel()
	c.Owner, err = c.Info(limited)
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		return nil, ErrNoAnswer
	} else if err != nil {
		return nil, err
	}
	c.patience = greetingLimit
	return c, nil
}

// call is the client's end of a connection.
type call struct {
	*conn
	ctx    context.Context
	detach func() bool // keeps the end of ctx from closing the connection
}

func (c *Client) start(ctx context.Context, r request) (*call, error) {
	raw, err := connect(ctx, c.store)
	if err != nil {
		return nil, err
	}
	k := &call{ctx: ctx, detach: context.AfterFunc(ctx, func() { raw.Close() })}
	_ = raw.SetReadDeadline(time.Now().Add(c.patience))
	k.conn, err = greet(raw)
	if err == nil {
		_ = raw.SetReadDeadline(time.Time{})
		err = k.send(message{Request: &r})
	}
	if err == nil {
		return k, nil
	}
	k.detach()
	raw.Close()
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case errors.Is(err, ErrVersion) || errors.Is(err, errProtocol):
		return nil, err
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, ErrNoAnswer
	}
	return nil, fmt.Errorf("%w: its owner is closing or has too many clients", ErrNotServing)
}

func (k *call) close() {
	k.detach()
	k.Close()
}

// receive reads the owner's next message into m. A failure that the owner reports is the error.
func (k *call) receive(m *message) error {
	if k.decoder.Decode(m) != nil {
		return k.lost()
	} else if m.Failed != nil {
		return m.Failed
	}
	return nil
}

// lost is the error of a call whose connection broke.
func (k *call) lost() error { return cmp.Or(k.ctx.Err(), ErrDisconnected) }

// ask makes a call that has one message as its answer.
func (c *Client) ask(ctx context.Context, r request) (m message, _ error) {
	k, err := c.start(ctx, r)
	if err != nil {
		return m, err
	}
	defer k.close()
	err = k.receive(&m)
	return m, err
}

// Info implements [Session].
func (c *Client) Info(ctx context.Context) (Info, error) {
	switch m, err := c.ask(ctx, request{Call: "info"}); {
	case err != nil:
		return Info{}, err
	case m.Info == nil:
		return Info{}, errProtocol
	default:
		return *m.Info, nil
	}
}

// Edit implements [Session].
func (c *Client) Edit(ctx context.Context, edits ...Edit) (refused []error, _ error) {
	m, err := c.ask(ctx, request{Call: "edit", Edits: edits})
	for _, w := range m.Refused {
		refused = append(refused, w)
	}
	return refused, err
}

// Watch implements [Session].
func (c *Client) Watch(ctx context.Context, name string, opts *watch.Options) iter.Seq2[Event, error] {
	return stream(ctx, c, request{Call: "watch", Name: name, Watch: opts}, func(m *message) *Event { return m.Event })
}

// Follow implements [Session].
func (c *Client) Follow(ctx context.Context, name string, from watch.Position) iter.Seq2[Chunk, error] {
	return stream(ctx, c, request{Call: "follow", Name: name, From: from}, func(m *message) *Chunk { return m.Chunk })
}

func stream[T any](ctx context.Context, c *Client, r request, unwrap func(*message) *T) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		k, err := c.start(ctx, r)
		if err == nil {
			defer k.close()
		}
		for err == nil {
			var m message
			err = k.receive(&m)
			if err != nil {
				break
			}
			if item := unwrap(&m); item == nil {
				err = errProtocol
			} else if !yield(*item, nil) {
				return
			}
		}
		yield(*new(T), err)
	}
}
