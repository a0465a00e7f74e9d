package live

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"

	"github.com/vfsmirror/vfsmirror/internal/chardev"
	"github.com/vfsmirror/vfsmirror/internal/content"
	"github.com/vfsmirror/vfsmirror/internal/protocol"
)

// Run implements [Session]. Stdin is read only when the handler reads, and such a read may still
// be under way when Run returns. If writing to Stdout or Stderr fails, the handler is cancelled.
func (c *Client) Run(ctx context.Context, name string, args []string, stdio Stdio) (int, error) {
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	connected, hangUp := context.WithCancel(context.WithoutCancel(ctx))
	defer hangUp()
	detach := context.AfterFunc(ctx, hangUp)
	stdio = stdio.filled()
	body := protocol.Run{Args: args, ArgsBase64: protocol.ExactAll(args), Device: chardev.Is(stdio.Stdin)}
	response, err := c.do(connected, call{method: http.MethodPost, route: "run", operand: name, json: body})
	detach()
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	id := response.Header.Get(protocol.CallHeader)
	// Cancelling without hanging up lets the handler finish, and its changes be flushed, before Run returns.
	defer context.AfterFunc(ctx, func() { c.tell(connected, call{method: http.MethodDelete, route: "calls", operand: id}, hangUp) })()

	frames := newFrameReader(response.Body)
	for {
		kind, payload, err := frames.next()
		if err != nil {
			return 0, lost(ctx, err)
		}
		switch kind {
		case frameEnd:
			_, _ = io.Copy(io.Discard, response.Body) // so that the connection is used again
			return decodeEnd(payload)
		case frameWant:
			d := decoder{rest: payload}
			size := min(max(d.int(), 1), content.BlockSize)
			go func() { c.tell(connected, readInput(id, stdio.Stdin, size), hangUp) }()
		case frameStderr:
			_, err = stdio.Stderr.Write(payload)
		case frameData:
			_, err = stdio.Stdout.Write(payload)
		default:
			err = errProtocol
		}
		if err != nil {
			return 0, err
		}
	}
}

// tell says something to a call that is under way. If the owner cannot be told, the call would wait for ever.
func (c *Client) tell(ctx context.Context, k call, hangUp func()) {
	err := c.ask(ctx, k, nil)
	ending := errors.As(err, new(*protocol.Error)) && errors.Is(err, ErrDisconnected)
	if err != nil && !ending && !errors.Is(err, ErrNotServing) { // in those cases its last word is on the way
		hangUp()
	}
}

// readInput returns the answer to one read of a handler's.
func readInput(id string, stdin io.Reader, size int64) call {
	buf := make([]byte, size)
	n, err := stdin.Read(buf)
	ended := errors.Is(err, io.EOF)
	query := flags(map[string]bool{"end": ended})
	if err != nil && !ended {
		failure, _ := json.Marshal(protocol.NewError(err)) // it can be
		query.Set("error", string(failure))
	}
	return call{method: http.MethodPost, route: "calls", operand: id, query: query, data: buf[:n]}
}
