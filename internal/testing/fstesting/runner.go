package fstesting

import (
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"slices"
	"syscall"
	"time"

	"github.com/vfsmirror/vfsmirror/memvfs"
)

// A System is a file system that a Runner can drive.
type System interface {
	OpenHandle(name string, flag int, perm fs.FileMode) (Handle, error)
	At(dir Handle) (System, error)
	WriteFile(name string, data []byte, perm fs.FileMode) error
	AppendFile(name string, data []byte, perm fs.FileMode) error
	ReadFile(name string) ([]byte, error)
	Truncate(name string, size int64) error
	Mkdir(name string, perm fs.FileMode) error
	MkdirAll(name string, perm fs.FileMode) error
	ReadDir(name string) ([]fs.DirEntry, error)
	Stat(name string) (fs.FileInfo, error)
	Lstat(name string) (fs.FileInfo, error)
	Rename(oldpath, newpath string) error
	Remove(name string) error
	RemoveAll(name string) error
	Link(oldname, newname string) error
	Symlink(oldname, newname string) error
	Readlink(name string) (string, error)
	Chmod(name string, mode fs.FileMode) error
	Chtimes(name string, atime, mtime time.Time) error
}

// A Handle is what *os.File and *memvfs.File have in common.
type Handle interface {
	fs.File
	io.WriteSeeker
	io.ReaderAt
	io.WriterAt
	Truncate(size int64) error
	Chmod(mode fs.FileMode) error
}

type memory struct{ *memvfs.FS }

func (m memory) OpenHandle(name string, flag int, perm fs.FileMode) (Handle, error) {
	return m.OpenFile(name, flag, perm)
}

func (memory) At(dir Handle) (System, error) {
	view, err := dir.(*memvfs.File).At()
	return memory{view}, err
}

func (m memory) apply(set memvfs.ChangeSet) error {
	defer m.Pin()()
	set.Changes = slices.Clone(set.Changes)
	for i, c := range set.Changes {
		if c.Op == memvfs.PutFile && c.Target != "" {
			original, err := m.Lookup(c.Target)
			if err != nil {
				return err
			}
			set.Changes[i].Content, set.Changes[i].Target = original.Content, ""
		}
	}
	return m.Apply(set)
}

// A Runner makes the calls of a sequence and keeps its handles.
type Runner struct {
	system  System
	handles [slots]Handle
}

// NewRunner returns a Runner on a tree.
func NewRunner(fsys *memvfs.FS) *Runner { return NewSystemRunner(memory{fsys}) }

// NewSystemRunner returns a Runner on another file system, for sequences made with Options.Kernel.
func NewSystemRunner(system System) *Runner { return &Runner{system: system} }

// Files returns the handles that a Runner on a tree holds.
func (r *Runner) Files() (files []*memvfs.File) {
	for _, h := range r.handles {
		if file, ok := h.(*memvfs.File); ok && file != nil {
			files = append(files, file)
		}
	}
	return files
}

// Close closes the handles that are still open.
func (r *Runner) Close() {
	for slot := range r.handles {
		r.setHandle(slot, nil)
	}
}

func (r *Runner) setHandle(slot int, h Handle) {
	if old := r.handles[slot]; old != nil {
		old.Close()
	}
	r.handles[slot] = h
}

// Do makes one call, which is at most one commit. The result describes what the call returned,
// in terms on which all file systems agree.
func (r *Runner) Do(op Op) (result string, err error) {
	system, handle := r.system, r.handles[op.Slot]
	if op.Path != "" && !op.At {
		return r.onPath(system, op)
	}
	switch {
	case handle == nil:
		return "", syscall.EBADF
	case !op.At:
		return r.onHandle(handle, op)
	}
	system, err = system.At(handle)
	if err != nil {
		return "", err
	}
	return r.onPath(system, op)
}

func (r *Runner) onPath(s System, op Op) (string, error) {
	switch op.Kind {
	case Open:
		h, err := s.OpenHandle(op.Path, op.Flag, op.Mode)
		if err == nil {
			r.setHandle(op.Slot, h)
		}
		return "", err
	case WriteFile:
		return "", s.WriteFile(op.Path, op.Data, op.Mode)
	case AppendFile:
		return "", s.AppendFile(op.Path, op.Data, op.Mode)
	case ReadFile:
		data, err := s.ReadFile(op.Path)
		return describeBytes(data), err
	case Truncate:
		return "", s.Truncate(op.Path, op.Off)
	case Mkdir:
		return "", s.Mkdir(op.Path, op.Mode)
	case MkdirAll:
		return "", s.MkdirAll(op.Path, op.Mode)
	case ReadDir:
		return describeEntries(s.ReadDir(op.Path))
	case Stat:
		return describeInfo(s.Stat(op.Path))
	case Lstat:
		return describeInfo(s.Lstat(op.Path))
	case Rename:
		return "", s.Rename(op.Source, op.Path)
	case Remove:
		return "", s.Remove(op.Path)
	case RemoveAll:
		return "", s.RemoveAll(op.Path)
	case Link:
		return "", s.Link(op.Source, op.Path)
	case Symlink:
		return "", s.Symlink(op.Source, op.Path)
	case Readlink:
		return s.Readlink(op.Path)
	case Chmod:
		return "", s.Chmod(op.Path, op.Mode)
	case Chtimes:
		return "", s.Chtimes(op.Path, op.Mtime, op.Mtime)
	case Apply:
		return "", s.(memory).apply(op.Set)
	}
	panic("not a call on a path: " + op.String())
}

func (r *Runner) onHandle(h Handle, op Op) (string, error) {
	switch op.Kind {
	case Close:
		r.handles[op.Slot] = nil
		return "", h.Close()
	case Read:
		buf := slices.Clone(op.Data)
		n, err := h.Read(buf)
		return describeBytes(buf[:n]), err
	case ReadAt:
		buf := slices.Clone(op.Data)
		n, err := h.ReadAt(buf, op.Off)
		return describeBytes(buf[:n]), err
	case Write:
		return describeNumber(h.Write(op.Data))
	case WriteAt:
		return describeNumber(h.WriteAt(op.Data, op.Off))
	case Seek:
		return describeNumber(h.Seek(op.Off, op.Flag))
	case Ftruncate:
		return "", h.Truncate(op.Off)
	case Fstat:
		return describeInfo(h.Stat())
	case Fchmod:
		return "", h.Chmod(op.Mode)
	}
	panic("not a call on a handle: " + op.String())
}

func describeNumber[N int | int64](n N, err error) (string, error) { return fmt.Sprint(n), err }

func describeBytes(data []byte) string {
	return fmt.Sprintf("%d bytes, crc %08x", len(data), crc32.ChecksumIEEE(data))
}

func describeEntries(entries []fs.DirEntry, err error) (string, error) {
	var lines []string
	for _, e := range entries {
		lines = append(lines, fs.FormatDirEntry(e))
	}
	return fmt.Sprint(lines), err
}

func describeInfo(info fs.FileInfo, err error) (string, error) {
	switch {
	case err != nil:
		return "", err
	case info.IsDir():
		return fmt.Sprint(info.Name(), " ", info.Mode()), nil
	}
	return fmt.Sprint(info.Name(), " ", info.Mode(), " ", info.Size()), nil
}
