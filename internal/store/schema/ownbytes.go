package schema

import (
	"errors"

	"github.com/vfsmirror/vfsmirror/internal/content"
	"github.com/vfsmirror/vfsmirror/internal/store/layer"
	"github.com/vfsmirror/vfsmirror/sink"
)

// Snapshots lists the snapshots, oldest first.
func (s *Store) Snapshots() ([]Snapshot, error) {
	if err := s.fetchBodies(toMeasure); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.readCatalog(); err != nil {
		return nil, err
	}
	if s.writable {
		_ = s.foldJournal() // without it, the sizes are those of the last checkpoint
	}
	rows := s.catalog.sorted()
	shares, err := s.shares(rows)
	if err != nil {
		return nil, err
	}
	var claims []content.IDSet
	for _, share := range shares {
		claims = append(claims, share.alone, share.common)
	}
	shared := content.Overlap(claims)
	list := make([]Snapshot, len(rows))
	err = s.kv.View(func(r Reader) error {
		for i, row := range rows {
			list[i] = row.Snapshot
			list[i].OwnBytes = shares[i].rowBytes
			for id := range shares[i].alone.Without(shared) {
				// Damaged content takes no room here: it must not hide the snapshots that could replace it.
				size, err := r.Size(Extents, extentKey(id))
				if err != nil && !errors.Is(err, sink.ErrDamaged) {
					return err
				}
				if !s.keeper.InTree(id) {
					list[i].OwnBytes += int64(max(0, size-extentOverhead))
				}
			}
		}
		return nil
	})
	return list, err
}

// A share parts a snapshot's rows into those that would go with it, and those that the snapshot
// before it needs too.
type share struct {
	alone, common content.IDSet // the extents of each
	rowBytes      int64         // of the former
}

func (s *Store) shares(rows []*snapshot) ([]share, error) {
	shares := make([]share, len(rows))
	var previous snapshot
	var earlier layer.Layer
	for i, row := range rows {
		if row.hasManifest() {
			shares[i].alone = row.holds
			continue
		}
		own, err := s.readLayer(row)
		if err != nil && !errors.Is(err, sink.ErrDamaged) {
			return nil, err
		}
		var alone, common layer.Layer
		for _, r := range own {
			_, covered := earlier.Get(r.Key)
			if covered || !existedBelow(previous.nextIno, r.Key) {
				alone = append(alone, r)
			} else {
				common = append(common, r)
			}
		}
		shares[i] = share{extentsOf(alone), extentsOf(common), int64(len(alone.Encode()))}
		previous, earlier = *row, own
	}
	return shares, nil
}
