package repository

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/vfsmirror/vfsmirror/internal/repo/pack"
	"github.com/vfsmirror/vfsmirror/internal/store/layer"
)

// A checker reads a bucket with no fault in between. It remembers each result until one of the objects
// that it came from changes, so that checking everything after every write is cheap.
type checker struct {
	*memory
	repo    *Repository
	reading []string // the keys that the result in the making has come from
	results []result
}

type result struct {
	of    string
	keys  []string
	value any
}

func (c *checker) Get(ctx context.Context, key string) ([]byte, string, error) {
	c.reading = append(c.reading, key)
	return c.memory.Get(ctx, key)
}

func (c *checker) ReadAt(ctx context.Context, key string, p []byte, off int64) (int, error) {
	c.reading = append(c.reading, key)
	return c.memory.ReadAt(ctx, key, p, off)
}

func (c *checker) changed(key string) {
	c.results = slices.DeleteFunc(c.results, func(r result) bool { return slices.Contains(r.keys, key) })
}

func remember[T any](c *checker, of string, read func() (T, error)) (T, error) {
	if i := slices.IndexFunc(c.results, func(r result) bool { return r.of == of }); i >= 0 {
		return c.results[i].value.(T), nil
	}
	c.reading = nil
	value, err := read()
	if err == nil {
		c.results = append(c.results, result{of, c.reading, value})
	}
	return value, err
}

func (c *checker) head(name string) (Head, error) {
	return remember(c, name, func() (Head, error) { return c.repo.readHead(context.Background(), name) })
}

func placesOf(refs ...pack.Ref) (places string) {
	for _, ref := range refs {
		places += string(ref.Place)
	}
	return places
}

// history returns that of a list of the session's layers.
func (c *checker) history(refs []pack.Ref) (string, error) {
	return remember(c, placesOf(refs...), func() (string, error) { return c.readTree(sessionName, refs, nil) })
}

func (c *checker) version(v Version) error {
	_, err := remember(c, placesOf(v.Layer), func() ([]byte, error) {
		ctx, packs := context.Background(), c.repo.Packs(templateName)
		rows, err := packs.Layer(ctx, v.Layer)
		if err != nil {
			return nil, err
		}
		chunk, _ := rows.Get(layer.ChunkKey(1))
		return packs.AppendChunk(ctx, nil, layer.DecodeChunk(chunk))
	})
	return err
}

// readTree returns the history of a list of layers, once it has checked that they hold exactly its tree.
func (c *checker) readTree(name string, refs []pack.Ref, mayLack func(extent uint64) bool) (string, error) {
	ctx, packs := context.Background(), c.repo.Packs(name)
	rows, err := c.repo.readLayers(ctx, packs, refs)
	if err != nil {
		return "", err
	}
	rows = rows.Present()
	history, _ := rows.Get([]byte(historyKey))
	writes := strings.Fields(string(history))
	extents := files(writes)
	if len(writes) > 0 && len(rows) != 1+2*len(extents) {
		return "", fmt.Errorf("%q has %d rows for %d files", history, len(rows), len(extents))
	}
	for file, extent := range extents {
		write := writes[extent-1]
		value, _ := rows.Get([]byte(file))
		chunk, _ := rows.Get(layer.ChunkKey(extent))
		data, err := packs.AppendChunk(ctx, nil, layer.DecodeChunk(chunk))
		if err != nil && mayLack != nil && mayLack(extent) {
			continue
		}
		if err != nil || !bytes.Equal(value, padding(write)) || !bytes.Equal(data, contentOf(write)) {
			return "", fmt.Errorf("%s of %q is wrong: %w", file, history, err)
		}
	}
	return string(history), nil
}

// check follows each write to a key.
func (s *simulation) check(key string) {
	s.mu.Lock()
	s.checker.changed(key)
	err := errors.Join(s.checkSessionLocked(), s.checkTemplateLocked())
	s.mu.Unlock()
	if err != nil {
		s.failf("%w", err)
	}
}

func (s *simulation) checkSessionLocked() error {
	head, err := s.checker.head(sessionName)
	if err != nil || head.Kind == Free {
		return err
	}
	history, err := s.checker.history(head.Layers)
	if err != nil {
		return err
	}
	if _, err := s.checker.history(head.Base); err != nil {
		return fmt.Errorf("the base: %w", err)
	}
	added, isPrefix := strings.CutPrefix(history, s.history)
	if !isPrefix || head.Seq < s.head.Seq {
		return fmt.Errorf("the head went from %q to %q", s.history, history)
	}
	if s.head.Kind != Free && head.Commit != s.head.Commit && slices.EqualFunc(head.Layers, s.head.Layers, pack.Ref.Equal) {
		s.tenure = head.Commit
		s.takeovers++
	}
	for _, write := range strings.Fields(added) {
		byOwner := func(store *modelStore) bool {
			return slices.Contains(store.tenures, s.tenure) && strings.Contains(store.history(), write+" ")
		}
		if !slices.ContainsFunc(s.stores, byOwner) {
			return fmt.Errorf("the fenced write %s is in the head", write)
		}
	}
	s.head, s.history = head, history
	return nil
}

func (s *simulation) checkTemplateLocked() error {
	head, err := s.checker.head(templateName)
	if err != nil {
		return err
	}
	clones := maps.Clone(s.clones)
	if s.head.Template != nil {
		clones[sessionName] = *s.head.Template
	}
	for _, ref := range clones {
		if _, ok := head.version(ref.Version); !ok {
			return fmt.Errorf("version %d has the clone %s, and is gone", ref.Version, ref.Record)
		}
	}
	for _, v := range head.Versions {
		if err := s.checker.version(v); err != nil {
			return err
		}
	}
	return nil
}
