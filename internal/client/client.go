// Package client is what a tool needs to work on a store that another program may own. The packages
// beneath it hold what mirrorctl does beyond flags and output.
package client

import (
	"context"
	"errors"
	"fmt"

	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/mirror/live"
)

// OwnerGone reports whether an error only says that nobody serves the store any more.
func OwnerGone(err error) bool {
	return errors.Is(err, live.ErrDisconnected) || errors.Is(err, live.ErrNotServing)
}

// ExplainInUse adds to an ErrInUse why the owner's socket was no way in.
func ExplainInUse(err, dialErr error) error {
	if dialErr == live.ErrNotServing { //nolint:errorlint // a wrapped one has more to say
		return fmt.Errorf("%w; --wait waits longer, and an owner that calls live.Serve(m, nil) lets mirrorctl in", err)
	}
	return fmt.Errorf("%w; %v", err, dialErr) //nolint:errorlint // only err decides the exit code
}

// ListEach calls do with the listing of each path. It goes on after a path that cannot be listed
// or read, and returns their errors; once ctx ends, it returns only the error of that.
func ListEach(ctx context.Context, s live.Session, paths []string, q live.Query, do func(path string, entries []memvfs.Entry) error) (failed []error) {
	for _, path := range paths {
		listing, err := s.List(ctx, path, q)
		if err == nil {
			err = do(path, listing.Entries)
			listing.Close()
		}
		if ctx.Err() != nil {
			return []error{ctx.Err()}
		}
		if err != nil {
			failed = append(failed, err)
		}
	}
	return failed
}
