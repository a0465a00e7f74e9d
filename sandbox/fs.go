package sandbox

import (
	"cmp"
	"io"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/vfsmirror/vfsmirror/memvfs"
)

// FS is the tree as one process sees it: guarded by its grants, with relative paths starting at
// its working directory. The methods mean what those of memvfs.FS mean. They also make /tmp on
// first use, and those that open, read, write or describe one file know the devices: /dev/null,
// /dev/zero, /dev/urandom, /dev/stdin, /dev/stdout, /dev/stderr and /dev/fd/N.
//
// Lookup and List give a device the mode fs.ModeDevice or fs.ModeNamedPipe and no Content, so
// Open whatever is not a regular file. Call the embedded FS directly to skip all this for
// paths that came from a listing.
type FS struct {
	*memvfs.FS
	unguarded *memvfs.FS // starts where FS does
	guard     memvfs.Guard
	grants    Grants // what guard allows
	tempDir   string
	process   *Process
}

// A File is an open *memvfs.File or device.
type File interface {
	io.ReadWriteCloser
	Stat() (fs.FileInfo, error)
}

// use readies the tree for an operation on name, and returns the path that name leads to.
func (f *FS) use(name string) string {
	resolved, _ := f.unguarded.Resolve(name) // the operation itself reports what is wrong
	if memvfs.Within(resolved, f.tempDir) || f.throughTempDir(name) {
		f.makeTempDir()
	}
	return resolved
}

// throughTempDir is for a path such as /tmp/../x, which needs the directory to be there.
func (f *FS) throughTempDir(name string) bool {
	if !strings.HasPrefix(name, "/tmp/") {
		return false
	}
	resolved, _ := f.unguarded.Resolve("/tmp")
	return memvfs.Within(f.tempDir, resolved)
}

func (f *FS) makeTempDir() {
	if _, err := f.unguarded.Lookup(f.tempDir); err != nil && f.unguarded.MkdirAll(f.tempDir, 0o755) == nil {
		_ = f.unguarded.Chmod(f.tempDir, fs.ModeSticky|fs.ModePerm) // modes are not enforced
	}
}

func (f *FS) ready(names ...string) *memvfs.FS {
	for _, name := range names {
		f.use(name)
	}
	return f.FS
}

func (f *FS) chdir(dir string) error {
	handle, err := f.unguarded.Open(dir)
	if err != nil {
		return err
	}
	defer handle.Close()
	view, err := handle.At()
	if err != nil {
		return err
	}
	f.FS, f.unguarded = view, view
	if f.guard != nil {
		f.FS = view.WithGuard(f.guard)
	}
	return nil
}

// Open opens a file, directory or device for reading.
func (f *FS) Open(name string) (File, error) { return f.OpenFile(name, os.O_RDONLY, 0) }

// Create creates or truncates a file for writing, with the mode that the umask leaves of 0666.
func (f *FS) Create(name string) (File, error) {
	return f.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o666&^f.process.Umask)
}

// OpenFile opens a file or device with the flags of package os. perm is used as it is.
func (f *FS) OpenFile(name string, flag int, perm fs.FileMode) (File, error) {
	access := memvfs.Read
	if flag&(os.O_WRONLY|os.O_RDWR) != 0 {
		access = memvfs.Write
	}
	switch d, err := f.device("open", name, access); {
	case err != nil:
		return nil, err
	case d != nil && flag&os.O_EXCL != 0:
		return nil, &fs.PathError{Op: "open", Path: name, Err: syscall.EEXIST}
	case d != nil:
		return d, nil
	}
	file, err := f.FS.OpenFile(name, flag, perm)
	if err != nil {
		return nil, err
	}
	return file, nil
}

// maxDeviceRead bounds ReadFile on a device, which may never end.
const maxDeviceRead = 256 << 20

// ReadFile returns the content of a file, or all that a device gives.
func (f *FS) ReadFile(name string) ([]byte, error) {
	switch d, err := f.device("open", name, memvfs.Read); {
	case err != nil:
		return nil, err
	case d != nil:
		data, err := io.ReadAll(io.LimitReader(d, maxDeviceRead+1))
		if len(data) > maxDeviceRead {
			return nil, &fs.PathError{Op: "read", Path: name, Err: syscall.EFBIG}
		}
		return data, err
	}
	return f.FS.ReadFile(name)
}

