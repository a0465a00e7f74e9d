package schema

import (
	"bytes"

	"github.com/vfsmirror/vfsmirror/internal/content"
	"github.com/vfsmirror/vfsmirror/internal/store/batch"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/sink"
)

// A frame is a batch as the journal holds it. It carries the changed bytes themselves and names
// no extent, so it stays valid whatever is staged or deleted before the next checkpoint.
//
//	frame  = count inode... count entry... count note...
//	inode  = ino alive [row count range...]
//	range  = offset length (gap bytes)... 0 0
//	entry  = parent name ino
//	note   = key set [value]

// encodeFrame appends the batch to e, unless it is over limit or its bytes are not all in memory.
func encodeFrame(e *encoder, b *sink.Batch, limit int) bool {
	if b.Roots != nil || len(b.Staged) > 0 {
		return false
	}
	e.count(len(b.Inodes))
	for ino, n := range b.Inodes {
		e.uint(ino)
		e.bool(n.Links > 0)
		if n.Links == 0 {
			continue
		}
		e.inode(&n.Inode)
		changed := n.Changed()
		e.count(len(changed))
		for _, r := range changed {
			if !encodeRange(e, n.Content, r, limit) {
				return false
			}
		}
	}
	e.count(len(b.Entries))
	for name, ino := range b.Entries {
		e.uint(name.Parent)
		e.string(name.Name)
		e.uint(ino)
	}
	e.count(len(b.Notes))
	for key, value := range b.Notes {
		e.string(key)
		e.bool(value != nil)
		if value != nil {
			e.bytes(value)
		}
	}
	return len(*e) <= limit
}

func encodeRange(e *encoder, c memvfs.Content, r memvfs.Range, limit int) bool {
	e.size(r.Off)
	e.size(r.Len)
	at := r.Off
	for p := range content.Rope(c).Pieces(r.Off, r.End()) {
		data := p.Block.Resident()
		from, to := max(p.Off, r.Off), min(p.End(), r.End())
		if data == nil || len(*e)+int(to-from) > limit {
			return false
		}
		e.size(from - at)
		e.bytes(data[int64(p.Start)+from-p.Off:][:to-from])
		at = to
	}
	e.size(0)
	e.bytes(nil)
	return true
}

// replay is the journal's frames, ready to be laid over the rows as they are read.
type replay struct {
	inodes map[uint64][]patch
	batch  *batch.Batch // entries and notes; inodes are added as they are patched
}

// patch is one frame's change to an inode.
type patch struct {
	inodeRow
	writes []write
}

type write struct {
	off  int64
	part memvfs.Content
}

func newReplay() *replay { return &replay{inodes: make(map[uint64][]patch), batch: batch.New()} }

func (r *replay) add(frame []byte) error {
	d := decoder{rest: frame}
	for range d.count() {
		p := patch{}
		p.Ino = d.uint()
		if d.bool() {
			p.inodeRow = d.inode(p.Ino)
			for range d.count() {
				p.writes = append(p.writes, d.write())
			}
		}
		r.inodes[p.Ino] = append(r.inodes[p.Ino], p)
	}
	for range d.count() {
		name := sink.Name{Parent: d.uint(), Name: d.string()}
		r.batch.SetEntry(name, d.uint())
	}
	for range d.count() {
		if key := d.string(); d.bool() {
			r.batch.SetNote(key, bytes.Clone(d.bytes()))
		} else {
			r.batch.SetNote(key, nil)
		}
	}
	if !d.done() {
		return sink.Damaged("a frame of its journal cannot be read")
	}
	return nil
}

func (d *decoder) write() (w write) {
	w.off = d.size(memvfs.MaxFileSize)
	length := d.size(memvfs.MaxFileSize - w.off)
	for {
		at := w.part.Size() + d.size(length-w.part.Size())
		data := d.bytes()
		if int64(len(data)) > length-at {
			d.fail()
		}
		if len(data) == 0 || d.failed {
			w.part = w.part.Resize(length)
			return w
		}
		w.part = w.part.Splice(at, memvfs.NewContent(data))
	}
}

// apply brings an inode as the rows have it up to date. One that is gone gets Links 0.
func (r *replay) apply(row *inodeRow, keeper *content.Keeper) error {
	for _, p := range r.inodes[row.Ino] {
		patched := content.Rope(row.Content)
		for _, w := range p.writes {
			part, err := keeper.Claim(content.Rope(w.part))
			if err != nil {
				return err
			}
			patched = patched.Splice(w.off, part)
		}
		*row = p.inodeRow
		row.Content = memvfs.Content(patched.Resize(p.size))
		r.batch.SetInode(&row.Inode, memvfs.Range{})
		for _, w := range p.writes {
			r.batch.SetInode(&row.Inode, memvfs.Range{Off: w.off, Len: w.part.Size()})
		}
	}
	delete(r.inodes, row.Ino)
	return nil
}
