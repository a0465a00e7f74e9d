package sandbox

import (
	"crypto/rand"
	"io"
	"io/fs"
	"path"
	"strings"
	"syscall"

	"github.com/vfsmirror/vfsmirror/internal/chardev"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/sandbox/internal/stream"
)

// DevNull is the path of the device that reads empty and discards writes.
const DevNull = "/dev/null"

// sources are the devices that discard writes, by what they read as.
var sources = map[string]io.Reader{DevNull: chardev.Null{}, "/dev/zero": zeros{}, "/dev/urandom": rand.Reader}

type zeros struct{}

func (zeros) Read(buf []byte) (int, error) {
	clear(buf)
	return len(buf), nil
}

// device is an open file that is not in the tree.
type device struct {
	entry   memvfs.Entry
	stream  any
	process *Process
}

// device returns the device that name leads to, or nil if it leads into the tree.
func (f *FS) device(op, name string, access memvfs.Access) (*device, error) {
	resolved := f.use(name)
	if !strings.HasPrefix(resolved, "/dev/") {
		return nil, nil
	}
	d := &device{process: f.process, entry: memvfs.Entry{Path: resolved, Inode: memvfs.Inode{Links: 1}}}
	if source := sources[resolved]; source != nil {
		d.entry.Mode = fs.ModeDevice | fs.ModeCharDevice | 0o666
		d.stream = struct {
			io.Reader
			io.Writer
		}{source, io.Discard}
	} else if fd, ok := stream.DescriptorOf(resolved); ok {
		d.entry.Mode, d.stream = fs.ModeNamedPipe|0o600, f.process.descriptor(fd)
	}
	if d.stream == nil {
		return nil, nil
	}
	if err := f.allow(access, resolved); err != nil {
		return nil, &fs.PathError{Op: op, Path: name, Err: err}
	}
	return d, nil
}

// isDescriptor reports whether a path names what a process already holds, which needs no grant.
func isDescriptor(resolved string) bool {
	_, ok := stream.DescriptorOf(resolved)
	return ok
}

// descriptor returns the stream with this number, or nil.
func (p *Process) descriptor(fd int) any {
	switch fd {
	case 0:
		return p.Stdin
	case 1:
		return p.Stdout
	case 2:
		return p.Stderr
	}
	return p.Files[fd]
}

func (d *device) Read(buf []byte) (int, error) {
	d.process.Yield() // some never end
	if r, ok := d.stream.(io.Reader); ok {
		return r.Read(buf)
	}
	return 0, &fs.PathError{Op: "read", Path: d.entry.Path, Err: syscall.EBADF}
}

func (d *device) Write(data []byte) (int, error) {
	if w, ok := d.stream.(io.Writer); ok {
		return w.Write(data)
	}
	return 0, &fs.PathError{Op: "write", Path: d.entry.Path, Err: syscall.EBADF}
}

func (d *device) Stat() (fs.FileInfo, error) { return d.entry.Info(path.Base(d.entry.Path)), nil }
func (d *device) Close() error               { return nil }

func statStream(stream any) (fs.FileInfo, error) {
	if file, ok := stream.(File); ok {
		return file.Stat()
	}
	return (&memvfs.Inode{Mode: fs.ModeNamedPipe | 0o600, Links: 1}).Info("-"), nil
}
