package hostdir

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"

	"github.com/vfsmirror/vfsmirror/internal/transfer"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// ReadFile returns a regular file's content, and its state from just before that was read.
func (d *Dir) ReadFile(name string, opts *transfer.Options, meter *transfer.Meter) (c memvfs.Content, st Stat, err error) {
	f, err := d.OpenFile(name, os.O_RDONLY, 0)
	if err != nil {
		return c, st, err
	}
	defer f.Close()
	switch st, err = Fstat(f); {
	case err != nil:
		return c, st, err
	case !st.Mode.IsRegular():
		return c, st, d.fail("read", name, ErrChanged)
	case st.Size > memvfs.MaxFileSize:
		return c, st, d.fail("read", name, syscall.EFBIG)
	}
	for _, span := range dataRanges(f, &st) {
		c, err = opts.ReadRange(meter, c, io.NewSectionReader(f, span.Off, span.Len), span)
		if errors.Is(err, io.ErrUnexpectedEOF) {
			return c, st, d.fail("read", name, ErrChanged)
		} else if err != nil {
			return c, st, err
		}
	}
	return c.Resize(st.Size), st, nil
}

// Create makes a file or symlink like n under a free name, or leaves nothing there. With sync, a
// file's bytes and mode are durable when it returns.
func (d *Dir) Create(name string, n *memvfs.Inode, meter *transfer.Meter, sync bool) error {
	if !n.Mode.IsRegular() {
		if err := d.Symlink(n.Target, name); err != nil {
			return err
		}
		return d.SetMtime(name, n.Mtime)
	}
	f, err := d.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	err = Fill(f, n.Content, 0, meter)
	if err == nil {
		err = f.Chmod(transfer.SafeMode(n.Mode))
	}
	if err == nil {
		err = d.SetMtime(name, n.Mtime)
	}
	if err == nil && sync {
		err = f.Sync()
	}
	if err = errors.Join(err, f.Close()); err != nil {
		_ = d.Unlink(name)
	}
	return err
}

// Fill writes c from offset from on to f, which ends there. Holes stay holes.
func Fill(f *os.File, c memvfs.Content, from int64, meter *transfer.Meter) error {
	end := from
	for _, span := range transfer.DataRanges(c, from, 0) {
		if err := transfer.WriteRange(meter, io.NewOffsetWriter(f, span.Off), c, span); err != nil {
			return err
		}
		end = span.End()
	}
	if end < c.Size() {
		return f.Truncate(c.Size())
	}
	return nil
}

// TempName returns a name that nothing has.
func TempName() string { return ".vfsmirror-" + rand.Text() }

// ownerAll is what the owner needs to change a directory's entries.
const ownerAll fs.FileMode = 0o700
