package reconcile

import (
	"errors"
	"io/fs"

	"github.com/vfsmirror/vfsmirror/internal/host/hostdir"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// An item is one path on both sides and in the agreed state. Each is nil where there is none.
type item struct {
	path     string
	parent   *item
	children []*item // but for files that are as agreed
	base     *record
	tree     *memvfs.Inode
	host     *hostdir.Stat

	treeKeeps, hostKeeps   bool // something beneath is left alone
	treeEdited, hostEdited bool // the kind or the content is not the agreed one
	treeGrew               bool // the tree's file is the agreed one and a tail
	onceIgnored            bool // the host's entry must not be read: see gitignore.go
	holdsOnceIgnored       bool // one beneath it must not
	sum                    hostdir.Sum
	moved                  *record // in a dry run: what a rename would take from here, or bring

	act                action
	treeWant, hostWant attrs
	ceiling            fs.FileMode        // as in metadata
	replaces           *hostdir.Ownership // of the host's file
	leader             *item              // another name of the same file, which is handled first
	staged             string             // the path in tmp
	found              hostdir.File       // what was read, to pull it
	stamp              stamp              // of the host's entry once it is in step
	stale              bool               // the tree's entry has changed since it was listed
	touched            bool               // the commit changes the tree's entry
	delayed            bool               // its deletion from the tree waits
	err                error
}

type action uint8

const (
	leave    action = iota // as it is, since something failed
	forget                 // it is gone on both sides
	keep                   // the content is the same; attributes may have to cross
	push                   // the host gets the tree's entry, or loses its own
	pull                   // the reverse
	conflict               // both changed
)

func (it *item) treeIsDir() bool { return it.tree != nil && it.tree.Mode.IsDir() }
func (it *item) hostIsDir() bool { return it.host != nil && it.host.Mode.IsDir() }

// side is the one that the item changes.
func (it *item) side() Side {
	if _, inTree := errors.AsType[*commitError](it.err); inTree || it.act == pull {
		return Session
	}
	return Directory
}

// does reports whether the item has this action and nothing has gone wrong with it.
func (it *item) does(act action) bool { return it.act == act && it.err == nil }

// skipChildren drops what was decided for all beneath an item that goes no further.
func (it *item) skipChildren() {
	for _, child := range it.children {
		child.err = errParent
		child.skipChildren()
	}
}
