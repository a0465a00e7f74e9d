package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/vfsmirror/vfsmirror/sandbox/internal/message"
)

const launcherName = "landlock-run"

// launch is landlock-run.
func launch(ctx context.Context, p *Process) int {
	fail := func(format string, args ...any) int {
		p.Errorf(format, args...)
		return StatusLauncher
	}
	if slices.Equal(p.Args[1:], []string{"--probe"}) {
		fmt.Fprintln(p.Stdout, "landlock: fully enforced")
		return 0
	}
	grants, argv, err := parseLaunch(p.Args[1:])
	if err != nil {
		return fail("usage error: %v", err)
	}
	child := p.Child(argv...)
	err = child.FS.confine(grants)
	if root, failed := errors.AsType[*fs.PathError](err); failed {
		return fail("cannot open rule path: %s: %s", root.Path, message.Describe(root.Err))
	}
	status, err := child.Run(ctx)
	if err != nil {
		return fail("exec failed: %s", message.Describe(err))
	}
	return status
}

// parseLaunch reads the arguments of landlock-run.
func parseLaunch(args []string) (grants Grants, argv []string, err error) {
	grants.ReadWrite = make([]string, 0, len(args)/2)
	for len(args) > 0 && args[0] != "--" {
		switch flag := args[0]; {
		case flag == "--probe":
			return Grants{}, nil, errors.New("--probe takes no other arguments")
		case flag != "--ro" && flag != "--rw":
			return Grants{}, nil, fmt.Errorf("unknown argument: %s", flag)
		case len(args) == 1:
			return Grants{}, nil, fmt.Errorf("%s requires a path", flag)
		case flag == "--ro":
			grants.ReadOnly = append(grants.ReadOnly, args[1])
		default:
			grants.ReadWrite = append(grants.ReadWrite, args[1])
		}
		args = args[2:]
	}
	if len(args) < 2 {
		return Grants{}, nil, errors.New("missing `-- <argv>...` command")
	}
	return grants, args[1:], nil
}

// Verdict says what the sandbox had to do with a command's result.
type Verdict int

// The verdicts.
const (
	Neither         Verdict = iota // it succeeded, or failed for reasons of its own
	Denied                         // it needed more than its grants
	LauncherFailure                // it never ran
)

func (v Verdict) String() string { return [...]string{"neither", "denied", "launcher failure"}[v] }

// Classify tells a denial and a launcher failure from other results, by an exit status and the
// standard error that went with it. Case is ignored, as native programs write "Permission denied".
//
// A LauncherFailure is status 125 with a line that starts with "landlock-run: ". Any other failure
// that says "permission denied" is Denied, and so is a script that lacks its x bit.
func Classify(status int, stderr []byte) Verdict {
	const prefix = launcherName + ": "
	switch {
	case status == StatusLauncher && (bytes.HasPrefix(stderr, []byte(prefix)) || bytes.Contains(stderr, []byte("\n"+prefix))):
		return LauncherFailure
	case status != 0 && bytes.Contains(bytes.ToLower(stderr), []byte("permission denied")):
		return Denied
	}
	return Neither
}
