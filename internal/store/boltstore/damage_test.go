//go:build unix

package boltstore_test

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/testing/crashsim"
	"github.com/vfsmirror/vfsmirror/internal/testing/testenv"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/mirror"
)

// The flags of bbolt's pages.
const (
	branchPage   = 0x01
	leafPage     = 0x02
	metaPage     = 0x04
	freelistPage = 0x10
)

var native = binary.NativeEndian

// pagesOf aims at the pages of one kind that are not free. It reads the file on its own, so that it
// shares no mistake with the store.
func pagesOf(flags uint16) func(crashsim.Victim) []crashsim.Place {
	return func(v crashsim.Victim) []crashsim.Place {
		free := freePages(v.Image)
		return v.Places(func(p crashsim.Place) bool {
			page := p.Bytes(v.Image)
			return p.Name == storeName && len(page) == pageSize && !slices.Contains(free, uint64(p.Block)) &&
				native.Uint64(page) == uint64(p.Block) && native.Uint16(page[8:]) == flags
		})
	}
}

func page(image crashsim.Image, id uint64) []byte {
	if id >= uint64(len(image[storeName])/pageSize) {
		return make([]byte, pageSize) // earlier harm has cut it off
	}
	return crashsim.Place{Name: storeName, Block: int(id)}.Bytes(image)
}

func freelist(image crashsim.Image) []byte {
	const freelistAt, txidAt = 48, 64
	meta := page(image, 0)
	if other := page(image, 1); native.Uint64(other[txidAt:]) > native.Uint64(meta[txidAt:]) {
		meta = other
	}
	return page(image, native.Uint64(meta[freelistAt:]))
}

func freePages(image crashsim.Image) (ids []uint64) {
	list := freelist(image)
	for i := range min(int(native.Uint16(list[10:])), pageSize/8-2) {
		ids = append(ids, native.Uint64(list[16+8*i:]))
	}
	return ids
}

// pointAt writes the number of a page that is in use into field.
func pointAt(v crashsim.Victim, field []byte) {
	if targets := pagesOf([]uint16{branchPage, leafPage}[v.IntN(2)])(v); len(targets) > 0 {
		native.PutUint64(field, uint64(targets[v.IntN(len(targets))].Block))
	}
}

// pointAtFree writes the number of a free page, which still has its old rows, into field.
func pointAtFree(v crashsim.Victim, field []byte) {
	stale := slices.DeleteFunc(freePages(v.Image), func(id uint64) bool { return native.Uint64(page(v.Image, id)) != id })
	if len(stale) > 0 {
		native.PutUint64(field, stale[v.IntN(len(stale))])
	}
}

// redirect changes where a branch leads.
func redirect(name string, point func(crashsim.Victim, []byte)) crashsim.Harm {
	return crashsim.Harm{Name: name, Misleads: true, Apply: func(v crashsim.Victim) {
		if branches := pagesOf(branchPage)(v); len(branches) > 0 {
			branch := branches[v.IntN(len(branches))].Bytes(v.Image)
			point(v, branch[16+16*v.IntN(min(max(1, int(native.Uint16(branch[10:]))), 200))+8:])
		}
	}}
}

// newestFrames aims at the journal's last few frames.
func newestFrames(v crashsim.Victim) []crashsim.Place {
	generation := func(p crashsim.Place) uint64 { return binary.BigEndian.Uint64(p.Bytes(v.Image)[4:]) }
	places := v.Places(func(p crashsim.Place) bool { return p.Name == journalName && len(p.Bytes(v.Image)) == pageSize })
	slices.SortFunc(places, func(a, b crashsim.Place) int { return cmp.Compare(generation(b), generation(a)) })
	return places[:min(len(places), 4)]
}

// misleading marks harms that can take a free page off the list.
func misleading(harms []crashsim.Harm) []crashsim.Harm {
	for i := range harms {
		harms[i].Misleads = true
	}
	return harms
}

