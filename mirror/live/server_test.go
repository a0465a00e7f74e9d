package live

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/content"
	"github.com/vfsmirror/vfsmirror/internal/protocol"
	"github.com/vfsmirror/vfsmirror/internal/transfer/filecopy"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/mirror"
	"github.com/vfsmirror/vfsmirror/watch"
)

func requireIdle(t *testing.T, s *Server) {
	require.Eventually(t, func() bool { return len(s.service.slots) == 0 }, time.Minute, time.Millisecond)
}

func TestLongPathsAndSymlinks(t *testing.T) {
	dir := filepath.Join(t.TempDir(), strings.Repeat("d", 200), strings.Repeat("e", 200))
	require.NoError(t, os.MkdirAll(dir, 0o755))
	m := openAt(t, filepath.Join(dir, strings.Repeat("s", 200)), nil)
	server, client := serve(t, m, nil)
	require.NoError(t, client.Put(t.Context(), "/f", strings.NewReader("x"), 0o644, nil))

	link := filepath.Join(t.TempDir(), "link")
	require.NoError(t, os.Symlink(m.Path(), link))
	_, err := dial(t, link)
	require.NoError(t, err)

	require.NoError(t, server.Close())
	require.NoError(t, m.Close())
	left, err := os.ReadDir(dir)
	require.NoError(t, err)
	require.Len(t, left, 1)
}

func TestWhatIsAtTheSocketsPath(t *testing.T) {
	m := open(t, nil)
	socket := socketPath(m.Path())
	requireNotServing := func() {
		_, err := Dial(t.Context(), m.Path())
		require.ErrorIs(t, err, ErrNotServing)
	}
	requireNotServing()

	require.NoError(t, os.WriteFile(socket, []byte("mine"), 0o600))
	requireNotServing()
	_, err := Serve(m, nil)
	require.ErrorContains(t, err, "not a socket")
	require.NoError(t, os.Remove(socket))

	killed, err := listen(m.Path())
	require.NoError(t, err)
	require.NoError(t, killed.Close())
	require.FileExists(t, socket)
	requireNotServing()

	_, client := serve(t, m, nil)
	_, err = Serve(m, nil)
	require.ErrorContains(t, err, "served already")
	_, err = client.Info(t.Context())
	require.NoError(t, err)
}

// greetOnly stands in for an owner, and says nothing but its greeting.
func greetOnly(t *testing.T, m *mirror.Mirror, greeting string) {
	owner, err := listen(m.Path())
	require.NoError(t, err)
	t.Cleanup(func() { owner.Close() })
	go func() {
		for c, err := owner.Accept(); err == nil; c, err = owner.Accept() {
			if strings.HasPrefix(greeting, "HTTP") {
				_, _ = c.Read(make([]byte, 1))
			}
			fmt.Fprint(c, greeting)
			_, _ = io.Copy(io.Discard, c)
			c.Close()
		}
	}()
}

func TestAnotherVersionIsNamed(t *testing.T) {
	for version, greeting := range map[string]string{"1": "vfsmirror-live 1\n", "3": "HTTP/1.1 200 OK\r\nVfsmirror-Protocol: 3\r\n\r\n"} {
		m := open(t, nil)
		greetOnly(t, m, greeting)
		_, err := dial(t, m.Path())
		require.ErrorIs(t, err, ErrVersion)
		require.ErrorContains(t, err, "it has "+version+" and this program 2")
	}
}

func TestDialGivesUpOnAnOwnerThatOnlyGreets(t *testing.T) {
	t.Parallel()
	m := open(t, nil)
	greetOnly(t, m, "HTTP/1.1 200 OK\r\nVfsmirror-Protocol: 2\r\n\r\n")
	_, err := Dial(t.Context(), m.Path())
	require.ErrorIs(t, err, ErrNoAnswer)
}

func FuzzOwner(f *testing.F) {
	s := NewService(open(f, &mirror.Options{MaxBytes: 1 << 20, MaxEntries: 100}), nil)
	f.Cleanup(s.Close)
	var frames bytes.Buffer
	change := appendChange(nil, memvfs.Change{Op: memvfs.PutFile, Path: "f"}, wireContent{Size: 9, Blocks: []wireBlock{{ID: 1, Off: 2, Len: 3}}})
	require.NoError(f, errors.Join(writeFrame(&frames, frameData, []byte("abc")), writeFrame(&frames, frameChange, change)))
	for i := range protocol.Routes {
		f.Add(uint8(i), "f", "", frames.Bytes(), true)
		f.Add(uint8(i), "", "offset=-1", []byte(`{"changes":[{"op":"link","path":"a","target":"f"}]}`), false)
	}
	f.Fuzz(func(t *testing.T, index uint8, operand, query string, body []byte, framed bool) {
		route := protocol.Routes[int(index)%len(protocol.Routes)]
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		defer cancel()
		r := httptest.NewRequestWithContext(ctx, route.Method, "/", bytes.NewReader(body))
		r.URL.Path, r.URL.RawQuery = "/"+route.Name+"/"+operand, query
		r.Header.Set("TE", "trailers")
		if framed {
			r.Header.Set("Content-Type", protocol.Frames)
			r.Header.Set("Accept", protocol.Frames)
		}
		w := httptest.NewRecorder()
		s.ServeHTTP(w, r)
		require.NotContains(t, w.Body.String(), "panicked in the store's owner")
	})
}

