package live

import (
	"io"
	"iter"
	"slices"
	"sync"

	"github.com/vfsmirror/vfsmirror/internal/content"
	"github.com/vfsmirror/vfsmirror/internal/transfer/filecopy"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

func (c *served) answer() (status int, err error) {
	switch c.Call {
	case "info":
		info, _ := c.local.Info(c.ctx)
		return 0, c.queue(message{Info: &info})
	case "list":
		return 0, c.list()
	case "edit":
		return 0, c.edit()
	case "put":
		return 0, c.local.Put(c.ctx, c.Name, &input{served: c}, c.Perm, c.Put)
	case "apply":
		return 0, c.local.Apply(c.ctx, c.Name, c.changes)
	case "record-import":
		return 0, c.local.recordImport(c.ctx, c.Name, c.State)
	case "watch":
		return 0, forward(c.conn, c.local.Watch(c.ctx, c.Name, c.Watch), func(e *Event) message { return message{Event: e} })
	case "follow":
		return 0, forward(c.conn, c.local.Follow(c.ctx, c.Name, c.From), func(k *Chunk) message { return message{Chunk: k} })
	case "run":
		return c.local.run(c.ctx, c.Name, &Call{Args: c.Args, Go: c.background, checkPeer: c.checkPeer, Stdio: Stdio{
			Stdin:  &input{served: c, ask: true},
			Stdout: output(func(data []byte) error { return c.send(message{Data: data}) }),
			Stderr: output(func(data []byte) error { return c.send(message{Stderr: data}) }),
		}})
	}
	return 0, c.answerHistory()
}

func (c *served) checkPeer() error {
	raw, err := c.SyscallConn()
	if err != nil {
		return err
	}
	var refusal error
	if err := raw.Control(func(socket uintptr) { refusal = checkPeer(int(socket)) }); err != nil {
		return err
	}
	return refusal
}

// forward sends a stream. A client that stalls holds up only its own watcher, which overflows.
func forward[T any](c *conn, stream iter.Seq2[T, error], wrap func(*T) message) error {
	for item, err := range stream {
		if err == nil {
			err = c.send(wrap(&item))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *served) edit() error {
	refused, err := c.local.Edit(c.ctx, c.Edits...)
	if err != nil {
		return err
	}
	var m message
	for _, err := range refused {
		m.Refused = append(m.Refused, toWire(err))
	}
	return c.queue(m)
}

// changes is the [ChangeReader] of what the client uploads.
func (c *served) changes(stage Stage) filecopy.Changes {
	var blocks []memvfs.Content
	uploaded := func(b wireBlock) (content memvfs.Content) {
		if b.ID > 0 && b.ID <= uint64(len(blocks)) {
			content = blocks[b.ID-1]
		}
		return content
	}
	return filecopy.Generate(func(emit func(memvfs.Change) error) error {
		for {
			var content memvfs.Content
			m, err := c.receive()
			switch {
			case err != nil || m.End:
				return err
			case m.Change != nil:
				w := m.Change
				content, err = w.Content.assemble(uploaded)
				if err == nil {
					err = emit(memvfs.Change{Op: w.Op, Path: w.Path, Target: w.Target, Meta: w.Meta, Content: content})
				}
			case len(m.Data) > 0:
				content, err = stage(memvfs.NewContent(m.Data))
				blocks = append(blocks, content)
			default:
				err = errProtocol
			}
			if err != nil {
				return err
			}
		}
	})
}

// input reads the client's Data up to its End.
type input struct {
	*served
	ask bool // ask for each read, so that no more of the client's stdin is taken than is used

	mu   sync.Mutex
	rest []byte
	err  error
}

func (in *input) Read(buf []byte) (int, error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for len(buf) > 0 && len(in.rest) == 0 && in.err == nil {
		in.rest, in.err = in.next(len(buf))
	}
	if len(in.rest) == 0 {
		return 0, in.err
	}
	n := copy(buf, in.rest)
	in.rest = in.rest[n:]
	return n, nil
}

func (in *input) next(size int) ([]byte, error) {
	if in.ask {
		if err := in.send(message{Want: uint64(size)}); err != nil {
			return nil, err
		}
	}
	switch m, err := in.receive(); {
	case err != nil:
		return nil, err
	case m.Failed != nil:
		return m.Data, m.Failed
	case m.End:
		return m.Data, io.EOF
	default:
		return m.Data, nil
	}
}

// output is a writer that sends in blocks.
type output func(data []byte) error

func (send output) Write(data []byte) (n int, _ error) {
	for part := range slices.Chunk(data, content.BlockSize) {
		if err := send(part); err != nil {
			return n, err
		}
		n += len(part)
	}
	return n, nil
}
