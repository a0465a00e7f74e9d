package main

import (
	"context"

	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/mirror/live"
)

// listEach calls do with the listing of each path. It goes on after a path that cannot be listed
// or read.
func listEach(ctx context.Context, s live.Session, paths []string, q live.Query, do func(path string, entries []memvfs.Entry) error) error {
	var failed problems
	for _, path := range paths {
		listing, err := s.List(ctx, path, q)
		if err == nil {
			err = do(path, listing.Entries)
			listing.Close()
		}
		if err != nil {
			failed = append(failed, err)
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
	}
	return failed.orNil()
}

// lookup returns the entry at path, without its content.
func lookup(ctx context.Context, s live.Session, path string, follow bool) (memvfs.Entry, error) {
	listing, err := s.List(ctx, path, live.Query{Follow: follow, NoContent: true})
	if err != nil {
		return memvfs.Entry{}, err
	}
	defer listing.Close()
	return listing.Entries[0], nil
}