func FuzzContent(f *testing.F) {
	f.Add(int64(10), int64(0), int32(4), int64(6), int32(4))
	f.Add(int64(10), int64(0), int32(4), int64(2), int32(4))
	f.Add(int64(10), int64(1<<63-1), int32(4), int64(-2), int32(-4))
	f.Fuzz(func(t *testing.T, size, off1 int64, len1 int32, off2 int64, len2 int32) {
		w := wireContent{Size: size, Blocks: []wireBlock{{1, off1, len1}, {1, off2, len2}}}
		c, err := w.assemble(func(b wireBlock) memvfs.Content { return memvfs.NewContent(make([]byte, b.Len)) })
		if err == nil {
			again, _ := describe(c, func(content.Piece) (uint64, error) { return 1, nil })
			require.Equal(t, w, again)
		}
	})
}

func TestAStalledWatcherIsToldThatItOverflowed(t *testing.T) {
	m := open(t, nil)
	_, client := serve(t, m, nil)
	event := pull(t, client.Watch(t.Context(), "/", &watch.Options{Existing: true, MaxCommits: 100}))
	for event().Type != watch.Ready {
	}
	const writes = 20_000 // more than a socket buffers
	for range writes {
		require.NoError(t, m.FS().AppendFile("/log", []byte("x"), 0o644))
	}
	require.NoError(t, m.FS().Flush(t.Context()))
	overflowed := false
	for e := event(); e.Size < writes; e = event() {
		overflowed = overflowed || e.Type == watch.Overflow
	}
	require.True(t, overflowed)
}

func TestAStalledReaderLosesItsHoldButGetsNoWrongByte(t *testing.T) {
	m := open(t, &mirror.Options{Cache: memvfs.NewCache(0)})
	_, client := serve(t, m, &Options{StallLimit: 10 * time.Millisecond})
	// It is too much to come with the listing, and shares no block with other content.
	unique := func() []byte { return bytes.Repeat([]byte(rand.Text()), replyBytes/16) }
	kept := unique()
	write := func(name string, data []byte) {
		require.NoError(t, m.FS().WriteFile(name, data, 0o644))
		require.NoError(t, m.FS().Flush(t.Context()))
	}
	write("/kept", kept)

	for deadline := time.Now().Add(time.Minute); ; {
		old := unique()
		write("/changed", old)
		entries := list(t, client, "/", Query{Depth: 1})
		for range 3 {
			time.Sleep(20 * time.Millisecond)
			write("/changed", unique())
		}
		data, err := entries[1].Content.Bytes()
		if err == nil {
			require.True(t, bytes.Equal(old, data))
			require.True(t, time.Now().Before(deadline), "the space is never reused")
			continue
		}
		require.ErrorContains(t, err, "stalled")
		data, err = entries[2].Content.Bytes()
		require.NoError(t, err)
		require.True(t, bytes.Equal(kept, data))
		return
	}
}

// badBlock is a store in which one block cannot be read. Each of the others holds its id.
type badBlock uint64

func (bad badBlock) AppendBlock(dst []byte, id uint64, _ int) ([]byte, error) {
	if id == uint64(bad) {
		return nil, syscall.EIO
	}
	return append(dst, byte(id)), nil
}

func TestReadingAheadLeavesDamageToItsOwnFile(t *testing.T) {
	backing := newBacking(badBlock(3))
	var blocks offers
	for id := range uint64(4) {
		blocks.add(new(remote(backing, id+1, 1)), map[filecopy.Span]uint64{})
	}
	data, sizes, err := blocks.read(nil)
	require.NoError(t, err)
	require.Equal(t, []any{[]byte{1, 2}, []int32{1, 1}}, []any{data, sizes})
	_, _, err = blocks[2:].read(nil)
	require.ErrorIs(t, err, syscall.EIO)
	data, _, err = blocks[3:].read(nil)
	require.NoError(t, err)
	require.Equal(t, []byte{4}, data)
}

