package hostdir

import (
	"path/filepath"
	"syscall"
)

// Birth is when the directory was made, or 0 if the host does not tell.
func (d *Dir) Birth() int64 {
	info, err := d.top.Lstat(filepath.Join(d.rel, "."))
	if err != nil {
		return 0
	}
	return info.Sys().(*syscall.Win32FileAttributeData).CreationTime.Nanoseconds()
}

// IsMerged is false, as Windows has no overlayfs.
func (*Dir) IsMerged() bool { return false }
