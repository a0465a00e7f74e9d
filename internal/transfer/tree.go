package transfer

import (
	"cmp"

	"github.com/vfsmirror/vfsmirror/internal/plumbing"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// Import lays what read gives over the directory root of a tree, as one commit. It stops reading
// once the input alone is more than the tree can hold.
func Import(fsys *memvfs.FS, root string, opts Options, read func(Options) Changes) error {
	defer fsys.Pin()()
	usage, stage := fsys.Usage(), opts.Stage
	limit := ByteCap{Max: usage.MaxBytes}
	opts.Stage = func(c memvfs.Content) (memvfs.Content, error) {
		if err := limit.Add(c); err != nil || stage == nil {
			return c, err
		}
		return stage(c)
	}
	changes, err := Collect(CapEntries(read(opts), usage.MaxEntries))
	if err != nil {
		return err
	}
	return fsys.Apply(memvfs.ChangeSet{Root: root, Changes: changes})
}

// Export hands write the entry at path and all beneath it, as they are at one moment.
func Export(fsys *memvfs.FS, path string, write func([]memvfs.Entry) error) error {
	path, err := fsys.Resolve(cmp.Or(path, "/"))
	if err != nil {
		return err
	}
	entries, unpin, err := plumbing.Of(fsys).ListPinned(path, -1)
	if err != nil {
		return err
	}
	defer unpin()
	return write(entries)
}
