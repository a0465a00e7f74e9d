package live

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"math/rand/v2"
	"os"
	"path"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/content"
	"github.com/vfsmirror/vfsmirror/internal/testing/testenv"
	"github.com/vfsmirror/vfsmirror/internal/transfer/filecopy"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/mirror"
	"github.com/vfsmirror/vfsmirror/mirror/dirsync"
	"github.com/vfsmirror/vfsmirror/repo"
	"github.com/vfsmirror/vfsmirror/sandbox"
	"github.com/vfsmirror/vfsmirror/watch"
)

var errBroken = errors.New("the input broke")

func TestListingIsOneMoment(t *testing.T) {
	both(t, &mirror.Options{Cache: memvfs.NewCache(0)}, nil, func(t *testing.T, m *mirror.Mirror, s Session) {
		fsys, large := m.FS(), bytes.Repeat([]byte("0123456"), 50_000)
		require.NoError(t, fsys.WriteFile("/\xff", large, 0o600))
		require.NoError(t, fsys.Truncate("/\xff", 1<<20))
		require.NoError(t, fsys.Link("/\xff", "/hard"))
		require.NoError(t, fsys.Symlink("\xff", "/soft"))
		for i := range entryBytes / 8 {
			require.NoError(t, fsys.Mkdir(fmt.Sprint("/dir", i), 0o700))
		}
		require.NoError(t, fsys.Flush(t.Context()))
		want, err := fsys.List("/", -1)
		require.NoError(t, err)
		got := list(t, s, "/", Query{Depth: -1})
		require.Equal(t, "/\xff", list(t, s, "/soft", Query{Follow: true})[0].Path)

		for range 3 {
			require.NoError(t, fsys.WriteFile("/hard", make([]byte, len(large)), 0))
			require.NoError(t, fsys.Flush(t.Context()))
		}
		content := got[len(got)-1].Content
		data, err := content.Bytes()
		require.NoError(t, err)
		require.True(t, bytes.Equal(append(large, make([]byte, 1<<20-len(large))...), data))
		require.EqualValues(t, len(large), content.Allocated())
		for i := range want {
			want[i].Content, got[i].Content = memvfs.Content{}, memvfs.Content{}
		}
		require.Equal(t, want, got)

		_, err = s.List(t.Context(), "/hard/x", Query{})
		require.ErrorIs(t, err, syscall.ENOTDIR)
		require.NotErrorIs(t, err, fs.ErrNotExist)
	})
}

func TestEachFileOfAListingHasItsOwnBytes(t *testing.T) {
	both(t, nil, nil, func(t *testing.T, m *mirror.Mirror, s Session) {
		fsys, random := m.FS(), rand.New(rand.NewPCG(1, 2))
		for i := range 2 * keptReplies * replyBlocks {
			require.NoError(t, fsys.WriteFile(fmt.Sprint("/", i), []byte(fmt.Sprint(i)), 0o644))
		}
		f, err := fsys.Create("/patched")
		require.NoError(t, err)
		defer f.Close()
		for i := range 3000 {
			_, err := f.WriteAt(bytes.Repeat([]byte{byte(i)}, random.IntN(1000)), random.Int64N(4*content.BlockSize))
			require.NoError(t, err)
		}
		entries := list(t, s, "/", Query{Depth: 1})[1:]
		for _, i := range append(random.Perm(len(entries))[:500], len(entries)-1) {
			data, err := entries[i].Content.Bytes()
			require.NoError(t, err)
			require.True(t, contentOf(t, m, entries[i].Path) == string(data), entries[i].Path)
		}
	})
}

