//go:build unix

package boltstore_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/mirror"
)

// The writers of a process that is killed. All that a writer has done follows from how many
// commits it has made, and the tree alone says how many that is, so any store can be checked.
//
// A writer's step n is these commits, in its own directory:
//
//	append n to log; make tmp; write tmp/a; write tmp/b; rename tmp to pkg<n>; remove pkg<n-keptSteps>
const (
	writerCount = 4
	keptSteps   = 3
	stepCommits = 6
)

func writerDir(writer int) string { return fmt.Sprint("/writer", writer) }

// contentFor is mostly small enough for the journal, and now and then is not.
func contentFor(writer, step int, name string) []byte {
	source := rand.NewChaCha8([32]byte{byte(writer), byte(step), byte(step >> 8), byte(step >> 16), name[0]})
	limit := 3000
	if source.Uint64()%60 == 0 {
		limit = 600_000
	}
	data := make([]byte, 1+rand.New(source).IntN(limit))
	_, _ = source.Read(data)
	return data
}

func logUpTo(steps int) (log []byte) {
	for step := range steps {
		log = binary.BigEndian.AppendUint32(log, uint32(step))
	}
	return log
}

// commit makes a writer's commit of that number.
func commit(fsys *memvfs.FS, writer, number int) error {
	dir, step := writerDir(writer), number/stepCommits
	switch number % stepCommits {
	case 0:
		return fsys.AppendFile(dir+"/log", binary.BigEndian.AppendUint32(nil, uint32(step)), 0o644)
	case 1:
		return fsys.Mkdir(dir+"/tmp", 0o755)
	case 2:
		return fsys.WriteFile(dir+"/tmp/a", contentFor(writer, step, "a"), 0o644)
	case 3:
		return fsys.WriteFile(dir+"/tmp/b", contentFor(writer, step, "b"), 0o644)
	case 4:
		return fsys.Rename(dir+"/tmp", fmt.Sprint(dir, "/pkg", step))
	default:
		return fsys.RemoveAll(fmt.Sprint(dir, "/pkg", step-keptSteps))
	}
}

// filesAfter is what a writer's directory holds after so many commits. A directory is nil.
func filesAfter(writer, commits int) map[string][]byte {
	files := make(map[string][]byte)
	done := func(commit int) int { return (commits + stepCommits - 1 - commit) / stepCommits } // in how many steps
	if done(0) > 0 {
		files["log"] = logUpTo(done(0))
	}
	for step := max(0, done(5)-keptSteps); step < done(1); step++ {
		dir := "tmp"
		if step < done(4) {
			dir = fmt.Sprint("pkg", step)
		}
		files[dir] = nil
		for i, name := range []string{"a", "b"} {
			if step < done(2+i) {
				files[dir+"/"+name] = contentFor(writer, step, name)
			}
		}
	}
	return files
}

// progress returns how many commits of each writer a tree holds, or an error if it is no such tree.
func progress(fsys *memvfs.FS) (commits [writerCount]int, err error) {
	for writer := range writerCount {
		dir := writerDir(writer)
		entries, err := fsys.List(dir, -1)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return commits, err
		}
		found := make(map[string][]byte)
		for _, e := range entries[1:] {
			name := e.Path[len(dir)+1:]
			found[name], err = e.Content.Bytes()
			if err != nil {
				return commits, fmt.Errorf("%s: %w", e.Path, err)
			}
		}
		last := len(found["log"]) / 4 * stepCommits
		for commits[writer] = last; !maps.EqualFunc(found, filesAfter(writer, commits[writer]), bytes.Equal); commits[writer]-- {
			if commits[writer] <= max(0, last-stepCommits) {
				return commits, fmt.Errorf("%s holds %q, which is no state of its step %d", dir, slices.Sorted(maps.Keys(found)), last/stepCommits-1)
			}
		}
	}
	return commits, nil
}

// An event is a line of what the process reports.
type event struct {
	Kind     eventKind
	Commits  [writerCount]int // that are durable, or that a snapshot holds
	Snapshot string
	Now      bool // a fork is of the tree, which has got further than the snapshot
}

type eventKind string

