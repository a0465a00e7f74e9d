package memvfs_test

import (
	"bytes"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/content"
	"github.com/vfsmirror/vfsmirror/internal/testing/testenv"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// version is a Content with the bytes that it should have. None of them is zero but in a hole.
type version struct {
	memvfs.Content
	want []byte
}

func (v version) resize(size int) version {
	want := make([]byte, size)
	copy(want, v.want)
	return version{v.Resize(int64(size)), want}
}

func (v version) splice(off int, part version) version {
	want := v.resize(max(len(v.want), off+len(part.want))).want
	copy(want[off:], part.want)
	return version{v.Splice(int64(off), part.Content), want}
}

func (v version) check(t *testing.T, r *rand.Rand) {
	t.Helper()
	require.True(t, bytes.Equal(v.want, must(v.Bytes())))
	require.EqualValues(t, len(v.want)-bytes.Count(v.want, []byte{0}), v.Allocated())
	var copied bytes.Buffer
	must(v.WriteTo(&copied))
	require.True(t, bytes.Equal(v.want, copied.Bytes()))

	off, got := r.Int64N(v.Size()+2), bytes.Repeat([]byte{0xff}, 1+r.IntN(len(v.want)+1))
	want := slices.Clone(got)
	wantN, wantErr := bytes.NewReader(v.want).ReadAt(want, off)
	n, err := v.ReadAt(got, off)
	require.Equal(t, wantErr, err)
	require.True(t, bytes.Equal(want[:wantN], got[:n]))
}

func TestContentMatchesBytes(t *testing.T) {
	for seed := range uint64(testenv.Size(12, 600)) {
		r := rand.New(rand.NewPCG(seed, 0))
		scale := []int{10, 1000, 1000, 2 * content.BlockSize}[seed%4]
		versions := []version{{}}
		for range 60 {
			data := make([]byte, r.IntN(1+r.IntN(scale)))
			for i, first := 0, r.Int(); i < len(data); i++ {
				data[i] = byte(1 + (first/2+i)%251)
			}
			v := versions[len(versions)-1]
			switch off := r.IntN(scale); r.IntN(6) {
			case 0:
				v = v.resize(off)
			case 1:
				v = v.resize(min(len(v.want), scale)).splice(off, versions[r.IntN(len(versions))].resize(off))
			default:
				v = v.splice(off, version{memvfs.NewContent(data), data})
			}
			versions = append(versions, v)
		}
		for _, v := range versions {
			v.check(t, r)
		}
	}
}

func TestCopiesAppendApart(t *testing.T) {
	fsys := newTree(t, nil, "/a")
	require.NoError(t, fsys.AppendFile("/a", []byte("1"), 0))
	require.NoError(t, fsys.Apply(set(memvfs.Change{Op: memvfs.PutFile, Path: "b", Content: must(fsys.Lookup("/a")).Content})))
	require.NoError(t, fsys.AppendFile("/a", []byte("2"), 0))
	require.NoError(t, fsys.AppendFile("/b", []byte("3"), 0))
	assert.Equal(t, "/a12", text(fsys, "/a"))
	assert.Equal(t, "/a13", text(fsys, "/b"))
}

func pieces(c memvfs.Content) []content.Piece { return slices.Collect(content.Rope(c).All()) }

func TestSmallAppendsShareBlocks(t *testing.T) {
	fsys := newTree(t, nil)
	f := must(fsys.OpenFile("/f", os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0))
	for range 3 * content.BlockSize / 10 {
		must(f.WriteString("0123456789"))
	}
	assert.Len(t, pieces(must(fsys.Lookup("/f")).Content), 3)
}

func TestSliversDoNotKeepWholeBlocks(t *testing.T) {
	c := memvfs.NewContent(make([]byte, content.BlockSize)).Resize(10)
	assert.Len(t, pieces(c)[0].Block.Resident(), 10)

	c = memvfs.NewContent(make([]byte, content.BlockSize)).Splice(10, memvfs.NewContent(make([]byte, content.BlockSize-30)))
	assert.Len(t, pieces(c)[0].Block.Resident(), 10)
	assert.Len(t, pieces(c)[2].Block.Resident(), 20)
}

func TestOverwritingPagesCopiesNothingElse(t *testing.T) {
	const page = 4096
	c := memvfs.NewContent(make([]byte, content.BlockSize))
	first := pieces(c)[0].Block
	for off := int64(page); off < c.Size(); off += 2 * page {
		c = c.Splice(off, memvfs.NewContent(make([]byte, page)))
	}
	for i, p := range pieces(c) {
		assert.Equal(t, i%2 == 0, p.Block == first, i)
	}
}

func TestAnAppendTakesRoomForLittleMoreThanItself(t *testing.T) {
	for _, size := range []int{content.BlockSize - 10, content.BlockSize, 20*content.BlockSize - 10} {
		for _, sealed := range []bool{false, true} {
			fsys := memvfs.New(nil)
			require.NoError(t, fsys.WriteFile("/f", make([]byte, size), 0o644))
			for _, p := range pieces(must(fsys.Lookup("/f")).Content) {
				if sealed {
					p.Block.Seal()
				}
			}
			require.NoError(t, fsys.AppendFile("/f", make([]byte, 100), 0))
			all := pieces(must(fsys.Lookup("/f")).Content)
			limit := 200
			if !sealed {
				limit += size / 8
			}
			assert.LessOrEqual(t, cap(all[len(all)-1].Block.Resident()), limit, "%d bytes, sealed: %v", size, sealed)
		}
	}
}
