package main

import (
	"github.com/vfsmirror/vfsmirror/adapter/aferofs"
	"github.com/vfsmirror/vfsmirror/adapter/billyfs"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// Each adapter meets its library's own memory file system, through the same interface and helpers.
func init() {
	row := func(library string, c memoryCall, adapter func(*memvfs.FS) memoryFS, peer Side) Row {
		return Row{Name: library + "/" + c.name, Ops: c.ops, Target: Faster(1), Sides: []Side{
			c.on(ours, func(r *Round) memoryFS { return withStore(r, adapter) }), peer, c.withoutStore(adapter),
		}}
	}
	calls := memoryCalls[:3] // stat, readfile and writefile
	for _, c := range calls {
		register(row("afero", c, aferoAdapter, c.on("MemMapFs", aferoMemory)))
	}
	for _, c := range calls {
		register(row("billy", c, billyAdapter, c.on("memfs", billyMemory)))
	}
}

func aferoAdapter(fsys *memvfs.FS) memoryFS { return memoryOfAfero(aferofs.New(fsys)) }
func billyAdapter(fsys *memvfs.FS) memoryFS { return memoryOfBilly(billyfs.New(fsys)) }
