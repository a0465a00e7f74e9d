package hostdir

import (
	"context"

	"github.com/vfsmirror/vfsmirror/internal/transfer/filecopy"
	"github.com/vfsmirror/vfsmirror/internal/transfer/ignore"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// window bounds the bytes that are read ahead of the consumer.
const window = 32 << 20

// Read yields the directory at path and all beneath it, parents first. A hard link also carries
// the Meta and Content of its target. Any entry that cannot be read is an error.
func Read(ctx context.Context, path string, opts filecopy.Options) filecopy.Changes {
	return Observe(ctx, path, opts, func(string, *File) {})
}

// Observe is Read, and tells seen the state in which each entry was read, just before it is yielded.
func Observe(ctx context.Context, path string, opts filecopy.Options, seen func(string, *File)) filecopy.Changes {
	return filecopy.Generate(func(emit func(memvfs.Change) error) error {
		top, err := Open(path)
		if err != nil {
			return err
		}
		defer top.Close()
		items, err := plan(ctx, top, &opts)
		if err != nil {
			return err
		}
		meter, targets := filecopy.NewMeter(ctx, opts.Progress), make(map[string]item)
		for len(items) > 0 {
			n := 0
			for size := int64(0); n < len(items) && size < window; n++ {
				size += items[n].found.Size
			}
			if err := top.Each(n, func(c *Cursor, i int) error { return items[i].read(c, &opts, meter) }); err != nil {
				return err
			}
			for _, it := range items[:n] {
				if it.Op == memvfs.PutLink {
					first := targets[it.Target]
					it.found, it.Content = first.found, first.Content
				} else if it.found.Links > 1 && it.Op != memvfs.PutDir {
					targets[it.Path] = it
				}
				seen(it.Path, &it.found)
				it.Meta = it.found.Meta()
				if err := emit(it.Change); err != nil {
					return err
				}
			}
			clear(items[:n])
			items = items[n:]
		}
		return nil
	})
}

type item struct {
	memvfs.Change
	found File
}

func (it *item) read(c *Cursor, opts *filecopy.Options, meter *filecopy.Meter) (err error) {
	if it.Op == memvfs.PutFile || it.Op == memvfs.PutSymlink {
		err = c.In(it.Path, func(dir *Dir, name string) error {
			it.found, err = dir.ReadEntry(name, it.found.Stat, 0, opts, meter)
			return err
		})
		it.Content, it.Target = it.found.Content, it.found.Target
	}
	if err != nil {
		return err
	}
	return meter.Count(it.Path)
}

// plan lists what to read.
func plan(ctx context.Context, top *Dir, opts *filecopy.Options) ([]item, error) {
	exclude, err := ignore.Parse(opts.Exclude)
	if err != nil {
		return nil, err
	}
	root := Node{Name: "."}
	root.Stat, err = top.Lstat(".")
	if err != nil {
		return nil, err
	}
	mounts := &Mounts{Top: root.Dev}
	var visit Visit
	visit = func(_ *Dir, dir string, entries []Node) Visit {
		for i := range entries {
			e := &entries[i]
			e.Skip = e.Name == StateDir || ctx.Err() != nil || exclude != nil && exclude.Match(Join(dir, e.Name), e.Mode.IsDir())
			mounts.Skip(e)
		}
		return visit
	}
	top.Scan(&root, ".", visit)
	p := planner{opts: opts, storeFiles: Inside(top.path, opts.StoreFiles), first: make(map[ID]string)}
	if err := p.add(&root, "."); err != nil {
		return nil, err
	}
	return p.items, ctx.Err()
}

type planner struct {
	opts       *filecopy.Options
	storeFiles map[string]bool
	first      map[ID]string
	items      []item
}

func (p *planner) add(n *Node, path string) error {
	c := memvfs.Change{Op: memvfs.PutSymlink, Path: path}
	special := filecopy.Special(n.Mode)
	switch {
	case n.Name == StateDir:
		p.opts.Skip(path, describeReserved(n.Name))
		return nil
	case n.Mounted:
		p.opts.Skip(path, MountedSession)
		return nil
	case n.Skip:
		return nil
	case n.Err != nil:
		return n.Err
	case p.storeFiles[path]:
		p.opts.Skip(path, "a file of the store itself")
		return nil
	case special != "":
		p.opts.Skip(path, special)
		return nil
	case n.Mode.IsDir():
		c.Op = memvfs.PutDir
	case n.Links > 1 && p.first[n.ID()] != "":
		c.Op, c.Target = memvfs.PutLink, p.first[n.ID()]
	case n.Mode.IsRegular():
		c.Op = memvfs.PutFile
	}
	if n.Links > 1 && c.Op != memvfs.PutDir && c.Op != memvfs.PutLink {
		p.first[n.ID()] = path
	}
	p.items = append(p.items, item{c, File{Stat: n.Stat}})
	for i := range n.Children {
		if err := p.add(&n.Children[i], Join(path, n.Children[i].Name)); err != nil {
			return err
		}
	}
	return nil
}
