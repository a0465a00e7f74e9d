//go:build js

package main

import (
	"bufio"
	"bytes"
	"context"
	"syscall/js"

	"github.com/vfsmirror/vfsmirror/internal/tarball"
	"github.com/vfsmirror/vfsmirror/internal/transfer"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

func init() {
	methods["import"] = importTar
	methods["export"] = exportTar
}

func importTar(args js.Value) (any, error) {
	archive := bytes.NewReader(bytesFrom(args.Get("tar")))
	changes, err := transfer.Collect(tarball.Read(context.Background(), archive, transfer.Options{}))
	if err != nil {
		return nil, err
	}
	return nil, current.fsys.Apply(memvfs.ChangeSet{Root: args.Get("path").String(), Changes: changes})
}

// exportTar pushes the archive in pieces onto the array "chunks".
func exportTar(args js.Value) (any, error) {
	defer current.fsys.Pin()()
	top, err := current.fsys.Lookup(args.Get("path").String())
	if err != nil {
		return nil, err
	}
	entries, err := current.fsys.List(top.Path, -1)
	if err != nil {
		return nil, err
	}
	w := bufio.NewWriterSize(chunks{args.Get("chunks")}, 1<<20)
	if err := tarball.Write(context.Background(), w, entries, transfer.Options{}); err != nil {
		return nil, err
	}
	return nil, w.Flush()
}

type chunks struct{ array js.Value }

func (c chunks) Write(data []byte) (int, error) {
	c.array.Call("push", bytesTo(data))
	return len(data), nil
}
