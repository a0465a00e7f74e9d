package watch_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/vfsmirror/vfsmirror/watch"
)

// sizes is the current and previous size of each call.
type sizes struct{ log[[2]int64] }

func (s *sizes) listen(current, previous watch.Stats) { s.add([2]int64{current.Size, previous.Size}) }

func TestStatWatcherTransitions(t *testing.T) {
	inBubble(t, func(t *testing.T, fsys tree) {
		var calls sizes
		remove, err := watch.NewStatWatchers(fsys.FS).Watch("/d/f", 0, calls.listen)
		fsys.must(err)
		defer remove()
		assert.Equal(t, [][2]int64{{0, 0}}, calls.take())

		for _, step := range []struct {
			change func()
			want   [][2]int64
		}{
			{func() { fsys.mkdir("/d") }, nil},
			{func() { fsys.write("/d/f", "1") }, [][2]int64{{1, 0}}},
			{func() { fsys.write("/d/f", "55555"); fsys.write("/d/f", "22") }, [][2]int64{{2, 1}}},
			{func() { fsys.must(fsys.Chmod("/d/f", 0o600)) }, [][2]int64{{2, 2}}},
			{func() { fsys.must(fsys.Rename("/d/f", "/g")); fsys.must(fsys.Rename("/g", "/d/f")) }, nil},
			{func() { fsys.must(fsys.RemoveAll("/d")) }, [][2]int64{{0, 2}}},
			{func() { fsys.mkdir("/d"); fsys.write("/d/f", "333") }, [][2]int64{{3, 2}}},
		} {
			step.change()
			time.Sleep(5007*time.Millisecond - time.Nanosecond)
			assert.Empty(t, calls.take())
			time.Sleep(time.Nanosecond)
			assert.Equal(t, step.want, calls.take())
		}
	})
}

func TestStatListenersShareAWatcher(t *testing.T) {
	inBubble(t, func(t *testing.T, fsys tree) {
		fsys.write("/f", "1")
		set := watch.NewStatWatchers(fsys.FS)
		listen := func(interval time.Duration, call func(_, _ watch.Stats)) func() {
			remove, err := set.Watch("/f", interval, call)
			fsys.must(err)
			return remove
		}
		grow := func() {
			fsys.append("/f", "x")
			time.Sleep(time.Second)
		}
		var kept, late sizes
		removeFirst := listen(time.Second, func(_, _ watch.Stats) { panic("in a listener") })
		removeKept := listen(time.Hour, kept.listen)
		grow()
		assert.Equal(t, [][2]int64{{2, 1}}, kept.take())
		removeFirst()
		removeFirst()
		grow()
		assert.Equal(t, [][2]int64{{3, 2}}, kept.take())

		fsys.append("/f", "x")
		removeKept()
		defer listen(time.Minute, late.listen)()
		grow()
		assert.Empty(t, late.take(), "a new watcher has its own interval")
		time.Sleep(time.Minute)
		assert.Equal(t, [][2]int64{{5, 4}}, late.take())
		assert.Empty(t, kept.take())
	})
}
