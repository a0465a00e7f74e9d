package hostdir

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/vfsmirror/vfsmirror/internal/transfer/filecopy"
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
// Without IncludeGit, what git would run is held back.
func Write(ctx context.Context, path string, entries []memvfs.Entry, opts filecopy.Options) error {
	_, statErr := os.Stat(path)
	top, err := Make(path)
	if err != nil {
		return err
	}
	defer top.Close()
	present, err := top.names()
	if err != nil {
		return err
	}
	w := writer{
		top: top, opts: &opts, made: statErr != nil, merging: len(present) > 0,
		modes: NewModes(opts.ExactModes), meter: filecopy.NewMeter(ctx, opts.Progress),
	}
	if w.merging && !opts.Force {
		return top.fail("export to", ".", ErrNotEmpty)
	}
	if err := w.plan(entries); err != nil {
		return err
	}
	return w.run()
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
	name    string
	first   string      // of a hard link: the name that is written before
	present fs.FileMode // of a directory: the mode with which the host has it, or 0
}

type writer struct {
	top     *Dir
	opts    *filecopy.Options
	made    bool // the directory was missing
	merging bool // it was not empty
	modes   Modes
	meter   *filecopy.Meter

	dirs, files, links []job
	held               []job // for the StateDir
}

func (w *writer) run() error {
	c, flush := w.top.Cursor(), NewFlusher(len(w.dirs)+len(w.files))
	defer c.Close()
	defer flush.Close()
	if err := w.makeDirs(c); err != nil {
		return err
	}
	if err := w.hold(); err != nil {
		return err
	}
	err := w.top.Each(len(w.files), func(c *Cursor, i int) error {
		return c.In(w.files[i].name, func(dir *Dir, name string) error { return w.writeFile(dir, name, w.files[i].Inode, flush.EachFile()) })
	})
	if err != nil {
		return err
	}
	for _, j := range w.links {
		err := c.Between(j.first, j.name, func(from *Dir, first string, dir *Dir, name string) error {
			link := func(name string) error { return from.Link(first, dir, name) }
			return w.place(dir, name, link, link)
		})
		if err != nil {
			return err
		}
	}
	// Children first: a directory's own mode may shut us out.
	for _, j := range slices.Backward(w.dirs) {
		if err := w.finishDir(c, j, flush); err != nil {
			return err
		}
	}
	if len(w.dirs) == 0 {
		return w.top.Sync()
	}
	return flush.Wait()
}

// makeDirs also makes sure that no entry will take the place of its twin.
func (w *writer) makeDirs(c *Cursor) error {
	twins := make(map[string][][2]string) // by directory
	var names []string
	for _, jobs := range [][]job{w.dirs, w.files, w.links} {
		for _, j := range jobs {
			names = append(names, j.name)
		}
	}
	for path, other := range twinsOf(names) {
		dir, name := Split(path)
		twins[dir] = append(twins[dir], [2]string{name, other})
	}
	for i := range w.dirs {
		j := &w.dirs[i]
		if err := c.In(j.name, func(dir *Dir, name string) error { return w.mkdir(dir, name, j) }); err != nil {
			return err
		}
		for _, pair := range twins[j.name] {
			dir, err := c.Dir(j.name)
			if err != nil {
				return err
			}
			if err := dir.checkApart(pair[0], pair[1]); err != nil {
				return err
			}
		}
	}
	return nil
}

// mkdir leaves a directory at name that its owner can fill.
func (w *writer) mkdir(dir *Dir, name string, j *job) error {
	err := dir.Mkdir(name, OwnerAll)
	if errors.Is(err, fs.ErrExist) && (w.merging || name == ".") {
		err = w.reuseDir(dir, name, j)
	}
	if err != nil {
		return dir.ExplainTaken(name, err)
	}
	return w.meter.Count(name)
}

func (w *writer) reuseDir(dir *Dir, name string, j *job) error {
	st, err := dir.Lstat(name)
	if err != nil {
		return err
	}
	if !st.Mode.IsDir() {
		if err := dir.Unlink(name); err != nil {
			return err
		}
		return dir.Mkdir(name, OwnerAll)
	}
	if name != "." || !w.made {
		j.present = st.Mode
	}
	if st.Mode&OwnerAll == OwnerAll {
		return nil
	}
	return dir.Chmod(name, st.Mode|OwnerAll)
}

// finishDir dates a directory and gives it its mode. One that the host had keeps its own.
func (w *writer) finishDir(c *Cursor, j job, flush *Flusher) error {
	dir, err := c.Dir(j.name)
	if err != nil {
		return err
	}
	err = dir.SetMtime(".", j.Mtime)
	someoneElses := j.present != 0 && errors.Is(err, fs.ErrPermission)
	if err != nil && !someoneElses {
		return err
	}
	mode := w.modes.New(j.Mode)
	if j.present != 0 && !w.opts.ExactModes {
		mode = j.present
	}
	if mode == j.present && mode&OwnerAll == OwnerAll {
		return flush.Dir(dir, nil)
	}
	return flush.Dir(dir, func() error { return dir.Chmod(".", mode) })
}

func (w *writer) hold() error {
	if len(w.held) == 0 {
		return nil
	}
	state, err := w.top.OpenState()
	if err != nil {
		return err
	}
	defer state.Close()
	for _, j := range w.held {
		if err := state.Hold(j.name, j.Inode, w.meter); err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) writeFile(dir *Dir, name string, source *memvfs.Inode, sync bool) error {
	n, opts := *source, CreateOptions{Meter: w.meter, Sync: sync}
	n.Mode = w.modes.New(source.Mode)
	create := func(name string) error {
		_, err := dir.Create(name, &n, opts)
		return err
	}
	return w.place(dir, name, create, func(temp string) error {
		if old, err := dir.Lstat(name); err == nil && old.Mode.Type() == n.Mode.Type() {
			n.Mode, opts.Replaces = w.modes.Over(source.Mode, old.Mode), dir.Ownership(name)
		}
		return create(temp)
	})
}

// place has create make the entry name. When merging, and a file or an empty directory has that
// name, it has replacement make one to take its place.
func (w *writer) place(dir *Dir, name string, create, replacement func(name string) error) error {
	err := create(name)
	if errors.Is(err, fs.ErrExist) && w.merging {
		err = replace(dir, name, replacement)
	}
	if err == nil {
		return w.meter.Count(name)
	}
	err = dir.ExplainTaken(name, err)
	if _, named := errors.AsType[*fs.PathError](err); !named {
		return dir.fail("export", name, err)
	}
	return err
}

func replace(dir *Dir, name string, create func(temp string) error) error {
	temp := tempName()
	if err := create(temp); err != nil {
		return err
	}
	_ = dir.Rmdir(name) // if that matters and fails, so does the rename
	err := dir.Rename(temp, dir, name)
	if err != nil {
		_ = dir.Unlink(temp)
	}
	return err
}
