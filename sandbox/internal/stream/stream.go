// Package stream has the pipes and shared streams of processes, whose waits end with a context.
package stream

import (
	"bytes"
	"context"
	"io"
	"reflect"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/chardev"
)

// pipeCapacity is what a pipe holds before its writer waits, as on Linux.
const pipeCapacity = 64 << 10

// Pipe returns the ends of a pipe. Unlike io.Pipe it has a buffer, as scripts expect. Once the
// reader is closed, writes fail with EPIPE.
func Pipe() (io.ReadCloser, io.WriteCloser) {
	p := new(pipe)
	p.changed.L = &p.mu
	return pipeReader{p, context.Background()}, pipeWriter{p, context.Background()}
}

type pipe struct {
	mu                     sync.Mutex
	changed                sync.Cond
	buf                    bytes.Buffer
	readerGone, writerGone bool
}

type (
	pipeEnd struct {
		*pipe
		ctx context.Context
	}
	pipeReader pipeEnd
	pipeWriter pipeEnd
)

// Until returns a stream of a process, or an end of a [Pipe], as one that stops waiting when ctx
// ends. No data is lost to others who use it. A process's own streams already follow its context.
func Until[T any](ctx context.Context, stream T) T {
	switch s := any(stream).(type) {
	case pipeReader:
		return any(pipeReader{s.pipe, ctx}).(T)
	case pipeWriter:
		return any(pipeWriter{s.pipe, ctx}).(T)
	case slowReader:
		return any(slowReader{s.slowInput, ctx}).(T)
	case Wrapper:
		return s.Until(ctx).(T)
	}
	return stream
}

// A Wrapper is a stream around another, which may wait.
type Wrapper interface {
	Until(ctx context.Context) any
	Inner() any
}

// Same reports whether two streams are one, whatever contexts they follow.
func Same(a, b any) bool {
	a, b = origin(a), origin(b)
	return reflect.ValueOf(a).Comparable() && a == b
}

func origin(stream any) any {
	if wrapper, ok := stream.(Wrapper); ok {
		return origin(wrapper.Inner())
	}
	return Until(context.Background(), stream)
}

// Ready reports whether a read of r would return at once.
func Ready(r io.Reader) bool {
	switch r := r.(type) {
	case pipeReader:
		r.mu.Lock()
		defer r.mu.Unlock()
		return r.buf.Len() > 0 || r.writerGone
	case slowReader:
		return r.ready()
	}
	return true
}

// wait waits for a change, with the lock held.
func (p *pipe) wait(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.changed.Broadcast()
	})()
	p.changed.Wait()
	return ctx.Err()
}

func (p pipeReader) Close() error { return p.close(&p.readerGone) }
func (p pipeWriter) Close() error { return p.close(&p.writerGone) }

func (p *pipe) close(gone *bool) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	*gone = true
	p.changed.Broadcast()
	return nil
}

func (p pipeReader) Read(buf []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.buf.Len() == 0 && !p.writerGone && !p.readerGone {
		if err := p.wait(p.ctx); err != nil {
			return 0, err
		}
	}
	if p.readerGone {
		return 0, io.ErrClosedPipe
	}
	p.changed.Broadcast()
	return p.buf.Read(buf)
}

// Write fails once the reader has gone. A nil slice just asks whether it has.
func (p pipeWriter) Write(data []byte) (written int, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if data == nil && p.readerGone {
		return 0, syscall.EPIPE
	}
	for written < len(data) {
		switch rest := data[written:]; {
		case p.readerGone || p.writerGone:
			return written, syscall.EPIPE
		case p.buf.Len() > 0 && p.buf.Len()+len(rest) > pipeCapacity: // a write that fits is never split
			if err := p.wait(p.ctx); err != nil {
				return written, err
			}
		default:
			n, _ := p.buf.Write(rest[:min(len(rest), pipeCapacity)])
			written += n
			p.changed.Broadcast()
		}
	}
	return written, nil
}

// sharedWriter lets the processes of one Cmd write to the caller's writer.
type sharedWriter struct {
	ctx context.Context
	mu  *sync.Mutex
	w   io.Writer
}

// Share returns w for the processes of one Cmd to write to, under mu. A nil w discards.
func Share(ctx context.Context, mu *sync.Mutex, w io.Writer) io.Writer {
	switch w.(type) {
	case nil:
		w = io.Discard
	case pipeWriter: // a full one must not hold up the other stream
		return w
	}
	return &sharedWriter{ctx, mu, w}
}

func (s *sharedWriter) Write(data []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.ctx.Err(); err != nil {
		return 0, err
	}
	return s.w.Write(data)
}

// input lets the processes of one Cmd share the caller's reader.
type input struct {
	mu sync.Mutex
	r  io.Reader
}

// Input returns r for the processes of one Cmd to read from.
func Input(r io.Reader) io.Reader {
	switch r.(type) {
	case pipeReader, chardev.Null:
		return r
	case *bytes.Reader, *bytes.Buffer, *strings.Reader: // these never wait
		return &input{r: r}
	}
	in := &slowInput{r: r, idle: make(chan struct{}, 1)}
	in.idle <- struct{}{}
	return slowReader{in, context.Background()}
}

func (in *input) Read(buf []byte) (int, error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.r.Read(buf)
}

// slowInput is input for a reader that may block. It reads only on demand, and what arrives for a
// process that has stopped waiting goes to the next.
type slowInput struct {
	r    io.Reader
	idle chan struct{} // who takes its token owns the other fields
	buf  [pipeCapacity]byte
	rest []byte
	err  error // given once, as a terminal goes on after io.EOF

	mu     sync.Mutex // apart from idle, which a read that nobody waits for may hold
	unread []byte
}

type slowReader struct {
	*slowInput
	ctx context.Context
}

func (s slowReader) Read(buf []byte) (n int, err error) {
	n = s.takeUnread(buf)
	if n > 0 {
		return n, nil
	}
	if !s.await(s.ctx) {
		return 0, s.ctx.Err()
	}
	n = copy(buf, s.rest)
	s.rest = s.rest[n:]
	if n == 0 {
		err, s.err = s.err, nil
	}
	s.idle <- struct{}{}
	return n, err
}

// ready gives the reader a moment to answer, as there is no asking it without a read.
func (s slowReader) ready() bool {
	s.mu.Lock()
	hasUnread := len(s.unread) > 0
	s.mu.Unlock()
	if hasUnread {
		return true
	}
	ctx, cancel := context.WithTimeout(s.ctx, 10*time.Millisecond)
	defer cancel()
	if !s.await(ctx) {
		return false
	}
	s.idle <- struct{}{}
	return true
}

// await takes the token once there is data or an error to give, unless ctx ends first.
func (in *slowInput) await(ctx context.Context) bool {
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-in.idle:
			if len(in.rest) > 0 || in.err != nil {
				return true
			}
			go in.fill()
		}
	}
	return false
}

func (in *slowInput) fill() {
	n, err := in.r.Read(in.buf[:])
	in.rest, in.err = in.buf[:n], err
	in.idle <- struct{}{}
}

// IsData reports whether an input is a pipe, a file or a text, and not a terminal or nothing.
func IsData(r io.Reader) bool {
	switch r := r.(type) {
	case Uninterrupted:
		return false
	case slowReader:
		return !chardev.Is(r.r)
	}
	return !chardev.Is(r)
}
