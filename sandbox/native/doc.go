// Package native runs programs of the host, such as node, git and go, on a tree, and seals them
// from the rest of the host. It needs Linux, FUSE and bubblewrap. See docs/native.md.
//
//	runner := native.New(m.FS(), &native.Options{Store: m.Path()})
//	defer runner.Close()
//	cmd := runner.Command(ctx, "npm", "test")
//	cmd.Workspace = "/app"
//	out, err := cmd.CombinedOutput()
//
// A [Runner] mounts the tree once, and any number of programs share that mount. For each of them,
// bubblewrap makes namespaces that hold only the tree, the host's system directories and what the
// [Cmd] asks for. What may not be changed is mounted read-only, since Landlock has no say in chmod.
//
// The first process in those namespaces is a copy of this executable, which the package's init
// function takes over. It starts the program under Landlock, passes on signals and connections, and
// exits when the program does or its own caller is gone. The kernel then ends all that is left.
//
// A Runner's lock is taken before those of the mount, and is never held while a program is waited for.
package native
