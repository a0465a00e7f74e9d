package logstore

import (
	"bytes"
	"fmt"
	"io/fs"

	"github.com/vfsmirror/vfsmirror/internal/store/schema"
	"github.com/vfsmirror/vfsmirror/sink"
)

// newSize is the size of the second file when a new store has its first log there.
const newSize = logStart + 2*blockSize + int64(len(endMark))

// IsBolt knows a bbolt file of a little-endian machine by its magic, after the first page's header.
func IsBolt(head []byte) bool { return len(head) >= 20 && string(head[16:20]) == "\xed\xda\x0c\xed" }

// IsLog reports whether a file starts as either of a store's two does.
func IsLog(head []byte) bool { return bytes.HasPrefix(head, []byte(magic)) }

// start is what the first blocks of a file say.
type start struct {
	header
	size   int64
	copies int // of the header that are whole
	marks  int // blocks that have the magic line
	bolt   bool
}

func (l *log) readStart(file uint8) (s start, err error) {
	s.size, err = l.files[file].Size()
	if err != nil {
		return s, err
	}
	blocks, err := l.read(file, 0, logStart)
	s.bolt = len(blocks) == logStart && IsBolt(blocks)
	for at := 0; at < len(blocks); at += blockSize {
		if IsLog(blocks[at:]) {
			s.marks++
		}
		if h, ok := decodeHeader(blocks[at:]); ok {
			s.copies++
			if h.epoch > s.epoch || h.epoch == s.epoch && h.sealed > s.sealed {
				s.header = h
			}
		}
	}
	return s, err
}

func (l *log) load() (err error) {
	defer l.publishSize()
	var starts [2]start
	for file := range starts {
		starts[file], err = l.readStart(uint8(file))
		if err != nil {
			return err
		}
	}
	if starts[1].epoch > starts[0].epoch {
		l.active = 1
	}
	switch found := starts[l.active]; {
	case found.version > version:
		return fmt.Errorf("%w: its log has version %d, and this version reads up to %d", sink.ErrNewerFormat, found.version, version)
	case found.copies > 0:
		l.header = found.header
		if found.copies == 1 {
			l.recovery = "one of the two copies of its header was torn or damaged"
		}
	// The first file is written last, so while it is empty no store has been handed out.
	case starts[0].size == 0 && starts[1].size <= newSize && starts[1].marks < 2:
		return l.create()
	case starts[0].bolt:
		return fmt.Errorf("%w of this kind: it is a bbolt file, such as mirrorctl makes; move its session as a tar file", sink.ErrNotStore)
	case starts[0].marks+starts[1].marks == 0:
		return sink.ErrNotStore
	default:
		if err := l.fault("its log is missing or has lost its header"); err != nil {
			return err
		}
		if err := l.guessHeader(starts); err != nil {
			return err
		}
	}
	l.spareSize = starts[1-l.active].size
	l.unproven.header = starts[1-l.active].copies > 0 || starts[l.active].copies < 2 || l.spareSize == 0
	if err := l.replay(starts[l.active].size); err != nil {
		return err
	}
	if !l.opts.ReadOnly && starts[1-l.active].marks == 0 {
		return l.tidy()
	}
	return nil
}

func (l *log) create() error {
	if l.opts.MustExist || l.opts.ReadOnly {
		return fs.ErrNotExist
	}
	if err := schema.Init(&txn{log: l}); err != nil {
		return err
	}
	if err := l.startLog(logStart); err != nil {
		return err
	}
	return l.startLog(logStart)
}

// guessHeader takes the salt from the last echo. The second file has the log only if it ends as one.
func (l *log) guessHeader(starts [2]start) error {
	ends, err := l.endsAsLog(1, starts[1].size)
	l.active = 1
	if err == nil && !ends {
		l.active = home
		ends, err = l.endsAsLog(home, starts[home].size)
		if err == nil && !ends {
			err = l.lose("the end of its log")
		}
	}
	size := starts[l.active].size
	l.header.start = size
	for at := size / blockSize * blockSize; err == nil && at >= logStart; at -= blockSize {
		var head []byte
		head, err = l.read(l.active, at, frameHead)
		if f, ok := decodeFrame(head, at); ok {
			l.header.salt = ^f.salt
			first, err := l.nextFrame(logStart, size)
			l.header.start = first.at
			return err
		}
	}
	return err
}

func (l *log) endsAsLog(file uint8, size int64) (bool, error) {
	tail, err := l.read(file, max(0, size-int64(len(endMark))), int64(len(endMark)))
	return string(tail) == endMark, err
}

// fault fails the load, unless it is that of a salvage.
func (l *log) fault(format string, args ...any) error {
	err := sink.Damaged(format, args...)
	if l.tolerant {
		l.faults, err = append(l.faults, err), nil
	}
	return err
}
