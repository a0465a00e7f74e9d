package hostdir

import "sync"

// MountedSession is what a reader calls a [Node] that is Mounted.
const MountedSession = "a mounted session"

// Mounts finds the sessions that are mounted beneath a directory. To read one could copy a session
// into itself. It is good for one scan, on any goroutine, as devices get their numbers anew.
type Mounts struct {
	Top   uint64   // the directory's own device
	known sync.Map // by device
}

// Skip keeps the scan out of an entry that belongs to such a session, unless it is skipped already.
func (m *Mounts) Skip(n *Node) {
	if n.Skip || n.Dev == m.Top {
		return
	}
	is, ok := m.known.Load(n.Dev)
	if !ok {
		is, _ = m.known.LoadOrStore(n.Dev, isSession(n.Dev))
	}
	n.Mounted = is == true
	n.Skip = n.Mounted
}
