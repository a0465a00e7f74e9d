//go:build !portable

package hostdir

import "golang.org/x/sys/unix"

func renameNew(fromDir int, from string, toDir int, to string) error {
	return unix.Renameat2(fromDir, from, toDir, to, unix.RENAME_NOREPLACE)
}

const hasSyncFS = true

// syncFS makes all that was written to d's file system durable.
func (d *Dir) syncFS() error {
	return d.call("syncfs", ".", func() error { return unix.Syncfs(d.fd) })
}
