package server

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/vfsmirror/vfsmirror/internal/host/filelock"
	"github.com/vfsmirror/vfsmirror/mirror"
	"github.com/vfsmirror/vfsmirror/repo"
)

// peers keeps other servers out of this one's directory, and tells whether any serves its repository.
//
// In a repository that is a directory, the first server holds the lock of firstLock, and later ones
// share that of othersLock. The first is alone while it can take that one too.
type peers struct {
	files  []*os.File
	mu     sync.Mutex
	others *os.File // nil unless this is the first server of a directory
}

const (
	dirLock    = "lock"
	firstLock  = "serve.lock"
	othersLock = "serve-others.lock"
)

func joinPeers(dir string, r *repo.Repo) (*peers, error) {
	p := new(peers)
	err := p.wait(filepath.Join(dir, dirLock), true)
	if errors.Is(err, mirror.ErrInUse) {
		err = fmt.Errorf("another server keeps its stores in %s, and each needs a directory of its own: %w", filepath.Dir(dir), err)
	}
	if err == nil && filepath.IsAbs(r.Location()) {
		err = p.joinDirectory(r.Location())
	}
	if err != nil {
		p.leave()
		return nil, err
	}
	return p, nil
}

func (p *peers) joinDirectory(location string) error {
	first, err := p.open(filepath.Join(location, firstLock))
	if err != nil {
		return err
	}
	isFirst, err := filelock.Try(first, true)
	if err != nil {
		return err
	}
	if !isFirst {
		return p.wait(filepath.Join(location, othersLock), false)
	}
	p.others, err = p.open(filepath.Join(location, othersLock))
	return err
}

func (p *peers) open(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o666)
	if err == nil {
		p.files = append(p.files, file)
	}
	return file, err
}

// wait takes a lock, if it comes free within a second.
func (p *peers) wait(path string, exclusive bool) error {
	file, err := p.open(path)
	if err != nil {
		return err
	}
	return filelock.WhileInUse(context.Background(), 0, func() error {
		locked, err := filelock.Try(file, exclusive)
		if err == nil && !locked {
			return mirror.ErrInUse
		}
		return err
	})
}

// alone reports whether no other server could take over this one's sessions.
func (p *peers) alone() bool {
	if p.others == nil {
		return false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	locked, _ := filelock.Try(p.others, true) // in doubt, it is not alone
	return locked && filelock.Unlock(p.others) == nil
}

func (p *peers) leave() {
	for _, file := range p.files {
		_ = filelock.Unlock(file) // closing it does so too
		_ = file.Close()
	}
}
