package filecopy

import (
	"fmt"
	"syscall"

	"github.com/vfsmirror/vfsmirror/internal/plumbing/link"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// A ByteCap refuses input that a tree cannot hold, before staging it fills the disk.
type ByteCap struct{ Max, Used int64 }

// Add counts content, and fails with ENOSPC once there is too much.
func (b *ByteCap) Add(c memvfs.Content) error {
	b.Used += c.Allocated()
	if b.Used > b.Max {
		return overCap(b.Max, "bytes")
	}
	return nil
}

var errLongPaths = fmt.Errorf("the input's paths take more than 64 MiB and 512 bytes an entry: %w", syscall.ENAMETOOLONG)

// CapEntries ends changes with ENOSPC once there are more than a tree can hold, or with ENAMETOOLONG
// once their paths are too long for it, before they fill memory.
func CapEntries(changes Changes, limit int64) Changes {
	return func(yield func(memvfs.Change, error) bool) {
		count := int64(-1) // the top is no entry
		room := int64(link.SparePathBytes)
		for c, err := range changes {
			count++
			room += int64(link.PathBytesPerEntry - len(c.Path) - len(c.Target))
			if count > limit {
				err = overCap(limit, "entries")
			} else if room < 0 {
				err = errLongPaths
			}
			if !yield(c, err) || err != nil {
				return
			}
		}
	}
}

func overCap(limit int64, unit string) error {
	return fmt.Errorf("the input is over the session's cap of %d %s: %w", limit, unit, syscall.ENOSPC)
}
