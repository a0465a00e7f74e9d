package fstesting

import (
	"io/fs"
	"math/rand/v2"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/content"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// Options shape a sequence.
type Options struct {
	// Dirs are the directories to work in, which must exist. The default is "/". A few operations
	// stray above them, by ".." or by a symlink.
	Dirs []string
	// Kernel keeps to what an ordinary user can do on Linux: no change sets, no special mode bits,
	// no mode that locks the owner out.
	Kernel bool
	// SmallHoles leaves out the holes of 8 GiB.
	SmallHoles bool
}

const hugeOffset = 1 << 33

// noise is what all writes take their bytes from. Those that start in its second part compress.
var noise = sync.OnceValue(func() []byte {
	return slices.Concat(Noise(0, content.BlockSize/2), Stutter(1, 3*content.BlockSize/2), Noise(2, 2*content.BlockSize))
})

// pathKinds and handleKinds list each kind as often as it should come up.
var (
	pathKinds = []Kind{
		Open, Open, Open, Open, WriteFile, WriteFile, WriteFile, AppendFile, AppendFile, ReadFile, Truncate,
		Mkdir, Mkdir, MkdirAll, ReadDir, Stat, Lstat, Rename, Rename, Rename, Rename, Remove, Remove, RemoveAll,
		Link, Link, Symlink, Symlink, Readlink, Chmod, Chtimes,
	}
	handleKinds = []Kind{Close, Read, ReadAt, Write, Write, Write, WriteAt, WriteAt, WriteAt, Seek, Ftruncate, Fstat, Fchmod}
	names       = []string{"a", "ab", "b", "c", "d", "e", "..f", "\xff\n é"}
)

// Generate returns count operations, the same ones for the same seed and options. They are
// aimed at a tree that starts empty, but can run on any. Nil options are the defaults.
func Generate(seed uint64, count int, opts *Options) []Op {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0)), shadow: memvfs.New(nil)}
	if opts != nil {
		g.Options = *opts
	}
	if len(g.Dirs) == 0 {
		g.Dirs = []string{"/"}
	}
	for _, dir := range g.Dirs {
		_ = g.shadow.MkdirAll(dir, 0o755) // without it, the operations there just fail
	}
	g.runner = NewRunner(g.shadow)
	ops := make([]Op, count)
	for i := range ops {
		ops[i] = g.next()
		_, _ = g.runner.Do(ops[i])
	}
	return ops
}

// generator runs what it makes on a tree of its own, so that it knows which paths exist.
type generator struct {
	*rand.Rand
	Options
	shadow *memvfs.FS
	runner *Runner
}

func pick[T any](g *generator, from ...T) T { return from[g.IntN(len(from))] }

func (g *generator) oneIn(n int) bool { return g.IntN(n) == 0 }

func (g *generator) next() Op {
	op := Op{Slot: g.IntN(slots), Mode: g.mode(), Mtime: g.mtime(), Off: g.offset(), Data: g.data()}
	var isDir bool
	if h := g.runner.handles[op.Slot]; h != nil {
		info, _ := h.Stat()
		isDir = info.IsDir()
		if !isDir && g.oneIn(2) {
			op.Kind, op.Flag = pick(g, handleKinds...), g.IntN(3)
			return op
		}
	}
	if !g.Kernel && g.oneIn(12) {
		op.Kind, op.Set = Apply, g.changeSet()
		op.Path = op.Set.Root
		return op
	}
	op.Kind, op.Flag = pick(g, pathKinds...), g.flag()
	op.Path, op.Source = g.spoil(g.pathFor(op.Kind)), g.spoil(g.existing(anything))
	op.At = isDir && g.oneIn(3)
	if op.At {
		op.Path = pick(g, g.name(), g.name(), g.name(), g.name()+"/"+g.name(), "../"+g.name(), ".", "..")
		op.Source = pick(g, op.Source, g.name())
	}
	if op.Kind == Symlink {
		op.Source = g.target()
	}
	if op.Kind == ReadFile && (op.At || g.isHuge(op.Path)) {
		op.Kind = Stat
	}
	return op
}

func (g *generator) isHuge(name string) bool {
	info, err := g.shadow.Stat(name)
	return err == nil && info.Size() > memvfs.MaxReadFileSize
}

func (g *generator) pathFor(kind Kind) string {
	switch {
	case g.oneIn(5):
		return pick(g, g.existing(anything), g.fresh())
	case kind == MkdirAll:
		return path.Join(g.fresh(), g.name(), g.name())
	case slices.Contains([]Kind{Mkdir, Link, Symlink, Rename, WriteFile}, kind), kind == Open && g.oneIn(3):
		return g.fresh()
	case slices.Contains([]Kind{AppendFile, ReadFile, Truncate}, kind), kind == Open && g.oneIn(2):
		return g.existing(fs.FileMode.IsRegular)
	}
	return g.existing(anything)
}

func anything(fs.FileMode) bool { return true }

