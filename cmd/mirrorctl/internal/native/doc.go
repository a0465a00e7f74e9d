// Package native runs a program of the host in a tree, under one of the sandbox's modes. It needs
// Linux.
//
// Two things enforce the mode. Landlock confines the program on the host and in the mount. It has
// no say in chmod or utimes, so the mount is of the guard's view, which covers those in the tree.
//
// Landlock cannot be undone, so [Run] starts this executable again, and the package's init
// function confines that copy and replaces it with the program.
package native
