package mirror_test

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"slices"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/testing/testenv"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/mirror"
)

// Each file is one byte repeated, so content that is freed too early, or mixed up, shows. Verify,
// at the end, finds what was freed too late.
func TestSnapshotCallsAllAtOnce(t *testing.T) {
	m := openSession(t, storePath(t), mirror.Options{Cache: memvfs.NewCache(0)})
	ctx, fsys := t.Context(), m.FS()
	read := func(name string) error {
		view, err := m.OpenSnapshot(t.Context(), name)
		if err != nil {
			return err
		}
		defer view.Close()
		entries, err := view.List("/", -1)
		for _, e := range entries[1:] {
			data, err := e.Content.Bytes()
			if assert.NoError(t, err, e.Path) {
				assert.Equal(t, len(data), bytes.Count(data, data[:1]), e.Path)
			}
		}
		return err
	}
	content := func(n int) []byte { return bytes.Repeat([]byte{byte(n%255 + 1)}, 1+n) }
	calls := []func(name string, n int) error{
		func(name string, n int) error { return fsys.WriteFile(name, content(n), 0o644) },
		func(name string, _ int) error { return errors.Join(fsys.RemoveAll(name), fsys.Flush(ctx)) },
		func(name string, _ int) error { _, err := m.CreateSnapshot(ctx, name); return err },
		func(name string, _ int) error { return m.DeleteSnapshot(t.Context(), name) },
		func(name string, _ int) error { return read(name) },
		func(name string, _ int) error { _, err := m.Diff(ctx, name, "", nil); return err },
		func(name string, _ int) error {
			restored, err := m.Restore(ctx, name, nil)
			if err != nil || restored.Backup == "" {
				return err
			}
			return errors.Join(read(restored.Backup), m.DeleteSnapshot(t.Context(), restored.Backup))
		},
		func(_ string, n int) error { // an import that is given up
			defer fsys.Pin()()
			_, err := m.Stage(memvfs.NewContent(content(n)))
			return err
		},
	}
	expected := []error{fs.ErrExist, syscall.ENOENT}
	var workers sync.WaitGroup
	for seed := range uint64(6) {
		workers.Go(func() {
			random := rand.New(rand.NewPCG(seed, 2))
			for range testenv.Size(100, 5000) {
				err := calls[random.IntN(len(calls))](fmt.Sprint(random.IntN(4)), random.IntN(200_000))
				if !slices.ContainsFunc(expected, func(e error) bool { return errors.Is(err, e) }) {
					assert.NoError(t, err)
				}
			}
		})
	}
	workers.Wait()
	want := dumpTree(t, fsys)
	require.Equal(t, want, dumpTree(t, reopenSession(t, m, mirror.Options{}).FS()))
}
