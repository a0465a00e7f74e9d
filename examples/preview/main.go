// Preview starts the stock Vite and React app in a session, sealed from the host, and prints
// commands that edit it while the browser looks on.
//
//	go run ./examples/preview
//
// It needs Linux, fuse3, bubblewrap and Node.js. Only the first start uses the network, for npm.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/vfsmirror/vfsmirror/mirror"
	"github.com/vfsmirror/vfsmirror/mirror/live"
	"github.com/vfsmirror/vfsmirror/mirror/livenative"
	"github.com/vfsmirror/vfsmirror/sandbox/native"
)

const (
	workspace = "/app"
	installed = "installed" // the snapshot of the app before any edit
	vitePort  = 5173
)

const instructions = `Open http://127.0.0.1:%[1]d, and try these in another terminal:

  echo 'h1 { color: crimson }' | go run ./cmd/mirrorctl put --append %[2]s /app/src/index.css
  go run ./cmd/mirrorctl sh %[2]s -c 'sed -i "s/Get started/Hello/" /app/src/App.tsx'
  go run ./cmd/mirrorctl snapshot restore %[2]s installed /app/src

`

func main() {
	store := flag.String("store", "preview.db", "the store, which is made if it is missing")
	port := flag.Int("port", vitePort, "the port on 127.0.0.1, or 0 for a free one")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	m, err := mirror.Open(ctx, *store, nil)
	if err != nil {
		log.Fatal(err)
	}
	err = preview(ctx, m, *port, os.Stdout)
	if ctx.Err() != nil { // Ctrl-C is how it ends
		err = nil
	}
	if err := errors.Join(err, m.Close()); err != nil {
		log.Fatal(err)
	}
}

// preview runs the dev server until ctx ends.
func preview(ctx context.Context, m *mirror.Mirror, port int, out io.Writer) error {
	node, err := nodeDir()
	if err != nil {
		return err
	}
	runner := native.New(m.FS(), &native.Options{Store: m.Path()})
	defer runner.Close()
	a := &app{m: m, runner: runner, node: node, out: out}
	if err := a.install(ctx); err != nil {
		return err
	}

	// This lets mirrorctl edit the session, and run other programs beside the dev server.
	server, err := live.Serve(m, livenative.Options(runner, nil))
	if err != nil {
		return err
	}
	defer server.Close()

	// The dev server has no network. The port only leads in.
	dev := a.npm(ctx, "run", "dev")
	dev.Ports = []native.Port{{Host: port, Program: vitePort}}
	if err := dev.Start(); err != nil {
		return err
	}
	fmt.Fprintf(out, instructions, dev.Ports[0].Host, m.Path())
	return dev.Wait()
}

// nodeDir returns where Node.js is installed. Programs are shown it, as it may be in the home directory.
func nodeDir() (string, error) {
	node, err := exec.LookPath("node")
	if err != nil {
		return "", err
	}
	node, err = filepath.EvalSymlinks(node)
	return filepath.Dir(filepath.Dir(node)), err
}

// An app is a Node.js project in a session.
type app struct {
	m      *mirror.Mirror
	runner *native.Runner
	node   string
	out    io.Writer
}

func (a *app) npm(ctx context.Context, args ...string) *native.Cmd {
	cmd := a.runner.Command(ctx, append([]string{"npm"}, args...)...)
	cmd.Workspace = workspace
	cmd.Host.ReadOnly = []string{a.node}
	cmd.Env = []string{"PATH=" + filepath.Join(a.node, "bin") + ":/usr/bin:/bin"}
	cmd.Stdout, cmd.Stderr = a.out, a.out
	return cmd
}

// install makes the app, unless an earlier start has. One that was interrupted is taken up again.
func (a *app) install(ctx context.Context) error {
	snapshots, err := a.m.Snapshots(ctx)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(snapshots, func(s mirror.Snapshot) bool { return s.Name == installed }) {
		return nil
	}
	if err := a.m.FS().MkdirAll(workspace, 0o755); err != nil {
		return err
	}
	steps := []*native.Cmd{
		a.npm(ctx, "create", "--yes", "vite@9", ".", "--", "--template", "react-ts", "--no-interactive"),
		a.npm(ctx, "install"),
	}
	if _, err := a.m.FS().Stat(workspace + "/package.json"); err == nil {
		steps = steps[1:]
	}
	for _, step := range steps {
		step.Host.Network = true
		if err := step.Run(); err != nil {
			return fmt.Errorf("npm %s: %w", step.Args[1], err)
		}
	}
	_, err = a.m.CreateSnapshot(ctx, installed)
	return err
}
