package main

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"strconv"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/mirror/live"
	"github.com/vfsmirror/vfsmirror/watch"
)

func init() { register(groupFollow, (*app).tailCommand) }

const (
	// probeBytes bounds what one probe reads, and so the memory that it takes.
	probeBytes = 16 << 20
	// landmarkBytes is how much of what was printed is kept to recognise the file by.
	landmarkBytes = 4 << 10
)

// A tailer is the follower of mirrorctl tail.
type tailer struct {
	*app
	out  printer
	path string
	cursor
}

// A cursor is where printing starts, or has got to.
type cursor struct {
	Count              int64
	InBytes, FromStart bool

	Started  bool
	At       watch.Position
	Landmark []byte // the bytes just before At
}

func (a *app) tailCommand() *cobra.Command {
	var follow, retry bool
	t := &tailer{app: a, cursor: cursor{Count: 10}}
	cmd := &cobra.Command{
		Use:   "tail STORE PATH",
		Short: "Print the end of a file, and with -f what is added to it",
		Long: `Print the last 10 lines of a file. With -f, go on with what is added until interrupted, also
after the file is replaced. While no program serves the store, wait without holding it.`,
		Example: "  mirrorctl tail -f session.db /log.jsonl\n  mirrorctl tail -n +2 session.db /table.csv",
		Args:    operands,
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			t.path = args[1]
			if follow || retry {
				out := newSpool(ctx, a.stdout)
				defer out.Close()
				t.out = printer{out, a.json}
				return a.keepFollowing(ctx, args[0], retry, t)
			}
			return a.inspect(cmd, args, live.Query{Follow: true}, func(out printer, _ string, entries []memvfs.Entry) error {
				rest, err := t.unread(&entries[0])
				if err == nil {
					_, err = io.Copy(out.content(t.path, t.At.Offset), rest)
				}
				return readError(t.path, err)
			})
		},
	}
	flags := cmd.Flags()
	flags.FuncP("lines", "n", "print the last `N` lines, or with +N from line N on", func(text string) error { return t.setCount(text, false) })
	flags.FuncP("bytes", "c", "print the last `N` bytes, or with +N from byte N on", func(text string) error { return t.setCount(text, true) })
	flags.BoolVarP(&follow, "follow", "f", false, "print what is added, and wait for a missing file")
	flags.BoolVarP(&retry, "retry", "F", false, "as -f, and wait for a store that does not exist yet")
	return cmd
}

func (t *tailer) setCount(text string, inBytes bool) error {
	digits, fromStart := strings.CutPrefix(text, "+")
	if !fromStart {
		digits = strings.TrimPrefix(digits, "-")
	}
	count, err := strconv.ParseUint(digits, 10, 63)
	if err != nil {
		return errors.New("not a count such as 20 or +2")
	}
	t.Count, t.InBytes, t.FromStart = int64(count), inBytes, fromStart
	return nil
}

// start returns the offset at which printing begins.
func (t *tailer) start(c memvfs.Content) (int64, error) {
	switch {
	case t.InBytes && t.FromStart:
		return min(max(t.Count-1, 0), c.Size()), nil
	case t.InBytes:
		return max(c.Size()-t.Count, 0), nil
	case t.FromStart:
		return afterLines(c, t.Count-1)
	}
	return beforeLines(c, t.Count)
}

// afterLines returns the offset that follows the first count lines.
func afterLines(c memvfs.Content, count int64) (off int64, _ error) {
	buf := make([]byte, memvfs.BlockSize)
	for count > 0 && off < c.Size() {
		data := buf[:min(int64(len(buf)), c.Size()-off)]
		if _, err := c.ReadAt(data, off); err != nil {
			return 0, err
		}
		for line := range bytes.Lines(data) {
			off += int64(len(line))
			if line[len(line)-1] == '\n' {
				count--
				if count == 0 {
					break
				}
			}
		}
	}
	return off, nil
}

// beforeLines returns the offset of the last count lines.
func beforeLines(c memvfs.Content, count int64) (int64, error) {
	if count == 0 {
		return c.Size(), nil
	}
	buf := make([]byte, memvfs.BlockSize)
	for end := c.Size() - 1; end > 0; { // the last byte belongs to the last line, whatever it is
		off := max(end-int64(len(buf)), 0)
		data := buf[:end-off]
		if _, err := c.ReadAt(data, off); err != nil {
			return 0, err
		}
		for i := bytes.LastIndexByte(data, '\n'); i >= 0; i = bytes.LastIndexByte(data[:i], '\n') {
			count--
			if count == 0 {
				return off + int64(i) + 1, nil
			}
		}
		end = off
	}
	return 0, nil
}

// unread moves t.At to where printing goes on in e, and returns what is there.
func (t *tailer) unread(e *memvfs.Entry) (_ *io.SectionReader, err error) {
	if e.Mode.IsDir() {
		return nil, syscall.EISDIR
	}
	offset, known := t.At.Offset, t.Landmark
	if !t.Started {
		offset, err = t.start(e.Content)
		if err != nil {
			return nil, err
		}
	}
	found := make([]byte, min(offset, landmarkBytes))
	if _, err := e.Content.ReadAt(found, offset-int64(len(found))); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if t.Started && t.At.Ino != 0 && (t.At.Ino != e.Ino || e.Size() < offset || !bytes.Equal(found, known)) {
		t.noteRestart()
		offset, found = 0, nil
	}
	t.Started, t.At, t.Landmark = true, watch.Position{Ino: e.Ino, Offset: offset}, found
	return io.NewSectionReader(e.Content, offset, e.Size()-offset), nil
}

func (t *tailer) noteRestart() {
	t.warnf("%s was replaced or cut short; printing it from its start", t.path)
	t.At.Offset, t.Landmark = 0, nil
}

// resume finds out where to go on, and reads at most limit bytes from there.
func (t *tailer) resume(ctx context.Context, s live.Session, limit int64) (data []byte, more bool, _ error) {
	listing, err := s.List(ctx, t.path, live.Query{Follow: true})
	if errors.Is(err, fs.ErrNotExist) {
		if !t.Started {
			t.warnf("waiting for %s to exist", t.path)
		}
		t.Started = true // when it comes, all of it is new
		return nil, false, nil
	} else if err != nil {
		return nil, false, err
	}
	defer listing.Close()
	rest, err := t.unread(&listing.Entries[0])
	if err == nil {
		data = make([]byte, min(limit, rest.Size()))
		_, err = io.ReadFull(rest, data)
	}
	return data, err == nil && rest.Size() > limit, readError(t.path, err)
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
	_, err := t.out.content(t.path, t.At.Offset).Write(data)
	t.At.Offset += int64(len(data))
	t.Landmark = append(t.Landmark, data[max(len(data)-landmarkBytes, 0):]...)
	t.Landmark = t.Landmark[max(len(t.Landmark)-landmarkBytes, 0):]
	return err
}
