package main

import (
	"bytes"
	"encoding/gob"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/sink"
)

// fileStore keeps a tree in one file, which it writes again for each batch. That suits a small
// tree. A database would keep the same three tables, and change only the rows that a batch names.
type fileStore struct {
	path string

	mu     sync.Mutex // Info may be called during a Write
	tables tables
}

type tables struct {
	Inodes  map[uint64]inode
	Entries map[sink.Name]uint64
	Roots   map[string]uint64
	LastIno uint64
}

type inode struct {
	Meta   memvfs.Meta
	Data   []byte
	Target string
}

func newFileStore(path string) *fileStore {
	return &fileStore{path: path, tables: tables{Inodes: make(map[uint64]inode), Entries: make(map[sink.Name]uint64)}}
}

// Load adds the inodes, then their names, and then the roots.
func (s *fileStore) Load(b *memvfs.Builder) error {
	data, err := os.ReadFile(s.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	if err := gob.NewDecoder(bytes.NewReader(data)).Decode(&s.tables); err != nil {
		return sink.Damaged("%v", err)
	}
	b.Reserve(s.tables.LastIno + 1)
	for _, n := range s.tables.Inodes {
		if err := b.Add(n.Meta, memvfs.NewContent(n.Data), n.Target); err != nil {
			return err
		}
	}
	for name, ino := range s.tables.Entries {
		if err := b.Attach(name.Parent, name.Name, ino); err != nil {
			return err
		}
	}
	for _, root := range s.Info().Roots {
		if err := b.Graft(root, s.tables.Roots[root]); err != nil {
			return err
		}
	}
	return nil
}

func (s *fileStore) Info() sink.Info {
	s.mu.Lock()
	defer s.mu.Unlock()
	return sink.Info{Roots: slices.Sorted(maps.Keys(s.tables.Roots))}
}

// Write need not take back a batch that fails, because the next one includes it.
func (s *fileStore) Write(batch *sink.Batch) error {
	for ino, n := range batch.Inodes {
		s.tables.LastIno = max(s.tables.LastIno, ino)
		if n.Links == 0 {
			delete(s.tables.Inodes, ino)
			continue
		}
		data, err := n.Content.Bytes() // n.Changed() says which parts are new
		if err != nil {
			return err
		}
		s.tables.Inodes[ino] = inode{Meta: n.Meta(), Data: data, Target: n.Target}
	}
	for name, ino := range batch.Entries {
		if ino == 0 {
			delete(s.tables.Entries, name)
		} else {
			s.tables.Entries[name] = ino
		}
	}
	if batch.Roots != nil {
		s.mu.Lock()
		s.tables.Roots = maps.Clone(batch.Roots)
		s.mu.Unlock()
	}
	return s.save()
}

// save replaces the file in one step, and returns once that is on the device.
func (s *fileStore) save() error {
	file, err := os.Create(s.path + ".new")
	if err != nil {
		return err
	}
	defer file.Close()
	if err := gob.NewEncoder(file).Encode(&s.tables); err != nil {
		return err
	}
	if err := file.Sync(); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), s.path); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(s.path))
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}

func (s *fileStore) Close() error { return nil }
