package schema

import (
	"encoding/binary"

	"github.com/vfsmirror/vfsmirror/internal/content"
	"github.com/vfsmirror/vfsmirror/internal/store/layer"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/sink"
)

// loader streams the rows of a tree into a target, with the journal laid over them.
type loader struct {
	keeper   *content.Keeper
	template *Template
	target   target
	replay   *replay
	totals   totals // of the rows

	current    inodeRow // the inode whose references are being read; Ino 0 if none
	inodesDone bool
	names      []naming // of a clone, which wait until the template's are taken away
}

type naming struct {
	sink.Name
	ino uint64
}

// readRows loads the Tree table, whose checksums should add up to want.
func (l *loader) readRows(r Reader, want uint64) (err error) {
	var sum uint64
	scanErr := r.Scan(Tree, nil, func(key, value []byte) bool {
		body, intact := unseal(key, value)
		switch {
		case !intact || len(key) == 0:
			err = rowDamage(key)
		case key[0] != headerPrefix:
			sum += uint64(sumOf(value))
			err = l.row(layer.Row{Key: key, Value: body})
		}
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
	if err := l.finish(); err != nil {
		return err
	}
	if sum != want {
		return l.target.damage(errRowsLost)
	}
	return nil
}

var errRowsLost = sink.Damaged("rows of its tree are missing or out of date")

func (l *loader) row(r layer.Row) (err error) {
	d := decoder{rest: r.Value}
	switch {
	case !isTreeKey(r.Key):
		d.fail()
	case r.Key[0] == entryPrefix:
		err = l.entryRow(r.Key, &d)
	case len(r.Key) == inodeKeySize:
		err = l.inodeRow(r.Key, &d)
	default:
		err = l.refRow(r.Key, &d)
	}
	if !d.done() {
		return sink.Damaged("row %.40q cannot be read", r.Key)
	}
	return err
}

func (l *loader) inodeRow(key []byte, d *decoder) error {
	err := l.finishInode()
	l.totals.add(l.template, key, nil, -1)
	if len(d.rest) == 0 && l.template != nil {
		l.current = inodeRow{Inode: memvfs.Inode{Ino: numberOf(key)}}
		return err
	}
	if row := d.inode(numberOf(key)); d.done() {
		l.current = row
		l.totals.bytes += row.allocated
	}
	return err
}

func (l *loader) refRow(key []byte, d *decoder) error {
	r := d.ref()
	if !d.done() {
		return nil
	}
	if l.current.Ino != numberOf(key) {
		return sink.Damaged("a reference of inode %d has no place in it", numberOf(key))
	}
	if err := l.current.addRef(l.keeper, binary.BigEndian.Uint64(key[inodeKeySize:]), r); err != nil {
		return err
	}
	l.keeper.AddRows(r.extent, 1)
	return nil
}

func (l *loader) entryRow(key []byte, d *decoder) error {
	l.totals.change(l.template, key, nil, d.rest)
	name := sink.Name{Parent: numberOf(key), Name: string(key[inodeKeySize:])}
	var ino uint64
	if len(d.rest) > 0 || l.template == nil {
		ino = d.uint()
	}
	if err := l.finishInodes(); err != nil {
		return err
	}
	if _, replaced := l.replay.batch.Entries[name]; replaced || !d.done() {
		return nil
	}
	return l.entry(name, ino)
}

// entry points a name at an inode, or with 0 at none.
func (l *loader) entry(name sink.Name, ino uint64) error {
	if hasTemplates && l.template != nil {
		l.target.detach(name)
	}
	switch {
	case ino == 0:
		return nil
	case l.template != nil:
		l.names = append(l.names, naming{name, ino})
		return nil
	}
	return l.target.entry(name, ino)
}

func (l *loader) finishInode() error {
	n := &l.current
	ino := n.Ino
	if ino == 0 {
		return nil
	}
	defer func() { n.Ino = 0 }()
	n.Content = n.Content.Resize(n.size)
	if hasJournals && len(l.replay.inodes) > 0 {
		if err := l.replay.apply(n, l.keeper); err != nil {
			return err
		}
	}
	if n.Links > 0 {
		return l.target.inode(n)
	}
	if hasTemplates && l.template != nil {
		l.target.drop(ino)
	}
	return nil
}

// finishInodes adds the last stored inode, and those that have only changed in the journal.
func (l *loader) finishInodes() error {
	if l.inodesDone {
		return nil
	}
	l.inodesDone = true
	if err := l.finishInode(); err != nil {
		return err
	}
	for ino := range l.replay.inodes {
		l.current = inodeRow{Inode: memvfs.Inode{Ino: ino}}
		if inherited := l.template.under(inodeKey(ino)); len(inherited) > 0 {
			var err error
			l.current, err = decodeInode(l.keeper, ino, inherited)
			if err != nil {
				return err
			}
		}
		if err := l.finishInode(); err != nil {
			return err
		}
	}
	return nil
}

// finish follows the last row.
func (l *loader) finish() error {
	if err := l.finishInodes(); err != nil {
		return err
	}
	for name, ino := range l.replay.batch.Entries {
		if err := l.entry(name, ino); err != nil {
			return err
		}
	}
	for _, n := range l.names {
		if err := l.target.entry(n.Name, n.ino); err != nil {
			return err
		}
	}
	return nil
}
