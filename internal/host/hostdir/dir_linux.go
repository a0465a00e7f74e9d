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

func exchange(fromDir int, from string, toDir int, to string) error {
	return unix.Renameat2(fromDir, from, toDir, to, unix.RENAME_EXCHANGE)
}

// Birth is when the directory was made, or 0 if the host does not tell.
func (d *Dir) Birth() int64 {
	var st unix.Statx_t
	if unix.Statx(d.fd, "", unix.AT_EMPTY_PATH, unix.STATX_BTIME, &st) != nil || st.Mask&unix.STATX_BTIME == 0 {
		return 0
	}
	return nanoseconds(st.Btime.Sec, int64(st.Btime.Nsec))
}
