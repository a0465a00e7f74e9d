package crashsim

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"syscall"
)

// An effect is how much of a failing call happens.
type effect int

const (
	nothing   effect = iota // it fails before it starts
	completed               // it is done, and says otherwise
	unsynced                // its sync does not happen, and a later one makes up for it
	dropped                 // its sync loses data, which no later one brings back
	effects
)

// A fault is a call that fails. The zero value is none.
type fault struct {
	call    int // counts from 1
	forGood bool
	effect  effect
	errno   syscall.Errno
}

// ways is in how many ways a call can fail.
const ways = 2 * int(effects)

func newFault(call, way int, random *rand.Rand) fault {
	return fault{call, way%2 == 1, effect(way / 2), pick(random, syscall.EIO, syscall.ENOSPC)}
}

func (f fault) String() string {
	return fmt.Sprintf("call %d fails with %q, for good: %t, effect: %s",
		f.call, f.errno, f.forGood, [...]string{"nothing", "completed", "unsynced", "dropped"}[f.effect])
}

// A Machine is a disk whose calls can fail, or be the last before a crash. One goroutine at a time
// may use it.
type Machine struct {
	*Disk
	random   *rand.Rand
	fault    fault
	onStep   func()
	calls    []string
	failures int
	failing  bool // the call that is under way will fail
}

// NewMachine returns a machine that never fails, and calls onStep wherever it could crash.
func NewMachine(disk *Disk, onStep func()) *Machine { return &Machine{Disk: disk, onStep: onStep} }

// Watched reports whether anything will fail or crash. If not, a store need not report its calls.
func (m *Machine) Watched() bool { return m.onStep != nil }

// Step marks a moment inside a call at which the machine could crash.
func (m *Machine) Step() {
	if m.Watched() {
		m.onStep()
	}
}

// Call makes one call that changes the disk, unless it is to fail before it starts.
func (m *Machine) Call(name string, do func() error) (err error) {
	number := len(m.calls) + 1
	m.failing = number == m.fault.call || m.fault.forGood && number > m.fault.call
	if m.failing {
		name += " (fails)"
	}
	m.calls = append(m.calls, name)
	if !m.failing || m.fault.effect != nothing {
		err = do()
		m.Step()
	}
	if m.failing {
		m.failures++
		return fmt.Errorf("injected: %w", m.fault.errno)
	}
	return err
}

// lastCalls tells a failing test's reader where the machine was.
func (m *Machine) lastCalls() string {
	return fmt.Sprintf("call %d, the last of [%s]", len(m.calls), strings.Join(m.calls[max(0, len(m.calls)-12):], ", "))
}

// Sync is the sync that ends a call, and so fails with it. With nil it syncs the names.
func (m *Machine) Sync(f *File) {
	switch succeeds := !m.failing || m.fault.effect == completed; {
	case succeeds && f == nil:
		m.syncNames()
	case succeeds:
		f.Sync()
	case m.fault.effect == dropped && f != nil:
		f.drop(m.random, pick(m.random, 0.5, 1))
	}
}

// A Handle is an open file of a machine. Each of its changes is one call.
type Handle struct {
	machine *Machine
	file    *File
}

// Open opens a file. One that is missing is created, and its name is durable at once.
func (m *Machine) Open(name string) Handle {
	if m.File(name) == nil {
		m.SetName(name, new(File))
		m.syncNames()
	}
	return Handle{m, m.File(name)}
}

// ReadAt implements io.ReaderAt.
func (h Handle) ReadAt(buf []byte, off int64) (int, error) { return h.file.ReadAt(buf, off) }

// WriteAt implements io.WriterAt.
func (h Handle) WriteAt(data []byte, off int64) (int, error) {
	if err := h.call("write", func() { h.file.Write(data, int(off)) }); err != nil {
		return 0, err
	}
	return len(data), nil
}

// Truncate sets the file's size.
func (h Handle) Truncate(size int64) error {
	return h.call("truncate", func() { h.file.Resize(int(size)) })
}

// Sync makes the file's changes durable.
func (h Handle) Sync() error { return h.call("sync", func() { h.machine.Sync(h.file) }) }

// Size is the file's length.
func (h Handle) Size() (int64, error) { return int64(len(h.file.Bytes())), nil }

// Close does nothing.
func (Handle) Close() error { return nil }

func (h Handle) call(name string, do func()) error {
	return h.machine.Call(name, func() error {
		do()
		return nil
	})
}

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }
