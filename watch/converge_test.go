package watch_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"path"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/testing/testenv"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/watch"
)

// A replica knows only what events told it. Its keys start at the watched path.
type replica struct {
	mu      sync.Mutex // holding it stalls the watcher
	entries map[string]string
	faults  []string
}

func describe(n memvfs.Inode) string {
	data, err := n.Content.Bytes()
	return fmt.Sprintf("%d %v %q %q %v", n.Ino, n.Mode, n.Target, data, err)
}

func (r *replica) apply(e watch.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	name := "/" + e.Name
	if e.Self {
		name = "/"
	}
	_, known := r.entries[name]
	switch {
	case e.Type == watch.Ready:
	case e.Type == watch.Overflow:
		clear(r.entries)
	case e.Kind == memvfs.KindRemove:
		maps.DeleteFunc(r.entries, func(other, _ string) bool { return memvfs.Within(other, name) })
	case e.Existing && known, e.Type == watch.Change && !known, !e.Self && r.entries[path.Dir(name)] == "":
		r.faults = append(r.faults, fmt.Sprint(e.Type, " ", name))
		fallthrough
	default:
		r.entries[name] = describe(e.Inode)
	}
}

func actual(fsys tree, name string, opts *watch.Options) map[string]string {
	found := make(map[string]string)
	top, err := fsys.Lookup(name)
	if err != nil {
		return found
	}
	depth := 1
	if opts.Recursive {
		depth = -1
	}
	entries, err := fsys.List(top.Path, depth)
	fsys.must(err)
	for _, e := range entries {
		found[path.Join("/", strings.TrimPrefix(e.Path, top.Path))] = describe(e.Inode)
	}
	return found
}

func randomPath(random *rand.Rand, names ...string) string {
	var name string
	for range 1 + random.IntN(3) {
		name += "/" + names[random.IntN(len(names))]
	}
	return name
}

// mutate tries one change. Many fail, which must be silent.
func mutate(fsys tree, random *rand.Rand) {
	a, b := randomPath(random, "a", "b"), randomPath(random, "a", "b")
	data := fmt.Append(nil, random.IntN(100))
	target := randomPath(random, "a", "b", "a", "b", "..")[random.IntN(2):]
	changes := []func() error{
		func() error { return fsys.MkdirAll(a, 0o755) },
		func() error { return fsys.MkdirAll(a, 0o700) },
		func() error { return fsys.WriteFile(a, data, 0o644) },
		func() error { return fsys.AppendFile(a, data, 0o644) },
		func() error { return fsys.Chmod(a, 0o711) },
		func() error { return fsys.Rename(a, b) },
		func() error { return fsys.Link(a, b) },
		func() error { return fsys.Symlink(target, a) },
		func() error { return fsys.RemoveAll(a) },
		func() error {
			return fsys.Apply(memvfs.ChangeSet{ReplaceDirs: true, Changes: []memvfs.Change{
				{Op: memvfs.PutSymlink, Path: a, Target: target}, {Op: memvfs.PutFile, Path: b, Content: memvfs.NewContent(data)},
			}})
		},
	}
	_ = changes[random.IntN(len(changes))]()
}

func TestConsumerConvergesOnTheTree(t *testing.T) {
	for seed := range uint64(testenv.Size(200, 20_000)) {
		inBubble(t, func(t *testing.T, fsys tree) {
			random := rand.New(rand.NewPCG(seed, 0))
			name := []string{"/", randomPath(random, "a", "b"), randomPath(random, "a", "b", "..")}[random.IntN(3)]
			opts := &watch.Options{
				Existing: true, Wait: true, Recursive: random.IntN(4) > 0,
				MaxCommits: []int{0, 0, 1, 4}[random.IntN(4)], Settle: []time.Duration{0, 0, time.Second}[random.IntN(3)],
			}
			r := &replica{entries: make(map[string]string)}
			_, err := watch.Watch(t.Context(), fsys.FS, name, opts, r.apply)
			fsys.must(err)
			for round := range 20 {
				stalled := random.IntN(2) == 0
				if stalled {
					r.mu.Lock()
				}
				for range random.IntN(15) {
					mutate(fsys, random)
				}
				if stalled {
					r.mu.Unlock()
				}
				time.Sleep(opts.Settle)
				synctest.Wait()
				require.Equal(t, actual(fsys, name, opts), r.entries, "seed %d, round %d, %s, %+v", seed, round, name, opts)
				require.Empty(t, r.faults, "seed %d", seed)
			}
		})
	}
}

func TestListingMeetsConcurrentChangesExactly(t *testing.T) {
	inBubble(t, func(t *testing.T, fsys tree) {
		var watchers []*events
		var writer sync.WaitGroup
		writer.Go(func() {
			for i := range 1000 {
				fsys.write(fmt.Sprintf("/%04d", i), "")
			}
		})
		for range 20 {
			watchers = append(watchers, fsys.watch("/", &watch.Options{Existing: true}))
		}
		writer.Wait()
		for _, seen := range watchers {
			next := 0
			for _, e := range seen.take() {
				if e.Kind == memvfs.KindWrite {
					require.Equal(t, fmt.Sprintf("%04d", next), e.Name)
					next++
				}
			}
			require.Equal(t, 1000, next)
		}
	})
}
