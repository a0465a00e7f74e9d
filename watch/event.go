package watch

import (
	"path"
	"strings"

	"github.com/vfsmirror/vfsmirror/internal/transfer/ignore"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// Type says what an event is about.
type Type string

// The types of event.
const (
	Rename   Type = "rename"   // a name was added, replaced or removed
	Change   Type = "change"   // a file's content changed, or a mode or time
	Overflow Type = "overflow" // events were dropped because the watcher fell behind
	Ready    Type = "ready"    // the listing asked for by [Options.Existing] is complete
)

// An Event is one change to one name.
type Event struct {
	Type Type
	// Name is relative to the watched directory or, with Self, the base name of the watched path.
	Name string
	// Self marks an event about the watched path itself.
	Self bool
	// Existing marks part of the listing asked for by [Options.Existing].
	Existing bool
	// Origin is that of the view that made the change; see [memvfs.FS.WithOrigin].
	Origin any

	// Record has the Kind, the real Path, where a move came From, and the entry's new state. Its
	// Content can be read until the handler returns. A removal covers all beneath the name.
	memvfs.Record
}

// A mapper turns the commits of [memvfs.FS.Track] into events.
type mapper struct {
	base    string
	listing bool
	ignore  ignore.Rules
	started bool
	exists  bool
	root    string
}

// newMapper returns the mapper for a watch on name.
func newMapper(name string, opts Options) (*mapper, error) {
	rules, err := ignore.Parse(opts.Exclude)
	if err != nil {
		return nil, err
	}
	return &mapper{base: path.Base(name), listing: opts.Existing, ignore: rules}, nil
}

// mapCommit calls emit with each event of one commit, in order.
func (m *mapper) mapCommit(root string, c memvfs.Commit, emit func(Event)) {
	if c.Time != 0 {
		m.mapRecords(&c, false, emit)
		return
	}
	redirected := m.started && !c.Overflow
	switch {
	case redirected:
		m.lose(Event{}, emit)
	case c.Overflow:
		emit(Event{Type: Overflow})
	}
	m.started, m.root, m.exists = true, root, len(c.Records) > 0
	switch {
	case redirected: // as if what the path now leads to had been moved there
		m.mapRecords(&c, false, emit)
	case m.listing:
		m.mapRecords(&c, true, emit)
		emit(Event{Type: Ready})
	}
}

func (m *mapper) mapRecords(c *memvfs.Commit, existing bool, emit func(Event)) {
	for i := range c.Records {
		e := Event{Type: Change, Existing: existing, Origin: c.Origin, Record: c.Records[i]}
		if e.EntryChanged {
			e.Type = Rename
		}
		// The tracker passes only paths at, beneath or above the root, so the length tells which.
		switch {
		case len(e.Path) > len(m.root):
			e.Name = strings.TrimPrefix(e.Path[len(m.root):], "/")
			if !m.ignore.Covers(e.Name, e.Mode.IsDir()) {
				emit(e)
			}
		case len(e.Path) == len(m.root):
			e.Name, e.Self, m.exists = m.base, true, e.Kind != memvfs.KindRemove
			emit(e)
		case e.Kind == memvfs.KindRemove:
			m.lose(Event{Origin: c.Origin, Record: memvfs.Record{Moved: e.Moved}}, emit)
		}
	}
}

// lose reports that the watched entry went with something on the way to it.
func (m *mapper) lose(e Event, emit func(Event)) {
	if m.exists {
		m.exists = false
		e.Type, e.Name, e.Self = Rename, m.base, true
		e.Path, e.Kind, e.EntryChanged = m.root, memvfs.KindRemove, true
		emit(e)
	}
}
