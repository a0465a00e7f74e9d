package pack

import (
	"context"
	"crypto/sha256"
	"fmt"
	"runtime"
	"sync"
	"syscall"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/sync/errgroup"

	"github.com/vfsmirror/vfsmirror/internal/repo/crypt"
	"github.com/vfsmirror/vfsmirror/internal/store/layer"
	"github.com/vfsmirror/vfsmirror/repo/bucket"
)

const (
	batchSize = 1 << 20 // of content that one goroutine compresses
	uploads   = 3
	// largeWriters bounds those of one repository that have more than a batch, and so may hold
	// several full packs each. After an outage, all of a process's sessions push at once.
	largeWriters = 6
	// sharedSize bounds a pack that has both chunks and a layer, since either keeps the other's space.
	sharedSize = 1 << 20
)

// largeTurns has a channel for each repository, with a token for each large writer at work.
var largeTurns sync.Map

var encoder = sync.OnceValue(func() *zstd.Encoder {
	e, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false), zstd.WithWindowSize(1<<20)) // they are valid
	return e
})

// appendCompressed appends data, compressed if that makes it smaller.
func appendCompressed(dst, data []byte) []byte {
	out := encoder().EncodeAll(data, dst)
	if len(out)-len(dst) >= len(data) {
		return append(dst, data...)
	}
	return out
}

// A Writer makes the packs for one head: chunks, and then one layer. It compresses and uploads in the
// background, and keeps the chunks in the order in which they came. It is for one goroutine.
type Writer struct {
	packs   *Packs
	seq     uint64
	ctx     context.Context
	cancel  context.CancelFunc
	uploads *errgroup.Group
	turn    chan struct{} // holds its token, once it is large

	filling *batch
	queue   []*batch // being compressed, oldest first

	id     ID // of the open pack
	cipher crypt.Cipher
	data   []byte
	placed []chunk // in the open pack, and without rows so far
	rows   []layer.Row
}

type chunk struct {
	extent       uint64
	size         int
	fingerprint  layer.Fingerprint
	hash         [sha256.Size]byte
	offset, used int // in its batch, and then in its pack
}

type batch struct {
	chunks          []chunk
	raw, compressed []byte
	done            sync.WaitGroup
}

// NewWriter starts the packs for the head with number seq. The caller must call Close.
func (p *Packs) NewWriter(ctx context.Context, seq uint64) *Writer {
	w := &Writer{packs: p, seq: seq, filling: new(batch)}
	ctx, w.cancel = context.WithCancel(ctx)
	w.uploads, w.ctx = errgroup.WithContext(ctx)
	w.uploads.SetLimit(uploads)
	w.startPack()
	return w
}

// Close ends what is under way. Packs that were uploaded stay, for the collector.
func (w *Writer) Close() {
	w.cancel()
	_ = w.uploads.Wait() // Finish reports it
	if w.turn != nil {
		<-w.turn
		w.turn = nil
	}
}

// takeTurn waits until the writer may be large.
func (w *Writer) takeTurn() error {
	if w.turn != nil {
		return nil
	}
	shared, _ := largeTurns.LoadOrStore(w.packs.scope, make(chan struct{}, largeWriters))
	turn := shared.(chan struct{})
	select {
	case turn <- struct{}{}:
		w.turn = turn
		return nil
	case <-w.ctx.Done():
		return context.Cause(w.ctx)
	}
}

// Add takes a copy of an extent.
func (w *Writer) Add(extent uint64, data []byte) error {
	b := w.filling
	b.chunks = append(b.chunks, chunk{extent: extent, size: len(data)})
	b.raw = append(b.raw, data...)
	if len(b.raw) < batchSize {
		return nil
	}
	if err := w.takeTurn(); err != nil {
		return err
	}
	b.done.Go(func() { b.compress(w.packs.key) })
	w.queue = append(w.queue, b)
	if len(w.queue) > 2*runtime.GOMAXPROCS(0) {
		w.filling = w.packOldest()
	} else {
		w.filling = &batch{raw: make([]byte, 0, batchSize+maxChunk)}
	}
	return context.Cause(w.ctx)
}

func (b *batch) compress(key *crypt.Key) {
	raw := b.raw
	for i := range b.chunks {
		c := &b.chunks[i]
		data := raw[:c.size]
		raw = raw[c.size:]
		c.fingerprint, c.hash, c.offset = layer.FingerprintOf(data), key.Hash(data), len(b.compressed)
		b.compressed = appendCompressed(b.compressed, data)
		c.used = len(b.compressed) - c.offset
	}
}

// packOldest moves a batch from the queue into packs, and returns it empty.
func (w *Writer) packOldest() *batch {
	b := w.queue[0]
	w.queue = w.queue[1:]
	b.done.Wait()
	for _, c := range b.chunks {
		if len(w.data) > sharedSize && cap(w.data) < maxContent {
			w.data = append(make([]byte, 0, maxContent), w.data...)
		}
		blob := b.compressed[c.offset:][:c.used]
		c.offset = len(w.data)
		w.data = w.cipher.Seal(w.data, blob)
		c.used = len(w.data) - c.offset
		w.placed = append(w.placed, c)
		if len(w.data) >= FullSize {
			w.makeRows()
			w.upload()
		}
	}
	b.chunks, b.raw, b.compressed = b.chunks[:0], b.raw[:0], b.compressed[:0]
	return b
}

// makeRows ends the content of the open pack.
func (w *Writer) makeRows() {
	for _, c := range w.placed {
		place := Place{Hash: c.hash, Pack: w.id, Content: len(w.data), Offset: c.offset, Length: c.used}
		w.rows = append(w.rows, layer.Chunk{Fingerprint: c.fingerprint, Place: place.Encode()}.Row(c.extent))
	}
	w.placed = w.placed[:0]
}

func (w *Writer) startPack() {
	w.id, w.data = newID(w.seq), nil
	w.cipher = w.packs.key.Cipher(w.packs.Key(w.id))
}

func (w *Writer) upload() {
	key, data := w.packs.Key(w.id), w.data
	w.uploads.Go(func() error {
		_, err := w.packs.bucket.Put(w.ctx, key, data, bucket.Condition{})
		return err
	})
	w.startPack()
}

// Chunks ends the content, and returns its rows.
func (w *Writer) Chunks() layer.Layer {
	w.filling.compress(w.packs.key)
	w.queue = append(w.queue, w.filling)
	for len(w.queue) > 0 {
		w.packOldest()
	}
	w.makeRows()
	if len(w.data) > sharedSize {
		w.upload()
	}
	return layer.Sorted(w.rows)
}

// Finish comes after Chunks. It adds an encoded layer, and returns once all packs are in the bucket.
func (w *Writer) Finish(encoded []byte) (Ref, error) {
	if len(encoded) > MaxLayer {
		return Ref{}, fmt.Errorf("the metadata takes %d bytes, and a repository holds at most %d: %w", len(encoded), MaxLayer, syscall.EFBIG)
	}
	blob := appendCompressed(nil, encoded)
	if len(w.data) > 0 && len(w.data)+len(blob) > sharedSize {
		w.upload()
	}
	place := Place{Hash: w.packs.key.Hash(encoded), Pack: w.id, Content: len(w.data), Offset: len(w.data)}
	w.data = w.cipher.Seal(w.data, blob)
	sealed := w.data[place.Offset:]
	place.Length = len(sealed)
	w.upload()
	if err := w.uploads.Wait(); err != nil {
		return Ref{}, err
	}
	w.packs.cache.Put(w.packs.layerKey(place.Pack), sealed)
	return Ref{Size: len(encoded), Place: place.Encode()}, nil
}
