package schema

import (
	"errors"
	"slices"

	"github.com/vfsmirror/vfsmirror/internal/content"
	"github.com/vfsmirror/vfsmirror/sink"
)

// fetchBodies comes before a call that reads the bodies of some snapshots under mu. It brings those
// that only a repository has into its cache, so that no flush waits for a network.
func (s *Store) fetchBodies(needed func(*catalog) []*snapshot) error {
	if !hasTemplates || s.chunks.Load() == nil {
		return nil
	}
	var buf []byte
	for _, id := range s.remoteBodies(needed) {
		data, err := s.AppendBlock(buf[:0], id, content.BlockSize)
		if err != nil && !errors.Is(err, sink.ErrDamaged) { // what damage costs is for the call to say
			return err
		}
		buf = data
	}
	return nil
}

// remoteBodies leaves its errors to the call that follows, which meets them again.
func (s *Store) remoteBodies(needed func(*catalog) []*snapshot) (extents []uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.readCatalog() != nil {
		return nil
	}
	_ = s.kv.View(func(r Reader) error {
		for _, row := range needed(&s.catalog) {
			for id := row.body.First; id < row.body.End; id++ {
				if size, err := r.Size(Extents, extentKey(id)); err == nil && size == 0 {
					extents = append(extents, id)
				}
			}
		}
		return nil
	})
	return extents
}

// toRead picks the snapshots whose bodies it takes to read the named ones.
func toRead(names ...string) func(*catalog) []*snapshot {
	return func(c *catalog) (rows []*snapshot) {
		oldest := len(c.layered)
		for _, name := range names {
			row := c.snapshots[name]
			if i := slices.Index(c.layered, row); i >= 0 {
				oldest = min(oldest, i)
			} else if row != nil {
				rows = append(rows, row)
			}
		}
		return append(rows, c.layered[oldest:]...)
	}
}

// toDelete picks the two snapshots whose layers a deletion merges, if it does.
func toDelete(name string) func(*catalog) []*snapshot {
	return func(c *catalog) []*snapshot {
		row := c.snapshots[name]
		if previous := c.before(row); previous != nil {
			return []*snapshot{previous, row}
		}
		return nil
	}
}

// toMeasure picks all that have layers.
func toMeasure(c *catalog) []*snapshot { return c.layered }
