// Package content holds the bytes of files, and decides how long a store keeps them.
//
// A [Rope] is one version of a file: pieces of blocks. A [Block] is in memory, in a store, or in
// both while the [Cache] has room. A [Keeper] owns the blocks of one store, and states the rule by
// which they are deleted.
//
// Locks are taken in this order: Keeper.mu, then Pin.mu or Cache.mu, and last Block.mu. All of
// them may be taken under the tree's lock or a store's, and none is held during I/O.
package content