var harms = slices.Concat(
	crashsim.Harms, crashsim.Harms,
	crashsim.BlockHarms("a meta page", pagesOf(metaPage)),
	crashsim.BlockHarms("a branch page", pagesOf(branchPage)),
	crashsim.BlockHarms("a leaf page", pagesOf(leafPage)),
	misleading(crashsim.BlockHarms("the freelist", pagesOf(freelistPage))),
	crashsim.BlockHarms("a recent frame", newestFrames),
	[]crashsim.Harm{
		redirect("a branch that leads elsewhere, or in a circle", pointAt),
		redirect("a branch that leads to a free page", pointAtFree),
		{Name: "a page in use on the freelist", Misleads: true, Apply: func(v crashsim.Victim) {
			pointAt(v, freelist(v.Image)[16+8*v.IntN(max(1, len(freePages(v.Image)))):])
		}},
		{Name: "a missing journal", Wide: true, Apply: func(v crashsim.Victim) { delete(v.Image, journalName) }},
		{Name: "the journal of another session", Wide: true, Apply: func(v crashsim.Victim) {
			foreign := v.Past[v.IntN(len(v.Past))][journalName]
			if len(foreign) > 0 && !bytes.HasPrefix(v.Sound[journalName], foreign[:pageSize]) {
				v.Image[journalName] = bytes.Clone(foreign)
			}
		}},
	})

func TestTortureDamage(t *testing.T) { crashsim.Damages(t, boot, nil, testenv.Size(40, 10_000), harms) }

func TestSnapshotsAreListedThoughTheirContentIsDamaged(t *testing.T) {
	m := openSession(t, filepath.Join(t.TempDir(), "s.db"), mirror.Options{})
	require.NoError(t, m.FS().WriteFile("/f", noise(1, 2*mebibyte), 0o644))
	_, err := m.CreateSnapshot(t.Context(), "old")
	require.NoError(t, err)
	require.NoError(t, errors.Join(m.FS().Remove("/f"), m.Close()))
	file, err := os.ReadFile(m.Path())
	require.NoError(t, err)
	clear(file[mebibyte/2 : 3*mebibyte/2])
	require.NoError(t, os.WriteFile(m.Path(), file, 0o600))

	m = openSession(t, m.Path(), mirror.Options{ReadOnly: true})
	list, err := m.Snapshots(t.Context())
	require.NoError(t, err)
	require.Len(t, list, 1)
	require.Less(t, list[0].OwnBytes, list[0].Bytes)
}

// Both flushes succeed before any write comes near the leaf: one is journaled, and the other frees
// its space only once it is durable.
func TestWhatWasFlushedBeforeADamagedLeafShowsIsKept(t *testing.T) {
	for name, change := range map[string]func(*memvfs.FS) error{
		"adding":   func(fsys *memvfs.FS) error { return fsys.WriteFile("/new", []byte("kept"), 0o644) },
		"deleting": func(fsys *memvfs.FS) error { return fsys.Remove("/f") },
	} {
		m := openSession(t, filepath.Join(t.TempDir(), "s.db"), mirror.Options{})
		require.NoError(t, errors.Join(m.FS().WriteFile("/f", noise(1, mebibyte), 0o644), m.Close()))
		file, err := os.ReadFile(m.Path())
		require.NoError(t, err)
		lastLeaf := bytes.Index(file, noise(1, mebibyte)[mebibyte/2:][:64]) / pageSize * pageSize
		file[lastLeaf+16] = 1 // its first value claims to be a bucket, which no read minds
		require.NoError(t, os.WriteFile(m.Path(), file, 0o600))

		m = openSession(t, m.Path(), mirror.Options{})
		require.NoError(t, errors.Join(m.FS().Mkdir("/d", 0o755), m.FS().Flush(t.Context())), name)
		require.NoError(t, errors.Join(change(m.FS()), m.FS().Flush(t.Context())), name)
		want := dump(t, m)
		require.ErrorIs(t, m.Close(), mirror.ErrDamaged, name)

		m = openSession(t, m.Path(), mirror.Options{})
		require.Equal(t, want, dump(t, m), name)
		require.NoError(t, m.FS().Mkdir("/later", 0o755))
		require.ErrorIs(t, m.Close(), mirror.ErrDamaged, name)
		_, err = mirror.Salvage(t.Context(), m.Path(), m.Path()+"2", nil)
		require.NoError(t, err, name)
		require.Equal(t, want, dump(t, openSession(t, m.Path()+"2", mirror.Options{})), name)
	}
}