// WriteFile gives a file this content, or writes it to a device.
func (f *FS) WriteFile(name string, data []byte, perm fs.FileMode) error {
	return f.write(name, data, perm, f.FS.WriteFile)
}

// AppendFile adds data to the end of a file, or writes it to a device.
func (f *FS) AppendFile(name string, data []byte, perm fs.FileMode) error {
	return f.write(name, data, perm, f.FS.AppendFile)
}

func (f *FS) write(name string, data []byte, perm fs.FileMode, toFile func(string, []byte, fs.FileMode) error) error {
	d, err := f.device("open", name, memvfs.Write)
	switch {
	case err != nil:
	case d != nil:
		_, err = d.Write(data)
	default:
		err = toFile(name, data, perm)
	}
	return err
}

// Lookup returns the entry that a path leads to, following symlinks.
func (f *FS) Lookup(name string) (memvfs.Entry, error) {
	switch d, err := f.device("stat", name, memvfs.Read); {
	case err != nil:
		return memvfs.Entry{}, err
	case d != nil:
		return d.entry, nil
	}
	return f.FS.Lookup(name)
}

// List returns the entry at name, which is not followed, and those beneath it down to depth.
func (f *FS) List(name string, depth int) ([]memvfs.Entry, error) {
	d, _ := f.device("lstat", name, memvfs.Read)
	entries, err := f.FS.List(name, depth)
	if err != nil && d != nil {
		return []memvfs.Entry{d.entry}, nil
	}
	return entries, err
}

// Stat describes a file or device, following symlinks.
func (f *FS) Stat(name string) (fs.FileInfo, error) {
	switch d, err := f.device("stat", name, memvfs.Read); {
	case err != nil:
		return nil, err
	case d != nil:
		return d.Stat()
	}
	return f.FS.Stat(name)
}

// Lstat describes a file, a device or a symlink itself.
func (f *FS) Lstat(name string) (fs.FileInfo, error) {
	d, _ := f.device("lstat", name, memvfs.Read)
	info, err := f.FS.Lstat(name)
	if err != nil && d != nil {
		return d.Stat()
	}
	return info, err
}

// Writable reports whether name exists and the grants allow changing it.
func (f *FS) Writable(name string) bool {
	entry, err := f.Lookup(name)
	return err == nil && f.allow(memvfs.Write, entry.Path) == nil
}

func (f *FS) allow(access memvfs.Access, resolved string) error {
	if f.guard == nil || isDescriptor(resolved) {
		return nil
	}
	return f.guard(access, resolved)
}

// Chtimes sets the modification time. On a device it does nothing.
func (f *FS) Chtimes(name string, atime, mtime time.Time) error {
	if d, err := f.device("chtimes", name, memvfs.Write); d != nil || err != nil {
		return err
	}
	return f.FS.Chtimes(name, atime, mtime)
}

// The rest only make /tmp on first use.

func (f *FS) Apply(set memvfs.ChangeSet) error             { return f.ready(set.Root).Apply(set) }
func (f *FS) Chmod(name string, mode fs.FileMode) error    { return f.ready(name).Chmod(name, mode) }
func (f *FS) Link(from, to string) error                   { return f.ready(to).Link(from, to) }
func (f *FS) Mkdir(name string, perm fs.FileMode) error    { return f.ready(name).Mkdir(name, perm) }
func (f *FS) MkdirAll(name string, perm fs.FileMode) error { return f.ready(name).MkdirAll(name, perm) }
func (f *FS) ReadDir(name string) ([]fs.DirEntry, error)   { return f.ready(name).ReadDir(name) }
func (f *FS) Rename(from, to string) error                 { return f.ready(to).Rename(from, to) }
func (f *FS) Symlink(target, name string) error            { return f.ready(name).Symlink(target, name) }

func (f *FS) CreateTemp(dir, pattern string) (*memvfs.File, error) {
	return f.ready(cmp.Or(dir, "/tmp")).CreateTemp(dir, pattern)
}

func (f *FS) MkdirTemp(dir, pattern string) (string, error) {
	return f.ready(cmp.Or(dir, "/tmp")).MkdirTemp(dir, pattern)
}
