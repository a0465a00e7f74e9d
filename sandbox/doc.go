// Package sandbox runs commands over a memvfs tree, each under its own grants.
//
// A [Command] is a Go function, and a [Process] is one run of it. A [Sandbox] finds commands by
// name and starts them as package os/exec starts programs. The command landlock-run narrows what
// its child may touch; [Confine] does the same for Go code.
//
// Most programs get their Sandbox from shell.New, which adds a shell and the usual utilities.
//
// This is no kernel boundary: a command is confined because it reaches files only through
// [Process.FS].
package sandbox
