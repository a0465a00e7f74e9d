package hostdir

import (
	"runtime"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/vfsmirror/vfsmirror/memvfs"
)

// A Cursor reaches entries by clean relative paths. It keeps the directories on the last path
// open, so going through a sorted list opens each once. It is for one goroutine.
type Cursor struct {
	open []openDir // the top first
}

type openDir struct {
	*Dir
	name string
}

// Cursor returns a cursor with d as its top.
func (d *Dir) Cursor() *Cursor { return &Cursor{open: []openDir{{d, "."}}} }

// Dir returns a directory, which stays open until the cursor moves off it.
func (c *Cursor) Dir(name string) (*Dir, error) {
	for {
		last := c.open[len(c.open)-1]
		switch {
		case last.name == name:
			return last.Dir, nil
		case !Below(name, last.name):
			c.pop()
			continue
		}
		rest := name
		if last.name != "." {
			rest = name[len(last.name)+1:]
		}
		base, _, _ := strings.Cut(rest, "/")
		if base == ".." {
			return nil, last.fail("open", base, memvfs.ErrEscapes)
		}
		sub, err := last.Sub(base)
		if err != nil {
			return nil, err
		}
		c.open = append(c.open, openDir{sub, name[:len(name)-len(rest)+len(base)]})
	}
}

// In calls do with the directory that holds an entry, and the entry's name there.
func (c *Cursor) In(name string, do func(dir *Dir, base string) error) error {
	parent, base := Split(name)
	dir, err := c.Dir(parent)
	if err != nil {
		return err
	}
	return do(dir, base)
}

// Lstat describes an entry.
func (c *Cursor) Lstat(name string) (st Stat, err error) {
	err = c.In(name, func(dir *Dir, base string) error {
		st, err = dir.Lstat(base)
		return err
	})
	return st, err
}

// Between is In for two entries.
func (c *Cursor) Between(from, to string, do func(fromDir *Dir, fromBase string, toDir *Dir, toBase string) error) error {
	other := c.open[0].Cursor()
	defer other.Close()
	return other.In(from, func(fromDir *Dir, fromBase string) error {
		return c.In(to, func(toDir *Dir, toBase string) error { return do(fromDir, fromBase, toDir, toBase) })
	})
}

func (c *Cursor) pop() {
	c.open[len(c.open)-1].Close()
	c.open = c.open[:len(c.open)-1]
}

// Close closes all but the top. The cursor can be used again, as it must be after a directory moves.
func (c *Cursor) Close() {
	for len(c.open) > 1 {
		c.pop()
	}
}

func workers() int { return min(runtime.GOMAXPROCS(0), 8) }

// Each calls do for 0 to n-1 on several goroutines, each with its own cursor, until one call fails.
func (d *Dir) Each(n int, do func(c *Cursor, i int) error) error {
	// Neighbours go to one goroutine, as they tend to share a directory, which has one lock.
	run := max(1, min(n/(8*workers()), 128))
	var (
		group errgroup.Group
		next  atomic.Int64
	)
	for range min(workers(), n) {
		group.Go(func() error {
			c := d.Cursor()
			defer c.Close()
			for {
				end := int(next.Add(int64(run)))
				for i := end - run; i < end; i++ {
					if i >= n {
						return nil
					}
					if err := do(c, i); err != nil {
						next.Store(int64(n))
						return err
					}
				}
			}
		})
	}
	return group.Wait()
}
