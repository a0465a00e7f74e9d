package reconcile

import (
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/host/hostdir"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// metadata is what is stored of an entry on which both sides agreed.
type metadata struct {
	size    int64
	sum     hostdir.Sum
	tree    attrs
	version memvfs.Version // in the tree
	host    stamp
	// ceiling is the access for other users that the session may give on the host, beside what they
	// have: all that the umask allows if the session made the entry, and whatever it took away.
	ceiling fs.FileMode
}

// attrs are kept for each side, as a host may not hold them exactly.
type attrs struct {
	mode  fs.FileMode
	mtime int64
}

// A stamp changes whenever a host's file does.
type stamp struct {
	attrs
	ino   uint64
	ctime int64
}

// racyCtime is a ctime that no file has. It has the file read when it is next looked at.
const racyCtime = -1

func stampOf(st *hostdir.Stat) stamp { return stamp{attrs{st.Mode, st.Mtime}, st.Ino, st.Ctime} }

// stampAt is the stamp of a file that was read at some time after start. A host's clock moves in
// ticks, so if the file changed just before, it could change again and keep its stamp.
func stampAt(st *hostdir.Stat, start time.Time) stamp {
	s, changed, tick := stampOf(st), st.Ctime, 20*time.Millisecond
	if changed == 0 {
		changed = st.Mtime
	}
	if changed%int64(time.Second) == 0 {
		tick = 2 * time.Second
	}
	if !st.Mode.IsDir() && changed > start.Add(-tick).UnixNano() {
		s.ctime = racyCtime
	}
	return s
}

// noVersion is in the record of an entry that counts as edited in the tree, whatever it holds.
var noVersion memvfs.Version

func versionOf(n *memvfs.Inode) memvfs.Version { return memvfs.Version{Ino: n.Ino, Ctime: n.Ctime} }

// A record is one entry of the agreed state.
type record struct {
	metadata
	// content is the agreed content, if its size is right. It is only compared, never read.
	content  memvfs.Content
	name     string
	parent   *record
	children map[string]*record
	// pages are the children as they are stored, so that one change in a wide directory stays small.
	pages [][]*record
	page  int // of the parent's, that has this record
	room  int // no page before this one has any
}

// pageEntries is the most entries in one page.
const pageEntries = 256

// A pageID names a page by its directory's path, which is "" for the one above the top.
type pageID struct {
	dir   string
	index int
}

func (r *record) isDir() bool { return r != nil && r.tree.mode.IsDir() }

func (r *record) child(name string) *record {
	if r == nil {
		return nil
	}
	return r.children[name]
}

func (r *record) path() string {
	if r.name == "." {
		return "."
	}
	return hostdir.Join(r.parent.path(), r.name)
}

// matchesHost reports whether a file or symlink is sure to be as it was agreed.
func (r *record) matchesHost(st *hostdir.Stat) bool {
	return r != nil && r.host == stampOf(st) && !r.isDir() && (r.size == st.Size || !st.Mode.IsRegular())
}

func (r *record) walk(visit func(*record)) {
	visit(r)
	for _, child := range r.children {
		child.walk(visit)
	}
}

// state is the agreed state.
type state struct {
	above   record          // has the top as its entry "."
	changed map[pageID]bool // not stored yet
}

func newState() *state { return &state{changed: make(map[pageID]bool)} }

func (s *state) top() *record { return s.above.child(".") }

func (s *state) find(name string) *record {
	r := s.top()
	switch name {
	case "":
		return &s.above
	case ".":
		return r
	}
	for base := range strings.SplitSeq(name, "/") {
		r = r.child(base)
	}
	return r
}

func parentOf(name string) (dir, base string) {
	if name == "." {
		return "", "."
	}
	return hostdir.Split(name)
}

// put records an entry, unless its directory has no record. A directory keeps its entries.
func (s *state) put(name string, f metadata, content memvfs.Content) {
	dir, base := parentOf(name)
	parent := s.find(dir)
	if dir != "" && !parent.isDir() {
		return
	}
	r := parent.child(base)
	if r.isDir() && !f.tree.mode.IsDir() {
		s.remove(name)
		r = nil
	}
	if r == nil {
		r = new(record)
		parent.adopt(strings.Clone(base), r)
	}
	r.content = content
	if r.metadata != f {
		r.metadata = f
		s.changed[pageID{dir, r.page}] = true
	}
}

func (r *record) adopt(name string, child *record) {
	if r.children == nil {
		r.children = make(map[string]*record)
	}
	for r.room < len(r.pages) && len(r.pages[r.room]) >= pageEntries {
		r.room++
	}
	if r.room == len(r.pages) {
		r.pages = append(r.pages, nil)
	}
	r.place(name, child, r.room)
}

func (r *record) place(name string, child *record, page int) {
	r.children[name] = child
	r.pages[page] = append(r.pages[page], child)
	child.name, child.parent, child.page = name, r, page
}

func (r *record) drop(child *record) {
	delete(r.children, child.name)
	at := slices.Index(r.pages[child.page], child)
	r.pages[child.page] = slices.Delete(r.pages[child.page], at, at+1)
	r.room = min(r.room, child.page)
}

func (s *state) remove(name string) {
	if r := s.find(name); r != nil {
		s.markBeneath(r, name)
		r.parent.drop(r)
	}
}

// move gives r another path, whose directory has a record.
func (s *state) move(r *record, to string) {
	s.remove(r.path())
	s.remove(to)
	dir, base := hostdir.Split(to)
	s.find(dir).adopt(base, r)
	s.markBeneath(r, to)
}

// markBeneath notes that r, with all beneath it, comes or goes.
func (s *state) markBeneath(r *record, name string) {
	dir, _ := parentOf(name)
	s.changed[pageID{dir, r.page}] = true
	for index := range r.pages {
		s.changed[pageID{name, index}] = true
	}
	for base, child := range r.children {
		if child.isDir() {
			s.markBeneath(child, hostdir.Join(name, base))
		}
	}
}
