//go:build !js

package mirror

import (
	"context"
	"io/fs"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/vfsmirror/vfsmirror/internal/content"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

const fetchers = 4

// Fetch reads the content of the whole tree, so that what is only in a bucket comes into the disk
// cache, as far as that has room. progress, if not nil, is told the bytes so far, from any goroutine.
func (m *Mirror) Fetch(ctx context.Context, progress func(bytes int64)) error {
	entries, unpin, err := m.listPinned(ctx, "")
	if err != nil {
		return err
	}
	defer unpin()
	var taken, total atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	for range fetchers {
		group.Go(func() error {
			buf := make([]byte, content.BlockSize)
			for {
				i := int(taken.Add(1)) - 1
				if i >= len(entries) {
					return nil
				}
				if err := readThrough(ctx, entries[i].Content, buf); err != nil {
					return &fs.PathError{Op: "fetch", Path: entries[i].Path, Err: err}
				}
				if progress != nil {
					progress(total.Add(entries[i].Content.Allocated()))
				}
			}
		})
	}
	return group.Wait()
}

// readThrough reads all of c but its holes.
func readThrough(ctx context.Context, c memvfs.Content, buf []byte) error {
	for p := range content.Rope(c).All() {
		if err := ctx.Err(); err != nil {
			return err
		}
		if _, err := c.ReadAt(buf[:p.Len], p.Off); err != nil {
			return err
		}
	}
	return nil
}
