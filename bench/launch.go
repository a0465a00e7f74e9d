package main

import (
	"os/exec"
	"path/filepath"
	"runtime"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/mirror/live"
	"github.com/vfsmirror/vfsmirror/mirror/livenative"
	"github.com/vfsmirror/vfsmirror/sandbox"
	"github.com/vfsmirror/vfsmirror/sandbox/native"
	"github.com/vfsmirror/vfsmirror/sandbox/shell"
)

const (
	launches      = 1000
	nativeRuns    = 50
	nativePackage = "@deepseek-ai/node-addon-landlock-run"
)

func init() {
	register(Row{Name: "shell/launch (ours starts no process)", Ops: launches, Target: Faster(10), Sides: []Side{
		{Name: ours, Run: func(r *Round) {
			fsys := newSession(r).FS()
			r.Check(fsys.Mkdir("/work", 0o755))
			box := shell.New(fsys, nil)
			timeLaunches(r, "/work", func(argv []string) error { return box.Command(r.Context(), argv...).Run() })
		}},
		{Name: "native landlock-run", Run: func(r *Round) {
			launcher := nativeLauncher(r)
			timeLaunches(r, r.DiskDir(), func(argv []string) error { return exec.Command(launcher, argv[1:]...).Run() })
		}},
	}})
	register(Row{Name: "preview/run true, served", Ops: nativeRuns, Target: AtMost(4), Sides: []Side{
		{Name: ours, Run: runOnServed},
		{Name: "bare bubblewrap", Run: func(r *Round) {
			timeRuns(r, "bwrap", "--unshare-all", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp", "true")
		}},
	}})
}

func runOnServed(r *Round) {
	r.Need(native.Check() == nil, "FUSE, bubblewrap and Landlock")
	m := openSession(r, filepath.Join(r.DiskDir(), "s.db"))
	r.Check(m.FS().Mkdir("/app", 0o755))
	runner := native.New(m.FS(), &native.Options{Store: m.Path()})
	r.Cleanup(func() { r.Check(runner.Close()) })
	server, err := live.Serve(m.Mirror, livenative.Options(runner, nil))
	r.Check(err)
	r.Cleanup(func() { r.Check(server.Close()) })

	run := []string{"run", m.Path(), "--workspace", "/app", "--"}
	r.Command("", r.Mirrorctl(), append(run, "mkdir", "made")...)
	_, err = m.FS().Stat("/app/made")
	r.Check(err)
	timeRuns(r, r.Mirrorctl(), append(run, "true")...)
}

func timeRuns(r *Round, program string, args ...string) {
	r.Need(native.Check() == nil, "FUSE, bubblewrap and Landlock")
	r.Time(func() {
		for range nativeRuns {
			r.Check(exec.Command(program, args...).Run())
		}
	})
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
