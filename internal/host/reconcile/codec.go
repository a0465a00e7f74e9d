package reconcile

import (
	"encoding/binary"
	"fmt"
	"io/fs"
	"strconv"
	"strings"

	"github.com/vfsmirror/vfsmirror/internal/host/hostdir"
	"github.com/vfsmirror/vfsmirror/sink"
)

// The agreed state is kept in the store's notes:
//
//	sync/ID          format, generation, the last one that a sync made rather than an import, the
//	                 directory's inode, birth and path, the path in the tree
//	sync/ID/N/DIR    page N of DIR, from 0 on: a count, and for so many entries their name, size, sum,
//	                 then mode, mtime, inode and ctime in the tree and on the host; DIR is "." for
//	                 the top, and empty for the top's own entry
//
// The upper half of the host's mode is the ceiling.
// Numbers are 64 bits, little-endian. A text is its length as a uvarint, then its bytes.
const (
	notePrefix = "sync/"
	format     = 1
	factBytes  = 80
)

func appendText(b []byte, text string) []byte {
	return append(binary.AppendUvarint(b, uint64(len(text))), text...)
}

func appendNumbers(b []byte, numbers ...uint64) []byte {
	for _, n := range numbers {
		b = binary.LittleEndian.AppendUint64(b, n)
	}
	return b
}

// A decoder gives zero values from the first thing that is wrong.
type decoder struct {
	rest []byte
	bad  bool
}

func (d *decoder) number() uint64 {
	d.bad = d.bad || len(d.rest) < 8
	if d.bad {
		return 0
	}
	n := binary.LittleEndian.Uint64(d.rest)
	d.rest = d.rest[8:]
	return n
}

func (d *decoder) bytes() []byte {
	size, n := binary.Uvarint(d.rest)
	d.bad = d.bad || n <= 0 || size > uint64(len(d.rest)-n)
	if d.bad {
		return nil
	}
	b := d.rest[n:][:size]
	d.rest = d.rest[n+len(b):]
	return b
}

func (d *decoder) text() string { return string(d.bytes()) }

func (d *decoder) attrs() attrs { return attrs{fs.FileMode(d.number()), int64(d.number())} }

func (d *decoder) err() error {
	if d.bad {
		return sink.Damaged("the state of a sync cannot be decoded")
	}
	return nil
}

func (p *pair) encode() []byte {
	b := appendNumbers(nil, format, p.generation, p.synced, p.ino, uint64(p.birth))
	return appendText(appendText(b, p.dir), p.path)
}

func decodePair(id string, note []byte) (pair, error) {
	d := decoder{rest: note}
	if version := d.number(); version > format {
		return pair{}, fmt.Errorf("%w: the state of a sync has format %d", sink.ErrNewerFormat, version)
	}
	p := pair{id: id, generation: d.number(), synced: d.number()}
	p.ino, p.birth, p.dir, p.path = d.number(), int64(d.number()), d.text(), d.text()
	return p, d.err()
}

func (p pageID) key() string { return strconv.Itoa(p.index) + "/" + p.dir }

// encode is nil for a page that is gone. One that is only empty keeps its note, as others may follow.
func (s *state) encode(id pageID) []byte {
	r := s.find(id.dir)
	if r == nil || id.index >= len(r.pages) {
		return nil
	}
	page := r.pages[id.index]
	b := appendNumbers(make([]byte, 0, 8+len(page)*(factBytes+24)), uint64(len(page)))
	for _, k := range page {
		b = appendNumbers(appendText(b, k.name), uint64(k.size), uint64(k.sum),
			uint64(k.tree.mode), uint64(k.tree.mtime), k.version.Ino, uint64(k.version.Ctime),
			uint64(k.ceiling)<<32|uint64(k.host.mode), uint64(k.host.mtime), k.host.ino, uint64(k.host.ctime))
	}
	return b
}

// decodeChildren fills in all beneath the directory r, which is at path.
func (r *record) decodeChildren(path string, note func(pageID) []byte) error {
	for {
		page := note(pageID{path, len(r.pages)})
		if page == nil {
			return nil
		}
		if err := r.decodePage(path, page, note); err != nil {
			return err
		}
	}
}

func (r *record) decodePage(path string, page []byte, note func(pageID) []byte) error {
	d := decoder{rest: page}
	count := d.number()
	d.bad = d.bad || count > pageEntries
	if d.bad {
		return d.err()
	}
	if r.children == nil {
		r.children = make(map[string]*record, count)
	}
	r.pages = append(r.pages, make([]*record, 0, count))
	children := make([]record, count)
	for i := range children {
		k, name := &children[i], d.text()
		k.size, k.sum = int64(d.number()), hostdir.Sum(d.number())
		k.tree, k.version.Ino, k.version.Ctime = d.attrs(), d.number(), int64(d.number())
		modes := d.number()
		k.ceiling = fs.FileMode(modes >> 32)
		k.host = stamp{attrs{fs.FileMode(modes), int64(d.number())}, d.number(), int64(d.number())}
		d.bad = d.bad || (name == ".") != (path == "") || name == "" || name == ".." ||
			strings.Contains(name, "/") || r.children[name] != nil
		if d.bad {
			break
		}
		r.place(name, k, len(r.pages)-1)
		if !k.isDir() {
			continue
		}
		if path != "" {
			name = hostdir.Join(path, name)
		}
		if err := k.decodeChildren(name, note); err != nil {
			return err
		}
	}
	d.bad = d.bad || len(d.rest) > 0
	return d.err()
}
