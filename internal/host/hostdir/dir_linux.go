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

// IsMerged reports whether this is a directory of overlayfs that has a part in a lower layer. The
// first change in such a directory gives it a new birth time.
func (d *Dir) IsMerged() bool {
	var host unix.Statfs_t
	if unix.Fstatfs(d.fd, &host) != nil || host.Type != unix.OVERLAYFS_SUPER_MAGIC {
		return false
	}
	st, err := d.Lstat(".")
	return err == nil && st.Links == 1
}

func lacksModes(fd int) bool {
	var (
		host unix.Statfs_t
		st   unix.Stat_t
	)
	if unix.Fstatfs(fd, &host) != nil || unix.Fstat(fd, &st) != nil {
		return false
	}
	openToAll := st.Mode&0o7777 == 0o777
	switch uint32(host.Type) {
	case unix.EXFAT_SUPER_MAGIC, unix.MSDOS_SUPER_MAGIC:
		return true
	case unix.V9FS_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC: // a drive of Windows, as under WSL
		return openToAll
	case unix.FUSE_SUPER_MAGIC: // exFAT or NTFS
		return isMountedAs(st.Dev, "fuseblk")
	}
	return false
}