const (
	started   eventKind = "started"
	flushed   eventKind = "flushed"
	snapshot  eventKind = "snapshot"  // was created
	deleting  eventKind = "deleting"  // is about to be deleted
	restoring eventKind = "restoring" // /restored is about to change
	restored  eventKind = "restored"
	forking   eventKind = "forking" // the last fork is gone, and the next is about to be made
	forked    eventKind = "forked"
	unforking eventKind = "unforking" // the fork is about to be removed
)

func report(e event) { _ = json.NewEncoder(os.Stdout).Encode(e) } // one write, which a pipe keeps whole

// runWriters returns only with an error.
func runWriters(m *mirror.Mirror) error {
	start, err := progress(m.FS())
	if err != nil {
		return err
	}
	// A flush promises the commits of all writers, not only its own.
	var made [writerCount]atomic.Int64
	flush := func() error {
		e := event{Kind: flushed}
		for writer := range made {
			e.Commits[writer] = int(made[writer].Load())
		}
		err := m.FS().Flush(context.Background())
		if err == nil {
			report(e)
		}
		return err
	}
	failed := make(chan error)
	for writer := range writerCount {
		go func() {
			err := m.FS().MkdirAll(writerDir(writer), 0o755)
			for number := start[writer]; err == nil; number++ {
				err = commit(m.FS(), writer, number)
				if err == nil {
					made[writer].Store(int64(number + 1))
					if rand.IntN(1+2*writer) == 0 {
						err = flush()
					}
				}
			}
			failed <- err
		}()
	}
	go func() { failed <- keepSnapshots(m) }()
	return <-failed
}

// keepSnapshots creates, forks, restores and deletes snapshots beside the writers. Each has its own
// name in the file /restored, which is all that is restored.
func keepSnapshots(m *mirror.Mirror) error {
	ctx := context.Background()
	for {
		time.Sleep(rand.N(20 * time.Millisecond))
		e := event{Kind: snapshot, Snapshot: fmt.Sprint("s", rand.Uint64())}
		report(event{Kind: restoring})
		if err := m.FS().WriteFile("/restored", []byte(e.Snapshot), 0o644); err != nil {
			return err
		}
		_, err := m.CreateSnapshot(ctx, e.Snapshot)
		if err == nil {
			e.Commits, err = snapshotProgress(m, e.Snapshot)
		}
		if err != nil {
			return err
		}
		report(e)
		if rand.IntN(2) == 0 {
			if err := forkAgain(m, e); err != nil {
				return err
			}
		}

		list, err := m.Snapshots(ctx)
		if err != nil {
			return err
		}
		for _, old := range list[:max(0, len(list)-3)] {
			report(event{Kind: deleting, Snapshot: old.Name})
			if err := m.DeleteSnapshot(ctx, old.Name); err != nil {
				return err
			}
		}
		if name := list[max(0, len(list)-2)].Name; name[0] == 's' { // and so no backup
			if _, err := m.Restore(ctx, name, &mirror.RestoreOptions{Selection: mirror.Selection{Paths: []string{"/restored"}}}); err != nil {
				return err
			}
			report(event{Kind: restored, Snapshot: name})
			time.Sleep(rand.N(5 * time.Millisecond))
		}
	}
}

func forkPath(store string) string { return store + ".fork" }

// forkAgain replaces the session's fork with one of a new snapshot, or of the tree just after it.
func forkAgain(m *mirror.Mirror, of event) error {
	report(event{Kind: unforking})
	if err := mirror.Remove(context.Background(), forkPath(m.Path()), nil); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	of.Kind, of.Now = forking, rand.IntN(2) == 0
	report(of)
	if of.Now {
		of.Snapshot = ""
	}
	if err := m.Fork(context.Background(), forkPath(m.Path()), &mirror.ForkOptions{At: of.Snapshot}); err != nil {
		return err
	}
	report(event{Kind: forked})
	time.Sleep(rand.N(5 * time.Millisecond))
	return nil
}

func snapshotProgress(m *mirror.Mirror, name string) ([writerCount]int, error) {
	frozen, err := m.OpenSnapshot(context.Background(), name)
	if err != nil {
		return [writerCount]int{}, err
	}
	defer frozen.Close()
	return progress(frozen.FS)
}
