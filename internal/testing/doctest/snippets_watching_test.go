package doctest

import (
	"fmt"
	"io"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/watch"
)

func TestEvents(t *testing.T) {
	ctx, _, fsys := session(t, "/src/lib/a.go")
	out := stdout(t)
	background(t, func() error {
		for e, err := range watch.Events(ctx, fsys, "/src", &watch.Options{Recursive: true}) {
			if err != nil {
				return err // the watch could not start, or ctx ended
			}
			fmt.Println(e.Type, e.Name, e.Kind) // rename lib/a.go write
		}
		return nil
	})
	for out.String() == "" { // nothing tells when the iterator has started
		put(t, fsys, "/new", "")
		require.NoError(t, fsys.Rename("/new", "/src/lib/a.go"))
		time.Sleep(time.Millisecond)
	}
	out.await("rename lib/a.go write\n")
}

func TestWatch(t *testing.T) {
	ctx, _, fsys := session(t, "/config.json")
	reloaded := make(chan bool)
	reload := func() { close(reloaded) }
	require.NoError(t, func() error {
		w, err := watch.Watch(ctx, fsys, "/config.json", nil, func(e watch.Event) { reload() })
		if err != nil {
			return err
		}
		defer w.Close()
		put(t, fsys, "/config.json", "{}")
		<-reloaded
		return nil
	}())
}

func TestFollow(t *testing.T) {
	ctx, _, fsys := session(t)
	out := stdout(t)
	background(t, func() error {
		for chunk, err := range watch.Follow(ctx, fsys, "/log.jsonl", watch.Position{}) {
			if err != nil {
				return err
			}
			if _, err := io.Copy(os.Stdout, chunk.Data); err != nil {
				return err
			}
		}
		return nil
	})
	put(t, fsys, "/log.jsonl", "1\n")
	out.await("1\n")
	require.NoError(t, fsys.AppendFile("/log.jsonl", []byte("2\n"), 0))
	out.await("1\n2\n")
}

func TestStatWatchers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fsys, out := memvfs.New(nil), stdout(t)
		put(t, fsys, "/f", "1")
		remove, err := watch.NewStatWatchers(fsys).Watch("/f", time.Second, func(current, previous watch.Stats) {
			fmt.Println(previous.Size, "to", current.Size)
		})
		require.NoError(t, err)
		defer remove()
		put(t, fsys, "/f", "123")
		out.await("1 to 3\n")
	})
}
