// Package watch reports changes to a [memvfs.FS] as they are committed.
//
// [Watch] calls a handler and [Events] is an iterator. [Follow] reads a growing file, and
// [StatWatchers] compare a path's metadata at an interval. All of them follow a path, not an
// inode: they outlive its removal and replacement, and go where its symlinks lead. None can slow
// a writer; one that falls too far behind is told so.
package watch
