package main

import (
	"fmt"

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
