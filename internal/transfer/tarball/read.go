// Package tarball reads and writes tar archives, plain or compressed with gzip.
package tarball

import (
	"archive/tar"
	"bufio"
	"bytes"
	"compress/flate"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"
	"syscall"

	"github.com/vfsmirror/vfsmirror/internal/transfer/filecopy"
	"github.com/vfsmirror/vfsmirror/internal/transfer/ignore"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// The ways in which an archive as a whole can be wrong.
var (
	ErrEmpty   = errors.New("not a tar archive: the input is empty")
	ErrNotTar  = errors.New("not a tar archive, plain or gzip")
	ErrCut     = errors.New("the archive is cut short")
	ErrCorrupt = errors.New("the archive is corrupt")
)

// A ReadError is an error that ended the reading of an archive.
type ReadError struct{ error }

// Unwrap returns the cause.
func (e ReadError) Unwrap() error { return e.error }

// GNU's own entry types that package tar has no name for.
const (
	typeDumpDir = 'D'
	typeLabel   = 'V'
)

const (
	bufferSize = 64 << 10
	magicSize  = 4
)

// ErrOtherFormat is an [ErrNotTar] whose text says what the input is, and how to import it.
var ErrOtherFormat = fmt.Errorf("%w", ErrNotTar)

var otherFormats = map[string]string{
	"PK\x03\x04":       "a zip archive; unpack it first",
	"\x28\xb5\x2f\xfd": "compressed with zstd; pipe it through zstd -dc",
	"\xfd7zX":          "compressed with xz; pipe it through xz -dc",
	"BZh":              "compressed with bzip2; pipe it through bzip2 -dc",
}

func notTar(magic string) error {
	for start, what := range otherFormats {
		if strings.HasPrefix(magic, start) {
			return fmt.Errorf("%w: it is %s", ErrOtherFormat, what)
		}
	}
	return ErrNotTar
}

// Read yields the entries of an archive. It is whole only if the sequence ends without an error.
// A hard link also carries the Meta and Content of its target, if that is in the archive.
func Read(ctx context.Context, r io.Reader, opts filecopy.Options) filecopy.Changes {
	return filecopy.Generate(func(emit func(memvfs.Change) error) error {
		exclude, err := ignore.Parse(opts.Exclude)
		if err != nil {
			return err
		}
		rd := &reader{
			opts: opts, exclude: exclude, meter: filecopy.NewMeter(ctx, opts.Progress),
			files: make(map[string]file), special: make(map[string]string),
		}
		if err := rd.run(r, emit); err != nil {
			return ReadError{rd.explain(err)}
		}
		return nil
	})
}

type reader struct {
	opts    filecopy.Options
	exclude ignore.Rules
	meter   *filecopy.Meter

	in      tap
	magic   string // the input's first bytes
	tar     *tar.Reader
	last    *tar.Header
	files   map[string]file   // what hard links may name
	special map[string]string // what was skipped, and so its hard links too
}

type file struct {
	meta    memvfs.Meta
	content memvfs.Content
}

func (r *reader) run(input io.Reader, emit func(memvfs.Change) error) error {
	buffered := bufio.NewReaderSize(input, bufferSize)
	magic, err := buffered.Peek(magicSize)
	r.in.r, r.magic = buffered, string(magic)
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return err
	case len(magic) == 0:
		return ErrEmpty
	case bytes.HasPrefix(magic, []byte("\x1f\x8b")):
		r.in.r, err = gzip.NewReader(buffered)
		if err != nil {
			return err
		}
	}
	r.tar = tar.NewReader(&r.in)
	for {
		header, err := r.in.next(r.tar)
		if errors.Is(err, io.EOF) {
			return r.finish()
		} else if err != nil && !errors.Is(err, tar.ErrInsecurePath) {
			return err
		}
		r.last = header
		c, err := r.change(header)
		if err == nil && c.Op != 0 {
			err = r.meter.Count(c.Path)
			if err == nil {
				err = emit(c)
			}
		}
		if err != nil {
			return err
		}
	}
}

// finish checks the end of the archive, where package tar is lenient, and reads on to gzip's checksum.
func (r *reader) finish() error {
	if r.in.ended {
		return io.ErrUnexpectedEOF
	}
	buf, extra := make([]byte, bufferSize), false
	for {
		n, err := r.in.r.Read(buf)
		extra = extra || bytes.Count(buf[:n], []byte{0}) < n
		if err == io.EOF || errors.Is(err, gzip.ErrHeader) { // padding after a sound gzip stream
			break
		} else if err != nil {
			return err
		}
		if err := r.meter.Add(0, 0); err != nil {
			return err
		}
	}
	if extra && r.last == nil {
		return ErrNotTar
	} else if extra {
		r.opts.Skip("the rest of the input", "data after the end of the archive")
	}
	return nil
}

