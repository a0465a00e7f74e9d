package livenative

import (
	"context"
	"path/filepath"
	"strconv"

	"github.com/vfsmirror/vfsmirror/internal/heldcall"
	"github.com/vfsmirror/vfsmirror/mirror/live"
)

const mountHandler = "mount" // takes a directory, and whether to refuse changes

// Mount has the owner mount the session on the empty directory dir, and calls ready with its real
// path. It lasts until ctx ends or someone unmounts dir, and then returns nil once all is durable.
// The owner refuses a client that could not open dir itself; see [live.Call.CheckHostAccess].
func Mount(ctx context.Context, s live.Session, dir string, readOnly bool, ready func(dir string) error) error {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	return heldcall.During(ctx, calling(s, mountHandler, dir, strconv.FormatBool(readOnly)), func(ctx context.Context, dir string) error {
		if err := ready(dir); err != nil {
			return err
		}
		<-ctx.Done()
		return nil
	})
}
