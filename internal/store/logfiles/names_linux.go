package logfiles

import (
	"errors"
	"fmt"
	"net"
	"strings"
	"syscall"
)

const socketNameSize = 108

// occupyNames takes the abstract socket, which is the whole lock where Node has no flock(1), and its
// short form, which release 0.1.0 holds under Node 22 and later.
func (f *hostFile) occupyNames() error {
	info, err := f.Stat()
	if err != nil {
		return err
	}
	stat := info.Sys().(*syscall.Stat_t)
	short := fmt.Sprintf("@vfsmirror-%d-%d", stat.Dev, stat.Ino)
	for _, name := range []string{short + strings.Repeat("\x00", socketNameSize-len(short)), short} {
		listener, err := net.ListenUnix("unix", &net.UnixAddr{Net: "unix", Name: name})
		if errors.Is(err, syscall.EADDRINUSE) {
			return errInUse
		}
		if err != nil {
			return err
		}
		f.names = append(f.names, listener)
	}
	return nil
}
