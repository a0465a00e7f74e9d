// Package crashsim tests a store against crashes, failing calls and damage on a simulated disk.
//
// A store's tests give it a [Boot] function, which puts the store on a [Machine]. A store that takes
// its files as an interface uses [Machine.Open]. One that insists on real files runs in a directory,
// and reports what each call did to the machine's [Disk]. Then:
//
//	crashsim.Crashes(t, boot, 1000) // at every call, and again during recovery
//	crashsim.Faults(t, boot, 2, 1)  // every call fails in turn, in every way
//	crashsim.Forks(t, boot, 2, 1)   // both, while a store is made from another
//	crashsim.Damages(t, boot, 1000, crashsim.Harms)
//
// Random sessions write, flush, import, keep notes, use snapshots, close and compact. A crash keeps a
// random share of the unsynced blocks, sectors, sizes and names, and sometimes part of a sector. A bbolt
// commit counts as its data pages, a sync, its meta page and a sync. Some crashes follow a kill, which
// leaves the unsynced changes for a later power cut to take. Each state must hold the tree, inode numbers,
// times and notes of a commit since the last acknowledged flush, and every acknowledged snapshot.
//
// A call fails in one of four ways: before it starts, after it is done, without its sync, or with a sync
// that drops the data but leaves it readable.
//
// Everything follows from the seed in the subtest's name, apart from clocks and the order of maps.
package crashsim
