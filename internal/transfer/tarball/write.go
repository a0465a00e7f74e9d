package tarball

import (
	"archive/tar"
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"io"
	"io/fs"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/transfer/filecopy"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

var zeros [2 * blockSize]byte

// Write writes a listing as a PAX archive, with names that start with "./" and no setuid or
// setgid bit. Without IncludeGit, what git would run is held back. Without ExactModes the umask
// applies as it does to a directory, because tar ignores it when root unpacks. If Write fails, the
// archive has no end marker, so [Read] refuses it.
func Write(ctx context.Context, w io.Writer, entries []memvfs.Entry, opts filecopy.Options) error {
	if !opts.Gzip {
		return WritePlain(ctx, w, entries, opts)
	}
	buffered := bufio.NewWriterSize(w, bufferSize)
	zipped := gzip.NewWriter(buffered)
	if err := writeEntries(ctx, zipped, entries, opts); err != nil {
		return err
	}
	if err := zipped.Close(); err != nil {
		return err
	}
	return buffered.Flush()
}

// WritePlain is Write whatever opts.Gzip says, for a program that is not to link a compressor.
func WritePlain(ctx context.Context, w io.Writer, entries []memvfs.Entry, opts filecopy.Options) error {
	buffered := bufio.NewWriterSize(w, bufferSize)
	if err := writeEntries(ctx, buffered, entries, opts); err != nil {
		return err
	}
	return buffered.Flush()
}

func writeEntries(ctx context.Context, w io.Writer, entries []memvfs.Entry, opts filecopy.Options) error {
	entries, err := opts.Disarm(entries)
	if err != nil {
		return err
	}
	meter, seen := filecopy.NewMeter(ctx, opts.Progress), make(filecopy.FirstNames)
	mask := filecopy.Mask(opts.ExactModes)
	for i := range entries {
		e := &entries[i]
		name := filecopy.Relative(&entries[0], e.Path)
		err := writeEntry(meter, w, header(e, name, mask, seen), e.Content)
		if err == nil {
			err = meter.Count(name)
		}
		if err != nil {
			return &fs.PathError{Op: "export", Path: e.Path, Err: err}
		}
	}
	_, err = w.Write(zeros[:])
	return err
}

func header(e *memvfs.Entry, name string, mask fs.FileMode, seen filecopy.FirstNames) *tar.Header {
	h := &tar.Header{Format: tar.FormatPAX, Name: "./" + name, Mode: int64(e.Mode.Perm()), ModTime: time.Unix(0, e.Mtime)}
	if e.Mode&fs.ModeSticky != 0 {
		h.Mode |= 0o1000
	}
	if e.Mode.Type() != fs.ModeSymlink {
		h.Mode &^= int64(mask)
	}
	switch first := seen.Earlier(e, h.Name); {
	case first != "":
		h.Typeflag, h.Linkname = tar.TypeLink, first
	case name == ".":
		h.Typeflag, h.Name = tar.TypeDir, "./"
	case e.Mode.IsDir():
		h.Typeflag, h.Name = tar.TypeDir, h.Name+"/"
	case e.Mode.IsRegular():
		h.Typeflag, h.Size = tar.TypeReg, e.Size()
	default:
		h.Typeflag, h.Linkname = tar.TypeSymlink, e.Target
	}
	return h
}

func writeEntry(meter *filecopy.Meter, w io.Writer, h *tar.Header, c memvfs.Content) (err error) {
	var (
		raw    []byte
		stored int64
		spans  = storedRanges(c.Resize(h.Size))
	)
	for _, span := range spans {
		stored += span.Len
	}
	if stored < h.Size {
		raw, err = sparseHeader(*h, spans)
	} else {
		raw, err = encodeHeader(h)
	}
	if err != nil {
		return err
	}
	if _, err := w.Write(raw); err != nil {
		return err
	}
	for _, span := range spans {
		if err := filecopy.WriteRange(meter, w, c, span); err != nil {
			return err
		}
	}
	_, err = w.Write(padding(stored))
	return err
}

func encodeHeader(h *tar.Header) ([]byte, error) {
	raw := bytes.NewBuffer(make([]byte, 0, 3*blockSize))
	err := tar.NewWriter(raw).WriteHeader(h)
	return raw.Bytes(), err
}

// padding fills size bytes up to a whole block.
func padding(size int64) []byte { return zeros[:-size&(blockSize-1)] }
