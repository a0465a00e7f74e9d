package watch_test

import (
	"fmt"
	"log/slog"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/watch"
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	goleak.VerifyTestMain(m)
}

// A tree is a file system whose changes fail the test if they fail.
type tree struct {
	*memvfs.FS
	t *testing.T
}

// inBubble runs a test on a fake clock, where synctest.Wait waits for every delivery and a
// goroutine that is left behind is a failure.
func inBubble(t *testing.T, test func(t *testing.T, fsys tree)) {
	synctest.Test(t, func(t *testing.T) { test(t, tree{memvfs.New(nil), t}) })
}

func (f tree) must(err error) {
	f.t.Helper()
	require.NoError(f.t, err)
}

func (f tree) write(name, text string)  { f.must(f.WriteFile(name, []byte(text), 0o644)) }
func (f tree) append(name, text string) { f.must(f.AppendFile(name, []byte(text), 0o644)) }
func (f tree) mkdir(name string)        { f.must(f.MkdirAll(name, 0o755)) }

// point makes name a symlink to target in one step, as `ln -sfn` does.
func (f tree) point(name, target string) {
	f.must(f.Symlink(target, "/new-link"))
	f.must(f.Rename("/new-link", name))
}

// A log collects what a handler is given.
type log[T any] struct {
	mu    sync.Mutex
	items []T
}

func (l *log[T]) add(item T) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.items = append(l.items, item)
}

// take waits for deliveries and returns those since the last call.
func (l *log[T]) take() []T {
	synctest.Wait()
	l.mu.Lock()
	defer l.mu.Unlock()
	items := l.items
	l.items = nil
	return items
}

type events struct{ log[watch.Event] }

func (f tree) watch(name string, opts *watch.Options) *events {
	f.t.Helper()
	seen := &events{}
	_, err := watch.Watch(f.t.Context(), f.FS, name, opts, seen.add)
	f.must(err)
	return seen
}

// expect compares the events since the last call, each as "TYPE NAME KIND".
func (e *events) expect(t *testing.T, want ...string) {
	t.Helper()
	var got []string
	for _, e := range e.take() {
		if e.Kind == 0 {
			got = append(got, string(e.Type))
		} else {
			got = append(got, fmt.Sprintf("%s %s %s", e.Type, e.Name, e.Kind))
		}
	}
	require.Equal(t, want, got)
}
