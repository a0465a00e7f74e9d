package follow

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"time"

	"github.com/vfsmirror/vfsmirror/mirror"
	"github.com/vfsmirror/vfsmirror/mirror/live"
	"github.com/vfsmirror/vfsmirror/watch"
)

// A probe reads a store that nobody owns. Loading a large store takes longer than an application
// waits for it, and cannot be interrupted, so a copy of the program does it. That copy exits, and so
// lets go of the store, as soon as a writer leaves its lock file there.
type probe struct {
	Store, Path string
	Watch       watch.Options
	Tail        bool
	Cursor      cursor
}

// A probeResult is what a probe found.
type probeResult struct {
	Listed []live.Event
	Data   []byte
	Cursor cursor // at the start of Data
	More   bool   // another probe would find more
	Failed *probeError
}

const (
	probeArgument   = "--answer-probe" // the copy's only one
	yieldCheckEvery = 5 * time.Millisecond
	exitYielded     = 75
)

var errYielded = errors.New("a writer wants the store")

// A probeError keeps an error's text, and which of probeCauses it matches.
type probeError struct {
	Text  string
	Cause int
}

var probeCauses = []error{mirror.ErrInUse, mirror.ErrDamaged, mirror.ErrNewerFormat, mirror.ErrNotStore, fs.ErrNotExist}

func (e *probeError) Error() string        { return e.Text }
func (e *probeError) Is(target error) bool { return e.Cause >= 0 && target == probeCauses[e.Cause] }

// IsProbe reports whether this process is a probe. If so, it must call [AnswerProbe] and nothing else.
func IsProbe() bool { return len(os.Args) == 2 && os.Args[1] == probeArgument }

// runProbe runs the copy. It fails with errYielded if that made room for a writer.
func runProbe(ctx context.Context, p probe, stderr io.Writer) (result probeResult, _ error) {
	self, err := os.Executable()
	if err != nil {
		return result, err
	}
	var in bytes.Buffer
	if err := gob.NewEncoder(&in).Encode(p); err != nil {
		return result, err
	}
	cmd := exec.CommandContext(ctx, self, probeArgument)
	cmd.Stdin, cmd.Stderr = &in, stderr
	out, err := cmd.Output()
	switch {
	case ctx.Err() != nil:
		return result, ctx.Err()
	case cmd.ProcessState.ExitCode() == exitYielded:
		return result, errYielded
	case err == nil:
		err = gob.NewDecoder(bytes.NewReader(out)).Decode(&result)
	}
	switch {
	case err != nil:
		return result, fmt.Errorf("read %s: %v", p.Store, err) //nolint:errorlint // it says nothing of the store
	case result.Failed != nil:
		return result, result.Failed
	}
	return result, nil
}

// AnswerProbe is the whole life of the copy. It opens the store with opts, which must be read-only.
func AnswerProbe(opts *mirror.Options, notice Notice) error {
	signal.Notify(make(chan os.Signal, 1)) // Ctrl-Z must not stop it with the store held
	var p probe
	if err := gob.NewDecoder(os.Stdin).Decode(&p); err != nil {
		return err
	}
	stop := onChange(p.Store, func() { os.Exit(exitYielded) })
	result, err := p.read(context.Background(), opts, notice)
	stop()
	if err != nil {
		cause := slices.IndexFunc(probeCauses, func(cause error) bool { return errors.Is(err, cause) })
		result = probeResult{Failed: &probeError{Text: err.Error(), Cause: cause}}
	}
	return gob.NewEncoder(os.Stdout).Encode(result)
}

// onChange calls do if any file of the store comes, goes or changes before stop is called.
func onChange(store string, do func()) (stop func()) {
	ctx, stop := context.WithCancel(context.Background())
	before := fingerprint(store)
	go func() {
		for ctx.Err() == nil {
			if fingerprint(store) != before && ctx.Err() == nil {
				do()
				return
			}
			time.Sleep(yieldCheckEvery)
		}
	}()
	return stop
}

func (p probe) read(ctx context.Context, opts *mirror.Options, notice Notice) (result probeResult, _ error) {
	m, err := mirror.Open(ctx, p.Store, opts)
	if err != nil {
		return result, err
	}
	defer m.Close()
	if p.Tail {
		w := tailer{notice: notice, path: p.Path, cursor: p.Cursor}
		result.Data, result.More, err = w.resume(ctx, live.Local(m, nil), probeBytes)
		result.Cursor = w.cursor
		return result, err
	}
	for e, err := range live.Local(m, nil).Watch(ctx, p.Path, &p.Watch) {
		if err != nil || e.Type == watch.Ready {
			return result, err
		}
		result.Listed = append(result.Listed, e)
	}
	return result, nil
}
