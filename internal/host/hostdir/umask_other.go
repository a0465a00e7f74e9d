//go:build !linux

package hostdir

import "io/fs"

// umask is the usual one: to read it would change it for a moment under all other goroutines.
func umask() fs.FileMode { return sharedWrite }
