// Package vfsmirror has no API of its own. Start with package mirror, which opens a session, and
// package memvfs, which is its file system.
package vfsmirror
