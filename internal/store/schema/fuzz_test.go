package schema

import (
	"bytes"
	"errors"
	"iter"
	"maps"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/plumbing"
	"github.com/vfsmirror/vfsmirror/internal/store/batch"
	"github.com/vfsmirror/vfsmirror/internal/store/journal"
	"github.com/vfsmirror/vfsmirror/internal/testing/fstesting"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/sink"
)

// The fuzzers give their input checksums that hold, so that it reaches the decoders.

// rows is a KV in memory, whose transactions never fail.
type rows map[string][]byte

func (r rows) Get(_ Table, key []byte) ([]byte, error) { return r[string(key)], nil }

func (r rows) Scan(t Table, from []byte, visit func(key, value []byte) bool) error {
	for _, key := range slices.Sorted(maps.Keys(r)) {
		if TableOf([]byte(key)) == t && key >= string(from) && !visit([]byte(key), r[key]) {
			break
		}
	}
	return nil
}

func (r rows) Put(_ Table, key, value []byte) error {
	r[string(key)] = bytes.Clone(value)
	return nil
}

func (r rows) Delete(_ Table, key []byte) error {
	delete(r, string(key))
	return nil
}

// table adds the one method whose name KV has too.
type table struct{ rows }

func (t table) Size(_ Table, key []byte) (int, error) { return len(t.rows[string(key)]), nil }

func (r rows) View(read func(Reader) error) error                { return read(table{r}) }
func (r rows) Update(_ Purpose, change func(Writer) error) error { return change(table{r}) }
func (rows) Settle() error                                       { return nil }
func (rows) Size() int64                                         { return 1 << 12 }
func (rows) Close() error                                        { return nil }

// folder is a dirty that only collects.
type folder struct {
	memvfs.VfsMutationSink
	*batch.Folder
}

func (f *folder) Record(c memvfs.Commit) { f.Fold(&c) }

// sample returns a store with every kind of row, and a frame that could follow it.
func sample(t testing.TB) (kv rows, frame []byte) {
	kv = make(rows)
	require.NoError(t, kv.Update(Grow, Init))
	store, dirty := New(kv, Options{}), &folder{Folder: batch.NewFolder()}
	b := memvfs.NewBuilder(&memvfs.Options{Sink: dirty})
	require.NoError(t, store.Load(b))
	fsys := b.Build()
	require.NoError(t, errors.Join(
		fsys.MkdirAll("/d/e", 0o755), fsys.WriteFile("/d/f", []byte("content"), 0o644), fsys.Truncate("/d/f", 1<<33),
		fsys.AppendFile("/d/f", []byte("far"), 0), fsys.Link("/d/f", "/link"), fsys.Symlink("d/f", "/symlink"),
		fsys.WriteFile("/g", []byte("only the snapshot keeps this"), 0o600)))
	entries, err := fsys.List("/", -1)
	require.NoError(t, err)
	dirty.SetRoots([]string{"/"}, entries)
	dirty.SetNote("note", []byte("value"))
	require.NoError(t, store.Write(dirty.Finish()))
	for _, name := range []string{"older", "newer"} { // one has a layer of its own, the other the undo rows
		_, err = store.CreateSnapshot(name, time.Unix(1, 0))
		require.NoError(t, err)
		dirty.Folder = dirty.Next()
		require.NoError(t, errors.Join(fsys.WriteFile("/g", []byte(name), 0), fsys.Mkdir("/"+name, 0o755)))
		require.NoError(t, store.Write(dirty.Finish()))
	}

	dirty.Folder = dirty.Next()
	require.NoError(t, errors.Join(fsys.Remove("/g"), fsys.Rename("/d/e", "/e"), fsys.WriteFile("/e/new", []byte("new"), 0o644), fsys.Truncate("/link", 3)))
	dirty.SetNote("note", nil)
	var e encoder
	require.True(t, encodeFrame(&e, dirty.Finish(), 1<<20))
	return kv, e
}