func TestEditsGoOnAfterOneIsRefused(t *testing.T) {
	both(t, nil, nil, func(t *testing.T, m *mirror.Mirror, s Session) {
		refused, err := s.Edit(t.Context(),
			Edit{Op: MkdirAll, Path: "/a/b"}, Edit{Op: Mkdir, Path: "/a"}, Edit{Op: Rename, Path: "/a/b", To: "/c"},
			Edit{Op: Chmod, Path: "/c", Mode: 0o750}, Edit{Op: Remove, Path: "/a"}, Edit{Op: RemoveAll, Path: "/none"}, Edit{})
		require.NoError(t, err)
		require.Len(t, refused, 2)
		require.ErrorIs(t, refused[0], fs.ErrExist)
		require.ErrorIs(t, refused[1], syscall.EINVAL)
		entries := list(t, s, "/", Query{Depth: -1})
		require.Len(t, entries, 2)
		require.Equal(t, fs.ModeDir|0o750, entries[1].Mode)

		info, err := s.Info(t.Context())
		require.NoError(t, err)
		require.Zero(t, info.PendingBytes)
		require.Equal(t, m.Info().ID, info.ID)
		require.Equal(t, os.Getpid(), info.PID)
	})
}

func TestPutIsAllOrNothing(t *testing.T) {
	both(t, &mirror.Options{MaxBytes: 3 * filecopy.ChunkSize}, nil, func(t *testing.T, m *mirror.Mirror, s Session) {
		ctx, large := t.Context(), strings.Repeat("abc", filecopy.ChunkSize/2)
		require.ErrorIs(t, s.Put(ctx, "/d/f", strings.NewReader("x"), 0o644, nil), fs.ErrNotExist)
		require.NoError(t, s.Put(ctx, "/d/f", strings.NewReader(large), 0o644, &PutOptions{Parents: true}))
		require.NoError(t, s.Put(ctx, "/d/f", strings.NewReader("end"), 0o644, &PutOptions{Append: true}))

		require.ErrorIs(t, s.Put(ctx, "/d/f", io.MultiReader(strings.NewReader(large), iotest.ErrReader(errBroken)), 0o644, nil), errBroken)
		require.ErrorIs(t, s.Put(ctx, "/d/f", endless{}, 0o644, nil), syscall.ENOSPC)
		cancelled, cancel := context.WithCancel(ctx)
		cancel()
		require.ErrorIs(t, s.Put(cancelled, "/d/f", strings.NewReader("x"), 0o644, nil), context.Canceled)
		require.True(t, contentOf(t, m, "/d/f") == large+"end")
	})
}

func TestApplyIsAllOrNothing(t *testing.T) {
	both(t, &mirror.Options{MaxEntries: 10}, nil, func(t *testing.T, m *mirror.Mirror, s Session) {
		ctx := t.Context()
		require.NoError(t, s.Apply(ctx, "/top", reader(func(stage Stage, emit func(memvfs.Change) error) error {
			staged, err := stage(memvfs.NewContent([]byte("staged")))
			require.NoError(t, err)
			c := putFile("f", "plain")
			c.Content = c.Content.Splice(7, staged).Splice(13, staged).Resize(20)
			return emit(c)
		})))
		require.Equal(t, "plain\x00\x00stagedstaged\x00", contentOf(t, m, "/top/f"))

		require.ErrorIs(t, s.Apply(ctx, "/new", changes(putFile("a", "a"), putFile("../b", "b"))), memvfs.ErrEscapes)
		require.ErrorIs(t, s.Apply(ctx, "/new", reader(func(_ Stage, emit func(memvfs.Change) error) error {
			return errors.Join(emit(putFile("a", "a")), errBroken)
		})), errBroken)
		require.ErrorIs(t, s.Apply(ctx, "/new", reader(func(_ Stage, emit func(memvfs.Change) error) (err error) {
			for i := 0; err == nil; i++ {
				err = emit(putFile(fmt.Sprint(i), ""))
			}
			return err
		})), syscall.ENOSPC)
		requireMissing(t, m, "/new")
	})
}

func TestWhatNoStoreKeepsIsRefused(t *testing.T) {
	both(t, &mirror.Options{Roots: []string{"/kept"}}, nil, func(t *testing.T, m *mirror.Mirror, s Session) {
		ctx := t.Context()
		require.NoError(t, m.FS().Symlink("/lost", "/kept/out"))
		require.ErrorIs(t, s.Put(ctx, "/kept/out", strings.NewReader("x"), 0o644, nil), ErrNotDurable)
		require.ErrorIs(t, s.Apply(ctx, "/", changes(putFile("kept/f", "x"), putFile("lost", "x"))), ErrNotDurable)
		refused, err := s.Edit(ctx, Edit{Op: Mkdir, Path: "/lost"})
		require.NoError(t, err)
		require.ErrorIs(t, errors.Join(refused...), ErrNotDurable)
		requireMissing(t, m, "/lost")

		require.NoError(t, s.Apply(ctx, "/kept", changes(memvfs.Change{Op: memvfs.PutDir, Path: "."}, putFile("f", "x"))))
		require.NoError(t, s.Put(ctx, "/kept/d/g", strings.NewReader("x"), 0o644, &PutOptions{Parents: true}))
	})
}

