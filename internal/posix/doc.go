// Package posix holds the rules of file modes and of the usual file commands, which the shell and
// mirrorctl share.
package posix
