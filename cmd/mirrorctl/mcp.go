package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"runtime"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/vfsmirror/vfsmirror/internal/client"
	"github.com/vfsmirror/vfsmirror/mirror/live"
	"github.com/vfsmirror/vfsmirror/mirror/livenative"
	"github.com/vfsmirror/vfsmirror/sandbox"
	"github.com/vfsmirror/vfsmirror/server/mcp"
)

// heapFloor is never touched, and only makes the collector wait longer.
const heapFloor = 24 << 20

func init() { register(groupShell, (*app).mcpCommand) }

func (a *app) mcpCommand() *cobra.Command {
	var flags shellFlags
	cmd := &cobra.Command{
		Use:   "mcp STORE",
		Short: "Give a session to an agent, as an MCP server on stdio",
		Long: `Speak the Model Context Protocol on standard input and output, with the tools read, write, edit,
glob, grep, bash, snapshot, diff and restore. An MCP client starts this command. Other commands
can use the store meanwhile.

With neither --mode nor --workspace the whole session is writable, and a missing store is made.`,
		Example: "  mirrorctl mcp session.db --workspace /app",
		Args:    operands,
		RunE: func(cmd *cobra.Command, args []string) error {
			mode, dir, err := a.chooseShell(&flags)
			if err != nil {
				return err
			}
			return a.serveMCP(cmd.Context(), args[0], mcp.Options{Mode: mode, Workspace: dir})
		},
	}
	flags.register(cmd)
	return a.withSnapshotFirst(cmd)
}

func (a *app) serveMCP(ctx context.Context, store string, opts mcp.Options) error {
	// The SDK drops some 100 KiB of buffers a call, so on a small heap half the time went on collecting.
	ballast := make([]byte, heapFloor)
	defer runtime.KeepAlive(ballast)
	a.leavesJobs = true
	need, handler := editing, "" // even for a model that only reads, or it would keep all writers out
	if opts.Mode == sandbox.FullAccess {
		need = creating
	}
	if a.fallback != nil {
		handler = livenative.Handler
		opts.Shell = func(s live.Session) live.Session { return livenative.Shell(s, *a.fallback) }
	}
	keeper := client.Keeper{Reach: func(use func(live.Session) error) error {
		err := a.share(ctx, store, a.mountOptions(need), handler, use)
		cannotWrite := errors.Is(err, syscall.EROFS) || errors.Is(err, fs.ErrPermission)
		if cannotWrite && opts.Mode == sandbox.ReadOnly && need != reading {
			need = reading
			return a.share(ctx, store, a.mountOptions(need), handler, use)
		}
		return err
	}}
	err := keeper.Use(ctx, func(s live.Session) error {
		if err := adoptLimits(ctx, s, &opts); err != nil {
			return err
		}
		return a.snapshotFirst(ctx, s)
	})
	if err == nil {
		err = mcp.Serve(ctx, keeper.Use, opts, a.stdin, a.results)
	}
	return errors.Join(err, keeper.Close())
}

// adoptLimits starts in the workspace that a token confines to, and checks the workspace before a model meets it.
func adoptLimits(ctx context.Context, s live.Session, opts *mcp.Options) error {
	info, err := s.Info(ctx)
	if err != nil {
		return err
	}
	if info.Workspace != "" && opts.Workspace == "/" {
		opts.Workspace = info.Workspace
	}
	if info.Workspace != "" && opts.Mode == sandbox.FullAccess {
		opts.Mode = sandbox.WorkspaceWrite
	}
	listing, err := s.List(ctx, opts.Workspace, live.Query{Follow: true, NoContent: true})
	if err != nil {
		return fmt.Errorf("the workspace: %w", err)
	}
	defer listing.Close()
	if !listing.Entries[0].Mode.IsDir() {
		return fmt.Errorf("the workspace %s: %w", quote(opts.Workspace), syscall.ENOTDIR)
	}
	opts.Workspace = listing.Entries[0].Path
	return nil
}