// existing returns an entry of a wanted type beneath one of the Dirs, or else a name in it.
func (g *generator) existing(wanted func(fs.FileMode) bool) string {
	dir := pick(g, g.Dirs...)
	entries, _ := g.shadow.List(dir, -1)
	entries = slices.DeleteFunc(entries, func(e memvfs.Entry) bool { return e.Path == dir || !wanted(e.Mode) })
	if len(entries) == 0 {
		return path.Join(dir, g.name())
	}
	return pick(g, entries...).Path
}

// fresh returns a name, probably free, in a directory or behind a symlink.
func (g *generator) fresh() string {
	if g.oneIn(3) {
		return path.Join(pick(g, g.Dirs...), g.name())
	}
	return path.Join(g.existing(func(mode fs.FileMode) bool { return !mode.IsRegular() }), g.name())
}

func (g *generator) name() string {
	if g.oneIn(100) {
		return strings.Repeat("n", memvfs.MaxNameLen+g.IntN(2))
	}
	return pick(g, names...)
}

// spoil sometimes makes a path odd or bad.
func (g *generator) spoil(name string) string {
	if !g.oneIn(6) {
		return name
	}
	dir, base := path.Split(name)
	return pick(g, name+"/", name+"/", name+"//", name+"/.", name+"/./", name+"/..", name+"/../"+g.name(), name+"/"+g.name(),
		dir+"/"+base, dir+"./"+base, dir+g.name()+"/../"+base, name+"\x00", dir+strings.Repeat("./", memvfs.MaxPathLen/2)+base)
}

func (g *generator) target() string {
	return g.spoil(pick(g, g.name(), g.name(), "../"+g.name(), g.name()+"/"+g.name(), ".",
		g.existing(anything), g.existing(fs.FileMode.IsDir), g.fresh()))
}

func (g *generator) flag() int {
	flag := pick(g, os.O_RDONLY, os.O_WRONLY, os.O_RDWR, os.O_RDWR, os.O_RDWR)
	if g.oneIn(6) {
		flag = os.O_RDONLY | pick(g, 0, memvfs.OpenDirectory)
	} else {
		flag |= pick(g, 0, os.O_CREATE) | pick(g, 0, 0, 0, os.O_APPEND) | pick(g, 0, 0, 0, os.O_TRUNC)
	}
	return flag | pick(g, 0, 0, 0, 0, 0, os.O_EXCL, memvfs.OpenNoFollow)
}

func (g *generator) mode() fs.FileMode {
	mode := fs.FileMode(g.IntN(0o1000))
	if g.Kernel {
		return mode | 0o700
	}
	return pick(g, 0, 0o644, 0o755, mode, mode|pick(g, fs.ModeSetuid, fs.ModeSetgid, fs.ModeSticky))
}

func (g *generator) mtime() time.Time {
	return time.Unix(0, pick(g, 0, -g.Int64N(1e18), g.Int64N(2e18), g.Int64N(2e18)))
}

func (g *generator) offset() int64 {
	if !g.SmallHoles && g.oneIn(30) {
		return hugeOffset + g.Int64N(100)
	}
	return pick(g, 0, g.Int64N(100)-3, g.Int64N(100), g.Int64N(5000), content.BlockSize+g.Int64N(100)-50, g.Int64N(3*content.BlockSize))
}

func (g *generator) data() []byte {
	size := pick(g, g.IntN(4), g.IntN(100), g.IntN(100), g.IntN(5000))
	if g.oneIn(15) {
		size = pick(g, content.BlockSize+g.IntN(3)-1, g.IntN(3*content.BlockSize))
	}
	start := g.IntN(content.BlockSize)
	return noise()[start : start+size : start+size]
}

func (g *generator) changeSet() memvfs.ChangeSet {
	set := memvfs.ChangeSet{Root: pick(g, g.Dirs...), ReplaceDirs: g.oneIn(2)}
	if g.oneIn(3) {
		set.Root = g.existing(fs.FileMode.IsDir)
	}
	inside := func(name string) string {
		if rest, ok := strings.CutPrefix(name, set.Root); ok && rest != "" {
			return rest
		}
		return pick(g, g.name(), g.name()+"/"+g.name())
	}
	for range 1 + g.IntN(5) {
		c := memvfs.Change{Path: inside(pick(g, g.existing(anything), g.fresh())), Meta: memvfs.NewMeta(g.mode(), g.mtime())}
		c.Op = pick(g, memvfs.PutFile, memvfs.PutFile, memvfs.PutFile, memvfs.PutDir, memvfs.PutSymlink,
			memvfs.PutLink, memvfs.SetMeta, memvfs.Move, memvfs.Delete)
		switch c.Op {
		case memvfs.PutFile:
			if g.oneIn(2) {
				c.Target = g.existing(fs.FileMode.IsRegular)
			} else {
				c.Content = memvfs.Content{}.Splice(max(0, pick(g, 0, g.offset())), memvfs.NewContent(g.data()))
			}
		case memvfs.PutSymlink:
			c.Target = g.target()
		case memvfs.PutLink:
			c.Target = inside(g.existing(fs.FileMode.IsRegular))
		case memvfs.Move:
			c.Target = inside(g.existing(anything))
		case memvfs.SetMeta:
			c.Path = inside(g.existing(anything))
		}
		set.Changes = append(set.Changes, c)
	}
	return set
}
