//go:build !js

package replica

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/vfsmirror/vfsmirror/internal/repo/repository"
	"github.com/vfsmirror/vfsmirror/internal/store/boltstore"
	"github.com/vfsmirror/vfsmirror/internal/store/layer"
	"github.com/vfsmirror/vfsmirror/internal/store/schema"
	"github.com/vfsmirror/vfsmirror/internal/store/storecopy"
	"github.com/vfsmirror/vfsmirror/sink"
)

// NameDamage finds the files that use the damaged extents of a session or a version. It verifies a
// temporary store that has their rows.
func NameDamage(ctx context.Context, r *repository.Repository, checked *repository.Checked) ([]schema.Damage, error) {
	remote, rows, release, err := remoteOf(ctx, r, checked)
	if errors.Is(err, sink.ErrDamaged) {
		return []schema.Damage{{Problem: err.Error()}}, nil
	}
	if err != nil {
		return nil, err
	}
	defer release()
	dir, err := os.MkdirTemp("", "vfsmirror-verify")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "store")
	err = boltstore.Create(ctx, path, func(fresh *boltstore.Store) error {
		return fresh.Adopt(rows, link{repo: addressOf(r, path), template: checked.Template}.encode())
	})
	if err != nil {
		return nil, err
	}
	store, err := boltstore.OpenDamaged(ctx, path, &boltstore.Options{Connect: func(string, schema.Link) (schema.Remote, error) { return remote, nil }})
	if err != nil {
		return nil, err
	}
	defer store.Close()
	report, err := storecopy.Verify(ctx, store)
	if report == nil || !errors.Is(err, sink.ErrDamaged) && err != nil {
		return nil, err
	}
	return report.Damage, nil
}

// remoteOf returns what a store needs to stand for something that was checked.
func remoteOf(ctx context.Context, r *repository.Repository, checked *repository.Checked) (remote schema.Remote, rows layer.Layer, release func(), err error) {
	own := checkedChunks{chunksIn(r, checked.Name), make(map[string]error)}
	for extent, chunk := range checked.Rows.Chunks() {
		own.damaged[string(chunk.Place)] = checked.Damaged[extent]
	}
	switch {
	case checked.Version != nil:
		rows, err = layer.Decode(checked.Version.Start)
		if err != nil {
			return remote, nil, nil, err
		}
		remote.Template, err = schema.NewTemplate(checked.Rows, own, nil)
		return remote, rows, remote.Template.Close, err
	case checked.Template != nil:
		remote.Template, release, err = useTemplate(ctx, r, *checked.Template, Config{})
	default:
		release = func() {}
	}
	remote.Chunks = own
	return remote, checked.Rows, release, err
}

// checkedChunks fail as the bucket did, though the cache may have a good copy.
type checkedChunks struct {
	schema.Chunks
	damaged map[string]error
}

func (c checkedChunks) AppendChunk(dst []byte, chunk layer.Chunk) ([]byte, error) {
	if err := c.damaged[string(chunk.Place)]; err != nil {
		return nil, err
	}
	return c.Chunks.AppendChunk(dst, chunk)
}
