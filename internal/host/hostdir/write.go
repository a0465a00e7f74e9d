package hostdir

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/vfsmirror/vfsmirror/internal/transfer"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// The reasons to refuse a destination.
var (
	ErrNotEmpty  = errors.New("the destination is not empty")
	ErrStoreFile = errors.New("it would replace a file of the store itself")
)

// Write makes the directory at path, if need be, and writes a listing into it, durably.
//
// A directory that is not empty takes Force. A name that is taken then gets a new file, so nothing
// is written through a link; what the listing does not name stays, and what is [Reserved] is skipped.
func Write(ctx context.Context, path string, entries []memvfs.Entry, opts transfer.Options) error {
	top, err := Make(path)
	if err != nil {
		return err
	}
	defer top.Close()
	present, err := top.names()
	if err != nil {
		return err
	}
	w := writer{merging: len(present) > 0, meter: transfer.NewMeter(ctx, opts.Progress)}
	if w.merging && !opts.Force {
		return top.fail("export to", ".", ErrNotEmpty)
	}
	if err := w.plan(path, entries, &opts); err != nil {
		return err
	}
	return w.run(top)
}

// Make is Open, but first makes the directory and its parents, durably, if they are missing.
func Make(path string) (*Dir, error) {
	dir, err := Open(path)
	above := filepath.Dir(filepath.Clean(path))
	if !errors.Is(err, fs.ErrNotExist) || above == filepath.Clean(path) {
		return dir, err
	}
	parent, err := Make(above)
	if err != nil {
		return nil, err
	}
	defer parent.Close()
	if err := parent.Mkdir(filepath.Base(path), fs.ModePerm); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	if err := parent.Sync(); err != nil {
		return nil, err
	}
	return Open(path)
}

type job struct {
	*memvfs.Inode
	name, first string
}

type writer struct {
	merging            bool // the directory was not empty
	meter              *transfer.Meter
	dirs, files, links []job
}

// plan sorts a listing into jobs for the directory at path.
func (w *writer) plan(path string, entries []memvfs.Entry, opts *transfer.Options) error {
	storeFiles, seen := Inside(path, opts.StoreFiles), make(transfer.FirstNames)
	var skipped string // the last one, whose entries follow it
	for i := range entries {
		e := &entries[i]
		j := job{Inode: &e.Inode, name: transfer.Relative(&entries[0], e)}
		switch _, base := Split(j.name); {
		case skipped != "" && Below(j.name, skipped):
			continue
		case w.merging && Reserved(base, opts.IncludeGit):
			skipped = j.name
			opts.Skip(j.name, describeReserved(base))
			continue
		}
		j.first = seen.Earlier(e, j.name)
		switch {
		case storeFiles[j.name]:
			return &fs.PathError{Op: "export to", Path: filepath.Join(path, j.name), Err: ErrStoreFile}
		case e.Mode.IsDir():
			w.dirs = append(w.dirs, j)
		case j.first != "":
			w.links = append(w.links, j)
		default:
			w.files = append(w.files, j)
		}
	}
	return nil
}

func (w *writer) run(top *Dir) error {
	c, flush := top.Cursor(), NewFlusher(len(w.dirs)+len(w.files))
	defer c.Close()
	defer flush.Close()
	for _, j := range w.dirs {
		if err := c.In(j.name, w.mkdir); err != nil {
			return err
		}
	}
	err := top.Each(len(w.files), func(c *Cursor, i int) error {
		j := w.files[i]
		return c.In(j.name, func(dir *Dir, name string) error {
			return w.place(dir, name, func(name string) error {
				_, err := dir.Create(name, j.Inode, w.meter, flush.EachFile())
				return err
			})
		})
	})
	if err != nil {
		return err
	}
	for _, j := range w.links {
		err := c.Between(j.first, j.name, func(from *Dir, first string, dir *Dir, name string) error {
			return w.place(dir, name, func(name string) error { return from.Link(first, dir, name) })
		})
		if err != nil {
			return err
		}
	}
	// Children first: a directory's own mode may shut us out.
	for _, j := range slices.Backward(w.dirs) {
		dir, err := c.Dir(j.name)
		if err == nil {
			err = dir.SetMtime(".", j.Mtime)
		}
		if err == nil {
			err = flush.Dir(dir, func() error { return dir.Chmod(".", transfer.SafeMode(j.Mode)) })
		}
		if err != nil {
			return err
		}
	}
	if len(w.dirs) == 0 {
		return top.Sync()
	}
	return flush.Wait()
}

// mkdir leaves a directory at name that its owner can fill.
func (w *writer) mkdir(dir *Dir, name string) error {
	err := dir.Mkdir(name, OwnerAll)
	if errors.Is(err, fs.ErrExist) && (w.merging || name == ".") {
		var st Stat
		st, err = dir.Lstat(name)
		switch {
		case err != nil:
		case !st.Mode.IsDir():
			err = dir.Unlink(name)
			if err == nil {
				err = dir.Mkdir(name, OwnerAll)
			}
		case st.Mode&OwnerAll != OwnerAll:
			err = dir.Chmod(name, st.Mode|OwnerAll)
		}
	}
	if err != nil {
		return err
	}
	return w.meter.Count(name)
}

// place has create make the entry name. When merging, that replaces a file or an empty directory.
func (w *writer) place(dir *Dir, name string, create func(name string) error) error {
	err := create(name)
	if errors.Is(err, fs.ErrExist) && w.merging {
		temp := tempName()
		err = create(temp)
		if err == nil {
			_ = dir.Rmdir(name) // if that matters and fails, so does the rename
			err = dir.Rename(temp, dir, name)
			if err != nil {
				_ = dir.Unlink(temp)
			}
		}
	}
	if _, named := errors.AsType[*fs.PathError](err); err != nil && !named {
		return dir.fail("export", name, err)
	} else if err != nil {
		return err
	}
	return w.meter.Count(name)
}

// WriteFile gives the host a file, such as an archive, with what fill writes: whole and durable,
// or not at all. Without Force it replaces only an empty file.
func WriteFile(path string, opts transfer.Options, fill func(io.Writer) error) error {
	name := filepath.Base(path)
	if Inside(filepath.Dir(path), opts.StoreFiles)[name] {
		return &fs.PathError{Op: "export to", Path: path, Err: ErrStoreFile}
	}
	dir, err := Make(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	if st, err := dir.Lstat(name); err == nil && st.Size > 0 && !opts.Force {
		return dir.fail("export to", name, ErrNotEmpty)
	} else if what := transfer.Special(st.Mode); what != "" {
		return dir.fail("export to", name, fmt.Errorf("it is %s", what))
	}
	temp := tempName()
	f, err := dir.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return dir.fail("create", name, errors.Unwrap(err))
	}
	err = fill(f)
	if err == nil {
		err = f.Sync()
	}
	err = errors.Join(err, f.Close())
	if err == nil {
		err = dir.Rename(temp, dir, name)
	}
	if err != nil {
		_ = dir.Unlink(temp)
		return err
	}
	return dir.Sync()
}
