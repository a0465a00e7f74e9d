package live

import (
	"context"
	"fmt"
	"path"
	"slices"
	"syscall"

	"github.com/vfsmirror/vfsmirror/internal/protocol"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/sandbox"
)

// Access says what a caller may change. Every caller reads all of the session and its snapshots.
//
// In sandbox.WorkspaceWrite it changes only the workspace, and what the shell shows as /tmp. It can take
// snapshots and restore its workspace from them, but cannot delete them.
type Access struct {
	Mode      sandbox.Mode
	Workspace string // clean and absolute; only for sandbox.WorkspaceWrite
}

// Check refuses an access that makes no sense.
func (a Access) Check() error {
	switch {
	case a.Mode == sandbox.ReadOnly || a.Mode == sandbox.FullAccess:
		if a.Workspace != "" {
			return protocol.Invalid("the mode %s takes no workspace", a.Mode)
		}
	case a.Mode != sandbox.WorkspaceWrite:
		return protocol.Invalid("unknown mode %q: use %s, %s or %s", a.Mode, sandbox.ReadOnly, sandbox.WorkspaceWrite, sandbox.FullAccess)
	case !path.IsAbs(a.Workspace) || a.Workspace != path.Clean(a.Workspace):
		return protocol.Invalid("the mode %s needs a workspace that is a clean absolute path, not %q", a.Mode, a.Workspace)
	case memvfs.Within(a.Workspace, "/tmp") || memvfs.Within(a.Workspace, "/dsh/tmp"):
		return protocol.Invalid("a workspace cannot be in /tmp, where any command could swap it for a symlink")
	}
	return nil
}

type accessKey struct{}

// WithAccess returns the context for a request that a [Service] is to confine.
func WithAccess(ctx context.Context, access Access) context.Context {
	return context.WithValue(ctx, accessKey{}, access)
}

func (l *local) Confine(access Access) (Session, error) { return l.confine(access) }

func (l *local) confine(access Access) (*local, error) {
	if err := access.Check(); err != nil {
		return nil, err
	}
	isLast := len(l.limits) > 0 && l.limits[len(l.limits)-1] == access
	if access.Mode == sandbox.FullAccess || isLast {
		return l, nil
	}
	narrow := *l
	narrow.limits = append(slices.Clip(l.limits), access)
	if access.Mode == sandbox.ReadOnly {
		narrow.opts.ReadOnly = true
		return &narrow, nil
	}
	narrow.durable = l.durable.WithGuard(access.guard)
	return &narrow, nil
}

func (a Access) guard(access memvfs.Access, name string) error {
	if access == memvfs.Write && a.Mode == sandbox.WorkspaceWrite && !memvfs.Within(name, a.Workspace) && !isTemporary(name) {
		return syscall.EACCES
	}
	return nil
}

// isTemporary reports whether a name is in what the shell shows as /tmp.
func isTemporary(name string) bool { return memvfs.Within(name, "/dsh/tmp") }

// workspace is that of the last limit that has one, or "".
func (l *local) workspace() string {
	for _, limit := range slices.Backward(l.limits) {
		if limit.Workspace != "" {
			return limit.Workspace
		}
	}
	return ""
}

// mayChange refuses a subtree that is not all the caller's.
func (l *local) mayChange(name string) error {
	if err := l.writable(); err != nil {
		return err
	}
	for _, limit := range l.limits {
		if err := limit.guard(memvfs.Write, path.Join("/", name)); err != nil {
			return fmt.Errorf("only %s may be changed: %w", limit.Workspace, err)
		}
	}
	return nil
}

// Confine returns the command line that runs argv in a sandbox with no more than the caller's [Access].
// That sandbox may then be on the Mirror's own tree, where /tmp works. It fails if the workspace is not
// a real directory, since a sandbox would grant what a symlink leads to.
func (c *Call) Confine(argv []string) ([]string, error) {
	for _, limit := range c.limits {
		if limit.Workspace != "" {
			resolved, err := c.FS.Resolve(limit.Workspace)
			if err != nil || resolved != limit.Workspace {
				return nil, fmt.Errorf("the workspace %s is not a real directory: %w", limit.Workspace, syscall.EACCES)
			}
		}
		argv = limit.Mode.Wrap(limit.Workspace, argv...)
	}
	return argv, nil
}
