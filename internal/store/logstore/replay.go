package logstore

import (
	"bytes"

	"github.com/vfsmirror/vfsmirror/internal/store/schema"
)

// placed is a frame and its offset. Past the last frame, that is the size of the file.
type placed struct {
	frame
	at int64
}

// nextFrame finds the first frame at or after from, by its head or else by its echo.
func (l *log) nextFrame(from, size int64) (placed, error) {
	for at := from; at < size; at += blockSize {
		head, err := l.read(l.active, at, frameHead)
		switch f, ok := decodeFrame(head, at); {
		case err != nil || ok && f.salt == l.header.salt:
			return placed{f, at}, err
		case ok && f.salt == ^l.header.salt && at-f.echoAt() >= from:
			return placed{f, at - f.echoAt()}, nil
		}
	}
	return placed{at: size}, nil
}

// replay reads every frame into the index. Each was flushed before the next was begun, so only
// the last can be torn, and not even that one if the header vouches for it.
func (l *log) replay(size int64) error {
	l.end = l.header.start
	next, err := l.nextFrame(l.end, size)
	for err == nil && next.at < size {
		this := next
		if this.at > l.end {
			if err := l.lose("a write in the middle of its log"); err != nil {
				return err
			}
		}
		l.end = this.at
		next, err = l.nextFrame(this.at+this.size(), size)
		if err != nil {
			return err
		}
		if next.at == size && this.at >= l.header.sealed {
			err = l.takeLast(this, size)
		} else {
			err = l.take(this, size)
		}
	}
	switch {
	case err != nil:
		return err
	case l.end < l.header.sealed:
		return l.lose("the end of its log")
	case size < l.end:
		return l.fault("its log is cut short")
	}
	tail, err := l.read(l.active, l.end, int64(len(endMark))+1)
	if string(tail) != endMark {
		l.recovery = "the end of its log was torn or damaged, and any write there was dropped"
	}
	return err
}

func (l *log) lose(what string) error {
	l.holed = true
	return l.fault("%s is lost, so any file may be out of date", what)
}

// rowsAt returns what can be read of the index whose head is at the given offset.
func (l *log) rowsAt(at int64, f placed, size int64) (rows []*row, whole bool, err error) {
	index, err := l.read(l.active, at+frameHead, max(0, min(f.index, size-at-frameHead)))
	rows, whole = decodeIndex(bytes.Clone(index), l.active, f.at+frameHead+f.index)
	return rows, whole && checksum(index) == f.indexSum, err
}

// take applies a frame that is known to have been whole.
func (l *log) take(f placed, size int64) error {
	rows, whole, err := l.rowsAt(f.at, f, size)
	if err == nil && (!whole || f.salt != l.header.salt) {
		err = l.fault("the write at byte %d of its log fails its checksum", f.at)
	}
	if err == nil && !whole {
		rows, whole, err = l.rowsAt(f.at+f.echoAt(), f, size)
		if err == nil && !whole {
			err = l.lose("part of a write") // the rest is still of use, as rows have checksums of their own
		}
	}
	l.apply(f, rows)
	return err
}

// takeLast applies a frame that may be torn, unless it is.
func (l *log) takeLast(f placed, size int64) error {
	rows, whole, err := l.rowsAt(f.at, f, size)
	if err != nil || !whole || f.salt != l.header.salt || f.at+f.size() > size {
		return err
	}
	for _, r := range rows {
		if r.file == l.active && r.at > f.at {
			if value, err := l.readExtent(r); err != nil || !schema.Intact(r.key, value) {
				return err
			}
		}
	}
	l.apply(f, rows)
	l.unproven.frameAt = f.at
	return nil
}

func (l *log) apply(f placed, rows []*row) {
	for _, r := range rows {
		l.rows.set(r)
	}
	l.end = f.at + f.size()
}
