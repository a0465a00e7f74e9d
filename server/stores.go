package server

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/fault"
	"github.com/vfsmirror/vfsmirror/internal/protocol"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/mirror"
	"github.com/vfsmirror/vfsmirror/mirror/live"
	"github.com/vfsmirror/vfsmirror/repo"
)

// pushLimit is how long a write waits for the bucket.
const pushLimit = 30 * time.Second

// stores makes, opens and deletes the sessions' stores. The pool sees to it that no two calls have the same name at once.
type stores struct {
	repo  *repo.Repo
	opts  *Options
	cache *memvfs.Cache
	owner string // of the leases
	peers *peers
}

func newStores(r *repo.Repo, opts *Options) (_ *stores, err error) {
	host, _ := os.Hostname() // the directory alone will do
	s := &stores{repo: r, opts: opts, cache: memvfs.NewCache(opts.Memory / cacheShare), owner: host + ":" + opts.Dir}
	if err := os.MkdirAll(s.dir(), 0o700); err != nil {
		return nil, err
	}
	s.peers, err = joinPeers(s.dir(), r)
	return s, err
}

// holds reports whether a lease is this server's, from now or before it was started again. The address
// counts, since two containers may well have the same host name and directory.
func (s *stores) holds(owner, address string) bool { return owner == s.owner && address == s.opts.URL }

// dir is the repository's own, so that a store of another is never taken for a leftover and removed.
func (s *stores) dir() string { return filepath.Join(s.opts.Dir, s.repo.ID()) }

// path has a checksum, so that names which differ only in case have stores of their own on any file system.
func (s *stores) path(name string) string {
	return filepath.Join(s.dir(), fmt.Sprintf("%s-%08x.db", name, crc32.ChecksumIEEE([]byte(name))))
}

func (s *stores) options(name string) *mirror.Options {
	return &mirror.Options{
		Repo: s.repo, Cache: s.cache, Logger: s.opts.Logger.With("session", name),
		MaxBytes: s.opts.MaxBytes, MaxEntries: s.opts.MaxEntries, MaxStoreBytes: s.opts.Quota, MaxDirtyBytes: s.opts.Memory / dirtyShare / sessionShare,
		Replicate: &mirror.Replication{Name: name, Owner: s.owner, Address: s.opts.URL, Lease: s.opts.Lease, HoldLease: true},
	}
}

func (s *stores) resume(ctx context.Context, name string) (*mirror.Mirror, error) {
	opts := &mirror.ResumeOptions{Options: *s.options(name)}
	m, err := mirror.Resume(ctx, s.repo, name, s.path(name), opts)
	if errors.Is(err, fs.ErrExist) { // the store is left of an earlier session of this name, which was deleted elsewhere
		if err := s.removeLocal(ctx, name); err != nil {
			return nil, err
		}
		m, err = mirror.Resume(ctx, s.repo, name, s.path(name), opts)
	}
	if held, ok := errors.AsType[*repo.HeldError](err); ok && s.holds(held.Owner, held.Address) { // from before this server lost its disk
		opts.Force = true
		return mirror.Resume(ctx, s.repo, name, s.path(name), opts)
	}
	return m, err
}

// A builder makes a store at path, and opens it with opts.
type builder func(ctx context.Context, path string, opts *mirror.Options) (*mirror.Mirror, error)

func (s *stores) create(ctx context.Context, name string, build builder) (*mirror.Mirror, error) {
	_, err := s.repo.Stat(ctx, name)
	if err == nil {
		return nil, errTaken(name)
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if err := s.removeLocal(ctx, name); err != nil { // of a session that another server has deleted
		return nil, err
	}
	m, err := build(ctx, s.path(name), s.options(name))
	if err != nil {
		return nil, err
	}
	if err := m.Push(ctx, nil); err != nil {
		_ = m.Close() // err says more
		_ = s.removeLocal(ctx, name)
		return nil, err
	}
	return m, nil
}

func errTaken(name string) error {
	return protocol.Errorf(syscall.EEXIST, "the name %s is taken", name)
}

func (s *stores) stat(ctx context.Context, name string) (repo.Entry, error) {
	if err := repo.CheckName(name); err != nil {
		return repo.Entry{}, err
	}
	entry, err := s.repo.Stat(ctx, name)
	if err == nil && entry.Kind == repo.Template {
		err = protocol.Invalid("%s is a template, not a session", name)
	}
	return entry, err
}

func (s *stores) delete(ctx context.Context, name string) error {
	entry, err := s.stat(ctx, name)
	if err != nil {
		return err
	}
	if err := s.repo.Delete(ctx, name, &repo.DeleteOptions{Force: s.holds(entry.Owner, entry.Address)}); err != nil {
		return err
	}
	return s.removeLocal(ctx, name)
}

func (s *stores) removeLocal(ctx context.Context, name string) error {
	if _, err := os.Lstat(s.path(name)); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return mirror.Remove(ctx, s.path(name), &mirror.Options{Repo: s.repo})
}

// barrier returns what a write waits for once it is on the device. For the one server of a directory, that is enough.
func (s *stores) barrier(name string, m *mirror.Mirror) func(context.Context) error {
	return func(ctx context.Context) error {
		var err error
		if !s.peers.alone() {
			ctx, cancel := context.WithTimeout(ctx, pushLimit)
			defer cancel()
			err = m.Push(ctx, nil)
		} else if takenOver(m) {
			err = m.Status().PushError
		}
		if err == nil {
			return nil
		}
		text := "the change is made, but is not yet in the repository: " + fault.Brief(err) // the session has logged the rest
		switch {
		case errors.Is(err, repo.ErrTakenOver):
			return errTakenOver(name, live.ErrDisconnected)
		case errors.Is(err, context.DeadlineExceeded) || errors.Is(err, repo.ErrUnavailable):
			return concealed{text, live.ErrDisconnected}
		case errors.Is(err, syscall.ENOSPC):
			return concealed{text, syscall.ENOSPC}
		}
		return concealed{text, syscall.EIO}
	}
}

func takenOver(m *mirror.Mirror) bool { return errors.Is(m.Status().PushError, repo.ErrTakenOver) }
