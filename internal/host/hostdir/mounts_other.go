//go:build !linux

package hostdir

// isSession is false, as only Linux mounts sessions.
func isSession(uint64) bool { return false }

// OnSession is false, likewise.
func OnSession(string) bool { return false }
