package crashsim

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/testing/fstesting"
)

// snapshots is what a store may hold beside its tree.
type snapshots struct {
	sure     map[string]fstesting.Tree // acknowledged, and never asked to go
	doubtful []fstesting.Tree          // of calls that failed or are under way, whose names may not be known
}

func (s snapshots) clone() snapshots {
	sure := make(map[string]fstesting.Tree)
	maps.Copy(sure, s.sure)
	return snapshots{sure, slices.Clone(s.doubtful)}
}

func readSnapshot(s Session, name string) (fstesting.Tree, error) {
	frozen, err := s.OpenSnapshot(context.Background(), name)
	if err != nil {
		return nil, err
	}
	defer frozen.Close()
	return readTree(frozen.FS, s.Roots())
}

func (l *life) checkSnapshots(s Session) {
	list, err := s.Snapshots(context.Background())
	require.NoError(l.t, err, "%v", l)
	missing := l.snapshots.clone().sure
	for _, snapshot := range list {
		// After a failed write, the store must sync to learn which rows it has.
		var tree fstesting.Tree
		for !l.attempt("read snapshot "+snapshot.Name, func() (err error) {
			tree, err = readSnapshot(s, snapshot.Name)
			return err
		}) {
			l.healSometimes()
		}
		want, sure := missing[snapshot.Name]
		delete(missing, snapshot.Name)
		if !sure {
			known := slices.ContainsFunc(l.snapshots.doubtful, func(t fstesting.Tree) bool { return maps.Equal(t, tree) })
			require.True(l.t, known, "%v: snapshot %q was deleted, or holds no tree that it was made of", l, snapshot.Name)
		} else if !maps.Equal(want, tree) {
			require.Fail(l.t, "a snapshot has changed", "%v: %s", l, diffMaps(snapshot.Name, want, tree))
		}
	}
	require.Empty(l.t, slices.Sorted(maps.Keys(missing)), "%v: snapshots are lost", l)
}

// inDoubt makes a call that creates or deletes a snapshot of tree.
func (w *worker) inDoubt(what string, tree fstesting.Tree, call func() error) (ok bool) {
	before := w.snapshots.doubtful
	w.snapshots.doubtful = append(slices.Clip(before), tree)
	ok = w.attempt(what, call)
	w.changed(nil)
	w.checkCrashes()
	if ok {
		w.snapshots.doubtful = before
	}
	return ok
}

func (w *worker) createSnapshot() {
	name, tree := fmt.Sprint("snapshot", w.random.Uint32()), w.latest().tree
	if w.inDoubt("create a snapshot", tree, func() error {
		_, err := w.CreateSnapshot(w.t.Context(), name)
		return err
	}) {
		w.snapshots.sure[name] = tree
		w.acknowledge()
	}
}

// useSnapshot restores or deletes one.
func (w *worker) useSnapshot() {
	choice, restore := w.random.Int(), w.random.IntN(2) == 0
	names := slices.Sorted(maps.Keys(w.snapshots.sure))
	if len(names) == 0 {
		w.createSnapshot()
		return
	}
	name := names[choice%len(names)]
	if !restore {
		tree := w.snapshots.sure[name]
		delete(w.snapshots.sure, name)
		if w.inDoubt("delete a snapshot", tree, func() error { return w.DeleteSnapshot(context.Background(), name) }) {
			w.cutPower()
		}
		return
	}
	var backup string
	replaced := w.latest().tree
	if w.inDoubt("restore", replaced, func() (err error) {
		backup, err = w.RestoreAll(w.t.Context(), name)
		return err
	}) && backup != "" {
		w.snapshots.sure[backup] = replaced
		w.acknowledge()
	}
}
