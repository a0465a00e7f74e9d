package memvfs

import (
	"fmt"
	"syscall"

	"github.com/vfsmirror/vfsmirror/internal/content"
	hook "github.com/vfsmirror/vfsmirror/internal/plumbing/link"
)

// Fixed limits.
const (
	MaxNameLen      = 255              // bytes in one name; ENAMETOOLONG
	MaxPathLen      = 4095             // bytes in a path as given, and in any entry's absolute path; ENAMETOOLONG
	MaxSymlinkHops  = 40               // ELOOP
	MaxLinks        = 65000            // names of one file, as on ext4; EMLINK
	MaxFileSize     = 1 << 40          // EFBIG
	MaxReadFileSize = content.MaxBytes // EFBIG from ReadFile; a handle reads any size
)

const defaultMaxEntries = 5_000_000

const (
	pathBytesPerEntry = hook.PathBytesPerEntry
	sparePathBytes    = hook.SparePathBytes
)

var errLongPaths = fmt.Errorf("the session's paths would take more than 64 MiB and 512 bytes an entry: %w", syscall.ENAMETOOLONG)

// mayGrowPaths says whether paths may take so many more bytes, with so many more entries.
func (t *tree) mayGrowPaths(bytes, entries int64) error {
	if bytes > entries*pathBytesPerEntry && t.top.dir.beneath.pathBytes+bytes > sparePathBytes+(t.entries+entries)*pathBytesPerEntry {
		return errLongPaths
	}
	return nil
}
