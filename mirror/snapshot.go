package mirror

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/vfsmirror/vfsmirror/internal/plumbing"
	"github.com/vfsmirror/vfsmirror/internal/store/schema"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// A Snapshot is the durable part of a tree as it was at one moment. It has a Name and a Time,
// and counts its Entries, its Bytes, and the OwnBytes that deleting it would free.
type Snapshot = schema.Snapshot

// snapshotStore returns the store, unless ctx has ended.
func (m *Mirror) snapshotStore(ctx context.Context) (schema.SnapshotStore, error) {
	store, ok := m.store.(schema.SnapshotStore)
	if !ok {
		return nil, fmt.Errorf("this kind of store has no snapshots: %w", errors.ErrUnsupported)
	}
	return store, ctx.Err()
}

// list returns the roots, all beneath them and the directories above them, as they are in the
// named snapshot, or with "" now. The tree must be pinned while their content is in use.
//
// The directories above the roots have no links, which is how a snapshot remembers what it covers.
func (m *Mirror) list(ctx context.Context, snapshot string) ([]memvfs.Entry, error) {
	if snapshot != "" {
		store, err := m.snapshotStore(ctx)
		if err != nil {
			return nil, err
		}
		return store.ReadSnapshot(snapshot)
	}
	entries, err := m.fsys.List("/", -1)
	if m.roots[0] != "/" {
		entries = slices.DeleteFunc(entries, func(e memvfs.Entry) bool {
			return !plumbing.WithinAny(e.Path, m.roots) && !plumbing.AboveAny(e.Path, m.roots)
		})
		for i := range entries {
			if !plumbing.WithinAny(entries[i].Path, m.roots) {
				entries[i].Links = 0
			}
		}
	}
	return entries, err
}

// listPinned is list with a pin that keeps the listing's content and nothing later.
func (m *Mirror) listPinned(ctx context.Context, snapshot string) (entries []memvfs.Entry, unpin func(), err error) {
	pin := plumbing.Of(m.fsys).Keeper().Pin()
	entries, err = m.list(ctx, snapshot)
	if err != nil {
		pin.Release()
		return nil, nil, err
	}
	pin.Seal()
	return entries, pin.Release, nil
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
	if name == "" {
		return m.snapshotByTime(ctx, "")
	}
	return m.snapshot(ctx, name)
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

func (m *Mirror) snapshot(ctx context.Context, name string) (Snapshot, error) {
	at := time.Now()
	store, err := m.snapshotStore(ctx)
	if err == nil {
		err = m.sink.FlushStore(ctx)
	}
	if err != nil {
		return Snapshot{}, err
	}
	snapshot, err := store.CreateSnapshot(name, at)
	if err != nil {
		return Snapshot{}, err
	}
	return snapshot, m.storeChanged(ctx)
}

func (m *Mirror) snapshotByTime(ctx context.Context, prefix string) (Snapshot, error) {
	base := prefix + time.Now().UTC().Format("20060102-150405")
	for name, n := base, 2; ; name, n = fmt.Sprintf("%s.%d", base, n), n+1 {
		if snapshot, err := m.snapshot(ctx, name); !errors.Is(err, syscall.EEXIST) {
			return snapshot, err
		}
	}
}

// Snapshots lists the snapshots, oldest first.
func (m *Mirror) Snapshots(ctx context.Context) ([]Snapshot, error) {
	store, err := m.snapshotStore(ctx)
	if err != nil {
		return nil, err
	}
	_ = m.sink.FlushStore(ctx) // while the store fails, the sizes are those of what it has
	return store.Snapshots()
}

// DeleteSnapshot deletes a snapshot, durably. The space that only it held is reused from the next
// write on. An unknown name is an error that matches [fs.ErrNotExist].
func (m *Mirror) DeleteSnapshot(ctx context.Context, name string) error {
	store, err := m.snapshotStore(ctx)
	if err != nil {
		return err
	}
	if err := store.DeleteSnapshot(name); err != nil {
		return err
	}
	return m.storeChanged(ctx)
}

// OpenSnapshot returns a snapshot as a read-only tree. It stays readable until it is closed, even
// if the snapshot is deleted.
func (m *Mirror) OpenSnapshot(ctx context.Context, name string) (*memvfs.Frozen, error) {
	if err := needName(name); err != nil {
		return nil, err
	}
	entries, unpin, err := m.listPinned(ctx, name)
	if err != nil {
		return nil, err
	}
	return plumbing.NewFrozen(entries, unpin)
}

// ListSnapshot is [memvfs.FS.List] in a snapshot, whose content stays readable until release is
// called. Unlike [Mirror.OpenSnapshot], it reads little more than it returns.
func (m *Mirror) ListSnapshot(ctx context.Context, snapshot, name string, depth int) (entries []memvfs.Entry, release func(), err error) {
	if err := needName(snapshot); err != nil {
		return nil, nil, err
	}
	pin := plumbing.Of(m.fsys).Keeper().Pin()
	defer pin.Seal()
	entries, err = m.listAround(ctx, snapshot, name, depth)
	if err != nil {
		pin.Release()
		return nil, nil, err
	}
	part, err := plumbing.NewFrozen(entries, pin.Release)
	if err != nil {
		return nil, nil, err
	}
	entries, err = part.List(name, depth)
	if err != nil {
		pin.Release()
		return nil, nil, err
	}
	return entries, pin.Release, nil
}

// listAround returns enough of a snapshot to list a name in it. That is all of it if the name may lead elsewhere.
func (m *Mirror) listAround(ctx context.Context, snapshot, name string, depth int) ([]memvfs.Entry, error) {
	store, err := m.snapshotStore(ctx)
	if err != nil {
		return nil, err
	}
	top := path.Join("/", name)
	if slices.Contains(strings.Split(name, "/"), "..") || top == "/" && depth < 0 {
		return store.ReadSnapshot(snapshot)
	}
	entries, err := store.ReadSnapshotPart(snapshot, func(other string) bool {
		if !memvfs.Within(other, top) {
			return memvfs.Within(top, other)
		}
		above := strings.Count(other[len(strings.TrimSuffix(top, "/")):], "/") - 1
		return depth < 0 || above <= depth // one more level, which gives a directory its count of links
	})
	isDetour := func(e memvfs.Entry) bool { return e.Target != "" && memvfs.Within(top, e.Path) }
	if errors.Is(err, schema.ErrCompareWhole) || slices.ContainsFunc(entries, isDetour) {
		return store.ReadSnapshot(snapshot)
	}
	return entries, err
}
