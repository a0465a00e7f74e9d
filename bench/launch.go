package main

import (
	"os/exec"
	"path/filepath"
	"runtime"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/sandbox"
	"github.com/vfsmirror/vfsmirror/sandbox/shell"
)

const (
	launches      = 1000
	nativePackage = "@deepseek-ai/node-addon-landlock-run"
)

func init() {
	register(Row{Name: "shell/launch", Ops: launches, Target: Faster(10), Sides: []Side{
		{Name: ours, Run: func(r *Round) {
			fsys := memvfs.New(nil)
			r.Check(fsys.Mkdir("/work", 0o755))
			box := shell.New(fsys, nil)
			timeLaunches(r, "/work", func(argv []string) error { return box.Command(r.Context(), argv...).Run() })
		}},
		{Name: "native landlock-run", Run: func(r *Round) {
			launcher := nativeLauncher(r)
			timeLaunches(r, r.DiskDir(), func(argv []string) error { return exec.Command(launcher, argv[1:]...).Run() })
		}},
	}})
}

// timeLaunches runs true in workspace-write mode, and checks that such a launch confines.
func timeLaunches(r *Round, workspace string, run func(argv []string) error) {
	argv := sandbox.WorkspaceWrite.Wrap(workspace, "true")
	r.Time(func() {
		for range launches {
			r.Check(run(argv))
		}
	})
	require.Error(r, run(sandbox.ReadOnly.Wrap("", "mkdir", workspace+"/made")))
	r.Check(run(sandbox.WorkspaceWrite.Wrap(workspace, "mkdir", workspace+"/made")))
}

func nativeLauncher(r *Round) string {
	r.Need(runtime.GOOS == "linux", "Linux")
	dir := filepath.Join(scratch, "landlock-run")
	pattern := filepath.Join(dir, "node_modules", nativePackage+"-linux-*", "bin", "landlock-run")
	found, _ := filepath.Glob(pattern) // a bad pattern finds nothing
	if found == nil {
		r.Command("", "npm", "install", "--ignore-scripts", "--prefix", dir, nativePackage+"@0.1.1")
		found, _ = filepath.Glob(pattern)
	}
	r.Need(found != nil && exec.Command(found[0], "--probe").Run() == nil, "Landlock")
	return found[0]
}
