package native

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/vfsmirror/vfsmirror/internal/host/homedir"
)

// plan fills in the view of c, and returns the start of its spec.
func plan(ctx context.Context, c *Cmd, v *view) (s *spec, err error) {
	v.mountPoint, err = c.runner.Dir(ctx)
	if err != nil {
		return nil, err
	}
	if !onFUSE(v.mountPoint) {
		return nil, fmt.Errorf("the session's mount on %s is gone, or belongs to another user or container", v.mountPoint)
	}
	workspace, err := v.resolve("workspace", cmp.Or(c.Workspace, "/"), unix.O_DIRECTORY)
	if err != nil {
		return nil, err
	}
	dir := c.Dir
	if !path.IsAbs(dir) {
		dir = path.Join(workspace, dir)
	}
	dir, err = v.resolve("chdir", dir, unix.O_DIRECTORY)
	if err != nil {
		return nil, err
	}
	var tempDir string
	if c.TempDir != "" {
		tempDir, err = v.resolve("temporary directory", c.TempDir, unix.O_DIRECTORY)
		if err != nil {
			return nil, err
		}
	}
	grants, err := grantsOf(c, workspace)
	if err != nil {
		return nil, err
	}
	if err := v.setRoots(grants); err != nil {
		return nil, err
	}
	if _, granted := v.rootOf(dir); !granted {
		return nil, &fs.PathError{Op: "chdir", Path: dir, Err: syscall.EACCES}
	}

	writesHome := v.writesTree(tempDir) // or a run that may change nothing could leave a trap for one that may
	v.hidden = sessionDirs(v.mountPoint, c.runner.opts.Store)
	for _, step := range []func() error{
		v.addSystem,
		func() error { return v.addTemp(tempDir) },
		func() error { return v.addHome(c.runner, writesHome) },
		func() error { return v.addHost(c.Host) },
		func() error { return v.addTree(workspace) },
	} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	s = &spec{Args: c.Args, Dir: v.place(dir), Umask: -1}
	if c.umask != nil {
		s.Umask = int(*c.umask)
	}
	env, err := environment(c, s.Dir)
	if err != nil {
		return nil, err
	}
	if !writesHome {
		moveCaches(env)
	}
	s.Env, s.SearchPath = pairs(env), env["PATH"]
	return s, nil
}

// sessionDirs returns the directories of the host in which this session and its like are.
func sessionDirs(mountPoint, store string) []string {
	dirs := []string{mountPoint}
	if temp, err := realPath(os.TempDir()); err == nil {
		dirs = append(dirs, temp)
	}
	if real, err := realPath(store); err == nil && store != "" {
		dirs = append(dirs, filepath.Dir(real))
	}
	return dirs
}

// addHome adds HOME. If the program may write it, it is made if need be.
func (v *view) addHome(r *Runner, writable bool) error {
	home, err := r.home()
	if err != nil {
		return err
	}
	m := mount{kind: fromFile, target: HomeDir, access: read}
	if writable {
		m.access = share
		if err := os.Mkdir(home, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	m.file, err = openOwnDir(home)
	if errors.Is(err, fs.ErrNotExist) && !writable {
		m.kind = emptyDir
	} else if err != nil {
		return err
	}
	v.add(m)
	return nil
}

func (r *Runner) home() (dir string, err error) {
	if r.opts.Store != "" {
		store, err := realPath(r.opts.Store)
		return store + homedir.Suffix, err
	}
	err = r.withPrivate(func(private *privateDir) error {
		dir = private.home()
		return nil
	})
	return dir, err
}
