package hydrate

import (
	"context"
	"io"
	"math"

	"github.com/vfsmirror/vfsmirror/internal/transfer/filecopy"
	"github.com/vfsmirror/vfsmirror/internal/transfer/tarball"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// An Image is a tar archive or a directory, read into memory. It is immutable, and all the trees
// that it seeds share its bytes.
type Image struct {
	changes []memvfs.Change
	dir     string
}

// NewImage returns the image that changes make, whose paths are relative to its top. The caller
// must not change them afterwards.
func NewImage(changes []memvfs.Change) *Image { return &Image{changes: changes} }

// At returns the same image, to be laid over the directory dir instead of "/". It cannot reach outside dir.
func (img *Image) At(dir string) *Image { return &Image{changes: img.changes, dir: dir} }

// ReadTar parses a tar archive, plain or compressed with gzip. An archive that is cut short or
// has an entry that leads out of it is an error. Devices and FIFOs are left out.
func ReadTar(r io.Reader) (*Image, error) {
	return collect(tarball.Read(context.Background(), r, filecopy.Options{}))
}

func collect(source filecopy.Changes) (*Image, error) {
	changes, err := filecopy.Collect(filecopy.CapEntries(source, math.MaxInt64))
	if err != nil {
		return nil, err
	}
	return &Image{changes: changes}, nil
}

// Seed lays the image over what b holds, or changes nothing if it fails. Missing parents are
// made, and later entries replace earlier ones.
func (img *Image) Seed(b *memvfs.Builder) error {
	return b.Apply(memvfs.ChangeSet{Root: img.dir, Changes: img.changes, ReplaceDirs: true})
}
