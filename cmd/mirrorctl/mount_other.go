//go:build !linux

package main

import (
	"context"
	"errors"

	"github.com/vfsmirror/vfsmirror/sandbox"
)

func (a *app) mount(context.Context, string, string, access) error {
	return errors.New("mount needs Linux; sync mirrors a session to a directory on any system")
}

func (a *app) runNative(context.Context, string, sandbox.Mode, string, []string) error {
	a.warnf("run needs Linux; nothing was run")
	return exitStatus(sandbox.StatusLauncher)
}
