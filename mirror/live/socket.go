package live

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"

	"github.com/vfsmirror/vfsmirror/internal/store/boltstore"
)

// maxAddress is the longest socket path that every platform takes.
const maxAddress = 103

// socketPath returns where the owner of a store listens. store must have its symlinks resolved,
// as [mirror.Mirror.Path] has.
func socketPath(store string) string { return store + boltstore.SocketSuffix }

// listen makes the socket of a store, in place of one that a killed owner left.
func listen(store string) (*net.UnixListener, error) {
	socket := socketPath(store)
	if info, err := os.Lstat(socket); err == nil && info.Mode().Type() != fs.ModeSocket {
		return nil, fmt.Errorf("%s is in the way: it is not a socket", socket)
	}
	if other, err := connect(context.Background(), store); err == nil {
		other.Close()
		return nil, fmt.Errorf("%s is served already", store)
	}

	// A socket is born with the umask's mode, so it is bound where nobody else can reach it.
	private, err := os.MkdirTemp(filepath.Dir(store), ".vfsmirror-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(private)
	bound := filepath.Join(private, "s")
	var listener *net.UnixListener
	err = withShortPath(private, maxAddress-len("/s"), func(dir string) (err error) {
		listener, err = net.ListenUnix("unix", &net.UnixAddr{Name: filepath.Join(dir, "s")})
		return err
	})
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false)
	err = reserveFor(store, bound)
	if err == nil {
		err = os.Rename(bound, socket)
	}
	if err != nil {
		listener.Close()
		return nil, err
	}
	return listener, nil
}

// connect opens a connection to the owner of a store.
func connect(ctx context.Context, store string) (*net.UnixConn, error) {
	socket := socketPath(store)
	info, err := os.Lstat(socket)
	if err != nil || info.Mode().Type() != fs.ModeSocket {
		return nil, ErrNotServing
	}
	if err := checkMaker(store, info); err != nil {
		return nil, err
	}
	var c net.Conn
	err = withShortPath(socket, maxAddress, func(name string) (err error) {
		c, err = new(net.Dialer).DialContext(ctx, "unix", name)
		return err
	})
	switch {
	case errors.Is(err, errRefused) || errors.Is(err, fs.ErrNotExist):
		return nil, ErrNotServing
	case err != nil:
		return nil, err
	}
	return c.(*net.UnixConn), nil
}

// withShortPath calls use with a name for path of at most limit bytes: path itself, or a symlink
// that lasts for the call.
func withShortPath(path string, limit int, use func(name string) error) error {
	if len(path) <= limit {
		return use(path)
	}
	dir, err := os.MkdirTemp(shortTempDir, "vfsmirror-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	link := filepath.Join(dir, "l")
	if err := os.Symlink(path, link); err != nil {
		return err
	}
	return use(link)
}
