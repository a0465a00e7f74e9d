//go:build unix

package boltstore_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/vfsmirror/vfsmirror/mirror"
)

// promises is all that the processes on one store have acknowledged.
type promises struct {
	path      string
	exists    bool
	commits   [writerCount]int
	snapshots map[string][writerCount]int
	restored  string
	forkOf    []event // what the fork may be of, if there is one
	forked    bool
	counts    map[eventKind]int
}

func newPromises(path string) *promises {
	return &promises{path: path, snapshots: make(map[string][writerCount]int), counts: make(map[eventKind]int)}
}

func (p *promises) note(e event) {
	for writer, commits := range e.Commits {
		p.commits[writer] = max(p.commits[writer], commits)
	}
	p.counts[e.Kind]++
	switch e.Kind {
	case flushed:
		p.exists = true
	case forking:
		p.forkOf = []event{e}
	case forked:
		p.forked = true
	case snapshot:
		p.exists, p.snapshots[e.Snapshot] = true, e.Commits
	case restored:
		p.restored = e.Snapshot
	}
}

// withdraw notes what a process may have begun to change.
func (p *promises) withdraw(e event) {
	switch e.Kind {
	case deleting:
		delete(p.snapshots, e.Snapshot)
	case restoring:
		p.restored = ""
	case unforking:
		p.forked = false
	case forking:
		p.forkOf = append(p.forkOf, e)
	}
}

// check changes nothing, so that the next process has to recover by itself.
func (p *promises) check(ctx context.Context) error {
	if _, err := mirror.Verify(ctx, p.path, nil); errors.Is(err, fs.ErrNotExist) && !p.exists {
		return nil
	} else if err != nil {
		return err
	}
	m, err := mirror.Open(ctx, p.path, &mirror.Options{ReadOnly: true, Logger: quiet})
	if err != nil {
		return err
	}
	defer m.Close()
	found, err := progress(m.FS())
	if err != nil {
		return err
	}
	if !covers(found, p.commits) {
		return fmt.Errorf("%w: the writers have %v commits of %v", errLost, found, p.commits)
	}
	if data, _ := m.FS().ReadFile("/restored"); p.restored != "" && string(data) != p.restored {
		return fmt.Errorf("%w: the restore of %s", errLost, p.restored)
	}
	for name, want := range p.snapshots {
		if got, err := snapshotProgress(m, name); err != nil || got != want {
			return errors.Join(err, fmt.Errorf("%w: snapshot %s has %v commits of %v", errLost, name, got, want))
		}
	}
	return p.checkFork(ctx, m.Info().ID)
}

func (p *promises) checkFork(ctx context.Context, sourceID string) error {
	if _, err := mirror.Verify(ctx, forkPath(p.path), nil); errors.Is(err, fs.ErrNotExist) && !p.forked {
		return nil
	} else if err != nil {
		return err
	}
	m, err := mirror.Open(ctx, forkPath(p.path), &mirror.Options{ReadOnly: true, Logger: quiet})
	if err != nil {
		return err
	}
	defer m.Close()
	found, err := progress(m.FS())
	name, _ := m.FS().ReadFile("/restored")
	whole := slices.ContainsFunc(p.forkOf, func(of event) bool {
		return string(name) == of.Snapshot && (found == of.Commits || of.Now && covers(found, of.Commits))
	})
	if err != nil || !whole || m.Info().ID == sourceID {
		return errors.Join(err, fmt.Errorf("the fork of %+v holds %v of %q, with the id %s", p.forkOf, found, name, m.Info().ID))
	}
	return nil
}

func covers(found, promised [writerCount]int) bool {
	for writer := range found {
		if found[writer] < promised[writer] {
			return false
		}
	}
	return true
}

var errLost = errors.New("an acknowledged change is lost")
