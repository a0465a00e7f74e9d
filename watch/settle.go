package watch

import (
	"container/list"
	"sync"
	"time"

	"github.com/vfsmirror/vfsmirror/memvfs"
)

// A settler holds the latest event of each changing file. The delay is the same for all, so a
// list in order of last change is also in order of release, and one timer serves it.
type settler struct {
	fsys  *memvfs.FS
	delay time.Duration
	emit  func(Event)

	mu     *sync.Mutex // the watcher's
	queue  list.List   // of *held
	byPath map[string]*list.Element
	timer  *time.Timer // nil unless a release is scheduled
}

type held struct {
	Event
	due time.Time
}

func (s *settler) addLocked(e Event) {
	if e.Type == Overflow || e.Self && e.Kind == memvfs.KindRemove {
		s.clearLocked()
	}
	earlier := s.takeLocked(e.Path)
	if e.Path == "" || e.Existing || e.Kind == memvfs.KindRemove || !e.Mode.IsRegular() {
		s.emit(e)
		return
	}
	if earlier != nil {
		e = merge(earlier.Event, e)
	}
	if s.byPath == nil {
		s.byPath = make(map[string]*list.Element)
	}
	s.byPath[e.Path] = s.queue.PushBack(&held{Event: e, due: time.Now().Add(s.delay)})
	s.scheduleLocked()
}

// merge returns one event for two in a row about the same file.
func merge(first, second Event) Event {
	if second.EntryChanged {
		return second
	}
	if first.Kind == memvfs.KindWrite && second.Kind == memvfs.KindWrite {
		start, end := min(first.Changed.Off, second.Changed.Off), max(first.Changed.End(), second.Changed.End())
		first.Changed, first.Appended = memvfs.Range{Off: start, Len: end - start}, first.Appended && second.Appended
	} else if second.Kind == memvfs.KindWrite {
		return second
	}
	first.Inode, first.Origin = second.Inode, second.Origin
	return first
}

func (s *settler) takeLocked(path string) *held {
	element := s.byPath[path]
	if element == nil {
		return nil
	}
	delete(s.byPath, path)
	return s.queue.Remove(element).(*held)
}

func (s *settler) scheduleLocked() {
	if next := s.queue.Front(); next != nil && s.timer == nil {
		s.timer = time.AfterFunc(time.Until(next.Value.(*held).due), s.release)
	}
}

func (s *settler) release() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.timer = nil
	defer s.scheduleLocked()
	for now := time.Now(); s.queue.Len() > 0 && !s.queue.Front().Value.(*held).due.After(now); {
		// A file that left with its directory had no event of its own to cancel this one.
		e := s.takeLocked(s.queue.Front().Value.(*held).Path).Event
		if current, err := s.fsys.Lookup(e.Path); err == nil && current.Path == e.Path && current.Ino == e.Ino {
			s.emit(e)
		}
	}
}

func (s *settler) clearLocked() {
	s.queue.Init()
	s.byPath = nil
	if s.timer != nil && s.timer.Stop() {
		s.timer = nil
	}
}
