package hostdir

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/vfsmirror/vfsmirror/internal/host/gitguard"
	"github.com/vfsmirror/vfsmirror/internal/transfer/filecopy"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// plan sorts a listing into jobs, and reports what it leaves out.
func (w *writer) plan(entries []memvfs.Entry) (err error) {
	if !w.merging {
		entries, err = w.opts.Disarm(entries)
		if err != nil {
			return err
		}
	}
	c := w.top.Cursor()
	defer c.Close()
	check, isStoreFile, seen := w.gitCheck(entries), storeFileTest(w.top.path, w.opts.StoreFiles), make(filecopy.FirstNames)
	var skipped string // the last one, whose entries follow it
	for i := range entries {
		e := &entries[i]
		j := job{Inode: &e.Inode, name: filecopy.Relative(&entries[0], e.Path)}
		if skipped != "" && Below(j.name, skipped) {
			continue
		}
		if _, base := Split(j.name); Reserved(base, w.opts.IncludeGit || !w.merging) {
			skipped = j.name
			w.opts.Skip(j.name, describeReserved(base))
			continue
		}
		if why := check(j.name, j.Inode); why != "" {
			w.holdBack(c, j, why)
			continue
		}
		j.first = seen.Earlier(e, j.name)
		switch {
		case isStoreFile(j.name):
			return w.top.fail("export to", j.name, ErrStoreFile)
		case e.Mode.IsDir():
			w.dirs = append(w.dirs, j)
		case j.first != "":
			w.links = append(w.links, j)
		default:
			w.files = append(w.files, j)
		}
	}
	return nil
}

// gitCheck returns the function that says why an entry must not get its name, if it must not.
func (w *writer) gitCheck(entries []memvfs.Entry) func(name string, n *memvfs.Inode) string {
	if w.opts.IncludeGit {
		return func(string, *memvfs.Inode) string { return "" }
	}
	guard := gitguard.NewGuard(Resolve(w.top.path))
	if !w.merging {
		for _, dir := range gitguard.Checkouts(entries) {
			guard.Expect(filecopy.Relative(&entries[0], dir))
		}
		return guard.CheckReplace
	}
	for i := range entries {
		if entries[i].Mode.IsDir() {
			guard.Visit(filecopy.Relative(&entries[0], entries[i].Path))
		}
	}
	return guard.CheckWrite
}

// holdBack has a file or symlink kept in the StateDir, unless the host has the same at its path.
func (w *writer) holdBack(c *Cursor, j job, why string) {
	parent, base := Split(j.name)
	dir, err := c.Dir(parent)
	if j.Mode.IsDir() || err == nil && dir.Has(base, j.Inode) {
		return
	}
	w.held = append(w.held, j)
	w.opts.Hold(j.name, HeldPath(j.name), why)
}

// storeFileTest returns the test for a path in dir that leads to a file of the store, however it is spelled.
func storeFileTest(dir string, storeFiles []string) func(name string) bool {
	inside := Inside(dir, storeFiles)
	return func(name string) bool {
		for file := range inside {
			if file == name || strings.EqualFold(file, name) && sameOnHost(filepath.Join(dir, file), filepath.Join(dir, name)) {
				return true
			}
		}
		return false
	}
}

func sameOnHost(a, b string) bool {
	first, err := os.Lstat(a)
	if err != nil {
		return false
	}
	second, err := os.Lstat(b) // under FUSE, each spelling may get an inode number of its own
	return err == nil && (os.SameFile(first, second) || first.Size() == second.Size() && first.ModTime().Equal(second.ModTime()))
}
