package main

import (
	"github.com/vfsmirror/vfsmirror/adapter/aferofs"
	"github.com/vfsmirror/vfsmirror/adapter/billyfs"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// Each adapter meets its library's own memory file system, through the same interface and helpers.
func init() {
	for _, c := range memoryCalls {
		register(Row{Name: "afero/" + c.name, Ops: c.ops, Target: Faster(1), Sides: []Side{c.on(ours, aferoAdapter), c.on("MemMapFs", aferoMemory)}})
	}
	for _, c := range memoryCalls {
		register(Row{Name: "billy/" + c.name, Ops: c.ops, Target: Faster(1), Sides: []Side{c.on(ours, billyAdapter), c.on("memfs", billyMemory)}})
	}
}

func aferoAdapter(*Round) memoryFS { return memoryOfAfero(aferofs.New(memvfs.New(nil))) }
func billyAdapter(*Round) memoryFS { return memoryOfBilly(billyfs.New(memvfs.New(nil))) }
