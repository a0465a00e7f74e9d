package fusefs

import (
	"bytes"
	"fmt"
	"os"
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

// The states of a thread, as proc_pid_stat(5) has them.
const (
	runnable       = 'R'
	waitingForLock = 'D'
)

// threadFile returns nothing for a thread that cannot be seen.
func threadFile(thread uint32, name string) []byte {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/%s", thread, name))
	return text
}

func stateOf(thread uint32) byte {
	stat := threadFile(thread, "stat")
	_, afterName, found := bytes.Cut(stat[max(0, bytes.LastIndexByte(stat, ')')):], []byte(" "))
	if !found || len(afterName) == 0 {
		return 0
	}
	return afterName[0]
}

// runTimeOf is the processor time of a thread, as of the last tick or switch.
func runTimeOf(thread uint32) (used time.Duration) {
	_, _ = fmt.Sscan(string(threadFile(thread, "schedstat")), &used)
	return used
}

// pause lets other threads run. Go's own timers would take a millisecond.
func pause() {
	runtime.Gosched()
	_ = unix.Nanosleep(&unix.Timespec{Nsec: 1}, nil)
}
