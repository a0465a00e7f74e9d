package mirror

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"syscall"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/vfsmirror/vfsmirror/internal/store/schema"
	"github.com/vfsmirror/vfsmirror/internal/subtrees"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// A Snapshot is the durable part of a tree as it was at one moment. It has a Name and a Time,
// and counts its Entries, its Bytes, and the OwnBytes that deleting it would free.
type Snapshot = schema.Snapshot

// snapshotKeeper is a store that has snapshots.
type snapshotKeeper interface {
	CreateSnapshot(name string, at time.Time, entries []memvfs.Entry) (Snapshot, error)
	DeleteSnapshot(name string) error
	Snapshots(tree []memvfs.Entry) ([]Snapshot, error)
	ReadSnapshot(name string) ([]memvfs.Entry, error)
}

// keeper returns the store, unless ctx has ended.
func (m *Mirror) keeper(ctx context.Context) (snapshotKeeper, error) {
	keeper, ok := m.store.(snapshotKeeper)
	if !ok {
		return nil, fmt.Errorf("this kind of store has no snapshots: %w", errors.ErrUnsupported)
	}
	return keeper, ctx.Err()
}

// list returns the roots, all beneath them and the directories above them, as they are in the
// named snapshot, or with "" now. The tree must be pinned while their content is in use.
//
// The directories above the roots have no links, which is how a snapshot remembers what it covers.
func (m *Mirror) list(ctx context.Context, snapshot string) ([]memvfs.Entry, error) {
	if snapshot != "" {
		keeper, err := m.keeper(ctx)
		if err != nil {
			return nil, err
		}
		return keeper.ReadSnapshot(snapshot)
	}
	entries, err := m.fsys.List("/", -1)
	if m.roots[0] != "/" {
		entries = slices.DeleteFunc(entries, func(e memvfs.Entry) bool {
			return !subtrees.Within(e.Path, m.roots) && !subtrees.Above(e.Path, m.roots)
		})
		for i := range entries {
			if !subtrees.Within(entries[i].Path, m.roots) {
				entries[i].Links = 0
			}
		}
	}
	return entries, err
}

// leadsToRoots reports whether e is a directory of which its listing has only the way to the roots.
func leadsToRoots(e *memvfs.Entry) bool { return e != nil && e.Links == 0 }

// CreateSnapshot records the tree as it is at one moment, and returns once that is durable. It
// copies no content. A name that is taken is an error that matches [fs.ErrExist]; an empty name
// stands for one made of the time.
func (m *Mirror) CreateSnapshot(ctx context.Context, name string) (Snapshot, error) {
	if err := checkSnapshotName(name); err != nil {
		return Snapshot{}, err
	}
	defer m.fsys.Pin()()
	entries, err := m.list(ctx, "")
	if err != nil {
		return Snapshot{}, err
	}
	if name == "" {
		return m.snapshotByTime(ctx, "", entries)
	}
	return m.snapshot(ctx, name, entries)
}

func checkSnapshotName(name string) error {
	if len(name) > memvfs.MaxNameLen || !utf8.ValidString(name) || strings.HasPrefix(name, "-") ||
		name != strings.TrimSpace(name) || strings.ContainsFunc(name, unicode.IsControl) {
		return fmt.Errorf("snapshot name %.60q must be up to %d bytes of text, with no control character, no space at either end and no leading dash: %w",
			name, memvfs.MaxNameLen, syscall.EINVAL)
	}
	return nil
}

// needName refuses "", which elsewhere stands for the tree as it is now.
func needName(snapshot string) error {
	if snapshot == "" {
		return fmt.Errorf("a snapshot has a name: %w", fs.ErrNotExist)
	}
	return nil
}

func (m *Mirror) snapshot(ctx context.Context, name string, entries []memvfs.Entry) (Snapshot, error) {
	at := time.Now()
	keeper, err := m.keeper(ctx)
	if err == nil {
		err = m.fsys.Flush(ctx) // a snapshot must not outlive a crash that its own past does not
	}
	if err != nil {
		return Snapshot{}, err
	}
	return keeper.CreateSnapshot(name, at, entries)
}

func (m *Mirror) snapshotByTime(ctx context.Context, prefix string, entries []memvfs.Entry) (Snapshot, error) {
	base := prefix + time.Now().UTC().Format("20060102-150405")
	for name, n := base, 2; ; name, n = fmt.Sprintf("%s.%d", base, n), n+1 {
		if snapshot, err := m.snapshot(ctx, name, entries); !errors.Is(err, syscall.EEXIST) {
			return snapshot, err
		}
	}
}

// Snapshots lists the snapshots, oldest first.
func (m *Mirror) Snapshots(ctx context.Context) ([]Snapshot, error) {
	keeper, err := m.keeper(ctx)
	if err != nil {
		return nil, err
	}
	entries, err := m.list(ctx, "")
	if err != nil {
		return nil, err
	}
	return keeper.Snapshots(entries)
}

// DeleteSnapshot deletes a snapshot, durably. The space that only it held is reused from the next
// write on. An unknown name is an error that matches [fs.ErrNotExist].
func (m *Mirror) DeleteSnapshot(ctx context.Context, name string) error {
	keeper, err := m.keeper(ctx)
	if err != nil {
		return err
	}
	return keeper.DeleteSnapshot(name)
}

// OpenSnapshot returns a snapshot as a read-only tree. It stays readable until it is closed, even
// if the snapshot is deleted, and the store reuses no space meanwhile.
func (m *Mirror) OpenSnapshot(ctx context.Context, name string) (*memvfs.Frozen, error) {
	if err := needName(name); err != nil {
		return nil, err
	}
	unpin := m.fsys.Pin()
	entries, err := m.list(ctx, name)
	if err != nil {
		unpin()
		return nil, err
	}
	return memvfs.NewFrozen(entries, unpin)
}
