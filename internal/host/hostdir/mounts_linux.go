package hostdir

import (
	"path/filepath"
	"slices"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
)

const sessionType = "fuse.vfsmirror"

func isSession(dev uint64) bool { return isMountedAs(dev, sessionType) }

// MountedSessions returns the directories on which a session is mounted.
func MountedSessions() (dirs []string) {
	mounts, _ := mountinfo.GetMounts(mountinfo.FSTypeFilter(sessionType)) // without /proc, none is known
	for _, m := range mounts {
		dirs = append(dirs, m.Mountpoint)
	}
	return dirs
}

// OnSession reports whether an absolute path, which need not exist yet, is in a mounted session.
func OnSession(path string) bool {
	var stat unix.Stat_t
	for unix.Stat(path, &stat) != nil && path != "/" {
		path = filepath.Dir(path)
	}
	return isSession(stat.Dev)
}

func isMountedAs(dev uint64, fsType string) bool {
	mounts, _ := mountinfo.GetMounts(mountinfo.FSTypeFilter(fsType)) // without /proc, none is known
	return slices.ContainsFunc(mounts, func(m *mountinfo.Info) bool { return unix.Mkdev(uint32(m.Major), uint32(m.Minor)) == dev })
}
