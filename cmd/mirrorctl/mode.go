package main

import (
	"fmt"
	"path"

	"github.com/spf13/cobra"

	"github.com/vfsmirror/vfsmirror/sandbox"
)

// chooseMode returns the mode for a user's choice of name and workspace, either of which may be
// empty. A workspace implies sandbox.WorkspaceWrite and is required by it; with neither it is sandbox.FullAccess.
func chooseMode(name, workspace string) (sandbox.Mode, error) {
	switch mode := sandbox.Mode(name); {
	case name == "" && workspace == "":
		return sandbox.FullAccess, nil
	case name == "":
		return sandbox.WorkspaceWrite, nil
	case mode == sandbox.WorkspaceWrite && workspace == "":
		return "", fmt.Errorf("mode %s needs a workspace", mode)
	case mode == sandbox.ReadOnly, mode == sandbox.WorkspaceWrite, mode == sandbox.FullAccess:
		return mode, nil
	}
	return "", fmt.Errorf("unknown mode %q: use %s, %s or %s", name, sandbox.ReadOnly, sandbox.WorkspaceWrite, sandbox.FullAccess)
}

// shellFlags say where a shell starts, what it may change, and what of the host it may use.
type shellFlags struct {
	mode, workspace string
	host            hostFlags
}

func (f *shellFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.mode, "mode", "", "read-only, workspace-write or danger-full-access")
	flags.StringVar(&f.workspace, "workspace", "", "the `path` in the session where work starts; implies workspace-write")
	f.host.registerForShell(cmd)
}

// chooseShell returns the mode and the directory that the flags ask for, and notes whether native programs may run.
func (a *app) chooseShell(f *shellFlags) (mode sandbox.Mode, dir string, err error) {
	mode, err = chooseMode(f.mode, f.workspace)
	if err != nil {
		return "", "", usageError{err}
	}
	a.fallback, err = f.host.forShell()
	return mode, path.Join("/", f.workspace), err
}
