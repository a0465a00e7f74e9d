package main

import (
	"io"
	"io/fs"

	"github.com/go-git/go-billy/v5/util"
	"github.com/spf13/afero"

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

func aferoAdapter(*Round) memoryFS {
	a := afero.Afero{Fs: aferofs.New(memvfs.New(nil))}
	return memoryFS{
		mkdirAll: a.MkdirAll, stat: a.Stat, readFile: a.ReadFile, writeFile: a.WriteFile, rename: a.Rename,
		create:  func(name string) (io.WriteCloser, error) { return a.OpenFile(name, memoryCreate, 0o644) },
		readDir: func(name string) (int, error) { return countEntries(a.ReadDir(name)) },
	}
}

func billyAdapter(*Round) memoryFS {
	b := billyfs.New(memvfs.New(nil))
	return memoryFS{
		mkdirAll: b.MkdirAll, stat: b.Stat, rename: b.Rename,
		readFile:  func(name string) ([]byte, error) { return util.ReadFile(b, name) },
		writeFile: func(name string, data []byte, perm fs.FileMode) error { return util.WriteFile(b, name, data, perm) },
		create:    func(name string) (io.WriteCloser, error) { return b.OpenFile(name, memoryCreate, 0o644) },
		readDir:   func(name string) (int, error) { return countEntries(b.ReadDir(name)) },
	}
}
