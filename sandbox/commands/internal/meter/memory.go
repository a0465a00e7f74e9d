package meter

import (
	"math/rand/v2"
	"runtime"
	"runtime/metrics"
	"slices"
	"strings"
	"time"
	"unsafe"
	"weak"

	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
)

// memory estimates what a program holds, as a heap profiler does. It samples allocations, each of
// which stands for the bytes allocated since the one before, and the garbage collector says which
// are still in use. So an interpreter reports no frees, and no temporary value can hide.
type memory struct {
	samples   []sample
	unsampled int    // bytes since the last sample
	interval  int    // bytes between the last sample and the next
	unchecked int    // bytes since the last check
	cycle     uint64 // of the collector, at the last check
	live      int    // the most that a check has confirmed
}

type sample struct {
	object weak.Pointer[byte]
	bytes  int
}

const (
	meanInterval = 256 << 10
	slack        = 16 << 20 // growth that is not worth a collection
)

// Allocated reports a new object, and the bytes that go when it does.
func Allocated[T any](m *Meter, object *T, bytes int) *T {
	m.unsampled += bytes
	if m.unsampled > m.interval {
		m.sample(unsafe.Pointer(object))
	}
	return object
}

// Slice reports a new slice.
func Slice[T any](m *Meter, s []T) []T {
	if cap(s) > 0 {
		first := unsafe.SliceData(s)
		Allocated(m, first, cap(s)*int(unsafe.Sizeof(*first)))
	}
	return s
}

// String reports a new string.
func (m *Meter) String(s string) string {
	if len(s) > 1 { // Go does not allocate a shorter one
		Allocated(m, unsafe.StringData(s), len(s))
	}
	return s
}

// Fit halts unless a string may have this many bytes.
func Fit(bytes int) {
	if bytes > MaxString {
		Halt(errLongString)
	}
}

var errLongString = tool.TooLarge("a string", MaxString)

func (m *Meter) sample(object unsafe.Pointer) {
	if m.interval == 0 && m.unsampled < meanInterval {
		m.interval = meanInterval // most programs never get that far
		return
	}
	m.samples = append(m.samples, sample{weak.Make((*byte)(object)), m.unsampled})
	m.unchecked += m.unsampled
	m.unsampled, m.interval = 0, 1+rand.IntN(2*meanInterval) // at random, so that no loop is in step with it
	m.pause()
	if m.unchecked > slack && (collections() != m.cycle || m.unchecked > 4*MaxString) {
		m.check()
	}
	runtime.KeepAlive(object)
}

// check reserves what is in use. It pays for a collection only if the last one left much behind.
func (m *Meter) check() {
	if m.prune() > m.live+m.live/8+slack {
		runtime.GC()
		m.live = max(m.live, m.prune())
		m.reserve()
	}
	m.unchecked, m.cycle = 0, collections()
}

// prune forgets the samples that were collected, and returns the bytes that the others stand for.
func (m *Meter) prune() (bytes int) {
	m.samples = slices.DeleteFunc(m.samples, func(s sample) bool { return s.object.Value() == nil })
	for _, s := range m.samples {
		bytes += s.bytes
	}
	return bytes
}

func collections() uint64 {
	cycles := []metrics.Sample{{Name: "/gc/cycles/total:gc-cycles"}}
	metrics.Read(cycles)
	return cycles[0].Value.Uint64()
}

// joins are the latest long results of Concat, with the room that is left behind each.
type joins struct {
	recent [4]strings.Builder
	next   int
}

const longString = 256

// Concat returns a+b. Adding to one string again and again takes linear time.
func (m *Meter) Concat(a, b string) string {
	size := len(a) + len(b)
	Fit(size)
	if len(a) < longString {
		return m.String(a + b)
	}
	for i := range m.joins.recent {
		text := &m.joins.recent[i]
		if text.Len() != len(a) || unsafe.StringData(text.String()) != unsafe.StringData(a) {
			continue
		}
		if size > text.Cap() {
			return m.join(text, a, b, size+size/2)
		}
		text.WriteString(b)
		return text.String()
	}
	m.joins.next = (m.joins.next + 1) % len(m.joins.recent)
	return m.join(&m.joins.recent[m.joins.next], a, b, size)
}

func (m *Meter) join(text *strings.Builder, a, b string, room int) string {
	text.Reset()
	text.Grow(room)
	text.WriteString(a)
	text.WriteString(b)
	Allocated(m, unsafe.StringData(text.String()), room)
	return text.String()
}

// Bytes returns the bytes of s without copying them. They must not be changed.
func Bytes(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }

// FormatTime is strftime in UTC. A directive of a few bytes can stand for a thousand.
func (m *Meter) FormatTime(t time.Time, format string) string {
	Fit(min(strings.Count(format, "%"), MaxString>>10+1) << 10)
	return m.String(tool.FormatTime(t, format))
}
