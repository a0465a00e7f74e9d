package main

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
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

// A glance reads a store that nobody owns. Loading a large store takes longer than an application
// waits for it, and cannot be interrupted, so a copy of mirrorctl does it. That copy exits, and so
// lets go of the store, as soon as a writer leaves its lock file there.
type glance struct {
	Store, Path string
	Watch       watch.Options
	Tail        bool
	Cursor      cursor
}

// A sight is what a glance found.
type sight struct {
	Listed []live.Event
	Data   []byte
	Cursor cursor // at the start of Data
	More   bool   // another glance would find more
	Failed *glanceError
}

const (
	glancerName  = "mirrorctl: glance" // the copy's argv[0]
	giveWayEvery = 5 * time.Millisecond
	exitGaveWay  = 75
)

var errGaveWay = errors.New("a writer wants the store")

// A glanceError keeps an error's text, and which of glanceCauses it matches.
type glanceError struct {
	Text  string
	Cause int
}

var glanceCauses = []error{mirror.ErrInUse, mirror.ErrDamaged, mirror.ErrNewerFormat, mirror.ErrNotStore, fs.ErrNotExist}

func (e *glanceError) Error() string        { return e.Text }
func (e *glanceError) Is(target error) bool { return e.Cause >= 0 && target == glanceCauses[e.Cause] }

func init() {
	if len(os.Args) > 0 && os.Args[0] == glancerName {
		a := &app{stderr: os.Stderr}
		if err := a.answerGlance(); err != nil {
			os.Exit(exitFailed) // nobody is listening
		}
		os.Exit(0)
	}
}

// takeGlance runs the copy. It fails with errGaveWay if that made room for a writer.
func (a *app) takeGlance(ctx context.Context, g glance) (seen sight, _ error) {
	self, err := os.Executable()
	if err != nil {
		return seen, err
	}
	var in bytes.Buffer
	if err := gob.NewEncoder(&in).Encode(g); err != nil {
		return seen, err
	}
	cmd := exec.CommandContext(ctx, self)
	cmd.Args[0], cmd.Stdin, cmd.Stderr = glancerName, &in, a.stderr
	out, err := cmd.Output()
	switch {
	case ctx.Err() != nil:
		return seen, ctx.Err()
	case cmd.ProcessState.ExitCode() == exitGaveWay:
		return seen, errGaveWay
	case err == nil:
		err = gob.NewDecoder(bytes.NewReader(out)).Decode(&seen)
	}
	switch {
	case err != nil:
		return seen, fmt.Errorf("read %s: %v", g.Store, err) //nolint:errorlint // it says nothing of the store
	case seen.Failed != nil:
		return seen, seen.Failed
	}
	return seen, nil
}

// answerGlance is the whole life of the copy.
func (a *app) answerGlance() error {
	signal.Notify(make(chan os.Signal, 1)) // Ctrl-Z must not stop it with the store held
	var g glance
	if err := gob.NewDecoder(os.Stdin).Decode(&g); err != nil {
		return err
	}
	stop := onceTouched(g.Store, func() { os.Exit(exitGaveWay) })
	seen, err := a.see(context.Background(), g)
	stop()
	if err != nil {
		cause := slices.IndexFunc(glanceCauses, func(cause error) bool { return errors.Is(err, cause) })
		seen = sight{Failed: &glanceError{Text: err.Error(), Cause: cause}}
	}
	return gob.NewEncoder(os.Stdout).Encode(seen)
}

// onceTouched calls do if any file of the store comes, goes or changes before stop is called.
func onceTouched(store string, do func()) (stop func()) {
	ctx, stop := context.WithCancel(context.Background())
	before := stamp(store)
	go func() {
		for ; ctx.Err() == nil; time.Sleep(giveWayEvery) {
			if stamp(store) != before && ctx.Err() == nil {
				do()
				return
			}
		}
	}()
	return stop
}

func (a *app) see(ctx context.Context, g glance) (seen sight, _ error) {
	m, err := mirror.Open(ctx, g.Store, a.options(reading))
	if err != nil {
		return seen, err
	}
	defer m.Close()
	if g.Tail {
		t := tailer{app: a, path: g.Path, cursor: g.Cursor}
		seen.Data, seen.More, err = t.resume(ctx, live.Local(m, nil), glanceBytes)
		seen.Cursor = t.cursor
		return seen, err
	}
	// Not the iterator, which would switch threads for each entry: init is locked to its own.
	ctx, listed := context.WithCancel(ctx)
	defer listed()
	w, err := watch.Watch(ctx, m.FS(), g.Path, &g.Watch, func(e watch.Event) {
		if e.Type == watch.Ready {
			listed()
		} else {
			seen.Listed = append(seen.Listed, live.NewEvent(e))
		}
	})
	if err == nil {
		<-w.Done()
	}
	return seen, err
}
