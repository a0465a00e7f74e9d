package watch_test

import (
	"io"
	"iter"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/watch"
)

func text(chunk watch.Chunk) string {
	data, _ := io.ReadAll(chunk.Data)
	if chunk.Restarted {
		return "restart:" + string(data)
	}
	return string(data)
}

func TestFollowSurvivesRotation(t *testing.T) {
	inBubble(t, func(t *testing.T, fsys tree) {
		var chunks log[string]
		go func() {
			for chunk, err := range watch.Follow(t.Context(), fsys.FS, "/logs/app", watch.Position{}) {
				if err == nil {
					chunks.add(text(chunk))
				}
			}
		}()
		assert.Empty(t, chunks.take())
		fsys.mkdir("/logs")
		fsys.append("/logs/app", "a")
		fsys.append("/logs/app", "b")
		fsys.must(fsys.Chmod("/logs/app", 0o600))
		fsys.must(fsys.Rename("/logs/app", "/logs/app.1"))
		fsys.append("/logs/app.1", "unwatched")
		fsys.append("/logs/app", "cde")
		fsys.must(fsys.Truncate("/logs/app", 0))
		fsys.append("/logs/app", "f")
		fsys.write("/logs/app", "longer")
		fsys.point("/logs/app", "app.1")
		assert.Equal(t, []string{"a", "b", "restart:cde", "restart:", "f", "restart:longer", "restart:abunwatched"}, chunks.take())
	})
}

func TestFollowResumes(t *testing.T) {
	inBubble(t, func(t *testing.T, fsys tree) {
		read := func(from watch.Position) watch.Chunk {
			chunk, err := first(watch.Follow(t.Context(), fsys.FS, "/f", from))
			require.NoError(t, err)
			return chunk
		}
		fsys.write("/f", "abc")
		chunk := read(watch.Position{Offset: 1})
		assert.Equal(t, "bc", text(chunk))
		fsys.append("/f", "d")
		assert.Equal(t, "d", text(read(chunk.End)))
		fsys.must(fsys.Remove("/f"))
		fsys.write("/f", "another")
		assert.Equal(t, "restart:another", text(read(chunk.End)))

		_, err := first(watch.Follow(t.Context(), fsys.FS, "/", watch.Position{}))
		assert.ErrorIs(t, err, syscall.EISDIR)
	})
}

func TestSlowFollowerLosesNothing(t *testing.T) {
	inBubble(t, func(t *testing.T, fsys tree) {
		fsys.write("/f", "start")
		next, stop := iter.Pull2(watch.Follow(t.Context(), fsys.FS, "/f", watch.Position{}))
		defer stop()
		_, _, _ = next()
		for range 70_000 {
			fsys.append("/f", "x")
		}
		chunk, err, _ := next()
		require.NoError(t, err)
		assert.Equal(t, strings.Repeat("x", 70_000), text(chunk))
	})
}
