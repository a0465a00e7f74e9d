package memvfs

import (
	"errors"
	"io/fs"
	"strings"
)

// DirFS returns the tree at dir as an fs.FS, which also implements fs.StatFS, fs.ReadFileFS,
// fs.ReadDirFS and fs.ReadLinkFS. As with os.DirFS, symlinks can lead out of dir.
func (fsys *FS) DirFS(dir string) fs.FS { return dirFS{fsys, dir} }

type dirFS struct {
	fsys *FS
	dir  string
}

func (d dirFS) Open(name string) (fs.File, error) {
	f, err := under(d, "open", name, d.fsys.Open)
	if err != nil {
		return nil, err
	}
	return f, nil
}

func (d dirFS) Stat(name string) (fs.FileInfo, error)  { return under(d, "stat", name, d.fsys.Stat) }
func (d dirFS) Lstat(name string) (fs.FileInfo, error) { return under(d, "lstat", name, d.fsys.Lstat) }

func (d dirFS) ReadFile(name string) ([]byte, error) {
	return under(d, "readfile", name, d.fsys.ReadFile)
}

func (d dirFS) ReadDir(name string) ([]fs.DirEntry, error) {
	return under(d, "readdir", name, d.fsys.ReadDir)
}

func (d dirFS) ReadLink(name string) (string, error) {
	return under(d, "readlink", name, d.fsys.Readlink)
}

// under calls an FS method on a name of package io/fs, and reports errors by that name.
func under[T any](d dirFS, op, name string, call func(string) (T, error)) (result T, err error) {
	if d.dir == "" || !fs.ValidPath(name) {
		return result, pathError(op, name, fs.ErrInvalid)
	}
	result, err = call(strings.TrimSuffix(d.dir, "/") + "/" + name)
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		failure.Path = name
	}
	return result, err
}
