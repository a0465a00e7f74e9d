package vfsmirror

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/store/logfiles"
	"github.com/vfsmirror/vfsmirror/internal/store/logstore"
	"github.com/vfsmirror/vfsmirror/internal/store/schema"
	"github.com/vfsmirror/vfsmirror/internal/store/writeback"
	"github.com/vfsmirror/vfsmirror/internal/testing/fstesting"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/mirror"
)

var addStores = flag.Bool("add-stores", false, "write the stores of the current format to testdata/stores, if they are missing")

// storeKinds open the store of each kind in a directory.
var storeKinds = map[string]func(t *testing.T, dir string, opts *mirror.Options) (*mirror.Mirror, error){
	"bbolt": func(t *testing.T, dir string, opts *mirror.Options) (*mirror.Mirror, error) {
		return mirror.Open(t.Context(), filepath.Join(dir, "session.db"), opts)
	},
	"log": func(t *testing.T, dir string, opts *mirror.Options) (*mirror.Mirror, error) {
		store, err := logstore.Open(openLogFile(t, dir, "first"), openLogFile(t, dir, "second"), &logstore.Options{ReadOnly: opts != nil && opts.ReadOnly})
		require.NoError(t, err)
		return mirror.OpenStore(t.Context(), store, opts)
	},
}

type logFile struct{ *os.File }

func (f logFile) Size() (int64, error) { return f.Seek(0, io.SeekEnd) }

func openLogFile(t *testing.T, dir, name string) logFile {
	f, err := os.OpenFile(filepath.Join(dir, name), os.O_RDWR|os.O_CREATE, 0o600)
	require.NoError(t, err)
	return logFile{f}
}

// held is all that a store holds: each snapshot's tree by name, and under "" the session's.
type held struct {
	Trees map[string]fstesting.Tree
	Notes map[string][]byte
}

func heldBy(t *testing.T, m *mirror.Mirror) held {
	dump := func(fsys *memvfs.FS) fstesting.Tree {
		tree, err := fstesting.Dump(fsys)
		require.NoError(t, err)
		return tree.Under(m.Roots()...)
	}
	notes, err := writeback.Of(m.FS()).Notes(t.Context(), "")
	require.NoError(t, err)
	h := held{Trees: map[string]fstesting.Tree{"": dump(m.FS())}, Notes: notes}
	snapshots, err := m.Snapshots(t.Context())
	require.NoError(t, err)
	for _, s := range snapshots {
		frozen, err := m.OpenSnapshot(t.Context(), s.Name)
		require.NoError(t, err)
		h.Trees[s.Name] = dump(frozen.FS)
		require.NoError(t, frozen.Close())
	}
	return h
}

// Each archive holds a store as a kill left it, and what it held. They are never written again.
func TestStoresOfEveryFormatOpen(t *testing.T) {
	for kind, open := range storeKinds {
		for format := 1; format <= schema.Format; format++ {
			name := kind + "-" + strconv.Itoa(format)
			t.Run(name, func(t *testing.T) {
				path := filepath.Join("testdata", "stores", name+".zip")
				if _, err := os.Stat(path); err != nil && *addStores && format == schema.Format {
					writeStore(t, kind, path)
				}
				archive, err := zip.OpenReader(path)
				require.NoError(t, err)
				defer archive.Close()
				dir := t.TempDir()
				require.NoError(t, os.CopyFS(dir, archive))
				text, err := fs.ReadFile(archive, "held.json")
				require.NoError(t, err)
				var want held
				require.NoError(t, json.Unmarshal(text, &want))
				require.Len(t, want.Trees, 3)

				for _, recovers := range []bool{true, false} {
					m, err := open(t, dir, &mirror.Options{Logger: slog.New(slog.DiscardHandler)})
					require.NoError(t, err)
					require.Equal(t, want, heldBy(t, m))
					require.Equal(t, recovers && kind == "bbolt", strings.Contains(m.Info().Recovery, "replayed"), m.Info().Recovery)
					log, err := m.FS().ReadFile("/work/link-to-log")
					require.NoError(t, err)
					require.Equal(t, "one\ntwo\nthree\n", string(log))
					require.NoError(t, m.Close())
				}
			})
		}
	}
}

func TestReadingLeavesFormat1AndTheFirstWriteUpgrades(t *testing.T) {
	for kind, open := range storeKinds {
		archive, err := zip.OpenReader(filepath.Join("testdata", "stores", kind+"-1.zip"))
		require.NoError(t, err)
		defer archive.Close()
		dir, quiet := t.TempDir(), slog.New(slog.DiscardHandler)
		require.NoError(t, os.CopyFS(dir, archive))
		m, err := open(t, dir, &mirror.Options{ReadOnly: true, Logger: quiet})
		require.NoError(t, err)
		want := heldBy(t, m)
		require.Equal(t, 1, m.Info().Format)
		require.NoError(t, m.Close())
		for _, file := range archive.File {
			before, err := fs.ReadFile(archive, file.Name)
			require.NoError(t, err)
			after, err := os.ReadFile(filepath.Join(dir, file.Name))
			require.NoError(t, err)
			require.True(t, bytes.Equal(before, after), file.Name)
		}

		m, err = open(t, dir, &mirror.Options{Logger: quiet})
		require.NoError(t, err)
		restored, err := m.Restore(t.Context(), "first", nil)
		require.NoError(t, err)
		require.Equal(t, schema.Format, m.Info().Format)
		got := heldBy(t, m)
		require.Equal(t, want.Trees[""], got.Trees[restored.Backup])
		require.Equal(t, want.Trees["second"], got.Trees["second"])
		require.Equal(t, want.Notes, got.Notes)
		differences, err := m.Diff(t.Context(), "first", "", nil)
		require.NoError(t, err)
		require.Empty(t, differences)
		require.NoError(t, m.Close())
	}
}

