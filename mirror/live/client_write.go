package live

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"sync"

	"github.com/vfsmirror/vfsmirror/internal/content"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// errCutOff stops an upload that the owner no longer takes. Its answer says why.
var errCutOff = errors.New("the owner stopped reading")

// upload makes a call in which write sends the input. If write fails, the owner never gets End.
func (c *Client) upload(ctx context.Context, r request, write func(queue func(message) error) error) error {
	k, err := c.start(ctx, r)
	if err != nil {
		return err
	}
	defer k.close()
	err = write(func(m message) error {
		if k.queue(m) != nil {
			return errCutOff
		}
		return nil
	})
	switch {
	case err == nil && ctx.Err() == nil && k.detach(): // the change is on its way: hear how it went
		_ = k.send(message{End: true})
	case err == nil:
		return ctx.Err()
	case !errors.Is(err, errCutOff):
		return err
	}
	return k.receive(new(message))
}

// Put implements [Session].
func (c *Client) Put(ctx context.Context, name string, r io.Reader, perm fs.FileMode, opts *PutOptions) error {
	return c.upload(ctx, request{Call: "put", Name: name, Perm: perm, Put: opts}, func(queue func(message) error) error {
		w := output(func(data []byte) error { return queue(message{Data: data}) })
		_, err := io.CopyBuffer(w, struct{ io.Reader }{r}, make([]byte, content.BlockSize))
		return err
	})
}

// Apply implements [Session].
func (c *Client) Apply(ctx context.Context, root string, read ChangeReader) error {
	return c.upload(ctx, request{Call: "apply", Name: root}, func(queue func(message) error) error {
		u := &uploader{queue: queue, sent: make(map[content.Piece]uint64), buf: make([]byte, content.BlockSize)}
		u.backing = newBacking(u)
		for change, err := range read(u.stage) {
			var content wireContent
			if err == nil {
				content, err = describe(change.Content, u.id)
			}
			if err == nil {
				err = queue(message{Change: &wireChange{
					Op: change.Op, Path: change.Path, Target: change.Target, Meta: change.Meta, Content: content,
				}})
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// An uploader sends blocks, which the owner numbers in their order.
type uploader struct {
	queue   func(message) error
	backing *content.Keeper

	mu    sync.Mutex
	count uint64
	sent  map[content.Piece]uint64 // what stage handed out, at offset 0
	buf   []byte
}

func (u *uploader) stage(c memvfs.Content) (memvfs.Content, error) {
	w, err := describe(c, u.id)
	if err != nil {
		return c, err
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	return w.assemble(func(b wireBlock) memvfs.Content {
		p := content.Piece{Block: u.backing.Block(b.ID, b.Len), Len: b.Len}
		u.sent[p] = b.ID
		return alone(p)
	})
}

// id returns the owner's number for the bytes of p, which it sends unless they were staged.
func (u *uploader) id(p content.Piece) (uint64, error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	p.Off = 0
	if id, ok := u.sent[p]; ok {
		return id, nil
	}
	if _, err := alone(p).ReadAt(u.buf[:p.Len], 0); err != nil {
		return 0, err
	}
	u.count++
	return u.count, u.queue(message{Data: u.buf[:p.Len]})
}

// describe numbers the pieces of c with id.
func describe(c memvfs.Content, id func(content.Piece) (uint64, error)) (wireContent, error) {
	w := wireContent{Size: c.Size()}
	for p := range content.Rope(c).All() {
		n, err := id(p)
		if err != nil {
			return w, err
		}
		w.Blocks = append(w.Blocks, wireBlock{ID: n, Off: p.Off, Len: p.Len})
	}
	return w, nil
}

// AppendBlock makes the uploader the [content.Source] of what it staged.
func (u *uploader) AppendBlock([]byte, uint64, int) ([]byte, error) {
	return nil, errors.New("staged content cannot be read or cut")
}
