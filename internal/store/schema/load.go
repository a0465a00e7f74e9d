package schema

import (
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
	if err := graft(b, s.header.roots); err != nil {
		return err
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

func graft(b *memvfs.Builder, roots map[string]uint64) error {
	for _, root := range slices.Sorted(maps.Keys(roots)) {
		if err := b.Graft(root, roots[root]); err != nil {
			return asDamage(err)
		}
	}
	return asDamage(plumbing.OfBuilder(b).Check())
}

// A target takes the tree from a loader, and decides whether damage ends the load.
type target interface {
	inode(row *inodeRow) error
	entry(name sink.Name, ino uint64) error
	damage(error) error
	// For a clone: the tree starts as the template, and loses some of its inodes and names.
	inherit(*Template) error
	drop(ino uint64)
	detach(name sink.Name)
}

// exact is the target that takes the whole tree or nothing.
type exact struct{ b *memvfs.Builder }

func (exact) damage(err error) error { return err }

func (t exact) inode(row *inodeRow) error {
	if err := row.checkWhole(); err != nil {
		return err
	}
	return asDamage(t.b.Add(row.Meta(), row.Content, row.Target))
}

func (t exact) entry(name sink.Name, ino uint64) error {
	return asDamage(t.b.Attach(name.Parent, name.Name, ino))
}

func (t exact) inherit(template *Template) error {
	plumbing.OfBuilder(t.b).Inherit(template.tree)
	return nil
}

func (t exact) drop(ino uint64)       { plumbing.OfBuilder(t.b).Drop(ino) }
func (t exact) detach(name sink.Name) { plumbing.OfBuilder(t.b).Detach(name.Parent, name.Name) }

func asDamage(err error) error {
	if err != nil {
		return sink.Damaged("%v", err)
	}
	return nil
}

func (s *Store) load(b *memvfs.Builder, t target) error {
	err := s.kv.View(func(r Reader) (err error) {
		s.header, err = readHeader(r)
		return err
	})
	if errors.Is(err, sink.ErrDamaged) {
		err = t.damage(err)
	}
	if err != nil {
		return err
	}
	if err := s.followLink(); err != nil {
		return err
	}
	l := &loader{template: s.template, target: t, replay: newReplay()}
	err = s.loadRows(b, l)
	s.pending, s.header.totals = l.replay.batch, l.totals
	s.publishInfo()
	return err
}

func (s *Store) loadRows(b *memvfs.Builder, l *loader) error {
	var base *content.Keeper
	if s.template != nil {
		base, l.totals = s.template.keeper, s.template.header.totals
	}
	s.keeper = plumbing.OfBuilder(b).Back(s, base)
	l.keeper = s.keeper
	s.generation, s.nextExtent = s.header.generation, s.header.nextExtent
	s.mustSweep = s.header.open
	if err := s.readJournal(l); err != nil {
		return err
	}
	nextIno := s.header.nextIno
	for ino := range l.replay.inodes {
		nextIno = max(nextIno, ino+1)
	}
	b.Reserve(nextIno)
	s.loaded = true
	if hasTemplates && s.template != nil {
		if err := l.target.inherit(s.template); err != nil {
			return err
		}
	}
	return s.kv.View(func(r Reader) error { return l.readRows(r, s.header.sums[treeRows]) })
}

func (s *Store) readJournal(l *loader) error {
	if s.header.open {
		s.recovered("it was not closed")
	}
	if s.header.journal == "" {
		return nil
	}
	var file journal.File
	err := fs.ErrNotExist
	if s.opts.Journal != nil {
		file, err = s.opts.Journal.Open()
	}
	if !hasJournals || errors.Is(err, fs.ErrNotExist) {
		return l.target.damage(sink.Damaged("its journal is missing, and may have held flushed changes"))
	} else if err != nil {
		return err
	}
	var found journal.Recovered
	s.journal, found, err = journal.Open(file, s.header.journalID(), s.header.generation)
	for _, frame := range found.Frames {
		frameErr := l.replay.add(frame) // a salvage still takes the frames before the damage
		if err == nil {
			err = frameErr
		}
	}
	// The extra generation is that of a frame that may have been begun.
	s.generation += uint64(len(found.Frames)) + 1
	if len(found.Frames) > 0 {
		s.recovered(fmt.Sprintf("%d writes were replayed from its journal", len(found.Frames)))
	}
	if found.Torn {
		s.recovered("its last write was torn or damaged, and was dropped")
	}
	if err != nil {
		return l.target.damage(err)
	}
	if s.opts.ReadOnly {
		return nil
	}
	return s.journal.Settle(found)
}
