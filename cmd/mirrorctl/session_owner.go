package main

import (
	"errors"

	"github.com/vfsmirror/vfsmirror/internal/client"
	"github.com/vfsmirror/vfsmirror/mirror"
	"github.com/vfsmirror/vfsmirror/mirror/live"
	"github.com/vfsmirror/vfsmirror/mirror/livenative"
	"github.com/vfsmirror/vfsmirror/mirror/livepush"
	"github.com/vfsmirror/vfsmirror/mirror/livesync"
	"github.com/vfsmirror/vfsmirror/sandbox/native"
)

// offer returns all that mirrorctl offers as an owner. Native programs run on mount, or if that is
// nil on a private one.
func offer(m *mirror.Mirror, mount native.Mount) (*live.Options, *native.Runner) {
	runner := native.New(m.FS(), &native.Options{Store: m.Path(), Mount: mount})
	return livepush.Offer(livesync.Offer(livenative.Options(runner, nil))), runner
}

// serve serves m while do runs on it, and then closes it.
func (a *app) serve(m *mirror.Mirror, mount native.Mount, do func(live.Session) error) error {
	opts, runner := offer(m, mount)
	server, err := live.Serve(m, opts)
	if err != nil {
		a.warnf("other commands cannot reach the store meanwhile: %v", err)
	}
	session := live.Local(m, opts)
	if server != nil && a.leavesJobs {
		session = server.Session()
	}
	err = do(session)
	if server != nil {
		server.Close()
	}
	return a.closeServed(m, runner, err)
}

func (a *app) closeServed(m *mirror.Mirror, runner *native.Runner, err error) error {
	if err := runner.Close(); err != nil {
		a.warnf("%v", err)
	}
	return closeKeepingWork(m, err)
}

// closeKeepingWork is closeAfter, but never removes a store that has something in it.
func closeKeepingWork(m *mirror.Mirror, err error) error {
	if m.FS().Usage().Entries == 0 {
		return closeAfter(m, err)
	}
	return client.Close(m, err, false)
}

// closeAfter is [client.Close]. A command that only has a status to pass on has not failed.
func closeAfter(m *mirror.Mirror, err error) error {
	failed := err != nil && !errors.As(err, new(exitStatus))
	return client.Close(m, err, failed)
}
