//go:build js

package main

import (
	"context"
	"syscall/js"

	"github.com/vfsmirror/vfsmirror/internal/transfer"
	"github.com/vfsmirror/vfsmirror/internal/transfer/tarball"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

func init() {
	methods["import"] = importTar
	methods["export"] = exportTar
}

func importTar(args js.Value) (any, error) {
	return nil, transfer.Import(current.fsys, args.Get("path").String(), transfer.Options{}, func(opts transfer.Options) transfer.Changes {
		return tarball.Read(context.Background(), readerOf(args.Get("tar")), opts)
	})
}

// exportTar pushes the archive in pieces onto the array "chunks".
func exportTar(args js.Value) (any, error) {
	return nil, transfer.Export(current.fsys, args.Get("path").String(), func(entries []memvfs.Entry) error {
		return tarball.WritePlain(context.Background(), chunks{args.Get("chunks")}, entries, transfer.Options{})
	})
}

type chunks struct{ array js.Value }

func (c chunks) Write(data []byte) (int, error) {
	c.array.Call("push", bytesTo(data))
	return len(data), nil
}
