//go:build !js

package boltstore_test

import (
	"bytes"
	"fmt"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/content"
	"github.com/vfsmirror/vfsmirror/internal/testing/fstesting"
	"github.com/vfsmirror/vfsmirror/mirror"
)

func TestContentIsCompressedWhereThatPays(t *testing.T) {
	const size = 20 * mebibyte // several transactions
	for name, c := range map[string]struct {
		data     []byte
		min, max int64
	}{
		"a log":  {bytes.Repeat([]byte(`{"role":"tool"}`+"\n"), size/16), 1, size / 20},
		"halves": {fstesting.Stutter(1, size), size / 2, size * 7 / 8},
		"noise":  {noise(1, size), size, size * 5 / 4},
	} {
		m := openSession(t, filepath.Join(t.TempDir(), "s.db"), mirror.Options{})
		require.NoError(t, m.FS().WriteFile("/f", c.data, 0o644))
		requireStored(t, m)
		require.GreaterOrEqual(t, m.Info().StoreBytes, c.min, name)
		require.LessOrEqual(t, m.Info().StoreBytes, c.max, name)
	}
}

// A value has just the room that it would need raw, next to that of another, which a packer on
// another core is making.
func TestContentOnTheEdgeOfCompressingIsKept(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	m := openSession(t, filepath.Join(t.TempDir(), "s.db"), mirror.Options{})
	for _, size := range []int{1, 127, 128, 129, 300, 4096, 65_535, 65_537, content.BlockSize} {
		for share := range 64 { // of it that repeats, in 256ths, at the start and at the end
			early, late := noise(share, size), noise(share, size)
			clear(early[:size*share/256])
			clear(late[size-size*share/256:])
			require.NoError(t, m.FS().WriteFile(fmt.Sprint("/early", size, "-", share), early, 0o644))
			require.NoError(t, m.FS().WriteFile(fmt.Sprint("/late", size, "-", share), late, 0o644))
		}
	}
	requireStored(t, m)
}
