package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/vfsmirror/vfsmirror/adapter/fusefs"
	"github.com/vfsmirror/vfsmirror/internal/host/hostdir"
	"github.com/vfsmirror/vfsmirror/mirror"
)

func (a *app) mount(ctx context.Context, store, dir string, need access) error {
	above, err := fusefs.Check(dir)
	if err != nil {
		return err
	}
	for above != "/" {
		above = filepath.Dir(above)
		if _, err := os.Lstat(filepath.Join(above, hostdir.StateDir)); err == nil {
			return fmt.Errorf("%s is inside the synced directory %s, so a sync would copy the session into itself; mount elsewhere", dir, above)
		}
	}
	return a.own(ctx, store, a.mountOptions(need), func(m *mirror.Mirror) error {
		mount, err := fusefs.New(m.FS(), dir)
		if err != nil {
			return err
		}
		err = a.printer().print(object{"store": m.Path(), "dir": mount.Dir()}, "mounted %s on %s\n", quote(store), quote(dir))
		if err == nil {
			select {
			case <-ctx.Done():
			case <-mount.Done():
			}
		}
		return cmp.Or(mount.Close(), err)
	})
}

// mountOptions have the library's larger buffers, since programs come back to the same files.
func (a *app) mountOptions(need access) *mirror.Options {
	opts := a.options(need)
	opts.Cache, opts.MaxDirtyBytes = nil, 0
	return opts
}
