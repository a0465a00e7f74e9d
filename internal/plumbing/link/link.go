// Package link lets package plumbing reach into memvfs, which cannot import it.
package link

// Internals returns the hidden side of a *memvfs.FS, which is a plumbing.Tree. Package memvfs sets it.
var Internals func(fsys any) any
