//go:build linux

package tarball_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/testing/hosttest"
	"github.com/vfsmirror/vfsmirror/internal/testing/testenv"
	"github.com/vfsmirror/vfsmirror/internal/transfer/filecopy"
)

// throughUs has GNU tar pack src, reads and writes that, and has GNU tar unpack the result.
func throughUs(t *testing.T, src string, flags ...string) (dest string) {
	version, _ := exec.Command("tar", "--version").Output()
	testenv.Need(t, strings.Contains(string(version), "GNU"), "GNU tar")
	file, dest := t.TempDir()+"/a.tar", hosttest.TempDir(t)
	hosttest.Run(t, src, append([]string{"tar", "-cf", file, "."}, flags...)...)
	data, err := os.ReadFile(file)
	require.NoError(t, err)
	fsys, err := load(t, data, filecopy.Options{})
	require.NoError(t, err, flags)
	require.NoError(t, os.WriteFile(file, pack(t, fsys, "/in", false), 0o600))
	require.Empty(t, hosttest.Run(t, dest, "tar", "-xpf", file))
	return dest
}

func TestGNUTarAgrees(t *testing.T) {
	src := hosttest.Sample(t)
	require.Equal(t, hosttest.Describe(t, src), hosttest.Describe(t, throughUs(t, src, "--format=posix", "-z")))
	require.Equal(t, hosttest.Texts(t, src), hosttest.Texts(t, throughUs(t, src, "--format=gnu", "--label=backup")))
}

func TestGNUSparseFormats(t *testing.T) {
	const name, size, step = " GNU-sparse. GNU_sparse.", 1 << 40, 1<<34 + 777
	src := t.TempDir()
	hosttest.Write(t, src, "after", "text")
	f, err := os.Create(src + "/" + name)
	require.NoError(t, err)
	defer f.Close()
	require.NoError(t, f.Truncate(size))
	for off := int64(step); off < size; off += step {
		_, err := f.WriteAt([]byte("data"), off)
		require.NoError(t, err)
	}
	for _, format := range []string{"-Hgnu", "-Hposix --sparse-version=0.0", "-Hposix --sparse-version=0.1", "-Hposix"} {
		dest := throughUs(t, src, strings.Fields("-S --sort=name "+format)...)
		require.Equal(t, "1099511627776\ntext", hosttest.Run(t, dest, "sh", "-c", `stat -c %s "$0"; cat after`, name))
		require.Less(t, hosttest.Allocated(t, dest+"/"+name), int64(1<<20))
		got, err := os.Open(dest + "/" + name)
		require.NoError(t, err)
		for off, buf := int64(step), make([]byte, 6); off < size; off += step {
			_, err := got.ReadAt(buf, off-1)
			require.NoError(t, err)
			require.Equal(t, "\x00data\x00", string(buf), format)
		}
		got.Close()
	}
}
