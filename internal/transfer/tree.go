package transfer

import (
	"bytes"
	"context"
	"io"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/store/writeback"
	"github.com/vfsmirror/vfsmirror/internal/transfer/filecopy"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// A Tree takes input that may be larger than memory. It sends the content to the tree's store ahead
// of the commit, and keeps it there until then. It does not flush.
type Tree struct {
	FS *memvfs.FS
	// StallLimit, if not 0, fails input that pauses for so long while the store keeps some of it.
	StallLimit time.Duration
	// InMemory keeps all input in memory, for a caller that cannot wait for the store.
	InMemory bool
}

// Apply is an [Apply]. It stops reading once the input alone is more than the tree can hold.
func (t Tree) Apply(ctx context.Context, root string, read Reader) error {
	s := t.newStager()
	defer s.close()
	changes, err := filecopy.Collect(filecopy.CapEntries(read(s.stage), t.FS.Usage().MaxEntries))
	if err != nil {
		return err
	}
	if err := s.check(ctx); err != nil {
		return err
	}
	return t.FS.Apply(memvfs.ChangeSet{Root: root, Changes: changes})
}

// ReadAll returns the rest of r as content for one commit, after which the caller calls release.
func (t Tree) ReadAll(ctx context.Context, r io.Reader) (all memvfs.Content, release func(), err error) {
	s := t.newStager()
	all, err = s.readAll(ctx, r)
	if err != nil {
		s.close()
		return memvfs.Content{}, nil, err
	}
	return all, s.close, nil
}

// A stager holds the content of one commit.
type stager struct {
	tree  Tree
	store *writeback.Sink // nil to keep it in memory
	lease *Lease          // nil until something is staged
	bytes filecopy.ByteCap
}

func (t Tree) newStager() *stager {
	s := &stager{tree: t, bytes: filecopy.ByteCap{Max: t.FS.Usage().MaxBytes}}
	if !t.InMemory {
		s.store = writeback.Of(t.FS)
	}
	return s
}

func (s *stager) stage(c memvfs.Content) (memvfs.Content, error) {
	if err := s.bytes.Add(c); err != nil {
		return c, err
	}
	// Small input stays in memory, so it may take any time, and if it fails the store is untouched.
	if s.store == nil || s.bytes.Used <= filecopy.ChunkSize {
		return c, nil
	}
	if s.lease == nil {
		s.lease = NewLease(s.tree.StallLimit, s.tree.FS.Pin())
	}
	if err := s.lease.Renew(); err != nil {
		return c, err
	}
	return s.store.Stage(c)
}

func (s *stager) readAll(ctx context.Context, r io.Reader) (all memvfs.Content, _ error) {
	var buf bytes.Buffer
	for {
		buf.Reset()
		if _, err := buf.ReadFrom(io.LimitReader(r, filecopy.ChunkSize)); err != nil {
			return all, err
		}
		if err := s.check(ctx); err != nil {
			return all, err
		}
		chunk := memvfs.NewContent(buf.Bytes())
		if buf.Len() < filecopy.ChunkSize {
			return all.Splice(all.Size(), chunk), nil
		}
		chunk, err := s.stage(chunk)
		if err != nil {
			return all, err
		}
		all = all.Splice(all.Size(), chunk)
	}
}

// check says whether the commit may still go ahead.
func (s *stager) check(ctx context.Context) error {
	if s.lease == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	return s.lease.Renew()
}

func (s *stager) close() {
	if s.lease != nil {
		s.lease.End()
	}
}
