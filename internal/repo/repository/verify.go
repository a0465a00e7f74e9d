package repository

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/vfsmirror/vfsmirror/internal/repo/pack"
	"github.com/vfsmirror/vfsmirror/internal/store/layer"
)

// parallelPacks bounds the memory of a check.
const parallelPacks = 4

// A Checked is a session, or a version of a template, whose every byte has been read from the bucket.
type Checked struct {
	Name     string
	Version  *Version     // nil for a session
	Template *TemplateRef // of a session
	Err      error        // why nothing of it can be read
	Rows     layer.Layer
	Bytes    int64            // of content that passed
	Damaged  map[uint64]error // by extent
}

// Verify reads all that the heads reach, and calls found with the results in the order of their names.
// progress is told of each pack's bytes, from any goroutine.
func (r *Repository) Verify(ctx context.Context, progress func(bytes int64), found func(*Checked) error) error {
	collections, _, err := r.survey(ctx, 0, true)
	if err != nil {
		return err
	}
	for _, c := range collections {
		var results []*Checked
		err := again(c.name, func() (err error) {
			results, err = r.checkName(ctx, c, progress)
			return err
		})
		if err != nil {
			return err
		}
		for _, checked := range results {
			if err := found(checked); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *Repository) checkName(ctx context.Context, listed *collection, progress func(int64)) ([]*Checked, error) {
	name := listed.name
	head, err := listed.head(ctx)
	if errors.Is(err, pack.ErrDamaged) {
		return []*Checked{{Name: name, Err: err}}, nil
	}
	if err != nil {
		return nil, err
	}
	var results []*Checked
	if head.Kind == SessionKind {
		results = append(results, &Checked{Name: name, Template: head.Template})
	}
	for _, v := range head.Versions {
		results = append(results, &Checked{Name: name, Version: &v})
	}
	for _, c := range results {
		if err := r.checkTree(ctx, c, head, progress); err != nil {
			return nil, err
		}
		if c.Err == nil && len(c.Damaged) == 0 {
			continue
		}
		if err := r.unlessMoved(ctx, name, head, pack.ErrDamaged); !errors.Is(err, pack.ErrDamaged) {
			return nil, err
		}
	}
	return results, nil
}

func (r *Repository) checkTree(ctx context.Context, c *Checked, head Head, progress func(int64)) error {
	packs, refs := r.packs(c.Name, nil), head.Layers
	if c.Version != nil {
		refs = []pack.Ref{c.Version.Layer}
	}
	rows, err := r.readLayers(ctx, packs, refs)
	if err == nil && c.Template != nil {
		err = r.checkVersion(ctx, *c.Template)
	}
	if errors.Is(err, pack.ErrDamaged) || errors.As(err, new(nameError)) {
		c.Err = err
		return nil
	}
	if err != nil {
		return err
	}
	c.Rows, c.Damaged = rows.Present(), make(map[uint64]error)
	return checkChunks(ctx, packs, c, progress)
}

func (r *Repository) checkVersion(ctx context.Context, ref TemplateRef) error {
	head, err := r.readHead(ctx, ref.Name)
	if _, ok := head.version(ref.Version); err == nil && !ok {
		return r.retired(ref.Name, ref.Version)
	}
	return err
}

type placedChunk struct {
	extent uint64
	chunk  layer.Chunk
	place  pack.Place
}

func checkChunks(ctx context.Context, packs *pack.Packs, c *Checked, progress func(int64)) error {
	byPack := make(map[pack.Place][]placedChunk)
	for extent, chunk := range c.Rows.Chunks() {
		place, err := pack.PlaceOf(chunk)
		if err != nil {
			c.Damaged[extent] = err
			continue
		}
		whole := pack.Place{Pack: place.Pack, Content: place.Content}
		byPack[whole] = append(byPack[whole], placedChunk{extent, chunk, place})
	}
	var mu sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelPacks)
	for _, chunks := range slices.Collect(maps.Values(byPack)) {
		group.Go(func() error {
			passed, damaged, err := checkPack(ctx, packs, chunks)
			progress(passed)
			mu.Lock()
			defer mu.Unlock()
			c.Bytes += passed
			maps.Copy(c.Damaged, damaged)
			return err
		})
	}
	return group.Wait()
}

func checkPack(ctx context.Context, packs *pack.Packs, chunks []placedChunk) (passed int64, damaged map[uint64]error, err error) {
	content := make([]byte, chunks[0].place.Content)
	n, readErr := packs.Read(ctx, chunks[0].place.Pack, content, 0)
	if readErr != nil && !errors.Is(readErr, pack.ErrDamaged) {
		return 0, nil, readErr
	}
	damaged = make(map[uint64]error)
	for _, c := range chunks {
		err := readErr
		if c.place.Offset+c.place.Length <= n {
			err = packs.Check(c.chunk, c.place, content)
		}
		if err != nil {
			damaged[c.extent] = err
		} else {
			passed += int64(c.chunk.Fingerprint.Size())
		}
	}
	return passed, damaged, nil
}
