package live

import (
	"errors"
	"io/fs"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/vfsmirror/vfsmirror/internal/transfer/filecopy"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/mirror"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func open(t testing.TB, opts *mirror.Options) *mirror.Mirror {
	return openAt(t, filepath.Join(t.TempDir(), "s.db"), opts)
}

func openAt(t testing.TB, path string, opts *mirror.Options) *mirror.Mirror {
	m, err := mirror.Open(t.Context(), path, opts)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, m.Close()) })
	return m
}

func serve(t testing.TB, m *mirror.Mirror, opts *Options) (*Server, *Client) {
	server, err := Serve(m, opts)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, server.Close()) })
	client, err := dial(t, m.Path())
	require.NoError(t, err)
	return server, client
}

// dial is Dial, but outlasts a machine so busy that the owner seems suspended.
func dial(t testing.TB, path string) (client *Client, err error) {
	for range 60 {
		client, err = Dial(t.Context(), path)
		if !errors.Is(err, ErrNoAnswer) {
			break
		}
	}
	return client, err
}

// both runs a test on a local session and on a client, which must not differ.
func both(t *testing.T, mirrorOpts *mirror.Options, opts *Options, test func(*testing.T, *mirror.Mirror, Session)) {
	t.Run("local", func(t *testing.T) {
		m := open(t, mirrorOpts)
		test(t, m, Local(m, opts))
	})
	t.Run("client", func(t *testing.T) {
		m := open(t, mirrorOpts)
		_, client := serve(t, m, opts)
		test(t, m, client)
	})
}

func list(t *testing.T, s Session, name string, q Query) []memvfs.Entry {
	listing, err := s.List(t.Context(), name, q)
	require.NoError(t, err)
	t.Cleanup(listing.Close)
	return listing.Entries
}

func contentOf(t *testing.T, m *mirror.Mirror, name string) string {
	data, err := m.FS().ReadFile(name)
	require.NoError(t, err)
	return string(data)
}

func requireMissing(t *testing.T, m *mirror.Mirror, name string) {
	_, err := m.FS().Lstat(name)
	require.ErrorIs(t, err, fs.ErrNotExist)
}

// reader makes a ChangeReader of a function.
func reader(read func(stage Stage, emit func(memvfs.Change) error) error) ChangeReader {
	return func(stage Stage) filecopy.Changes {
		return filecopy.Generate(func(emit func(memvfs.Change) error) error { return read(stage, emit) })
	}
}

func putFile(name, data string) memvfs.Change {
	return memvfs.Change{Op: memvfs.PutFile, Path: name, Meta: memvfs.Meta{Mode: 0o644}, Content: memvfs.NewContent([]byte(data))}
}

func changes(all ...memvfs.Change) ChangeReader {
	return reader(func(_ Stage, emit func(memvfs.Change) error) error {
		for _, c := range all {
			if err := emit(c); err != nil {
				return err
			}
		}
		return nil
	})
}

// endless reads as an infinite run of one byte.
type endless struct{}

func (endless) Read(buf []byte) (int, error) {
	for i := range buf {
		buf[i] = 'x'
	}
	return len(buf), nil
}
