//go:build unix

package boltstore

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/vfsmirror/vfsmirror/internal/store/schema"
)

// eachUnreadablePage maps a store once for each of its pages, so that touching that page faults as
// a bad sector does, until heal is called.
func eachUnreadablePage(t *testing.T, run func(t *testing.T, db *database, heal func())) {
	if os.Getpagesize() != pageSize {
		t.Skip("memory is protected in larger pages than the store's")
	}
	sound := samplePages(t)
	for id := range len(sound) / pageSize {
		t.Run(fmt.Sprint("page ", id), func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "store")
			require.NoError(t, os.WriteFile(path, sound, 0o600))
			db, err := openDatabase(t.Context(), path, Options{})
			require.NoError(t, err)
			defer db.Close()
			bad := db.mapping[id*pageSize:][:pageSize]
			require.NoError(t, unix.Mprotect(bad, unix.PROT_NONE))
			run(t, db, func() { require.NoError(t, unix.Mprotect(bad, unix.PROT_READ)) })
		})
	}
}

func TestAPassingReadErrorDoesNotEndWriting(t *testing.T) {
	failures := 0
	eachUnreadablePage(t, func(t *testing.T, db *database, heal func()) {
		if err := db.load(); err != nil {
			require.ErrorIs(t, err, syscall.EIO)
			return
		}
		if err := db.Update(schema.Grow, putRows(1)); err != nil {
			failures++
			require.ErrorIs(t, err, syscall.EIO)
			heal()
			require.NoError(t, db.Update(schema.Grow, putRows(1)))
		}
	})
	require.Positive(t, failures)
}

func TestAnUnreadablePageCostsSalvageOnlyItsRows(t *testing.T) {
	hopeless := 0
	eachUnreadablePage(t, func(t *testing.T, db *database, _ func()) {
		if err := db.loadDamaged(); err != nil {
			require.ErrorIs(t, err, syscall.EIO)
			hopeless++
			return
		}
		rows := len(db.reader.(*remains)[schema.Tree])
		if rows < sampleRows/3 {
			hopeless++
		}
		require.True(t, rows > sampleRows || len(db.faults) > 0, "rows are lost without a word")
	})
	require.LessOrEqual(t, hopeless, 4, "the meta pages, the root, and the branch over rows that have no checksums")
}
