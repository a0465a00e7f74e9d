//go:build !windows && (!linux || portable)

package hostdir

// Birth is 0, for unknown. macOS has a birth time, but moves it back to any earlier mtime that is set.
func (*Dir) Birth() int64 { return 0 }

// IsMerged is false, as there is no birth time for overlayfs to change.
func (*Dir) IsMerged() bool { return false }
