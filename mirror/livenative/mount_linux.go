package livenative

import (
	"context"
	"errors"
	"syscall"

	"github.com/vfsmirror/vfsmirror/adapter/fusefs"
	"github.com/vfsmirror/vfsmirror/internal/heldcall"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/mirror/live"
)

func (o *owner) mount(ctx context.Context, call *live.Call) (int, error) {
	if len(call.Args) != 2 {
		return 0, syscall.EINVAL
	}
	if err := call.CheckHostAccess(); err != nil {
		return 0, err
	}
	dir, fsys := call.Args[0], call.FS
	if call.Args[1] == "true" {
		fsys = fsys.WithGuard(refuseChanges)
	}
	m, err := fusefs.New(fsys, dir)
	if err != nil {
		return 0, err
	}
	o.mounts.Store(m, nil)
	defer o.mounts.Delete(m)
	err = heldcall.Ready(call.Stdout, m.Dir())
	if err == nil {
		select {
		case <-ctx.Done():
		case <-m.Done():
		}
	}
	return 0, errors.Join(err, m.Close())
}

func refuseChanges(access memvfs.Access, _ string) error {
	if access == memvfs.Write {
		return syscall.EROFS
	}
	return nil
}
