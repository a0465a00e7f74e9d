package hostdir

import (
	"io/fs"
	"os"

	"github.com/vfsmirror/vfsmirror/internal/transfer/filecopy"
)

const (
	// OwnerAll is what the owner needs to change a directory's entries.
	OwnerAll fs.FileMode = 0o700
	// Shared is the bits of a mode that are not the owner's.
	Shared fs.FileMode = 0o077

	sharedRead fs.FileMode = 0o044
)

// Modes turns the modes of a tree, which has no umask and no other users, into modes for the host.
// None has a setuid or setgid bit.
type Modes struct {
	exact bool
	mask  fs.FileMode
}

// NewModes reads the umask. With exact, nothing but those two bits is dropped.
func NewModes(exact bool) Modes { return Modes{exact: exact, mask: filecopy.Mask(exact)} }

// New is the mode for an entry that the host does not have yet.
func (m Modes) New(mode fs.FileMode) fs.FileMode {
	if mode.Type() == fs.ModeSymlink {
		return mode
	}
	return mode.Type() | filecopy.SafeMode(mode)&^m.mask
}

// Over is the mode for an entry that the host has with the mode present. Other users get no
// access that present denies them, but they may run what they can read.
func (m Modes) Over(mode, present fs.FileMode) fs.FileMode {
	safe := mode.Type() | filecopy.SafeMode(mode)
	if m.exact {
		return safe
	}
	allowed := present | present&sharedRead>>2
	safe &^= Shared &^ allowed
	if safe&filecopy.SharedWrite != 0 {
		safe |= present & fs.ModeSticky
	}
	return safe
}

// HasModes is false on Windows, and on file systems such as exFAT. There Chmod does nothing, and
// every entry has the usual mode of its type.
func (d *Dir) HasModes() bool { return !d.modeless }

// plain gives an entry the usual mode, if the one that the host tells is made up.
func (d *Dir) plain(st Stat) Stat {
	switch {
	case !d.modeless:
	case st.Mode.IsDir():
		st.Mode = fs.ModeDir | 0o755
	case st.Mode.IsRegular():
		st.Mode = 0o444 | st.Mode&0o200
	}
	return st
}

// ChmodFile sets the mode of a file that was opened in d.
func (d *Dir) ChmodFile(f *os.File, mode fs.FileMode) error {
	if d.modeless {
		return nil
	}
	return f.Chmod(mode)
}
