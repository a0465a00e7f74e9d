//go:build !linux

package native

import (
	"context"
	"fmt"
	"os"

	"github.com/vfsmirror/vfsmirror/memvfs"
)

var errNotLinux = fmt.Errorf("%w: they need Linux", ErrUnavailable)

// Check reports what this machine lacks to run programs.
func Check() error { return errNotLinux }

type privateDir struct{}

func newPrivateDir() (*privateDir, error)             { return nil, errNotLinux }
func (*privateDir) mounted(*memvfs.FS) (Mount, error) { return nil, errNotLinux }
func (*privateDir) remove() error                     { return nil }

type process struct{}

func start(context.Context, *Cmd) (*process, error) { return nil, errNotLinux }
func (*process) signal(os.Signal) error             { return errNotLinux }
func (*process) wait() int                          { return 0 }
func (*process) drain() error                       { return nil }
