package pack

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/klauspost/compress/zstd"

	"github.com/vfsmirror/vfsmirror/internal/repo/crypt"
	"github.com/vfsmirror/vfsmirror/internal/repo/diskcache"
	"github.com/vfsmirror/vfsmirror/internal/store/layer"
	"github.com/vfsmirror/vfsmirror/repo/bucket"
	"github.com/vfsmirror/vfsmirror/sink"
)

// ErrDamaged fails a read of what a repository has lost. It also matches sink.ErrDamaged and EIO.
var ErrDamaged error = damaged{}

type damaged struct{}

func (damaged) Error() string   { return "repository is damaged" }
func (damaged) Unwrap() []error { return []error{sink.ErrDamaged, syscall.EIO} }

var decoder = sync.OnceValue(func() *zstd.Decoder {
	d, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderMaxMemory(MaxLayer+decoderSlack)) // they are valid
	return d
})

// decoderSlack is the spare room with which zstd takes its fast path.
const decoderSlack = 32

type chunkBuffers struct {
	sealed [maxChunk + maxOverhead]byte
	plain  [maxChunk + decoderSlack]byte
}

var buffers = sync.Pool{New: func() any { return new(chunkBuffers) }}

// Packs are those of one owner: a session or a template. They are safe for concurrent use.
type Packs struct {
	bucket bucket.Bucket
	prefix string
	key    *crypt.Key
	cache  *diskcache.Cache // nil if the bucket is on this machine
	scope  string           // keeps repositories apart in the cache

	lastCipher atomic.Pointer[packCipher] // making one costs more than opening a small chunk
	readAhead  readAhead
	damaged    sync.Map // the places that a read has found so
}

// New returns the packs under a prefix of a bucket.
func New(b bucket.Bucket, prefix string, key *crypt.Key, cache *diskcache.Cache, scope string) *Packs {
	return &Packs{bucket: b, prefix: prefix, key: key, cache: cache, scope: scope}
}

// Key is the key of a pack in the bucket.
func (p *Packs) Key(id ID) string { return p.prefix + id.String() }

func (p *Packs) layerKey(id ID) string { return p.scope + "/" + p.Key(id) + "/layer" }

// Read fills buf from an offset of a pack in the bucket, and says how far it got.
func (p *Packs) Read(ctx context.Context, id ID, buf []byte, offset int) (int, error) {
	if len(buf) == 0 {
		return 0, nil
	}
	n, err := p.bucket.ReadAt(ctx, p.Key(id), buf, int64(offset))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return 0, fmt.Errorf("%w: %s is missing", ErrDamaged, p.Key(id))
	case errors.Is(err, io.EOF):
		return n, fmt.Errorf("%w: %s is cut short", ErrDamaged, p.Key(id))
	}
	return n, err
}

type packCipher struct {
	pack ID
	crypt.Cipher
}

func (p *Packs) cipher(id ID) crypt.Cipher {
	last := p.lastCipher.Load()
	if last == nil || last.pack != id {
		last = &packCipher{id, p.key.Cipher(p.Key(id))}
		p.lastCipher.Store(last)
	}
	return last.Cipher
}

// open returns the blob of a size that was sealed at a place, if it passes check. It overwrites
// sealed, and the result is in that or in room.
func (p *Packs) open(place Place, size int, sealed, room []byte, check func(blob []byte) bool) ([]byte, error) {
	blob, ok := p.cipher(place.Pack).Open(sealed, place.Offset)
	if ok && len(blob) != size {
		var err error
		blob, err = decoder().DecodeAll(blob, slices.Grow(room[:0], size+decoderSlack))
		ok = err == nil
	}
	if !ok || len(blob) != size || !check(blob) {
		return nil, fmt.Errorf("%w: %s has wrong bytes at %d", ErrDamaged, p.Key(place.Pack), place.Offset)
	}
	return blob, nil
}

// openHashed is open for a blob that must have its place's hash.
func (p *Packs) openHashed(place Place, size int, sealed, room []byte) ([]byte, error) {
	return p.open(place, size, sealed, room, func(blob []byte) bool { return p.key.Hash(blob) == place.Hash })
}

// openChunk needs no hash if there is a key: the seal has proved that these bytes were written at
// this place, and the fingerprint shows a fault in compressing or expanding them.
func (p *Packs) openChunk(c layer.Chunk, place Place, sealed, room []byte) ([]byte, error) {
	if p.key == nil {
		return p.openHashed(place, c.Fingerprint.Size(), sealed, room)
	}
	return p.open(place, c.Fingerprint.Size(), sealed, room, func(blob []byte) bool { return layer.FingerprintOf(blob) == c.Fingerprint })
}

