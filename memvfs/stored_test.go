package memvfs_test

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/content"
	"github.com/vfsmirror/vfsmirror/internal/plumbing"
	"github.com/vfsmirror/vfsmirror/internal/testing/fstesting"
	"github.com/vfsmirror/vfsmirror/internal/testing/testenv"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// store is the least that can hold a tree's blocks. Its root is /s.
type store struct {
	recorder
	*memvfs.FS
	keeper *content.Keeper
	seq    uint64
	files  map[uint64]memvfs.Content
	used   map[*content.Block]bool

	blockMu    sync.Mutex
	blocks     map[uint64][]byte
	lastID     uint64
	reads      int
	beforeRead func() error // runs once
}

func newStore(t *testing.T, cache *memvfs.Cache, entries ...string) *store {
	s := &store{
		files: map[uint64]memvfs.Content{}, used: map[*content.Block]bool{}, blocks: map[uint64][]byte{},
	}
	b := memvfs.NewBuilder(&memvfs.Options{Sink: &s.recorder, Cache: cache})
	s.keeper = plumbing.OfBuilder(b).Back(s, nil)
	s.FS = fill(t, withRoots(t, b, "/s"), entries...)
	s.drain()
	return s
}

func (s *store) AppendBlock(dst []byte, id uint64, _ int) ([]byte, error) {
	s.blockMu.Lock()
	hook := s.beforeRead
	s.beforeRead = nil
	s.blockMu.Unlock()
	if hook != nil {
		if err := hook(); err != nil {
			return nil, err
		}
	}
	s.blockMu.Lock()
	defer s.blockMu.Unlock()
	s.reads++
	data, ok := s.blocks[id]
	if !ok {
		return nil, syscall.EIO
	}
	return append(dst, data...), nil
}

// drain stores what was recorded, deletes what the tree lets go, and returns how many blocks are left.
func (s *store) drain() int {
	for _, c := range s.take() {
		s.seq = c.Seq
		for _, r := range c.Records {
			for _, e := range append(slices.Clone(r.Unlinked), r.Entry) {
				s.files[e.Ino] = e.Content
				if r.Volatile || e.Links == 0 {
					delete(s.files, e.Ino)
				}
			}
		}
	}
	used := make(map[*content.Block]bool)
	for _, c := range s.files {
		for _, p := range pieces(c) {
			s.keep(p.Block)
			used[p.Block] = true
		}
	}
	for b := range used {
		s.keeper.AddRows(b.ID(), 1)
	}
	for b := range s.used {
		s.keeper.AddRows(b.ID(), -1)
	}
	s.used = used
	var free []uint64
	if s.keeper.HasGarbage() {
		free = s.keeper.Collect(s.seq, nil)
	}
	s.blockMu.Lock()
	defer s.blockMu.Unlock()
	for _, id := range free {
		delete(s.blocks, id)
	}
	return len(s.blocks)
}

func (s *store) keep(b *content.Block) {
	if b.ID() == 0 {
		data := b.Seal()
		s.blockMu.Lock()
		s.lastID++
		s.blocks[s.lastID] = data
		s.blockMu.Unlock()
		s.keeper.Stored(b, s.lastID, false)
	}
}

func noCache() *memvfs.Cache { return memvfs.NewCache(0) }

func copyFile(fsys *memvfs.FS, from, to string) error {
	return fsys.Apply(set(memvfs.Change{Op: memvfs.PutFile, Path: to, Content: must(fsys.Lookup(from)).Content}))
}

func TestContentIsReadOnFirstUse(t *testing.T) {
	s := &store{blocks: map[uint64][]byte{9: []byte("stored")}}
	b := memvfs.NewBuilder(&memvfs.Options{Cache: memvfs.NewCache(1000)})
	stored := memvfs.Content(content.Rope{}.WithPiece(content.Piece{Off: 1, Block: plumbing.OfBuilder(b).Back(s, nil).Block(9, 6), Start: 2, Len: 3}))
	require.NoError(t, errors.Join(b.Add(dirMeta(1), memvfs.Content{}, ""), b.Add(memvfs.Meta{Ino: 2}, stored, ""), b.Attach(1, "f", 2), b.Graft("/", 1)))
	fsys := fill(t, b.Build())
	require.NoError(t, errors.Join(fsys.AppendFile("/f", []byte("!"), 0), fsys.Rename("/f", "/g"), withFile(fsys, "/g", os.O_RDWR, writeAt(2, "R"))))
	assert.Zero(t, s.reads)
	assert.Equal(t, "\x00oRe!", text(fsys, "/g"))
	assert.Equal(t, 1, s.reads)
}

