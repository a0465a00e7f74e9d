// Package memrepo is the least that a store needs of a repository, in memory, for tests of the
// store's side of templates and pushes.
package memrepo

import (
	"bytes"
	"context"
	"crypto/sha256"
	"sync"

	"github.com/vfsmirror/vfsmirror/internal/store/layer"
	"github.com/vfsmirror/vfsmirror/internal/store/schema"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/sink"
)

// A Repo holds at most one template, and the chunks of any number of pushes.
type Repo struct {
	// Start is what a new store adopts, with Link, to become a clone of the template.
	Start layer.Layer
	Link  schema.Link

	template *schema.Template
	chunks   sync.Map // contents by their hashes
}

// New returns a repository with no template.
func New() *Repo { return &Repo{Link: schema.Link{Repo: "memory"}} }

// Publish returns a repository whose template is fsys as it is now.
func Publish(fsys *memvfs.FS, roots []string, cache *memvfs.Cache) (*Repo, error) {
	defer fsys.Pin()()
	entries, err := fsys.List("/", -1)
	if err != nil {
		return nil, err
	}
	r := New()
	var chunks layer.Layer
	rows, start, err := schema.WriteTemplate(context.Background(), entries, roots, func(extent uint64, data []byte) error {
		chunks = append(chunks, r.put(extent, data))
		return nil
	})
	if err != nil {
		return nil, err
	}
	r.Start, r.Link.Template = start, "template"
	r.template, err = schema.NewTemplate(layer.Merge(rows, chunks), r, cache)
	return r, err
}

// Connect is for [schema.Store.Connect].
func (r *Repo) Connect(schema.Link) (schema.Remote, error) {
	return schema.Remote{Template: r.template, Chunks: r}, nil
}

// Upload takes the extents of a push, and returns their chunk rows.
func (r *Repo) Upload(o *schema.Outgoing) (chunks layer.Layer, _ error) {
	for _, extent := range o.Extents {
		data, err := o.AppendExtent(nil, extent)
		if err != nil {
			return nil, err
		}
		chunks = append(chunks, r.put(extent, data))
	}
	return chunks, nil
}

func (r *Repo) put(extent uint64, data []byte) layer.Row {
	hash := sha256.Sum256(data)
	r.chunks.Store(string(hash[:]), bytes.Clone(data))
	return layer.Chunk{Fingerprint: layer.FingerprintOf(data), Place: hash[:]}.Row(extent)
}

// AppendChunk implements [schema.Chunks].
func (r *Repo) AppendChunk(dst []byte, c layer.Chunk) ([]byte, error) {
	data, found := r.chunks.Load(string(c.Place))
	if !found {
		return nil, sink.Damaged("the repository has no such chunk")
	}
	return append(dst, data.([]byte)...), nil
}

// Holds implements [schema.Chunks].
func (r *Repo) Holds(c layer.Chunk, data []byte) bool {
	held, err := r.AppendChunk(nil, c)
	return err == nil && bytes.Equal(held, data)
}
