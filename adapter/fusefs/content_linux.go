package fusefs

import (
	"context"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/vfsmirror/vfsmirror/internal/content"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// Open only refuses early what a write would refuse. If nothing can be, the kernel need not ask.
func (f *fileSystem) Open(_ <-chan struct{}, in *fuse.OpenIn, out *fuse.OpenOut) fuse.Status {
	if !f.restricted {
		return fuse.ENOSYS
	}
	out.OpenFlags = fuse.FOPEN_KEEP_CACHE
	if in.Flags&unix.O_ACCMODE == unix.O_RDONLY {
		return fuse.OK
	}
	return f.with(in.NodeId, (*node).mayChange)
}

// Flush is close(2), which has nothing to wait for. ENOSYS makes the kernel stop sending it.
func (f *fileSystem) Flush(<-chan struct{}, *fuse.FlushIn) fuse.Status { return fuse.ENOSYS }

func (f *fileSystem) Read(_ <-chan struct{}, in *fuse.ReadIn, buf []byte) (result fuse.ReadResult, code fuse.Status) {
	code = f.with(in.NodeId, func(n *node) error {
		size, err := n.view.readAt(buf, int64(in.Offset))
		n.view.readers.add(in.Pid)
		if err != nil {
			return err // with no result, which go-fuse would send in place of the error
		}
		result = fuse.ReadResultData(buf[:size])
		return nil
	})
	return result, code
}

func (f *fileSystem) Fsync(<-chan struct{}, *fuse.FsyncIn) fuse.Status {
	return status(f.tree.Flush(context.Background()))
}

func (f *fileSystem) FsyncDir(cancel <-chan struct{}, in *fuse.FsyncIn) fuse.Status {
	return f.Fsync(cancel, in)
}

// Fallocate checks that there is room and extends the file. It reserves nothing.
func (f *fileSystem) Fallocate(_ <-chan struct{}, in *fuse.FallocateIn) fuse.Status {
	if in.Mode&^unix.FALLOC_FL_KEEP_SIZE != 0 {
		return fuse.ENOTSUP
	}
	return f.change(in.NodeId, 0, func(n *node, w *memvfs.File) error {
		usage := f.tree.Usage()
		if int64(in.Length)-w.Inode().Content.Allocated() > usage.MaxBytes-usage.Bytes {
			return syscall.ENOSPC
		}
		if in.Mode != 0 {
			return nil
		}
		end := int64(in.Offset + in.Length)
		if err := w.Extend(end); err != nil {
			return err
		}
		before, _, _ := n.view.end()
		f.wrote(n, memvfs.Range{Off: end}, false)
		if hasData(w.Inode().Content, before, end) { // from a change made elsewhere
			f.grow(n, end)
		}
		return nil
	})
}

// Lseek finds data and holes.
func (f *fileSystem) Lseek(_ <-chan struct{}, in *fuse.LseekIn, out *fuse.LseekOut) fuse.Status {
	return f.with(in.NodeId, func(n *node) error {
		rope, at := content.Rope(n.file.Inode().Content), int64(in.Offset)
		if at < 0 || at >= rope.Size() {
			return syscall.ENXIO
		}
		for piece := range rope.Pieces(at, rope.Size()) {
			if in.Whence == unix.SEEK_DATA {
				out.Offset = uint64(max(at, piece.Off))
				return nil
			}
			if piece.Off > at {
				break
			}
			at = piece.End()
		}
		if in.Whence == unix.SEEK_DATA {
			return syscall.ENXIO
		}
		out.Offset = uint64(at)
		return nil
	})
}

// hasData reports whether there is anything but a hole from start to end.
func hasData(c memvfs.Content, start, end int64) bool {
	for range content.Rope(c).Pieces(start, end) {
		return true
	}
	return false
}