func TestCacheIsBoundedAndShared(t *testing.T) {
	cache, data := memvfs.NewCache(10_000), strings.Repeat("x", 1000)
	first, second := newStore(t, cache), newStore(t, cache)
	for _, name := range strings.Split("abcdefghijklmnopqrst", "") {
		require.NoError(t, first.WriteFile("/s/"+name, []byte(data), 0))
		first.drain()
		assert.Equal(t, data, text(first.FS, "/s/a"))
		assert.LessOrEqual(t, cache.Used(), int64(10_000))
	}
	assert.Zero(t, first.reads, "what is in use stays")
	for _, reads := range []int{1, 2, 2} { // one whole read is a scan; the second is cached
		assert.Equal(t, data, text(first.FS, "/s/b"))
		assert.Equal(t, reads, first.reads)
	}

	fill(t, second.FS, "/s/f")
	second.drain()
	first.keeper.Close()
	assert.Less(t, cache.Used(), int64(100))
	assert.Equal(t, "/s/f", text(second.FS, "/s/f"))
	assert.Zero(t, second.reads)
	require.NoError(t, second.Remove("/s/f"))
	second.drain()
	assert.Zero(t, cache.Used())
}

func TestFaultsOfTheSourceAreErrors(t *testing.T) {
	s := newStore(t, noCache(), "/s/f")
	s.beforeRead = func() error { return syscall.EIO }
	assertErrno(t, syscall.EIO, failure(s.ReadFile("/s/f")))
	s.beforeRead = func() error { return io.EOF }
	assert.ErrorIs(t, failure(io.ReadAll(must(s.Open("/s/f")))), syscall.EIO)
	s.blocks[1] = []byte("/s")
	assert.ErrorIs(t, failure(s.ReadFile("/s/f")), syscall.EIO)
}

// Each of these keeps /s/f's content somehow, and returns how to read it and how to let go.
var keepers = map[string]func(*store) (read func() string, letGo func()){
	"handle": func(s *store) (func() string, func()) {
		f := must(s.Open("/s/f"))
		return func() string { return string(must(io.ReadAll(f))) }, func() { f.Close() }
	},
	"pin": func(s *store) (func() string, func()) {
		unpin, c := s.Pin(), must(s.Lookup("/s/f")).Content
		return func() string { return string(must(c.Bytes())) }, unpin
	},
	"copy outside the roots": func(s *store) (func() string, func()) {
		must(0, copyFile(s.FS, "/s/f", "/v"))
		return func() string { return text(s.FS, "/v") }, func() { must(0, s.Remove("/v")) }
	},
	"frozen copy of a copy outside the roots": func(s *store) (func() string, func()) {
		must(0, errors.Join(copyFile(s.FS, "/s/f", "/v"), s.Remove("/s/f")))
		s.drain()
		must(0, s.Mkdir("/later", 0))
		frozen := must(s.Freeze())
		must(0, s.WriteFile("/v", nil, 0))
		return func() string { return text(frozen.FS, "/v") }, func() { frozen.Close() }
	},
	"subscriber that overflows": func(s *store) (func() string, func()) {
		delivered, unblock := make(chan memvfs.Content, 1), make(chan struct{})
		must(s.Subscribe(func(c memvfs.Commit) {
			if len(c.Records) > 0 {
				delivered <- c.Records[0].Content
				<-unblock
			}
		}, &memvfs.SubscribeOptions{Path: "/s/f", MaxCommits: 1}))
		must(0, s.Chmod("/s/f", 0))
		c := <-delivered
		must(0, s.Chmod("/s/f", 1))
		return func() string { return string(must(c.Bytes())) }, func() { close(unblock) }
	},
}

func TestBlocksStayWhileTheyCanBeReached(t *testing.T) {
	for name, keep := range keepers {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := newStore(t, noCache(), "/s/f")
				read, letGo := keep(s)
				require.NoError(t, s.RemoveAll("/s/f"))
				require.Equal(t, 1, s.drain())
				assert.Equal(t, "/s/f", read())
				letGo()
				synctest.Wait()
				assert.Zero(t, s.drain())
			})
		})
	}
}

