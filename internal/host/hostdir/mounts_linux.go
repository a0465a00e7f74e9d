package hostdir

import (
	"slices"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
)

func isSession(dev uint64) bool { return isMountedAs(dev, "fuse.vfsmirror") }

func isMountedAs(dev uint64, fsType string) bool {
	mounts, _ := mountinfo.GetMounts(mountinfo.FSTypeFilter(fsType)) // without /proc, none is known
	return slices.ContainsFunc(mounts, func(m *mountinfo.Info) bool { return unix.Mkdev(uint32(m.Major), uint32(m.Minor)) == dev })
}
