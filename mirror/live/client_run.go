package live

import (
	"context"
	"errors"
	"io"

	"github.com/vfsmirror/vfsmirror/internal/content"
)

// Run implements [Session]. Stdin is read only when the handler reads, and such a read may still
// be under way when Run returns. If writing to Stdout or Stderr fails, the handler is cancelled.
func (c *Client) Run(ctx context.Context, name string, args []string, stdio Stdio) (int, error) {
	k, err := c.start(ctx, request{Call: "run", Name: name, Args: args})
	if err != nil {
		return 0, err
	}
	defer k.close()
	// Closing one side only lets the handler finish, and its changes be flushed, before Run returns.
	k.detach()
	defer context.AfterFunc(ctx, func() { _ = k.CloseWrite() })()

	stdio = stdio.filled()
	for {
		var m message
		err := k.receive(&m)
		switch {
		case err != nil || m.Done:
			return m.Status, err
		case m.Want > 0:
			go k.feed(stdio.Stdin, min(m.Want, content.BlockSize))
		case len(m.Stderr) > 0:
			_, err = stdio.Stderr.Write(m.Stderr)
		default:
			_, err = stdio.Stdout.Write(m.Data)
		}
		if err != nil {
			return 0, err
		}
	}
}

// feed answers one read of the handler's.
func (k *call) feed(stdin io.Reader, size uint64) {
	buf := make([]byte, size)
	n, err := stdin.Read(buf)
	m := message{Data: buf[:n], End: errors.Is(err, io.EOF)}
	if !m.End {
		m.Failed = toWire(err)
	}
	_ = k.send(m) // Run's own receive notices a broken connection
}
