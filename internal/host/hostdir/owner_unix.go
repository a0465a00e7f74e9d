//go:build (linux || darwin) && !portable

package hostdir

import (
	"bytes"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// An Ownership is what a host's file has and a tree does not hold: its owner, its group and its
// extended attributes, among them its ACL. A file that replaces it takes them over.
type Ownership struct {
	uid, gid int
	xattrs   map[string][]byte
}

// maxXattr is the limit of Linux, both on a value and on the list of names.
const maxXattr = 64 << 10

// Ownership returns as much as can be read of that of a file or symlink, or nil.
func (d *Dir) Ownership(name string) *Ownership {
	var st unix.Stat_t
	if unix.Fstatat(d.fd, name, &st, unix.AT_SYMLINK_NOFOLLOW) != nil {
		return nil
	}
	o := &Ownership{uid: int(st.Uid), gid: int(st.Gid)}
	if st.Mode&unix.S_IFMT != unix.S_IFREG {
		return o
	}
	fd, err := d.open(name, unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_NOCTTY, 0)
	if err == nil {
		o.xattrs = readXattrs(fd)
		unix.Close(fd)
	}
	return o
}

func readXattrs(fd int) map[string][]byte {
	size, err := unix.Flistxattr(fd, nil)
	if err != nil || size == 0 {
		return nil
	}
	buf, xattrs := make([]byte, maxXattr), make(map[string][]byte)
	size, err = unix.Flistxattr(fd, buf)
	if err != nil {
		return nil
	}
	for name := range strings.SplitSeq(string(buf[:size]), "\x00") {
		switch name {
		case "", "security.capability", "security.ima", "security.evm": // these vouch for the old content
			continue
		}
		n, err := unix.Fgetxattr(fd, name, buf)
		if err == nil {
			xattrs[name] = bytes.Clone(buf[:n])
		}
	}
	return xattrs
}

// adopt gives a new entry as much of o as this user may. The file f is nil for a symlink.
func (d *Dir) adopt(name string, f *os.File, o *Ownership) {
	if o == nil {
		return
	}
	for attr, value := range o.xattrs {
		if f != nil {
			_ = unix.Fsetxattr(int(f.Fd()), attr, value, 0)
		}
	}
	err := unix.Fchownat(d.fd, name, o.uid, o.gid, unix.AT_SYMLINK_NOFOLLOW)
	if err != nil {
		_ = unix.Fchownat(d.fd, name, -1, o.gid, unix.AT_SYMLINK_NOFOLLOW)
	}
}