func TestReadOnly(t *testing.T) {
	opts := &Options{ReadOnly: true, Handlers: map[string]Handler{
		"touch": func(_ context.Context, call *Call) (int, error) { return 0, call.FS.WriteFile("/f", nil, 0) },
	}}
	both(t, nil, opts, func(t *testing.T, m *mirror.Mirror, s Session) {
		ctx := t.Context()
		require.ErrorIs(t, s.Put(ctx, "/f", endless{}, 0o644, nil), syscall.EROFS)
		require.ErrorIs(t, s.Apply(ctx, "/", changes(putFile("f", "x"))), syscall.EROFS)
		_, err := s.Edit(ctx, Edit{Op: Mkdir, Path: "/f"})
		require.ErrorIs(t, err, syscall.EROFS)
		_, err = s.Run(ctx, "touch", nil, Stdio{})
		require.ErrorIs(t, err, syscall.EROFS)
		require.Len(t, list(t, s, "/", Query{Depth: -1}), 1)
		require.NoError(t, m.FS().WriteFile("/f", nil, 0), "the owner still writes")
	})
}

// pull returns a function that takes the next item of a stream.
func pull[T any](t *testing.T, stream iter.Seq2[T, error]) func() T {
	next, stop := iter.Pull2(stream)
	t.Cleanup(stop)
	return func() T {
		item, err, _ := next()
		require.NoError(t, err)
		return item
	}
}

func TestWatchAndFollow(t *testing.T) {
	both(t, nil, nil, func(t *testing.T, m *mirror.Mirror, s Session) {
		fsys, large := m.FS(), bytes.Repeat([]byte("x"), content.BlockSize+3)
		require.NoError(t, fsys.WriteFile("/log", large, 0o644))
		event := pull(t, s.Watch(t.Context(), "/", &watch.Options{Existing: true}))
		require.Equal(t, []string{"/", "/log", ""}, []string{event().Path, event().Path, event().Path})
		chunk := pull(t, s.Follow(t.Context(), "/log", watch.Position{Offset: 1}))
		require.Len(t, chunk().Data, content.BlockSize)
		require.Equal(t, "xx", string(chunk().Data))

		require.NoError(t, fsys.AppendFile("/log", []byte("more"), 0))
		require.Equal(t, memvfs.Range{Off: int64(len(large)), Len: 4}, event().Changed)
		got := chunk()
		require.Equal(t, "more", string(got.Data))
		require.EqualValues(t, len(large)+4, got.End.Offset)

		require.NoError(t, fsys.Truncate("/log", 0))
		require.True(t, chunk().Restarted)
		require.NoError(t, fsys.Rename("/log", "/old"))
		require.Equal(t, []string{"", "", "/log"}, []string{event().From, event().From, event().From})

		for _, err := range s.Watch(t.Context(), "/none", nil) {
			require.ErrorIs(t, err, fs.ErrNotExist)
		}
	})
}

