package live

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"sync"

	"github.com/vfsmirror/vfsmirror/internal/content"
	"github.com/vfsmirror/vfsmirror/internal/posix"
	"github.com/vfsmirror/vfsmirror/internal/protocol"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// errCutOff stops an upload that the owner no longer takes. Its answer says why.
var errCutOff = errors.New("the owner stopped reading")

// An upload is a request whose body is being written. A small one is sent whole at the end, so that it
// can follow a redirect.
type upload struct {
	send    func(data []byte, stream io.Reader) error
	waiting bytes.Buffer
	pipe    *io.PipeWriter // nil until the request has started
	answer  chan error
}

func (u *upload) Write(data []byte) (int, error) {
	u.waiting.Write(data)
	if u.waiting.Len() < content.BlockSize {
		return len(data), nil
	}
	if u.pipe == nil {
		body, pipe := io.Pipe()
		u.pipe, u.answer = pipe, make(chan error, 1)
		go func() {
			u.answer <- u.send(nil, body)
			body.Close()
		}()
	}
	return len(data), u.flush()
}

func (u *upload) flush() error {
	if _, err := u.waiting.WriteTo(u.pipe); err != nil {
		return errCutOff
	}
	return nil
}

// end returns the owner's answer. With an err the body never ends, so nothing changes.
func (u *upload) end(err error) error {
	switch {
	case u.pipe == nil && err != nil:
		return err
	case u.pipe == nil:
		return u.send(u.waiting.Bytes(), nil)
	case err == nil:
		err = u.flush()
	}
	u.pipe.CloseWithError(err)
	answer := <-u.answer
	if err == nil || errors.Is(err, errCutOff) {
		return answer
	}
	return err
}

// upload makes a call whose body write writes.
func (c *Client) upload(ctx context.Context, k call, result any, write func(io.Writer) error) error {
	connected, hangUp := context.WithCancel(context.WithoutCancel(ctx))
	defer hangUp()
	detach := context.AfterFunc(ctx, hangUp)
	defer detach()
	u := &upload{send: func(data []byte, stream io.Reader) error {
		k.data, k.stream = data, stream
		return c.ask(connected, k, result)
	}}
	err := write(u)
	if err == nil {
		detach() // the change is on its way: hear how it went
		err = ctx.Err()
	}
	return u.end(err)
}

// conditions are the headers that ask for a version, which may be nil.
func conditions(version *memvfs.Version) http.Header {
	switch {
	case version == nil:
		return nil
	case *version == memvfs.Version{}:
		return http.Header{"If-None-Match": {"*"}}
	}
	return http.Header{"If-Match": {`"` + protocol.Tag(*version) + `"`}}
}

// Put implements [Session].
func (c *Client) Put(ctx context.Context, name string, r io.Reader, perm fs.FileMode, opts *PutOptions) error {
	if name == "" {
		return errNoName
	}
	opts = cmp.Or(opts, &PutOptions{})
	k := call{method: http.MethodPut, route: "files", operand: name, query: flags(map[string]bool{"parents": opts.Parents}), header: conditions(opts.If)}
	k.query.Set("mode", posix.ModeOctal(perm))
	if opts.Append {
		k.method = http.MethodPost
	}
	var written protocol.Written
	err := c.upload(ctx, k, &written, func(w io.Writer) error {
		_, err := io.Copy(w, struct{ io.Reader }{r}) // whose WriteTo could hand over all of it at once
		return err
	})
	if err == nil && opts.Written != nil {
		*opts.Written, err = protocol.ParseTag(written.Version)
	}
	return err
}

// Replace implements [Session].
func (c *Client) Replace(ctx context.Context, name string, r Replacement) (memvfs.Version, error) {
	body := protocol.Replacement{Old: r.Old, OldBase64: protocol.Exact(r.Old), New: r.New, NewBase64: protocol.Exact(r.New), All: r.All}
	var written protocol.Written
	if err := c.ask(ctx, call{method: http.MethodPatch, route: "files", operand: name, header: conditions(r.If), json: body}, &written); err != nil {
		return memvfs.Version{}, err
	}
	return protocol.ParseTag(written.Version)
}

// Edit implements [Session].
func (c *Client) Edit(ctx context.Context, edits ...Edit) (refused []error, _ error) {
	for {
		var body protocol.Edits
		// JSON takes up to six bytes for one, and the exact bytes may come beside them.
		for size := 0; len(edits) > 0 && size < protocol.MaxJSON/8; edits = edits[1:] {
			body.Edits = append(body.Edits, encodeEdit(edits[0]))
			size += len(edits[0].Path) + len(edits[0].To) + 64
		}
		var result protocol.Edited
		err := c.ask(ctx, call{method: http.MethodPost, route: "edits", json: body}, &result)
		for _, failure := range result.Refused {
			refused = append(refused, failure)
		}
		if err != nil || len(edits) == 0 {
			return refused, err
		}
	}
}

// Apply implements [Session].
func (c *Client) Apply(ctx context.Context, root string, read ChangeReader) error {
	k := call{method: http.MethodPost, route: "changes", operand: root, header: http.Header{"Content-Type": {protocol.Frames}}}
	return c.upload(ctx, k, nil, func(w io.Writer) error {
		u := &uploader{out: w, sent: make(map[content.Piece]uint64), buf: make([]byte, content.BlockSize)}
		u.backing = newBacking(u)
		for change, err := range read(u.stage) {
			if err == nil {
				err = u.sendChange(change)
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
	backing *content.Keeper

	mu    sync.Mutex
	out   io.Writer
	count uint64
	sent  map[content.Piece]uint64 // what stage handed out, at offset 0
	buf   []byte
}

func (u *uploader) sendChange(c memvfs.Change) error {
	w, err := describe(c.Content, u.id)
	if err != nil {
		return err
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	return writeFrame(u.out, frameChange, appendChange(u.buf[:0], c, w))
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
	return u.count, writeFrame(u.out, frameData, u.buf[:p.Len])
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
