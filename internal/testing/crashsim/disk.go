package crashsim

import (
	"bytes"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
)

// The units in which a device loses unsynced data.
const (
	BlockSize  = 4096
	sectorSize = 512
)

// An Image is the files of one directory, by name.
type Image map[string][]byte

// Clone returns a copy that shares nothing.
func (image Image) Clone() Image {
	clone := make(Image, len(image))
	for name, data := range image {
		clone[name] = bytes.Clone(data)
	}
	return clone
}

func (image Image) equal(other Image) bool { return maps.EqualFunc(image, other, bytes.Equal) }

// Names returns the names in order.
func (image Image) Names() []string { return slices.Sorted(maps.Keys(image)) }

// A Disk is one directory, both as programs see it and as the device has it.
type Disk struct {
	names   map[string]*File
	durable map[string]*File
	pending []naming
	split   bool // a crash left part of a sector
}

// naming gives a name to a file, or with nil takes it away.
type naming struct {
	name string
	file *File
}

func (n naming) apply(names map[string]*File) {
	names[n.name] = n.file
	if n.file == nil {
		delete(names, n.name)
	}
}

// NewDisk returns a disk on which all of image is durable. It keeps the image's bytes.
func NewDisk(image Image) *Disk {
	d := &Disk{names: make(map[string]*File)}
	for name, data := range image {
		d.names[name] = &File{visible: data, durable: data, shared: true}
	}
	d.syncNames()
	return d
}

// File returns the file with this name, or nil.
func (d *Disk) File(name string) *File { return d.names[name] }

// SetName gives a name to a file, or with nil removes it. A new file is new(File).
func (d *Disk) SetName(name string, f *File) {
	d.pending = append(d.pending, naming{name, f})
	naming{name, f}.apply(d.names)
}

// syncNames makes the names durable.
func (d *Disk) syncNames() { d.durable, d.pending = maps.Clone(d.names), nil }

// Visible returns what a program would read now. The caller must not change it, or keep it past the
// next change to the disk.
func (d *Disk) Visible() Image {
	image := make(Image, len(d.names))
	for name, f := range d.names {
		image[name] = f.visible
	}
	return image
}

// unsynced counts the changes that a crash could lose.
func (d *Disk) unsynced() int {
	count := len(d.pending)
	for _, f := range d.names {
		count += len(f.pending)
	}
	return count
}

// kill returns the disk as the next process would find it: all is there, and as unsynced as before.
func (d *Disk) kill() *Disk {
	clones := map[*File]*File{nil: nil}
	clone := func(f *File) *File {
		if _, done := clones[f]; !done {
			f.shared = true
			clones[f] = &File{visible: f.visible, durable: f.durable, pending: slices.Clip(f.pending), shared: true}
		}
		return clones[f]
	}
	killed := &Disk{names: make(map[string]*File), durable: make(map[string]*File), split: d.split}
	for name, f := range d.names {
		killed.names[name] = clone(f)
	}
	for name, f := range d.durable {
		killed.durable[name] = clone(f)
	}
	for _, n := range d.pending {
		killed.pending = append(killed.pending, naming{n.name, clone(n.file)})
	}
	return killed
}

// crash returns the disk after a power cut that keeps each unsynced change with the chance share.
// The changes are those of a name, a size, a block or a sector, and are independent of each other.
func (d *Disk) crash(random *rand.Rand, share float64) *Disk {
	c := cut{Rand: random, share: share, split: d.split}
	names := maps.Clone(d.durable)
	for _, n := range d.pending {
		if c.keeps() {
			n.apply(names)
		}
	}
	image := make(Image)
	for _, name := range slices.Sorted(maps.Keys(names)) {
		image[name] = c.remains(names[name])
	}
	crashed := NewDisk(image)
	crashed.split = c.split
	return crashed
}

// A File is the bytes of one file. The zero value is empty.
type File struct {
	visible []byte
	shared  bool   // visible must be copied before it is changed
	durable []byte // never changed in place
	pending []change
}

// change is a write within one block or, with no data, a new size.
type change struct {
	off  int
	data []byte
}

func (c change) apply(file []byte) []byte {
	if end := c.off + len(c.data); end > len(file) {
		file = append(file, make([]byte, end-len(file))...)
	} else if c.data == nil {
		return file[:end]
	}
	copy(file[c.off:], c.data)
	return file
}

func (f *File) change(c change) {
	if f.shared {
		f.visible, f.shared = bytes.Clone(f.visible), false
	}
	f.visible, f.pending = c.apply(f.visible), append(f.pending, c)
}

// Bytes returns what a program would read now, on the terms of [Disk.Visible].
func (f *File) Bytes() []byte { return f.visible }

// ReadAt implements io.ReaderAt.
func (f *File) ReadAt(buf []byte, off int64) (int, error) {
	n := copy(buf, f.visible[min(off, int64(len(f.visible))):])
	if n < len(buf) {
		return n, io.EOF
	}
	return n, nil
}

// Write changes bytes, and extends the file if need be.
func (f *File) Write(data []byte, off int) {
	if off+len(data) > len(f.visible) {
		f.Resize(off + len(data)) // the size can arrive without the data
	}
	for len(data) > 0 {
		n := min(len(data), BlockSize-off%BlockSize)
		f.change(change{off, bytes.Clone(data[:n])})
		data, off = data[n:], off+n
	}
}

// Resize cuts the file, or extends it with zeros.
func (f *File) Resize(size int) { f.change(change{off: size}) }

// Sync makes the changes since the last one durable. It does not bring back what was dropped.
func (f *File) Sync() { f.durable, f.pending = (&cut{share: 1}).remains(f), nil }

// drop forgets a share of the unsynced writes, which programs still see, as Linux does after an
// fsync has failed.
func (f *File) drop(random *rand.Rand, share float64) {
	f.pending = slices.DeleteFunc(slices.Clone(f.pending), func(c change) bool { return c.data != nil && random.Float64() < share })
}

// cut decides what a power cut keeps.
type cut struct {
	*rand.Rand
	share float64
	split bool
}

func (c *cut) keeps() bool { return c.share == 1 || c.Float64() < c.share }

func (c *cut) remains(f *File) []byte {
	if len(f.pending) == 0 {
		return f.durable
	}
	file := bytes.Clone(f.durable)
	for _, whole := range f.pending {
		for _, part := range c.tear(whole) {
			if c.keeps() {
				file = part.apply(file)
			}
		}
	}
	return file
}

// tear splits some writes into sectors, and stops a few in the middle of one.
func (c *cut) tear(whole change) (parts []change) {
	if c.share == 0 || c.share == 1 || whole.data == nil || c.IntN(3) > 0 {
		return []change{whole}
	}
	if c.IntN(3) == 0 {
		c.split = true
		return []change{{whole.off, whole.data[:1+c.IntN(min(len(whole.data), 128))]}}
	}
	for off, data := whole.off, whole.data; len(data) > 0; {
		n := min(len(data), sectorSize-off%sectorSize)
		parts = append(parts, change{off, data[:n]})
		data, off = data[n:], off+n
	}
	return parts
}