func TestHandlers(t *testing.T) {
	opts := &Options{Handlers: map[string]Handler{
		"shout": func(_ context.Context, call *Call) (int, error) {
			lines := bufio.NewScanner(call.Stdin)
			for lines.Scan() {
				fmt.Fprintln(call.Stdout, strings.ToUpper(lines.Text()))
			}
			fmt.Fprint(call.Stderr, call.Args)
			return 7, lines.Err()
		},
		"nibble": func(_ context.Context, call *Call) (int, error) { return call.Stdin.Read(make([]byte, 2)) },
		"wait": func(ctx context.Context, call *Call) (int, error) {
			fmt.Fprint(call.Stdout, "started")
			<-ctx.Done()
			return 130, call.FS.WriteFile("/last", []byte("words"), 0)
		},
	}}
	both(t, nil, opts, func(t *testing.T, m *mirror.Mirror, s Session) {
		var stdout, stderr strings.Builder
		status, err := s.Run(t.Context(), "shout", []string{"", "\xff"}, Stdio{strings.NewReader("a\nb"), &stdout, &stderr})
		require.NoError(t, err)
		require.Equal(t, []any{7, "A\nB\n", "[ \xff]"}, []any{status, stdout.String(), stderr.String()})

		stdin := strings.NewReader("12345")
		_, err = s.Run(t.Context(), "nibble", nil, Stdio{Stdin: stdin})
		require.NoError(t, err)
		require.Equal(t, 3, stdin.Len(), "stdin is taken only as it is read")
		_, err = s.Run(t.Context(), "nibble", nil, Stdio{Stdin: iotest.ErrReader(errBroken)})
		require.EqualError(t, err, errBroken.Error())

		ctx, cancel := context.WithCancel(t.Context())
		status, err = s.Run(ctx, "wait", nil, Stdio{Stdout: output(func([]byte) error { cancel(); return nil })})
		require.NoError(t, err)
		require.Equal(t, 130, status)
		require.Equal(t, "words", contentOf(t, m, "/last"))
		require.Zero(t, m.Status().PendingBytes)

		_, err = s.Run(t.Context(), "other", nil, Stdio{})
		require.ErrorIs(t, err, ErrNoHandler)
	})
}

func TestImportDirRecordsTheStateForASync(t *testing.T) {
	both(t, nil, nil, func(t *testing.T, m *mirror.Mirror, s Session) {
		ctx, dir := t.Context(), t.TempDir()
		require.NoError(t, errors.Join(os.WriteFile(dir+"/kept", nil, 0o644), os.WriteFile(dir+"/gone", nil, 0o644)))
		require.NoError(t, s.ImportDir(ctx, dir, "/w", nil))
		require.Zero(t, m.Status().PendingBytes)
		require.NoError(t, os.Remove(dir+"/gone"))

		syncer, err := dirsync.Open(ctx, m, dir, &dirsync.Options{Path: "/w"})
		require.NoError(t, err)
		defer syncer.Close()
		require.NoError(t, syncer.Sync(ctx))
		requireMissing(t, m, "/w/gone") // a first sync deletes nothing
		require.Empty(t, contentOf(t, m, "/w/kept"))
	})
}

func TestAForkSharesWhatTheSessionDoes(t *testing.T) {
	both(t, nil, nil, func(t *testing.T, m *mirror.Mirror, s Session) {
		fsys, data := m.FS(), bytes.Repeat([]byte("0123456789"), 100_000)
		require.NoError(t, fsys.WriteFile("/f", data, 0o644))
		original, err := fsys.Lookup("/f")
		require.NoError(t, err)
		for _, name := range []string{"/a", "/b", "/c"} {
			require.NoError(t, errors.Join(fsys.Link("/f", name+"-link"), fsys.WriteContent(name, original.Content, 0o644), fsys.AppendFile(name, []byte(name), 0)))
		}
		path := m.Path() + ".fork"
		require.NoError(t, s.Fork(t.Context(), path, nil))
		report, err := mirror.Verify(t.Context(), path, nil)
		require.NoError(t, err)
		require.Less(t, report.Bytes, int64(len(data))*3/2)
		require.True(t, string(data)+"/b" == contentOf(t, openAt(t, path, nil), "/b"))
	})
}

