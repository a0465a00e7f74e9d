package schema

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"github.com/vfsmirror/vfsmirror/internal/content"
	"github.com/vfsmirror/vfsmirror/internal/plumbing"
	"github.com/vfsmirror/vfsmirror/internal/store/journal"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/sink"
)

// Load adds the stored tree, with the journal laid over it, to b. It reads no content.
func (s *Store) Load(b *memvfs.Builder) error {
	if err := s.load(b, exact{b}); err != nil {
		return err
	}
	for _, root := range slices.Sorted(maps.Keys(s.header.roots)) {
		if err := b.Graft(root, s.header.roots[root]); err != nil {
			return sink.Damaged("%v", err)
		}
	}
	if lost := b.Unreachable(); len(lost) > 0 {
		return sink.Damaged("inode %d has no name", lost[0])
	}
	if s.opts.ReadOnly {
		return nil
	}
	// A journal that the header does not name shows a close, or a start, that was cut short. It
	// stays until the header is known to be durable.
	if s.header.journal == "" && s.opts.Journal != nil {
		if leftover, err := s.opts.Journal.Open(); err == nil {
			s.header.open = true
			_ = leftover.Close()
		}
	}
	if s.header.open { // what a killed process wrote may not have reached the device
		if err := s.kv.Settle(); err != nil {
			return err
		}
	}
	s.writable = true
	return nil
}

// A target takes the tree from a loader, and decides whether damage ends the load.
type target interface {
	inode(row *inodeRow) error
	entry(name sink.Name, ino uint64) error
	damage(error) error
}

// exact is the target that takes the whole tree or nothing.
type exact struct{ b *memvfs.Builder }

func (exact) damage(err error) error { return err }

func (t exact) inode(row *inodeRow) error {
	if row.Content.Allocated() != row.allocated {
		return sink.Damaged("inode %d has lost part of its content", row.Ino)
	}
	return asDamage(t.b.Add(row.Meta(), row.Content, row.Target))
}

func (t exact) entry(name sink.Name, ino uint64) error {
	return asDamage(t.b.Attach(name.Parent, name.Name, ino))
}

func asDamage(err error) error {
	if err != nil {
		return sink.Damaged("%v", err)
	}
	return nil
}

// loader streams the Tree table into a target.
type loader struct {
	*Store
	target  target
	replay  *replay
	current inodeRow // the inode whose references are being read; Ino 0 if none
	entries bool     // the inodes are done
	sum     uint64
}

func (s *Store) load(b *memvfs.Builder, t target) error {
	s.keeper = plumbing.Of(b.FS()).Back(s)
	l := loader{Store: s, target: t, replay: newReplay()}
	err := s.kv.View(func(r Reader) (err error) {
		s.header, err = readHeader(r)
		if errors.Is(err, sink.ErrDamaged) {
			err = t.damage(err)
		}
		if err != nil {
			return err
		}
		s.generation, s.nextExtent = s.header.generation, s.header.nextExtent
		s.mustSweep = s.header.open
		if err := l.readJournal(); err != nil {
			return err
		}
		nextIno := s.header.nextIno
		for ino := range l.replay.inodes {
			nextIno = max(nextIno, ino+1)
		}
		b.Reserve(nextIno)
		s.loaded = true
		return l.readRows(r)
	})
	s.pending = l.replay.batch
	s.publishInfo()
	return err
}

func (l *loader) readJournal() error {
	if l.header.open {
		l.recovered("it was not closed")
	}
	if l.header.journal == "" {
		return nil
	}
	var file journal.File
	err := fs.ErrNotExist
	if l.opts.Journal != nil {
		file, err = l.opts.Journal.Open()
	}
	if errors.Is(err, fs.ErrNotExist) {
		return l.target.damage(sink.Damaged("its journal is missing, and may have held flushed changes"))
	} else if err != nil {
		return err
	}
	var found journal.Recovered
	l.journal, found, err = journal.Open(file, l.header.journalID(), l.header.generation)
	for _, frame := range found.Frames {
		frameErr := l.replay.add(frame) // a salvage still takes the frames before the damage
		if err == nil {
			err = frameErr
		}
	}
	// The extra generation is that of a frame that may have been begun.
	l.generation += uint64(len(found.Frames)) + 1
	if len(found.Frames) > 0 {
		l.recovered(fmt.Sprintf("%d writes were replayed from its journal", len(found.Frames)))
	}
	if found.Torn {
		l.recovered("its last write was torn or damaged, and was dropped")
	}
	if err != nil {
		return l.target.damage(err)
	}
	if l.opts.ReadOnly {
		return nil
	}
	return l.journal.Settle(found)
}

