package fusefs

import (
	"bytes"
	"fmt"
	"os"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// maxPreemption is how long a thread that is ready to run is taken to wait for a processor at most.
const maxPreemption = 50 * time.Millisecond

// recentReaders are the threads that have just asked for a file's pages.
type recentReaders []reader

type reader struct {
	thread uint32
	at     time.Time
}

func (rs *recentReaders) add(thread uint32, now time.Time) {
	*rs = slices.DeleteFunc(*rs, func(r reader) bool { return r.thread == thread || now.Sub(r.at) > maxPreemption })
	*rs = append(*rs, reader{thread, now})
}

// await returns once each has been seen asleep.
//
// A read takes a page first and the size second, with no lock held. One that has waited for its page
// often loses the processor just between the two, and would go on with the zeros past the old end
// and a size that covers them. A thread that sleeps is not at that point.
func (rs recentReaders) await() {
	for _, r := range rs {
		for time.Since(r.at) < maxPreemption && stateOf(r.thread) == runnable {
			pause()
		}
	}
}

// The states of a thread, as proc_pid_stat(5) has them.
const (
	runnable       = 'R'
	waitingForLock = 'D'
)

// stateOf returns 0 for a thread that cannot be seen.
func stateOf(thread uint32) byte {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/stat", thread))
	_, afterName, found := bytes.Cut(stat[max(0, bytes.LastIndexByte(stat, ')')):], []byte(" "))
	if !found || len(afterName) == 0 {
		return 0
	}
	return afterName[0]
}

// pause lets other threads run. Go's own timers would take a millisecond.
func pause() {
	runtime.Gosched()
	_ = unix.Nanosleep(&unix.Timespec{Nsec: 1}, nil)
}
