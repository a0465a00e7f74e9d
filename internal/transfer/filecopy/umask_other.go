//go:build !linux

package filecopy

import "io/fs"

// umask is the usual one: to read it would change it for a moment under all other goroutines.
func umask() fs.FileMode { return SharedWrite }