func TestASharedForkKeepsTheTemplate(t *testing.T) {
	testenv.Need(t, runtime.GOOS == "linux" || runtime.GOOS == "darwin", "a system that tells who is on a socket")
	r, err := repo.Open(t.Context(), t.TempDir(), nil)
	require.NoError(t, err)
	_, err = open(t, nil).Publish(t.Context(), r, "app", nil)
	require.NoError(t, err)
	m, err := mirror.Clone(t.Context(), r, "app", t.TempDir()+"/s.db", nil)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, m.Close()) })
	require.NoError(t, m.FS().WriteFile("/f", []byte("own"), 0o644))
	_, client := serve(t, m, nil)

	t.Chdir(t.TempDir())
	var copied [2]int64
	opts := &mirror.ForkOptions{Shared: true, Progress: func(entries, bytes int64) { copied = [2]int64{entries, bytes} }}
	confined, err := client.Confine(Access{Mode: sandbox.WorkspaceWrite, Workspace: "/w"})
	require.NoError(t, err)
	require.ErrorIs(t, confined.Fork(t.Context(), "fork.db", opts), fs.ErrPermission)
	require.NoError(t, client.Fork(t.Context(), "fork.db", opts))
	require.Equal(t, [2]int64{1, 3}, copied)
	fork := openAt(t, "fork.db", nil)
	require.Equal(t, []string{"app", "own"}, []string{fork.Info().Template, contentOf(t, fork, "/f")})
}

func TestAListingWithNoContentHasItsSizes(t *testing.T) {
	both(t, nil, nil, func(t *testing.T, m *mirror.Mirror, s Session) {
		fsys := m.FS()
		require.NoError(t, errors.Join(
			fsys.WriteFile("/empty", nil, 0o644), fsys.WriteFile("/small", []byte("x"), 0o644), fsys.Symlink("small", "/link"),
			fsys.WriteFile("/sparse", make([]byte, 2*content.BlockSize+1), 0o644), fsys.Truncate("/sparse", 1<<40)))
		want, got := list(t, s, "/", Query{Depth: -1}), list(t, s, "/", Query{Depth: -1, NoContent: true})
		require.Len(t, got, 5)
		for i, e := range got {
			require.Equal(t, []any{want[i].Path, want[i].Size(), want[i].Content.Allocated()}, []any{e.Path, e.Size(), e.Content.Allocated()})
		}
		if _, served := s.(*Client); served {
			_, err := got[4].Content.ReadAt(make([]byte, 1), 0)
			require.ErrorContains(t, err, "NoContent")
		}
	})
}

func TestSnapshots(t *testing.T) {
	both(t, nil, nil, func(t *testing.T, m *mirror.Mirror, s Session) {
		ctx := t.Context()
		require.NoError(t, s.Put(ctx, "/f", strings.NewReader("old\n"), 0o600, nil))
		_, err := s.CreateSnapshot(ctx, "one")
		require.NoError(t, err)
		require.NoError(t, s.Put(ctx, "/f", strings.NewReader("new\n"), 0o600, nil))

		changed := []Difference{{Kind: mirror.Changed, Path: "/f", Mode: 0o600, OldMode: 0o600, ContentChanged: true}}
		differences, err := s.Diff(ctx, "one", "", nil)
		require.NoError(t, err)
		require.Equal(t, changed, differences)
		_, err = s.Diff(ctx, "one", "", &mirror.Selection{Exclude: []string{"["}})
		require.ErrorIs(t, err, path.ErrBadPattern)
		var patch strings.Builder
		require.NoError(t, s.WritePatch(ctx, &patch, "one", "", nil))
		require.Contains(t, patch.String(), "-old\n+new\n")

		var copied [2]int64
		fork := m.Path() + ".fork"
		require.NoError(t, s.Fork(ctx, fork, &mirror.ForkOptions{At: "one", Progress: func(entries, bytes int64) { copied = [2]int64{entries, bytes} }}))
		require.Equal(t, [2]int64{1, 4}, copied)
		require.Equal(t, "old\n", contentOf(t, openAt(t, fork, nil), "/f"))

		restored, err := s.Restore(ctx, "one", nil)
		require.NoError(t, err)
		require.Equal(t, changed, restored.Differences)
		require.NoError(t, s.DeleteSnapshot(ctx, restored.Backup))
		restored, err = s.Restore(ctx, "one", nil)
		require.NoError(t, err)
		require.Empty(t, restored.Backup)

		cancelled, cancel := context.WithCancel(ctx)
		cancel()
		require.ErrorIs(t, s.DeleteSnapshot(cancelled, "one"), context.Canceled)
		snapshots, err := s.Snapshots(ctx)
		require.NoError(t, err)
		require.Len(t, snapshots, 1)
	})
}
