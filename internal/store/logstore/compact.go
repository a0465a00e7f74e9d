package logstore

import (
	"bytes"
	"cmp"
	"math/rand/v2"
	"slices"

	"github.com/vfsmirror/vfsmirror/internal/content"
	"github.com/vfsmirror/vfsmirror/internal/store/schema"
)

const (
	defaultMinWaste = 1 << 20
	maxExtent       = content.BlockSize + blockSize
	maxStep         = 8 << 20
	rowsPerFrame    = 2048 // of a new log's start
)

// compact drops the waste, or goes on with a compaction that was cut short. The store is whole
// after each step:
//
//  1. A new log in the second file gets all the rows, with the extents left where they are.
//  2. The extents slide to the front of the first file. The log records their new places.
//  3. A new log starts behind them, and the first file is the active one again.
//
// Copying from one file to the other would be simpler, but needs room for all content twice, even
// if the old file is cut as it empties: Chromium counts an open file at its largest size so far.
func (l *log) compact() error {
	if err := l.leaveHome(); err != nil {
		return err
	}
	end, err := l.slide()
	for left := l.extentsIn(l.active); err == nil && len(left) > 0; {
		n := fitting(left, maxStep)
		end, err = l.moveHome(left[:n], end)
		left = left[n:]
	}
	if err == nil {
		err = l.startLog(end)
	}
	if err != nil {
		return err
	}
	l.packed = l.waste()
	if err := l.cutSpare(logStart); err != nil {
		return err
	}
	_ = l.growSpare() // it takes what room there is, and the next write tries for more
	return nil
}

func (l *log) leaveHome() error {
	if err := l.tidy(); err != nil || l.active != home {
		return err
	}
	return l.startLog(logStart)
}

// startLog writes all the rows to the spare, from an offset on, and makes it the active file.
func (l *log) startLog(start int64) error {
	if err := l.cutSpare(start); err != nil {
		return err
	}
	var rows []*row
	for _, table := range l.rows.tables {
		for r := range table.from(nil) {
			// A row that was loaded shares its frame's bytes, which keeps dead ones in memory.
			r.key, r.value = bytes.Clone(r.key), bytes.Clone(r.value)
			rows = append(rows, r)
		}
	}
	l.tidied, l.window = false, window{}
	next := header{version: version, epoch: l.header.epoch + 1, salt: rand.Uint64(), start: start, sealed: start}
	for part := range slices.Chunk(rows, rowsPerFrame) {
		f, err := l.out.writeFrame(l.spare(), next.sealed, next.salt, part)
		if err != nil {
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
	l.header, l.active, l.end = next, 1-l.active, next.sealed
	return l.tidy()
}

// extentsIn lists the extents that lie in a file, in its order.
func (l *log) extentsIn(file uint8) (rows []*row) {
	for r := range l.rows.tables[schema.Extents].from(nil) {
		if r.file == file {
			rows = append(rows, r)
		}
	}
	slices.SortFunc(rows, func(a, b *row) int { return cmp.Compare(a.at, b.at) })
	return rows
}

func sizeOf(rows []*row) (size int64) {
	for _, r := range rows {
		size += int64(r.size)
	}
	return size
}

// fitting is how many of rows fit in room, but at least one.
func fitting(rows []*row, room int64) (n int) {
	for ; n < len(rows) && (n == 0 || int64(rows[n].size) <= room); n++ {
		room -= int64(rows[n].size)
	}
	return n
}

// step is the least that is worth two flushes to move, and the most content that is held twice.
func (l *log) step() int64 { return min(max(l.rows.content/64, 2*maxExtent), maxStep) }

// slide closes the holes in the first file, and returns the block from which on it is free.
func (l *log) slide() (free int64, err error) {
	left := l.extentsIn(home)
	if len(left) == 0 {
		return logStart, nil
	}
	end := left[len(left)-1].end()
	holes := end - logStart - sizeOf(left)
	// On a full disk this is tried after each deletion. It must wait until it will make room.
	if away := sizeOf(l.extentsIn(l.active)); holes < l.rows.content/128 || away > l.step() && holes+l.spareSize-end < away+l.rows.meta {
		return roundUp(end, blockSize), nil
	}
	free = logStart
	for spared := int64(0); len(left) > 0 && spared+left[0].at-free <= holes/8; left = left[1:] { // a front that is packed stays
		spared, free = spared+left[0].at-free, left[0].end()
	}
	for free = roundUp(free, blockSize); err == nil && len(left) > 0; {
		// Nothing is written in a block that holds live bytes, as a torn write could harm them.
		gap := left[0].at/blockSize*blockSize - free
		n := fitting(left, min(gap, maxStep))
		if gap >= l.step()/2 {
			free, err = l.moveHome(left[:n], free)
		} else {
			n = fitting(left, l.step()-gap)
			err = l.moveAway(left[:n])
		}
		left = left[n:]
	}
	return free, err
}

// valueOf reads an extent in order to move it. Damage is kept as it is, and zeros stand for what is missing.
func (l *log) valueOf(r *row) ([]byte, error) {
	value, err := l.readExtent(r)
	if err != nil {
		return nil, err
	}
	return append(slices.Clip(value), make([]byte, int(r.size)-len(value))...), nil
}

// moveAway makes a gap, by appending extents to the log.
func (l *log) moveAway(rows []*row) error {
	copies := make([]*row, len(rows))
	for i, r := range rows {
		value, err := l.valueOf(r)
		if err != nil {
			return err
		}
		copies[i] = &row{key: r.key, value: value}
	}
	return l.relocate(rows, copies)
}

// moveHome writes extents to free blocks of the first file, and returns the next free one.
func (l *log) moveHome(rows []*row, at int64) (int64, error) {
	copies, err := l.copyHome(rows, at)
	l.window = window{}
	if err != nil {
		l.tidied = false
		return 0, err
	}
	end := at + sizeOf(copies)
	l.spareSize = max(l.spareSize, end)
	return roundUp(end, blockSize), l.relocate(rows, copies)
}

// copyHome has one extent in memory at a time, and returns their new places once those are flushed.
func (l *log) copyHome(rows []*row, at int64) (copies []*row, _ error) {
	w := l.out.at(l.files[home], at)
	for _, r := range rows {
		value, err := l.valueOf(r)
		if err != nil {
			return nil, err
		}
		_, _ = w.Write(value) // Flush tells
		copies = append(copies, &row{key: r.key, file: home, at: at, size: r.size})
		at += int64(r.size)
	}
	if err := w.Flush(); err != nil {
		return nil, err
	}
	return copies, l.files[home].Sync()
}

// relocate logs the copies, and changes the rows in place: a transaction that was rolled back may hold them.
func (l *log) relocate(rows, copies []*row) error {
	if err := l.append(copies); err != nil {
		return err
	}
	for i, r := range rows {
		*r = *copies[i]
	}
	return nil
}
