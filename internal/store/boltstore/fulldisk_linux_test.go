package boltstore_test

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/testing/powercut"
	"github.com/vfsmirror/vfsmirror/internal/testing/testenv"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/mirror"
)

const maxDirty = 4 * mebibyte

// fullSession has 8 MiB in /old, and a disk with no room.
type fullSession struct {
	*mirror.Mirror
	t    *testing.T
	disk *powercut.Disk
	free func()
}

// eachFullSession varies what the store holds, and whether its journal was made before the disk
// filled. The quick size is the one variant that is named.
func eachFullSession(t *testing.T, variant int, run func(*testing.T, *fullSession)) {
	t.Parallel()
	for i := range testenv.Size(1, 4) {
		smallFiles, journal := (variant+i)%2 == 1, (variant+i)%4 >= 2
		t.Run(fmt.Sprintf("small files %t, journal %t", smallFiles, journal), func(t *testing.T) {
			s := &fullSession{t: t, disk: powercut.New(t, 64*mebibyte)}
			s.open()
			require.NoError(t, s.FS().Mkdir("/old", 0o755))
			if smallFiles {
				install(t, s.FS(), "/old", 1500, 1)
			} else {
				require.NoError(t, s.FS().WriteFile("/old/large", noise(1, 8*mebibyte), 0o644))
			}
			require.NoError(t, s.Close())
			s.open()
			if journal {
				for range 2 {
					require.NoError(t, s.FS().AppendFile("/log", []byte("line\n"), 0o644))
					require.NoError(t, s.flush())
				}
				require.FileExists(t, s.Path()+"-wal")
			}
			s.free = s.disk.Fill(0)
			run(t, s)
			s.requireDurable()
		})
	}
}

func (s *fullSession) open() {
	s.Mirror = openSession(s.t, filepath.Join(s.disk.Dir, "store"), mirror.Options{MaxDirtyBytes: maxDirty, Cache: memvfs.NewCache(0)})
}

// flush has a deadline, since one that waits for space would never return.
func (s *fullSession) flush() error {
	ctx, cancel := context.WithTimeout(s.t.Context(), time.Minute)
	defer cancel()
	return s.FS().Flush(ctx)
}

// overflow writes until a flush fails, and then until the tree refuses more.
func (s *fullSession) overflow() {
	const chunk = 100_000
	t := s.t
	require.NoError(t, s.FS().MkdirAll("/new", 0o755))
	var err error
	write := func(i int) error { return s.FS().WriteFile(fmt.Sprint("/new/", i), noise(i, chunk), 0o644) }
	i := 0
	for ; err == nil; i++ {
		require.Less(t, i*chunk, 16*mebibyte, "the disk never fills")
		err = cmp.Or(write(i), s.flush())
	}
	require.ErrorIs(t, err, syscall.ENOSPC)
	for err = nil; err == nil; i++ {
		err = write(i)
		require.LessOrEqual(t, s.Status().PendingBytes, int64(maxDirty+2*chunk))
	}
	require.ErrorIs(t, err, syscall.ENOSPC)
	require.ErrorIs(t, s.flush(), syscall.ENOSPC)
	dump(t, s.Mirror) // all can still be read
}

// requireDurable checks that the next flush succeeds, and that the whole tree survives a power cut.
func (s *fullSession) requireDurable() {
	require.NoError(s.t, s.flush())
	want := dump(s.t, s.Mirror)
	s.disk.Cut()
	_ = s.Close()
	s.disk.Reboot()
	s.open()
	require.Equal(s.t, want, dump(s.t, s.Mirror))
	requireStored(s.t, s.Mirror)
}

func TestTortureFullDiskFreedOutside(t *testing.T) {
	eachFullSession(t, 0, func(_ *testing.T, s *fullSession) {
		s.overflow()
		s.free()
	})
}

func TestTortureFullDiskFreedByDeletingWhatWaits(t *testing.T) {
	eachFullSession(t, 1, func(t *testing.T, s *fullSession) {
		s.overflow()
		require.NoError(t, s.FS().RemoveAll("/new"))
	})
}

// A batch's new content must fit beside the old, since a crash may fall back on that. So what waits
// has to go with the old files, and can be written again after the flush.
func TestTortureFullDiskFreedByDeletingWhatIsStored(t *testing.T) {
	eachFullSession(t, 2, func(t *testing.T, s *fullSession) {
		s.overflow()
		require.NoError(t, s.FS().RemoveAll("/old"))
		require.ErrorIs(t, s.flush(), syscall.ENOSPC)
		require.NoError(t, s.FS().RemoveAll("/new"))
		require.NoError(t, s.flush())
		install(t, s.FS(), "/again", 800, 2)
	})
}

// A write that finds the disk full, with little else waiting, goes through once older files are deleted.
func TestTortureFullDiskFreedWithEverythingKept(t *testing.T) {
	eachFullSession(t, 3, func(t *testing.T, s *fullSession) {
		for i := 0; s.flush() == nil; i++ {
			require.Less(t, i, 1000, "the disk never fills")
			require.NoError(t, s.FS().WriteFile(fmt.Sprint("/new", i), noise(i, 50_000), 0o644))
		}
		require.NoError(t, s.FS().RemoveAll("/old"))
		require.NoError(t, s.flush())
		install(t, s.FS(), "/again", 800, 2)
	})
}

func TestFullDiskRefusesCreatingAndCompacting(t *testing.T) {
	t.Parallel()
	disk := powercut.New(t, 16*mebibyte)
	m := openSession(t, filepath.Join(disk.Dir, "store"), mirror.Options{})
	install(t, m.FS(), "/tree", 300, 1)
	requireStored(t, m)
	for _, leave := range []int64{0, 12 << 10, 24 << 10, mebibyte} {
		free := disk.Fill(leave)
		_, _, err := mirror.Compact(t.Context(), m.Path(), nil)
		require.ErrorIs(t, err, syscall.ENOSPC, "with %d bytes free", leave)
		if leave < mebibyte {
			_, err = mirror.Open(t.Context(), filepath.Join(disk.Dir, "other"), nil)
			require.ErrorIs(t, err, syscall.ENOSPC, "with %d bytes free", leave)
		}
		left, err := os.ReadDir(disk.Dir)
		require.NoError(t, err)
		require.Len(t, left, 1)
		requireStored(t, openSession(t, m.Path(), mirror.Options{}))
		free()
	}
}
