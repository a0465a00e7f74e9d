package fusefs

import (
	"io/fs"
	"iter"
	"path"
	"slices"

	"github.com/vfsmirror/vfsmirror/memvfs"
)

type op uint8

const (
	opCreate op = iota
	opDelete
	opMove
	opModify
	opAttrib
	opLocate // raises nothing: see replayer.locate
)

// An event is a change that watchers on the mount are to hear of. Raising it depends on no other
// event, and leaves nothing in the kernel's caches, so it may come late or be left out.
type event struct {
	op       op
	at       location
	from     location // of a move
	ino      uint64
	mode     fs.FileMode
	filled   bool   // the file has content
	replaced uint64 // the inode that a move took the name from
	seq      uint64
}

// A location is a name, with the path that its directory had at the time.
type location struct {
	name
	dir string
}

func locationOf(e *memvfs.Entry) location { return location{nameOf(e), path.Dir(e.Path)} }

func eventAt(op op, e *memvfs.Entry) event {
	return event{op: op, at: locationOf(e), ino: e.Ino, mode: e.Mode}
}

// eventsOf yields what a disk would have told of the changes of one commit.
func eventsOf(records []memvfs.Record) iter.Seq[event] {
	return func(yield func(event) bool) {
		for i := 0; i < len(records); i++ {
			r := &records[i]
			var e event
			switch {
			case r.Carried:
				continue
			case r.Moved && i+1 < len(records) && records[i+1].From == r.Path:
				i++
				e = moveEvent(r, &records[i])
			case r.Kind == memvfs.KindRemove:
				e = eventAt(opDelete, &r.Entry)
			case r.EntryChanged:
				e = eventAt(opCreate, &r.Entry)
				e.filled = r.Changed.Len > 0
			case r.Kind == memvfs.KindChmod:
				e = eventAt(opAttrib, &r.Entry)
			default:
				e = eventAt(opModify, &r.Entry)
			}
			for j := range r.Unlinked {
				if !yield(eventAt(opDelete, &r.Unlinked[j])) {
					return
				}
			}
			if !yield(e) {
				return
			}
		}
	}
}

func moveEvent(from, to *memvfs.Record) event {
	e := eventAt(opMove, &to.Entry)
	e.from = locationOf(&from.Entry)
	if len(to.Unlinked) > 0 {
		e.replaced = to.Unlinked[0].Ino
	}
	return e
}

// halves returns a move as the two directories see it.
func (e event) halves() (deleted, created event) {
	deleted = event{op: opDelete, at: e.from, ino: e.ino, mode: e.mode, seq: e.seq}
	created = event{op: opCreate, at: e.at, ino: e.ino, mode: e.mode, seq: e.seq}
	return deleted, created
}

// disturbs reports whether a program could notice the raising of e in other ways than by watching:
// a directory loses its path and what is mounted on it, or an executable is open for writing.
func (e event) disturbs() bool {
	switch e.op {
	case opCreate, opMove:
		return e.mode.IsDir()
	case opModify:
		return e.mode&0o111 != 0
	}
	return e.op == opLocate
}

// minCompacted is the length from which a queue no longer keeps every event.
const minCompacted = 1 << 16

// An eventQueue holds the events that are yet to be raised. Commits can come a hundred times as
// fast as that goes, so a long queue is cut down to the outcome for each name.
type eventQueue struct {
	events      []event
	seq         uint64             // of the last event pushed
	lastAwaited uint64             // of the last one that disturbs
	repeats     map[event]struct{} // pushed since the last take, and not worth raising twice
	compactAt   int
}

func (q *eventQueue) push(e event) {
	if e.op == opModify || e.op == opAttrib || e.op == opLocate {
		if _, repeated := q.repeats[e]; repeated {
			return
		}
		if q.repeats == nil {
			q.repeats = make(map[event]struct{})
		}
		q.repeats[e] = struct{}{}
	}
	q.seq++
	e.seq = q.seq
	if e.disturbs() {
		q.lastAwaited = e.seq
	}
	q.events = append(q.events, e)
	if len(q.events) >= max(minCompacted, q.compactAt) {
		q.events, q.repeats = compact(q.events), nil
		q.compactAt = 2 * len(q.events)
	}
}

// take removes up to limit events.
func (q *eventQueue) take(limit int) []event {
	n := min(limit, len(q.events))
	taken := q.events[:n:n]
	q.events, q.repeats = q.events[n:], nil
	if len(q.events) == 0 {
		q.events, q.compactAt = nil, 0
	}
	return taken
}

// progress returns up to which event all have been taken, and whether there are more.
func (q *eventQueue) progress() (seq uint64, more bool) {
	if len(q.events) == 0 {
		return q.seq, false
	}
	return q.events[0].seq - 1, true
}

// compact keeps, for each name, the deletion of what was there before and the last of each kind of
// event about what is there now. Of the names that came and went it keeps one deletion in each
// directory, for a watcher that listed them meanwhile.
func compact(events []event) []event {
	var split []event
	for _, e := range events {
		if e.op != opMove {
			split = append(split, e)
			continue
		}
		deleted, created := e.halves()
		split = append(split, deleted, created)
	}

	// A history has the indexes of the events to keep, each plus one.
	type history struct {
		existed bool
		kept    [opLocate]int
	}
	histories := make(map[name]*history)
	transient := make(map[uint64]int)
	var kept []int
	for i, e := range split {
		if e.op == opLocate {
			kept = append(kept, i+1)
			continue
		}
		h := histories[e.at.name]
		if h == nil {
			h = &history{existed: e.op != opCreate}
			histories[e.at.name] = h
		}
		switch {
		case e.op != opDelete:
			h.kept[e.op] = i + 1
		case h.existed && h.kept[opDelete] == 0:
			h.kept = [opLocate]int{opDelete: i + 1}
		default:
			h.kept = [opLocate]int{opDelete: h.kept[opDelete]}
			transient[e.at.parent] = i + 1
		}
	}
	for _, h := range histories {
		kept = append(kept, h.kept[:]...)
	}
	for _, i := range transient {
		kept = append(kept, i)
	}
	slices.Sort(kept)

	var compacted []event
	for _, i := range kept {
		if i > 0 {
			compacted = append(compacted, split[i-1])
		}
	}
	return compacted
}
