package hostdir

import (
	"errors"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"syscall"
	"unicode"

	"github.com/vfsmirror/vfsmirror/memvfs"
)

// A Node is an entry that a scan found.
type Node struct {
	Name string
	Stat
	Children []Node // sorted by name
	Err      error  // why the entry or its children could not be read
	Skip     bool   // set by a Visit, to keep the scan out of a directory
	Mounted  bool   // it is skipped because of [Mounts]
}

// A Visit sees the entries of one directory, on any goroutine, before the scan enters them. It
// returns the Visit for those.
type Visit func(dir *Dir, path string, entries []Node) Visit

// Names lists the directory, in no order.
func (d *Dir) Names() ([]string, error) {
	fresh, err := d.Sub(".")
	if err != nil {
		return nil, err
	}
	defer fresh.Close()
	return fresh.names()
}

// MayFold reports whether the host may answer for name with an entry that is spelled otherwise, as
// one that ignores case does. Only Names then tells, at the cost of the whole directory.
func (d *Dir) MayFold(name string) bool {
	if strings.ContainsFunc(name, func(r rune) bool { return r > unicode.MaxASCII }) {
		return true
	}
	for _, other := range []string{strings.ToUpper(name), strings.ToLower(name)} {
		if other != name {
			_, err := d.Lstat(other)
			return !errors.Is(err, fs.ErrNotExist)
		}
	}
	return strings.ContainsAny(name, ".~: ") // Windows has other spellings with these
}

// List describes the directory's entries, sorted by name.
func (d *Dir) List() ([]Node, error) {
	fresh, err := d.Sub(".")
	if err != nil {
		return nil, err
	}
	defer fresh.Close()
	return fresh.list()
}

func (d *Dir) list() ([]Node, error) {
	names, err := d.names()
	if err != nil {
		return nil, err
	}
	slices.Sort(names)
	nodes := make([]Node, 0, len(names))
	for _, name := range names {
		if st, err := d.Lstat(name); !errors.Is(err, fs.ErrNotExist) {
			nodes = append(nodes, Node{Name: name, Stat: st, Err: err})
		}
	}
	return nodes, nil
}

// Scan fills in all that is beneath n, a directory in d that visit is to know as path.
func (d *Dir) Scan(n *Node, path string, visit Visit) {
	// More goroutines than cores, as one that waits for its subdirectories keeps its place.
	s := scanner{spare: make(chan struct{}, 4*workers())}
	s.scan(d, n, path, visit)
}

type scanner struct{ spare chan struct{} }

func (s *scanner) scan(parent *Dir, n *Node, path string, visit Visit) {
	if len(path) > memvfs.MaxPathLen {
		n.Err = parent.fail("open", n.Name, syscall.ENAMETOOLONG)
		return
	}
	var dir *Dir
	dir, n.Err = parent.Sub(n.Name)
	if n.Err != nil {
		return
	}
	defer dir.Close()
	n.Children, n.Err = dir.list()
	if n.Err != nil {
		return
	}
	next := visit(dir, path, n.Children)
	var running sync.WaitGroup
	for i := range n.Children {
		child := &n.Children[i]
		if !child.Mode.IsDir() || child.Skip {
			continue
		}
		select {
		case s.spare <- struct{}{}:
			running.Go(func() {
				s.scan(dir, child, Join(path, child.Name), next)
				<-s.spare
			})
		default:
			s.scan(dir, child, Join(path, child.Name), next)
		}
	}
	running.Wait()
}
