package logstore

import (
	"errors"
	"io"
	"io/fs"
	"sync"
	"sync/atomic"

	"github.com/vfsmirror/vfsmirror/internal/store/schema"
	"github.com/vfsmirror/vfsmirror/sink"
)

const (
	home      = 0 // the first file
	readAhead = 256 << 10
)

// log implements schema.KV. A transaction is one frame and one flush.
//
// Memory takes a frame only once it is flushed. After a failure the files may hold more than
// that, so nothing is written until tidy has cut them back.
type log struct {
	files    [2]File
	opts     Options
	tolerant bool // damage is listed in faults instead of failing the load
	faults   []error
	holed    bool // a damaged log has lost a whole transaction
	recovery string
	size     atomic.Int64

	mu        sync.Mutex
	rows      *index
	header    header
	turn      int64 // the copy of the header that the next frame rewrites
	active    uint8
	end       int64 // of the active file's last frame
	spareSize int64
	packed    int64    // the waste that the last compaction left
	unproven  struct { // what an earlier process wrote last, and may have failed to flush
		header  bool
		frameAt int64
	}
	tidied  bool
	written bool
	closed  bool
	out     output
	window  window
	readBuf []byte
	lent    bool // this transaction may hold slices of readBuf
}

// window is the last bytes that were read. They last until a later transaction reads others.
type window struct {
	file uint8
	at   int64
	data []byte
}

func (l *log) spare() File { return l.files[1-l.active] }

// read returns size bytes, or fewer at the end of the file. Each call to a file is slow in a
// browser, so reading on from the last place brings in more.
func (l *log) read(file uint8, at, size int64) ([]byte, error) {
	w := &l.window
	from, ahead := at-w.at, size
	if w.file == file && w.data != nil && from >= 0 {
		if from+size <= int64(len(w.data)) {
			l.lent = true
			return w.data[from : from+size], nil
		}
		if from <= int64(len(w.data))+2*blockSize {
			ahead = max(size, min(4*int64(len(w.data))+blockSize, readAhead))
		}
	}
	data := l.room(ahead)
	*w = window{}
	n, err := l.files[file].ReadAt(data, at)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	*w = window{file, at, data[:n]}
	return data[:min(int64(n), size)], nil
}

// room is where a read can go. Reading a tree would otherwise allocate all its bytes once more.
func (l *log) room(size int64) []byte {
	if l.lent || size > readAhead {
		return make([]byte, size)
	}
	l.lent = true
	if l.readBuf == nil {
		l.readBuf = make([]byte, readAhead)
	}
	return l.readBuf[:size]
}

func (l *log) readExtent(r *row) ([]byte, error) {
	if r.size > maxExtent {
		return nil, sink.Damaged("an extent is larger than any that is written")
	}
	return l.read(r.file, r.at, int64(r.size)) // its checksum tells if it is cut short
}

func (l *log) View(read func(schema.Reader) error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return fs.ErrClosed
	}
	l.lent = false
	return read(&txn{log: l})
}

func (l *log) Update(purpose schema.Purpose, change func(schema.Writer) error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return fs.ErrClosed
	}
	defer l.publishSize()
	tx, before := &txn{log: l}, l.rows.live()
	err := change(tx)
	if err == nil {
		err = l.commit(tx, purpose, before)
	}
	if err != nil {
		tx.rollBack()
		return err
	}
	if l.active != home || l.waste() > l.packed+max(l.rows.live(), l.opts.minWaste) {
		_ = l.compact() // the transaction is durable, and the next one tries again
	}
	return nil
}

// append writes one frame and flushes it. Its extents then have their places instead of their values.
func (l *log) append(rows []*row) error {
	l.window, l.written = window{}, true
	l.header.sealed = l.end // that much is on the device already, so the two writes need no order
	var f frame
	_, err := l.files[l.active].WriteAt(l.header.encode(), l.turn*blockSize)
	if err == nil {
		f, err = l.out.writeFrame(l.files[l.active], l.end, l.header.salt, rows)
	}
	if err == nil {
		err = l.files[l.active].Sync()
	}
	if err != nil {
		l.tidied = false
		return err
	}
	l.turn = 1 - l.turn
	at := l.end + frameHead + f.index
	for _, r := range rows {
		if r.op() == opExtent {
			r.file, r.at, r.size, r.value = l.active, at, int32(len(r.value)), nil
			at = r.end()
		}
	}
	l.end += f.size()
	return nil
}

func writeSynced(file File, data []byte, at int64) error {
	if _, err := file.WriteAt(data, at); err != nil {
		return err
	}
	return file.Sync()
}

func (l *log) Settle() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.tidy()
}

// tidy makes the files say what memory says: the log ends at end, and the spare is no log.
func (l *log) tidy() error {
	if l.tidied {
		return nil
	}
	if err := l.prove(); err != nil {
		return err
	}
	l.window = window{}
	active := l.files[l.active]
	size, err := active.Size()
	if marked := l.end + int64(len(endMark)); err == nil && size > marked {
		err = active.Truncate(marked)
	}
	if err == nil {
		err = writeSynced(active, []byte(endMark), l.end)
	}
	if err == nil {
		err = writeSynced(l.spare(), spareHeader(), 0)
	}
	if err == nil {
		l.spareSize, err = l.spare().Size()
	}
	l.tidied = err == nil
	return err
}

// prove writes again what the load relied on. After a failed flush, Linux still shows the bytes
// but has given up on them, so flushing once more is not enough.
func (l *log) prove() error {
	if at := l.unproven.frameAt; at > 0 {
		last, err := l.read(l.active, at, l.end-at)
		if err == nil {
			err = writeSynced(l.files[l.active], last, at)
		}
		if err != nil {
			return err
		}
	}
	if l.unproven.header {
		if err := seal(l.files[l.active], l.header); err != nil {
			return err
		}
	}
	l.unproven.header, l.unproven.frameAt = false, 0
	return nil
}

func spareHeader() []byte {
	b := make([]byte, logStart)
	copy(b, magic)
	copy(b[blockSize:], magic)
	return b
}

// seal writes both copies of a file's header, one after the other.
func seal(file File, h header) error {
	for at := int64(0); at < logStart; at += blockSize {
		if err := writeSynced(file, h.encode(), at); err != nil {
			return err
		}
	}
	return nil
}

// sealLog records the log's length, so that losing any of it is damage and not a torn write.
func (l *log) sealLog() error {
	l.header.sealed = l.end
	return seal(l.files[l.active], l.header)
}

func (l *log) publishSize() { l.size.Store(l.end + int64(len(endMark)) + l.spareSize) }

func (l *log) Size() int64 { return l.size.Load() }

func (l *log) Close() (err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return nil
	}
	l.closed = true
	if l.written {
		err = l.tidy()
		if err == nil {
			err = l.sealLog()
		}
	}
	l.rows, l.out, l.window, l.readBuf = nil, output{}, window{}, nil
	return errors.Join(err, l.files[0].Close(), l.files[1].Close())
}