// PlaceOf returns the place of a chunk.
func PlaceOf(c layer.Chunk) (Place, error) {
	place, ok := DecodePlace(c.Place)
	size := c.Fingerprint.Size()
	if !ok || size > maxChunk || place.Length == 0 || place.Length > size+maxOverhead || place.Offset+place.Length > place.Content {
		return Place{}, fmt.Errorf("%w: the place of a chunk cannot be read", ErrDamaged)
	}
	return place, nil
}

// AppendChunk appends a chunk's content to dst.
func (p *Packs) AppendChunk(ctx context.Context, dst []byte, c layer.Chunk) ([]byte, error) {
	place, err := PlaceOf(c)
	if err != nil {
		return nil, err
	}
	buf := buffers.Get().(*chunkBuffers)
	defer buffers.Put(buf)
	sealed := buf.sealed[:place.Length]
	if p.cache != nil {
		err := p.readCached(ctx, place, sealed)
		if err == nil {
			var data []byte
			data, err = p.openChunk(c, place, sealed, buf.plain[:])
			if err == nil {
				return append(dst, data...), nil
			}
		}
		if !errors.Is(err, ErrDamaged) && !errors.Is(err, errNotCached) {
			return nil, err
		}
		p.uncache(place) // the fault may be the cache's, or a neighbour's: only the bucket can tell
	}
	var data []byte
	_, err = p.Read(ctx, place.Pack, sealed, place.Offset)
	if err == nil {
		data, err = p.openChunk(c, place, sealed, buf.plain[:])
	}
	if errors.Is(err, ErrDamaged) {
		p.damaged.Store(place, true)
	}
	if err != nil {
		return nil, err
	}
	return append(dst, data...), nil
}

// Check checks a chunk against the content of its pack.
func (p *Packs) Check(c layer.Chunk, place Place, content []byte) error {
	buf := buffers.Get().(*chunkBuffers)
	defer buffers.Put(buf)
	sealed := append(buf.sealed[:0], content[place.Offset:][:place.Length]...)
	_, err := p.openHashed(place, c.Fingerprint.Size(), sealed, buf.plain[:])
	return err
}

// Matches reports whether data has a chunk's hash, and the chunk is not known to be damaged. It reads nothing.
func (p *Packs) Matches(c layer.Chunk, data []byte) bool {
	place, err := PlaceOf(c)
	if err != nil || p.key.Hash(data) != place.Hash {
		return false
	}
	_, damaged := p.damaged.Load(place)
	return !damaged
}

// Locate returns the place of a layer.
func (r Ref) Locate() (Place, error) {
	place, ok := DecodePlace(r.Place)
	if !ok || r.Size < 0 || r.Size > MaxLayer || place.Length > r.Size+maxOverhead {
		return Place{}, fmt.Errorf("%w: the place of a layer cannot be read", ErrDamaged)
	}
	return place, nil
}

// Layer reads a layer.
func (p *Packs) Layer(ctx context.Context, ref Ref) (layer.Layer, error) {
	place, err := ref.Locate()
	if err != nil {
		return nil, err
	}
	if sealed := p.cache.Get(p.layerKey(place.Pack)); sealed != nil {
		if l, err := p.openLayer(place, ref.Size, sealed); err == nil {
			return l, nil
		}
	}
	sealed := make([]byte, place.Length)
	if _, err := p.Read(ctx, place.Pack, sealed, place.Offset); err != nil {
		return nil, err
	}
	p.cache.Put(p.layerKey(place.Pack), sealed)
	return p.openLayer(place, ref.Size, sealed)
}

func (p *Packs) openLayer(place Place, size int, sealed []byte) (layer.Layer, error) {
	encoded, err := p.openHashed(place, size, sealed, nil)
	if err != nil {
		return nil, err
	}
	l, err := layer.Decode(encoded)
	if err != nil {
		return nil, fmt.Errorf("%w: %s: %w", ErrDamaged, p.Key(place.Pack), err)
	}
	return l, nil
}

// ForgetLayer drops a layer that has been merged into another from the cache.
func (p *Packs) ForgetLayer(ref Ref) {
	if place, err := ref.Locate(); err == nil {
		p.cache.Remove(p.layerKey(place.Pack))
	}
}
