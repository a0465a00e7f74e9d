//go:build js

package main

import (
	"context"
	"errors"
	"maps"

	"github.com/vfsmirror/vfsmirror/memvfs"
)

// A tree is what one node:fs works on: the session's own, a snapshot, or a command's guarded view.
type tree struct {
	*memvfs.FS
	ctx     context.Context // ends its watchers
	end     context.CancelFunc
	prepare func(path string) // if not nil, it is told of each path before that is used
	release func() error      // if not nil
}

// ownTree is the number of the session's own tree. No number is used again.
const ownTree = 0

var (
	trees    = make(map[int]*tree)
	nextTree = ownTree
	// fsys is the tree that the exports work on.
	fsys *tree
)

func addTree(t *tree) (number int) {
	t.ctx, t.end = context.WithCancel(current.ctx)
	number = nextTree
	nextTree++
	trees[number] = t
	return number
}

func closeTree(number int) error {
	t := trees[number]
	delete(trees, number)
	t.end()
	maps.DeleteFunc(descriptors, func(_ int32, f descriptor) bool {
		if f.tree == t {
			_ = f.Close() // it holds nothing back
		}
		return f.tree == t
	})
	if t.release == nil {
		return nil
	}
	return t.release()
}

// use reports whether the tree is still there.
//
//go:wasmexport use
func use(number int32) bool {
	fsys = trees[int(number)]
	return fsys != nil
}

// chdir moves the working directory, which then follows that directory as it does on Linux.
//
//go:wasmexport chdir
func chdir(path int32) float64 {
	dir, err := fsys.Open(first(path))
	if err != nil {
		return done(err)
	}
	view, err := dir.At()
	if err == nil {
		fsys.FS = view
	}
	return done(errors.Join(err, dir.Close()))
}
