package logstore

import (
	"errors"
	"syscall"

	"github.com/vfsmirror/vfsmirror/internal/store/schema"
)

// Deleting appends to the log, and only compaction gives space back. So that a full disk can be
// emptied from inside, the second file is kept large enough for both.

// slack is the room for transactions that add as well as delete.
func (l *log) slack() int64 { return min(l.rows.live(), 2<<20) + 4*blockSize }

// reserve is for a new log, the slack, the deletion of all rows, and a compaction's frames.
func (l *log) reserve() int64 {
	live := l.rows.live()
	padding := min(live/16, 1<<20) + live/512 + 16*blockSize
	return logStart + 3*l.rows.meta + l.slack() + min(l.rows.content, l.step()) + padding
}

func (l *log) waste() int64 { return l.end - l.rows.live() }

// commit appends a transaction. If there is no room, it compacts, and then turns to the reserve.
func (l *log) commit(tx *txn, purpose schema.Purpose, liveBefore int64) error {
	err := l.appendAtHome(tx)
	if !errors.Is(err, syscall.ENOSPC) {
		return err
	}
	growth := l.rows.live() - liveBefore
	if l.active != home || l.waste() > l.packed+max(2*blockSize, l.rows.live()/64) {
		err = tx.aside(l.compact)
		if err == nil {
			err = l.appendAtHome(tx)
		}
	}
	if purpose == schema.Grow || !errors.Is(err, syscall.ENOSPC) {
		return err
	}
	if err := tx.aside(l.leaveHome); err != nil {
		return err
	}
	if growth > 0 && l.end+growth > logStart+l.rows.meta+l.slack() {
		return err
	}
	return l.append(tx.rows)
}

func (l *log) appendAtHome(tx *txn) error {
	if l.active != home {
		return syscall.ENOSPC // compaction finds out whether that is why
	}
	if err := l.tidy(); err != nil {
		return err
	}
	if err := l.growSpare(); err != nil {
		return err
	}
	return l.append(tx.rows)
}

// growSpare writes zeros, as a file that is only made longer may take no space.
func (l *log) growSpare() error {
	size := roundUp(l.reserve(), 32<<10)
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
