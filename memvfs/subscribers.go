package memvfs

import (
	"path"
	"slices"
	"strings"
)

// subscribers routes records to subscriptions through a trie of their paths, so a commit costs
// its own depth and matches, however many subscriptions there are. tree.mu guards it.
type subscribers struct {
	all     map[*Subscription]struct{}
	top     route
	matched []*Subscription // those with a share of the commit being published
}

type route struct {
	here  []*Subscription
	below map[string]*route
}

func (x *subscribers) add(s *Subscription) {
	if x.all == nil {
		x.all = make(map[*Subscription]struct{})
	}
	x.all[s] = struct{}{}
	at := &x.top
	for name := range strings.FieldsFuncSeq(s.opts.Path, func(r rune) bool { return r == '/' }) {
		if at.below == nil {
			at.below = make(map[string]*route)
		}
		if at.below[name] == nil {
			at.below[name] = &route{}
		}
		at = at.below[name]
	}
	s.slot, at.here = len(at.here), append(at.here, s)
}

func (x *subscribers) remove(s *Subscription) {
	if _, ok := x.all[s]; ok {
		delete(x.all, s)
		x.top.remove(s, s.opts.Path[1:])
	}
}

func (r *route) remove(s *Subscription, rest string) (empty bool) {
	if name, after, _ := strings.Cut(rest, "/"); name == "" {
		last := len(r.here) - 1
		r.here[s.slot], r.here[last].slot = r.here[last], s.slot
		r.here = slices.Delete(r.here, last, last+1)
	} else if r.below[name].remove(s, after) {
		delete(r.below, name)
	}
	return len(r.here) == 0 && len(r.below) == 0
}

// reach reports whether a subscription may get records of what lies beneath a path.
func (x *subscribers) reach(path string) bool {
	at := &x.top
	for name := range strings.SplitSeq(path[1:], "/") {
		if slices.ContainsFunc(at.here, func(s *Subscription) bool { return !s.opts.Shallow }) {
			return true
		}
		at = at.below[name]
		if at == nil {
			return false
		}
	}
	return true
}

// publish reports whether any subscription took a share of c.
func (x *subscribers) publish(c Commit) (queued bool) {
	if len(x.all) == 0 {
		return false
	}
	for i := range c.Records {
		x.route(c.Records, i)
	}
	for _, s := range x.matched {
		c.Records, s.matched = slices.Clip(s.matched), nil
		if !s.othersOnly || c.Origin != s.fsys.origin {
			s.enqueue(c)
			queued = true
		}
	}
	clear(x.matched)
	x.matched = x.matched[:0]
	return queued
}

func (x *subscribers) route(records []Record, i int) {
	at, rest := &x.top, records[i].Path[1:]
	for {
		name, after, deeper := strings.Cut(rest, "/")
		for _, s := range at.here {
			if (!deeper || !s.opts.Shallow) && s.fsys.allow(Read, records[i].Path) == nil {
				x.match(s, records, i)
			}
		}
		if name == "" {
			break
		}
		at, rest = at.below[name], after
		if at == nil {
			return
		}
	}
	if records[i].EntryChanged {
		x.matchBelow(at, records, i)
	}
}

// matchBelow tells the subscriptions beneath r that a name above them changed.
func (x *subscribers) matchBelow(r *route, records []Record, i int) {
	for _, below := range r.below {
		for _, s := range below.here {
			x.match(s, records, i)
		}
		x.matchBelow(below, records, i)
	}
}

func (x *subscribers) match(s *Subscription, records []Record, i int) {
	n := len(s.matched)
	if n == 0 {
		x.matched = append(x.matched, s)
	}
	switch {
	case s.fsys.guard != nil:
		s.matched = append(s.matched, s.fsys.redact(records[i]))
	case n == 0 || i >= n && &s.matched[0] == &records[i-n]: // a run of the commit's records needs no copy
		s.matched = records[i-n : i+1 : i+1]
	default:
		s.matched = append(s.matched, records[i])
	}
}

// redact leaves out of a record what a guarded view may not read.
func (fsys *FS) redact(r Record) Record {
	hidden := func(name string) bool { return fsys.allow(Read, name) != nil }
	if hidden(r.Path) {
		return Record{Entry: Entry{Path: r.Path, Inode: Inode{Mode: r.Mode.Type()}}, Kind: r.Kind, EntryChanged: true, Moved: r.Moved}
	}
	if hidden(path.Dir(r.Path)) {
		r.ParentMode, r.ParentMtime = 0, 0
	}
	if r.From != "" && hidden(r.From) {
		r.From = ""
	}
	r.Unlinked = slices.DeleteFunc(slices.Clone(r.Unlinked), func(e Entry) bool { return hidden(e.Path) })
	return r
}
