package mirror_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/testing/fstesting"
	"github.com/vfsmirror/vfsmirror/internal/testing/testenv"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/mirror"
)

// gitView is what git keeps of a directory.
func gitView(t *testing.T, dir string) map[string]string {
	view := make(map[string]string)
	require.NoError(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		switch {
		case err != nil || info.IsDir():
		case info.Mode().IsRegular():
			var data []byte
			data, err = os.ReadFile(path)
			view[path[len(dir):]] = fmt.Sprint(info.Mode()&0o100, string(data))
		default:
			view[path[len(dir):]], err = os.Readlink(path)
		}
		return err
	}))
	return view
}

// requirePatchApplies lets git turn an export from before change into one from after it.
func requirePatchApplies(t *testing.T, m *mirror.Mirror, change func()) string {
	testenv.NeedPrograms(t, "git")
	before, after := t.TempDir(), t.TempDir()
	require.NoError(t, m.ExportDir(t.Context(), before, "/", nil))
	snapshot, err := m.CreateSnapshot(t.Context(), "")
	require.NoError(t, err)
	change()
	require.NoError(t, m.ExportDir(t.Context(), after, "/", nil))

	defer m.FS().Pin()()
	differences, err := m.Diff(t.Context(), snapshot.Name, "", nil)
	require.NoError(t, err)
	var patch bytes.Buffer
	require.NoError(t, mirror.WritePatch(t.Context(), &patch, differences))
	apply := exec.Command("git", "apply", "--allow-empty", "--whitespace=nowarn")
	apply.Dir, apply.Stdin = before, bytes.NewReader(patch.Bytes())
	out, err := apply.CombinedOutput()
	require.NoError(t, err, "%s", out)
	require.Equal(t, gitView(t, after), gitView(t, before))
	return patch.String()
}

func TestGitAppliesThePatch(t *testing.T) {
	m := openSession(t, storePath(t), mirror.Options{})
	fsys := m.FS()
	writeFiles(t, fsys, "/edit", "1\n2\n3\n", "/crlf", "a\r\nb", "/with space", "x\n", "/odd\"\n\xff", "x\n", "/gone", "x\n", "/empty", "",
		"/run.sh", "x\n", "/dir/moved", "1\n2\n", "/binary", "\x00\x01", "/to-link", "x\n", "/to-dir", "x\n", "/to-file/child", "x\n")
	require.NoError(t, fsys.Symlink("edit", "/link"))
	patch := requirePatchApplies(t, m, func() {
		for _, name := range []string{"/gone", "/empty", "/to-link", "/to-dir", "/to-file", "/link"} {
			require.NoError(t, fsys.RemoveAll(name))
		}
		require.NoError(t, fsys.Rename("/dir", "/new dir"))
		require.NoError(t, fsys.Chmod("/run.sh", 0o755))
		require.NoError(t, fsys.Symlink("edit", "/to-link"))
		require.NoError(t, fsys.Symlink("crlf", "/link"))
		writeFiles(t, fsys, "/edit", "1\ntwo\n3\n", "/crlf", "a\r\nc", "/with space", "y\n", "/odd\"\n\xff", "y\n", "/new empty", "",
			"/new dir/moved", "1\n2\n3\n", "/binary", "\x00"+string(noise(1, 1000)), "/to-dir/child", "y\n", "/to-file", "y\n")
	})
	require.Contains(t, patch, "diff --git a/edit b/edit\n--- a/edit\n+++ b/edit\n@@ -1,3 +1,3 @@\n 1\n-2\n+two\n 3\n")
	require.Contains(t, patch, "rename from dir/moved\nrename to new dir/moved\n")
}

func TestPatchLeavesOutWhatGitRefuses(t *testing.T) {
	m := openSession(t, storePath(t), mirror.Options{})
	takeSnapshot(t, m, "empty")
	writeFiles(t, m.FS(), "/.git/HEAD", "1\n", "/module/.GIT", "2\n", "/.gitignore", "3\n")
	differences, err := m.Diff(t.Context(), "empty", "", nil)
	require.NoError(t, err)
	var patch bytes.Buffer
	require.NoError(t, mirror.WritePatch(t.Context(), &patch, differences))
	require.Equal(t, "diff --git a/.gitignore b/.gitignore\nnew file mode 100644\n--- /dev/null\n+++ b/.gitignore\n@@ -0,0 +1 @@\n+3\n", patch.String())
}

func TestPatchOfAHugeFileCanBeInterrupted(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	huge := memvfs.Entry{Path: "/huge", Inode: memvfs.Inode{Content: memvfs.Content{}.Resize(memvfs.MaxFileSize)}}
	require.ErrorIs(t, mirror.WritePatch(ctx, io.Discard, []mirror.Difference{{Kind: mirror.Added, New: huge}}), context.DeadlineExceeded)
}

func TestGitAppliesPatchesOfRandomChanges(t *testing.T) {
	m := openSession(t, storePath(t), mirror.Options{})
	runner := fstesting.NewRunner(m.FS())
	defer runner.Close()
	ops := fstesting.Generate(7, 1200, &fstesting.Options{Kernel: true, SmallHoles: true})
	for ; len(ops) > 0; ops = ops[100:] {
		requirePatchApplies(t, m, func() {
			for _, op := range ops[:100] {
				_, _ = runner.Do(op) // many fail on purpose
			}
		})
	}
}
