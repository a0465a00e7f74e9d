package aferofs_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"syscall"
	"testing"
	"testing/fstest"
	"time"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/adapter/aferofs"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// exercise returns the outcome of each call under dir, and then what the directory holds.
func exercise(t *testing.T, a afero.Fs, dir string) (log []string) {
	links := a.(afero.Symlinker)
	missing, openErr := a.Open(dir + "/missing")
	require.True(t, missing == nil, "an interface that holds a nil pointer")
	for _, err := range []error{
		openErr,
		afero.WriteFile(a, dir+"/no/parent", nil, 0o600),
		a.MkdirAll(dir+"/a/b", 0o700),
		a.Mkdir(dir+"/a", 0o700),
		afero.WriteFile(a, dir+"/a/b/f", []byte("text"), 0o600),
		afero.SafeWriteReader(a, dir+"/a/b/f", nil),
		links.SymlinkIfPossible("a/b", dir+"/link"),
		a.Chmod(dir+"/link/f", 0o640),
		a.Chtimes(dir+"/link/f", time.Unix(5, 0), time.Unix(7, 0)),
		a.Chown(dir+"/a", -1, os.Getgid()),
		a.Chown(dir+"/a", 12345, -1),
		a.Chown(dir+"/missing", -1, -1),
		a.Remove(dir + "/a"),
		a.Rename(dir+"/link/f", dir+"/g"),
		a.RemoveAll(dir + "/a"),
	} {
		errno, _ := errors.AsType[syscall.Errno](err)
		log = append(log, fmt.Sprint(err == nil, errno))
	}
	require.NoError(t, afero.Walk(a, dir, func(name string, info fs.FileInfo, err error) error {
		if name != dir && err == nil {
			data, _ := afero.ReadFile(a, name)
			target, _ := links.ReadlinkIfPossible(name)
			log = append(log, fmt.Sprint(info.Name(), info.Mode(), info.Size(), info.ModTime().Unix() == 7, string(data), target))
		}
		return err
	}))
	return log
}

func TestSameAsOsFs(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the tree follows Linux")
	}
	assert.Equal(t, exercise(t, afero.NewOsFs(), t.TempDir()), exercise(t, aferofs.New(memvfs.New(nil)), "/"))
}

func TestUnderAferosWrappers(t *testing.T) {
	tree := memvfs.New(nil)
	require.NoError(t, tree.MkdirAll("/base/d", 0o755))
	a := afero.NewBasePathFs(aferofs.New(tree), "/base")
	f, err := a.Create("d/f")
	require.NoError(t, err)
	_, err = f.WriteString("text")
	require.NoError(t, errors.Join(err, f.Close()))
	assert.NoError(t, fstest.TestFS(afero.NewIOFS(a), "d/f"))
}

type brokenStore struct{}

func (brokenStore) Record(memvfs.Commit)        {}
func (brokenStore) Flush(context.Context) error { return syscall.EIO }

func TestSyncReachesTheStore(t *testing.T) {
	f, err := aferofs.New(memvfs.New(&memvfs.Options{Sink: brokenStore{}})).Create("/f")
	require.NoError(t, err)
	assert.ErrorIs(t, f.Sync(), syscall.EIO)
}
