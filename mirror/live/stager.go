package live

import (
	"bytes"
	"context"
	"io"

	"github.com/vfsmirror/vfsmirror/internal/transfer"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// A stager sends the content of one commit to the store ahead of it.
type stager struct {
	*local
	lease *lease // nil until something is staged
	bytes transfer.ByteCap
}

func (l *local) newStager() *stager {
	return &stager{local: l, bytes: transfer.ByteCap{Max: l.m.FS().Usage().MaxBytes}}
}

func (s *stager) stage(c memvfs.Content) (memvfs.Content, error) {
	if err := s.bytes.Add(c); err != nil {
		return c, err
	}
	// Small input stays in memory, so it may take any time, and if it fails the store is untouched.
	if s.bytes.Used <= transfer.ChunkSize {
		return c, nil
	}
	if s.lease == nil {
		s.lease = newLease(s.opts.StallLimit, s.m.FS().Pin())
	}
	if err := s.lease.renew(); err != nil {
		return c, err
	}
	return s.m.Stage(c)
}

// readAll returns the rest of r.
func (s *stager) readAll(ctx context.Context, r io.Reader) (all memvfs.Content, _ error) {
	var buf bytes.Buffer
	for ; ; buf.Reset() {
		if _, err := buf.ReadFrom(io.LimitReader(r, transfer.ChunkSize)); err != nil {
			return all, err
		}
		chunk := memvfs.NewContent(buf.Bytes())
		if buf.Len() < transfer.ChunkSize {
			return all.Splice(all.Size(), chunk), s.finish(ctx)
		}
		chunk, err := s.stage(chunk)
		if err == nil {
			err = ctx.Err()
		}
		if err != nil {
			return all, err
		}
		all = all.Splice(all.Size(), chunk)
	}
}

// finish says whether the commit may go ahead.
func (s *stager) finish(ctx context.Context) error {
	if s.lease == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	return s.lease.renew()
}

func (s *stager) close() {
	if s.lease != nil {
		s.lease.end()
	}
}
