package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/vfsmirror/vfsmirror/internal/client/daemon"
	"github.com/vfsmirror/vfsmirror/mirror"
	"github.com/vfsmirror/vfsmirror/mirror/live"
	"github.com/vfsmirror/vfsmirror/mirror/livenative"
)

func init() { register(groupNative, (*app).daemonCommand) }

// daemonCommand is the owner that run starts in the background.
func (a *app) daemonCommand() *cobra.Command {
	var create bool
	cmd := &cobra.Command{
		Use: "daemon STORE", Hidden: true, Args: operands,
		RunE: func(cmd *cobra.Command, args []string) error {
			need := editing
			if create {
				need = creating
			}
			return a.runDaemon(cmd.Context(), args[0], need)
		},
	}
	cmd.Flags().BoolVar(&create, "create", false, "make a missing store")
	return cmd
}

func (a *app) startDaemon(ctx context.Context, store string, need access) (*daemon.Process, error) {
	args := []string{"daemon", fmt.Sprint("--create=", need == creating), fmt.Sprint("--wait=", a.wait), fmt.Sprint("--max-entries=", a.maxEntries)}
	if a.keyFile != "" {
		args = append(args, "--key-file="+a.keyFile)
	}
	if a.passphraseFile != "" {
		args = append(args, "--passphrase-file="+a.passphraseFile)
	}
	if a.maxBytes != 0 {
		args = append(args, fmt.Sprint("--max-bytes=", a.maxBytes))
	}
	return daemon.Start(ctx, append(args, "--", store), a.stderr)
}

func (a *app) runDaemon(ctx context.Context, store string, need access) error {
	servedByAnother := func(live.Session) error {
		fmt.Fprint(a.stdout, daemon.Ready)
		return nil
	}
	var opened bool
	err := a.reach(ctx, store, a.loggingAll(a.mountOptions(need)), livenative.Handler, servedByAnother, func(m *mirror.Mirror) error {
		opened = true
		opts, runner := offer(m, nil)
		err := daemon.Serve(ctx, m, opts, a.stdin, a.stdout)
		return a.closeServed(m, runner, err)
	})
	unwritable := !opened && (errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS))
	switch {
	case unwritable || errors.Is(err, daemon.ErrUnable):
		fmt.Fprint(a.stdout, daemon.Unable)
		return nil
	case errors.Is(err, daemon.ErrUnused):
		return nil
	}
	return err
}
