package native

import (
	"bytes"
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/vfsmirror/vfsmirror/adapter/fusefs"
	"github.com/vfsmirror/vfsmirror/internal/host/mountpoint"
	"github.com/vfsmirror/vfsmirror/sandbox"
	"github.com/vfsmirror/vfsmirror/sandbox/internal/message"
)

// Check reports what this machine lacks to run programs, as far as that can be told without
// running one. The error wraps [ErrUnavailable].
func Check() error {
	if _, err := mountpoint.Check(""); errors.Is(err, fusefs.ErrNoFUSE) {
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	_, err := findBubblewrap()
	return err
}

func findBubblewrap() (string, error) {
	if _, err := newestRuleset(); err != nil {
		return "", err
	}
	bwrap, err := exec.LookPath("bwrap")
	if err != nil {
		return "", fmt.Errorf("%w: bwrap was not found; install the package bubblewrap", ErrUnavailable)
	}
	return bwrap, nil
}

// A process is one run of bubblewrap, and the connection to the first process inside it.
type process struct {
	bwrap     *exec.Cmd
	complaint bytes.Buffer // bubblewrap's standard error
	streams   *streams
	inherited []*os.File // ours to close once bubblewrap has started
	control   *os.File
	onMissing func() string // what to add if the status is 127

	mu      sync.Mutex
	encoder *gob.Encoder
}

func start(ctx context.Context, c *Cmd) (*process, error) {
	if len(c.Args) == 0 {
		return nil, errors.New("there is no program to run")
	}
	bwrap, err := findBubblewrap()
	if err != nil {
		return nil, err
	}
	v := &view{aliases: make(map[string]string)}
	defer v.close()
	s, err := plan(ctx, c, v)
	if err != nil {
		return nil, err
	}
	p := &process{bwrap: &exec.Cmd{Path: bwrap, Args: []string{"bwrap"}}}
	p.streams, err = openStreams(c)
	if err != nil {
		return nil, err
	}
	if err := p.launch(c, v, s); err != nil {
		p.streams.abandon()
		return nil, err
	}
	// Bubblewrap is at work meanwhile.
	s.Links, s.Rules = v.links(), append(v.rules(), p.streams.rules()...)
	s.Advice = message.Printable(v.findHidden(c.Args[0], s.SearchPath))
	context.AfterFunc(ctx, func() { p.control.Close() })
	if err := p.handshake(s); err != nil {
		p.streams.abandon()
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	p.onMissing = func() string { return strings.Join(v.hiddenOnPath(s.SearchPath), ", ") }
	p.streams.relay()
	return p, nil
}

// inherit passes a file to bubblewrap, and returns its descriptor there.
func (p *process) inherit(file *os.File) int {
	p.bwrap.ExtraFiles = append(p.bwrap.ExtraFiles, file)
	return 2 + len(p.bwrap.ExtraFiles)
}

// handOver is inherit for a file that is of no further use here.
func (p *process) handOver(file *os.File) int {
	p.inherited = append(p.inherited, file)
	return p.inherit(file)
}

// launch starts bubblewrap.
func (p *process) launch(c *Cmd, v *view, s *spec) (err error) {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	_ = unix.SetNonblock(ends[0], true) // so that closing it ends a read
	p.control = os.NewFile(uintptr(ends[0]), "control")
	p.encoder = gob.NewEncoder(p.control)
	p.handOver(os.NewFile(uintptr(ends[1]), "control"))
	defer func() {
		for _, file := range p.inherited {
			file.Close()
		}
		if err != nil {
			p.control.Close()
		}
	}()
	executable, err := os.OpenFile("/proc/self/exe", unix.O_PATH, 0)
	if err != nil {
		return err
	}
	p.handOver(executable)
	p.inherit(p.streams.files[2])
	for i, port := range c.Ports {
		if c.Host.Network && port.Host == port.Program {
			continue // it is the host's already
		}
		listener, err := listen(&c.Ports[i])
		if err != nil {
			return err
		}
		s.Ports = append(s.Ports, forward{FD: p.handOver(listener), Port: port.Program})
	}

	args := []string{"--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-cgroup", "--as-pid-1", "--cap-drop", "ALL"}
	if !c.Host.Network {
		args = append(args, "--unshare-net")
	}
	if os.Geteuid() == 0 { // for protectDevices and dropCapabilities
		args = append(args, "--cap-add", "CAP_SYS_ADMIN", "--cap-add", "CAP_SETPCAP")
	}
	args = append(args, v.arguments(p.inherit)...)
	p.bwrap.Args = append(append(p.bwrap.Args, args...), "--", fmt.Sprint("/proc/self/fd/", executableFD), initArgument)
	p.bwrap.Env, p.bwrap.Dir = []string{}, "/"
	p.bwrap.Stdin, p.bwrap.Stdout, p.bwrap.Stderr = p.streams.files[0], p.streams.files[1], &p.complaint
	p.bwrap.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // away from the caller's terminal and its signals
	s.Terminal = p.streams.terminal != nil
	return p.bwrap.Start()
}

// handshake has the first process start the program. If it fails, bubblewrap has ended.
func (p *process) handshake(s *spec) error {
	var result outcome
	err := p.encoder.Encode(s)
	if err == nil {
		err = gob.NewDecoder(p.control).Decode(&result)
	}
	if err == nil && result.Failure == "" {
		return nil
	}
	p.control.Close()
	ended := p.bwrap.Wait()
	if err == nil {
		return result.err()
	}
	return explain(cmp.Or(strings.TrimSpace(p.complaint.String()), fmt.Sprint("bwrap: ", ended)))
}

// explain adds the fix to what bubblewrap said as it failed.
func explain(complaint string) error {
	has := func(text string) bool { return strings.Contains(complaint, text) }
	switch {
	case has("Unknown option"):
		return fmt.Errorf("%w: update bubblewrap to 0.10 or later (%s)", ErrUnavailable, complaint)
	case has("namespace") || has("uid map") || has("RTM_NEWADDR") || has("mount proc") || has("make / slave"):
		return fmt.Errorf("%w: user namespaces are not allowed; allow them with the sysctls user.max_user_namespaces and "+
			"kernel.apparmor_restrict_unprivileged_userns, or in the container's security profile (%s)", ErrUnavailable, complaint)
	}
	return errors.New(complaint)
}

func (p *process) signal(signal os.Signal) error {
	number, ok := signal.(syscall.Signal)
	if !ok {
		return fmt.Errorf("unknown signal %v", signal)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.encoder.Encode(number) != nil {
		return os.ErrProcessDone
	}
	return nil
}

// wait returns the status once every process of the run is gone.
func (p *process) wait() int {
	_ = p.bwrap.Wait() // the status says it all
	p.control.Close()
	status := p.bwrap.ProcessState.ExitCode()
	if status < 0 { // someone has killed bubblewrap itself
		return sandbox.StatusKilled
	}
	return status
}

// drain returns once the output has been passed on.
func (p *process) drain() error {
	if p.bwrap.ProcessState.ExitCode() == sandbox.StatusNotFound {
		if dirs := p.onMissing(); dirs != "" {
			fmt.Fprintf(p.streams.files[2], "vfsmirror: if a program was not found, add --ro for it; these directories of PATH are hidden: %s\n", message.Printable(dirs))
		}
	}
	return p.streams.finish()
}
