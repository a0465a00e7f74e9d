package reconcile

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/host/filelock"
	"github.com/vfsmirror/vfsmirror/internal/host/hostdir"
	"github.com/vfsmirror/vfsmirror/sink"
)

const (
	lockName     = "lock"
	markerPrefix = "pair-"
)

// stateDir is DIR/.vfsmirror, locked.
type stateDir struct {
	dir, tmp *hostdir.Dir
	trash    trash
	lock     *os.File
	ids      map[string]hostdir.ID // of the entries that must stay
	temps    int
}

func lockStateDir(ctx context.Context, top *hostdir.Dir, cfg *Config) (_ *stateDir, err error) {
	o := &stateDir{ids: make(map[string]hostdir.ID)}
	o.trash.limit = cmp.Or(cfg.TrashBytes, defaultTrashBytes)
	defer func() {
		if err != nil {
			o.close()
		}
	}()
	err = alter(func() (err error) {
		o.dir, err = top.OpenState()
		return err
	}, top)
	if err != nil {
		return nil, err
	}
	if err := o.takeLock(ctx, cfg.LockWait); err != nil {
		return nil, &fs.PathError{Op: "lock", Path: top.Path("."), Err: err}
	}
	o.tmp, err = o.dir.Private("tmp")
	if err != nil {
		return nil, err
	}
	o.trash.dir, err = o.dir.Private("trash")
	if err != nil {
		return nil, err
	}
	for _, name := range []string{lockName, "tmp", "trash"} {
		st, err := o.dir.Lstat(name)
		if err != nil {
			return nil, err
		}
		o.ids[name] = st.ID()
	}
	o.trash.addSuffixes()
	return o, o.sweep(true)
}

func (o *stateDir) takeLock(ctx context.Context, wait time.Duration) (err error) {
	o.lock, err = o.dir.OpenFile(lockName, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	return filelock.WhileInUse(ctx, wait, func() error {
		locked, err := filelock.Try(o.lock, true)
		if locked || err != nil {
			return err
		}
		return fmt.Errorf("%w: another sync or session has the directory", sink.ErrInUse)
	})
}

// mark needs no flush: a marker that is behind or missing can at worst stop a sync. One that
// has been removed is not made again, which would fail an `rm -r` that is under way.
func (o *stateDir) mark(p *pair) error {
	if p.marked == p.generation {
		return nil
	}
	var flag int
	if p.marked == 0 {
		flag = os.O_CREATE
	}
	err := o.dir.Overwrite(markerPrefix+p.id, fmt.Sprintf("%020d\n", p.generation), flag)
	if err == nil {
		p.marked = p.generation
	}
	return err
}

func readMarker(top *hostdir.Dir, id string) (generation uint64) {
	c := top.Cursor()
	defer c.Close()
	if dir, err := c.Dir(hostdir.StateDir); err == nil {
		_, _ = fmt.Sscanf(string(readSmall(dir, markerPrefix+id)), "%d", &generation)
	}
	return generation
}

// intact reports whether the directory is still where it was claimed.
func (o *stateDir) intact(top *hostdir.Dir) bool {
	c := top.Cursor()
	defer c.Close()
	for name, id := range o.ids {
		if st, err := c.Lstat(hostdir.StateDir + "/" + name); err != nil || st.ID() != id {
			return false
		}
	}
	return true
}

// tempName returns a free name in tmp.
func (o *stateDir) tempName() string {
	o.temps++
	return strconv.Itoa(o.temps)
}

// sweep empties tmp. After a crash a file there may be one that had just been replaced, so
// with rescue those go to the trash.
func (o *stateDir) sweep(rescue bool) error {
	left, err := o.tmp.List()
	if err != nil {
		return err
	}
	for _, n := range left {
		if rescue && !n.Mode.IsDir() {
			_, _, err = o.trash.take(o.tmp, n.Name, "interrupted")
		} else {
			err = removeAll(o.tmp, n)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func removeAll(parent *hostdir.Dir, n hostdir.Node) error {
	if !n.Mode.IsDir() {
		return parent.Unlink(n.Name)
	}
	dir, err := parent.Sub(n.Name)
	if err != nil {
		return err
	}
	defer dir.Close()
	entries, err := dir.List()
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if err := removeAll(dir, entry); err != nil {
			return err
		}
	}
	return parent.Rmdir(n.Name)
}

func (o *stateDir) unlock() {
	if o.lock != nil {
		_ = filelock.Unlock(o.lock) // if this fails, closing lets go
		o.lock.Close()
		o.lock = nil
	}
}

func (o *stateDir) close() {
	for _, dir := range []*hostdir.Dir{o.dir, o.tmp, o.trash.dir} {
		if dir != nil {
			dir.Close()
		}
	}
	o.unlock()
}
