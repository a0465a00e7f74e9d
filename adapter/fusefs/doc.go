// Package fusefs mounts a [memvfs.FS] on Linux, so that any program can use it.
//
// A process should leave its own mount to other processes. If it maps a file there, or starts a
// child with its directory or executable there, it can wait for itself for ever.
//
// # How it works
//
// It speaks go-fuse's raw protocol, since the tree already has what go-fuse's node layer would
// add: inodes whose numbers are never reused, which serve as the kernel's node ids. The kernel
// caches names, attributes, listings and content, and opens files without asking, so a warm read
// costs what it does on a disk.
//
// A notifier follows the changes that are made elsewhere. It tells the kernel what to drop from
// its caches, and then repeats each change through the mount, which is the only way to raise an
// inotify event. The server knows those requests by their thread, and commits nothing for them.
//
// Until the notifier has caught up with a file, requests are answered from its view, which is the
// file as the kernel has it. Reads from the kernel's cache take no lock, so a change of size also
// waits for the file's readers. FIFOs and sockets are kept beside the tree, and go with the mount.
//
// Locks are taken in this order: the notifier's, the node table's, a view's, the tree's. None is
// held while the kernel is told of a change, since that can wait for a request in progress.
package fusefs
