package repository

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"io/fs"
	"iter"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/repo/pack"
	"github.com/vfsmirror/vfsmirror/repo/bucket"
)

// A memory is a bucket that never fails.
type memory struct {
	mu         sync.Mutex
	objects    map[string]stored
	ignoresTag bool // as a broken server does, but only for heads, so that no probe can tell
}

type stored struct {
	data    []byte
	tag     string
	written time.Time
}

func newMemory() *memory { return &memory{objects: make(map[string]stored)} }

func (m *memory) Get(_ context.Context, key string) ([]byte, string, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	o, ok := m.objects[key]
	if !ok {
		return nil, "", fs.ErrNotExist
	}
	return slices.Clone(o.data), o.tag, nil
}

func (m *memory) ReadAt(_ context.Context, key string, p []byte, off int64) (int, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	o, ok := m.objects[key]
	if !ok {
		return 0, fs.ErrNotExist
	}
	n := copy(p, o.data[min(int(off), len(o.data)):])
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

func (m *memory) Put(_ context.Context, key string, data []byte, when bucket.Condition) (string, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	old, exists := m.objects[key]
	checksTag := when.Tag != "" && (!m.ignoresTag || !strings.HasPrefix(key, headsPrefix))
	if when.Absent && exists || checksTag && when.Tag != old.tag {
		return "", bucket.ErrCondition
	}
	sum := sha256.Sum256(data)
	m.objects[key] = stored{slices.Clone(data), hex.EncodeToString(sum[:8]), time.Now()}
	return m.objects[key].tag, nil
}

func (m *memory) List(_ context.Context, prefix string) iter.Seq2[bucket.Object, error] {
	m.mu.Lock()
	defer m.mu.Unlock()
	var objects []bucket.Object
	for key, o := range m.objects {
		if strings.HasPrefix(key, prefix) {
			objects = append(objects, bucket.Object{Key: key, Size: int64(len(o.data)), Written: o.written})
		}
	}
	slices.SortFunc(objects, func(a, b bucket.Object) int { return strings.Compare(a.Key, b.Key) })
	return func(yield func(bucket.Object, error) bool) {
		for _, object := range objects {
			if !yield(object, nil) {
				return
			}
		}
	}
}

func (m *memory) Delete(_ context.Context, key string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.objects, key)
	return nil
}

// A fault is what the network does to one request.
type fault int

const (
	noFault     fault = iota
	failed            // it never arrives
	lostAnswer        // it takes effect, and the client hears that it failed
	late              // the client hears that it failed, and it takes effect later
	repeated          // it succeeds, and arrives again later
	paused            // its client stops for longer than a lease, before it is sent
	pausedAfter       // the same, before the client has the answer
	cutOff            // it takes effect, and the client's next requests all fail
	faults
)

const (
	tick       = 4 * time.Second // longer than any pause between retries
	pauseTicks = 40
)

// A network lets one request through at each tick, in an order that its seed decides.
type network struct {
	*memory
	random  *rand.Rand
	faultOf func(request int) fault
	changed func(key string) // called after each request that may have changed the bucket

	mu       sync.Mutex
	waiting  []*request
	ticks    int
	requests int
}

type request struct {
	from      *client
	notBefore int
	writes    string // the key, unless it only reads
	do        func() error
	answer    chan error // nil if nobody waits
	decided   bool       // it has had its fault
}

// A client is one process's view of the bucket.
type client struct {
	net    *network
	number int
	outage int // requests that are still to fail
}

func (c *client) send(writes string, do func() error) error {
	r := &request{from: c, writes: writes, do: do, answer: make(chan error, 1)}
	c.net.queue(r)
	return <-r.answer
}

func (n *network) queue(r *request) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.waiting = append(n.waiting, r)
}

// step handles one request, and reports whether there was any.
func (n *network) step() bool {
	time.Sleep(tick)
	synctest.Wait()
	n.mu.Lock()
	n.ticks++
	slices.SortStableFunc(n.waiting, func(a, b *request) int { return a.from.number - b.from.number })
	ready := slices.DeleteFunc(slices.Clone(n.waiting), func(r *request) bool { return r.notBefore > n.ticks })
	if len(ready) == 0 {
		defer n.mu.Unlock()
		return len(n.waiting) > 0
	}
	r := ready[n.random.IntN(len(ready))]
	n.waiting = slices.DeleteFunc(n.waiting, func(other *request) bool { return other == r })
	n.mu.Unlock()
	n.handle(r)
	return true
}

func (n *network) handle(r *request) {
	f := noFault
	switch {
	case r.decided:
	case r.from.outage > 0:
		r.from.outage--
		f = failed
	default:
		f = n.faultOf(n.requests)
		n.requests++
	}
	again := &request{from: r.from, writes: r.writes, do: r.do, decided: true, notBefore: n.ticks + n.random.IntN(pauseTicks)}
	if f == paused {
		again.answer, again.notBefore = r.answer, n.ticks+pauseTicks
		n.queue(again)
		return
	}
	var err error
	if f != failed && f != late {
		err = r.do()
		if r.writes != "" {
			n.changed(r.writes)
		}
	}
	switch f {
	case pausedAfter:
		n.queue(&request{from: r.from, do: func() error { return err }, decided: true, notBefore: n.ticks + pauseTicks, answer: r.answer})
		return
	case cutOff:
		r.from.outage = retries + 2
	case late, repeated:
		if r.writes != "" {
			n.queue(again)
		}
	}
	if f != noFault && f != repeated {
		err = bucket.ErrUnavailable
	}
	if r.answer != nil {
		r.answer <- err
	}
}

func (c *client) Get(ctx context.Context, key string) (data []byte, tag string, err error) {
	err = c.send("", func() (err error) {
		data, tag, err = c.net.Get(ctx, key)
		return err
	})
	return data, tag, err
}

func (c *client) ReadAt(ctx context.Context, key string, p []byte, off int64) (n int, err error) {
	err = c.send("", func() (err error) {
		n, err = c.net.ReadAt(ctx, key, p, off)
		return err
	})
	return n, err
}

func (c *client) Put(ctx context.Context, key string, data []byte, when bucket.Condition) (string, error) {
	tags := make(chan string, 2) // it may arrive twice
	err := c.send(key, func() error {
		tag, err := c.net.Put(ctx, key, data, when)
		tags <- tag
		return err
	})
	if err != nil {
		return "", err
	}
	return <-tags, nil
}

func (c *client) Delete(ctx context.Context, key string) error {
	return c.send(key, func() error { return c.net.Delete(ctx, key) })
}

// List takes two requests, so that it sees no single moment.
func (c *client) List(ctx context.Context, prefix string) iter.Seq2[bucket.Object, error] {
	return func(yield func(bucket.Object, error) bool) {
		for page := range 2 {
			var objects iter.Seq2[bucket.Object, error]
			err := c.send("", func() error {
				objects = c.net.List(ctx, prefix)
				return nil
			})
			if err != nil {
				yield(bucket.Object{}, err)
				return
			}
			for object, err := range objects {
				if int(object.Size%2) == page && !yield(object, err) {
					return
				}
			}
		}
	}
}

// TestMain starts the process's zstd encoder and decoder, whose channels must not belong to one simulation.
func TestMain(m *testing.M) {
	ctx, packs := context.Background(), pack.New(newMemory(), "", nil, nil, "")
	w := packs.NewWriter(ctx, 1)
	ref, _ := w.Finish(make([]byte, 1000))
	_, _ = packs.Layer(ctx, ref)
	w.Close()
	m.Run()
}
