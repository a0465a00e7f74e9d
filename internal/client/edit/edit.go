// Package edit turns the operands of mkdir, rm, mv and chmod into the edits of a session, which may
// be in another process.
package edit

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"syscall"

	"github.com/vfsmirror/vfsmirror/internal/posix"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/mirror/live"
)

// A Planner returns the edits for one operand.
type Planner func(ctx context.Context, s live.Session, operand string) ([]live.Edit, error)

// Run makes the edits of all operands with one flush. It goes on after each that fails, and returns their errors.
func Run(ctx context.Context, s live.Session, operands []string, plan Planner) (failed []error) {
	var edits []live.Edit
	for _, operand := range operands {
		more, err := plan(ctx, s, operand)
		edits = append(edits, more...)
		if err != nil {
			failed = append(failed, err)
		}
	}
	refused, err := s.Edit(ctx, edits...)
	failed = append(failed, refused...)
	if err != nil {
		failed = append(failed, err)
	}
	return failed
}

// lookup returns the entry at a path, without its content.
func lookup(ctx context.Context, s live.Session, name string, follow bool) (*memvfs.Entry, error) {
	listing, err := s.List(ctx, name, live.Query{Follow: follow, NoContent: true})
	if err != nil {
		return nil, err
	}
	defer listing.Close()
	return &listing.Entries[0], nil
}

// CheckPut finds the usual mistakes before input is taken that may be long, or not to be had again.
func CheckPut(ctx context.Context, s live.Session, name string, parents bool) error {
	e, err := lookup(ctx, s, name, true)
	if err == nil && e.Mode.IsDir() {
		return &fs.PathError{Op: "write", Path: name, Err: syscall.EISDIR}
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if parents {
		return nil
	}
	dir, _ := path.Split(name)
	if _, err := lookup(ctx, s, dir+".", true); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("write %s: %w; -p makes missing directories", name, syscall.ENOENT)
	}
	return nil
}

// Mkdir makes directories with a mode. With parents, those that are missing get 0755.
func Mkdir(mode fs.FileMode, parents bool) Planner {
	const usual = 0o755
	return func(_ context.Context, _ live.Session, name string) ([]live.Edit, error) {
		if !parents {
			return []live.Edit{{Op: live.Mkdir, Path: name, Mode: mode}}, nil
		}
		last := live.Edit{Op: live.MkdirAll, Path: name, Mode: mode}
		if mode&^fs.ModeDir == usual {
			return []live.Edit{last}, nil
		}
		return []live.Edit{{Op: live.MkdirAll, Path: path.Dir(path.Clean(name)), Mode: usual}, last}, nil
	}
}

// Remove is rm.
func Remove(flags posix.RemoveFlags) Planner {
	return func(ctx context.Context, s live.Session, name string) ([]live.Edit, error) {
		e, lookupErr := lookup(ctx, s, name, false)
		removal, err := flags.Plan(name, e, lookupErr, func(name string) bool {
			link, err := lookup(ctx, s, name, false)
			return err == nil && link.Target != ""
		})
		switch {
		case removal == posix.RemoveContents:
			edits, err := removeContents(ctx, s, e.Path)
			if err == nil && !flags.Force {
				err = &fs.PathError{Op: "remove", Path: name, Err: syscall.ENOTDIR}
			}
			return edits, err
		case removal == posix.RemoveOne:
			return []live.Edit{{Op: live.Remove, Path: name}}, nil
		case removal == posix.RemoveTree:
			return []live.Edit{{Op: live.RemoveAll, Path: name}}, nil
		case err == nil || lookupErr != nil:
			return nil, err
		case errors.Is(err, syscall.EISDIR):
			return nil, fmt.Errorf("remove %s: %w; -r removes it with all that is in it", name, err)
		}
		return nil, &fs.PathError{Op: "remove", Path: name, Err: err}
	}
}

func removeContents(ctx context.Context, s live.Session, dir string) (edits []live.Edit, _ error) {
	listing, err := s.List(ctx, dir, live.Query{Depth: 1, NoContent: true})
	if err != nil {
		return nil, err
	}
	defer listing.Close()
	for _, e := range listing.Entries[1:] {
		edits = append(edits, live.Edit{Op: live.RemoveAll, Path: e.Path})
	}
	return edits, nil
}

// A Move is one run of mv.
type Move struct {
	Dest      string
	Several   bool // there is more than one source, so Dest must be a directory
	Exact     bool // Dest is the new name, even if it is a directory
	NoClobber bool // skip a source whose new name is taken

	taken map[string]bool // by earlier sources, which have not moved yet
}

// Plan is the [Planner] for each source.
func (m *Move) Plan(ctx context.Context, s live.Session, from string) ([]live.Edit, error) {
	to := m.Dest
	fail := func(err error) ([]live.Edit, error) {
		return nil, &os.LinkError{Op: "rename", Old: from, New: to, Err: err}
	}
	dir, err := lookup(ctx, s, m.Dest, true)
	if err == nil && dir.Mode.IsDir() && !m.Exact {
		to = posix.NameIn(dir.Path, from)
	} else if m.Several {
		return fail(syscall.ENOTDIR)
	}
	rename := []live.Edit{{Op: live.Rename, Path: from, To: to}}
	source, err := lookup(ctx, s, from, false)
	if err != nil {
		return rename, nil //nolint:nilerr // the rename reports it
	}
	dest, err := lookup(ctx, s, to, false)
	exists := err == nil
	switch {
	case m.NoClobber && (exists || m.taken[to]):
		return nil, nil
	case m.taken[to]:
		return fail(fmt.Errorf("%w; an earlier SRC has that name", syscall.EEXIST))
	case exists:
		if err := posix.CheckReplace(source, dest, leadsTo(ctx, s, source)); err != nil {
			return fail(err)
		}
	}
	if m.taken == nil {
		m.taken = make(map[string]bool)
	}
	m.taken[to] = true
	return rename, nil
}

// leadsTo is the path that a symlink resolves to, or "".
func leadsTo(ctx context.Context, s live.Session, e *memvfs.Entry) string {
	if e.Target == "" {
		return ""
	}
	target, err := lookup(ctx, s, e.Path, true)
	if err != nil {
		return ""
	}
	return target.Path
}

// Chmod is chmod with no umask. It passes over the symlinks beneath an operand.
func Chmod(change posix.ModeChange, recursive bool) Planner {
	q := live.Query{Follow: true, NoContent: true}
	if recursive {
		q.Depth = -1
	}
	return func(ctx context.Context, s live.Session, name string) (edits []live.Edit, _ error) {
		listing, err := s.List(ctx, name, q)
		if err != nil {
			return nil, err
		}
		defer listing.Close()
		for _, e := range listing.Entries {
			if e.Target == "" {
				edits = append(edits, live.Edit{Op: live.Chmod, Path: e.Path, Mode: change.Apply(e.Mode, 0)})
			}
		}
		return edits, nil
	}
}
