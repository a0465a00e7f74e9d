package transfer_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"fmt"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/transfer"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

func TestASmallArchiveOfLongPathsIsRefusedInLittleMemory(t *testing.T) {
	for files, name := range map[int]string{
		500:    strings.Repeat("d/", 2000) + "f", // each with directories of its own
		25_000: strings.Repeat(strings.Repeat("n", 250)+"/", 16),
		20:     strings.Repeat("n", 1<<19),
	} {
		var archive bytes.Buffer
		zipped, _ := gzip.NewWriterLevel(&archive, gzip.BestSpeed)
		w := tar.NewWriter(zipped)
		for i := range files {
			require.NoError(t, w.WriteHeader(&tar.Header{Name: fmt.Sprint(i, "/", name, "f"), Format: tar.FormatGNU}))
		}
		require.NoError(t, w.Close())
		require.NoError(t, zipped.Close())

		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		fsys := memvfs.New(nil)
		err := transfer.ImportTar(t.Context(), transfer.Tree{FS: fsys}.Apply, &archive, "/", transfer.Options{})
		runtime.ReadMemStats(&after)
		require.ErrorIs(t, err, syscall.ENAMETOOLONG)
		require.Zero(t, fsys.Usage().Entries)
		require.Less(t, after.Sys-before.Sys, uint64(512<<20))
	}
}