func TestStalledSubscriberCannotHoldTheStoreForever(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, heard, unblock := newStore(t, noCache(), "/s/f"), &recorder{}, make(chan struct{})
		must(s.Subscribe(func(c memvfs.Commit) { <-unblock; heard.Record(c) }, &memvfs.SubscribeOptions{MaxBytes: 1}))
		require.NoError(t, s.Remove("/s/f"))
		synctest.Wait()
		assert.Equal(t, 1, s.drain())
		time.Sleep(time.Minute)
		assert.Zero(t, s.drain())
		close(unblock)
		synctest.Wait()
		assert.Equal(t, "remove /s/f; overflow", summary(heard.take()...))
	})
}

func TestReleasedContentIsAnError(t *testing.T) {
	s := newStore(t, noCache(), "/s/f")
	stale, frozen := must(s.Lookup("/s/f")).Content, must(s.Freeze())
	require.NoError(t, errors.Join(frozen.Close(), s.Remove("/s/f")))
	require.Zero(t, s.drain())
	assert.ErrorIs(t, failure(stale.Bytes()), syscall.ESTALE)
	assert.ErrorIs(t, failure(frozen.ReadFile("/s/f")), syscall.ESTALE)
	assert.ErrorIs(t, failure(io.ReadAll(must(frozen.Open("/s/f")))), syscall.ESTALE)
	assert.ErrorIs(t, s.Apply(set(memvfs.Change{Op: memvfs.PutFile, Path: "s/g", Content: stale})), syscall.ESTALE)
}

func TestReadThatLosesItsBlockStartsAgain(t *testing.T) {
	for _, read := range []func(*store) string{
		func(s *store) string { return text(s.FS, "/s/f") },
		func(s *store) string { return string(must(io.ReadAll(must(s.Open("/s/f"))))) },
	} {
		s := newStore(t, noCache(), "/s/f")
		s.beforeRead = func() error {
			defer s.drain()
			return s.WriteFile("/s/f", []byte("newer"), 0)
		}
		assert.Equal(t, "newer", read(s))
	}
}

func TestBlockThatCameBackIsNotReleased(t *testing.T) {
	s := newStore(t, noCache(), "/s/f")
	unpin, c := s.Pin(), must(s.Lookup("/s/f")).Content
	require.NoError(t, s.Remove("/s/f"))
	s.drain()
	require.NoError(t, s.Apply(set(memvfs.Change{Op: memvfs.PutFile, Path: "s/g", Content: c})))
	unpin()
	assert.Empty(t, s.keeper.Collect(s.seq, nil), "the store has not seen the commit yet")
	assert.Equal(t, 1, s.drain())
	assert.Equal(t, "/s/f", text(s.FS, "/s/g"))
}

func TestContentFromAnotherTreeIsIndependent(t *testing.T) {
	from, to, plain := newStore(t, noCache(), "/s/f", "/v"), newStore(t, noCache()), newTree(t, nil)
	changes := set(
		memvfs.Change{Op: memvfs.PutFile, Path: "s/f", Content: must(from.Lookup("/s/f")).Content},
		memvfs.Change{Op: memvfs.PutFile, Path: "s/v", Content: must(from.Lookup("/v")).Content},
	)
	require.NoError(t, errors.Join(to.Apply(changes), plain.Apply(changes), from.Remove("/s/f")))
	assert.Zero(t, from.drain())
	assert.Equal(t, 2, to.drain())
	for _, fsys := range []*memvfs.FS{to.FS, plain} {
		assert.Equal(t, "/s/f/v", text(fsys, "/s/f")+text(fsys, "/s/v"))
	}
	assert.Equal(t, "/v", text(from.FS, "/v"))
	assert.Zero(t, pieces(changes.Changes[1].Content)[0].Block.ID())
}

