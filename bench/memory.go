package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/go-git/go-billy/v5"
	"github.com/go-git/go-billy/v5/memfs"
	"github.com/go-git/go-billy/v5/util"
	"github.com/spf13/afero"
	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/memvfs"
)

const (
	memoryFiles  = 10_000
	memoryPerDir = 50
	memoryCreate = os.O_CREATE | os.O_WRONLY | os.O_APPEND
)

var memoryData = noise[:1024]

// A memoryFS is the calls that are compared, each made the way its library's users make it.
type memoryFS struct {
	root      string
	mkdirAll  func(name string, perm fs.FileMode) error
	stat      func(name string) (fs.FileInfo, error)
	readFile  func(name string) ([]byte, error)
	writeFile func(name string, data []byte, perm fs.FileMode) error
	create    func(name string) (io.WriteCloser, error)
	readDir   func(name string) (entries int, err error)
	rename    func(from, to string) error
	settle    func() // if not nil, finishes work that set-up left in the background
}

// A memoryCall is timed on a tree that holds the given files.
type memoryCall struct {
	name   string
	ops    int
	writes bool
	run    func(r *Round, s memoryFS, files []string, ops int)
}

var memoryCalls = []memoryCall{
	{"stat", 200_000, false, memoryStat},
	{"readfile", 50_000, false, memoryReadFile},
	{"writefile", 50_000, true, memoryWriteFile},
	{"append", 200_000, true, memoryAppend},
	{"readdir", 10_000, false, memoryReadDir},
	{"rename", 2_000, true, memoryRename},
}

func (c memoryCall) on(name string, open func(*Round) memoryFS) Side {
	return Side{Name: name, Run: func(r *Round) {
		s := open(r)
		files := s.fill(r, memoryFiles)
		if s.settle != nil {
			s.settle()
		}
		c.run(r, s, files, c.ops)
	}}
}

func init() {
	for _, c := range memoryCalls {
		register(Row{Name: "memory/" + c.name + pebbleDoesLess[c.name], Ops: c.ops, Target: Faster(1), Sides: []Side{
			c.on(ours, func(r *Round) memoryFS { return withStore(r, memoryOf) }),
			c.on("afero", aferoMemory), c.on("go-billy", billyMemory), c.on("Pebble", pebbleMemory), c.on("tmpfs", tmpfsMemory),
			c.withoutStore(memoryOf),
		}})
	}
	registerMean("memory/", Faster(2))
}

var pebbleDoesLess = map[string]string{"readdir": " (Pebble gives only names, unsorted)", "rename": " (Pebble keeps no times)"}

func (c memoryCall) withoutStore(through func(*memvfs.FS) memoryFS) Side {
	side := c.on("ours with no store", func(*Round) memoryFS { return through(memvfs.New(nil)) })
	side.Aside = true
	return side
}

func memoryOf(fsys *memvfs.FS) memoryFS {
	return memoryFS{
		mkdirAll: fsys.MkdirAll, stat: fsys.Stat, readFile: fsys.ReadFile, writeFile: fsys.WriteFile, rename: fsys.Rename,
		create:  func(name string) (io.WriteCloser, error) { return fsys.OpenFile(name, memoryCreate, 0o644) },
		readDir: func(name string) (int, error) { return countEntries(fsys.ReadDir(name)) },
	}
}

func withStore(r *Round, through func(*memvfs.FS) memoryFS) memoryFS {
	fsys := newSession(r).FS()
	s := through(fsys)
	s.settle = func() { r.Check(fsys.Flush(r.Context())) }
	return s
}

func tmpfsMemory(r *Round) memoryFS {
	return memoryFS{
		root: r.TmpfsDir(), mkdirAll: os.MkdirAll, stat: os.Stat, readFile: os.ReadFile, writeFile: os.WriteFile, rename: os.Rename,
		create:  func(name string) (io.WriteCloser, error) { return os.OpenFile(name, memoryCreate, 0o644) },
		readDir: func(name string) (int, error) { return countEntries(os.ReadDir(name)) },
	}
}

func aferoMemory(*Round) memoryFS { return memoryOfAfero(afero.NewMemMapFs()) }

func memoryOfAfero(fsys afero.Fs) memoryFS {
	a := afero.Afero{Fs: fsys}
	return memoryFS{
		mkdirAll: a.MkdirAll, stat: a.Stat, readFile: a.ReadFile, writeFile: a.WriteFile, rename: a.Rename,
		create:  func(name string) (io.WriteCloser, error) { return a.OpenFile(name, memoryCreate, 0o644) },
		readDir: func(name string) (int, error) { return countEntries(a.ReadDir(name)) },
	}
}

func billyMemory(*Round) memoryFS { return memoryOfBilly(memfs.New()) }

