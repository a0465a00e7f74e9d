package main

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/testing/fstesting"
	"github.com/vfsmirror/vfsmirror/mirror"
)

func init() {
	write, read := treeRows("Go's src", sourceTree, 2)
	write.Sides = append(write.Sides,
		Side{Name: "one bbolt transaction", Aside: true, Run: boltWriteTree}, Side{Name: "one file", Aside: true, Run: writeOneFile})
	read.Sides = append(read.Sides, Side{Name: "one file", Aside: true, Run: readOneFile})
	register(write, read)
	register(treeRows("the app", appTree, 2.5))
	register(treeRows("the C headers", headerTree, 2.5))
	register(
		Row{Name: "tree/write Go's src with random content, flush", Target: Faster(1.5), Sides: []Side{
			{Name: ours, Run: func(r *Round) { sourceTree(r).scrambled().timeWriting(r, newSession(r).disk()) }},
			{Name: ext4, Run: func(r *Round) { sourceTree(r).scrambled().timeWriting(r, hostDisk(r)) }},
		}},
		Row{Name: "tree/open Go's src", Target: Faster(2), Sides: []Side{
			{Name: ours, Run: func(r *Round) {
				var s session
				path := storedTree(r)
				r.Time(func() { s = openSession(r, path) })
				require.EqualValues(r, len(sourceTree(r)), s.FS().Usage().Entries)
			}},
			{Name: "ext4 lstat walk", Run: func(r *Round) {
				count, root := 0, r.GoSrc()
				r.Time(func() { count = lstatWalk(r, root) })
				require.Equal(r, len(sourceTree(r)), count)
			}},
			{Name: "bbolt key scan", Aside: true, Run: boltScan},
		}},
		Row{Name: "tree/the size of Go's src, compacted", Unit: "B", Once: true, Target: AtMost(1.2), Sides: []Side{
			{Name: ours, Run: func(r *Round) {
				_, after, err := mirror.Compact(r.Context(), storedTree(r), nil)
				r.Check(err)
				r.Measure(float64(after))
			}},
			{Name: "its content", Run: func(r *Round) { r.Measure(float64(sourceTree(r).bytes())) }},
		}},
		Row{Name: "tree/heap per entry, open", Unit: "bytes", Once: true, Target: AtMost(1), Sides: []Side{
			{Name: ours, Run: func(r *Round) {
				path := storedTree(r)
				liveHeap() // pools empty in two collections
				before := liveHeap()
				s := openSession(r, path)
				r.Measure((liveHeap() - before) / float64(s.FS().Usage().Entries))
			}},
			budget(400),
		}},
		Row{Name: "tree/open a million entries", Target: AtMost(1), Sides: []Side{
			{Name: ours, Run: func(r *Round) {
				var s session
				path := millionEntries(r)
				r.Time(func() { s = openSession(r, path) })
				require.EqualValues(r, 1_001_000, s.FS().Usage().Entries)
			}},
			budget(1.5e9),
		}},
	)
}

// treeRows returns the rows that write a tree and read it back.
func treeRows(name string, tree func(*Round) files, readTarget float64) (write, read Row) {
	write = Row{Name: "tree/write " + name + ", flush", Target: Faster(2)}
	read = Row{Name: "tree/open " + name + ", read every file", Target: Faster(readTarget)}
	add := func(side string, newDisk func(*Round) disk) {
		lap := shared(func(r *Round) {
			d := tree(r).timeWriting(r, newDisk(r))
			r.Lap("write")
			tree(r).timeReading(r, d)
			r.Lap("read")
		})
		write.Sides = append(write.Sides, Side{Name: side, Run: lap("write")})
		read.Sides = append(read.Sides, Side{Name: side, Run: lap("read")})
	}
	add(ours, func(r *Round) disk { return newSession(r).disk() })
	add(ext4, hostDisk)
	add("SQLite", sqliteDisk)
	return write, read
}

// budget is a side that stands for a fixed goal.
func budget(value float64) Side {
	return Side{Name: "budget", Run: func(r *Round) { r.Measure(value) }}
}

// files is a tree in memory, parents first. Names start with a slash.
type files []sourceFile

type sourceFile struct {
	name string
	mode fs.FileMode
	data []byte
}

var loadedTrees = make(map[string]files)

// sourceTree returns Go's source.
func sourceTree(r *Round) files { return loadTree(r, r.GoSrc()) }

