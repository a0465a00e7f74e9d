package fusefs

import (
	"cmp"
	"hash/maphash"
	"io/fs"
	"path"
	"slices"
	"sort"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/vfsmirror/vfsmirror/memvfs"
)

// An entry's offset is a hash of its name, and listings are in that order, as on ext4. So a reader
// can go on from any offset with no state here, whatever has been added or removed meanwhile.
var offsetSeed = maphash.MakeSeed()

const dotEntries = 2

func dirEntry(base string, mode fs.FileMode, ino uint64) fuse.DirEntry {
	return fuse.DirEntry{Name: base, Mode: unixMode(mode), Ino: ino, Off: dotEntries + 1 + maphash.String(offsetSeed, base)>>2}
}

func (f *fileSystem) list(n *node) ([]fuse.DirEntry, error) {
	children, err := n.dir.ReadDir(".")
	if err != nil {
		return nil, err
	}
	parent, _ := n.dir.Lookup("..") // go-fuse takes inode 0 for unknown
	entries := append(make([]fuse.DirEntry, 0, dotEntries+len(children)),
		fuse.DirEntry{Name: ".", Mode: unix.S_IFDIR, Ino: n.file.Inode().Ino, Off: 1},
		fuse.DirEntry{Name: "..", Mode: unix.S_IFDIR, Ino: parent.Ino, Off: dotEntries})
	for _, child := range children {
		info, err := child.Info()
		if err != nil {
			return nil, err
		}
		entries = append(entries, dirEntry(child.Name(), child.Type(), info.Sys().(*memvfs.Stat).Ino))
	}
	for _, e := range f.specialsIn(n.ino) {
		if base, inode := path.Base(e.Path), asSpecial(e.Inode); !n.has(base) {
			entries = append(entries, dirEntry(base, inode.Mode, inode.Ino))
		}
	}
	slices.SortFunc(entries, func(a, b fuse.DirEntry) int { return cmp.Compare(a.Off, b.Off) })
	return entries, nil
}

// readDir offers add the entries after offset until it is full. The listing is kept from a
// reader's first request to its last, so that a large directory is sorted once.
func (f *fileSystem) readDir(n *node, offset uint64, add func(fuse.DirEntry) bool) error {
	listing := n.listing.Load()
	if listing == nil || offset == 0 {
		entries, err := f.list(n)
		if err != nil {
			return err
		}
		listing = &entries
		n.listing.Store(listing)
	}
	rest := (*listing)[sort.Search(len(*listing), func(i int) bool { return (*listing)[i].Off > offset }):]
	if len(rest) == 0 {
		n.listing.CompareAndSwap(listing, nil)
	}
	for len(rest) > 0 && add(rest[0]) {
		rest = rest[1:]
	}
	return nil
}

// OpenDir tells the kernel not to ask again, which also makes it cache listings.
func (f *fileSystem) OpenDir(<-chan struct{}, *fuse.OpenIn, *fuse.OpenOut) fuse.Status {
	return fuse.ENOSYS
}

func (f *fileSystem) ReadDir(_ <-chan struct{}, in *fuse.ReadIn, out *fuse.DirEntryList) fuse.Status {
	return f.with(in.NodeId, func(n *node) error { return f.readDir(n, in.Offset, out.AddDirEntry) })
}

func (f *fileSystem) ReadDirPlus(_ <-chan struct{}, in *fuse.ReadIn, out *fuse.DirEntryList) fuse.Status {
	return f.with(in.NodeId, func(n *node) error {
		return f.readDir(n, in.Offset, func(e fuse.DirEntry) bool {
			details := out.AddDirLookupEntry(e)
			if details != nil && e.Off > dotEntries {
				_ = f.find(n, e.Name, details) // with no details, the kernel asks when it needs them
			}
			return details != nil
		})
	})
}
