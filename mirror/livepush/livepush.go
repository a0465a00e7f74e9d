// Package livepush lets the clients of a live session push it to a repository.
//
//	server, err := live.Serve(m, livepush.Offer(nil))
//
// The push runs in the owner's process, with the owner's credentials for a bucket, and only for a
// client that could open the repository itself.
package livepush

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"syscall"

	"github.com/vfsmirror/vfsmirror/internal/client/relay"
	"github.com/vfsmirror/vfsmirror/mirror"
	"github.com/vfsmirror/vfsmirror/mirror/live"
	"github.com/vfsmirror/vfsmirror/repo"
)

// Handler is the name that [live.Info] lists if the owner offers pushing.
const Handler = "push"

// Offer returns a copy of opts, which may be nil, that also allows [Push].
func Offer(opts *live.Options) *live.Options {
	return opts.WithHandler(Handler, serve)
}

// A Request says what to push. The zero value pushes once, to where the store last did.
type Request struct {
	// Repo is the location of a repository that exists. A directory's must be absolute. The owner
	// opens it with the key or passphrase in one of these files, or else with that of its own variables.
	Repo, KeyFile, PassphraseFile string
	// Name, All and Check are those of [mirror.PushOptions].
	Name       string
	All, Check bool
	// Follow goes on with [mirror.Mirror.Replicate], even if the bucket is unavailable at first.
	Follow *mirror.Replication
}

// Push is [mirror.Mirror.Push] by the session's owner. progress, if not nil, is told how many bytes
// have been read so far. The error is live.ErrNoHandler if the owner does not offer it; see also
// [live.Call.CheckHostAccess].
func Push(ctx context.Context, s live.Session, r Request, progress func(bytes int64)) (err error) {
	for _, path := range []*string{&r.KeyFile, &r.PassphraseFile} {
		if *path != "" && err == nil {
			*path, err = filepath.Abs(*path)
		}
	}
	if err != nil {
		return err
	}
	_, err = relay.Call(ctx, s, Handler, r, func(total int64) {
		if progress != nil {
			progress(total)
		}
	})
	return err
}

// serve reports the bytes that have been read so far.
func serve(ctx context.Context, call *live.Call) (int, error) {
	var r Request
	out, err := relay.Accept(call, &r)
	if err != nil {
		return 0, err
	}
	if call.ReadOnly {
		return 0, fmt.Errorf("the session is served read-only: %w", syscall.EROFS)
	}
	opts := &mirror.PushOptions{Name: r.Name, All: r.All, Check: r.Check}
	if r.Repo != "" {
		opts.Repo, err = repo.Open(ctx, r.Repo, &repo.Options{MustExist: true, KeyFile: r.KeyFile, PassphraseFile: r.PassphraseFile})
		if err != nil {
			return 0, err
		}
	}
	var total int64
	opts.Progress = func(bytes int64) {
		total = bytes
		out.Progress(total)
	}
	err = call.Mirror.Push(ctx, opts)
	out.Send(total)
	if r.Follow == nil || err != nil && !errors.Is(err, repo.ErrUnavailable) {
		return 0, err
	}
	return 0, call.Mirror.Replicate(ctx, r.Follow)
}
