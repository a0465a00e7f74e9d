package posix

import "github.com/vfsmirror/vfsmirror/memvfs"

// DiskUsage adds up a walk as du does: a file with several names, or an entry that an earlier walk
// met, counts once.
type DiskUsage struct {
	// Size is what an entry itself takes.
	Size func(*memvfs.Entry) int64
	// Show is told of each sum that du prints.
	Show func(name string, sum Usage)
	// MaxDepth is how many levels below an operand sums are shown. With All, those of files are too.
	MaxDepth int
	All      bool

	// Total is the sum of all walks.
	Total Usage

	counted map[uint64]bool
	open    []openEntry // from the operand down
}

// A Usage counts the entries beneath a directory, or 1 for a file.
type Usage struct{ Bytes, Entries int64 }

type openEntry struct {
	name   string
	before Usage
	shown  bool
}

// Enter counts an entry, and reports whether those beneath it are to be entered. Leave must follow
// them, or follow at once.
func (d *DiskUsage) Enter(name string, e *memvfs.Entry) (descend bool) {
	depth, isDir, again := len(d.open), e.Mode.IsDir(), d.counted[e.Ino]
	if isDir && depth > 0 && !again {
		d.Total.Entries++ // for the directories above it
	}
	shown := !again && (depth == 0 || depth <= d.MaxDepth && (isDir || d.All))
	d.open = append(d.open, openEntry{name, d.Total, shown})
	if !isDir {
		d.Total.Entries++
	}
	if again {
		return false
	}
	if d.counted == nil {
		d.counted = make(map[uint64]bool)
	}
	d.counted[e.Ino] = true
	d.Total.Bytes += d.Size(e)
	return true
}

// Skip is Enter for an entry that does not count.
func (d *DiskUsage) Skip() { d.open = append(d.open, openEntry{}) }

// Leave ends the entry that was entered last.
func (d *DiskUsage) Leave() {
	last := d.open[len(d.open)-1]
	d.open = d.open[:len(d.open)-1]
	if last.shown {
		d.Show(last.name, Usage{d.Total.Bytes - last.before.Bytes, d.Total.Entries - last.before.Entries})
	}
}

// Add walks a listing, in which parents come first. Entries are named by their paths.
func (d *DiskUsage) Add(entries []memvfs.Entry) { d.add(entries) }

// add walks the first entry and all beneath it, and returns the rest.
func (d *DiskUsage) add(entries []memvfs.Entry) []memvfs.Entry {
	e, rest := &entries[0], entries[1:]
	descend := d.Enter(e.Path, e)
	defer d.Leave()
	for len(rest) > 0 && memvfs.Within(rest[0].Path, e.Path) {
		if descend {
			rest = d.add(rest)
		} else {
			rest = rest[1:]
		}
	}
	return rest
}