func TestStoreNeverShows(t *testing.T) {
	for seed := range uint64(testenv.Size(8, 400)) {
		s := newStore(t, memvfs.NewCache(int64(seed%2)*200_000))
		plain := withRoots(t, memvfs.NewBuilder(nil), "/s")
		stop := make(chan struct{})
		var drainer sync.WaitGroup
		drainer.Go(func() {
			for range time.Tick(50 * time.Microsecond) {
				select {
				case <-stop:
					return
				default:
					s.drain()
				}
			}
		})
		backed, unbacked := newRunner(t, s.FS), newRunner(t, plain)
		for i, op := range fstesting.Generate(seed, 500, &fstesting.Options{Dirs: []string{"/s", "/s", "/"}}) {
			want, wantErr := unbacked.Do(op)
			got, err := backed.Do(op)
			assert.Equal(t, []any{want, wantErr}, []any{got, err}, "seed %d, step %d: %v", seed, i, op)
			require.NoError(t, s.CheckInvariants(backed.Files()...), "seed %d, step %d: %v", seed, i, op)
		}
		close(stop)
		drainer.Wait()
		s.drain()
		want := dump(plain)
		for name, node := range dump(s.FS) {
			require.Equal(t, want[name].Hash, node.Hash, "seed %d: %q", seed, name)
		}
		backed.Close()
		for _, e := range must(s.List("/", -1)) {
			_ = s.RemoveAll(e.Path)
		}
		require.Zero(t, s.drain(), "seed %d", seed)
	}
}

func TestALargeStoredFileIsReadOnSeveralCores(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(5))
	for _, size := range []int{content.BlockSize + 1, 2 * content.BlockSize, 3*content.BlockSize - 1, 9*content.BlockSize + 7} {
		s, want := newStore(t, memvfs.NewCache(0)), fstesting.Noise(size, size)
		require.NoError(t, s.WriteFile("/s/f", want, 0o644))
		blocks := s.drain()
		got, err := s.ReadFile("/s/f")
		require.NoError(t, err)
		require.True(t, slices.Equal(want, got), size)
		require.Equal(t, blocks, s.reads)
		for id, data := range s.blocks {
			s.blocks[id] = append(slices.Clone(data), 'x')
			_, err := s.ReadFile("/s/f")
			require.ErrorIs(t, err, syscall.EIO, "a block that is too long")
			s.blocks[id] = data
		}
	}
}

func TestAPinKeepsWhatItSawAndNothingElse(t *testing.T) {
	s := newStore(t, noCache(), "/s/old", "/s/f")
	unpin := s.Pin()
	seen := []memvfs.Content{must(s.Lookup("/s/old")).Content}
	require.NoError(t, s.Remove("/s/old"))
	for i := range 20 {
		require.NoError(t, errors.Join(s.Chmod("/s", fs.FileMode(i)), s.WriteFile("/s/f", []byte{byte('a' + i)}, 0)))
		switch i {
		case 5:
			seen = append(seen, must(s.Lookup("/s/f")).Content)
		case 9:
			seen = append(seen, must(s.List("/s", -1))[1].Content)
		}
		s.drain()
	}
	assert.Equal(t, 5, s.drain(), "two files as they were pinned, two versions that were looked up, and the last")
	for i, want := range []string{"/s/old", "f", "j"} {
		assert.Equal(t, want, string(must(seen[i].Bytes())))
	}
	unpin()
	assert.Equal(t, 1, s.drain())
}

func TestAFrozenCopyKeepsNothingThatOthersLookUp(t *testing.T) {
	s := newStore(t, noCache(), "/s/f")
	frozen := must(s.Freeze())
	defer frozen.Close()
	for i := range 20 {
		require.NoError(t, errors.Join(s.Chmod("/s", fs.FileMode(i)), s.WriteFile("/s/f", []byte{byte(i)}, 0)))
		must(s.Lookup("/s/f"))
		require.Equal(t, 2, s.drain())
	}
	assert.Equal(t, "/s/f", text(frozen.FS, "/s/f"))
}

// The store's rows never have the copy: it comes and goes between two of its writes.
func TestAPinKeepsContentThatCameBackBriefly(t *testing.T) {
	s := newStore(t, noCache(), "/s/f")
	unpin, c := s.Pin(), must(s.Lookup("/s/f")).Content
	require.NoError(t, s.Remove("/s/f"))
	s.drain()
	require.NoError(t, errors.Join(s.WriteContent("/s/g", c, 0), s.Mkdir("/later", 0)))
	unpin()
	frozen := must(s.Freeze())
	defer frozen.Close()
	require.NoError(t, s.Remove("/s/g"))
	s.drain()
	assert.Equal(t, "/s/f", text(frozen.FS, "/s/g"))
}
