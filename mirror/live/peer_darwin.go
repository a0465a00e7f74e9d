package live

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// checkPeer fails unless the process at the other end of a socket is of this one's user.
func checkPeer(socket int) error {
	peer, err := unix.GetsockoptXucred(socket, unix.SOL_LOCAL, unix.LOCAL_PEERCRED)
	if err != nil {
		return err
	}
	if int(peer.Uid) != os.Geteuid() {
		return errors.New("the client runs as another user")
	}
	return nil
}
