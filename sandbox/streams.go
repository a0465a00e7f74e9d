package sandbox

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"strings"
	"sync"
	"syscall"
)

// pipeCapacity is what a pipe holds before its writer waits, as on Linux.
const pipeCapacity = 64 << 10

// Pipe returns the ends of a pipe. Unlike io.Pipe it has a buffer, as scripts expect. Once the
// reader is closed, writes fail with EPIPE.
func Pipe() (io.ReadCloser, io.WriteCloser) {
	p := new(pipe)
	p.changed.L = &p.mu
	return pipeReader{p}, pipeWriter{p}
}

type pipe struct {
	mu                     sync.Mutex
	changed                sync.Cond
	buf                    bytes.Buffer
	readerGone, writerGone bool
}

type (
	pipeReader struct{ *pipe }
	pipeWriter struct{ *pipe }
)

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
		p.changed.Wait()
	}
	if p.readerGone {
		return 0, io.ErrClosedPipe
	}
	p.changed.Broadcast()
	return p.buf.Read(buf)
}

func (p pipeWriter) Write(data []byte) (written int, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for written < len(data) {
		switch rest := data[written:]; {
		case p.readerGone || p.writerGone:
			return written, syscall.EPIPE
		case p.buf.Len() > 0 && p.buf.Len()+len(rest) > pipeCapacity: // a write that fits is never split
			p.changed.Wait()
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

func newSharedWriter(ctx context.Context, mu *sync.Mutex, w io.Writer) io.Writer {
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

func newInput(ctx context.Context, r io.Reader) io.Reader {
	switch r.(type) {
	case pipeReader:
		return r
	case *bytes.Reader, *bytes.Buffer, *strings.Reader: // these never wait
		return &input{r: r}
	}
	return &input{r: bufio.NewReaderSize(&abandonable{ctx: ctx, r: r}, pipeCapacity)}
}

func (in *input) Read(buf []byte) (int, error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.r.Read(buf)
}

// abandonable is a reader that is not waited for once ctx has ended.
type abandonable struct {
	ctx context.Context
	r   io.Reader
	buf [pipeCapacity]byte // an abandoned read must not fill the caller's
}

func (a *abandonable) Read(buf []byte) (int, error) {
	if err := a.ctx.Err(); err != nil {
		return 0, err
	}
	var n int
	own, done := a.buf[:min(len(buf), len(a.buf))], make(chan error, 1)
	go func() {
		var err error
		n, err = a.r.Read(own)
		done <- err
	}()
	select {
	case err := <-done:
		return copy(buf, own[:n]), err
	case <-a.ctx.Done():
		return 0, a.ctx.Err()
	}
}