func (l *loader) readRows(r Reader) (err error) {
	scanErr := r.Scan(Tree, nil, func(key, value []byte) bool {
		err = l.row(key, value)
		if err != nil {
			err = l.target.damage(err)
		}
		return err == nil
	})
	if err != nil {
		return err
	}
	if scanErr != nil {
		return scanErr
	}
	if err := l.finishInodes(); err != nil {
		return err
	}
	for name, ino := range l.replay.batch.Entries {
		if ino != 0 {
			if err := l.target.entry(name, ino); err != nil {
				return err
			}
		}
	}
	if l.sum != l.header.sums[Tree] {
		return l.target.damage(sink.Damaged("rows of its tree are missing or out of date"))
	}
	return nil
}

func (l *loader) row(key, value []byte) error {
	body, ok := unseal(key, value)
	if !ok || len(key) == 0 {
		return sink.Damaged("row %.40q fails its checksum", key)
	}
	if key[0] == headerPrefix {
		return nil
	}
	l.sum += uint64(sumOf(value))
	d := decoder{rest: body}
	var err error
	switch {
	case key[0] == inodePrefix && len(key) == inodeKeySize:
		err = l.finishInode()
		if row := d.inode(numberOf(key)); d.done() {
			l.current = row
		}
	case key[0] == inodePrefix && len(key) == refKeySize:
		if r := d.ref(); d.done() {
			err = l.addRef(numberOf(key), binary.BigEndian.Uint64(key[inodeKeySize:]), r)
		}
	case key[0] == entryPrefix && len(key) > inodeKeySize:
		name, ino := sink.Name{Parent: numberOf(key), Name: string(key[inodeKeySize:])}, d.uint()
		err = l.finishInodes()
		if _, replaced := l.replay.batch.Entries[name]; err == nil && !replaced && d.done() {
			err = l.target.entry(name, ino)
		}
	default:
		d.fail()
	}
	if !d.done() {
		return sink.Damaged("row %.40q cannot be read", key)
	}
	return err
}

func (l *loader) addRef(ino, off uint64, r ref) error {
	n := &l.current
	if n.Ino != ino || off < uint64(n.Content.Size()) || off > uint64(n.size) || int64(off)+int64(r.len) > n.size {
		return sink.Damaged("a reference of inode %d has no place in it", ino)
	}
	piece, err := l.pieceOf(r, int64(off))
	if err != nil {
		return err
	}
	l.keeper.AddRows(r.extent, 1)
	n.Content = memvfs.Content(content.Rope(n.Content).WithPiece(piece))
	return nil
}

func (l *loader) finishInode() error {
	n := &l.current
	if n.Ino == 0 {
		return nil
	}
	defer func() { n.Ino = 0 }()
	n.Content = n.Content.Resize(n.size)
	if len(l.replay.inodes) > 0 {
		if err := l.replay.apply(n, l.keeper); err != nil || n.Links == 0 {
			return err
		}
	}
	return l.target.inode(n)
}

// finishInodes adds the last stored inode, and those that only the journal has.
func (l *loader) finishInodes() error {
	if l.entries {
		return nil
	}
	l.entries = true
	if err := l.finishInode(); err != nil {
		return err
	}
	for ino := range l.replay.inodes {
		l.current = inodeRow{Inode: memvfs.Inode{Ino: ino}}
		if err := l.finishInode(); err != nil {
			return err
		}
	}
	return nil
}
