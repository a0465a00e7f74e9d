package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/vfsmirror/vfsmirror/adapter/fusefs"
	"github.com/vfsmirror/vfsmirror/internal/host/hostdir"
	"github.com/vfsmirror/vfsmirror/internal/host/mountpoint"
	"github.com/vfsmirror/vfsmirror/mirror"
	"github.com/vfsmirror/vfsmirror/mirror/live"
	"github.com/vfsmirror/vfsmirror/mirror/livenative"
)

func (a *app) mount(ctx context.Context, store, dir string, need access) error {
	if err := checkMountPoint(dir); err != nil {
		return err
	}
	announce := func(realDir string) error {
		realStore := mirror.StoreFiles(store)[0]
		return a.printer().print(object{"store": realStore, "dir": realDir}, "mounted %s on %s\n", quote(store), quote(dir))
	}
	asClient := func(s live.Session) error {
		err := livenative.Mount(ctx, s, dir, need == reading, announce)
		clearStale(dir) // if the owner was killed
		return err
	}
	return a.reach(ctx, store, a.loggingAll(a.mountOptions(need)), livenative.Handler, asClient, func(m *mirror.Mirror) error {
		mount, err := fusefs.New(m.FS(), dir)
		if err != nil {
			return closeAfter(m, err)
		}
		return a.serve(m, mount, func(live.Session) error {
			err := announce(mount.Dir())
			if err == nil {
				select {
				case <-ctx.Done():
				case <-mount.Done():
				}
			}
			return errors.Join(err, mount.Close())
		})
	})
}

func checkMountPoint(dir string) error {
	clearStale(dir)
	above, err := mountpoint.Check(dir)
	if err != nil {
		return err
	}
	for above != "/" {
		above = filepath.Dir(above)
		if _, err := os.Lstat(filepath.Join(above, hostdir.StateDir)); err == nil {
			return fmt.Errorf("%s is inside the synced directory %s, so a sync would copy the session into itself; mount elsewhere", dir, above)
		}
	}
	return nil
}

// clearStale unmounts a session that a killed process left on dir. If that fails, or the mount is
// another program's, [mountpoint.Check] says what to do.
func clearStale(dir string) {
	if _, err := mountpoint.Check(dir); !errors.Is(err, fusefs.ErrStale) {
		return
	}
	dir, _ = filepath.Abs(dir)
	parent, _ := filepath.EvalSymlinks(filepath.Dir(dir))
	dir = filepath.Join(parent, filepath.Base(dir))
	mounts, _ := os.ReadFile("/proc/self/mounts")
	escaped := strings.NewReplacer(" ", `\040`, "\t", `\011`, "\n", `\012`, `\`, `\134`).Replace(dir)
	if strings.Contains(string(mounts), " "+escaped+" fuse.vfsmirror ") {
		_ = mountpoint.Detach(dir)
	}
}
