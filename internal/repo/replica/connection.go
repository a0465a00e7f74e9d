//go:build !js

package replica

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/vfsmirror/vfsmirror/internal/repo/crypt"
	"github.com/vfsmirror/vfsmirror/internal/repo/pack"
	"github.com/vfsmirror/vfsmirror/internal/repo/repository"
	"github.com/vfsmirror/vfsmirror/internal/store/layer"
	"github.com/vfsmirror/vfsmirror/internal/store/schema"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/repo/bucket"
)

// Config says how a store reaches its repository.
type Config struct {
	// Repo is the repository, if it is open already. Otherwise Open is called when it is first needed.
	Repo *repository.Repository
	Open func(ctx context.Context, location, id string) (*repository.Repository, error)
	// Cache holds the content of a template that is not yet in use. Preload has all of it kept instead.
	Cache   *memvfs.Cache
	Preload bool
}

// A Connection is one store's way to its repository.
type Connection struct {
	config    Config
	opening   context.Context // bounds Connect
	life      context.Context // bounds what is done for the store afterwards
	cancel    context.CancelFunc
	storePath string

	repo    atomic.Pointer[repository.Repository]
	release func() // of the template
}

// NewConnection returns a connection, whose Connect goes in the options of a store. ctx bounds that.
func NewConnection(ctx context.Context, config Config) *Connection {
	c := &Connection{config: config, opening: ctx, release: func() {}}
	c.life, c.cancel = context.WithCancel(context.Background())
	return c
}

// Close ends the requests that are under way, and lets go of the template. It comes after the store's.
func (c *Connection) Close() {
	c.cancel()
	c.release()
}

// Connect follows a store's link. Only a template makes it open the repository at once.
func (c *Connection) Connect(storePath string, stored schema.Link) (remote schema.Remote, _ error) {
	l, err := decodeLink(stored)
	if err != nil {
		return remote, err
	}
	c.storePath = storePath
	if l.state.Name != "" {
		remote.Chunks = c.chunks(l)
	}
	if l.template == nil {
		return remote, nil
	}
	r, err := c.open(c.opening, l.repo)
	if err != nil {
		return remote, err
	}
	template, release, err := useTemplate(c.opening, r, *l.template, c.config)
	if err != nil {
		return remote, fmt.Errorf("version %d of the template %s in %s: %w", l.template.Version, l.template.Name, r.Location(), err)
	}
	c.release()
	remote.Template, c.release = template, release
	return remote, nil
}

// open returns the store's repository.
func (c *Connection) open(ctx context.Context, a address) (r *repository.Repository, err error) {
	if r := c.repo.Load(); r != nil {
		return r, nil
	}
	r = c.config.Repo
	if r != nil && r.ID() != a.ID {
		return nil, foreign(a, r)
	}
	if r == nil {
		for _, location := range a.locations(c.storePath) {
			r, err = c.config.Open(ctx, location, a.ID)
			if !errors.Is(err, repository.ErrNoRepository) {
				break
			}
		}
	}
	if err != nil {
		return nil, adviseIfMoved(err)
	}
	c.repo.CompareAndSwap(nil, r)
	return c.repo.Load(), nil
}

func foreign(a address, other *repository.Repository) error {
	return fmt.Errorf("%w of this store at %s: it belongs to the one that was at %s; to take it to another, fork it first",
		repository.ErrNoRepository, other.Location(), a.Location)
}

func adviseIfMoved(err error) error {
	if errors.Is(err, repository.ErrNoRepository) {
		return fmt.Errorf("%w; if it has moved, run: mirrorctl repo relink REPO STORE", err)
	}
	return err
}

// chunks returns the reader of what the store has pushed.
func (c *Connection) chunks(l link) *chunks {
	return &chunks{ctx: c.life, name: l.state.Name, open: func(ctx context.Context) (*repository.Repository, error) { return c.open(ctx, l.repo) }}
}

// chunks reads the packs of one name. It implements [schema.Chunks].
type chunks struct {
	ctx  context.Context
	name string
	open func(context.Context) (*repository.Repository, error)

	opened       atomic.Pointer[openPacks]
	triedOffline sync.Once
}

type openPacks struct {
	*pack.Packs
	repo *repository.Repository
}

func chunksIn(r *repository.Repository, name string) *chunks {
	c := &chunks{ctx: context.Background()}
	c.opened.Store(&openPacks{r.Packs(name), r})
	return c
}

func (c *chunks) packs(ctx context.Context) (*openPacks, error) {
	if p := c.opened.Load(); p != nil {
		return p, nil
	}
	r, err := c.open(ctx)
	if err != nil {
		return nil, err
	}
	c.opened.CompareAndSwap(nil, &openPacks{r.Packs(c.name), r})
	return c.opened.Load(), nil
}

func (c *chunks) AppendChunk(dst []byte, chunk layer.Chunk) ([]byte, error) {
	p, err := c.packs(c.ctx)
	if err != nil {
		return nil, ioError{err}
	}
	dst, err = p.AppendChunk(c.ctx, dst, chunk)
	if errors.Is(err, pack.ErrDamaged) {
		if gone := p.repo.Confirm(c.ctx); gone != nil {
			return nil, ioError{adviseIfMoved(gone)}
		}
		return nil, fmt.Errorf("%s: %w", p.repo.Location(), err)
	}
	if err != nil {
		return nil, ioError{err}
	}
	return dst, nil
}

func (c *chunks) Holds(chunk layer.Chunk, data []byte) bool {
	c.triedOffline.Do(func() { _, _ = c.packs(repository.Offline(c.ctx)) }) // if it fails, content is stored twice
	p := c.opened.Load()
	if p == nil || !p.Matches(chunk, data) {
		return false
	}
	if p.repo.Cache() != nil {
		return true
	}
	_, err := p.AppendChunk(c.ctx, nil, chunk) // so that writing a file again repairs it
	return err == nil
}

// causes are those that an ioError lets callers match.
var causes = []error{
	bucket.ErrUnavailable, crypt.ErrWrongKey, repository.ErrNoRepository, repository.ErrTakenOver, context.Canceled, context.DeadlineExceeded,
}

// An ioError is EIO with its cause. Whatever errno that has, it is not the file's.
type ioError struct{ cause error }

func (e ioError) Error() string { return syscall.EIO.Error() + ": " + e.cause.Error() }
func (e ioError) Unwrap() error { return syscall.EIO }

func (e ioError) Is(target error) bool {
	return slices.Contains(causes, target) && errors.Is(e.cause, target)
}
