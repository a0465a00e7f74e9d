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
// Everything follows from the seed in the subtest's name, apart from clocks and the order of maps.
package crashsim
