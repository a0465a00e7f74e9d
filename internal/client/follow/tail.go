package follow

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"syscall"

	"github.com/vfsmirror/vfsmirror/internal/content"
	"github.com/vfsmirror/vfsmirror/internal/posix"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/mirror/live"
	"github.com/vfsmirror/vfsmirror/watch"
)

const (
	// probeBytes bounds what one probe reads, and so the memory that it takes.
	probeBytes = 16 << 20
	// recentBytes is how much of what was printed is kept to recognise the file by.
	recentBytes = 4 << 10
)

// A Start is where tail begins in a file.
type Start struct {
	Count     int64 // of lines, or with InBytes of bytes
	InBytes   bool
	FromStart bool // begin with the one of that number, not so many before the end
}

// Offset returns where that is in c.
func (s Start) Offset(ctx context.Context, c memvfs.Content) (int64, error) {
	r := io.NewSectionReader(c, 0, c.Size())
	switch {
	case s.InBytes && s.FromStart:
		return min(max(s.Count-1, 0), c.Size()), nil
	case s.InBytes:
		return max(c.Size()-s.Count, 0), nil
	case s.FromStart:
		return afterLines(r, s.Count-1)
	}
	return posix.LastLines(ctx, r, s.Count, '\n')
}

// afterLines returns the offset that follows the first count lines.
func afterLines(r io.Reader, count int64) (offset int64, _ error) {
	lines := bufio.NewReaderSize(r, content.BlockSize)
	for count > 0 {
		part, err := lines.ReadSlice('\n')
		offset += int64(len(part))
		switch {
		case err == nil:
			count--
		case errors.Is(err, io.EOF):
			return offset, nil
		case !errors.Is(err, bufio.ErrBufferFull):
			return 0, err
		}
	}
	return offset, nil
}

// Tail calls print with a file's bytes from start on, and then with all that is added, until ctx
// ends. It waits for a missing file, and starts again when the file is replaced or cut short.
func Tail(ctx context.Context, opts Options, path string, start Start, print func(offset int64, data []byte) error) error {
	return run(ctx, opts, &tailer{notice: opts.Notice, out: print, path: path, cursor: cursor{Start: start}})
}

type tailer struct {
	notice Notice
	out    func(offset int64, data []byte) error
	path   string
	cursor
}

// A cursor is where printing starts, or has got to.
type cursor struct {
	Start   Start
	Started bool
	At      watch.Position
	Recent  []byte // the bytes just before At
}

// unread moves t.At to where printing goes on in e, and returns what is there.
func (t *tailer) unread(ctx context.Context, e *memvfs.Entry) (_ *io.SectionReader, err error) {
	if e.Mode.IsDir() {
		return nil, syscall.EISDIR
	}
	offset, known := t.At.Offset, t.Recent
	if !t.Started {
		offset, err = t.Start.Offset(ctx, e.Content)
		if err != nil {
			return nil, err
		}
	}
	found := make([]byte, min(offset, recentBytes))
	if _, err := e.Content.ReadAt(found, offset-int64(len(found))); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if t.Started && t.At.Ino != 0 && (t.At.Ino != e.Ino || e.Size() < offset || !bytes.Equal(found, known)) {
		t.noteRestart()
		offset, found = 0, nil
	}
	t.Started, t.At, t.Recent = true, watch.Position{Ino: e.Ino, Offset: offset}, found
	return io.NewSectionReader(e.Content, offset, e.Size()-offset), nil
}

func (t *tailer) noteRestart() {
	t.notice("%s was replaced or cut short; printing it from its start", t.path)
	t.At.Offset, t.Recent = 0, nil
}

// resume finds out where to go on, and reads at most limit bytes from there.
func (t *tailer) resume(ctx context.Context, s live.Session, limit int64) (data []byte, more bool, _ error) {
	listing, err := s.List(ctx, t.path, live.Query{Follow: true})
	if errors.Is(err, fs.ErrNotExist) {
		if !t.Started {
			t.notice("waiting for %s to exist", t.path)
		}
		t.Started = true // when it comes, all of it is new
		return nil, false, nil
	}
	if err != nil {
		return nil, false, err
	}
	defer listing.Close()
	rest, err := t.unread(ctx, &listing.Entries[0])
	if err == nil {
		data = make([]byte, min(limit, rest.Size()))
		_, err = io.ReadFull(rest, data)
	}
	if err != nil {
		return nil, false, &fs.PathError{Op: "read", Path: t.path, Err: err}
	}
	return data, rest.Size() > limit, nil
}

func (t *tailer) probe() probe { return probe{Path: t.path, Tail: true, Cursor: t.cursor} }

func (t *tailer) probed(result probeResult) error {
	t.cursor = result.Cursor
	return t.print(result.Data)
}

func (t *tailer) follow(ctx context.Context, s live.Session) error {
	if _, _, err := t.resume(ctx, s, 0); err != nil {
		return err
	}
	for chunk, err := range s.Follow(ctx, t.path, t.At) {
		if err != nil {
			return err
		}
		t.At.Ino = chunk.End.Ino
		if chunk.Restarted {
			t.noteRestart()
		}
		if err := t.print(chunk.Data); err != nil {
			return err
		}
	}
	return nil
}

func (t *tailer) print(data []byte) error {
	if len(data) == 0 {
		return nil
	}
	err := t.out(t.At.Offset, data)
	t.At.Offset += int64(len(data))
	t.Recent = append(t.Recent, data[max(len(data)-recentBytes, 0):]...)
	t.Recent = t.Recent[max(len(t.Recent)-recentBytes, 0):]
	return err
}
