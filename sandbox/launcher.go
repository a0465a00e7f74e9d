package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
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
	grants, argv, err := ParseLauncherArgs(p.Args[1:])
	if err != nil {
		return fail("usage error: %v", err)
	}
	child := p.Child(argv...)
	if root, failed := errors.AsType[*fs.PathError](child.FS.confine(grants)); failed {
		return fail("cannot open rule path: %s: %s", root.Path, Describe(root.Err))
	}
	status, err := child.Run(ctx)
	if err != nil {
		return fail("exec failed: %s", Describe(err))
	}
	return status
}

// ParseLauncherArgs reads the arguments of a landlock-run that is to run a command.
func ParseLauncherArgs(args []string) (g Grants, argv []string, err error) {
	for len(args) > 0 && args[0] != "--" {
		switch flag := args[0]; {
		case flag == "--probe":
			return g, nil, errors.New("--probe takes no other arguments")
		case flag != "--ro" && flag != "--rw":
			return g, nil, fmt.Errorf("unknown argument: %s", flag)
		case len(args) == 1:
			return g, nil, fmt.Errorf("%s requires a path", flag)
		case flag == "--ro":
			g.ReadOnly, args = append(g.ReadOnly, args[1]), args[2:]
		default:
			g.ReadWrite, args = append(g.ReadWrite, args[1]), args[2:]
		}
	}
	if len(args) < 2 {
		return g, nil, errors.New("missing `-- <argv>...` command")
	}
	return g, args[1:], nil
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
