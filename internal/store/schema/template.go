package schema

import (
	"sync"

	"github.com/vfsmirror/vfsmirror/internal/content"
	"github.com/vfsmirror/vfsmirror/internal/plumbing"
	"github.com/vfsmirror/vfsmirror/internal/store/layer"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/sink"
)

// A Template is a published tree, decoded. Any number of stores lay their rows over it, and share
// its nodes and its content. The methods of a nil Template are those of an empty one.
type Template struct {
	header header
	rows   layer.Layer
	chunks Chunks
	keeper *content.Keeper
	tree   any // for plumbing.Builder.Inherit

	prints      func() map[layer.Fingerprint]uint64
	parentIndex func() parentIndex
}

// NewTemplate checks and decodes the rows from [WriteTemplate], with their chunk rows. A nil cache
// is the process's.
func NewTemplate(rows layer.Layer, chunks Chunks, cache *memvfs.Cache) (*Template, error) {
	h, err := sharedHeader(rows)
	if err != nil {
		return nil, err
	}
	t := &Template{header: h, rows: rows, chunks: chunks}
	b := memvfs.NewBuilder(&memvfs.Options{Cache: cache})
	t.keeper = plumbing.OfBuilder(b).Back(t, nil)
	t.keeper.Share(h.nextExtent)
	l := loader{keeper: t.keeper, target: exact{b}, replay: newReplay()}
	for _, r := range rows {
		if sectionOf(r.Key) != treeRows {
			continue
		}
		if !existedBelow(h.nextIno, r.Key) {
			return nil, sink.Damaged("row %.40q of the template cannot be read", r.Key)
		}
		if err := l.row(r); err != nil {
			return nil, err
		}
	}
	if err := l.finish(); err != nil {
		return nil, err
	}
	if err := graft(b, h.roots); err != nil {
		return nil, err
	}
	t.header.totals, t.tree = l.totals, plumbing.OfBuilder(b).Template()
	t.parentIndex = sync.OnceValue(func() parentIndex { return parentsOf(rows) })
	t.prints = sync.OnceValue(func() map[layer.Fingerprint]uint64 {
		prints := make(map[layer.Fingerprint]uint64)
		for extent, chunk := range rows.Chunks() {
			prints[chunk.Fingerprint] = extent
		}
		return prints
	})
	return t, nil
}

// Close takes the template's content out of the cache. No store may use it afterwards.
func (t *Template) Close() { t.keeper.Close() }

// AppendBlock implements [content.Source].
func (t *Template) AppendBlock(dst []byte, id uint64, _ int) ([]byte, error) {
	value, _ := t.rows.Get(layer.ChunkKey(id))
	if value == nil {
		return nil, sink.Damaged("extent %d is missing from the template", id)
	}
	return t.chunks.AppendChunk(dst, layer.DecodeChunk(value))
}

func (t *Template) hasExtent(id uint64) bool { return t != nil && id < t.header.nextExtent }

func (t *Template) findExtent(print layer.Fingerprint, data []byte) uint64 {
	if t == nil {
		return 0
	}
	extent := t.prints()[print]
	value, _ := t.rows.Get(layer.ChunkKey(extent))
	if value == nil || !t.hasExtent(extent) || !t.chunks.Holds(layer.DecodeChunk(value), data) {
		return 0
	}
	return extent
}

// get returns a row of the tree, or nil.
func (t *Template) get(key []byte) []byte {
	if t == nil || numberOf(key) >= t.header.nextIno {
		return nil
	}
	value, _ := t.rows.Get(key)
	return value
}

func (t *Template) under(prefix []byte) layer.Layer {
	if t == nil {
		return nil
	}
	return t.rows.Under(prefix)
}

func (t *Template) parents() parentIndex {
	if t == nil {
		return nil
	}
	return t.parentIndex()
}