func TestABoltStoreIsNamedToTheLog(t *testing.T) {
	dir := t.TempDir()
	for _, open := range storeKinds {
		m, err := open(t, dir, nil)
		require.NoError(t, err)
		require.NoError(t, m.Close())
	}
	_, err := logstore.Open(openLogFile(t, dir, "session.db"), openLogFile(t, dir, "empty"), nil)
	require.ErrorIs(t, err, mirror.ErrNotStore)
	require.ErrorContains(t, err, "it is a bbolt file")
}

func TestALogOnHostFilesOpensLikeAnyStore(t *testing.T) {
	ctx, dir := t.Context(), t.TempDir()
	path, now := filepath.Join(dir, "log"), &mirror.Options{LockWait: -1}
	store, err := logstore.Open(openLogFile(t, dir, "log"), openLogFile(t, dir, "log"+logfiles.SpareSuffix), nil)
	require.NoError(t, err)
	require.NoError(t, store.Close())

	m, err := mirror.Open(ctx, path, nil)
	require.NoError(t, err)
	require.NoError(t, m.FS().WriteFile("/f", []byte("text"), 0o644))
	_, err = m.CreateSnapshot(ctx, "one")
	require.NoError(t, err)
	want := heldBy(t, m)
	_, err = mirror.Verify(ctx, path, now)
	require.ErrorIs(t, err, mirror.ErrInUse)
	require.ErrorIs(t, mirror.Remove(ctx, path, now), mirror.ErrInUse)
	require.NoError(t, m.Close())

	_, err = mirror.Open(ctx, path+logfiles.SpareSuffix, nil)
	require.ErrorContains(t, err, "name the first")
	_, _, err = mirror.Compact(ctx, path, nil)
	require.ErrorIs(t, err, errors.ErrUnsupported)

	// Without its first bytes, it is still known for what it is.
	first := openLogFile(t, dir, "log")
	_, err = first.WriteAt(make([]byte, 100), 0)
	require.NoError(t, err)
	require.NoError(t, first.Close())
	rescued := filepath.Join(t.TempDir(), "rescued.db")
	_, err = mirror.Salvage(ctx, path, rescued, nil)
	require.NoError(t, err)
	for _, path := range []string{path, rescued} {
		m, err = mirror.Open(ctx, path, &mirror.Options{ReadOnly: true, Logger: slog.New(slog.DiscardHandler)})
		require.NoError(t, err)
		require.Equal(t, want.Trees, heldBy(t, m).Trees)
		require.NoError(t, m.Close())
	}

	require.NoError(t, mirror.Remove(ctx, path, nil))
	left, err := os.ReadDir(dir)
	require.NoError(t, err)
	require.Empty(t, left)
}

func writeStore(t *testing.T, kind, path string) {
	dir := t.TempDir()
	m, err := storeKinds[kind](t, dir, &mirror.Options{Roots: []string{"/home", "/work"}})
	require.NoError(t, err)
	defer m.Close()
	fsys := m.FS()
	do := func(errs ...error) {
		for _, err := range append(errs, fsys.Flush(t.Context())) {
			require.NoError(t, err)
		}
	}
	snapshot := func(name string) {
		_, err := m.CreateSnapshot(t.Context(), name)
		require.NoError(t, err)
	}
	do(fsys.MkdirAll("/work/src/empty", 0o750),
		fsys.WriteFile("/work/log", []byte("one\n"), 0o600),
		fsys.WriteFile("/work/src/large", []byte(strings.Repeat("0123456789", 30_000)), 0o644),
		fsys.WriteFile("/work/src/run", nil, fs.ModeSetuid|0o755),
		fsys.WriteFile("/home/sparse", []byte("head"), 0o644),
		fsys.Truncate("/home/sparse", 1<<33),
		fsys.AppendFile("/home/sparse", []byte("tail"), 0),
		fsys.Link("/work/log", "/work/src/log"),
		fsys.Symlink("log", "/work/link-to-log"))
	snapshot("first")
	do(fsys.Truncate("/work/src/large", 200_000), fsys.Rename("/work/src", "/work/lib"))
	snapshot("second")
	do(fsys.AppendFile("/work/log", []byte("two\n"), 0))
	writeback.Of(m.FS()).SetNotes(map[string][]byte{"note": []byte("value")})
	do(fsys.AppendFile("/work/log", []byte("three\n"), 0), fsys.Remove("/work/lib/run"))
	do(fsys.WriteFile("/home/new", []byte("new"), 0o644), fsys.Truncate("/work/lib/large", 10))

	killed := t.TempDir() // before listing the snapshots folds the journal in
	require.NoError(t, os.CopyFS(killed, os.DirFS(dir)))
	dir = killed
	text, err := json.MarshalIndent(heldBy(t, m), "", "\t")
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "held.json"), text, 0o644))
	require.NoError(t, os.RemoveAll(filepath.Join(dir, "session.db-lock")))
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	out, err := os.Create(path)
	require.NoError(t, err)
	archive := zip.NewWriter(out)
	require.NoError(t, archive.AddFS(os.DirFS(dir)))
	require.NoError(t, archive.Close())
	require.NoError(t, out.Close())
}
