package live

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"sync"
	"syscall"

	"github.com/vfsmirror/vfsmirror/internal/chardev"
	"github.com/vfsmirror/vfsmirror/internal/content"
	"github.com/vfsmirror/vfsmirror/internal/protocol"
)

// A heldCall is a call that is under way, as the routes under /calls reach it. Only its client knows its id.
type heldCall struct {
	cancel context.CancelFunc
	input  chan inputPart                                   // of a handler
	blocks func(first uint64, buf []byte) ([][]byte, error) // of a listing: the payload of a frame
}

type inputPart struct {
	data []byte
	err  error
}

// register makes a call reachable until release is called, and names it in the header.
func (q *request) register(call *heldCall) (_ context.Context, release func()) {
	id := rand.Text()
	ctx, cancel := context.WithCancel(q.ctx)
	call.cancel = cancel
	q.service.calls.Store(id, call)
	q.w.Header().Set(protocol.CallHeader, id)
	return ctx, func() {
		q.service.calls.Delete(id)
		cancel()
	}
}

func (q *request) heldCall() (*heldCall, error) {
	call, ok := q.service.calls.Load(q.operand)
	if !ok {
		return nil, protocol.Errorf(errors.Join(syscall.ESTALE, ErrDisconnected), "the call has ended")
	}
	return call.(*heldCall), nil
}

func (q *request) cancelCall() error {
	call, err := q.heldCall()
	if err != nil {
		return err
	}
	call.cancel()
	return nil
}

func (q *request) giveInput() error {
	call, err := q.heldCall()
	if err != nil {
		return err
	}
	var part inputPart
	part.data, err = q.readAll(content.BlockSize)
	switch {
	case err != nil:
		return err
	case q.flag("end"):
		part.err = io.EOF
	case q.query.Has("error"):
		failure := new(protocol.Error)
		if json.Unmarshal([]byte(q.query.Get("error")), failure) != nil {
			return errProtocol
		}
		part.err = failure
	}
	select {
	case call.input <- part:
		return nil
	default:
		return protocol.Invalid("the call has not asked for input")
	}
}

func (q *request) run() error {
	var body protocol.Run
	if err := q.decode(&body); err != nil {
		return err
	}
	call := &heldCall{input: make(chan inputPart, 1)}
	ctx, release := q.register(call)
	defer release()
	q.willSend(protocol.Frames)
	if err := q.sendHeader(); err != nil {
		return err
	}
	var stdin io.Reader = &input{ctx: ctx, request: q, parts: call.input}
	if body.Device {
		stdin = chardev.Remote{Reader: stdin}
	}
	status, err := q.callHandler(ctx, q.operand, protocol.TextAll(body.Args, body.ArgsBase64), Stdio{
		Stdin:  stdin,
		Stdout: output(func(data []byte) error { return q.sendFrame(frameData, data) }),
		Stderr: output(func(data []byte) error { return q.sendFrame(frameStderr, data) }),
	})
	return q.sendFrame(frameEnd, endFrame(status, q.explain(err)))
}

func (q *request) callHandler(ctx context.Context, name string, args []string, stdio Stdio) (status int, err error) {
	defer q.recoverInto(&err)
	return q.session.run(ctx, name, &Call{Args: args, Stdio: stdio, checkPeer: q.checkPeer})
}

// input asks the client for each read, so that no more of its stdin is taken than is used.
type input struct {
	ctx     context.Context
	request *request
	parts   <-chan inputPart

	mu sync.Mutex
	inputPart
}

func (in *input) Read(buf []byte) (int, error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for len(buf) > 0 && len(in.data) == 0 && in.err == nil {
		in.inputPart = in.next(len(buf))
	}
	if len(in.data) == 0 {
		return 0, in.err
	}
	n := copy(buf, in.data)
	in.data = in.data[n:]
	return n, nil
}

func (in *input) next(size int) inputPart {
	if err := in.request.sendFrame(frameWant, appendInts(nil, int64(size))); err != nil {
		return inputPart{err: err}
	}
	select {
	case part := <-in.parts:
		return part
	case <-in.ctx.Done():
		return inputPart{err: in.ctx.Err()}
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