// exercise reads a store in every way. Each must work, or say that it is damaged.
func exercise(t *testing.T, kv rows, opts Options) (loaded bool) {
	works := func(err error) bool {
		t.Helper()
		if err != nil && !errors.Is(err, sink.ErrNewerFormat) && !errors.Is(err, syscall.EIO) {
			require.ErrorIs(t, err, sink.ErrDamaged)
		}
		return err == nil
	}
	opts.ReadOnly = true
	if survey, err := New(kv, opts).Survey(); works(err) {
		for _, snapshot := range survey.Snapshots {
			_, err := snapshot.Entries(func(string, error) {})
			works(err)
		}
	}
	store, b := New(kv, opts), memvfs.NewBuilder(nil)
	if !works(store.Load(b)) {
		return false
	}
	_, err := fstesting.Dump(b.Build())
	works(err)
	_, err = store.Notes("")
	works(err)
	list, err := store.Snapshots()
	works(err)
	for _, snapshot := range list {
		if _, _, err := store.Compare(snapshot.Name, "", nil); !errors.Is(err, ErrCompareWhole) {
			works(err)
		}
		if entries, err := store.ReadSnapshot(snapshot.Name); works(err) {
			if frozen, err := plumbing.NewFrozen(entries, func() {}); err == nil {
				_, err = fstesting.Dump(frozen.FS)
				works(err)
			}
		}
	}
	return true
}

// mutants yields data, and data with each byte in turn made small and large.
func mutants(data []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for i, more := 0, yield(data); more && i < 3*len(data); i++ {
			mutant := bytes.Clone(data)
			mutant[i/3] = [...]byte{0, 2, 0x7f}[i%3]
			more = yield(mutant)
		}
	}
}

// FuzzRow replaces or adds one row of any table: the header, a snapshot and its layer too.
func FuzzRow(f *testing.F) {
	sound, _ := sample(f)
	for key, value := range sound {
		for body := range mutants(value[:len(value)-checksumSize]) {
			f.Add([]byte(key), body)
		}
	}
	f.Fuzz(func(t *testing.T, key, body []byte) {
		kv := maps.Clone(sound)
		h, err := readHeader(table{kv})
		require.NoError(t, err)
		old, value := kv[string(key)], seal(key, slices.Clip(body))
		if in := TableOf(key); in != Extents {
			h.sums[in] += uint64(sumOf(value)) - uint64(sumOf(old))
		}
		require.NoError(t, h.put(table{kv}))
		kv[string(key)] = value
		require.True(t, exercise(t, kv, Options{}) || !bytes.Equal(old, value), "a sound store is refused")
	})
}

// oneFrame is a journal file in memory.
type oneFrame struct {
	JournalFile
	data []byte
}

func (j *oneFrame) Open() (journal.File, error) { return j, nil }
func (j *oneFrame) ReadAt(buf []byte, off int64) (int, error) {
	return bytes.NewReader(j.data).ReadAt(buf, off)
}
func (j *oneFrame) WriteAt(data []byte, off int64) (int, error) { return copy(j.data[off:], data), nil }
func (*oneFrame) Sync() error                                   { return nil }
func (*oneFrame) Close() error                                  { return nil }

// FuzzFrame lays one frame over a sound store.
func FuzzFrame(f *testing.F) {
	kv, sound := sample(f)
	h, err := readHeader(table{kv})
	require.NoError(f, err)
	h.journal = "salt"
	require.NoError(f, h.put(table{kv}))
	for frame := range mutants(sound) {
		f.Add(frame)
	}
	f.Fuzz(func(t *testing.T, frame []byte) {
		file := &oneFrame{data: make([]byte, 2*journal.BlockSize)}
		j, err := journal.Create(file, h.journalID(), 2)
		require.NoError(t, err)
		require.NoError(t, j.Append(h.generation+1, frame[:min(len(frame), j.Room())]))
		require.True(t, exercise(t, kv, Options{Journal: file}) || !bytes.Equal(frame, sound), "a sound frame is refused")
	})
}