func memoryOfBilly(b billy.Filesystem) memoryFS {
	return memoryFS{
		mkdirAll: b.MkdirAll, stat: b.Stat, rename: b.Rename,
		readFile:  func(name string) ([]byte, error) { return util.ReadFile(b, name) },
		writeFile: func(name string, data []byte, perm fs.FileMode) error { return util.WriteFile(b, name, data, perm) },
		create:    func(name string) (io.WriteCloser, error) { return b.OpenFile(name, memoryCreate, 0o644) },
		readDir:   func(name string) (int, error) { return countEntries(b.ReadDir(name)) },
	}
}

func pebbleMemory(*Round) memoryFS {
	p := vfs.NewMem()
	create := func(name string) (io.WriteCloser, error) { return p.Create(name, vfs.WriteCategoryUnspecified) }
	return memoryFS{
		mkdirAll: p.MkdirAll, rename: p.Rename, create: create,
		stat:    func(name string) (fs.FileInfo, error) { return p.Stat(name) },
		readDir: func(name string) (int, error) { return countEntries(p.List(name)) },
		readFile: func(name string) ([]byte, error) {
			f, err := p.Open(name)
			if err != nil {
				return nil, err
			}
			defer f.Close()
			info, err := f.Stat()
			if err != nil {
				return nil, err
			}
			data := make([]byte, info.Size())
			_, err = io.ReadFull(f, data)
			return data, err
		},
		writeFile: func(name string, data []byte, _ fs.FileMode) error {
			f, err := create(name)
			if err != nil {
				return err
			}
			_, err = f.Write(data)
			return errors.Join(err, f.Close())
		},
	}
}

func countEntries[T any](entries []T, err error) (int, error) { return len(entries), err }

// fill makes files of 1 KiB, five levels deep, and returns their paths in a fixed random order.
func (s memoryFS) fill(r *Round, count int) []string {
	files := make([]string, count)
	for i := range files {
		n := i / memoryPerDir
		dir := fmt.Sprintf("%s/workspace/package%d/module%d/dir%d", s.root, n/25, n/5%5, n%5)
		if i%memoryPerDir == 0 {
			r.Check(s.mkdirAll(dir, 0o755))
		}
		files[i] = fmt.Sprintf("%s/file%02d.txt", dir, i%memoryPerDir)
		r.Check(s.writeFile(files[i], memoryData, 0o644))
	}
	rand.New(rand.NewPCG(1, 2)).Shuffle(count, func(i, j int) { files[i], files[j] = files[j], files[i] })
	for i := range files {
		files[i] = strings.Clone(files[i]) // as in a program, not the very string that a map may have as its key
	}
	return files
}

// sumCalls times call on each name in turn and adds up its results.
func sumCalls(r *Round, names []string, ops int, call func(name string) (int, error)) (sum int) {
	r.Time(func() {
		for i := range ops {
			n, err := call(names[i%len(names)])
			r.Check(err)
			sum += n
		}
	})
	return sum
}

func memoryStat(r *Round, s memoryFS, files []string, ops int) {
	require.Equal(r, ops*len(memoryData), sumCalls(r, files, ops, func(name string) (int, error) {
		info, err := s.stat(name)
		if err != nil {
			return 0, err
		}
		return int(info.Size()), nil
	}))
}

func memoryReadFile(r *Round, s memoryFS, files []string, ops int) {
	require.Equal(r, ops*len(memoryData), sumCalls(r, files, ops, func(name string) (int, error) { return countEntries(s.readFile(name)) }))
}

func memoryWriteFile(r *Round, s memoryFS, files []string, ops int) {
	data := noise[1024:2048]
	sumCalls(r, files, ops, func(name string) (int, error) { return 0, s.writeFile(name, data, 0o644) })
	for _, name := range files {
		s.requireContent(r, name, data)
	}
}

func memoryAppend(r *Round, s memoryFS, files []string, ops int) {
	name := files[0] + ".log"
	f, err := s.create(name)
	r.Check(err)
	r.Time(func() {
		for i := range ops {
			_, err := f.Write(logLine(i))
			r.Check(err)
		}
	})
	r.Check(f.Close())
	s.requireContent(r, name, logLines(ops))
}

func memoryReadDir(r *Round, s memoryFS, files []string, ops int) {
	dirs := make([]string, len(files))
	for i, name := range files {
		dirs[i] = path.Dir(name)
	}
	require.Equal(r, ops*memoryPerDir, sumCalls(r, dirs, ops, s.readDir))
}

func memoryRename(r *Round, s memoryFS, files []string, ops int) {
	renamed := make([]string, ops)
	for i := range renamed {
		renamed[i] = files[i] + ".old"
	}
	r.Time(func() {
		for i, to := range renamed {
			r.Check(s.rename(files[i], to))
		}
	})
	for i, name := range renamed {
		s.requireContent(r, name, memoryData)
		_, err := s.stat(files[i])
		require.Error(r, err)
	}
}

func (s memoryFS) requireContent(r *Round, name string, want []byte) {
	data, err := s.readFile(name)
	r.Check(err)
	require.True(r, bytes.Equal(want, data), name)
}
