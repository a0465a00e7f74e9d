package live

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// checkPeer fails unless the process at the other end of a socket can open all that this one can.
func checkPeer(socket int) error {
	peer, err := unix.GetsockoptUcred(socket, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return err
	}
	if int(peer.Uid) != os.Geteuid() {
		return errors.New("the client runs as another user")
	}
	proc := fmt.Sprint("/proc/", peer.Pid)
	for _, view := range []string{"/ns/mnt", "/ns/user", "/root"} {
		theirs, _ := os.Stat(proc + view)
		ours, _ := os.Stat("/proc/self" + view)
		if !os.SameFile(theirs, ours) {
			return errors.New("the client runs in another container or sandbox")
		}
	}
	theirs, err := readRights(proc)
	if err != nil {
		return err
	}
	ours, err := readRights("/proc/self")
	if err != nil {
		return err
	}
	if !theirs.include(ours) {
		return errors.New("the client runs with fewer rights")
	}
	return nil
}

// rights are what decides, besides its user, which files a process can open.
type rights struct {
	groups       []string
	capabilities uint64
	confined     bool // it has given up gaining rights, as Landlock requires
}

func readRights(proc string) (r rights, _ error) {
	status, err := os.ReadFile(proc + "/status")
	if err != nil {
		return r, err
	}
	for line := range strings.Lines(string(status)) {
		name, value, _ := strings.Cut(line, ":")
		switch name {
		case "Gid", "Groups":
			r.groups = append(r.groups, strings.Fields(value)...)
		case "CapEff":
			r.capabilities, err = strconv.ParseUint(strings.TrimSpace(value), 16, 64)
		case "NoNewPrivs":
			r.confined = strings.TrimSpace(value) != "0"
		}
	}
	return r, err
}

func (r rights) include(other rights) bool {
	lacksGroup := slices.ContainsFunc(other.groups, func(group string) bool { return !slices.Contains(r.groups, group) })
	needsGroups := r.capabilities&(1<<unix.CAP_DAC_OVERRIDE) == 0
	if lacksGroup && needsGroups || other.capabilities&^r.capabilities != 0 {
		return false
	}
	return other.confined || !r.confined
}
