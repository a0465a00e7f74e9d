package memvfs

import "slices"

// A tally sums up all that lies beneath a directory, so that a move can check the limits on paths
// without a walk. Paths count from that directory, and start with a slash.
type tally struct {
	entries   int64
	pathBytes int64
	longest   int64 // no path is longer; a removal leaves it as it is
}

func (n *node) beneath() tally {
	if n.dir == nil {
		return tally{}
	}
	return n.dir.beneath
}

// under returns the tally as seen from one level up, where it lies under name.
func (s tally) under(name string) tally {
	step := int64(1 + len(name))
	return tally{s.entries, s.pathBytes + step*s.entries, s.longest + step}
}

// add counts other in (1) or out (-1).
func (s *tally) add(other tally, sign int64) {
	s.entries += sign * other.entries
	s.pathBytes += sign * other.pathBytes
	s.longest = max(s.longest, other.longest)
}

// tally is what the link adds to its directory's.
func (l *link) tally() tally {
	s := l.node.beneath()
	s.entries++
	return s.under(l.name)
}

// count tells every directory above a link that it was added (1) or removed (-1).
func (l *link) count(sign int64) {
	s := l.tally()
	for d := l.parent.dir; ; d = d.parent.dir {
		d.beneath.add(s, sign)
		if d.parent.dir == d {
			return
		}
		s = s.under(d.name)
	}
}

// recount makes the tallies of n and all beneath it exact. Those that are not loaded have the template's.
func (n *node) recount() {
	var dirs []*directory
	n.eachDir(func(below *node) {
		if below.dir.source.Load() == nil {
			dirs = append(dirs, below.dir)
		}
	})
	for _, d := range slices.Backward(dirs) {
		d.beneath = tally{}
		for _, l := range d.children {
			d.beneath.add(l.tally(), 1)
		}
	}
}
