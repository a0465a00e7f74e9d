package hostdir

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"syscall"

	"github.com/vfsmirror/vfsmirror/internal/transfer/filecopy"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// A File is a regular file or a symlink as it was read.
type File struct {
	Stat    // from before it was read, so that a later change shows
	Sum     Sum
	Content memvfs.Content
	Target  string
}

// ReadEntry reads a regular file or a symlink that was last seen as st. What lies before offset
// from, a multiple of the page size, is left as a hole.
func (d *Dir) ReadEntry(name string, st Stat, from int64, opts *filecopy.Options, meter *filecopy.Meter) (got File, err error) {
	if !st.Mode.IsRegular() {
		got.Target, err = d.Readlink(name)
		got.Stat, got.Sum, got.Size = st, SumOfTarget(got.Target), int64(len(got.Target))
		return got, err
	}
	f, err := d.OpenFile(name, os.O_RDONLY, 0)
	if err != nil {
		return got, err
	}
	defer f.Close()
	got.Stat, err = d.Fstat(f)
	switch {
	case err != nil:
		return got, err
	case !got.Mode.IsRegular():
		return got, d.fail("read", name, ErrChanged)
	case got.Size > memvfs.MaxFileSize:
		return got, d.fail("read", name, syscall.EFBIG)
	}
	for _, span := range dataRanges(f, &got.Stat, from) {
		r := io.TeeReader(io.NewSectionReader(f, span.Off, span.Len), io.NewOffsetWriter(&got.Sum, span.Off))
		got.Content, err = opts.ReadRange(meter, got.Content, r, span)
		if errors.Is(err, io.ErrUnexpectedEOF) {
			return got, d.fail("read", name, ErrChanged)
		} else if err != nil {
			return got, err
		}
	}
	got.Content = got.Content.Resize(got.Size)
	return got, nil
}

// Has reports whether an entry has the type and the content of n and, if it is a file, can be run as n can.
func (d *Dir) Has(name string, n *memvfs.Inode) bool {
	st, err := d.Lstat(name)
	switch {
	case err != nil || st.Mode.Type() != n.Mode.Type():
		return false
	case st.Mode.IsDir():
		return true
	case st.Mode.IsRegular() && (st.Size != n.Size() || d.HasModes() && st.Mode&0o100 != n.Mode&0o100):
		return false
	}
	got, err := d.ReadEntry(name, st, 0, &filecopy.Options{Stage: Discard}, filecopy.NewMeter(context.Background(), nil))
	if err != nil {
		return false
	}
	want, err := SumOfEntry(n)
	return err == nil && got.Sum == want
}

// Discard stages content by dropping it, for a read that is only after the sum.
func Discard(c memvfs.Content) (memvfs.Content, error) { return memvfs.Content{}.Resize(c.Size()), nil }

// CreateOptions configure [Dir.Create].
type CreateOptions struct {
	Meter *filecopy.Meter
	// Sync makes a file durable, though not its name.
	Sync bool
	// Replaces is the ownership of the entry that the new one is to replace, if any.
	Replaces *Ownership
}

// Create makes a file or symlink like n under a free name, or leaves nothing there.
func (d *Dir) Create(name string, n *memvfs.Inode, opts CreateOptions) (Sum, error) {
	if !n.Mode.IsRegular() {
		if err := d.Symlink(n.Target, name); err != nil {
			return 0, err
		}
		d.adopt(name, nil, opts.Replaces)
		return SumOfTarget(n.Target), d.SetMtime(name, n.Mtime)
	}
	f, err := d.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return 0, err
	}
	sum, err := Fill(f, n.Content, opts.Meter)
	if err == nil {
		d.adopt(name, f, opts.Replaces)
		err = d.ChmodFile(f, filecopy.SafeMode(n.Mode))
	}
	if err == nil {
		err = d.SetMtime(name, n.Mtime)
	}
	if err == nil && opts.Sync {
		err = f.Sync()
	}
	err = errors.Join(err, f.Close())
	if err != nil {
		_ = d.Unlink(name)
	}
	return sum, err
}

// Fill writes c to an empty file. Holes stay holes.
func Fill(f *os.File, c memvfs.Content, meter *filecopy.Meter) (sum Sum, err error) {
	var end int64
	for _, span := range filecopy.DataRanges(c, 0, 0) {
		w := io.MultiWriter(io.NewOffsetWriter(f, span.Off), io.NewOffsetWriter(&sum, span.Off))
		if err := filecopy.WriteRange(meter, w, c, span); err != nil {
			return 0, err
		}
		end = span.End()
	}
	if end < c.Size() {
		err = f.Truncate(c.Size())
	}
	return sum, err
}

// tempName returns a name that nothing has.
func tempName() string { return ".vfsmirror-" + rand.Text() }
