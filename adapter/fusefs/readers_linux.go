package fusefs

import (
	"bytes"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"

	"golang.org/x/sys/unix"
)

const (
	// maxPreemption is how long a thread that is ready to run is taken to wait for a processor at most.
	maxPreemption = 5 * time.Second
	// enoughRunning is far more than it takes a thread to get from a page to the size.
	enoughRunning = 100 * time.Microsecond
)

// recentReaders are the threads that have lately asked for a file's pages.
type recentReaders []reader

type reader struct {
	thread   uint32
	at       time.Time
	answered chan struct{}
}

func (rs *recentReaders) add(thread uint32, now time.Time) (answered chan struct{}) {
	*rs = slices.DeleteFunc(*rs, func(r reader) bool {
		return (r.thread == thread || now.Sub(r.at) > maxPreemption) && r.isAnswered()
	})
	answered = make(chan struct{})
	*rs = append(*rs, reader{thread, now, answered})
	return answered
}

func (r reader) isAnswered() bool {
	select {
	case <-r.answered:
		return true
	default:
		return false
	}
}

// await returns once each has its answer, and has then been seen asleep or has run for a while.
//
// A read takes a page first and the size second, with no lock held. One that has waited for its page
// often loses the processor just between the two, and would go on with the zeros past the old end
// and a size that covers them. A thread that sleeps is not at that point.
func (rs recentReaders) await() {
	deadline := time.Now().Add(maxPreemption)
	for _, r := range rs {
		select {
		case <-r.answered:
		case <-time.After(time.Until(deadline)):
		}
	}
	for _, r := range rs {
		if stateOf(r.thread) != runnable {
			continue
		}
		before := timeRun(r.thread)
		for time.Now().Before(deadline) && timeRun(r.thread)-before < enoughRunning && stateOf(r.thread) == runnable {
			pause()
		}
	}
}

// timeRun is how long a thread has had a processor, or 0 if that cannot be seen.
func timeRun(thread uint32) time.Duration {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/schedstat", thread))
	first, _, _ := bytes.Cut(stat, []byte(" "))
	nanoseconds, _ := strconv.ParseInt(string(first), 10, 64)
	return time.Duration(nanoseconds)
}

// An answer is the result of a read. As it has Slices, go-fuse calls Done only after it has sent it.
type answer struct {
	data     []byte
	answered chan struct{}
}

func (a answer) Bytes([]byte) ([]byte, fuse.Status) { return a.data, fuse.OK }
func (a answer) Slices() ([][]byte, fuse.Status)    { return [][]byte{a.data}, fuse.OK }
func (a answer) Size() int                          { return len(a.data) }
func (a answer) Done()                              { close(a.answered) }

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
