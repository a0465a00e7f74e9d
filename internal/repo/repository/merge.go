package repository

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/vfsmirror/vfsmirror/internal/repo/pack"
	"github.com/vfsmirror/vfsmirror/internal/store/layer"
)

const (
	// A new layer takes in those below it until the next is this many times larger, and not tiny.
	layerGrowth = 4
	tinyLayer   = 4 << 10

	// Packs are looked at every so many pushes, and after one that may have dropped so many chunks.
	repackEvery  = 16
	repackChunks = 16
	smallPack    = pack.FullSize / 4
	smallPacks   = 8 // fewer are not worth joining
)

var errBaseDamaged = errors.New("a layer that the push builds on is damaged")

// mergeLayers puts rows on top of base. It returns the layers that stay, and the new one, encoded.
func (r *Repository) mergeLayers(ctx context.Context, packs *pack.Packs, base []pack.Ref, rows layer.Layer) (kept []pack.Ref, encoded []byte, err error) {
	size := 0
	for _, row := range rows {
		size += len(row.Key)/2 + len(row.Value) // about what the encoding takes
	}
	n := len(base)
	for n > 0 && (base[n-1].Size < max(tinyLayer, layerGrowth*size) || n == maxLayers) {
		n--
		size += base[n].Size
	}
	below, err := r.readLayers(ctx, packs, base[n:])
	if errors.Is(err, pack.ErrDamaged) {
		return nil, nil, errBaseDamaged
	}
	if err != nil {
		return nil, nil, err
	}
	rows = layer.Merge(below, rows)
	if n == 0 {
		rows = rows.Present()
	}
	return base[:n], rows.Encode(), nil
}

// packUse is what is live in one pack.
type packUse struct {
	content, live int
	extents       []uint64
}

// repack has extents sent again, so that their packs become garbage.
func (p *push) repack(rows layer.Layer) error {
	p.frees = len(rows.Under([]byte{layer.ChunkPrefix})) >= repackChunks
	if !p.frees && p.old.Seq%repackEvery != 0 {
		return nil
	}
	chunks, err := p.out.Chunks()
	if err != nil {
		return err
	}
	uses := make(map[pack.ID]*packUse)
	for extent, chunk := range chunks.Chunks() {
		place, err := pack.PlaceOf(chunk)
		if err != nil {
			return err
		}
		use := uses[place.Pack]
		if use == nil {
			use = &packUse{content: place.Content}
			uses[place.Pack] = use
		}
		use.live += place.Length
		use.extents = append(use.extents, extent)
	}
	var extents []uint64
	for _, use := range worthRepacking(slices.Collect(maps.Values(uses))) {
		extents = append(extents, use.extents...)
		p.frees = p.frees || use.content > smallPack
	}
	p.out.Resend(extents)
	return nil
}

// worthRepacking picks the packs that are mostly dead, and small ones that together at least double
// the largest of them. So a byte is sent again once for each that died, or each time its pack doubles.
func worthRepacking(uses []*packUse) (chosen []*packUse) {
	var small []*packUse
	for _, use := range uses {
		if 2*use.live < use.content {
			chosen = append(chosen, use)
		} else if use.live < smallPack {
			small = append(small, use)
		}
	}
	slices.SortFunc(small, func(a, b *packUse) int {
		return cmp.Or(cmp.Compare(a.live, b.live), cmp.Compare(a.extents[0], b.extents[0]))
	})
	sum, n := 0, 0
	for i, use := range small {
		if use.live <= sum {
			n = i + 1
		}
		sum += use.live
	}
	if n < smallPacks {
		return chosen
	}
	return append(chosen, small[:n]...)
}