// slow waits, and then ends.
type slow time.Duration

func (s slow) Read([]byte) (int, error) {
	time.Sleep(time.Duration(s))
	return 0, io.EOF
}

func TestAStalledUploadFails(t *testing.T) {
	m := open(t, nil)
	_, client := serve(t, m, &Options{StallLimit: 10 * time.Millisecond})
	stall := slow(300 * time.Millisecond)
	err := client.Put(t.Context(), "/large", io.MultiReader(io.LimitReader(endless{}, 3*filecopy.ChunkSize), stall), 0o644, nil)
	require.ErrorIs(t, err, syscall.ETIMEDOUT)
	requireMissing(t, m, "/large")
	require.NoError(t, client.Put(t.Context(), "/small", io.MultiReader(strings.NewReader("holds nothing"), stall), 0o644, nil))
}

func TestVanishedClientsLeaveNothing(t *testing.T) {
	m := open(t, nil)
	server, _ := serve(t, m, &Options{Handlers: map[string]Handler{
		"wait": func(ctx context.Context, _ *Call) (int, error) { <-ctx.Done(); return 0, nil },
		"flood": func(_ context.Context, call *Call) (int, error) {
			_, err := io.Copy(call.Stdout, endless{})
			return 0, err
		},
	}})
	require.NoError(t, m.FS().WriteFile("/large", make([]byte, 8<<20), 0o644))
	requireIdle(t, server)
	const unfinished = "Content-Length: 9\r\n\r\nhalf"
	for line, rest := range map[string]string{
		"PUT /files/half": unfinished, "POST /changes/half": unfinished, "PUT /archive/half": unfinished,
		"GET /list?content": "", "GET /files/large": "", "GET /archive": "", "GET /events": "", "GET /follow/log": "", "POST /run/wait": "", "POST /run/flood": "",
	} {
		raw, err := connect(t.Context(), m.Path())
		require.NoError(t, err)
		fmt.Fprintf(raw, "%s HTTP/1.1\r\nHost: x\r\nAccept: %s\r\n%s", line, protocol.Frames, cmp.Or(rest, "\r\n"))
		require.Eventually(t, func() bool { return len(server.service.slots) > 0 }, time.Minute, time.Millisecond, line)
		raw.Close()
		requireIdle(t, server)
	}
	requireIdle(t, server)
	requireMissing(t, m, "/half")
}

func TestClientsAreCapped(t *testing.T) {
	m := open(t, nil)
	server, client := serve(t, m, nil)
	requireIdle(t, server)
	var silent []*net.UnixConn
	for range maxCalls {
		raw, err := connect(t.Context(), m.Path())
		require.NoError(t, err)
		fmt.Fprint(raw, "GET /events?once HTTP/1.1\r\nHost: x\r\n\r\n")
		silent = append(silent, raw)
	}
	require.Eventually(t, func() bool { return len(server.service.slots) == maxCalls }, time.Minute, time.Millisecond)
	_, err := client.Info(t.Context())
	require.ErrorContains(t, err, "too many clients")
	for _, raw := range silent {
		raw.Close()
	}
	requireIdle(t, server)
	_, err = client.Info(t.Context())
	require.NoError(t, err)
}

func TestCloseEndsEveryCall(t *testing.T) {
	m := open(t, nil)
	require.NoError(t, m.FS().WriteFile("/f", make([]byte, 8<<20), 0o644))
	server, client := serve(t, m, nil)
	entries := list(t, client, "/f", Query{})
	pull(t, client.Follow(t.Context(), "/f", watch.Position{}))() // and reads no further
	var last error
	for _, last = range client.Watch(t.Context(), "/", &watch.Options{Existing: true}) {
		require.NoError(t, server.Close())
	}
	require.ErrorIs(t, last, ErrDisconnected)
	_, err := entries[0].Content.Bytes()
	require.ErrorIs(t, err, ErrDisconnected)
	_, err = client.Info(t.Context())
	require.ErrorIs(t, err, ErrNotServing)
}

func TestAHandlerThatPanicsFailsOnlyItsCall(t *testing.T) {
	_, client := serve(t, open(t, nil), &Options{Handlers: map[string]Handler{
		"faulty": func(context.Context, *Call) (int, error) { panic("oops") },
	}})
	_, err := client.Run(t.Context(), "faulty", nil, Stdio{})
	require.ErrorContains(t, err, "oops")
	require.Equal(t, []string{"faulty"}, client.Owner.Handlers)
	_, err = client.Info(t.Context())
	require.NoError(t, err)
}
