package pack

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"os"
	"path/filepath"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"filippo.io/age"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/repo/crypt"
	"github.com/vfsmirror/vfsmirror/internal/repo/dirbucket"
	"github.com/vfsmirror/vfsmirror/internal/repo/diskcache"
	"github.com/vfsmirror/vfsmirror/internal/store/layer"
	"github.com/vfsmirror/vfsmirror/internal/testing/fstesting"
	"github.com/vfsmirror/vfsmirror/repo/bucket"
)

func newKey(t *testing.T) *crypt.Key {
	identity, err := age.GenerateX25519Identity()
	require.NoError(t, err)
	secret, err := crypt.Identities(identity.String())
	require.NoError(t, err)
	wrapped, err := secret.NewKey()
	require.NoError(t, err)
	key, err := secret.Unwrap(wrapped)
	require.NoError(t, err)
	return key
}

func write(t testing.TB, p *Packs, extents ...[]byte) (layer.Layer, Ref) {
	w := p.NewWriter(t.Context(), 1)
	defer w.Close()
	for i, data := range extents {
		require.NoError(t, w.Add(uint64(i), data))
	}
	chunks := w.Chunks()
	ref, err := w.Finish(chunks.Encode())
	require.NoError(t, err)
	return chunks, ref
}

func TestWhatIsWrittenIsRead(t *testing.T) {
	extents := [][]byte{{7}, make([]byte, maxChunk), fstesting.Stutter(1, 5000)}
	for i := range FullSize/maxChunk + 20 {
		extents = append(extents, fstesting.Noise(i, maxChunk-i))
	}
	dir := t.TempDir()
	p := New(dirbucket.New(dir), "", newKey(t), diskcache.New(t.TempDir(), 1<<30), "")
	_, ref := write(t, p, extents...)
	packs, err := filepath.Glob(filepath.Join(dir, "1-*"))
	require.NoError(t, err)
	assert.Len(t, packs, 3, "a full one, the rest, and the layer")

	chunks, err := p.Layer(t.Context(), ref)
	require.NoError(t, err)
	require.Len(t, chunks, len(extents))
	for extent, chunk := range chunks.Chunks() {
		data, err := p.AppendChunk(t.Context(), []byte("before"), chunk)
		require.NoError(t, err)
		require.True(t, bytes.Equal(append([]byte("before"), extents[extent]...), data))
		assert.NotEqual(t, sha256.Sum256(extents[extent]), [32]byte(chunk.Place), "the hash is keyed")
	}
}

type counting struct {
	bucket.Bucket
	fetched atomic.Int64
}

func (c *counting) ReadAt(ctx context.Context, key string, p []byte, off int64) (int, error) {
	c.fetched.Add(int64(len(p)))
	return c.Bucket.ReadAt(ctx, key, p, off)
}

func TestAScanFetchesEachByteOnceThoughTheCacheKeepsNothing(t *testing.T) {
	const count, size = 1000, 4 << 10
	var extents [][]byte
	for i := range count {
		extents = append(extents, fstesting.Noise(i, size))
	}
	b := &counting{Bucket: dirbucket.New(t.TempDir())}
	p := New(b, "", nil, diskcache.New(filepath.Join(os.DevNull, "cache"), 1<<30), "")
	chunks, _ := write(t, p, extents...)
	for extent, chunk := range chunks.Chunks() {
		data, err := p.AppendChunk(t.Context(), nil, chunk)
		require.NoError(t, err)
		require.True(t, bytes.Equal(extents[extent], data))
	}
	assert.EqualValues(t, count*size, b.fetched.Load())
}

func TestOnlyAFewWritersAreLargeAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := New(nil, "", nil, nil, rand.Text())
		var writers []*Writer
		for range largeWriters {
			w := p.NewWriter(t.Context(), 1)
			defer w.Close()
			require.NoError(t, w.takeTurn())
			writers = append(writers, w)
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		late := p.NewWriter(ctx, 1)
		defer late.Close()
		require.NoError(t, late.Add(1, make([]byte, maxChunk)), "a small push waits for none")
		assert.ErrorIs(t, late.Add(2, make([]byte, batchSize)), context.DeadlineExceeded)

		writers[0].Close()
		next := p.NewWriter(t.Context(), 1)
		defer next.Close()
		assert.NoError(t, next.takeTurn())
	})
}

func TestNoFlippedByteIsServed(t *testing.T) {
	for _, key := range []*crypt.Key{nil, newKey(t)} {
		dir, text := t.TempDir(), fstesting.Stutter(1, 200)
		p := New(dirbucket.New(dir), "", key, nil, "")
		chunks, ref := write(t, p, text)
		place, err := ref.Locate()
		require.NoError(t, err)
		path := filepath.Join(dir, p.Key(place.Pack))
		whole, err := os.ReadFile(path)
		require.NoError(t, err)
		for i := range whole {
			flipped := bytes.Clone(whole)
			flipped[i] ^= 1
			require.NoError(t, os.WriteFile(path, flipped, 0o600))
			data, chunkErr := p.AppendChunk(t.Context(), nil, layer.DecodeChunk(chunks[0].Value))
			rows, layerErr := p.Layer(t.Context(), ref)
			require.True(t, chunkErr == nil && bytes.Equal(text, data) || i < place.Offset && assert.ErrorIs(t, chunkErr, ErrDamaged), i)
			require.True(t, layerErr == nil && assert.Equal(t, chunks, rows) || i >= place.Offset && assert.ErrorIs(t, layerErr, ErrDamaged), i)
		}
	}
}

func TestASealedChunkMustHaveItsFingerprint(t *testing.T) {
	p := New(dirbucket.New(t.TempDir()), "", newKey(t), nil, "")
	chunks, _ := write(t, p, []byte("text"))
	chunk := layer.DecodeChunk(chunks[0].Value)
	chunk.Fingerprint = layer.FingerprintOf([]byte("next"))
	_, err := p.AppendChunk(t.Context(), nil, chunk)
	assert.ErrorIs(t, err, ErrDamaged)
}

func TestABlobExpandsOnlyToItsSize(t *testing.T) {
	bomb := appendCompressed(nil, make([]byte, 64<<20))
	decoder()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := new(Packs).openHashed(Place{}, maxChunk, bomb, nil)
	runtime.ReadMemStats(&after)
	assert.ErrorIs(t, err, ErrDamaged)
	assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(8<<20))
}

func FuzzChunk(f *testing.F) {
	dir := f.TempDir()
	p := New(dirbucket.New(dir), "", nil, nil, "")
	chunks, ref := write(f, p, fstesting.Stutter(1, 300))
	place, _ := ref.Locate()
	whole, err := os.ReadFile(filepath.Join(dir, p.Key(place.Pack)))
	require.NoError(f, err)
	f.Add(chunks[0].Value, whole)
	f.Fuzz(func(t *testing.T, row, content []byte) {
		chunk := layer.DecodeChunk(row)
		place, err := PlaceOf(chunk)
		if err != nil || place.Content > len(content) {
			return
		}
		again, ok := DecodePlace(place.Encode())
		require.True(t, ok)
		require.Equal(t, place, again)
		data, err := p.openHashed(place, chunk.Fingerprint.Size(), content[place.Offset:][:place.Length], nil)
		if err == nil {
			require.Equal(t, place.Hash, sha256.Sum256(data))
		} else {
			require.ErrorIs(t, err, ErrDamaged)
		}
	})
}
