// Package fusefs mounts a [memvfs.FS] on Linux, so that any program can use it.
//
// It speaks go-fuse's raw protocol, since the tree already has what go-fuse's node layer would
// add: inodes whose numbers are never reused, which serve as the kernel's node ids. The kernel
// caches names, attributes, listings and content until it is told of a change made elsewhere.
//
// A process should leave its own mount to other processes. If it maps a file there, or starts a
// child with its directory or executable there, it can wait for itself for ever.
package fusefs
