package schema

import (
	"errors"
	"fmt"
	"io/fs"
	"syscall"

	"github.com/vfsmirror/vfsmirror/internal/store/layer"
	"github.com/vfsmirror/vfsmirror/sink"
)

// A Link ties a store to a repository. The store keeps the three strings and reads none of them.
type Link struct {
	Repo     string // where the repository is; empty if the store has none
	Template string // the template that its rows lie over, if any
	Replica  string // what it has pushed, if anything
}

// Chunks reads the extents that a repository holds. Its methods are called from any goroutine.
type Chunks interface {
	// AppendChunk appends a chunk's bytes, which it has checked, to dst.
	AppendChunk(dst []byte, c layer.Chunk) ([]byte, error)
	// Holds reports whether a chunk is known to hold data. It never waits for a network.
	Holds(c layer.Chunk, data []byte) bool
}

// Remote is what a [Link] leads to.
type Remote struct {
	Template *Template
	Chunks   Chunks // of the store's own pushes
}

// Connect has the store follow its link, if it has one, with connect. It comes before Load or Survey.
func (s *Store) Connect(connect func(Link) (Remote, error)) { s.connect = connect }

func (s *Store) followLink() error {
	link := s.header.link
	if link.Repo == "" {
		return nil
	}
	if !hasTemplates || s.connect == nil {
		return fmt.Errorf("the store needs the repository %s: %w", link.Repo, errors.ErrUnsupported)
	}
	remote, err := s.connect(link)
	if err != nil {
		return err
	}
	if link.Template != "" && remote.Template == nil {
		return fmt.Errorf("the store's template is not in %s: %w", link.Repo, fs.ErrNotExist)
	}
	s.template = remote.Template
	s.setChunks(remote.Chunks)
	return nil
}

func (s *Store) setChunks(chunks Chunks) {
	if chunks != nil {
		s.chunks.Store(&chunks)
	}
}

func (s *Store) remoteChunks() Chunks {
	if chunks := s.chunks.Load(); chunks != nil {
		return *chunks
	}
	return noChunks{}
}

type noChunks struct{}

func (noChunks) Holds(layer.Chunk, []byte) bool { return false }

func (noChunks) AppendChunk([]byte, layer.Chunk) ([]byte, error) {
	return nil, sink.Damaged("an extent is in a repository that the store does not name")
}

// Link returns the link of a store that has been loaded. It may be called at any time.
func (s *Store) Link() Link { return s.published.Load().link }

// ReadLink returns the link of a store that need not have been loaded.
func (s *Store) ReadLink() (link Link, err error) {
	err = s.kv.View(func(r Reader) error {
		h, err := readHeader(r)
		link = h.link
		return err
	})
	return link, err
}

// SetLink replaces the link, durably. The template must stay the same one.
func (s *Store) SetLink(link Link) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.writable {
		return syscall.EROFS
	}
	return s.updateTwice(func(h *header) { h.link = link })
}
