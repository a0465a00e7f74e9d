package crashsim

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/vfsmirror/vfsmirror/internal/store/schema"
	"github.com/vfsmirror/vfsmirror/internal/store/writeback"
	"github.com/vfsmirror/vfsmirror/internal/testing/fstesting"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/sink"
)

// Boot starts a host on the machine's visible files. variant is any number, from which the host may
// pick its own settings.
type Boot func(m *Machine, variant uint64) (Host, error)

// A Host is the place of one store. The methods are the functions of package mirror.
type Host interface {
	// Open must give a session with no timers, which writes to the store only when it has to.
	Open(Setup) (Session, error)
	// Verify returns what is damaged, or an error if it could not look.
	Verify() ([]schema.Damage, error)
	// Salvage returns the host of the new store, and what was lost.
	Salvage() (Host, []schema.Damage, error)
	// Fork makes the host's store, which must not exist, from a listing of another.
	Fork(entries []memvfs.Entry, roots []string) error
	Compact() error
	// Image returns a copy of the store's files.
	Image() (Image, error)
	// Close removes all traces of the host.
	Close() error
}

// Setup holds the options of a session.
type Setup struct {
	ReadOnly bool
	Roots    []string
	Cache    *memvfs.Cache
}

// Session is a *mirror.Mirror.
type Session interface {
	FS() *memvfs.FS
	Roots() []string
	Info() sink.Info
	Stage(memvfs.Content) (memvfs.Content, error)
	Snapshots(ctx context.Context) ([]schema.Snapshot, error)
	CreateSnapshot(ctx context.Context, name string) (schema.Snapshot, error)
	OpenSnapshot(ctx context.Context, name string) (*memvfs.Frozen, error)
	DeleteSnapshot(ctx context.Context, name string) error
	Compact(ctx context.Context) (before, after int64, err error)
	// RestoreAll is Restore with no options. It returns the name of the backup.
	RestoreAll(ctx context.Context, name string) (backup string, err error)
	Close() error
}

// state is what a store keeps as of one commit. It is not changed once it is made.
type state struct {
	tree  fstesting.Tree
	notes map[string][]byte
}

func readState(s Session) (_ *state, err error) {
	found := new(state)
	found.tree, err = readTree(s.FS(), s.Roots())
	if err != nil {
		return nil, err
	}
	found.notes, err = writeback.Of(s.FS()).Notes(context.Background(), "")
	if err != nil {
		return nil, err
	}
	return found, nil
}

func readTree(fsys *memvfs.FS, roots []string) (fstesting.Tree, error) {
	tree, err := fstesting.Dump(fsys)
	return tree.Under(roots...), err
}

// matches reports whether found is s. A nil s stands for a store that is new or not there yet.
func (s *state) matches(found *state, roots []string) bool {
	if s == nil {
		return len(found.tree) == len(roots) && len(found.notes) == 0
	}
	return maps.Equal(s.tree, found.tree) && reflect.DeepEqual(s.notes, found.notes)
}

// diff says how found differs from s.
func (s *state) diff(found *state) string {
	if s == nil {
		s = new(state)
	}
	return diffMaps("entry", s.tree, found.tree) + diffMaps("note", s.notes, found.notes)
}

func diffMaps[M ~map[string]V, V any](what string, want, got M) string {
	var lines strings.Builder
	keys := slices.AppendSeq(slices.Collect(maps.Keys(want)), maps.Keys(got))
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		if !reflect.DeepEqual(want[key], got[key]) {
			fmt.Fprintf(&lines, "%s %.80q: want %.200s, got %.200s\n", what, key, fmt.Sprint(want[key]), fmt.Sprint(got[key]))
		}
	}
	return lines.String()
}
