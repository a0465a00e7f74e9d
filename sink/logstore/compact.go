package logstore

import (
	"bytes"
	"cmp"
	"math/rand/v2"
	"slices"

	"github.com/vfsmirror/vfsmirror/internal/schema"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

const (
	defaultMinWaste = 1 << 20
	maxExtent       = memvfs.BlockSize + blockSize
	growStep        = 64 << 10
	rowsPerFrame    = 2048 // of a new log's start: bounds what one lost frame takes with it
)

// reserve is the sizes that the spare is kept at. Deleting appends to the log, and only
// compaction gives space back, so without them a full disk could never be emptied from inside.
type reserve struct {
	toCompact int64 // never given up
	toDelete  int64 // the rest is for transactions that shrink the store
	full      int64 // the rest is for those that delete as well as add
}

func (l *log) reserve() (r reserve) {
	meta, live := l.rows.meta, l.rows.live()
	padding := min(live/16, 640<<10) + live/512 + 6*blockSize // of compaction's frames
	r.toCompact = logStart + 2*meta + min(l.rows.content, l.moveStep()) + padding
	r.toDelete = r.toCompact + meta + 10*blockSize
	r.full = r.toDelete + min(live, 2<<20)
	return r
}

// moveStep is the most content that compaction holds twice.
func (l *log) moveStep() int64 { return min(max(l.rows.content/64, maxExtent), 8<<20) }

func (l *log) waste() int64 { return l.end - l.rows.live() }

func (l *log) mayFreeSpace() bool {
	return l.moving || l.waste() > l.packed+max(2*blockSize, l.rows.live()/64)
}

// growSpare writes zeros, as a file that is only made longer may take no space.
func (l *log) growSpare(size int64) error {
	if l.spareSize >= size {
		return nil
	}
	size = roundUp(size, growStep)
	zeros := make([]byte, min(size-l.spareSize, 1<<20))
	for l.spareSize < size {
		n, err := l.spare().WriteAt(zeros[:min(size-l.spareSize, int64(len(zeros)))], l.spareSize)
		if err != nil {
			l.tidied = false
			return err
		}
		l.spareSize += int64(n)
	}
	return nil
}

func (l *log) cutSpare(size int64) error {
	if l.spareSize <= size {
		return nil
	}
	l.window = window{}
	if err := l.spare().Truncate(size); err != nil {
		l.tidied = false
		return err
	}
	l.spareSize = size
	return nil
}

// compact drops the waste, or goes on with a compaction that was cut short. It needs no room for
// a second copy of the content, and the store is whole after each step:
//
//  1. A new log in the spare gets all the rows, with the extents left where they are.
//  2. Its header makes it the active one.
//  3. Extents are appended to it from the end of the old file, which is cut as it empties.
func (l *log) compact() error {
	if err := l.tidy(); err != nil {
		return err
	}
	if !l.moving {
		if err := l.startLog(); err != nil {
			return err
		}
	}
	for left := l.inSpare(); len(left) > 0; {
		if err := l.cutSpare(left[0].end()); err != nil {
			return err
		}
		moved, err := l.move(left)
		if err != nil {
			return err
		}
		left = left[moved:]
	}
	if err := l.cutSpare(logStart); err != nil {
		return err
	}
	l.moving, l.packed = false, l.waste()
	_ = l.growSpare(l.reserve().toDelete) // it takes what room there is, and the next write tries for more
	return l.sealLog()
}

func (l *log) startLog() error {
	if err := l.cutSpare(logStart); err != nil {
		return err
	}
	var rows []*row
	for _, table := range l.rows.tables {
		table.Ascend(func(r *row) bool {
			rows = append(rows, r)
			return true
		})
	}
	l.tidied, l.window = false, window{}
	next := header{version: version, epoch: l.header.epoch + 1, salt: rand.Uint64(), sealed: logStart}
	for part := range slices.Chunk(rows, rowsPerFrame) {
		var f frame
		l.buf, f = encodeFrame(l.buf, next.salt, part)
		if _, err := l.spare().WriteAt(l.buf, next.sealed); err != nil {
			return err
		}
		next.sealed += f.size()
	}
	if err := l.spare().Sync(); err != nil {
		return err
	}
	if err := seal(l.spare(), next); err != nil {
		return err
	}
	l.header, l.active, l.end, l.moving = next, 1-l.active, next.sealed, true
	// Rows that were loaded share their frames' bytes, which would keep the dead ones in memory.
	for _, r := range rows {
		r.key, r.value = bytes.Clone(r.key), bytes.Clone(r.value)
	}
	return l.tidy()
}

// inSpare lists the extents that are still to be moved, last first.
func (l *log) inSpare() (rows []*row) {
	l.rows.tables[schema.Extents].Ascend(func(r *row) bool {
		if r.file != l.active {
			rows = append(rows, r)
		}
		return true
	})
	slices.SortFunc(rows, func(a, b *row) int { return cmp.Compare(b.at, a.at) })
	return rows
}

// move appends the first few of rows to the log, and says how many. Damage is copied as it is.
func (l *log) move(rows []*row) (int, error) {
	n, size := 1, int64(rows[0].size)
	for ; n < len(rows) && size+int64(rows[n].size) <= l.moveStep(); n++ {
		size += int64(rows[n].size)
	}
	copies := make([]*row, 0, n)
	for _, r := range slices.Backward(rows[:n]) {
		value, err := l.readExtent(r)
		if err != nil {
			return 0, err
		}
		if len(value) == 0 {
			value = []byte{0} // it fails its checksum, as what is missing did
		}
		copies = append(copies, &row{key: r.key, value: value})
	}
	if err := l.append(copies); err != nil {
		return 0, err
	}
	for i, r := range slices.Backward(rows[:n]) {
		moved := copies[n-1-i]
		l.rows.content += int64(moved.size - r.size)
		*r = *moved // in place: a transaction that was rolled back may hold it
	}
	return n, nil
}
