package native

import (
	"errors"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// A terminal joins the user's terminal to one that is the program's alone. On the user's own, the
// program could type commands for the user's shell to find.
type terminal struct {
	keyboard, master *os.File
	resized          chan os.Signal
	cooked           *term.State
	ended, end       *os.File // a pipe whose closing ends the reading of keys
}

func (s *streams) openTerminal(keyboard, screen *os.File) error {
	master, slave, err := pty.Open()
	if err != nil {
		return err
	}
	s.theirs, s.ours = append(s.theirs, slave), append(s.ours, master)
	t := &terminal{keyboard: keyboard, master: master, resized: make(chan os.Signal, 1)}
	t.ended, t.end, err = os.Pipe()
	if err != nil {
		return err
	}
	s.ours = append(s.ours, t.ended, t.end)
	s.terminal, s.files[0], s.files[1] = t, slave, slave
	s.input = func() { _, _ = io.Copy(struct{ io.Writer }{master}, t) }
	s.outputs = append(s.outputs, func() error {
		_, err := io.Copy(screen, master)
		if errors.Is(err, syscall.EIO) { // a terminal's end of file
			return nil
		}
		return err
	})
	return pty.InheritSize(keyboard, master)
}

// inForeground reports whether this process may read from a terminal without being stopped.
func inForeground(tty *os.File) bool {
	group, err := unix.IoctlGetUint32(int(tty.Fd()), unix.TIOCGPGRP)
	return err != nil || int(group) == unix.Getpgrp() // it fails if tty does not control this process
}

// takeOver leaves the meaning of each key to the program's terminal.
func (t *terminal) takeOver() {
	t.cooked, _ = term.MakeRaw(int(t.keyboard.Fd())) // if it has hung up, so does the first read
	signal.Notify(t.resized, syscall.SIGWINCH)
	go func() {
		for range t.resized {
			_ = pty.InheritSize(t.keyboard, t.master)
		}
	}()
}

func (t *terminal) giveBack() {
	t.end.Close()
	signal.Stop(t.resized)
	close(t.resized)
	if t.cooked != nil {
		_ = term.Restore(int(t.keyboard.Fd()), t.cooked) // nothing more can be done for it
	}
}

// Read returns keys until giveBack, and leaves those that come later to the terminal's next reader.
func (t *terminal) Read(buf []byte) (int, error) {
	err := withFD(t.ended, func(ended int) error {
		for {
			ready := []unix.PollFd{{Fd: int32(ended), Events: unix.POLLIN}, {Fd: int32(t.keyboard.Fd()), Events: unix.POLLIN}}
			_, err := unix.Poll(ready, -1)
			switch {
			case errors.Is(err, unix.EINTR):
			case err == nil && ready[0].Revents != 0:
				return io.EOF
			default:
				return err
			}
		}
	})
	if err != nil {
		return 0, err
	}
	return t.keyboard.Read(buf)
}
