// Package memvfs is a file system that answers from memory.
//
// [FS] has the functions of package os and [File] the methods of os.File, with the results and
// errno values of Linux. Every operation that changes the tree is one [Commit] of [Record] values,
// which goes to the [VfsMutationSink] and to each [Subscription] in the same order.
//
// Most programs get their FS from package mirror, which keeps it in a store. A [Builder] is
// for those who write a store.
//
// Locks are taken in this order: File.mu, tree.mu, then Subscription.mu or the sink's own lock,
// and last those that guard content. No I/O is done under tree.mu.
package memvfs
