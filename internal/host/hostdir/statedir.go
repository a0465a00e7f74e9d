package hostdir

import (
	"errors"
	"io/fs"
	"net/url"
	"os"

	"github.com/vfsmirror/vfsmirror/internal/host/gitguard"
	"github.com/vfsmirror/vfsmirror/internal/transfer/filecopy"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// StateDir is where a sync keeps its own files in a directory. Nothing by that name is ever carried.
const StateDir = ".vfsmirror"

const heldDir = "held"

// Private opens a subdirectory that only its owner can enter, which it makes if need be.
func (d *Dir) Private(name string) (*Dir, error) {
	if err := d.Mkdir(name, OwnerAll); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	return d.Sub(name)
}

// OpenState opens the [StateDir] of d, which it makes if need be, and has git ignore.
func (d *Dir) OpenState() (*Dir, error) {
	state, err := d.Private(StateDir)
	if err != nil {
		return nil, err
	}
	if st, err := state.Lstat(".gitignore"); err == nil && st.Size > 0 {
		return state, nil
	}
	err = state.Overwrite(".gitignore", "*\n", os.O_CREATE)
	if err == nil {
		err = errors.Join(state.Sync(), d.Sync())
	}
	if err != nil {
		state.Close()
		return nil, err
	}
	return state, nil
}

// Overwrite writes a small file in place. It never gets shorter.
func (d *Dir) Overwrite(name, text string, flag int) error {
	f, err := d.OpenFile(name, os.O_WRONLY|flag, 0o600)
	if err != nil {
		return err
	}
	_, err = f.WriteString(text)
	return errors.Join(err, f.Close())
}

// FlatName is one name for a path, between a prefix and a suffix. If it is too long, the path
// loses its start.
func FlatName(prefix, path, suffix string) string {
	escaped := url.QueryEscape(path)
	excess := max(0, len(prefix)+len(escaped)+len(suffix)-memvfs.MaxNameLen)
	return prefix + escaped[excess:] + suffix
}

// HeldPath is where [Dir.Hold] keeps the version of a path.
func HeldPath(path string) string {
	return StateDir + "/" + heldDir + "/" + FlatName("", path, gitguard.HeldSuffix)
}

// Hold keeps a file or symlink that must not get its own path, in place of an earlier version. It is
// a method of the [StateDir].
func (d *Dir) Hold(path string, n *memvfs.Inode, meter *filecopy.Meter) error {
	held, err := d.Private(heldDir)
	if err != nil {
		return err
	}
	defer held.Close()
	_, name := Split(HeldPath(path))
	inert := *n
	inert.Mode = n.Mode.Type() | 0o600
	if held.Has(name, &inert) {
		return nil
	}
	temp := tempName()
	if _, err := held.Create(temp, &inert, CreateOptions{Meter: meter, Sync: true}); err != nil {
		return err
	}
	if err := held.Rename(temp, held, name); err != nil {
		return err
	}
	return errors.Join(held.Sync(), d.Sync())
}
