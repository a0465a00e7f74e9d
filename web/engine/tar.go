//go:build js

package main

import (
	"context"
	"syscall/js"

	"github.com/vfsmirror/vfsmirror/internal/transfer"
)

func init() {
	methods["import"] = importTar
	methods["export"] = exportTar
}

func importTar(args js.Value) (any, error) {
	tree := transfer.Tree{FS: current.fsys, InMemory: true}
	return nil, transfer.ImportTar(context.Background(), tree.Apply, readerOf(args.Get("tar")), args.Get("path").String(), transfer.Options{})
}

// exportTar pushes the archive in pieces onto the array "chunks", and the path and description of
// each entry that it holds back onto the array "skipped", if there is one.
func exportTar(args js.Value) (any, error) {
	opts := transfer.Options{IncludeGit: args.Get("includeGit").Truthy()}
	if skipped := args.Get("skipped"); skipped.Truthy() {
		opts.Skipped = func(path, what string) { skipped.Call("push", []any{path, what}) }
	}
	return nil, transfer.Export(context.Background(), current.fsys, args.Get("path").String(), transfer.ToPlainTar(chunks{args.Get("chunks")}), opts)
}

type chunks struct{ array js.Value }

func (c chunks) Write(data []byte) (int, error) {
	c.array.Call("push", bytesTo(data))
	return len(data), nil
}