// explain replaces the errors of the decoders by ones that say what is wrong, and where.
func (r *reader) explain(err error) error {
	where := "at its start"
	if r.last != nil {
		where = fmt.Sprintf("in or after %q", r.last.Name)
	}
	_, badDeflate := errors.AsType[flate.CorruptInputError](err)
	badHeader := errors.Is(err, tar.ErrHeader) || errors.Is(err, tar.ErrFieldTooLong)
	short := errors.Is(err, io.ErrUnexpectedEOF)
	switch {
	case r.last == nil && (badHeader || short && r.in.ended) && !r.in.sawMagic():
		return notTar(r.magic)
	case short:
		return fmt.Errorf("%w %s", ErrCut, where)
	case badHeader || badDeflate || errors.Is(err, gzip.ErrChecksum) || errors.Is(err, gzip.ErrHeader):
		return fmt.Errorf("%w %s: %w", ErrCorrupt, where, err)
	}
	return err
}

// change converts one entry. Its Op is 0 if the entry is left out.
func (r *reader) change(h *tar.Header) (c memvfs.Change, err error) {
	if h.Typeflag == tar.TypeXGlobalHeader || h.Typeflag == typeLabel {
		return c, nil
	}
	c.Path, err = inside(h.Name)
	if err != nil {
		return c, err
	}
	isDir := h.Typeflag == tar.TypeDir || h.Typeflag == typeDumpDir
	if r.exclude.Covers(c.Path, isDir) {
		return c, nil
	}
	mode := h.FileInfo().Mode()
	c.Meta = memvfs.NewMeta(mode&^fs.ModeType, h.ModTime)
	delete(r.special, c.Path)
	switch h.Typeflag {
	case tar.TypeDir, typeDumpDir:
		c.Op = memvfs.PutDir
	case tar.TypeSymlink:
		c.Op, c.Target = memvfs.PutSymlink, h.Linkname
	case tar.TypeLink:
		return r.link(c, h.Linkname)
	case tar.TypeReg, tar.TypeCont, tar.TypeGNUSparse:
		if h.Size > memvfs.MaxFileSize {
			return c, fmt.Errorf("entry %q: %w", h.Name, syscall.EFBIG)
		}
		c.Op = memvfs.PutFile
		c.Content, err = r.content(h)
		r.files[c.Path] = file{c.Meta, c.Content}
	case tar.TypeChar, tar.TypeBlock, tar.TypeFifo:
		r.skip(c.Path, filecopy.Special(mode))
	default:
		r.skip(c.Path, fmt.Sprintf("a tar entry of type %q", h.Typeflag))
	}
	return c, err
}

func (r *reader) skip(name, what string) {
	r.special[name] = what
	r.opts.Skip(name, what)
}

func (r *reader) link(c memvfs.Change, target string) (_ memvfs.Change, err error) {
	c.Target, err = inside(target)
	if err != nil {
		return c, fmt.Errorf("hard link %q to %w", c.Path, err)
	}
	if what, skipped := r.special[c.Target]; skipped {
		r.skip(c.Path, what)
		return c, nil
	}
	if r.exclude.Covers(c.Target, false) {
		return c, fmt.Errorf("entry %q is a hard link to %q, which is excluded: exclude both or neither", c.Path, c.Target)
	}
	if f, known := r.files[c.Target]; known {
		c.Meta, c.Content = f.meta, f.content
		r.files[c.Path] = f
	}
	c.Op = memvfs.PutLink
	return c, nil
}

func (r *reader) content(h *tar.Header) (c memvfs.Content, err error) {
	spans, sparse, err := sparseMap(h, r.in.headers)
	from := io.Reader(bypass{&r.in})
	if !sparse {
		spans, from = []memvfs.Range{{Len: h.Size}}, r.tar
	}
	if err != nil {
		return c, err
	}
	for _, span := range spans {
		c, err = r.opts.ReadRange(r.meter, c, from, span)
		if err != nil {
			return c, err
		}
	}
	return c.Resize(h.Size), nil
}

// inside cleans an entry's name, which must not lead out of the archive.
func inside(name string) (string, error) {
	clean := path.Clean(strings.TrimLeft(name, "/"))
	if clean == ".." || strings.HasPrefix(clean, "../") {
		return "", fmt.Errorf("entry %q: %w", name, memvfs.ErrEscapes)
	}
	return clean, nil
}