// appTree returns the app, with each symlink as a copy of its file.
func appTree(r *Round) files { return loadTree(r, r.App()) }

var writeApp sync.Once

// appOnDisk returns a directory that holds appTree.
func appOnDisk(r *Round) string {
	dir := filepath.Join(scratch, "app")
	writeApp.Do(func() {
		r.Check(os.Mkdir(dir, 0o755))
		appTree(r).write(r, hostDiskAt(dir))
	})
	r.Check(hostDiskAt(dir).flush())
	return dir
}

// headerTree returns the machine's C headers, which nothing was tuned to.
func headerTree(r *Round) files {
	const dir = "/usr/include"
	_, err := os.Stat(dir)
	r.Need(err == nil, dir)
	return loadTree(r, dir)
}

func loadTree(r *Round, root string) files {
	if loadedTrees[root] != nil {
		return loadedTrees[root]
	}
	r.Check(filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		if err != nil || path == root {
			return err
		}
		f := sourceFile{name: path[len(root):], mode: info.Mode()&^fs.ModeSymlink | 0o200}
		if !info.IsDir() {
			f.data, err = os.ReadFile(path)
		}
		if err != nil && info.Mode().Type() == fs.ModeSymlink { // it leads to a directory, or nowhere
			return nil
		}
		loadedTrees[root] = append(loadedTrees[root], f)
		return err
	}))
	return loadedTrees[root]
}

func (tree files) bytes() (total int) {
	for _, f := range tree {
		total += len(f.data)
	}
	return total
}

func (tree files) write(r *Round, d disk) {
	for _, f := range tree {
		if f.mode.IsDir() {
			r.Check(d.mkdir(d.root+f.name, f.mode.Perm()))
		} else {
			r.Check(d.writeFile(d.root+f.name, f.data, f.mode))
		}
	}
}

// scrambled returns the tree with content that does not compress.
func (tree files) scrambled() files {
	tree = slices.Clone(tree)
	for i, f := range tree {
		tree[i].data = fstesting.Noise(i, len(f.data))
	}
	return tree
}

// timeWriting returns the disk after a restart.
func (tree files) timeWriting(r *Round, d disk) disk {
	r.Time(func() {
		tree.write(r, d)
		r.Check(d.flush())
	})
	d = d.restart()
	for _, f := range tree {
		if !f.mode.IsDir() {
			data, err := d.readFile(d.root + f.name)
			r.Check(err)
			require.True(r, string(f.data) == string(data), f.name)
		}
	}
	return d
}

// timeReading is for a disk that holds the tree.
func (tree files) timeReading(r *Round, d disk) {
	d = d.restart() // so that the timed one has nothing to close
	total := 0
	r.Time(func() {
		d = d.restart()
		d.eachFile(r, d.root, func(data []byte) { total += len(data) })
	})
	require.Equal(r, tree.bytes(), total)
}

// storedTree returns a closed store that holds Go's source.
func storedTree(r *Round) string {
	s := newSession(r)
	sourceTree(r).write(r, s.disk())
	r.Check(s.Close())
	return s.Path()
}

func lstatWalk(r *Round, dir string) (count int) {
	entries, err := os.ReadDir(dir)
	r.Check(err)
	for _, e := range entries {
		info, err := os.Lstat(dir + "/" + e.Name())
		r.Check(err)
		count++
		if info.IsDir() {
			count += lstatWalk(r, dir+"/"+e.Name())
		}
	}
	return count
}

// eachFile reads every file beneath dir.
func (d disk) eachFile(r *Round, dir string, visit func(data []byte)) {
	entries, err := d.readDir(dir + "/")
	r.Check(err)
	for _, e := range entries {
		if name := dir + "/" + e.Name(); e.IsDir() {
			d.eachFile(r, name, visit)
		} else {
			data, err := d.readFile(name)
			r.Check(err)
			visit(data)
		}
	}
}

var makeMillion sync.Once

func millionEntries(r *Round) string {
	path := filepath.Join(scratch, "million.db")
	makeMillion.Do(func() {
		s := openSession(r, path)
		for dir := range 1000 {
			r.Check(s.FS().Mkdir(fmt.Sprint("/package-", dir), 0o755))
			for file := range 1000 {
				r.Check(s.FS().WriteFile(fmt.Sprint("/package-", dir, "/module-", file, ".js"), noise[:20], 0o644))
			}
		}
		r.Check(s.Close())
	})
	return path
}
