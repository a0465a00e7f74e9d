//go:build linux

package dirstore_test

import (
	"errors"
	"strings"
	"syscall"
	"testing"

	fusefs "github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/testing/hosttest"
	"github.com/vfsmirror/vfsmirror/internal/testing/testenv"
	"github.com/vfsmirror/vfsmirror/mirror"
)

// plainHost is a file system that ignores case, refuses a colon, and has only the plain rename.
type plainHost struct{ fuse.RawFileSystem }

func (h plainHost) Lookup(cancel <-chan struct{}, header *fuse.InHeader, name string, out *fuse.EntryOut) (status fuse.Status) {
	if strings.Contains(name, ":") {
		return fuse.EINVAL
	}
	for _, spelling := range []string{name, strings.ToUpper(name), strings.ToLower(name)} {
		status = h.RawFileSystem.Lookup(cancel, header, spelling, out)
		if status != fuse.ENOENT {
			break
		}
	}
	return status
}

func (h plainHost) Rename(cancel <-chan struct{}, in *fuse.RenameIn, from, to string) fuse.Status {
	if in.Flags != 0 {
		return fuse.EINVAL
	}
	return h.RawFileSystem.Rename(cancel, in, from, to)
}

func mountPlainHost(t *testing.T) (dir, backing string) {
	dir, backing = t.TempDir(), t.TempDir()
	root, err := fusefs.NewLoopbackRoot(backing)
	require.NoError(t, err)
	server, err := fuse.NewServer(plainHost{fusefs.NewNodeFS(root, &fusefs.Options{})}, dir, &fuse.MountOptions{DirectMountStrict: true})
	testenv.Need(t, err == nil, "FUSE, as root")
	go server.Serve()
	require.NoError(t, server.WaitMount())
	t.Cleanup(func() { require.NoError(t, server.Unmount()) })
	return dir, backing
}

func TestHostThatCannotHoldEveryName(t *testing.T) {
	dir, backing := mountPlainHost(t)
	s := open(t, dir, mirror.DirOptions{NoWatch: true})
	s.flush(s.write("/FOO", "foo"), s.write("/A", "upper"))
	s.flush(s.Rename("/FOO", "/foo"), s.write("/A", "UPPER"))

	require.NoError(t, errors.Join(s.write("/a", "lower"), s.write("/fine", "1")))
	require.ErrorContains(t, s.Flush(t.Context()), `"a" is not in step: the host cannot tell the name from another`)
	require.NoError(t, errors.Join(s.Rename("/a", "/b:"), s.write("/fine", "2")))
	require.ErrorIs(t, s.Flush(t.Context()), syscall.EINVAL)
	require.Equal(t, texts{"foo": "foo", "A": "UPPER", "fine": "2"}, hosttest.Texts(t, backing))

	s.flush(s.Rename("/b:", "/b"))
	require.Equal(t, texts{"foo": "foo", "A": "UPPER", "fine": "2", "b": "lower"}, hosttest.Texts(t, backing))
	require.Empty(t, s.conflicts)
}
