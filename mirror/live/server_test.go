package live

import (
	"bytes"
	"context"
	"encoding/gob"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/content"
	"github.com/vfsmirror/vfsmirror/internal/transfer/filecopy"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/mirror"
	"github.com/vfsmirror/vfsmirror/watch"
)

func requireIdle(t *testing.T, s *Server) {
	require.Eventually(t, func() bool { return len(s.slots) == 0 }, time.Minute, time.Millisecond)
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

// greetOnly stands in for an owner, and says nothing but its version.
func greetOnly(t *testing.T, m *mirror.Mirror, version int) {
	owner, err := listen(m.Path())
	require.NoError(t, err)
	t.Cleanup(func() { owner.Close() })
	go func() {
		for c, err := owner.Accept(); err == nil; c, err = owner.Accept() {
			fmt.Fprintf(c, greetingFormat, version)
			_, _ = io.Copy(io.Discard, c)
			c.Close()
		}
	}()
}

func TestAnotherVersionIsNamed(t *testing.T) {
	m := open(t, nil)
	greetOnly(t, m, 2)
	_, err := dial(t, m.Path())
	require.ErrorIs(t, err, ErrVersion)
	require.ErrorContains(t, err, "it has 2 and this program 1")
}

func TestDialGivesUpOnAnOwnerThatOnlyGreets(t *testing.T) {
	t.Parallel()
	m := open(t, nil)
	greetOnly(t, m, version)
	_, err := Dial(t.Context(), m.Path())
	require.ErrorIs(t, err, ErrNoAnswer)
}

// exchange sends bytes to the owner and returns all that it answers.
func exchange(t *testing.T, m *mirror.Mirror, sent []byte) string {
	raw, err := connect(t.Context(), m.Path())
	require.NoError(t, err)
	defer raw.Close()
	go func() {
		_, _ = raw.Write(sent)
		_ = raw.CloseWrite()
	}()
	answer, _ := io.ReadAll(raw)
	return string(answer)
}

func encode(t testing.TB, version int, messages ...message) []byte {
	buf := bytes.NewBufferString(fmt.Sprintf(greetingFormat, version))
	encoder := gob.NewEncoder(buf)
	for _, m := range messages {
		require.NoError(t, encoder.Encode(m))
	}
	return buf.Bytes()
}

func TestAClientOfAnotherVersionChangesNothing(t *testing.T) {
	m := open(t, nil)
	serve(t, m, nil)
	edit := message{Request: &request{Call: "edit", Edits: []Edit{{Op: Mkdir, Path: "/d"}}}}
	require.Equal(t, "vfsmirror-live 1\n", exchange(t, m, encode(t, 2, edit)))
	requireMissing(t, m, "/d")
	exchange(t, m, encode(t, version, edit))
	require.EqualValues(t, 1, m.FS().Usage().Entries)
}

func FuzzOwner(f *testing.F) {
	m := open(f, &mirror.Options{MaxBytes: 1 << 20, MaxEntries: 100})
	_, client := serve(f, m, nil)
	content := wireContent{Size: 9, Blocks: []wireBlock{{ID: 1, Off: 2, Len: 3}}}
	f.Add(encode(f, version, message{Request: &request{Call: "apply"}}, message{Data: []byte("abc")},
		message{Change: &wireChange{Op: memvfs.PutFile, Path: "f", Content: content}}, message{End: true}))
	f.Add(encode(f, version, message{Request: &request{Call: "list", Name: "/", Query: Query{Depth: -1}}}, message{Want: 1}, message{Want: 9}))
	f.Add(encode(f, version, message{Request: &request{Call: "follow", Name: "/f", From: watch.Position{Offset: -1}}}))
	f.Add([]byte("GET / HTTP/1.1\r\n\r\n"))
	f.Fuzz(func(t *testing.T, sent []byte) {
		require.NotContains(t, exchange(t, m, sent), "panicked in the store's owner")
		_, err := client.Info(t.Context())
		require.NoError(t, err)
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
	old := bytes.Repeat([]byte("old"), 100_000)
	write := func(name string, data []byte) {
		require.NoError(t, m.FS().WriteFile(name, data, 0o644))
		require.NoError(t, m.FS().Flush(t.Context()))
	}
	write("/kept", old)

	for deadline := time.Now().Add(time.Minute); ; {
		write("/changed", old)
		entries := list(t, client, "/", Query{Depth: 1})
		for range 3 {
			time.Sleep(20 * time.Millisecond)
			write("/changed", make([]byte, 4<<20))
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
		require.True(t, bytes.Equal(old, data))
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
	server, client := serve(t, m, &Options{Handlers: map[string]Handler{
		"wait": func(ctx context.Context, _ *Call) (int, error) { <-ctx.Done(); return 0, nil },
		"flood": func(_ context.Context, call *Call) (int, error) {
			_, err := io.Copy(call.Stdout, endless{})
			return 0, err
		},
	}})
	for _, r := range []request{
		{Call: "put", Name: "/half"}, {Call: "apply", Name: "/half"}, {Call: "list", Name: "/"}, {Call: "watch", Name: "/"},
		{Call: "follow", Name: "/log"}, {Call: "run", Name: "wait"}, {Call: "run", Name: "flood"},
	} {
		k, err := client.start(t.Context(), r)
		require.NoError(t, err)
		if r.Name == "/half" {
			require.NoError(t, k.send(message{Data: []byte("half")}))
		}
		k.close()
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
		silent = append(silent, raw)
	}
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
