package live

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"path"
	"syscall"

	"github.com/vfsmirror/vfsmirror/internal/plumbing"
	"github.com/vfsmirror/vfsmirror/internal/protocol"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

func versionOf(e *memvfs.Entry) memvfs.Version { return memvfs.Version{Ino: e.Ino, Ctime: e.Ctime} }

func (l *local) Put(ctx context.Context, name string, r io.Reader, perm fs.FileMode, opts *PutOptions) error {
	opts = cmp.Or(opts, &PutOptions{})
	return l.commit(ctx, func() error {
		content, release, err := l.input().ReadAll(ctx, r)
		if err != nil {
			return &fs.PathError{Op: "put", Path: name, Err: err}
		}
		defer release()
		mustExist := opts.If != nil && *opts.If != memvfs.Version{}
		if dir, base := path.Split(name); opts.Parents && !mustExist && dir != "" && base != "" {
			if err := l.durable.MkdirAll(dir, 0o755); err != nil {
				return err
			}
		}
		version, err := plumbing.Of(l.durable).Put(name, content, perm, opts.Append, opts.If)
		if err == nil && opts.Written != nil {
			*opts.Written = version
		}
		return err
	})
}

func (l *local) Replace(ctx context.Context, name string, r Replacement) (version memvfs.Version, err error) {
	err = l.commit(ctx, func() (err error) {
		for ctx.Err() == nil {
			version, err = l.replaceOnce(name, r)
			if r.If != nil || !errors.Is(err, memvfs.ErrChanged) {
				return err
			}
		}
		return ctx.Err()
	})
	return version, err
}

// replaceOnce fails with ErrChanged if someone else writes the file meanwhile.
func (l *local) replaceOnce(name string, r Replacement) (memvfs.Version, error) {
	defer l.m.FS().Pin()()
	e, err := l.durable.Lookup(name)
	if err != nil {
		return memvfs.Version{}, err
	}
	uncharge, err := l.charge(3 * min(e.Size(), protocol.MaxEdited))
	if err != nil {
		return memvfs.Version{}, err
	}
	defer uncharge()
	data, err := r.apply(&e)
	if err != nil {
		return memvfs.Version{}, &fs.PathError{Op: "edit", Path: name, Err: err}
	}
	return plumbing.Of(l.durable).Put(name, memvfs.NewContent(data), 0, false, new(versionOf(&e)))
}

func (r Replacement) apply(e *memvfs.Entry) ([]byte, error) {
	switch {
	case r.If != nil && *r.If != versionOf(e):
		return nil, memvfs.ErrChanged
	case e.Mode.IsDir():
		return nil, syscall.EISDIR
	case r.Old == "":
		return nil, protocol.Invalid("the old text is empty")
	case e.Size() > protocol.MaxEdited:
		return nil, errTooLargeToEdit
	}
	data, err := e.Content.Bytes()
	if err != nil {
		return nil, err
	}
	return r.replaceIn(data)
}

// copyFile shares the content.
func copyFile(fsys *memvfs.FS, from, to string, exclusive bool) error {
	defer fsys.Pin()()
	source, err := fsys.Lookup(from)
	if err != nil {
		return err
	}
	if source.Mode.IsDir() {
		return &fs.PathError{Op: "copy", Path: from, Err: syscall.EISDIR}
	}
	var expected *memvfs.Version
	if exclusive {
		expected = new(memvfs.Version)
	}
	_, err = plumbing.Of(fsys).Put(to, source.Content, source.Mode, false, expected)
	if errors.Is(err, memvfs.ErrChanged) {
		return &fs.PathError{Op: "copy", Path: to, Err: syscall.EEXIST}
	}
	if err != nil {
		return err
	}
	return fsys.Chmod(to, source.Mode)
}

// remove is Remove or RemoveAll of an entry that has a version, if one is given.
func (l *local) remove(ctx context.Context, name string, recursive bool, version *memvfs.Version) error {
	return l.commit(ctx, func() error {
		switch {
		case version == nil && recursive:
			return l.durable.RemoveAll(name)
		case version == nil:
			return l.durable.Remove(name)
		}
		entries, err := l.durable.List(name, 1)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return &fs.PathError{Op: "remove", Path: name, Err: memvfs.ErrChanged}
		case err != nil:
			return err
		case len(entries) > 1 && !recursive:
			return &fs.PathError{Op: "remove", Path: name, Err: syscall.ENOTEMPTY}
		}
		relative := "." + entries[0].Path
		return l.durable.Apply(memvfs.ChangeSet{
			Changes: []memvfs.Change{{Op: memvfs.Delete, Path: relative}}, Expect: map[string]memvfs.Version{relative: *version},
		})
	})
}
