package watch

import (
	"context"
	"io"
	"io/fs"
	"iter"
	"syscall"

	"github.com/vfsmirror/vfsmirror/memvfs"
)

// A Position is how far a file has been read. The zero value is the start of any file.
type Position struct {
	Ino    uint64 // 0 for whichever file is there
	Offset int64
}

// A Chunk is the next part of a followed file.
type Chunk struct {
	// Data can be read until the loop goes on.
	Data *io.SectionReader
	// Restarted says that the file was replaced, rewritten or cut short, so Data is its start.
	Restarted bool
	// End is where to follow from to get what comes after Data.
	End Position
}

// Follow yields what the file at name holds past from, and then each addition, as `tail -F` does.
// It waits for a missing file. It ends as [Events] does, or with EISDIR.
//
// A reader that falls behind loses nothing that is still in the file, and gets it in one chunk.
//
// A chunk's End resumes a later Follow, even after the store was reopened. Writes inside the part
// that was already read are not reported. Nor is a rewrite in place that leaves the file no shorter,
// if it happens between two calls or during an overflow.
func Follow(ctx context.Context, fsys *memvfs.FS, name string, from Position) iter.Seq2[Chunk, error] {
	return func(yield func(Chunk, error) bool) {
		at := from
		for e, err := range Events(ctx, fsys, name, &Options{Wait: true, Existing: true}) {
			if e.Mode.IsDir() {
				err = &fs.PathError{Op: "follow", Path: name, Err: syscall.EISDIR}
			}
			if err != nil {
				yield(Chunk{}, err)
				return
			}
			if e.Kind != memvfs.KindWrite {
				continue
			}
			chunk := at.next(&e.Record)
			at = chunk.End
			if (chunk.Restarted || chunk.Data.Size() > 0) && !yield(chunk, nil) {
				return
			}
		}
	}
}

func (p Position) next(r *memvfs.Record) Chunk {
	size := r.Size()
	rewritten := !r.Appended && r.Changed.Off == 0 && r.Changed.Len >= size && p.Offset > 0
	restarted := p.Ino != 0 && p.Ino != r.Ino || p.Offset < 0 || size < p.Offset || rewritten
	if restarted {
		p.Offset = 0
	}
	return Chunk{
		Data:      io.NewSectionReader(r.Content, p.Offset, size-p.Offset),
		Restarted: restarted,
		End:       Position{Ino: r.Ino, Offset: size},
	}
}
