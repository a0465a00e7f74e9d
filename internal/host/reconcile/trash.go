package reconcile

import (
	"strings"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/host/hostdir"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

const (
	defaultTrashBytes = 256 << 20
	// minTrashCharge bounds the number of files too.
	minTrashCharge = 16 << 10
	// trashSuffix keeps linters and test runners from taking a file for a source.
	trashSuffix = ".trashed"
)

// trash keeps the host files that were replaced or deleted. An editor may have saved one just
// after it was checked, or may still be writing to it.
type trash struct {
	dir   *hostdir.Dir
	limit int64

	files  []trashed // oldest first; those of earlier runs only once listed
	bytes  int64
	listed bool
	fresh  int // files of this pass, which stay whatever their size
	last   time.Time
}

type trashed struct {
	name  string
	bytes int64
}

// name returns a free name, of the time and the end of the escaped path, which sorts by age.
func (t *trash) name(path string) string {
	now := time.Now().UTC()
	if !now.After(t.last) {
		now = t.last.Add(1)
	}
	t.last = now
	return hostdir.FlatName(now.Format("20060102T150405.000000000Z-"), path, trashSuffix)
}

// addSuffixes renames the files that have none, as far as it can.
func (t *trash) addSuffixes() {
	names, _ := t.dir.Names()
	for _, name := range names {
		if !strings.HasSuffix(name, trashSuffix) {
			_ = t.dir.RenameNew(name, t.dir, shorten(name, memvfs.MaxNameLen-len(trashSuffix))+trashSuffix)
		}
	}
}

// take moves the entry that was at path to the trash, and returns its name and state there.
func (t *trash) take(from *hostdir.Dir, base, path string) (name string, st hostdir.Stat, err error) {
	name = t.name(path)
	err = from.RenameNew(base, t.dir, name)
	if err == nil {
		st, err = t.add(name)
	}
	return name, st, err
}

// add accounts for a file that was put in the trash.
func (t *trash) add(name string) (hostdir.Stat, error) {
	st, err := t.dir.Lstat(name)
	t.fresh++
	if t.listed {
		t.charge(name, st.Size)
	}
	return st, err
}

func (t *trash) charge(name string, size int64) {
	size = max(size, minTrashCharge)
	t.files = append(t.files, trashed{name, size})
	t.bytes += size
}

// prune ends a pass. It removes the oldest files that are over the limit, as far as it can.
func (t *trash) prune() {
	if t.fresh == 0 {
		return
	}
	if !t.listed {
		all, err := t.dir.List()
		for _, n := range all {
			t.charge(n.Name, n.Size)
		}
		t.listed = err == nil
	}
	for t.bytes > t.limit && len(t.files) > t.fresh {
		_ = t.dir.Unlink(t.files[0].name) // the user may have taken it
		t.bytes -= t.files[0].bytes
		t.files = t.files[1:]
	}
	t.fresh = 0
}
